//! Bindings for the partition model of one categorical outcome.

use pyo3::prelude::*;

use super::{
    PyForestSummary, PyNodeReport, impl_partition_model, read_partition_params, update_copy,
};
use crate::partition::PartitionClassifier;
use crate::python::arrays::{CodeArray, OutputMatrix, PyRowInfo, create_matrix};
use crate::python::params::ParamDict;
use crate::python::run::PyRunOptions;
use crate::python::table::PyTable;

#[pyclass(frozen, module = "densewood._core", name = "PartitionClassifier")]
pub(in crate::python) struct PyPartitionClassifier(pub PartitionClassifier);

impl_partition_model!(PyPartitionClassifier, PartitionClassifier);

#[pymethods]
impl PyPartitionClassifier {
    /// Returns the model and, with `oob_score`, the training rows' out-of-bag probabilities.
    #[staticmethod]
    fn fit<'py>(
        py: Python<'py>,
        params: ParamDict,
        table: PyTable,
        codes: CodeArray,
        class_count: usize,
        row_info: PyRowInfo,
        options: PyRunOptions,
    ) -> PyResult<(Self, Option<OutputMatrix<'py>>)> {
        let oob_score = params.get("oob_score")?;
        let params = read_partition_params(&params)?;
        let (table, codes, row_info) =
            (table.to_table()?, codes.as_slice()?, row_info.to_row_info()?);
        if oob_score {
            let (model, probabilities) = options.run_detached(py, |run| {
                params.fit_classes_out_of_bag(&table, codes, class_count, row_info, run)
            })?;
            let probabilities = create_matrix(py, probabilities, table.row_count(), class_count)?;
            Ok((Self(model), Some(probabilities)))
        } else {
            let model = options.run_detached(py, |run| {
                params.fit_classes(&table, codes, class_count, row_info, run)
            })?;
            Ok((Self(model), None))
        }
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

    fn reestimate(
        &self,
        py: Python<'_>,
        table: PyTable,
        codes: CodeArray,
        row_info: PyRowInfo,
        is_honest: bool,
        options: PyRunOptions,
    ) -> PyResult<Self> {
        let (table, codes, row_info) =
            (table.to_table()?, codes.as_slice()?, row_info.to_row_info()?);
        options.run_detached(py, |run| {
            update_copy(&self.0, |model| match is_honest {
                true => model.reestimate(&table, codes, row_info, run),
                false => model.reestimate_with_shrinkage(&table, codes, row_info, run),
            })
            .map(Self)
        })
    }

    fn list_nodes(&self) -> PyResult<Vec<PyNodeReport>> {
        Ok(self.0.list_nodes()?.into_iter().map(PyNodeReport::from).collect())
    }

    #[getter]
    fn class_count(&self) -> usize {
        self.0.class_count()
    }

    #[getter]
    fn forest_summaries(&self) -> Vec<PyForestSummary> {
        self.0.summarize_forests().into_iter().map(PyForestSummary::from).collect()
    }
}
