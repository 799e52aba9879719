//! Bindings for honest trees and forests, and for their parameters.

use numpy::IntoPyArray;
use pyo3::prelude::*;

use super::arrays::{FloatArray, OutputMatrix, OutputVector, PyRowInfo, create_matrix};
use super::params::{
    AutoOr, ParamDict, ParamFields, ParamValue, impl_param_fields, impl_string_param,
};
use super::run::PyRunOptions;
use super::table::PyTable;
use crate::Amount;
use crate::honest::{
    EmptyLeaf, HonestForest, HonestForestParams, HonestTree, HonestTreeParams, LeafReport,
    Subsample,
};

impl_string_param!(EmptyLeaf { "merge" => Merge, "parent" => Parent, "nan" => Nan });

impl ParamValue for Subsample {
    fn describe() -> String {
        AutoOr::<Amount>::describe()
    }

    fn from_python(value: &Bound<'_, PyAny>) -> Option<Self> {
        Some(AutoOr::from_python(value)?.0.map_or(Self::Auto, Self::Of))
    }

    fn into_python(self, py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
        let amount = match self {
            Self::Auto => None,
            Self::Of(amount) => Some(amount),
        };
        AutoOr(amount).into_python(py)
    }
}

impl_param_fields!(HonestTreeParams {
    values: [
        max_leaves,
        max_depth,
        min_samples_split,
        max_features,
        max_bins,
        ccp_alpha,
        honest_fraction,
        empty_leaf,
    ],
    auto: [min_samples_leaf],
    other: [seed],
});
impl_param_fields!(HonestForestParams {
    values: [n_estimators, max_samples],
    auto: [],
    other: [tree],
});

pub(super) fn read_tree_params(dict: &ParamDict) -> PyResult<HonestTreeParams> {
    Ok(HonestTreeParams { seed: dict.get("seed")?, ..HonestTreeParams::read_fields(dict)? })
}

pub(super) fn read_forest_params(dict: &ParamDict) -> PyResult<HonestForestParams> {
    Ok(HonestForestParams {
        tree: read_tree_params(dict)?,
        ..HonestForestParams::read_fields(dict)?
    })
}

/// Returns the crate's default parameters of a forest, which include those of a tree.
#[pyfunction]
fn get_honest_defaults(py: Python<'_>) -> PyResult<ParamDict<'_>> {
    let (params, dict) = (HonestForestParams::default(), ParamDict::new(py));
    let tree = params.tree.clone();
    let max_features = tree.max_features;
    dict.set("random_state", tree.seed)?;
    tree.write_fields(&dict)?;
    params.write_fields(&dict)?;
    // These estimators spell "all features" as `None`, as scikit-learn's trees do.
    dict.set("max_features", (max_features != Amount::ALL).then_some(max_features))?;
    Ok(dict)
}

#[pyclass(frozen, module = "densewood._core", name = "HonestTree")]
pub(super) struct PyHonestTree(pub HonestTree);

#[pyclass(frozen, module = "densewood._core", name = "HonestForest")]
pub(super) struct PyHonestForest(pub HonestForest);

/// Adds the methods of `HonestPredictor` in `_core.pyi` to a `#[pyclass] struct Class(Model)`.
macro_rules! impl_honest_predictions {
    ($class:ident, $model:ty) => {
        $crate::python::persist::impl_model!($class, $model, binning());

        #[pymethods]
        impl $class {
            fn predict<'py>(
                &self,
                py: Python<'py>,
                table: PyTable,
                options: PyRunOptions,
            ) -> PyResult<OutputVector<'py>> {
                let table = table.to_prediction_table()?;
                Ok(options.run_detached(py, |run| self.0.predict(&table, run))?.into_pyarray(py))
            }

            fn predict_with_std_errors<'py>(
                &self,
                py: Python<'py>,
                table: PyTable,
                options: PyRunOptions,
            ) -> PyResult<(OutputVector<'py>, OutputVector<'py>)> {
                let table = table.to_prediction_table()?;
                let estimates = options.run_detached(py, |run| self.0.estimate(&table, run))?;
                Ok((estimates.mean.into_pyarray(py), estimates.std_error.into_pyarray(py)))
            }

            fn predict_confidence_intervals<'py>(
                &self,
                py: Python<'py>,
                table: PyTable,
                level: f64,
                options: PyRunOptions,
            ) -> PyResult<$crate::python::arrays::OutputMatrix<'py>> {
                let table = table.to_prediction_table()?;
                let bounds = options.run_detached(py, |run| {
                    self.0.estimate(&table, run)?.compute_intervals(level)
                })?;
                $crate::python::arrays::create_matrix(py, bounds, table.row_count(), 2)
            }

            #[getter]
            fn feature_importances<'py>(&self, py: Python<'py>) -> OutputVector<'py> {
                numpy::ToPyArray::to_pyarray(self.0.feature_importances(), py)
            }

            #[getter]
            fn dependences(&self) -> Vec<$crate::python::dependence::PyDependence> {
                self.0.dependences().iter().map(Into::into).collect()
            }
        }
    };
}
pub(super) use impl_honest_predictions;

