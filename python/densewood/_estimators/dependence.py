"""The fitted attribute that reports the dependence among an estimator's training rows."""

from typing import Any

import polars as pl

_SCHEMA = pl.Schema({"type": pl.String(), "columns": pl.List(pl.String), "groups": pl.Int64()})


class DependenceMixin:
    """Adds `dependence_` to an estimator whose fit looks for dependent rows."""

    _model: Any

    @property
    def dependence_(self) -> pl.DataFrame:
        """A row for each dependence that the fit found; empty for independent rows.

        `type` is `"duplicates"`, `"key"`, `"runs"` or `"time"`. `columns` lists the features that
        show it, and `groups` is the number of distinct rows, keys, runs or times.
        """
        names = self._model.feature_names
        rows = [
            (found["type"], [names[index] for index in found["features"]], found["groups"])
            for found in self._model.dependences
        ]
        return pl.DataFrame(rows, _SCHEMA, orient="row")
