//! Messages for the operations and the stored rows of a derived distribution.

use std::sync::Arc;

use prost::{Enumeration, Message};

use super::SupportProto;
use super::convert::{ProtoConvert, decode_enum};
use crate::Result;
use crate::distribution::{Derivation, Operand, Operation, PiecewiseMass, StoredRow, Support};

#[derive(Message)]
pub(crate) struct DerivationProto {
    /// Whether `stored_rows` are the source, and not the distribution's components.
    #[prost(bool, tag = 1)]
    pub has_stored_rows: bool,
    /// Each has hundreds of segments, so a message for each costs little.
    #[prost(message, repeated, tag = 2)]
    pub stored_rows: Vec<StoredRowProto>,
    #[prost(message, repeated, tag = 3)]
    pub operations: Vec<OperationProto>,
}

#[derive(Message)]
pub(crate) struct StoredRowProto {
    #[prost(message, optional, tag = 1)]
    pub support: Option<SupportProto>,
    #[prost(double, repeated, tag = 2)]
    pub edges: Vec<f64>,
    /// One for each interval between edges.
    #[prost(double, repeated, tag = 3)]
    pub masses: Vec<f64>,
    /// Absent if no tail continues below the first edge.
    #[prost(double, optional, tag = 4)]
    pub lower_tail_power: Option<f64>,
    /// The same above the last edge.
    #[prost(double, optional, tag = 5)]
    pub upper_tail_power: Option<f64>,
    /// Whether the lower tail makes the variance infinite.
    #[prost(bool, tag = 6)]
    pub has_heavy_lower_tail: bool,
    #[prost(bool, tag = 7)]
    pub has_heavy_upper_tail: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Enumeration)]
#[repr(i32)]
enum OperatorProto {
    Add = 0,
    Subtract = 1,
    Multiply = 2,
    Divide = 3,
    Exp = 4,
    Clip = 5,
    Truncate = 6,
}

#[derive(Message)]
pub(crate) struct OperationProto {
    /// An [`OperatorProto`].
    #[prost(int32, tag = 1)]
    pub operator: i32,
    /// The operand or the lower bound: one value for all rows, or one for each.
    #[prost(double, repeated, tag = 2)]
    pub first_operand: Vec<f64>,
    /// The upper bound.
    #[prost(double, repeated, tag = 3)]
    pub second_operand: Vec<f64>,
    /// Whether a truncation's range includes its lower bound.
    #[prost(bool, tag = 4)]
    pub includes_lower: bool,
    #[prost(bool, tag = 5)]
    pub includes_upper: bool,
}

pub(super) fn encode_derivation(derivation: &Derivation) -> DerivationProto {
    let stored_rows = derivation.stored_rows.as_deref().unwrap_or_default();
    DerivationProto {
        has_stored_rows: derivation.stored_rows.is_some(),
        stored_rows: stored_rows.iter().map(|row| row.to_proto()).collect(),
        operations: derivation.operations.iter().map(Operation::to_proto).collect(),
    }
}

/// `support` is that of the distribution's components.
pub(super) fn decode_derivation(proto: DerivationProto, support: &Support) -> Result<Derivation> {
    let rows = StoredRow::from_repeated(proto.stored_rows)?.into_iter().map(Arc::new);
    let stored_rows = proto.has_stored_rows.then(|| rows.collect());
    Ok(Derivation::new(support, stored_rows, Operation::from_repeated(proto.operations)?))
}

impl ProtoConvert for StoredRow {
    type Proto = StoredRowProto;

    fn to_proto(&self) -> StoredRowProto {
        StoredRowProto {
            support: Some(self.support.to_proto()),
            edges: self.segments.edges.clone(),
            masses: self.segments.masses.clone(),
            lower_tail_power: self.tail_powers[0],
            upper_tail_power: self.tail_powers[1],
            has_heavy_lower_tail: self.heavy_tails[0],
            has_heavy_upper_tail: self.heavy_tails[1],
        }
    }

    fn from_proto(proto: StoredRowProto) -> Result<Self> {
        Ok(Self::new(
            Support::from_required(proto.support, "StoredRow.support")?,
            PiecewiseMass { edges: proto.edges, masses: proto.masses },
            [proto.lower_tail_power, proto.upper_tail_power],
            [proto.has_heavy_lower_tail, proto.has_heavy_upper_tail],
        ))
    }
}

impl ProtoConvert for Operation {
    type Proto = OperationProto;

    fn to_proto(&self) -> OperationProto {
        let (operator, operands) = match self {
            Self::Add(operand) => (OperatorProto::Add, [Some(operand), None]),
            Self::Subtract(operand) => (OperatorProto::Subtract, [Some(operand), None]),
            Self::Multiply(operand) => (OperatorProto::Multiply, [Some(operand), None]),
            Self::Divide(operand) => (OperatorProto::Divide, [Some(operand), None]),
            Self::Exp => (OperatorProto::Exp, [None; 2]),
            Self::Clip { lower, upper } => (OperatorProto::Clip, [Some(lower), Some(upper)]),
            Self::Truncate { lower, upper, .. } => {
                (OperatorProto::Truncate, [Some(lower), Some(upper)])
            }
        };
        let [first_operand, second_operand] =
            operands.map(|operand| operand.map_or(vec![], |operand| operand.0.to_vec()));
        let [includes_lower, includes_upper] =
            if let Self::Truncate { closed, .. } = self { *closed } else { [false; 2] };
        OperationProto {
            operator: operator.into(),
            first_operand,
            second_operand,
            includes_lower,
            includes_upper,
        }
    }

    fn from_proto(proto: OperationProto) -> Result<Self> {
        let [first, second] =
            [proto.first_operand, proto.second_operand].map(|values| Operand(values.into()));
        Ok(match decode_enum(proto.operator, "Operation.operator")? {
            OperatorProto::Add => Self::Add(first),
            OperatorProto::Subtract => Self::Subtract(first),
            OperatorProto::Multiply => Self::Multiply(first),
            OperatorProto::Divide => Self::Divide(first),
            OperatorProto::Exp => Self::Exp,
            OperatorProto::Clip => Self::Clip { lower: first, upper: second },
            OperatorProto::Truncate => {
                let closed = [proto.includes_lower, proto.includes_upper];
                Self::Truncate { lower: first, upper: second, closed }
            }
        })
    }
}