/// Adds the methods of `HonestModel` in `_core.pyi` to a `#[pyclass] struct Class(Model)`.
macro_rules! impl_honest_model {
    ($class:ident, $model:ty, $read_params:ident) => {
        impl_honest_predictions!($class, $model);

        #[pymethods]
        impl $class {
            #[staticmethod]
            fn fit(
                py: Python<'_>,
                params: ParamDict,
                table: PyTable,
                y: FloatArray,
                row_info: PyRowInfo,
                options: PyRunOptions,
            ) -> PyResult<Self> {
                let params = $read_params(&params)?;
                let (table, y, row_info) =
                    (table.to_table()?, y.as_slice()?, row_info.to_row_info()?);
                options.run_detached(py, |run| params.fit(&table, y, row_info, run)).map(Self)
            }

            fn reestimate(
                &self,
                py: Python<'_>,
                table: PyTable,
                y: FloatArray,
                row_info: PyRowInfo,
                options: PyRunOptions,
            ) -> PyResult<Self> {
                let (table, y, row_info) =
                    (table.to_table()?, y.as_slice()?, row_info.to_row_info()?);
                options
                    .run_detached(py, |run| self.0.reestimate(&table, y, row_info, run))
                    .map(Self)
            }
        }
    };
}
impl_honest_model!(PyHonestTree, HonestTree, read_tree_params);
impl_honest_model!(PyHonestForest, HonestForest, read_forest_params);

/// A [`LeafReport`] as a dict.
#[derive(IntoPyObject)]
struct PyLeafReport {
    rule: String,
    n_construction: u64,
    n_estimation: u64,
    mean: f64,
    std_error: f64,
    fallback: bool,
}

impl From<LeafReport> for PyLeafReport {
    fn from(leaf: LeafReport) -> Self {
        let LeafReport { rule, n_construction, n_estimation, mean, std_error, fallback } = leaf;
        Self { rule, n_construction, n_estimation, mean, std_error, fallback }
    }
}

#[pymethods]
impl PyHonestTree {
    fn apply<'py>(
        &self,
        py: Python<'py>,
        table: PyTable,
        options: PyRunOptions,
    ) -> PyResult<OutputVector<'py, u32>> {
        let table = table.to_prediction_table()?;
        Ok(options.run_detached(py, |run| self.0.apply(&table, run))?.into_pyarray(py))
    }

    fn list_leaves(&self, py: Python<'_>) -> Vec<PyLeafReport> {
        py.detach(|| self.0.leaves()).into_iter().map(PyLeafReport::from).collect()
    }
}

#[pymethods]
impl PyHonestForest {
    fn apply<'py>(
        &self,
        py: Python<'py>,
        table: PyTable,
        options: PyRunOptions,
    ) -> PyResult<OutputMatrix<'py, u32>> {
        let table = table.to_prediction_table()?;
        let leaf_indices = options.run_detached(py, |run| self.0.apply(&table, run))?;
        create_matrix(py, leaf_indices, table.row_count(), self.0.tree_count())
    }
}

pub(super) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(get_honest_defaults, module)?)?;
    module.add_class::<PyHonestTree>()?;
    module.add_class::<PyHonestForest>()
}
