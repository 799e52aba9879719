//! Bindings for causal trees and forests.

use numpy::IntoPyArray;
use pyo3::prelude::*;

use super::arrays::{CodeArray, FloatArray, OutputVector, PyRowInfo, borrow_optional};
use super::honest::{impl_honest_predictions, read_forest_params, read_tree_params};
use super::params::ParamDict;
use super::run::PyRunOptions;
use super::table::PyTable;
use crate::causal::{
    AverageEffect, CausalForest, CausalForestParams, CausalTree, CausalTreeParams, HeldOutRows,
    Propensity, Subgroup, Treatment,
};

/// Python's `_input.treatment.CausalRows`.
#[derive(FromPyObject)]
struct PyCausalRows<'py> {
    table: PyTable<'py>,
    y: FloatArray<'py>,
    treatment_name: String,
    treatments: FloatArray<'py>,
    constant_propensity: Option<f64>,
    propensities: Option<FloatArray<'py>>,
    row_info: PyRowInfo<'py>,
}

impl PyCausalRows<'_> {
    fn to_treatment(&self) -> PyResult<Treatment<'_>> {
        let propensity = match borrow_optional(&self.propensities)? {
            Some(values) => Propensity::ByRow(values),
            None => self.constant_propensity.map_or(Propensity::Estimated, Propensity::Constant),
        };
        Ok(Treatment {
            name: &self.treatment_name,
            values: self.treatments.as_slice()?,
            propensity,
        })
    }

    /// Calls `evaluate` on these rows with the GIL released.
    fn evaluate_detached<T: Send>(
        &self,
        py: Python<'_>,
        options: PyRunOptions,
        evaluate: impl FnOnce(HeldOutRows, &crate::Run) -> crate::Result<T> + Send,
    ) -> PyResult<T> {
        let (table, weights) = (self.table.to_table()?, self.row_info.to_row_info()?.weights);
        let (y, treatment) = (self.y.as_slice()?, self.to_treatment()?);
        options.run_detached(py, |run| {
            evaluate(HeldOutRows { table: &table, y, treatment, weights }, run)
        })
    }
}

/// The fields of an [`AverageEffect`], in order.
type PyAverageEffect = (u32, f64, f64, f64, f64, f64);
/// The fields of a [`Subgroup`], in order.
type PySubgroup = (String, f64, f64, f64, f64, u64, u64, u64, bool);

#[pyclass(frozen, module = "densewood._core", name = "CausalTree")]
pub(super) struct PyCausalTree(pub CausalTree);

#[pyclass(frozen, module = "densewood._core", name = "CausalForest")]
pub(super) struct PyCausalForest(pub CausalForest);

/// Adds the methods of `CausalModel` in `_core.pyi` to a `#[pyclass] struct Class(Model)`.
macro_rules! impl_causal_model {
    ($class:ident, $model:ty, |$dict:ident| $read_params:expr) => {
        impl_honest_predictions!($class, $model);

        #[pymethods]
        impl $class {
            #[staticmethod]
            fn fit(
                py: Python<'_>,
                params: ParamDict,
                rows: PyCausalRows,
                options: PyRunOptions,
            ) -> PyResult<Self> {
                let $dict = &params;
                let params = $read_params;
                let (table, info) = (rows.table.to_table()?, rows.row_info.to_row_info()?);
                let (y, treatment) = (rows.y.as_slice()?, rows.to_treatment()?);
                options
                    .run_detached(py, |run| params.fit(&table, y, treatment, info, run))
                    .map(Self)
            }

            fn score(
                &self,
                py: Python<'_>,
                rows: PyCausalRows,
                options: PyRunOptions,
            ) -> PyResult<f64> {
                rows.evaluate_detached(py, options, |rows, run| {
                    self.0.study().score_effects(&self.0.predict(rows.table, run)?, rows, run)
                })
            }

            fn compute_effects_and_scores<'py>(
                &self,
                py: Python<'py>,
                rows: PyCausalRows,
                options: PyRunOptions,
            ) -> PyResult<(OutputVector<'py>, OutputVector<'py>)> {
                let (scores, effects) = rows.evaluate_detached(py, options, |rows, run| {
                    let effects = self.0.predict(rows.table, run)?;
                    Ok((self.0.study().compute_scores(&effects, rows, run)?, effects))
                })?;
                Ok((effects.into_pyarray(py), scores.into_pyarray(py)))
            }

            fn estimate_average_effect(
                &self,
                py: Python<'_>,
                by: Option<CodeArray>,
                level: f64,
            ) -> PyResult<Vec<PyAverageEffect>> {
                let by = borrow_optional(&by)?;
                let averages = py.detach(|| self.0.study().estimate_average_effect(by, level))?;
                Ok(averages.into_iter().map(convert_average).collect())
            }

            fn test_heterogeneity(&self) -> (f64, f64) {
                let test = self.0.study().test_heterogeneity();
                (test.statistic, test.p_value)
            }
        }
    };
}
impl_causal_model!(PyCausalTree, CausalTree, |dict| CausalTreeParams {
    tree: read_tree_params(dict)?
});
impl_causal_model!(PyCausalForest, CausalForest, |dict| CausalForestParams {
    forest: read_forest_params(dict)?
});

fn convert_average(average: AverageEffect) -> PyAverageEffect {
    let AverageEffect { key, estimate, std_error, low, high, no_overlap_fraction } = average;
    (key, estimate, std_error, low, high, no_overlap_fraction)
}

fn convert_subgroup(leaf: Subgroup) -> PySubgroup {
    let Subgroup { rule, effect, std_error, low, high, n_treated, n_control, .. } = leaf;
    (rule, effect, std_error, low, high, n_treated, n_control, leaf.n_construction, leaf.fallback)
}

#[pymethods]
impl PyCausalTree {
    #[classattr]
    #[pyo3(name = "DEFAULT_MAX_LEAVES")]
    fn get_default_max_leaves() -> Option<usize> {
        CausalTreeParams::default().tree.max_leaves
    }

    fn apply<'py>(
        &self,
        py: Python<'py>,
        table: PyTable,
        options: PyRunOptions,
    ) -> PyResult<OutputVector<'py, u32>> {
        let table = table.to_prediction_table()?;
        Ok(options.run_detached(py, |run| self.0.apply(&table, run))?.into_pyarray(py))
    }

    fn list_leaves(&self, py: Python<'_>, level: f64) -> PyResult<Vec<PySubgroup>> {
        Ok(py.detach(|| self.0.leaves(level))?.into_iter().map(convert_subgroup).collect())
    }
}

pub(super) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<PyCausalTree>()?;
    module.add_class::<PyCausalForest>()
}
