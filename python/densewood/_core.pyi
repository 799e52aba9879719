from os import PathLike
from typing import Any, ClassVar, TypeAlias, final, type_check_only

import numpy as np
from typing_extensions import Self

from densewood._distributions.operations import Operation
from densewood._distributions.query import Query
from densewood._estimators.boosting.base import ValidationData
from densewood._estimators.explaining import ExplanationRequest, OutputSpec
from densewood._input import RowInfo, Table
from densewood._input.buffers import LabelBuffer
from densewood._input.joint_outcomes import Event, NamedValues, Target
from densewood._input.treatment import CausalRows
from densewood._runtime import RunOptions
from densewood.dask._types import DatasetSummary, PilotData, RowKeys, ShardData
from densewood.losses import _BuiltInLossSpec, _LossSpec

__version__: str
DEFAULT_TOLERANCE: float

_Params: TypeAlias = dict[str, Any]
#: The fields of a Rust struct, by name.
_Fields: TypeAlias = dict[str, Any]
#: The values, the base value and the predictions.
_Explanation: TypeAlias = tuple[np.ndarray, float, np.ndarray]

# Instruction sets: "scalar", "avx2", "avx512" or "neon".

def get_active_isa() -> str: ...
def list_supported_isas() -> list[str]: ...

# Input.

@final
class IntegerType:
    NUMBER: ClassVar[IntegerType]
    LOCAL_TIME: ClassVar[IntegerType]
    INSTANT: ClassVar[IntegerType]
    DURATION: ClassVar[IntegerType]
    TIME_OF_DAY: ClassVar[IntegerType]

@final
class OutcomeDomain:
    AUTO: ClassVar[OutcomeDomain]
    CONTINUOUS: ClassVar[OutcomeDomain]
    INTEGER: ClassVar[OutcomeDomain]
    CATEGORICAL: ClassVar[OutcomeDomain]

@final
class Record: ...

def validate_shape(row_count: int, column_count: int) -> None: ...
def create_record(values: list[Any]) -> Record | None: ...
def read_record(row: dict[Any, Any], names: list[str]) -> Record | None: ...
def parse_numbers(texts: list[str], plain_only: bool) -> tuple[np.ndarray, np.ndarray]: ...
def holds_numbers(labels: LabelBuffer) -> bool: ...

# Saving and loading.

@type_check_only
class Serializable:
    def to_bytes(self, metadata: str = "") -> bytes: ...
    @staticmethod
    def from_bytes(data: bytes) -> Any: ...

@type_check_only
class Model(Serializable):
    MODEL_TYPE: ClassVar[str]
    @property
    def feature_names(self) -> list[str]: ...
    @property
    def is_named(self) -> bool: ...
    def check_input(self, table: Table, options: RunOptions) -> list[_Fields]: ...
    def parse_strings(self, feature_index: int, labels: LabelBuffer) -> Any: ...
    def get_ordered_levels(self, feature_index: int) -> list[str]: ...
    def get_integer_type(self, feature_index: int) -> IntegerType | None: ...

def read_model_type_and_metadata(data: bytes) -> tuple[str, str]: ...
def write_atomically(path: str | PathLike[str], data: bytes) -> None: ...

# Distributions.

@final
class Statistic:
    MEAN: ClassVar[Statistic]
    VAR: ClassVar[Statistic]
    STD: ClassVar[Statistic]
    MODE: ClassVar[Statistic]
    PDF: ClassVar[Statistic]
    LOG_PDF: ClassVar[Statistic]
    PMF: ClassVar[Statistic]
    CDF: ClassVar[Statistic]
    SF: ClassVar[Statistic]
    PPF: ClassVar[Statistic]
    CRPS: ClassVar[Statistic]
    PIT: ClassVar[Statistic]
    EXPECTED_EXCESS: ClassVar[Statistic]
    EXPECTED_SHORTFALL: ClassVar[Statistic]
    QUANTILES: ClassVar[Statistic]
    MEAN_AND_QUANTILES: ClassVar[Statistic]
    PDF_GRID: ClassVar[Statistic]
    CDF_GRID: ClassVar[Statistic]
    SAMPLE: ClassVar[Statistic]

@final
class Operator:
    ADD: ClassVar[Operator]
    SUBTRACT: ClassVar[Operator]
    MULTIPLY: ClassVar[Operator]
    DIVIDE: ClassVar[Operator]
    EXP: ClassVar[Operator]
    CLIP: ClassVar[Operator]
    TRUNCATE: ClassVar[Operator]

