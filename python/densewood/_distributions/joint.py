"""Predicted joint distributions of multiple outcomes, for a batch of rows."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from densewood import _core
from densewood._distributions.query import resolve_row_indices, validate_sample_size
from densewood._distributions.univariate import Distribution
from densewood._input import format_label
from densewood._input.joint_outcomes import OutcomeVariable, find_variable, read_named_values
from densewood._pickling import (
    add_state_version,
    copy_attributes,
    set_public_module,
    split_state_version,
)
from densewood._runtime import RandomState, RunOptions, create_run_options, resolve_seed

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@set_public_module("densewood")
class JointDistribution:
    """One joint distribution of multiple outcomes for each row, from `predict_distribution`.

    Results are exact for the fitted density, except under a Gaussian copula. There, `cov` is a
    truncated series, and a query on three or more intervals, integers or atoms can be a Monte Carlo
    estimate with a fixed seed. An outcome is specified by its name or its index. `d[i]` and
    `d[rows]` select rows as NumPy does.

    Examples
    --------
    >>> import densewood as dw, numpy as np, polars as pl
    >>> X, shared, noise = np.random.default_rng(0).normal(size=(3, 800))
    >>> y = pl.DataFrame({"heat": X + shared, "damp": shared + 0.5 * noise})
    >>> model = dw.PartitionForestRegressor().fit(X[:, None], y)
    >>> dist = model.predict_distribution([[0.0]])
    >>> both = dist.probability({"heat": (0, None), "damp": (0, None)})
    >>> bool(both[0] > 0.3), bool(dist.given({"heat": 2}).mean()[0] > 1)
    (True, True)
    """

    def __init__(
        self,
        batch: _core.JointDistribution,
        variables: Sequence[OutcomeVariable] = (),
        n_jobs: int | None = None,
    ) -> None:
        if not isinstance(batch, _core.JointDistribution):
            raise TypeError(
                "a JointDistribution cannot be constructed directly; call a model's "
                "predict_distribution"
            )
        self._batch = batch
        self._variables = list(variables)
        self._n_jobs = n_jobs

    @property
    def names(self) -> list[str]:
        """The names of the outcomes, in the order of the training data."""
        return [variable.name for variable in self._variables]

    @property
    def numeric_names(self) -> list[str]:
        """The names of the outcomes that `mean` and `cov` cover, in the same order."""
        return [variable.name for variable in self._variables if not variable.labels]

    def logpdf(self, Y: Any) -> np.ndarray:
        """Return each row's log density at `Y`, whose negated mean is the log loss.

        The base measure is the product of the outcomes' measures: length for continuous values,
        and counting for integers, atoms and classes. A missing value returns NaN.

        Parameters
        ----------
        Y : data frame, dict or array of shape (rows, outcomes)
            Every outcome, by name or, in an array, by position. A single value of an outcome
            applies to all rows.
        """
        values = read_named_values(self._variables, Y)
        return self._batch.logpdf(values, self._create_run_options())

    def pdf(self, Y: Any) -> np.ndarray:
        """Return each row's density at `Y`: the exponential of `logpdf`."""
        return np.exp(self.logpdf(Y))

    def mean(self) -> np.ndarray:
        """Return the numeric outcomes' means, of shape (rows, numeric outcomes)."""
        means = self._batch.mean(self._create_run_options())
        return means.reshape(len(self), len(self.numeric_names))

    def cov(self) -> np.ndarray:
        """Return the covariance matrices, of shape (rows, numeric outcomes, numeric outcomes)."""
        numeric_count = len(self.numeric_names)
        covariances = self._batch.cov(self._create_run_options())
        return covariances.reshape(len(self), numeric_count, numeric_count)

    def sample(self, size: int, random_state: RandomState = None) -> pl.DataFrame:
        """Return `size` independent draws for each row, with `row`, `draw` and outcome columns."""
        for name in {"row", "draw"}.intersection(self.names):
            raise ValueError(f"sample reserves the column name {name!r}; rename that outcome")
        draws = self._batch.sample(
            validate_sample_size(size), resolve_seed(random_state), self._create_run_options()
        )
        columns = draws.reshape(-1, len(self._variables)).T
        row, draw = np.divmod(np.arange(columns.shape[1]), size or 1)
        outcomes = map(OutcomeVariable.decode_values, self._variables, columns)
        return pl.DataFrame([pl.Series("row", row), pl.Series("draw", draw), *outcomes])

    def probability(self, box: Mapping[Any, Any]) -> np.ndarray:
        """Return each row's probability that its outcomes satisfy every condition in `box`.

        Parameters
        ----------
        box : dict
            A condition for each outcome. For a numeric outcome, the closed interval
            `(low, high)`; a bound is a number, one number for each row, or `None` for no bound.
            For a categorical outcome, a label or a list of labels. An outcome that is omitted
            may take any value.
        """
        conditions = self._resolve_keys(box, "box")
        events = [variable.read_event(condition) for variable, condition in conditions]
        return self._batch.probability(events, self._create_run_options())

    def marginal(self, name: str | int) -> Any:
        """Return the marginal distribution of the outcome with this name or index.

        Returns
        -------
        Distribution or polars.DataFrame
            For a categorical outcome, a data frame with a column of probabilities for each label.
        """
        name, labels = self._find_variable(name)
        batch = self._batch.marginal(name, self._create_run_options())
        distribution = Distribution(batch, name, self._n_jobs)
        if not labels:
            return distribution
        probabilities = distribution.pdf_grid(np.arange(len(labels)))
        return pl.DataFrame(dict(zip(map(format_label, labels), probabilities.T, strict=True)))

    def given(self, values: Mapping[Any, Any]) -> Any:
        """Return the conditional distribution of the other outcomes, given `values`.

        Parameters
        ----------
        values : dict
            For each observed outcome, one value or label, or one for each row.

        Returns
        -------
        JointDistribution or Distribution
            A `Distribution` if a single numeric outcome remains.
        """
        observed = [
            (variable.name, variable.encode_values(value, reject_unknown=True))
            for variable, value in self._resolve_keys(values, "values")
        ]
        observed_names = {name for name, _ in observed}
        remaining = [
            variable for variable in self._variables if variable.name not in observed_names
        ]
        batch = self._batch.given(observed, self._create_run_options())
        conditional = JointDistribution(batch, remaining, self._n_jobs)
        is_univariate = len(remaining) == 1 and not remaining[0].labels
        return conditional.marginal(0) if is_univariate else conditional

    def plot(self, x: str | int = 0, y: str | int = 1, ax: "Axes | None" = None) -> "Axes":
        """Draw one row's density over the outcomes `x` and `y`, with `densewood.plot.joint`."""
        from densewood import plot

        return plot.joint(self, x, y, ax=ax)

    def __len__(self) -> int:
        return len(self._batch)

    def __getitem__(self, rows: Any) -> "JointDistribution":
        batch = self._batch.select_rows(resolve_row_indices(rows, len(self)))
        return JointDistribution(batch, self._variables, self._n_jobs)

    def __iter__(self) -> Iterator["JointDistribution"]:
        return (self[row] for row in range(len(self)))

    def __repr__(self) -> str:
        rows = "1 row" if len(self) == 1 else f"{len(self):,} rows"
        return f"<JointDistribution of {self.names} for {rows}>"

    def __copy__(self) -> "JointDistribution":
        return copy_attributes(self)

    def __getstate__(self) -> dict[str, Any]:
        variables = list(map(tuple, self._variables))
        state = {**vars(self), "_batch": self._batch.to_bytes(), "_variables": variables}
        return add_state_version(state)

    def __setstate__(self, state: dict[str, Any]) -> None:
        version, attributes = split_state_version(state)
        if version > 1:  # Version 1 holds the `_core` object, not its bytes.
            attributes["_batch"] = _core.JointDistribution.from_bytes(attributes["_batch"])
        attributes["_variables"] = list(map(OutcomeVariable._make, attributes["_variables"]))
        vars(self).update(attributes)

    def _find_variable(self, key: Any) -> OutcomeVariable:
        """Return the outcome whose name or index is `key`. `densewood.plot` calls this too."""
        return find_variable(self._variables, key)

    def _compute_energy_scores(self, y: Any, size: int, random_state: RandomState) -> np.ndarray:
        """Return each row's energy score from `size` draws, for `densewood.metrics`."""
        values = read_named_values(self._variables, y)
        seed = resolve_seed(random_state)
        size = validate_sample_size(size)
        return self._batch.energy_score(values, size, seed, self._create_run_options())

    def _resolve_keys(self, mapping: Any, name: str) -> list[tuple[OutcomeVariable, Any]]:
        """Return the items of the argument `name`, with each key replaced by its outcome."""
        mapping = mapping.to_dict() if isinstance(mapping, pl.DataFrame) else mapping
        if not hasattr(mapping, "items"):
            raise TypeError(f"{name} must be a dict by outcome name, got {type(mapping).__name__}")
        return [(self._find_variable(key), value) for key, value in mapping.items()]

    def _create_run_options(self) -> RunOptions:
        return create_run_options(self._n_jobs)
