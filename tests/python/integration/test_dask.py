"""Distributed fits and predictions, on a local cluster of worker processes on loopback."""

import os
import time
from functools import cache

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from sklearn.base import clone, is_classifier
from sklearn.metrics import log_loss

import densewood as dw
from support.estimators import (
    ALL_CASES,
    assert_bitwise_equal,
    get_fitted_model,
    make_mixed_data,
    parametrize_cases,
    predict_all,
)
from support.monotonic import (
    CONSTRAINTS,
    OUTCOMES,
    assert_is_monotonic,
    compute_signal,
    make_features,
)

pytestmark = pytest.mark.xdist_group("dask")

#: Small enough that every stage runs, and that most rows only contribute to leaf counts.
SAMPLE_OPTIONS = {"sample_rows": 4_000}
FORESTS = {
    "regressor": dw.PartitionForestRegressor(n_estimators=12),
    "honest regressor": dw.PartitionForestRegressor(n_estimators=12, honest=True),
    "classifier": dw.PartitionForestClassifier(n_estimators=12),
    "honest forest": dw.HonestForestRegressor(n_estimators=24),
}
parametrize_forests = pytest.mark.parametrize("name", FORESTS)


@pytest.fixture(scope="module")
def cluster():
    settings = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, scheduler_port=0, **settings) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    """Without this fixture, a test's tasks run on threads of the test process."""
    with Client(cluster) as client:
        yield client


def make_data(row_count=12_000, seed=0, name="regressor"):
    rng = np.random.default_rng(seed)
    size, town = rng.uniform(size=row_count), rng.choice(["a", "b", "c"], row_count)
    y = 3 * size + 2 * (town == "c") + (0.3 + size) * rng.normal(size=row_count)
    y = np.array(["low", "middle", "top"])[np.digitize(y, [1, 3])] if name == "classifier" else y
    return pd.DataFrame(
        {"size": size, "town": town, "noise": rng.normal(size=row_count), "price": y}
    )


def to_dask(frame, partition_count=5):
    return dd.from_pandas(frame.reset_index(drop=True), npartitions=partition_count)


def fit_distributed(name, frame, **options):
    return dw.dask.fit(clone(FORESTS[name]), frame, "price", **{**SAMPLE_OPTIONS, **options})


@cache
def fit_synchronously(name):
    with dask.config.set(scheduler="synchronous"):
        return fit_distributed(name, to_dask(make_data(name=name)))


def compute_test_loss(model, name):
    test_data = make_data(4_000, 1, name)
    if is_classifier(model):
        return log_loss(test_data["price"], model.predict_proba(test_data))
    if hasattr(model, "predict_distribution"):
        return model.predict_distribution(test_data).crps(test_data["price"].to_numpy()).mean()
    return np.mean((model.predict(test_data) - test_data["price"]) ** 2)


X_TEST = make_data(300, 2).drop(columns="price")


@parametrize_forests
def test_sorted_and_empty_partitions_match_in_memory_accuracy(client, name, tmp_path):
    data = make_data(name=name)
    in_memory = clone(FORESTS[name]).fit(data.drop(columns="price"), data["price"])
    for order in (["price"], ["town", "size"]):
        directory, sorted_data = tmp_path / order[0], data.sort_values(order)
        directory.mkdir()
        for index, (start, end) in enumerate([(0, 0), (0, 3000), (3000, 3000), (3000, 12_000)]):
            partition = sorted_data[start:end].astype({"town": "string"})
            partition.astype({"price": "string"} if name == "classifier" else {}).to_parquet(
                directory / f"{index}.parquet", index=False
            )
        assert compute_test_loss(
            fit_distributed(name, dd.read_parquet(directory)), name
        ) < 1.03 * compute_test_loss(in_memory, name)


@parametrize_forests
def test_cluster_fit_is_bitwise_identical_to_synchronous_fit(client, name, tmp_path):
    expected = fit_synchronously(name)
    fit_distributed(name, to_dask(make_data(name=name))).save(tmp_path / "model.dw")
    actual = dw.load(tmp_path / "model.dw")
    assert_bitwise_equal(predict_all(actual, X_TEST), predict_all(expected, X_TEST))
    assert actual.feature_names_in_.tolist() == ["size", "town", "noise"]


def test_worker_exit_during_fit_does_not_change_model(client, tmp_path):
    expected, read_log = fit_synchronously("regressor"), tmp_path / "reads"

    def read_partition(partition, partition_info=None):
        """Exit the worker in the last pass, when the shared state and trees are on the workers."""
        if partition_info["number"] == 2:
            with read_log.open("a") as log:
                log.write("x")
            if read_log.read_text() == "xxxx":
                os._exit(1)
        return partition

    frame = to_dask(make_data())
    actual = fit_distributed("regressor", frame.map_partitions(read_partition, meta=frame._meta))
    assert len(read_log.read_text()) > 4
    assert_bitwise_equal(predict_all(actual, X_TEST), predict_all(expected, X_TEST))
    client.wait_for_workers(2, timeout=120)


