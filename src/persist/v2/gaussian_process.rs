//! Messages for Gaussian processes.

use prost::Message;

use super::convert::{ProtoConvert, require_field};
use crate::Result;
use crate::learners::gaussian_process::{
    GaussianProcess, InducingPoints, InputMap, Kernel, KernelInput,
};

/// For a row with inputs u, and with d = u − centroid and r = √5 · |d · projection|:
///
/// ```text
/// k = 1 + smooth_amplitude · (1 + r + r² / 3) · exp(−r) + rough_amplitude · exp(−|d ∘ rough_scales|)
/// output = intercept + Σ over the centroids of coefficient · k
/// ```
#[derive(Message)]
pub(crate) struct GaussianProcessProto {
    #[prost(message, repeated, tag = 1)]
    pub inputs: Vec<KernelInputProto>,
    #[prost(double, optional, tag = 2)]
    pub smooth_amplitude: Option<f64>,
    #[prost(double, optional, tag = 3)]
    pub rough_amplitude: Option<f64>,
    /// Square and row-major.
    #[prost(double, repeated, tag = 4)]
    pub projection: Vec<f64>,
    #[prost(double, repeated, tag = 5)]
    pub rough_scales: Vec<f64>,
    /// Row-major.
    #[prost(float, repeated, tag = 6)]
    pub centroids: Vec<f32>,
    /// Output-major.
    #[prost(double, repeated, tag = 7)]
    pub coefficients: Vec<f64>,
    #[prost(double, repeated, tag = 8)]
    pub intercepts: Vec<f64>,
}

/// With a `bin`, its indicator. Otherwise `values`, interpolated between `knots` and rounded to a
/// multiple of 2⁻²⁴; or 0 for a missing value.
#[derive(Message)]
pub(crate) struct KernelInputProto {
    #[prost(uint32, tag = 1)]
    pub feature: u32,
    #[prost(uint32, optional, tag = 2)]
    pub bin: Option<u32>,
    #[prost(double, repeated, tag = 3)]
    pub knots: Vec<f64>,
    #[prost(double, repeated, tag = 4)]
    pub values: Vec<f64>,
}

impl ProtoConvert for GaussianProcess {
    type Proto = GaussianProcessProto;

    fn to_proto(&self) -> GaussianProcessProto {
        let Kernel { amplitudes, projection, rough_scales } = self.points.kernel.clone();
        GaussianProcessProto {
            inputs: self.inputs.iter().map(KernelInput::to_proto).collect(),
            smooth_amplitude: Some(amplitudes[0]),
            rough_amplitude: Some(amplitudes[1]),
            projection,
            rough_scales,
            centroids: self.points.centroids.clone(),
            coefficients: self.coefficients.clone(),
            intercepts: self.intercepts.clone(),
        }
    }

    fn from_proto(proto: GaussianProcessProto) -> Result<Self> {
        let amplitudes = [
            require_field(proto.smooth_amplitude, "GaussianProcess.smooth_amplitude")?,
            require_field(proto.rough_amplitude, "GaussianProcess.rough_amplitude")?,
        ];
        let kernel =
            Kernel { amplitudes, projection: proto.projection, rough_scales: proto.rough_scales };
        Ok(Self {
            inputs: KernelInput::from_repeated(proto.inputs)?,
            points: InducingPoints::new(kernel, proto.centroids)?,
            coefficients: proto.coefficients,
            intercepts: proto.intercepts,
        })
    }
}

impl ProtoConvert for KernelInput {
    type Proto = KernelInputProto;

    fn to_proto(&self) -> KernelInputProto {
        let (bin, knots, values) = match self.map.clone() {
            InputMap::Indicator { bin } => (Some(bin as u32), vec![], vec![]),
            InputMap::Curve { knots, values } => (None, knots, values),
        };
        KernelInputProto { feature: self.feature as u32, bin, knots, values }
    }

    fn from_proto(
        KernelInputProto { feature, bin, knots, values }: KernelInputProto,
    ) -> Result<Self> {
        let map = bin.map_or(InputMap::Curve { knots, values }, |bin| InputMap::Indicator {
            bin: bin as usize,
        });
        Ok(Self { feature: feature as usize, map })
    }
}