@type_check_only
class RowBatch(Serializable):
    def __len__(self) -> int: ...
    def select_rows(self, rows: np.ndarray) -> Self: ...

@final
class Distribution(RowBatch):
    @property
    def outcome(self) -> _Fields: ...
    def query(self, query: Query, options: RunOptions) -> np.ndarray: ...
    def apply(self, operation: Operation, options: RunOptions) -> Distribution: ...
    def sum(self, keys: np.ndarray | None, options: RunOptions) -> Distribution: ...
    def hdr(self, coverage: float, options: RunOptions) -> dict[str, np.ndarray]: ...
    def list_segments(self, options: RunOptions) -> dict[str, np.ndarray]: ...

@final
class JointDistribution(RowBatch):
    def logpdf(self, values: NamedValues, options: RunOptions) -> np.ndarray: ...
    def probability(self, events: list[Event], options: RunOptions) -> np.ndarray: ...
    def mean(self, options: RunOptions) -> np.ndarray: ...
    def cov(self, options: RunOptions) -> np.ndarray: ...
    def sample(self, size: int, seed: int, options: RunOptions) -> np.ndarray: ...
    def energy_score(
        self, values: NamedValues, size: int, seed: int, options: RunOptions
    ) -> np.ndarray: ...
    def given(self, values: NamedValues, options: RunOptions) -> JointDistribution: ...
    def marginal(self, name: str, options: RunOptions) -> Distribution: ...

# Partition models. `calibrate` and `reestimate` return a new model.

def get_partition_defaults(is_tree: bool) -> _Params: ...

@type_check_only
class PartitionModel(Model):
    @property
    def importances(self) -> dict[str, list[float]]: ...
    @property
    def forest_summaries(self) -> list[_Fields]: ...
    @property
    def center_round_count(self) -> int | None: ...
    @property
    def dependences(self) -> list[_Fields]: ...
    def score_novelty(self, table: Table, options: RunOptions) -> np.ndarray: ...

@final
class PartitionRegressor(PartitionModel):
    @property
    def exposure_index(self) -> int | None: ...
    @property
    def offset_index(self) -> int | None: ...
    @staticmethod
    def fit(
        params: _Params, table: Table, y: np.ndarray, row_info: RowInfo, options: RunOptions
    ) -> tuple[PartitionRegressor, Distribution | None]: ...
    def explain(self, request: ExplanationRequest, output: OutputSpec) -> _Explanation: ...
    def predict(self, table: Table, query: Query, options: RunOptions) -> np.ndarray: ...
    def predict_interval(
        self, table: Table, coverage: float, options: RunOptions
    ) -> np.ndarray: ...
    def predict_distribution(self, table: Table, options: RunOptions) -> Distribution: ...
    def calibrate(self, table: Table, y: np.ndarray, options: RunOptions) -> Self: ...
    def reestimate(
        self, table: Table, y: np.ndarray, row_info: RowInfo, is_honest: bool, options: RunOptions
    ) -> Self: ...
    def list_nodes(self) -> list[_Fields]: ...
    @property
    def outcome(self) -> _Fields: ...

@final
class PartitionClassifier(PartitionModel):
    @staticmethod
    def fit(
        params: _Params,
        table: Table,
        codes: np.ndarray,
        class_count: int,
        row_info: RowInfo,
        options: RunOptions,
    ) -> tuple[PartitionClassifier, np.ndarray | None]: ...
    def explain(self, request: ExplanationRequest, class_index: int) -> _Explanation: ...
    def predict_proba(self, table: Table, options: RunOptions) -> np.ndarray: ...
    def reestimate(
        self,
        table: Table,
        codes: np.ndarray,
        row_info: RowInfo,
        is_honest: bool,
        options: RunOptions,
    ) -> Self: ...
    def list_nodes(self) -> list[_Fields]: ...
    @property
    def class_count(self) -> int: ...

@final
class JointRegressor(PartitionModel):
    @staticmethod
    def fit(
        params: _Params, table: Table, targets: list[Target], row_info: RowInfo, options: RunOptions
    ) -> tuple[JointRegressor, JointDistribution | None]: ...
    def explain(
        self, request: ExplanationRequest, output: OutputSpec, outcome: str
    ) -> _Explanation: ...
    def predict_mean(self, table: Table, options: RunOptions) -> np.ndarray: ...
    def predict_marginals(
        self, table: Table, queries: list[tuple[str, Query]], options: RunOptions
    ) -> list[np.ndarray]: ...
    def predict_distribution(self, table: Table, options: RunOptions) -> JointDistribution: ...
    def reestimate(
        self,
        table: Table,
        targets: list[Target],
        row_info: RowInfo,
        is_honest: bool,
        options: RunOptions,
    ) -> Self: ...
    def list_nodes(self) -> list[tuple[_Fields, list[list[float]]]]: ...
    @property
    def variables(self) -> list[tuple[str, list[str]]]: ...
    @property
    def outcomes(self) -> list[_Fields]: ...