@parametrize_forests
def test_small_dataset_gets_in_memory_fit(name):
    data = make_data(600, name=name)
    expected = clone(FORESTS[name]).fit(data.drop(columns="price"), data["price"])
    assert_bitwise_equal(
        predict_all(fit_distributed(name, to_dask(data)), X_TEST), predict_all(expected, X_TEST)
    )


def test_honest_leaves_use_rows_beyond_sample_and_have_valid_standard_errors():
    noise = make_data(40_000).assign(price=np.random.default_rng(5).normal(size=40_000))
    model = dw.dask.fit(dw.HonestForestRegressor(), to_dask(noise), "price", sample_rows=1_000)
    means, std_errors = model.predict(X_TEST, return_std=True)
    assert np.mean(np.abs(means) < 1.96 * std_errors) > 0.9
    assert std_errors.mean() < 0.03


def test_mean_of_zero_inflated_outcome_is_unbiased_in_forest_mixture():
    rng, frame = np.random.default_rng(0), make_data(24_000)
    frame["price"] = (rng.random(24_000) < 0.1) * rng.lognormal(3, 1, 24_000)
    model = fit_distributed("regressor", to_dask(frame), sample_rows=12_000)
    assert model.predict(X_TEST).mean() == pytest.approx(frame["price"].mean(), rel=0.15)


def test_groups_that_span_partitions_count_once():
    rng = np.random.default_rng(6)
    effects = rng.normal(size=100)
    frame = make_data().assign(shop=np.arange(12_000) % 100)
    frame = frame.assign(price=effects[frame["shop"]], shop=frame["shop"].astype(str))
    std_errors = fit_distributed("honest forest", to_dask(frame), groups="shop").predict(
        X_TEST, return_std=True
    )[1]
    assert np.median(std_errors) == pytest.approx(effects.std() / 10, rel=0.5)
    assert fit_distributed("regressor", to_dask(frame), groups="shop").n_features_in_ == 3


@pytest.mark.parametrize("name", ["regressor", "honest forest"])
def test_weights_have_one_scale_across_partitions_and_zero_drops_rows(name):
    frame = make_data().assign(price=np.repeat([0.0, 1.0], 6_000), w=np.repeat([1e-5, 3e-5], 6_000))
    model = fit_distributed(name, to_dask(frame, 2), sample_weight="w")
    assert model.predict(X_TEST).mean() == pytest.approx(0.75, abs=0.03)
    padded = pd.concat([frame[:6_000].assign(w=0.0, price=np.nan), frame])
    padded_model = fit_distributed(name, to_dask(padded, 3), sample_weight="w")
    assert_bitwise_equal(predict_all(padded_model, X_TEST), predict_all(model, X_TEST))


def test_classes_and_categories_of_single_partition_are_included():
    frame = (
        make_data(name="classifier")
        .assign(town=lambda data: data["town"].map(ord))
        .sort_values("town")
    )
    frame.iloc[-1, -1] = "unique"
    partitions = [partition.astype({"town": "category"}) for _, partition in frame.groupby("town")]
    model = fit_distributed("classifier", dd.from_map(lambda index: partitions[index], range(3)))
    assert model.classes_.tolist() == ["low", "middle", "top", "unique"]
    top_probabilities = model.predict_proba(X_TEST.assign(town=ord("c")))[:, 2]
    assert (
        top_probabilities.mean()
        > 0.3 + model.predict_proba(X_TEST.assign(town=ord("a")))[:, 2].mean()
    )


def test_invalid_request_raises_error_with_cause():
    frame, forest = to_dask(make_data(2_000), 2), dw.PartitionForestRegressor()
    with pytest.raises(TypeError, match="PartitionForestClassifier, HonestForestRegressor"):
        dw.dask.fit(dw.BoostingRegressor(), frame, "price")
    with_missing = to_dask(
        make_data(2_000).assign(price=np.where(np.arange(2_000) == 1_017, np.nan, 1)), 2
    )
    shuffled = frame.map_partitions(lambda partition: partition.sample(frac=1), meta=frame._meta)
    for model, data, target, message in [
        (forest, frame, "cost", "target must name"),
        (forest, frame, ["price", "size"], "one outcome"),
        (forest, frame[frame["size"] < 0], "price", "no rows"),
        (forest, with_missing, "price", "partition 1, price has 1 missing .* row 17"),
        (forest, shuffled, "price", "same order"),
        (dw.PartitionForestRegressor(oob_score=True), frame, "price", "oob_score"),
        (dw.HonestForestRegressor(n_estimators=0), frame, "price", "n_estimators"),
    ]:
        with pytest.raises(ValueError, match=message):
            dw.dask.fit(model, data, target, sample_rows=1_000)
        assert not hasattr(model, "n_features_in_")
    with pytest.raises(ValueError, match="no quantiles"):
        dw.dask.predict_frame(fit_synchronously("honest forest"), frame, [0.5])


