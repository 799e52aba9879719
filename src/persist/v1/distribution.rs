//! Format 1: distributions and outcome grids.

use serde::Deserialize;

#[derive(Deserialize)]
pub(crate) struct DistributionV1 {
    pub support: SupportV1,
    pub components: Vec<MixtureComponentV1>,
    pub reweightings: Vec<QuantileReweightingV1>,
}

#[derive(Deserialize)]
pub(crate) struct SupportV1 {
    pub integer: bool,
    pub lower: Option<f64>,
    pub upper: Option<f64>,
    pub atoms: Vec<f64>,
    pub tails: bool,
    pub declared: bool,
    pub median: f64,
    pub range: f64,
}

#[derive(Deserialize)]
pub(crate) struct MixtureComponentV1 {
    pub grid: OutcomeGridV1,
    pub masses: Vec<f64>,
    pub location_scale: Vec<[f64; 2]>,
}

#[derive(Deserialize)]
pub(crate) struct QuantileReweightingV1 {
    pub component_count: u32,
    pub knots: Vec<f64>,
    pub masses: Vec<f64>,
}

#[derive(Deserialize)]
pub(crate) struct OutcomeBinsV1 {
    pub grid: OutcomeGridV1,
    pub bin_edges: Vec<f64>,
}

#[derive(Deserialize)]
pub(crate) struct OutcomeGridV1 {
    pub axis: DensityAxisV1,
    pub lower_atom_count: u32,
    pub bin_count: u32,
}

#[derive(Deserialize)]
pub(crate) struct DensityAxisV1 {
    pub edges: Vec<f64>,
    pub segments: Vec<(u16, f64)>,
    pub is_unbounded: [bool; 2],
}