# Honest models.

def get_honest_defaults() -> _Params: ...

@type_check_only
class HonestPredictor(Model):
    def explain(self, request: ExplanationRequest) -> _Explanation: ...
    def predict(self, table: Table, options: RunOptions) -> np.ndarray: ...
    def predict_with_std_errors(
        self, table: Table, options: RunOptions
    ) -> tuple[np.ndarray, np.ndarray]: ...
    def predict_confidence_intervals(
        self, table: Table, level: float, options: RunOptions
    ) -> np.ndarray: ...
    @property
    def feature_importances(self) -> np.ndarray: ...
    @property
    def dependences(self) -> list[_Fields]: ...

@type_check_only
class HonestModel(HonestPredictor):
    @staticmethod
    def fit(
        params: _Params, table: Table, y: np.ndarray, row_info: RowInfo, options: RunOptions
    ) -> Any: ...
    def reestimate(
        self, table: Table, y: np.ndarray, row_info: RowInfo, options: RunOptions
    ) -> Self: ...
    def apply(self, table: Table, options: RunOptions) -> np.ndarray: ...

@final
class HonestTree(HonestModel):
    def list_leaves(self) -> list[_Fields]: ...

@final
class HonestForest(HonestModel): ...

@type_check_only
class CausalModel(HonestPredictor):
    @staticmethod
    def fit(params: _Params, rows: CausalRows, options: RunOptions) -> Any: ...
    def score(self, rows: CausalRows, options: RunOptions) -> float: ...
    def compute_effects_and_scores(
        self, rows: CausalRows, options: RunOptions
    ) -> tuple[np.ndarray, np.ndarray]: ...
    def estimate_average_effect(
        self, by: np.ndarray | None, level: float
    ) -> list[tuple[int, float, float, float, float, float]]: ...
    def test_heterogeneity(self) -> tuple[float, float]: ...

@final
class CausalTree(CausalModel):
    DEFAULT_MAX_LEAVES: ClassVar[int | None]
    def apply(self, table: Table, options: RunOptions) -> np.ndarray: ...
    def list_leaves(self, level: float) -> list[tuple[Any, ...]]: ...

@final
class CausalForest(CausalModel): ...

# Censored outcomes, as matrices whose columns are the lower end, the upper end and the entry.

def validate_censored(name: str, y: np.ndarray) -> None: ...
def compute_log_likelihoods(
    y: np.ndarray, distribution: Distribution, options: RunOptions
) -> np.ndarray: ...
def compute_integrated_brier_score(
    y: np.ndarray,
    distribution: Distribution,
    times: np.ndarray,
    weights: np.ndarray | None,
    options: RunOptions,
) -> float: ...
def compute_concordance(
    y: np.ndarray, predictions: np.ndarray, weights: np.ndarray | None
) -> float: ...

# Losses.

@final
class LossType:
    SQUARED_ERROR: ClassVar[LossType]
    ABSOLUTE_ERROR: ClassVar[LossType]
    QUANTILE: ClassVar[LossType]
    HUBER: ClassVar[LossType]
    POISSON: ClassVar[LossType]
    GAMMA: ClassVar[LossType]
    TWEEDIE: ClassVar[LossType]
    LOGISTIC: ClassVar[LossType]
    AFT_NORMAL: ClassVar[LossType]
    AFT_LOGISTIC: ClassVar[LossType]
    AFT_EXTREME: ClassVar[LossType]

@final
class Link:
    IDENTITY: ClassVar[Link]
    LOG: ClassVar[Link]
    LOGIT: ClassVar[Link]

def compute_leaf_update(
    loss: _LossSpec, y: np.ndarray, scores: np.ndarray, weights: np.ndarray | None, l2: float
) -> float: ...
def compute_losses_and_gradients(
    loss: _BuiltInLossSpec, y: np.ndarray, scores: np.ndarray
) -> tuple[np.ndarray, np.ndarray]: ...

# Boosting.

