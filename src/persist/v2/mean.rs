//! Messages for the parts of a mean model besides its location: the hurdle, the constraint and the
//! power scale.

use prost::Message;

use super::LocationModelProto;
use super::convert::{ProtoConvert, require_field};
use crate::Result;
use crate::location::{HurdleModel, LocationModel, MeanConstraint, PowerScale};

/// The log odds of a value other than an atom are `model`'s score plus `intercept`.
#[derive(Message)]
pub(crate) struct HurdleModelProto {
    #[prost(uint32, tag = 1)]
    pub atom_index: u32,
    #[prost(message, optional, tag = 2)]
    pub model: Option<LocationModelProto>,
    #[prost(double, optional, tag = 3)]
    pub intercept: Option<f64>,
    /// The exposure at which those odds hold; absent if they hold at every exposure.
    #[prost(double, optional, tag = 4)]
    pub reference_exposure: Option<f64>,
}

#[derive(Message)]
pub(crate) struct MeanConstraintProto {
    /// The lower limit of the mean per unit of exposure; absent if the outcome can be negative.
    #[prost(double, optional, tag = 1)]
    pub min_rate: Option<f64>,
    /// The residuals' scale is proportional to this power of the exposure.
    #[prost(double, optional, tag = 2)]
    pub scale_power: Option<f64>,
    /// The mean per unit of exposure is also at least this fraction of the offset; absent if it is not.
    #[prost(double, optional, tag = 3)]
    pub min_offset_fraction: Option<f64>,
}

/// The log of the residual's unit is
/// `intercept + power · log max(location − bound, min_distance) + exposure_power · log exposure`.
#[derive(Message)]
pub(crate) struct PowerScaleProto {
    #[prost(double, optional, tag = 1)]
    pub intercept: Option<f64>,
    #[prost(double, optional, tag = 2)]
    pub power: Option<f64>,
    #[prost(double, optional, tag = 3)]
    pub bound: Option<f64>,
    #[prost(double, optional, tag = 4)]
    pub min_distance: Option<f64>,
    #[prost(double, optional, tag = 5)]
    pub exposure_power: Option<f64>,
}

impl ProtoConvert for HurdleModel {
    type Proto = HurdleModelProto;

    fn to_proto(&self) -> HurdleModelProto {
        HurdleModelProto {
            atom_index: self.atom_index as u32,
            model: Some(self.model.to_proto()),
            intercept: Some(self.intercept),
            reference_exposure: self.reference_exposure,
        }
    }

    fn from_proto(proto: HurdleModelProto) -> Result<Self> {
        Ok(Self {
            atom_index: proto.atom_index as usize,
            model: LocationModel::from_required(proto.model, "HurdleModel.model")?,
            intercept: require_field(proto.intercept, "HurdleModel.intercept")?,
            reference_exposure: proto.reference_exposure,
        })
    }
}

impl ProtoConvert for MeanConstraint {
    type Proto = MeanConstraintProto;

    fn to_proto(&self) -> MeanConstraintProto {
        MeanConstraintProto {
            min_rate: self.min_rate,
            min_offset_fraction: self.min_offset_fraction,
            scale_power: Some(self.scale_power),
        }
    }

    fn from_proto(proto: MeanConstraintProto) -> Result<Self> {
        let scale_power = require_field(proto.scale_power, "MeanConstraint.scale_power")?;
        Ok(Self {
            min_rate: proto.min_rate,
            min_offset_fraction: proto.min_offset_fraction,
            scale_power,
        })
    }
}

impl ProtoConvert for PowerScale {
    type Proto = PowerScaleProto;

    fn to_proto(&self) -> PowerScaleProto {
        PowerScaleProto {
            intercept: Some(self.intercept),
            power: Some(self.power),
            bound: Some(self.bound),
            min_distance: Some(self.min_distance),
            exposure_power: Some(self.exposure_power),
        }
    }

    fn from_proto(proto: PowerScaleProto) -> Result<Self> {
        Ok(Self {
            intercept: require_field(proto.intercept, "PowerScale.intercept")?,
            power: require_field(proto.power, "PowerScale.power")?,
            bound: require_field(proto.bound, "PowerScale.bound")?,
            min_distance: require_field(proto.min_distance, "PowerScale.min_distance")?,
            exposure_power: require_field(proto.exposure_power, "PowerScale.exposure_power")?,
        })
    }
}
