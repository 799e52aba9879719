//! Bindings for the steps of a distributed fit. The classes' pickles are messages between the
//! processes of one fit, not a saved format.

use numpy::{IntoPyArray, PyReadonlyArray1};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use super::arrays::{CodeArray, FloatArray, OutputVector, PyRowInfo, borrow_optional};
use super::dependence::PyDependence;
use super::honest::{PyHonestForest, read_forest_params};
use super::params::ParamDict;
use super::partition::{PyPartitionClassifier, PyPartitionRegressor, read_partition_params};
use super::run::PyRunOptions;
use super::table::PyTable;
use crate::distributed::{
    self, BinnedShard, DatasetSummary, DistributedParams, DistributedState, FittedForest,
    PilotData, RowKeys, RowRole, RowSampler, ShardData, decode_message, encode_message,
};

type HashArray<'py> = PyReadonlyArray1<'py, u64>;

#[pyclass(frozen, module = "densewood._core", name = "DistributedParams")]
struct PyDistributedParams(DistributedParams);

#[pyclass(frozen, module = "densewood._core", name = "RowSampler")]
struct PyRowSampler(RowSampler);

#[pyclass(frozen, module = "densewood._core", name = "BinnedShard")]
struct PyBinnedShard(BinnedShard);

#[pyclass(frozen, module = "densewood._core", name = "DistributedState")]
struct PyDistributedState(DistributedState);

/// Makes each class picklable as a message.
macro_rules! impl_pickling {
    ($($class:ident),+) => {$(
        #[pymethods]
        impl $class {
            #[new]
            fn new(py: Python<'_>, data: &[u8]) -> PyResult<Self> {
                Ok(Self(py.detach(|| decode_message(data))?))
            }

            fn __getnewargs__(&self, py: Python<'_>) -> PyResult<(Vec<u8>,)> {
                Ok((py.detach(|| encode_message(&self.0))?,))
            }
        }
    )+};
}
impl_pickling!(PyDistributedParams, PyRowSampler, PyBinnedShard, PyDistributedState);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[pyclass(frozen, eq, hash, from_py_object, module = "densewood._core", name = "RowRole")]
#[pyo3(rename_all = "SCREAMING_SNAKE_CASE")]
enum PyRowRole {
    Pilot,
    Tuning,
    Growth,
    Estimation,
}

impl From<PyRowRole> for RowRole {
    fn from(role: PyRowRole) -> Self {
        match role {
            PyRowRole::Pilot => Self::Pilot,
            PyRowRole::Tuning => Self::Tuning,
            PyRowRole::Growth => Self::Growth,
            PyRowRole::Estimation => Self::Estimation,
        }
    }
}

#[pymethods]
impl PyRowRole {
    /// Pickles the member by its qualified name.
    fn __reduce__(&self) -> String {
        format!("RowRole.{}", format!("{self:?}").to_uppercase())
    }
}

/// Python's `dask._types.DatasetSummary`.
#[derive(FromPyObject)]
struct PyDatasetSummary {
    row_count: u64,
    unit_count: u64,
    bucket_row_counts: Option<Vec<u64>>,
}

/// Python's `dask._types.RowKeys`.
#[derive(FromPyObject)]
struct PyRowKeys<'py> {
    first_row: u64,
    row_count: usize,
    group_hashes: Option<HashArray<'py>>,
}

impl PyRowKeys<'_> {
    fn to_keys(&self) -> PyResult<RowKeys<'_>> {
        let group_hashes = borrow_optional(&self.group_hashes)?;
        Ok(RowKeys { first_row: self.first_row, row_count: self.row_count, group_hashes })
    }
}

/// Python's `dask._types.ShardData`.
#[derive(FromPyObject)]
struct PyShardData<'py> {
    table: PyTable<'py>,
    y: FloatArray<'py>,
    weights: Option<FloatArray<'py>>,
    keys: PyRowKeys<'py>,
}

/// Python's `dask._types.PilotData`.
#[derive(FromPyObject)]
struct PyPilotData<'py> {
    table: PyTable<'py>,
    y: FloatArray<'py>,
    info: PyRowInfo<'py>,
    outcome_range: [f64; 2],
}

#[pymethods]
impl PyDistributedParams {
    #[staticmethod]
    fn for_regressor(params: ParamDict) -> PyResult<Self> {
        Ok(Self(DistributedParams::Regressor(read_partition_params(&params)?)))
    }

    #[staticmethod]
    fn for_classifier(params: ParamDict) -> PyResult<Self> {
        Ok(Self(DistributedParams::Classifier(read_partition_params(&params)?)))
    }

    #[staticmethod]
    fn for_honest_forest(params: ParamDict) -> PyResult<Self> {
        Ok(Self(DistributedParams::HonestForest(read_forest_params(&params)?)))
    }

    #[getter]
    fn seed(&self) -> u64 {
        self.0.get_seed()
    }

    fn validate(&self, feature_count: usize) -> PyResult<()> {
        Ok(self.0.validate(feature_count)?)
    }
}

#[pymethods]
impl PyRowSampler {
    #[staticmethod]
    fn from_summary(
        params: &PyDistributedParams,
        summary: PyDatasetSummary,
        sample_rows: f64,
    ) -> PyResult<Self> {
        let PyDatasetSummary { row_count, unit_count, bucket_row_counts } = summary;
        let summary = DatasetSummary { row_count, unit_count, bucket_row_counts };
        Ok(Self(RowSampler::new(&params.0, &summary, sample_rows)?))
    }

    #[getter]
    fn needs_estimation_pass(&self) -> bool {
        self.0.needs_estimation_pass()
    }

