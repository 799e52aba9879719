"""A scorer that receives the estimator, and supports scikit-learn's routing of sample weights.

`make_scorer` cannot be used: it calls only the prediction methods that scikit-learn defines.
"""

from collections.abc import Callable
from typing import Any

from sklearn import get_config
from sklearn.utils.metadata_routing import MetadataRequest

from densewood._input import validate_row_alignment
from densewood._pickling import (
    add_state_version,
    copy_attributes,
    set_public_module,
    split_state_version,
)

#: A function of (estimator, X, y, sample_weight) whose result is higher for a better model.
ScoreFunction = Callable[[Any, Any, Any, Any], float]

#: A pickle holds a scorer's public name, and the function is looked up here.
_SCORE_FUNCTION_BY_NAME: dict[str, ScoreFunction] = {}


@set_public_module("densewood.metrics")
class Scorer:
    """Wraps `score_function` for use as `scoring`. `name` is its name in `densewood.metrics`."""

    def __init__(self, name: str, score_function: ScoreFunction) -> None:
        _SCORE_FUNCTION_BY_NAME[name] = score_function
        self.__doc__ = score_function.__doc__
        self._name = name
        self._score_function = score_function
        self._weight_request: bool | str | None = None

    def __call__(self, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        validate_row_alignment(X=X, y=y, sample_weight=sample_weight)
        return self._score_function(estimator, X, y, sample_weight)

    def set_score_request(self, *, sample_weight: bool | str | None) -> "Scorer":
        """Return a copy that specifies whether metadata routing passes weights to it.

        This scorer is unchanged, because every importer of `densewood.metrics` shares it.

        Parameters
        ----------
        sample_weight : bool, str or None
            `True` requests the weights, `False` ignores them, and a string requests the metadata
            of that name. With `None`, the initial value, passing weights is an error.
        """
        if not get_config()["enable_metadata_routing"]:
            raise RuntimeError(
                "set_score_request needs metadata routing; call "
                "sklearn.set_config(enable_metadata_routing=True)"
            )
        self._create_request(sample_weight)  # An invalid value raises here, not inside a search.
        scorer = copy_attributes(self)
        scorer._weight_request = sample_weight
        return scorer

    def get_metadata_routing(self) -> MetadataRequest:
        """Return the metadata that this scorer requests from scikit-learn's routing."""
        return self._create_request(self._weight_request)

    def __repr__(self) -> str:
        return self._name

    def __getstate__(self) -> dict[str, Any]:
        return add_state_version({"name": self._name, "sample_weight": self._weight_request})

    def __setstate__(self, state: dict[str, Any]) -> None:
        version, entries = split_state_version(state)
        if version == 1:
            entries = {"name": entries["_name"], "sample_weight": entries["_weight_request"]}
        Scorer.__init__(self, entries["name"], _SCORE_FUNCTION_BY_NAME[entries["name"]])
        self._weight_request = entries["sample_weight"]

    def _create_request(self, sample_weight: bool | str | None) -> MetadataRequest:
        request = MetadataRequest(owner=self._name)
        request.score.add_request(param="sample_weight", alias=sample_weight)
        return request

    def _accept_sample_weight(self) -> bool:
        """scikit-learn calls this on each scorer of a multi-metric search without routing."""
        return True
