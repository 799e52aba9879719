"""The public causal estimators, and the documentation of their parameters."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np
import polars as pl

from densewood import _core
from densewood._estimators.causal.base import BaseCausalEstimator
from densewood._estimators.docstrings import Entry, document_estimator
from densewood._estimators.honest import DEFAULTS, FOREST_PARAMETER_DOCS, TREE_PARAMETER_DOCS
from densewood._pickling import set_public_module

_LEAF_SCHEMA = {
    "rule": pl.String,
    **dict.fromkeys(("effect", "std_error", "low", "high"), pl.Float64),
    **dict.fromkeys(("n_treated", "n_control", "n_construction"), pl.Int64),
    "fallback": pl.Boolean,
}

_DESIGN_DOCS = {
    "treatment": Entry(
        "str or int",
        "The name or index of the treatment's column in X. It is required for `fit` and `score`, "
        "and not for a prediction. With two values, the effect is their contrast. With more "
        "numbers, it is the effect of one unit.",
    ),
    "propensity": Entry(
        "float, str, int or None",
        "The known probability of treatment, or the name or index of a column that holds it. For a "
        "continuous treatment, its expected value. None estimates it from the features.",
    ),
    "control": Entry(
        "label or None",
        "The control arm of two. None is a label 'control', 'placebo' or 'untreated', or else the "
        "first in sorted order.",
    ),
}
_OVERRIDDEN_DOCS = {
    "ccp_alpha": Entry(
        "float",
        "The cost of a leaf in cost-complexity pruning, as mean squared error of the effect.",
    ),
    "honest_fraction": Entry(
        "float", "The fraction of rows (or groups) in the estimation sample. It must be positive."
    ),
}
_LEAF_WEIGHT = (
    "The minimum weight of construction rows in a leaf. A row counts in proportion to its squared "
    "treatment residual, so a leaf without overlap needs more rows."
)
_TREE_DOCS = {
    **_DESIGN_DOCS,
    **TREE_PARAMETER_DOCS,
    **_OVERRIDDEN_DOCS,
    "min_samples_leaf": Entry(
        "float or 'auto'",
        f"{_LEAF_WEIGHT} 'auto' is 2.5% of them and at least 30, or more if the arms are unequal.",
    ),
    "empty_leaf": Entry(
        "{'merge', 'parent', 'nan'}",
        "The prediction in a leaf whose estimation rows lack one arm, as in `HonestTreeRegressor`.",
    ),
}
_FOREST_DOCS = {
    **_DESIGN_DOCS,
    **FOREST_PARAMETER_DOCS,
    **_OVERRIDDEN_DOCS,
    "min_samples_leaf": Entry(
        "float or 'auto'",
        f"{_LEAF_WEIGHT} 'auto' is half the square root of the number of rows, and at least 5.",
    ),
}
_ATTRIBUTE_DOCS = {
    "n_features_in_": Entry(
        "int", "The number of features: X's columns besides `design_columns_`."
    ),
    "feature_names_in_": Entry("ndarray of str", "The names of the features, if X had any."),
    "design_columns_": Entry(
        "dict", "The name and index in X of the treatment, and of any propensity column."
    ),
    "treatment_labels_": Entry(
        "list or None", "The control and the treated label; None for a continuous treatment."
    ),
    "outcome_name_": Entry("str", "The name of y in the training data."),
}


@set_public_module("densewood")
@document_estimator(_TREE_DOCS, _ATTRIBUTE_DOCS)
@dataclass(kw_only=True, repr=False, eq=False)
class CausalTree(BaseCausalEstimator):
    """Subgroups with different treatment effects: some rows choose them, and others estimate them.

    Given the subgroups, each one's estimate is doubly robust for its average effect, and its
    confidence interval is valid although the data chose the subgroup.

    Examples
    --------
    >>> import numpy as np, polars as pl
    >>> import densewood as dw
    >>> rng = np.random.default_rng(0)
    >>> plan, offer = rng.choice(["basic", "gold"], 2000), rng.random(2000) < 0.5
    >>> spend = 3 * offer * (plan == "gold") + rng.normal(size=2000)
    >>> X = pl.DataFrame({"plan": plan, "offer": offer})
    >>> leaves = dw.CausalTree(treatment="offer", propensity=0.5).fit(X, spend).leaves()
    >>> [(rule, round(effect)) for rule, effect in leaves.select("rule", "effect").rows()]
    [('plan in {"basic"}', 0), ('plan in {"gold"}', 3)]
    """

    _model_class: ClassVar[Any] = _core.CausalTree

    max_leaves: int | None = _core.CausalTree.DEFAULT_MAX_LEAVES

    def leaves(self, level: float = 0.95) -> pl.DataFrame:
        """List the subgroups, from left to right.

        Parameters
        ----------
        level : float, default=0.95
            The confidence level of `low` and `high`.

        Returns
        -------
        polars.DataFrame
            The columns `leaf`, `rule` (the conditions on the features), `effect`, `std_error`,
            `low`, `high`, the estimation rows' counts `n_treated` and `n_control` (for a continuous
            treatment, above and below its expected value), `n_construction`, and `fallback`:
            whether the leaf lacks one arm, so that `empty_leaf` applies and there is no interval.
        """
        leaves = pl.DataFrame(self._model.list_leaves(level), _LEAF_SCHEMA, orient="row")
        return leaves.insert_column(0, pl.Series("leaf", np.arange(leaves.height, dtype=np.int64)))

    def apply(self, X: Any) -> np.ndarray:
        """Return each row's subgroup.

        Parameters
        ----------
        X : array or data frame of shape (rows, features)
            The features.

        Returns
        -------
        ndarray of shape (rows,)
            The `leaf` column of `leaves()`.
        """
        return self._find_leaves(X)


@set_public_module("densewood")
@document_estimator(_FOREST_DOCS, _ATTRIBUTE_DOCS)
@dataclass(kw_only=True, repr=False, eq=False)
class CausalForest(BaseCausalEstimator):
    """Each row's conditional average treatment effect, with a standard error.

    Cross-fitted models give a first estimate of the effect, and an honest forest corrects it.

    Examples
    --------
    >>> import numpy as np, polars as pl
    >>> import densewood as dw
    >>> rng = np.random.default_rng(0)
    >>> age, offer = rng.uniform(20, 80, 4000), rng.random(4000) < 0.5
    >>> spend = offer * age / 20 + rng.normal(size=4000)
    >>> X = pl.DataFrame({"age": age, "offer": offer})
    >>> forest = dw.CausalForest(treatment="offer").fit(X, spend)
    >>> forest.predict(pl.DataFrame({"age": [40.0, 60.0]})).round().tolist()
    [2.0, 3.0]
    """

    _model_class: ClassVar[Any] = _core.CausalForest

    n_estimators: int = DEFAULTS["n_estimators"]
    max_samples: float | Literal["auto"] = DEFAULTS["max_samples"]
