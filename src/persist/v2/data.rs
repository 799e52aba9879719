//! Messages for the binning of a table's columns.

use prost::{Enumeration, Message, Oneof};

use super::TextFormatProto;
use super::convert::{ProtoConvert, decode_enum, require_field, validate_length};
use crate::Result;
use crate::data::text::TextFormat;
use crate::data::{BinMapper, Binning, CategoryBins, Feature, FeatureProfile, IntegerType};

#[derive(Message)]
pub(crate) struct BinningProto {
    #[prost(message, repeated, tag = 1)]
    pub features: Vec<FeatureProto>,
    /// Whether columns are matched by name; otherwise by position.
    #[prost(bool, tag = 2)]
    pub is_named: bool,
}

#[derive(Message)]
pub(crate) struct FeatureProto {
    #[prost(string, tag = 1)]
    pub name: String,
    #[prost(bool, tag = 2)]
    pub had_missing: bool,
    #[prost(oneof = "BinMapperProto", tags = "3, 4, 5, 6, 7")]
    pub mapper: Option<BinMapperProto>,
    /// Absent unless the feature is ordered and its training column held strings.
    #[prost(message, optional, tag = 8)]
    pub text_format: Option<TextFormatProto>,
    #[prost(message, optional, tag = 9)]
    pub profile: Option<FeatureProfileProto>,
    /// The number of bins at each end whose values a linear model reads as missing.
    #[prost(uint32, tag = 10)]
    pub low_sentinel_bin_count: u32,
    #[prost(uint32, tag = 11)]
    pub high_sentinel_bin_count: u32,
    /// Whether predictions increase (true) or decrease with the feature; absent if unconstrained.
    #[prost(bool, optional, tag = 15)]
    pub is_increasing: Option<bool>,
}

#[derive(Message)]
pub(crate) struct FeatureProfileProto {
    #[prost(double, optional, tag = 1)]
    pub missing_fraction: Option<f64>,
    /// The minimum and the maximum, or empty.
    #[prost(double, repeated, tag = 2)]
    pub range: Vec<f64>,
    #[prost(message, optional, tag = 3)]
    pub unused_categories: Option<CategoricalBinsProto>,
}

#[derive(Oneof)]
pub(crate) enum BinMapperProto {
    /// Every training value was missing.
    #[prost(message, tag = 3)]
    Empty(()),
    #[prost(message, tag = 4)]
    Float(FloatBinsProto),
    #[prost(message, tag = 5)]
    Integer(IntegerBinsProto),
    #[prost(message, tag = 6)]
    Categorical(CategoricalBinsProto),
    #[prost(message, tag = 7)]
    Constant(ConstantColumnProto),
}

#[derive(Message)]
pub(crate) struct FloatBinsProto {
    #[prost(double, repeated, tag = 1)]
    pub thresholds: Vec<f64>,
}

/// Thresholds have 128 bits: each is `low + carry · 2⁶⁴`, in wrapping arithmetic.
#[derive(Message)]
pub(crate) struct IntegerBinsProto {
    #[prost(enumeration = "IntegerTypeProto", tag = 1)]
    pub integer_type: i32,
    #[prost(sint64, repeated, tag = 2)]
    pub threshold_lows: Vec<i64>,
    /// Empty if all are 0.
    #[prost(sint64, repeated, tag = 3)]
    pub threshold_carries: Vec<i64>,
}

#[derive(Message)]
pub(crate) struct CategoricalBinsProto {
    #[prost(string, repeated, tag = 1)]
    pub labels: Vec<String>,
    /// Whether a last bin holds rare and unseen labels.
    #[prost(bool, tag = 2)]
    pub has_rare_bin: bool,
    #[prost(bool, tag = 3)]
    pub from_numbers: bool,
    /// Whether unseen labels are matched apart from case, spaces and Unicode form.
    #[prost(bool, tag = 4)]
    pub matches_variants: bool,
}

#[derive(Message)]
pub(crate) struct ConstantColumnProto {
    /// Absent for a column of strings.
    #[prost(enumeration = "IntegerTypeProto", optional, tag = 1)]
    pub integer_type: Option<i32>,
}

#[derive(Clone, Copy, Debug, Enumeration)]
pub(crate) enum IntegerTypeProto {
    Number = 0,
    LocalTime = 1,
    Instant = 2,
    Duration = 3,
    TimeOfDay = 4,
}

impl ProtoConvert for Binning {
    type Proto = BinningProto;

    fn to_proto(&self) -> BinningProto {
        BinningProto {
            features: self.features.iter().map(Feature::to_proto).collect(),
            is_named: self.is_named,
        }
    }

    fn from_proto(proto: BinningProto) -> Result<Self> {
        Ok(Self { features: Feature::from_repeated(proto.features)?, is_named: proto.is_named })
    }
}

impl ProtoConvert for Feature {
    type Proto = FeatureProto;

    fn to_proto(&self) -> FeatureProto {
        FeatureProto {
            name: self.name.clone(),
            had_missing: self.had_missing,
            mapper: Some(encode_mapper(&self.mapper)),
            text_format: self.text_format.as_ref().map(TextFormat::to_proto),
            profile: self.profile.as_ref().map(FeatureProfile::to_proto),
            low_sentinel_bin_count: self.sentinel_bin_counts[0] as u32,
            high_sentinel_bin_count: self.sentinel_bin_counts[1] as u32,
            is_increasing: self.is_constrained().then_some(self.direction > 0),
        }
    }

