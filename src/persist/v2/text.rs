//! Messages for how the strings of an ordered feature denote its values.

use prost::{Enumeration, Message, Oneof};

use super::convert::{ProtoConvert, decode_enum, require_field};
use super::data::{IntegerTypeProto, decode_integer_type, encode_integer_type};
use crate::Result;
use crate::data::text::{DateOrder, NumberStyle, TextFormat};

#[derive(Message)]
pub(crate) struct TextFormatProto {
    #[prost(oneof = "TextKindProto", tags = "1, 2, 3")]
    pub kind: Option<TextKindProto>,
}

#[derive(Oneof)]
pub(crate) enum TextKindProto {
    #[prost(message, tag = 1)]
    Number(NumberFormatProto),
    #[prost(message, tag = 2)]
    Time(TimeFormatProto),
    #[prost(message, tag = 3)]
    Ordinal(OrdinalFormatProto),
}

#[derive(Message)]
pub(crate) struct NumberFormatProto {
    #[prost(enumeration = "NumberStyleProto", tag = 1)]
    pub style: i32,
    #[prost(string, tag = 2)]
    pub unit: String,
}

#[derive(Message)]
pub(crate) struct TimeFormatProto {
    #[prost(enumeration = "IntegerTypeProto", tag = 1)]
    pub integer_type: i32,
    /// Absent if no training date needed an order.
    #[prost(bool, optional, tag = 2)]
    pub is_month_first: Option<bool>,
}

#[derive(Message)]
pub(crate) struct OrdinalFormatProto {
    /// In increasing order.
    #[prost(string, repeated, tag = 1)]
    pub levels: Vec<String>,
}

#[derive(Clone, Copy, Debug, Enumeration)]
pub(crate) enum NumberStyleProto {
    Plain = 0,
    DecimalPoint = 1,
    DecimalComma = 2,
}

impl ProtoConvert for TextFormat {
    type Proto = TextFormatProto;

    fn to_proto(&self) -> TextFormatProto {
        let kind = match self {
            Self::Number { style, unit } => {
                let style = match style {
                    NumberStyle::Plain => NumberStyleProto::Plain,
                    NumberStyle::DecimalPoint => NumberStyleProto::DecimalPoint,
                    NumberStyle::DecimalComma => NumberStyleProto::DecimalComma,
                };
                TextKindProto::Number(NumberFormatProto { style: style.into(), unit: unit.clone() })
            }
            Self::Time { integer_type, date_order } => TextKindProto::Time(TimeFormatProto {
                integer_type: encode_integer_type(*integer_type),
                is_month_first: date_order.map(|order| order == DateOrder::MonthFirst),
            }),
            Self::Ordinal(levels) => {
                TextKindProto::Ordinal(OrdinalFormatProto { levels: levels.to_vec() })
            }
        };
        TextFormatProto { kind: Some(kind) }
    }

    fn from_proto(proto: TextFormatProto) -> Result<Self> {
        Ok(match require_field(proto.kind, "TextFormat.kind")? {
            TextKindProto::Number(format) => {
                let style = match decode_enum(format.style, "NumberFormat.style")? {
                    NumberStyleProto::Plain => NumberStyle::Plain,
                    NumberStyleProto::DecimalPoint => NumberStyle::DecimalPoint,
                    NumberStyleProto::DecimalComma => NumberStyle::DecimalComma,
                };
                Self::Number { style, unit: format.unit }
            }
            TextKindProto::Time(format) => Self::Time {
                integer_type: decode_integer_type(format.integer_type)?,
                date_order: format.is_month_first.map(|is_month_first| match is_month_first {
                    true => DateOrder::MonthFirst,
                    false => DateOrder::DayFirst,
                }),
            },
            TextKindProto::Ordinal(format) => Self::Ordinal(format.levels.into()),
        })
    }
}