    fn select_rows<'py>(
        &self,
        py: Python<'py>,
        role: PyRowRole,
        keys: PyRowKeys,
    ) -> PyResult<OutputVector<'py, u32>> {
        Ok(self.0.select_rows(role.into(), keys.to_keys()?).into_pyarray(py))
    }
}

#[pymethods]
impl PyBinnedShard {
    #[staticmethod]
    fn concat(py: Python<'_>, shards: Vec<Py<Self>>) -> Option<Self> {
        let shards: Vec<_> = shards.iter().map(|shard| &shard.get().0).collect();
        py.detach(|| BinnedShard::concat(&shards)).map(Self)
    }
}

#[pymethods]
impl PyDistributedState {
    #[staticmethod]
    fn fit(
        py: Python<'_>,
        params: &PyDistributedParams,
        pilot: PyPilotData,
        sampler: &PyRowSampler,
        run: PyRunOptions,
    ) -> PyResult<Self> {
        let pilot = PilotData {
            table: &pilot.table.to_table()?,
            y: pilot.y.as_slice()?,
            info: pilot.info.to_row_info()?,
            outcome_range: pilot.outcome_range,
        };
        run.run_detached(py, |run| {
            DistributedState::fit(&params.0, pilot, &sampler.0, run).map(Self)
        })
    }

    #[getter]
    fn tree_count(&self) -> usize {
        self.0.tree_count()
    }

    fn bin_rows(
        &self,
        py: Python<'_>,
        shard: PyShardData,
        rows: CodeArray,
        run: PyRunOptions,
    ) -> PyResult<PyBinnedShard> {
        let shard = ShardData {
            table: &shard.table.to_table()?,
            y: shard.y.as_slice()?,
            weights: borrow_optional(&shard.weights)?,
            keys: shard.keys.to_keys()?,
        };
        let rows = rows.as_slice()?;
        run.run_detached(py, |run| self.0.bin_rows(shard, rows, run).map(PyBinnedShard))
    }

    /// Returns the trees with indices `start..end`, as a message for `with_trees`.
    fn grow_trees(
        &self,
        py: Python<'_>,
        rows: &PyBinnedShard,
        start: usize,
        end: usize,
        run: PyRunOptions,
    ) -> PyResult<Vec<u8>> {
        run.run_detached(py, |run| encode_message(&self.0.grow_trees(&rows.0, start..end, run)?))
    }

    /// Returns a copy with the trees of `batches` appended.
    fn with_trees(&self, py: Python<'_>, batches: Vec<PyBackedBytes>) -> PyResult<Self> {
        py.detach(|| {
            let mut state = self.0.clone();
            for batch in &batches {
                state.append_trees(decode_message(batch)?)?;
            }
            Ok(Self(state))
        })
    }

    fn count_rows<'py>(
        &self,
        py: Python<'py>,
        rows: &PyBinnedShard,
        run: PyRunOptions,
    ) -> PyResult<OutputVector<'py>> {
        Ok(run.run_detached(py, |run| self.0.count_rows(&rows.0, run))?.into_pyarray(py))
    }

    fn finish(
        &self,
        py: Python<'_>,
        counts: Option<FloatArray>,
        tuning_rows: &PyBinnedShard,
        run: PyRunOptions,
    ) -> PyResult<Py<PyAny>> {
        let counts = borrow_optional(&counts)?;
        match run.run_detached(py, |run| self.0.finish(counts, &tuning_rows.0, run))? {
            FittedForest::Regressor(model) => PyPartitionRegressor(*model).into_py_any(py),
            FittedForest::Classifier(model) => PyPartitionClassifier(*model).into_py_any(py),
            FittedForest::HonestForest(model) => PyHonestForest(*model).into_py_any(py),
        }
    }
}

#[pyfunction]
fn validate_shard(outcome_name: &str, y: FloatArray, info: PyRowInfo) -> PyResult<()> {
    Ok(distributed::validate_shard(outcome_name, y.as_slice()?, info.to_row_info()?)?)
}

#[pyfunction]
fn has_copies(py: Python<'_>, table: PyTable, y: FloatArray, info: PyRowInfo) -> PyResult<bool> {
    let (table, y, info) = (table.to_table()?, y.as_slice()?, info.to_row_info()?);
    Ok(py.detach(|| distributed::has_copies(&table, y, info))?)
}

#[pyfunction]
fn find_entities(
    py: Python<'_>,
    table: PyTable,
    y: FloatArray,
    info: PyRowInfo,
    run: PyRunOptions,
) -> PyResult<Option<PyDependence>> {
    let (table, y, info) = (table.to_table()?, y.as_slice()?, info.to_row_info()?);
    let found = run.run_detached(py, |run| distributed::find_entities(&table, y, info, run))?;
    Ok(found.as_ref().map(PyDependence::from))
}

#[pyfunction]
fn count_bucket_rows(seed: u64, group_hashes: HashArray<'_>) -> PyResult<OutputVector<'_, u64>> {
    let row_counts = distributed::count_bucket_rows(seed, group_hashes.as_slice()?);
    Ok(row_counts.into_pyarray(group_hashes.py()))
}

pub(super) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(validate_shard, module)?)?;
    module.add_function(wrap_pyfunction!(has_copies, module)?)?;
    module.add_function(wrap_pyfunction!(find_entities, module)?)?;
    module.add_function(wrap_pyfunction!(count_bucket_rows, module)?)?;
    module.add_class::<PyRowRole>()?;
    module.add_class::<PyDistributedParams>()?;
    module.add_class::<PyRowSampler>()?;
    module.add_class::<PyBinnedShard>()?;
    module.add_class::<PyDistributedState>()
}
