//! Bindings for the boosted regressor and classifier, and for their parameters.

use numpy::{IntoPyArray, ToPyArray};
use pyo3::prelude::*;

use super::arrays::{
    CodeArray, FloatArray, OutputMatrix, OutputVector, PyRowInfo, borrow_optional, create_matrix,
};
use super::censoring::{CensoredArray, OutcomeArray, OutcomeSlice};
use super::losses::PyLoss;
use super::params::{ParamDict, ParamFields, impl_auto_or_bool_param, impl_param_fields};
use super::persist::impl_model;
use super::run::PyRunOptions;
use super::table::PyTable;
use crate::boosting::{
    BoostingClassifier, BoostingParams, BoostingRegressor, EarlyStopping, StagedPredictions,
    ValidationSet,
};

impl_auto_or_bool_param!(EarlyStopping);
impl_param_fields!(BoostingParams {
    values: [
        n_estimators,
        learning_rate,
        max_leaves,
        max_depth,
        max_bins,
        l2_regularization,
        subsample,
        max_features,
        monotonic_cst,
        early_stopping,
        validation_fraction,
        n_iter_no_change,
        exposure,
        offset,
    ],
    auto: [min_samples_leaf],
    other: [loss, seed],
});

fn read_boosting_params(dict: &ParamDict) -> PyResult<BoostingParams> {
    Ok(BoostingParams {
        loss: Some(dict.get_object("loss")?.extract::<PyLoss>()?.into_objective()?),
        seed: dict.get("seed")?,
        ..BoostingParams::read_fields(dict)?
    })
}

/// Returns the crate's default parameters, as Python spells them.
#[pyfunction]
fn get_boosting_defaults(py: Python<'_>) -> PyResult<ParamDict<'_>> {
    let (params, dict) = (BoostingParams::default(), ParamDict::new(py));
    dict.set("random_state", params.seed)?;
    params.write_fields(&dict)?;
    Ok(dict)
}

/// Python's `ValidationData`, whose outcomes are an `Array`.
#[derive(FromPyObject)]
struct PyValidationData<'py, Array> {
    table: PyTable<'py>,
    y: Array,
    weights: Option<FloatArray<'py>>,
}

/// Calls `fit` with a [`ValidationSet`] that borrows from `data`.
fn call_with_validation<Array, Y, T>(
    data: Option<PyValidationData<Array>>,
    borrow_y: impl Fn(&Array) -> PyResult<&[Y]>,
    fit: impl FnOnce(Option<ValidationSet<Y>>) -> PyResult<T>,
) -> PyResult<T> {
    let Some(data) = data else { return fit(None) };
    let weights = borrow_optional(&data.weights)?;
    fit(Some(ValidationSet { table: &data.table.to_table()?, y: borrow_y(&data.y)?, weights }))
}

#[pyclass(frozen, module = "densewood._core", name = "BoostingRegressor")]
pub(super) struct PyBoostingRegressor(pub BoostingRegressor);

#[pyclass(frozen, module = "densewood._core", name = "BoostingClassifier")]
pub(super) struct PyBoostingClassifier(pub BoostingClassifier);

/// An iterator over the row-major predictions after each round.
#[pyclass(module = "densewood._core", name = "StagedPredictions")]
struct PyStagedPredictions(StagedPredictions);

/// Adds the methods of `BoostedModel` in `_core.pyi` to a `#[pyclass] struct Class(Model)`.
macro_rules! impl_boosted_model {
    ($class:ident, $model:ty) => {
        impl_model!($class, $model, binning());

        #[pymethods]
        impl $class {
            #[getter]
            fn round_count(&self) -> usize {
                self.0.model().round_count()
            }

            #[getter]
            fn exposure_index(&self) -> Option<usize> {
                self.0.model().exposure_index()
            }

            #[getter]
            fn offset_index(&self) -> Option<usize> {
                self.0.model().offset_index()
            }

            #[getter]
            fn dependences(&self) -> Vec<$crate::python::dependence::PyDependence> {
                self.0.model().dependences().iter().map(Into::into).collect()
            }

            #[getter]
            fn feature_importances<'py>(&self, py: Python<'py>) -> OutputVector<'py> {
                self.0.model().feature_importances().to_pyarray(py)
            }

            #[getter]
            fn train_losses<'py>(&self, py: Python<'py>) -> OutputVector<'py> {
                self.0.model().train_losses().to_pyarray(py)
            }

            #[getter]
            fn validation_losses<'py>(&self, py: Python<'py>) -> OutputVector<'py> {
                self.0.model().validation_losses().to_pyarray(py)
            }
        }
    };
}
impl_boosted_model!(PyBoostingRegressor, BoostingRegressor);
impl_boosted_model!(PyBoostingClassifier, BoostingClassifier);

