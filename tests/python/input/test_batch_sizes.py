"""The size of a batch selects how rows are binned and trees traversed, but not the predictions."""

import numpy as np
import pytest

import densewood as dw

ROW_COUNT, COLUMN_COUNT = 700, 90


@pytest.fixture(scope="module")
def wide_table():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2 * ROW_COUNT, COLUMN_COUNT))
    X[:, 1] = rng.integers(9, size=len(X))
    y = X[:, 0] + X[:, 1] % 3 + np.sign(X[:, -1]) + 0.1 * rng.normal(size=len(X))
    X[:, ::2][rng.random((len(X), COLUMN_COUNT // 2)) < 0.05] = np.nan
    return X[:ROW_COUNT], y[:ROW_COUNT], X[ROW_COUNT:]


@pytest.mark.parametrize("column_count", [3, COLUMN_COUNT])
@pytest.mark.parametrize(
    "model",
    [dw.BoostingRegressor(n_estimators=30), dw.PartitionTreeRegressor(max_leaves=20)],
    ids=["boosting", "tree"],
)
def test_single_rows_match_a_batch(wide_table, model, column_count):
    X, y, X_new = wide_table
    model.set_params(categorical_features=[1]).fit(X[:, :column_count], y)
    rows = X_new[:, :column_count]
    expected = [model.predict(row[np.newaxis])[0] for row in rows[::9]]
    np.testing.assert_array_equal(model.predict(rows)[::9], expected)


def test_a_small_tree_reads_every_column_that_it_splits_on(wide_table):
    X, y, X_new = wide_table
    tree = dw.PartitionTreeRegressor(max_leaves=20).fit(X, y)
    for column in (0, 1, COLUMN_COUNT - 1):
        shuffled = X_new.copy()
        shuffled[:, column] = shuffled[::-1, column]
        assert np.std(tree.predict(shuffled) - tree.predict(X_new)) > 0.1
