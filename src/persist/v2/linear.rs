//! Messages for linear models.

use prost::{Message, Oneof};

use super::convert::{ProtoConvert, require_field};
use crate::Result;
use crate::learners::linear::{Basis, LinearModel, LinearTerm, TermEffect};

/// `score = intercept + Σ terms`.
#[derive(Message)]
pub(crate) struct LinearModelProto {
    #[prost(double, optional, tag = 1)]
    pub intercept: Option<f64>,
    #[prost(message, repeated, tag = 2)]
    pub terms: Vec<LinearTermProto>,
}

#[derive(Message)]
pub(crate) struct LinearTermProto {
    #[prost(uint32, tag = 1)]
    pub feature: u32,
    #[prost(oneof = "TermEffectProto", tags = "2, 3")]
    pub effect: Option<TermEffectProto>,
}

#[derive(Oneof)]
pub(crate) enum TermEffectProto {
    #[prost(message, tag = 2)]
    ByBin(BinEffectsProto),
    #[prost(message, tag = 3)]
    Slope(SlopeProto),
}

/// One value for each bin of the feature.
#[derive(Message)]
pub(crate) struct BinEffectsProto {
    #[prost(double, repeated, tag = 1)]
    pub effects: Vec<f64>,
}

/// `slope · (f((clip(x, low, high) − low) / unit) − mean)`, where f(u) is u or log(1 + u); 0 for a
/// missing x.
#[derive(Message)]
pub(crate) struct SlopeProto {
    #[prost(double, optional, tag = 1)]
    pub low: Option<f64>,
    #[prost(double, optional, tag = 2)]
    pub high: Option<f64>,
    #[prost(double, optional, tag = 3)]
    pub unit: Option<f64>,
    #[prost(bool, tag = 4)]
    pub is_log: bool,
    #[prost(double, optional, tag = 5)]
    pub mean: Option<f64>,
    #[prost(double, optional, tag = 6)]
    pub slope: Option<f64>,
}

impl ProtoConvert for LinearModel {
    type Proto = LinearModelProto;

    fn to_proto(&self) -> LinearModelProto {
        let terms = self.terms.iter().map(LinearTerm::to_proto).collect();
        LinearModelProto { intercept: Some(self.intercept), terms }
    }

    fn from_proto(proto: LinearModelProto) -> Result<Self> {
        let intercept = require_field(proto.intercept, "LinearModel.intercept")?;
        Ok(Self { intercept, terms: LinearTerm::from_repeated(proto.terms)? })
    }
}

impl ProtoConvert for LinearTerm {
    type Proto = LinearTermProto;

    fn to_proto(&self) -> LinearTermProto {
        let effect = match self.effect.clone() {
            TermEffect::ByBin(effects) => TermEffectProto::ByBin(BinEffectsProto { effects }),
            TermEffect::Slope { basis, mean, slope } => TermEffectProto::Slope(SlopeProto {
                low: Some(basis.low),
                high: Some(basis.high),
                unit: Some(basis.unit),
                is_log: basis.is_log,
                mean: Some(mean),
                slope: Some(slope),
            }),
        };
        LinearTermProto { feature: self.feature as u32, effect: Some(effect) }
    }

    fn from_proto(proto: LinearTermProto) -> Result<Self> {
        let effect = match require_field(proto.effect, "LinearTerm.effect")? {
            TermEffectProto::ByBin(proto) => TermEffect::ByBin(proto.effects),
            TermEffectProto::Slope(proto) => TermEffect::Slope {
                basis: Basis {
                    low: require_field(proto.low, "Slope.low")?,
                    high: require_field(proto.high, "Slope.high")?,
                    unit: require_field(proto.unit, "Slope.unit")?,
                    is_log: proto.is_log,
                },
                mean: require_field(proto.mean, "Slope.mean")?,
                slope: require_field(proto.slope, "Slope.slope")?,
            },
        };
        Ok(Self { feature: proto.feature as usize, effect })
    }
}
