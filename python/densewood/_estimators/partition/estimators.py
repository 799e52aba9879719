"""The four partition estimators: a forest and a tree, each as a regressor and as a classifier."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from densewood._estimators.docstrings import document_estimator
from densewood._estimators.partition import docs, nodes
from densewood._estimators.partition.base import BasePartitionForest
from densewood._estimators.partition.classifier import BasePartitionClassifier
from densewood._estimators.partition.regressor import BasePartitionRegressor
from densewood._estimators.partition.tree import BasePartitionTree
from densewood._input import Table
from densewood._outcome_types import Integer, resolve_outcome_specs
from densewood._pickling import set_public_module


@set_public_module("densewood")
@document_estimator(docs.PARAMETER_DOCS, docs.FOREST_REGRESSOR_ATTRIBUTE_DOCS)
@dataclass(kw_only=True, repr=False, eq=False)
class PartitionForestRegressor(BasePartitionForest, BasePartitionRegressor):
    """The full distribution of one or multiple outcomes, from a forest of partition trees.

    A boosted model estimates the location, and trees that split on both the features and the
    outcome estimate the scale and the shape. It needs no hyperparameter tuning.

    Examples
    --------
    >>> import densewood as dw, numpy as np
    >>> X = np.random.default_rng(0).uniform(size=(500, 2))
    >>> y = np.random.default_rng(1).normal(X[:, 0], X[:, 1])
    >>> model = dw.PartitionForestRegressor().fit(X, y)
    >>> model.predict(X[:3], quantiles=[0.1, 0.9]).shape
    (3, 2)
    """

    def _build_distributed_params(self, table: Table, outcome_name: str) -> dict[str, Any]:
        (spec,) = resolve_outcome_specs(self.outcome, [outcome_name])
        return self._build_partition_params(table, spec)

    def _set_distributed_result(
        self, model: Any, outcome_name: str, classes: np.ndarray | None
    ) -> "PartitionForestRegressor":
        return self._set_fitted_state(model, outcome_names_=[outcome_name])


@set_public_module("densewood")
@document_estimator(docs.PARAMETER_DOCS, docs.TREE_REGRESSOR_ATTRIBUTE_DOCS)
@dataclass(kw_only=True, repr=False, eq=False)
class PartitionTreeRegressor(BasePartitionTree, BasePartitionRegressor):
    """The full distribution of one or multiple outcomes, from one interpretable tree.

    Examples
    --------
    >>> import densewood as dw, numpy as np
    >>> X = np.random.default_rng(0).uniform(size=(500, 2))
    >>> y = np.random.default_rng(1).normal(X[:, 0], X[:, 1])
    >>> len(dw.PartitionTreeRegressor(max_leaves=6).fit(X, y).leaves())
    6
    """

    def _list_nodes(self) -> list[nodes.TreeNode]:
        if self.n_outputs_ > 1:
            return nodes.list_joint_nodes(self._model, self._list_variables())
        return nodes.list_numeric_nodes(self._model, self._get_outcome_label())

    def _get_outcome_label(self) -> str:
        is_centered = self._model.forest_summaries[0]["centred"]
        return f"centered {self.outcome_names_[0]}" if is_centered else self.outcome_names_[0]

    def _has_discrete_outcome(self) -> bool:
        return isinstance(self.outcome_, Integer) and self.outcome_.step == 1


@set_public_module("densewood")
@document_estimator(docs.PARAMETER_DOCS, docs.FOREST_CLASSIFIER_ATTRIBUTE_DOCS)
@dataclass(kw_only=True, repr=False, eq=False)
class PartitionForestClassifier(BasePartitionForest, BasePartitionClassifier):
    """Class probabilities, from a boosted model and a forest of partition trees.

    Examples
    --------
    >>> import densewood as dw
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> dw.PartitionForestClassifier().fit(X, y).predict_proba(X[:2]).shape
    (2, 3)
    """

    def _build_distributed_params(self, table: Table, outcome_name: str) -> dict[str, Any]:
        return self._build_partition_params(table)

    def _set_distributed_result(
        self, model: Any, outcome_name: str, classes: np.ndarray | None
    ) -> "PartitionForestClassifier":
        return self._set_fitted_state(model, outcome_names_=[outcome_name], classes_=classes)


@set_public_module("densewood")
@document_estimator(docs.PARAMETER_DOCS, docs.TREE_CLASSIFIER_ATTRIBUTE_DOCS)
@dataclass(kw_only=True, repr=False, eq=False)
class PartitionTreeClassifier(BasePartitionTree, BasePartitionClassifier):
    """Class probabilities, from one interpretable partition tree.

    Examples
    --------
    >>> import densewood as dw
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> dw.PartitionTreeClassifier().fit(X, y).predict(X[:2]).tolist()
    [0, 0]
    """

    def _list_nodes(self) -> list[nodes.TreeNode]:
        return nodes.list_class_nodes(self._model, self.outcome_names_[0], self.classes_)

    def _get_outcome_label(self) -> str:
        return self.outcome_names_[0]

    def _has_discrete_outcome(self) -> bool:
        return True
