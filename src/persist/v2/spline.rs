//! The message for a piecewise linear function, such as a forest's mean tilt or sharpening.

use prost::Message;

use super::convert::ProtoConvert;
use crate::Result;
use crate::partition::LinearSpline;

/// The function interpolates `values` between `knots`, and is constant beyond them.
#[derive(Message)]
pub(crate) struct LinearSplineProto {
    #[prost(double, repeated, tag = 1)]
    pub knots: Vec<f64>,
    #[prost(double, repeated, tag = 2)]
    pub values: Vec<f64>,
}

impl ProtoConvert for LinearSpline {
    type Proto = LinearSplineProto;

    fn to_proto(&self) -> LinearSplineProto {
        LinearSplineProto { knots: self.knots.clone(), values: self.values.clone() }
    }

    fn from_proto(proto: LinearSplineProto) -> Result<Self> {
        Ok(Self { knots: proto.knots, values: proto.values })
    }
}