    fn from_proto(proto: FeatureProto) -> Result<Self> {
        let mapper = decode_mapper(require_field(proto.mapper, "Feature.mapper")?)?;
        Ok(Self {
            name: proto.name,
            had_missing: proto.had_missing,
            mapper,
            sentinel_bin_counts: [proto.low_sentinel_bin_count, proto.high_sentinel_bin_count]
                .map(|count| count as usize),
            text_format: TextFormat::from_optional(proto.text_format)?,
            profile: FeatureProfile::from_optional(proto.profile)?,
            direction: proto
                .is_increasing
                .map_or(0, |is_increasing| if is_increasing { 1 } else { -1 }),
        })
    }
}

impl ProtoConvert for FeatureProfile {
    type Proto = FeatureProfileProto;

    fn to_proto(&self) -> FeatureProfileProto {
        FeatureProfileProto {
            missing_fraction: Some(self.missing_fraction),
            range: self.range.map_or(vec![], Vec::from),
            unused_categories: self.unused_categories.as_ref().map(CategoryBins::to_proto),
        }
    }

    fn from_proto(proto: FeatureProfileProto) -> Result<Self> {
        if !proto.range.is_empty() {
            validate_length(&proto.range, "FeatureProfile.range", 2)?;
        }
        Ok(Self {
            missing_fraction: require_field(
                proto.missing_fraction,
                "FeatureProfile.missing_fraction",
            )?,
            range: proto.range.try_into().ok(),
            unused_categories: CategoryBins::from_optional(proto.unused_categories)?,
        })
    }
}

impl ProtoConvert for CategoryBins {
    type Proto = CategoricalBinsProto;

    fn to_proto(&self) -> CategoricalBinsProto {
        let &Self { ref labels, has_rare_bin, from_numbers, matches_variants } = self;
        CategoricalBinsProto {
            labels: labels.to_vec(),
            has_rare_bin,
            from_numbers,
            matches_variants,
        }
    }

    fn from_proto(proto: CategoricalBinsProto) -> Result<Self> {
        let CategoricalBinsProto { labels, has_rare_bin, from_numbers, matches_variants } = proto;
        Ok(Self { labels: labels.into(), has_rare_bin, from_numbers, matches_variants })
    }
}

impl IntegerBinsProto {
    pub fn new(integer_type: i32, thresholds: &[i128]) -> Self {
        let split_threshold = |&threshold: &i128| {
            let low = threshold as i64;
            (low, (threshold.wrapping_sub(low.into()) >> 64) as i64)
        };
        let (threshold_lows, mut threshold_carries): (_, Vec<_>) =
            thresholds.iter().map(split_threshold).unzip();
        if threshold_carries.iter().all(|&carry| carry == 0) {
            threshold_carries.clear();
        }
        Self { integer_type, threshold_lows, threshold_carries }
    }

    fn decode_thresholds(&self) -> Result<Vec<i128>> {
        let (lows, carries) = (&self.threshold_lows, &self.threshold_carries);
        if !carries.is_empty() {
            validate_length(carries, "IntegerBins.threshold_carries", lows.len())?;
        }
        let join_threshold =
            |(&low, &carry): (&i64, &i64)| (i128::from(carry) << 64).wrapping_add(low.into());
        let carries = carries.iter().chain(std::iter::repeat(&0));
        Ok(lows.iter().zip(carries).map(join_threshold).collect())
    }
}

fn encode_mapper(mapper: &BinMapper) -> BinMapperProto {
    match mapper {
        BinMapper::Empty => BinMapperProto::Empty(()),
        BinMapper::Float(thresholds) => {
            BinMapperProto::Float(FloatBinsProto { thresholds: thresholds.clone() })
        }
        BinMapper::Integer { integer_type, thresholds } => {
            let integer_type = encode_integer_type(*integer_type);
            BinMapperProto::Integer(IntegerBinsProto::new(integer_type, thresholds))
        }
        BinMapper::Categorical(bins) => BinMapperProto::Categorical(bins.to_proto()),
        BinMapper::Constant(integer_type) => BinMapperProto::Constant(ConstantColumnProto {
            integer_type: integer_type.map(encode_integer_type),
        }),
    }
}

fn decode_mapper(proto: BinMapperProto) -> Result<BinMapper> {
    Ok(match proto {
        BinMapperProto::Empty(()) => BinMapper::Empty,
        BinMapperProto::Float(bins) => BinMapper::Float(bins.thresholds),
        BinMapperProto::Integer(bins) => BinMapper::Integer {
            integer_type: decode_integer_type(bins.integer_type)?,
            thresholds: bins.decode_thresholds()?,
        },
        BinMapperProto::Categorical(bins) => {
            BinMapper::Categorical(CategoryBins::from_proto(bins)?)
        }
        BinMapperProto::Constant(column) => {
            BinMapper::Constant(column.integer_type.map(decode_integer_type).transpose()?)
        }
    })
}

pub(super) fn encode_integer_type(integer_type: IntegerType) -> i32 {
    i32::from(match integer_type {
        IntegerType::Number => IntegerTypeProto::Number,
        IntegerType::LocalTime => IntegerTypeProto::LocalTime,
        IntegerType::Instant => IntegerTypeProto::Instant,
        IntegerType::Duration => IntegerTypeProto::Duration,
        IntegerType::TimeOfDay => IntegerTypeProto::TimeOfDay,
    })
}

pub(super) fn decode_integer_type(number: i32) -> Result<IntegerType> {
    Ok(match decode_enum(number, "integer_type")? {
        IntegerTypeProto::Number => IntegerType::Number,
        IntegerTypeProto::LocalTime => IntegerType::LocalTime,
        IntegerTypeProto::Instant => IntegerType::Instant,
        IntegerTypeProto::Duration => IntegerType::Duration,
        IntegerTypeProto::TimeOfDay => IntegerType::TimeOfDay,
    })
}