def get_boosting_defaults() -> _Params: ...

@final
class StagedPredictions:
    def __iter__(self) -> Self: ...
    def __next__(self) -> np.ndarray: ...

@type_check_only
class BoostedModel(Model):
    @property
    def exposure_index(self) -> int | None: ...
    @property
    def offset_index(self) -> int | None: ...
    @property
    def round_count(self) -> int: ...
    @property
    def dependences(self) -> list[_Fields]: ...
    @property
    def feature_importances(self) -> np.ndarray: ...
    @property
    def train_losses(self) -> np.ndarray: ...
    @property
    def validation_losses(self) -> np.ndarray: ...

@final
class BoostingRegressor(BoostedModel):
    @property
    def aft_scale(self) -> float | None: ...
    @staticmethod
    def fit(
        params: _Params,
        table: Table,
        y: np.ndarray,
        row_info: RowInfo,
        validation: ValidationData | None,
        options: RunOptions,
    ) -> BoostingRegressor: ...
    def explain(self, request: ExplanationRequest) -> _Explanation: ...
    def predict(self, table: Table, options: RunOptions) -> np.ndarray: ...
    def staged_predict(self, table: Table, options: RunOptions) -> StagedPredictions: ...

@final
class BoostingClassifier(BoostedModel):
    @staticmethod
    def fit(
        params: _Params,
        table: Table,
        labels: tuple[np.ndarray, int],
        row_info: RowInfo,
        validation: ValidationData | None,
        options: RunOptions,
    ) -> BoostingClassifier: ...
    @property
    def class_count(self) -> int: ...
    def explain(self, request: ExplanationRequest, class_index: int) -> _Explanation: ...
    def predict_proba(self, table: Table, options: RunOptions) -> np.ndarray: ...
    def predict_scores(self, table: Table, options: RunOptions) -> np.ndarray: ...
    def staged_predict_proba(self, table: Table, options: RunOptions) -> StagedPredictions: ...

# Distributed fits.

@final
class RowRole:
    PILOT: ClassVar[RowRole]
    TUNING: ClassVar[RowRole]
    GROWTH: ClassVar[RowRole]
    ESTIMATION: ClassVar[RowRole]

def validate_shard(outcome_name: str, y: np.ndarray, info: RowInfo) -> None: ...
def has_copies(table: Table, y: np.ndarray, info: RowInfo) -> bool: ...
def find_entities(
    table: Table, y: np.ndarray, info: RowInfo, run: RunOptions
) -> _Fields | None: ...
def count_bucket_rows(seed: int, group_hashes: np.ndarray) -> np.ndarray: ...

@final
class DistributedParams:
    def __new__(cls, data: bytes) -> DistributedParams: ...
    @staticmethod
    def for_regressor(params: _Params) -> DistributedParams: ...
    @staticmethod
    def for_classifier(params: _Params) -> DistributedParams: ...
    @staticmethod
    def for_honest_forest(params: _Params) -> DistributedParams: ...
    @property
    def seed(self) -> int: ...
    def validate(self, feature_count: int) -> None: ...

@final
class RowSampler:
    def __new__(cls, data: bytes) -> RowSampler: ...
    @staticmethod
    def from_summary(
        params: DistributedParams, summary: DatasetSummary, sample_rows: float
    ) -> RowSampler: ...
    @property
    def needs_estimation_pass(self) -> bool: ...
    def select_rows(self, role: RowRole, keys: RowKeys) -> np.ndarray: ...

@final
class BinnedShard:
    def __new__(cls, data: bytes) -> BinnedShard: ...
    @staticmethod
    def concat(shards: list[BinnedShard]) -> BinnedShard | None: ...

@final
class DistributedState:
    def __new__(cls, data: bytes) -> DistributedState: ...
    @staticmethod
    def fit(
        params: DistributedParams, pilot: PilotData, sampler: RowSampler, run: RunOptions
    ) -> DistributedState: ...
    @property
    def tree_count(self) -> int: ...
    def bin_rows(self, shard: ShardData, rows: np.ndarray, run: RunOptions) -> BinnedShard: ...
    def grow_trees(self, rows: BinnedShard, start: int, end: int, run: RunOptions) -> bytes: ...
    def with_trees(self, batches: list[bytes]) -> DistributedState: ...
    def count_rows(self, rows: BinnedShard, run: RunOptions) -> np.ndarray: ...
    def finish(
        self, counts: np.ndarray | None, tuning_rows: BinnedShard, run: RunOptions
    ) -> Any: ...