#[pymethods]
impl PyBoostingRegressor {
    #[getter]
    fn aft_scale(&self) -> Option<f64> {
        self.0.model().aft_scale()
    }

    #[staticmethod]
    fn fit(
        py: Python<'_>,
        params: ParamDict,
        table: PyTable,
        y: OutcomeArray,
        row_info: PyRowInfo,
        validation: Option<Bound<'_, PyAny>>,
        options: PyRunOptions,
    ) -> PyResult<Self> {
        let params = read_boosting_params(&params)?;
        let (table, y, row_info) = (table.to_table()?, y.as_slice()?, row_info.to_row_info()?);
        // `y_val` has the type of `y`.
        let model = match y {
            OutcomeSlice::Exact(y) => {
                let data = validation.map(|data| data.extract()).transpose()?;
                call_with_validation(
                    data,
                    |y: &FloatArray| Ok(y.as_slice()?),
                    |validation| {
                        options.run_detached(py, |run| {
                            params.fit_regressor(&table, y, row_info, validation, run)
                        })
                    },
                )?
            }
            OutcomeSlice::Censored(y) => {
                let data = validation.map(|data| data.extract()).transpose()?;
                call_with_validation(data, CensoredArray::as_slice, |validation| {
                    options.run_detached(py, |run| {
                        params.fit_censored(&table, y, row_info, validation, run)
                    })
                })?
            }
        };
        Ok(Self(model))
    }

    fn predict<'py>(
        &self,
        py: Python<'py>,
        table: PyTable,
        options: PyRunOptions,
    ) -> PyResult<OutputVector<'py>> {
        let table = table.to_prediction_table()?;
        Ok(options.run_detached(py, |run| self.0.predict(&table, run))?.into_pyarray(py))
    }

    fn staged_predict(
        &self,
        py: Python<'_>,
        table: PyTable,
        options: PyRunOptions,
    ) -> PyResult<PyStagedPredictions> {
        let table = table.to_prediction_table()?;
        options.run_detached(py, |run| self.0.staged_predict(&table, run)).map(PyStagedPredictions)
    }
}

#[pymethods]
impl PyBoostingClassifier {
    /// `labels` is each row's class index, and the number of classes.
    #[staticmethod]
    fn fit(
        py: Python<'_>,
        params: ParamDict,
        table: PyTable,
        labels: (CodeArray, usize),
        row_info: PyRowInfo,
        validation: Option<PyValidationData<CodeArray>>,
        options: PyRunOptions,
    ) -> PyResult<Self> {
        let params = read_boosting_params(&params)?;
        let (table, row_info) = (table.to_table()?, row_info.to_row_info()?);
        let labels = (labels.0.as_slice()?, labels.1);
        let model = call_with_validation(
            validation,
            |y: &CodeArray| Ok(y.as_slice()?),
            |validation| {
                options.run_detached(py, |run| {
                    params.fit_classifier(&table, labels, row_info, validation, run)
                })
            },
        )?;
        Ok(Self(model))
    }

    #[getter]
    fn class_count(&self) -> usize {
        self.0.class_count()
    }

    fn predict_proba<'py>(
        &self,
        py: Python<'py>,
        table: PyTable,
        options: PyRunOptions,
    ) -> PyResult<OutputMatrix<'py>> {
        let table = table.to_prediction_table()?;
        let probabilities = options.run_detached(py, |run| self.0.predict_proba(&table, run))?;
        create_matrix(py, probabilities, table.row_count(), self.0.class_count())
    }

    fn predict_scores<'py>(
        &self,
        py: Python<'py>,
        table: PyTable,
        options: PyRunOptions,
    ) -> PyResult<OutputVector<'py>> {
        let table = table.to_prediction_table()?;
        Ok(options.run_detached(py, |run| self.0.predict_scores(&table, run))?.into_pyarray(py))
    }

    fn staged_predict_proba(
        &self,
        py: Python<'_>,
        table: PyTable,
        options: PyRunOptions,
    ) -> PyResult<PyStagedPredictions> {
        let table = table.to_prediction_table()?;
        let stages = options.run_detached(py, |run| self.0.staged_predict_proba(&table, run))?;
        Ok(PyStagedPredictions(stages))
    }
}

#[pymethods]
impl PyStagedPredictions {
    fn __iter__(this: PyRef<'_, Self>) -> PyRef<'_, Self> {
        this
    }

    fn __next__<'py>(&mut self, py: Python<'py>) -> Option<OutputVector<'py>> {
        py.detach(|| self.0.next()).map(|predictions| predictions.into_pyarray(py))
    }
}

pub(super) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(get_boosting_defaults, module)?)?;
    module.add_class::<PyBoostingRegressor>()?;
    module.add_class::<PyBoostingClassifier>()?;
    module.add_class::<PyStagedPredictions>()
}
