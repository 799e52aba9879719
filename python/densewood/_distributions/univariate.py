"""Predicted distributions of one numeric outcome, for a batch of rows."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from densewood import _core
from densewood._core import Statistic
from densewood._distributions.operations import Operation, OperationsMixin
from densewood._distributions.query import (
    Query,
    resolve_row_indices,
    squeeze_scalar_axis,
    validate_coverage,
    validate_sample_size,
)
from densewood._input import read_points
from densewood._input.sorted_keys import rank_keys
from densewood._outcome_types import OutcomeType, create_outcome_type
from densewood._pickling import (
    add_state_version,
    copy_attributes,
    set_public_module,
    split_state_version,
)
from densewood._runtime import RandomState, create_run_options, resolve_seed

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@set_public_module("densewood")
class Distribution(OperationsMixin["Distribution"]):
    """One predicted distribution for each row, from `predict_distribution`.

    No result is estimated from random draws. Row-wise methods take one number for all rows, or one
    for each row, and return an array of shape (rows,); a missing value returns NaN. `d[i]` and
    `d[rows]` select rows as NumPy does.

    `+`, `-`, `*` and `/` with a number or one number for each row, `exp`, `clip`, `truncate` and
    `sum` each return another `Distribution`.

    Attributes
    ----------
    name : str
        The outcome's name.

    Examples
    --------
    >>> import densewood as dw, numpy as np
    >>> X = np.random.default_rng(0).uniform(size=(500, 1))
    >>> y = np.random.default_rng(1).poisson(5 * X[:, 0])
    >>> dist = dw.PartitionForestRegressor().fit(X, y).predict_distribution(X[:4])
    >>> dist.quantile([0.1, 0.5, 0.9]).shape, dist.sf(3).shape
    ((4, 3), (4,))
    >>> len((100 * dist).clip(upper=250).sum())
    1
    """

    def __init__(
        self, batch: _core.Distribution, name: str = "y", n_jobs: int | None = None
    ) -> None:
        if not isinstance(batch, _core.Distribution):
            raise TypeError(
                "a Distribution cannot be constructed directly; call a model's predict_distribution"
            )
        self._batch = batch
        self.name = name
        self._n_jobs = n_jobs

    @property
    def outcome(self) -> OutcomeType:
        """The outcome type: `Continuous` or `Integer`, with its bounds and atoms.

        If operations gave the rows different types, this is one that contains them all.
        """
        return create_outcome_type(self._batch.outcome)

    def pdf(self, y: ArrayLike) -> np.ndarray:
        """Return the density at `y`, or the probability at an integer or an atom. Row-wise."""
        return self._evaluate_row_wise(Statistic.PDF, y)

    def logpdf(self, y: ArrayLike) -> np.ndarray:
        """Return the logarithm of `pdf`, whose negated mean is the log loss. Row-wise."""
        return self._evaluate_row_wise(Statistic.LOG_PDF, y)

    def pmf(self, y: ArrayLike) -> np.ndarray:
        """Return P(Y = y), which is 0 except at integers and atoms. Row-wise."""
        return self._evaluate_row_wise(Statistic.PMF, y)

    def cdf(self, y: ArrayLike) -> np.ndarray:
        """Return P(Y ≤ y). Row-wise."""
        return self._evaluate_row_wise(Statistic.CDF, y)

    def sf(self, y: ArrayLike) -> np.ndarray:
        """Return P(Y > y), without the cancellation of `1 - cdf(y)` in the tail. Row-wise."""
        return self._evaluate_row_wise(Statistic.SF, y)

    def ppf(self, level: ArrayLike) -> np.ndarray:
        """Return the smallest y with P(Y ≤ y) ≥ `level`. Row-wise."""
        return self._evaluate_row_wise(Statistic.PPF, level, "level")

    def crps(self, y: ArrayLike) -> np.ndarray:
        """Return the continuous ranked probability score in y's units. Row-wise.

        Lower is better.
        """
        return self._evaluate_row_wise(Statistic.CRPS, y)

    def pit(self, y: ArrayLike, random_state: RandomState = None) -> np.ndarray:
        """Return the probability integral transform, uniform for a calibrated model. Row-wise.

        At an integer or an atom, it is drawn between P(Y < y) and P(Y ≤ y) with `random_state`.
        """
        query = Query(Statistic.PIT, read_points(y, "y"), seed=resolve_seed(random_state))
        return self._evaluate(query)[:, 0]

    def expected_excess(self, t: ArrayLike) -> np.ndarray:
        """Return E max(Y − t, 0): a stop-loss premium, or lost sales at stock `t`. Row-wise."""
        return self._evaluate_row_wise(Statistic.EXPECTED_EXCESS, t, "t")

    def expected_shortfall(self, level: ArrayLike) -> np.ndarray:
        """Return the mean of the quantiles above `level`. Row-wise."""
        return self._evaluate_row_wise(Statistic.EXPECTED_SHORTFALL, level, "level")

    def quantile(self, levels: ArrayLike) -> np.ndarray:
        """Return every row's quantiles at `levels`, of shape (rows, levels). They never cross."""
        return self._evaluate_on_grid(Statistic.QUANTILES, levels, "levels")

    def pdf_grid(self, points: ArrayLike) -> np.ndarray:
        """Return every row's `pdf` at all `points`, of shape (rows, points)."""
        return self._evaluate_on_grid(Statistic.PDF_GRID, points, "points")

    def cdf_grid(self, points: ArrayLike) -> np.ndarray:
        """Return every row's `cdf` at all `points`, of shape (rows, points)."""
        return self._evaluate_on_grid(Statistic.CDF_GRID, points, "points")

    def mean(self) -> np.ndarray:
        """Return each row's mean."""
        return self._evaluate(Query(Statistic.MEAN))[:, 0]

    def var(self) -> np.ndarray:
        """Return each row's variance, which is `inf` if an unbounded tail is too heavy for one."""
        return self._evaluate(Query(Statistic.VAR))[:, 0]

    def std(self) -> np.ndarray:
        """Return each row's standard deviation, which is `inf` where the variance is."""
        return self._evaluate(Query(Statistic.STD))[:, 0]

    def median(self) -> np.ndarray:
        """Return each row's median."""
        return self.ppf(0.5)

    def mode(self) -> np.ndarray:
        """Return each row's most probable value.

        An atom is compared as if its probability were spread over 0.1 standard deviations.
        """
        return self._evaluate(Query(Statistic.MODE))[:, 0]

    def interval(self, coverage: float = 0.9) -> np.ndarray:
        """Return each row's closed central interval at `coverage`, of shape (rows, 2)."""
        coverage = validate_coverage(coverage)
        return self.quantile([(1 - coverage) / 2, (1 + coverage) / 2])

    def hdr(self, coverage: float = 0.9) -> pl.DataFrame:
        """Return each row's highest-density region: the smallest set of probability `coverage`.

        Returns
        -------
        polars.DataFrame
            The columns `row`, `low` and `high`. A multimodal row can have multiple intervals.
        """
        coverage = validate_coverage(coverage)
        columns = self._batch.hdr(coverage, create_run_options(self._n_jobs))
        return pl.DataFrame({name: columns[name] for name in ("row", "low", "high")})

    def sample(self, size: int, random_state: RandomState = None) -> np.ndarray:
        """Return `size` independent draws for each row, of shape (rows, size)."""
        size = validate_sample_size(size)
        return self._evaluate(
            Query(Statistic.SAMPLE, sample_size=size, seed=resolve_seed(random_state))
        )

    def to_frame(self) -> pl.DataFrame:
        """Return each row's full distribution, as sorted intervals of constant density.

        Returns
        -------
        polars.DataFrame
            The columns `row`, `low`, `high`, `mass` and `density`. An atom has `low` equal to
            `high`. For an integer outcome, or any function of one, the interval is closed, and
            `density` is the probability of each possible value in it.
        """
        return pl.DataFrame(self._batch.list_segments(create_run_options(self._n_jobs)))

    def sum(self, by: Any = None) -> "Distribution":
        """Return the distribution of the total of the rows, as if they were independent.

        It is computed by convolution, with an error of at most 0.001 in `cdf`, except between
        the atoms or narrow peaks of a total that has too many of them to resolve.

        Parameters
        ----------
        by : array-like of shape (rows,), or a data frame, optional
            A key for each row: numbers, times or strings, with none missing.

        Returns
        -------
        Distribution
            One row, or one for each distinct key, in sorted order.
        """
        keys = None if by is None else rank_keys(by, "by")
        batch = self._batch.sum(keys, create_run_options(self._n_jobs))
        return Distribution(batch, self.name, self._n_jobs)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the rows' densities on `ax` with `densewood.plot.density`, and return the axes."""
        from densewood import plot

        return plot.density(self, ax=ax)

    def __len__(self) -> int:
        return len(self._batch)

    def __getitem__(self, rows: Any) -> "Distribution":
        batch = self._batch.select_rows(resolve_row_indices(rows, len(self)))
        return Distribution(batch, self.name, self._n_jobs)

    def __iter__(self) -> Iterator["Distribution"]:
        return (self[row] for row in range(len(self)))

    def __repr__(self) -> str:
        if len(self) != 1:
            return f"<Distribution of {self.name!r} for {len(self):,} rows: {self.outcome}>"
        mean = self.mean()[0]
        low, high = self.interval(0.9)[0]
        return f"<Distribution of {self.name!r}: mean {mean:.6g}, 90% in [{low:.6g}, {high:.6g}]>"

    def __copy__(self) -> "Distribution":
        return copy_attributes(self)

    def __getstate__(self) -> dict[str, Any]:
        return add_state_version({**vars(self), "_batch": self._batch.to_bytes()})

    def __setstate__(self, state: dict[str, Any]) -> None:
        version, attributes = split_state_version(state)
        if version > 1:  # Version 1 holds the `_core` object, not its bytes.
            attributes["_batch"] = _core.Distribution.from_bytes(attributes["_batch"])
        vars(self).update(attributes)

    def _apply_operation(self, operation: Operation) -> "Distribution":
        batch = self._batch.apply(operation.read_operands(), create_run_options(self._n_jobs))
        return Distribution(batch, self.name, self._n_jobs)

    def _evaluate(self, query: Query) -> np.ndarray:
        return self._batch.query(query, create_run_options(self._n_jobs))

    def _evaluate_row_wise(self, statistic: Statistic, values: Any, name: str = "y") -> np.ndarray:
        return self._evaluate(Query(statistic, read_points(values, name)))[:, 0]

    def _evaluate_on_grid(self, statistic: Statistic, points: Any, name: str) -> np.ndarray:
        results = self._evaluate(Query(statistic, read_points(points, name)))
        return squeeze_scalar_axis(results, points)