@parametrize_cases(ALL_CASES)
def test_every_estimator_predicts_lazily_by_partition(client, case):
    model, X = get_fitted_model(case), make_mixed_data(seed=3)[0].to_pandas()
    frame = dd.from_pandas(X.assign(unread=range(300)).set_axis(X.index + 7), npartitions=3)
    lazy = dw.dask.predict_frame(model, frame[frame["unread"] >= 100])
    result = lazy.compute()
    assert (lazy.npartitions, list(lazy.columns)) == (3, list(result.columns))
    assert result.index.tolist() == list(range(107, 307))
    predictions = result.iloc[:, -1 if is_classifier(model) else 0]
    np.testing.assert_allclose(predictions, predict_all(model, X[100:])[:, 0], rtol=0, atol=1e-12)


class UnpickleLogger(dw.PartitionForestRegressor):
    """Appends to `log_path` the PID of each process that unpickles it."""

    def __setstate__(self, state):
        with open(state["log_path"], "a") as log:
            print(os.getpid(), file=log)
        super().__setstate__(state)


def test_model_is_sent_to_each_worker_once(client, tmp_path):
    model, log_path = (
        UnpickleLogger(n_estimators=4).fit(X_TEST, X_TEST["size"]),
        tmp_path / "unpickled.log",
    )
    model.log_path = str(log_path)
    # On a busy machine, the memory manager drops a replica between two partitions.
    client.amm.stop()
    frame = to_dask(X_TEST, 30).map_partitions(lambda partition: time.sleep(0.01) or partition)
    actual = dw.dask.predict_frame(model, frame, [0.1, 0.9]).compute()
    expected = model.predict_frame(X_TEST, [0.1, 0.9]).to_pandas()
    pd.testing.assert_frame_equal(actual, expected)
    logged_pids = log_path.read_text().split()
    counts = [logged_pids.count(str(pid)) for pid in client.run(os.getpid).values()]
    assert max(counts) == 1


@pytest.mark.parametrize("sample_rows", [1_000, 10_000], ids=["distributed", "in memory"])
def test_object_dates_text_and_ordered_levels_give_model_of_typed_frame(sample_rows):
    rng = np.random.default_rng(0)
    days, ranks = rng.integers(0, 9000, 2000), rng.integers(0, 5, 2000)
    size = np.where(np.arange(2000) == 1990, np.nan, rng.random(2000))
    y = days / 3000 + ranks + rng.normal(size=2000)
    typed = pd.DataFrame({"day": pd.to_datetime(days, unit="D"), "size": size, "grade": ranks})
    raw = pd.DataFrame(
        {
            "day": typed["day"].dt.date,
            "size": typed["size"].astype(object).fillna("n/a"),
            "grade": pd.Categorical.from_codes(ranks, list("zebra"), ordered=True),
        }
    )
    predictions = []
    for X in (raw, typed):
        model = dw.HonestForestRegressor(n_estimators=8)
        frame = dd.from_pandas(X.assign(y=y), npartitions=3)
        dw.dask.fit(model, frame, "y", sample_rows=sample_rows)
        predictions += [model.predict(X), dw.dask.predict_frame(model, frame)["y_mean"].compute()]
    for actual in predictions[:-1]:
        assert_bitwise_equal(np.asarray(actual), predictions[-1].to_numpy())


@pytest.mark.parametrize("name", ["regressor", "honest regressor", "classifier"])
def test_monotonic_constraints_hold(name):
    rng = np.random.default_rng(0)
    X = make_features(6_000, rng)
    y = OUTCOMES["censored at both ends"](compute_signal(X, ripple=0.4), rng)
    frame = X.to_pandas().assign(y=y > 0 if name == "classifier" else y)
    model = clone(FORESTS[name]).set_params(monotonic_cst=CONSTRAINTS)
    with dask.config.set(scheduler="synchronous"):
        dw.dask.fit(model, to_dask(frame), "y", **SAMPLE_OPTIONS)
    assert_is_monotonic(model, X[:5])
