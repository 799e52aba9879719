//! Bindings for the partition model of multiple outcomes.

use numpy::IntoPyArray;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::distribution::PyJointDistribution;
use crate::joint::{JointRegressor, Target};
use crate::python::arrays::{
    CodeArray, FloatArray, OutputMatrix, OutputVector, PyRowInfo, create_matrix,
};
use crate::python::distribution::PyQuery;
use crate::python::outcome::PyOutcomeSpec;
use crate::python::params::ParamDict;
use crate::python::partition::{
    PyForestSummary, PyNodeReport, impl_partition_model, read_partition_params, update_copy,
};
use crate::python::run::PyRunOptions;
use crate::python::table::PyTable;

/// Python's `NumericTarget` or `ClassTarget`.
#[derive(FromPyObject)]
enum PyTarget<'py> {
    Numeric { name: String, values: FloatArray<'py>, spec: PyOutcomeSpec },
    Classes { name: String, codes: CodeArray<'py>, labels: Vec<String> },
}

impl PyTarget<'_> {
    fn to_target(&self) -> PyResult<Target<'_>> {
        Ok(match self {
            Self::Numeric { name, values, spec } => {
                Target::numeric(name, values.as_slice()?).with_spec(spec.clone().into())
            }
            Self::Classes { name, codes, labels } => {
                Target::categorical(name, codes.as_slice()?, labels.clone())
            }
        })
    }
}

fn borrow_targets<'a>(targets: &'a [PyTarget]) -> PyResult<Vec<Target<'a>>> {
    targets.iter().map(PyTarget::to_target).collect()
}

#[pyclass(frozen, module = "densewood._core", name = "JointRegressor")]
pub(in crate::python) struct PyJointRegressor(pub JointRegressor);

impl_partition_model!(PyJointRegressor, JointRegressor);

#[pymethods]
impl PyJointRegressor {
    /// Returns the model and, with `oob_score`, the training rows' out-of-bag distributions.
    #[staticmethod]
    fn fit(
        py: Python<'_>,
        params: ParamDict,
        table: PyTable,
        targets: Vec<PyTarget>,
        row_info: PyRowInfo,
        options: PyRunOptions,
    ) -> PyResult<(Self, Option<PyJointDistribution>)> {
        let oob_score = params.get("oob_score")?;
        let params = read_partition_params(&params)?;
        let (table, row_info) = (table.to_table()?, row_info.to_row_info()?);
        let targets = borrow_targets(&targets)?;
        options.run_detached(py, |run| {
            if oob_score {
                let (model, oob) = params.fit_joint_out_of_bag(&table, &targets, row_info, run)?;
                Ok((Self(model), Some(PyJointDistribution(oob))))
            } else {
                Ok((Self(params.fit_joint(&table, &targets, row_info, run)?), None))
            }
        })
    }

    /// Returns the numeric outcomes' means, flat and row-major.
    fn predict_mean<'py>(
        &self,
        py: Python<'py>,
        table: PyTable,
        options: PyRunOptions,
    ) -> PyResult<OutputVector<'py>> {
        let table = table.to_table()?;
        Ok(options.run_detached(py, |run| self.0.predict_mean(&table, run))?.into_pyarray(py))
    }

    /// Returns a matrix for each of `queries`, evaluated on the marginal of the outcome it names.
    fn predict_marginals<'py>(
        &self,
        py: Python<'py>,
        table: PyTable,
        queries: Vec<(String, PyQuery)>,
        options: PyRunOptions,
    ) -> PyResult<Vec<OutputMatrix<'py>>> {
        let table = table.to_table()?;
        let queries = queries
            .iter()
            .map(|(name, query)| Ok((name.as_str(), query.to_query()?)))
            .collect::<PyResult<Vec<_>>>()?;
        let results =
            options.run_detached(py, |run| self.0.predict_marginals(&table, &queries, run))?;
        results
            .into_iter()
            .zip(&queries)
            .map(|(values, (_, query))| create_matrix(py, values, table.row_count(), query.width()))
            .collect()
    }

    fn predict_distribution(
        &self,
        py: Python<'_>,
        table: PyTable,
        options: PyRunOptions,
    ) -> PyResult<PyJointDistribution> {
        let table = table.to_table()?;
        let batch = options.run_detached(py, |run| self.0.predict_distribution(&table, run))?;
        Ok(PyJointDistribution(batch))
    }

    fn reestimate(
        &self,
        py: Python<'_>,
        table: PyTable,
        targets: Vec<PyTarget>,
        row_info: PyRowInfo,
        is_honest: bool,
        options: PyRunOptions,
    ) -> PyResult<Self> {
        let (table, row_info) = (table.to_table()?, row_info.to_row_info()?);
        let targets = borrow_targets(&targets)?;
        options.run_detached(py, |run| {
            update_copy(&self.0, |model| match is_honest {
                true => model.reestimate(&table, &targets, row_info, run),
                false => model.reestimate_with_shrinkage(&table, &targets, row_info, run),
            })
            .map(Self)
        })
    }

    /// Returns the nodes of a single tree, each with the bounds of every outcome.
    fn list_nodes(&self) -> PyResult<Vec<(PyNodeReport, Vec<[f64; 2]>)>> {
        let reports = self.0.list_nodes()?.into_iter();
        Ok(reports.map(|report| (report.node.into(), report.outcome_bounds)).collect())
    }

    /// Each outcome's name and labels.
    #[getter]
    fn variables(&self) -> Vec<(&str, &[String])> {
        let variables = self.0.variables().iter();
        variables.map(|variable| (variable.name.as_str(), variable.labels.as_slice())).collect()
    }

    #[getter]
    fn outcomes(&self) -> Vec<PyOutcomeSpec> {
        let supports = self.0.supports().into_iter();
        supports.map(|support| support.map_or(PyOutcomeSpec::CATEGORICAL, Into::into)).collect()
    }

    /// Each forest's summary, with the names of its `outcomes`.
    #[getter]
    fn forest_summaries<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyDict>>> {
        let mut summaries = Vec::new();
        for (outcome_names, summary) in self.0.summarize_forests() {
            let dict = PyForestSummary::from(summary).into_pyobject(py)?;
            dict.set_item("outcomes", outcome_names)?;
            summaries.push(dict);
        }
        Ok(summaries)
    }
}
