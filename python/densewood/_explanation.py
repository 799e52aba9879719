"""`Explanation`: the Shapley values of some rows, with their conversions and plots."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from densewood._pickling import add_state_version, set_public_module, split_state_version

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@set_public_module("densewood")
class Explanation:
    """How much each column moves each prediction away from the background's mean prediction.

    A model's `explain` method returns it. `base_value + values.sum(axis=1)` equals `predictions`.

    Attributes
    ----------
    values : ndarray of shape (rows, features)
        The interventional Shapley values.
    base_value : float
        The mean of the explained output over the background rows.
    predictions : ndarray of shape (rows,)
        The explained output of each row.
    feature_names : list of str
        The model's columns, in training order.
    data : polars.DataFrame
        A copy of those columns of the explained rows.
    output_name : str
        The explained output, such as `"mean"` or `"q0.9"`.

    Examples
    --------
    >>> import densewood as dw, polars as pl
    >>> X = pl.DataFrame({"rooms": [1, 1, 3, 3] * 20, "garden": [0, 1, 0, 1] * 20})
    >>> model = dw.BoostingRegressor().fit(X, 100 * X["rooms"] + 40 * X["garden"])
    >>> explanation = model.explain(X.head(1), background=X)
    >>> round(explanation.base_value), explanation.values.round()
    (220, array([[-100.,  -20.]]))
    """

    def __init__(
        self,
        values: np.ndarray,
        base_value: float,
        predictions: np.ndarray,
        data: pl.DataFrame,
        output_name: str,
    ) -> None:
        self.values = values
        self.base_value = base_value
        self.predictions = predictions
        self.data = data
        self.output_name = output_name

    @property
    def feature_names(self) -> list[str]:
        return self.data.columns

    def to_frame(self) -> pl.DataFrame:
        """Return `values` as a Polars frame with a column for each feature."""
        return pl.DataFrame(dict(zip(self.feature_names, self.values.T.copy(), strict=True)))

    def to_shap(self) -> Any:
        """Return a `shap.Explanation`, for the plots of the shap package.

        Its `data` is numeric, with codes for strings; `display_data` has the strings and times.
        """
        try:
            import shap
        except ImportError as error:
            raise ImportError("to_shap needs the shap package; install it with pip") from error
        numbers = np.column_stack([encode_as_floats(column) for column in self.data])
        display_data = numbers.astype(object)
        for index, column in enumerate(self.data):
            if not column.dtype.is_numeric():
                display_data[:, index] = format_feature_values(column)
        return shap.Explanation(
            self.values.copy(),
            base_values=np.full(len(self), self.base_value),
            data=numbers,
            display_data=display_data,
            feature_names=self.feature_names,
        )

    def plot(self, row: int | None = None, *, top: int = 12, ax: Axes | None = None) -> Axes:
        """Draw a waterfall for one `row`, or else a beeswarm; see `densewood.plot.explanation`."""
        from densewood import plot

        return plot.explanation(self, row, top=top, ax=ax)

    def __len__(self) -> int:
        return len(self.predictions)

    def __repr__(self) -> str:
        return (
            f"Explanation(output={self.output_name!r}, rows={len(self)}, "
            f"features={self.data.width}, base_value={self.base_value:.6g})"
        )

    def __getstate__(self) -> dict[str, Any]:
        return add_state_version(vars(self))

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(split_state_version(state)[1])


def encode_as_floats(column: pl.Series) -> np.ndarray:
    """Return numbers in the order of the values: ranks for strings, and NaN where missing."""
    if column.dtype == pl.String:
        column = column.rank("dense") - 1
    return column.to_physical().cast(pl.Float64).to_numpy()


def format_feature_values(column: pl.Series) -> list[str]:
    """Return each value of `column` as short text."""

    def format_value(value: Any) -> str:
        if value is None:
            return "missing"
        return f"{value:.6g}" if isinstance(value, float) else str(value)

    return list(map(format_value, column))
