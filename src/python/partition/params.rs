//! Reads [`PartitionParams`] from Python's parameters, and exports the crate's defaults.

use pyo3::prelude::*;

use crate::outcome::Measure;
use crate::partition::{Center, PartitionParams, Preset};
use crate::python::outcome::PyOutcomeSpec;
use crate::python::params::{
    ParamDict, ParamFields, impl_auto_or_bool_param, impl_param_fields, impl_string_param,
};

impl_string_param!(Measure { "marginal" => Marginal, "length" => Length });
impl_string_param!(Preset { "fast" => Fast, "default" => Default, "accurate" => Accurate });
impl_auto_or_bool_param!(Center);
impl_param_fields!(PartitionParams {
    values: [
        preset,
        bootstrap,
        max_leaves,
        max_depth,
        min_samples_split,
        min_samples_xy,
        min_samples_x,
        min_samples_y,
        min_volume_fraction,
        boundaries_expansion_factor,
        max_bins,
        max_outcome_bins,
        measure,
        honest,
        honest_fraction,
        center,
        monotonic_cst,
    ],
    auto: [n_estimators, max_samples, max_features, min_gain, smoothing],
    other: [outcome, exposure, offset, seed],
});

/// Reads the dict that a partition estimator's `_build_partition_params` returns.
pub(in crate::python) fn read_partition_params(dict: &ParamDict) -> PyResult<PartitionParams> {
    Ok(PartitionParams {
        outcome: dict.get_object("outcome")?.extract::<PyOutcomeSpec>()?.into(),
        exposure: dict.get("exposure")?,
        offset: dict.get("offset")?,
        seed: dict.get("seed")?,
        ..PartitionParams::read_fields(dict)?
    })
}

/// Returns the crate's default parameters of a tree or of a forest, as Python spells them.
#[pyfunction]
pub(super) fn get_partition_defaults(py: Python<'_>, is_tree: bool) -> PyResult<ParamDict<'_>> {
    let params = if is_tree { PartitionParams::tree() } else { PartitionParams::default() };
    let dict = ParamDict::new(py);
    dict.set("random_state", params.seed)?;
    params.write_fields(&dict)?;
    Ok(dict)
}
