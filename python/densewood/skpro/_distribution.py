"""Adapts `densewood.Distribution` to skpro's distribution interface."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from skpro.distributions.base import BaseDistribution

from densewood._distributions.univariate import Distribution
from densewood._estimators.partition import PartitionTreeRegressor
from densewood._pickling import set_public_module


@set_public_module("densewood.skpro")
class PartitionDistribution(BaseDistribution):
    """A skpro distribution with one column, whose methods are those of a `densewood.Distribution`.

    As there, `pdf` and `log_pdf` give the probability at an integer or an atom, so that a log loss
    is finite.

    Parameters
    ----------
    distribution : densewood.Distribution
        The rows.
    index, columns : pandas.Index, optional
        The labels of the rows and of the column. Without either, one row is a scalar distribution.

    Examples
    --------
    >>> import densewood as dw
    >>> tree = dw.PartitionTreeRegressor().fit([[0], [1], [2]], [0.3, 1.2, 1.9])
    >>> dw.skpro.PartitionDistribution(tree.predict_distribution([[0], [2]])).mean().shape
    (2, 1)
    """

    _tags: ClassVar[dict[str, Any]] = {
        "authors": "densewood",
        "maintainers": "densewood",
        "capabilities:approx": ["pdfnorm"],
        "capabilities:exact": [
            *("mean", "var", "energy", "pdf", "log_pdf", "pmf", "log_pmf", "cdf", "surv", "ppf")
        ],
        "distr:measuretype": "mixed",
        "distr:paramtype": "nonparametric",
        "broadcast_init": "off",
    }

    def __init__(self, distribution: Distribution, index: Any = None, columns: Any = None) -> None:
        if not isinstance(distribution, Distribution):
            raise TypeError(
                f"distribution must be a densewood.Distribution, got {type(distribution).__name__}"
            )
        self.distribution = distribution
        if index is not None or columns is not None or len(distribution) != 1:
            index = pd.RangeIndex(len(distribution)) if index is None else index
            columns = pd.Index([distribution.name]) if columns is None else columns
            if len(index) != len(distribution):
                raise ValueError(f"index has {len(index)} labels for {len(distribution)} rows")
        super().__init__(index=index, columns=columns)

    def _iloc(self, rowidx: Any = None, colidx: Any = None) -> "PartitionDistribution":
        if np.isscalar(rowidx) and np.isscalar(colidx):
            return self._iat(rowidx, colidx)
        rows, columns = (
            np.arange(size) if indices is None else np.atleast_1d(np.asarray(indices, np.intp))
            for indices, size in zip((rowidx, colidx), self.shape, strict=True)
        )
        return type(self)(self.distribution[rows], self.index[rows], self.columns[columns])

    def _iat(self, rowidx: Any = None, colidx: Any = None) -> "PartitionDistribution":
        if rowidx is None or colidx is None:
            raise ValueError(f"iat needs a row and a column, got {rowidx} and {colidx}")
        return type(self)(self.distribution[int(rowidx)])

    def _reshape(self, values: np.ndarray) -> np.ndarray:
        return values.reshape(-1, 1) if self.ndim else values.reshape(())

    def _evaluate(self, method: Callable[[Distribution, Any], np.ndarray], x: Any) -> np.ndarray:
        return self._reshape(method(self.distribution, np.ravel(x)))

    def _mean(self) -> np.ndarray:
        return self._reshape(self.distribution.mean())

    def _var(self) -> np.ndarray:
        return self._reshape(self.distribution.var())

    def _pdf(self, x: Any) -> np.ndarray:
        return self._evaluate(Distribution.pdf, x)

    def _log_pdf(self, x: Any) -> np.ndarray:
        return self._evaluate(Distribution.logpdf, x)

    def _pmf(self, x: Any) -> np.ndarray:
        return self._evaluate(Distribution.pmf, x)

    def _log_pmf(self, x: Any) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.log(self._pmf(x))

    def _cdf(self, x: Any) -> np.ndarray:
        return self._evaluate(Distribution.cdf, x)

    def _surv(self, x: Any) -> np.ndarray:
        return self._evaluate(Distribution.sf, x)

    def _ppf(self, p: Any) -> np.ndarray:
        return self._evaluate(Distribution.ppf, p)

    def _energy_x(self, x: Any) -> np.ndarray:
        return self._evaluate(_compute_mean_distance, x)

    def _energy_self(self) -> np.ndarray:
        # At any y, the CRPS is E|Y − y| − E|Y − Y′| / 2.
        rows, median = self.distribution, self.distribution.median()
        return self._reshape(2 * (_compute_mean_distance(rows, median) - rows.crps(median)))

    @classmethod
    def get_test_params(cls, parameter_set: str = "default") -> list[dict[str, Any]]:
        """Return the parameters of the instances that skpro's `check_estimator` tests."""
        X = np.linspace(0, 1, 100)[:, None]
        tree = PartitionTreeRegressor().fit(X, np.random.default_rng(0).normal(X[:, 0]))
        rows = tree.predict_distribution(X[::25])
        labeled = {
            "distribution": rows,
            "index": pd.Index([3, 1, 4, 7]),
            "columns": pd.Index(["a"]),
        }
        return [{"distribution": rows}, labeled, {"distribution": rows[0]}]


def _compute_mean_distance(rows: Distribution, x: np.ndarray) -> np.ndarray:
    """Return E|Y − x|."""
    return 2 * rows.expected_excess(x) - (rows.mean() - x)
