"""A tree lists class labels of any type in `leaves()`, as `predict_frame` returns them."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

import densewood as dw

CODES = np.arange(90) % 3
X = pl.DataFrame({"x": CODES})
DAYS = np.array(["2020-01-01", "2020-01-02", "2020-01-03"], "datetime64[D]")
LABELS = {
    "strings": ["a", "b", "c"],
    "intervals": pd.cut([1, 7, 12], [0, 5, 10, 15]),
    "periods": pd.period_range("2020-01", periods=3, freq="M"),
    "mixed_types": pd.Categorical([1, "two", 3.5]),
    "tuples": pd.Categorical(pd.Index([(1, 2), (1, 3), (2, 1)], tupleize_cols=False)),
    "decimals": [Decimal(1), Decimal(2), Decimal(3)],
    "large_integers": np.array([1, 2, 2**63 + 1], np.uint64),
    "dates": [datetime.date(2020, 1, day) for day in (1, 2, 3)],
    "seconds": DAYS.astype("datetime64[s]"),
    "nanoseconds": DAYS.astype("datetime64[ns]"),
    "time_zone": pd.date_range("2020-01-01", periods=3, tz="Europe/Paris"),
    "durations": (DAYS - DAYS[0]).astype("timedelta64[s]"),
}


@pytest.mark.parametrize("labels", LABELS.values(), ids=LABELS)
def test_leaves_list_the_labels_of_predict_frame(labels):
    y = pd.Series(labels).take(CODES).reset_index(drop=True)
    tree = dw.PartitionTreeClassifier().fit(X, y)
    leaves, modes = tree.leaves(), tree.predict_frame(X[:3])["y_mode"]
    assert modes.n_unique() == 3
    for code, mode in enumerate(modes):
        matching = leaves.filter(pl.col("x_low") < code, pl.col("x_high") >= code)
        assert matching.sort("density")["classes"][-1].to_list() == [mode]


@pytest.mark.parametrize("name", ["intervals", "mixed_types"])
def test_joint_tree_lists_labels_without_a_polars_dtype_as_strings(name):
    y = pd.DataFrame({"size": np.arange(90.0), "label": LABELS[name].take(CODES)})
    leaves = dw.PartitionTreeRegressor().fit(X, y).leaves()
    listed = {label for labels in leaves["label_classes"] for label in labels}
    assert listed == set(map(str, LABELS[name]))
