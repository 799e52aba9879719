//! Bindings for predicted distributions of one outcome, and for their queries.

use numpy::IntoPyArray;
use pyo3::prelude::*;

use super::arrays::{
    CodeArray, FloatArray, OutputMatrix, OutputVector, borrow_optional, create_matrix,
};
use super::outcome::PyOutcomeSpec;
use super::run::PyRunOptions;
use crate::distribution::{Distribution, Operand, Operation, Query, RowInterval};

/// The variants of [`Query`], without their arguments.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[pyclass(frozen, eq, hash, from_py_object, module = "densewood._core")]
#[pyo3(rename_all = "SCREAMING_SNAKE_CASE")]
enum Statistic {
    Mean,
    Var,
    Std,
    Mode,
    Pdf,
    LogPdf,
    Pmf,
    Cdf,
    Sf,
    Ppf,
    Crps,
    Pit,
    ExpectedExcess,
    ExpectedShortfall,
    Quantiles,
    MeanAndQuantiles,
    PdfGrid,
    CdfGrid,
    Sample,
}

/// Python's `_distributions.query.Query`.
#[derive(FromPyObject)]
pub(super) struct PyQuery<'py> {
    statistic: Statistic,
    values: Option<FloatArray<'py>>,
    sample_size: usize,
    seed: u64,
}

impl PyQuery<'_> {
    pub fn to_query(&self) -> PyResult<Query<'_>> {
        let values = borrow_optional(&self.values)?.unwrap_or_default();
        Ok(match self.statistic {
            Statistic::Mean => Query::Mean,
            Statistic::Var => Query::Var,
            Statistic::Std => Query::Std,
            Statistic::Mode => Query::Mode,
            Statistic::Pdf => Query::Pdf(values),
            Statistic::LogPdf => Query::LogPdf(values),
            Statistic::Pmf => Query::Pmf(values),
            Statistic::Cdf => Query::Cdf(values),
            Statistic::Sf => Query::Sf(values),
            Statistic::Ppf => Query::Ppf(values),
            Statistic::Crps => Query::Crps(values),
            Statistic::Pit => Query::Pit(values, self.seed),
            Statistic::ExpectedExcess => Query::ExpectedExcess(values),
            Statistic::ExpectedShortfall => Query::ExpectedShortfall(values),
            Statistic::Quantiles => Query::Quantiles(values),
            Statistic::MeanAndQuantiles => Query::MeanAndQuantiles(values),
            Statistic::PdfGrid => Query::PdfGrid(values),
            Statistic::CdfGrid => Query::CdfGrid(values),
            Statistic::Sample => Query::Sample(self.sample_size, self.seed),
        })
    }
}

/// The variants of [`Operation`], without their operands.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[pyclass(frozen, eq, hash, from_py_object, module = "densewood._core")]
#[pyo3(rename_all = "SCREAMING_SNAKE_CASE")]
enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Exp,
    Clip,
    Truncate,
}

/// Python's `_distributions.operations.Operation`.
#[derive(FromPyObject)]
struct PyOperation<'py> {
    operator: Operator,
    operands: Vec<FloatArray<'py>>,
    closed: [bool; 2],
}

impl PyOperation<'_> {
    fn to_operation(&self) -> PyResult<Operation> {
        let read_operand = |index: usize| -> PyResult<Operand> {
            let values = self.operands.get(index).map(|array| array.as_slice()).transpose()?;
            Ok(values.unwrap_or_default().into())
        };
        let (first, second) = (read_operand(0)?, read_operand(1)?);
        Ok(match self.operator {
            Operator::Add => Operation::Add(first),
            Operator::Subtract => Operation::Subtract(first),
            Operator::Multiply => Operation::Multiply(first),
            Operator::Divide => Operation::Divide(first),
            Operator::Exp => Operation::Exp,
            Operator::Clip => Operation::Clip { lower: first, upper: second },
            Operator::Truncate => {
                Operation::Truncate { lower: first, upper: second, closed: self.closed }
            }
        })
    }
}

