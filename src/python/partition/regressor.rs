//! Bindings for the partition model of one numeric outcome.

use pyo3::prelude::*;

use super::report::PyRegressorNode;
use super::{PyForestSummary, impl_partition_model, read_partition_params, update_copy};
use crate::partition::PartitionRegressor;
use crate::python::arrays::{FloatArray, OutputMatrix, PyRowInfo, create_matrix};
use crate::python::censoring::{OutcomeArray, OutcomeSlice};
use crate::python::distribution::{PyDistribution, PyQuery};
use crate::python::outcome::PyOutcomeSpec;
use crate::python::params::ParamDict;
use crate::python::run::PyRunOptions;
use crate::python::table::PyTable;

#[pyclass(frozen, module = "densewood._core", name = "PartitionRegressor")]
pub(in crate::python) struct PyPartitionRegressor(pub PartitionRegressor);

impl_partition_model!(PyPartitionRegressor, PartitionRegressor);

#[pymethods]
impl PyPartitionRegressor {
    #[getter]
    fn exposure_index(&self) -> Option<usize> {
        self.0.exposure
    }

    #[getter]
    fn offset_index(&self) -> Option<usize> {
        self.0.offset
    }

    /// Returns the model and, with `oob_score`, the training rows' out-of-bag distributions.
    #[staticmethod]
    fn fit(
        py: Python<'_>,
        params: ParamDict,
        table: PyTable,
        y: OutcomeArray,
        row_info: PyRowInfo,
        options: PyRunOptions,
    ) -> PyResult<(Self, Option<PyDistribution>)> {
        let oob_score = params.get("oob_score")?;
        let params = read_partition_params(&params)?;
        let (table, info, y) = (&table.to_table()?, row_info.to_row_info()?, y.as_slice()?);
        options.run_detached(py, |run| {
            let with_oob = |(model, oob)| (Self(model), Some(PyDistribution(oob)));
            Ok(match y {
                OutcomeSlice::Exact(y) if oob_score => {
                    with_oob(params.fit_out_of_bag(table, y, info, run)?)
                }
                OutcomeSlice::Censored(y) if oob_score => {
                    with_oob(params.fit_censored_out_of_bag(table, y, info, run)?)
                }
                OutcomeSlice::Exact(y) => (Self(params.fit(table, y, info, run)?), None),
                OutcomeSlice::Censored(y) => {
                    (Self(params.fit_censored(table, y, info, run)?), None)
                }
            })
        })
    }

    fn predict<'py>(
        &self,
        py: Python<'py>,
        table: PyTable,
        query: PyQuery,
        options: PyRunOptions,
    ) -> PyResult<OutputMatrix<'py>> {
        let (table, query) = (table.to_prediction_table()?, query.to_query()?);
        let results = options.run_detached(py, |run| self.0.predict(&table, query, run))?;
        create_matrix(py, results, table.row_count(), query.width())
    }

    fn predict_interval<'py>(
        &self,
        py: Python<'py>,
        table: PyTable,
        coverage: f64,
        options: PyRunOptions,
    ) -> PyResult<OutputMatrix<'py>> {
        let table = table.to_prediction_table()?;
        let bounds =
            options.run_detached(py, |run| self.0.predict_interval(&table, coverage, run))?;
        create_matrix(py, bounds, table.row_count(), 2)
    }

    fn predict_distribution(
        &self,
        py: Python<'_>,
        table: PyTable,
        options: PyRunOptions,
    ) -> PyResult<PyDistribution> {
        let table = table.to_prediction_table()?;
        options.run_detached(py, |run| self.0.predict_distribution(&table, run)).map(PyDistribution)
    }

    fn calibrate(
        &self,
        py: Python<'_>,
        table: PyTable,
        y: FloatArray,
        options: PyRunOptions,
    ) -> PyResult<Self> {
        let (table, y) = (table.to_table()?, y.as_slice()?);
        options.run_detached(py, |run| {
            update_copy(&self.0, |model| model.calibrate(&table, y, run)).map(Self)
        })
    }

    fn reestimate(
        &self,
        py: Python<'_>,
        table: PyTable,
        y: FloatArray,
        row_info: PyRowInfo,
        is_honest: bool,
        options: PyRunOptions,
    ) -> PyResult<Self> {
        let (table, y, row_info) = (table.to_table()?, y.as_slice()?, row_info.to_row_info()?);
        options.run_detached(py, |run| {
            update_copy(&self.0, |model| match is_honest {
                true => model.reestimate(&table, y, row_info, run),
                false => model.reestimate_with_shrinkage(&table, y, row_info, run),
            })
            .map(Self)
        })
    }

    fn list_nodes(&self) -> PyResult<Vec<PyRegressorNode>> {
        Ok(self.0.list_nodes()?.into_iter().map(PyRegressorNode::from).collect())
    }

    #[getter]
    fn outcome(&self) -> PyOutcomeSpec {
        self.0.support().into()
    }

    #[getter]
    fn forest_summaries(&self) -> Vec<PyForestSummary> {
        self.0.summarize_forests().into_iter().map(PyForestSummary::from).collect()
    }
}