/// A list of [`RowInterval`]s, as a dict of columns.
#[derive(IntoPyObject)]
struct IntervalColumns<'py> {
    row: OutputVector<'py, i64>,
    low: OutputVector<'py>,
    high: OutputVector<'py>,
    mass: OutputVector<'py>,
    density: OutputVector<'py>,
}

impl<'py> IntervalColumns<'py> {
    fn new(py: Python<'py>, intervals: &[RowInterval]) -> Self {
        let collect_column = |get_field: fn(&RowInterval) -> f64| {
            Vec::from_iter(intervals.iter().map(get_field)).into_pyarray(py)
        };
        let rows = Vec::from_iter(intervals.iter().map(|interval| interval.row as i64));
        Self {
            row: rows.into_pyarray(py),
            low: collect_column(|interval| interval.low),
            high: collect_column(|interval| interval.high),
            mass: collect_column(|interval| interval.mass),
            density: collect_column(|interval| interval.density),
        }
    }
}

/// Adds the methods of `RowBatch` in `_core.pyi` to a `#[pyclass] struct Class(Batch)`.
macro_rules! impl_row_batch {
    ($class:ident, $batch:ty) => {
        $crate::python::persist::impl_serialization!($class, $batch);

        #[pymethods]
        impl $class {
            fn __len__(&self) -> usize {
                self.0.len()
            }

            fn select_rows(
                &self,
                py: Python<'_>,
                rows: numpy::PyReadonlyArray1<usize>,
            ) -> PyResult<Self> {
                let rows = rows.as_slice()?;
                Ok(Self(py.detach(|| self.0.select_rows(rows))?))
            }
        }
    };
}
pub(super) use impl_row_batch;

#[pyclass(frozen, module = "densewood._core", name = "Distribution")]
pub(super) struct PyDistribution(pub Distribution);

impl_row_batch!(PyDistribution, Distribution);

#[pymethods]
impl PyDistribution {
    #[getter]
    fn outcome(&self) -> PyOutcomeSpec {
        self.0.support().into()
    }

    fn query<'py>(
        &self,
        py: Python<'py>,
        query: PyQuery,
        options: PyRunOptions,
    ) -> PyResult<OutputMatrix<'py>> {
        let query = query.to_query()?;
        let results = options.run_detached(py, |run| self.0.query(query, run))?;
        create_matrix(py, results, self.0.len(), query.width())
    }

    fn apply(
        &self,
        py: Python<'_>,
        operation: PyOperation,
        options: PyRunOptions,
    ) -> PyResult<Self> {
        let operation = operation.to_operation()?;
        Ok(Self(options.run_detached(py, |run| self.0.apply(operation, run))?))
    }

    fn sum(
        &self,
        py: Python<'_>,
        keys: Option<CodeArray>,
        options: PyRunOptions,
    ) -> PyResult<Self> {
        let keys = borrow_optional(&keys)?;
        Ok(Self(options.run_detached(py, |run| self.0.sum(keys, run))?))
    }

    fn hdr<'py>(
        &self,
        py: Python<'py>,
        coverage: f64,
        options: PyRunOptions,
    ) -> PyResult<IntervalColumns<'py>> {
        let intervals = options.run_detached(py, |run| self.0.hdr(coverage, run))?;
        Ok(IntervalColumns::new(py, &intervals))
    }

    fn list_segments<'py>(
        &self,
        py: Python<'py>,
        options: PyRunOptions,
    ) -> PyResult<IntervalColumns<'py>> {
        let intervals = options.run_detached(py, |run| self.0.list_segments(run))?;
        Ok(IntervalColumns::new(py, &intervals))
    }
}

pub(super) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Statistic>()?;
    module.add_class::<Operator>()?;
    module.add_class::<PyDistribution>()
}
