"""A distributed fit obeys each option of a forest, and finds entities, as a fit in memory does."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import densewood as dw


def fit_distributed(model, frame, sample_rows=8000):
    with dask.config.set(scheduler="synchronous"):
        return dw.dask.fit(
            model, dd.from_pandas(frame, npartitions=3), "y", sample_rows=sample_rows
        )


def draw_policies(rng, row_count=12_000):
    columns = {"x": (0, 1), "years": (0.1, 1), "tariff": (0.5, 2)}
    return pd.DataFrame({name: rng.uniform(*ends, row_count) for name, ends in columns.items()})


OUTCOMES = {
    "counts": lambda rng, mean: rng.poisson(mean),
    "amounts with zeros": lambda rng, mean: rng.gamma(2 * rng.poisson(mean), 0.5),
    "signed": lambda rng, mean: rng.normal(mean),
}


@pytest.mark.parametrize("outcome", OUTCOMES)
@pytest.mark.parametrize(
    "params",
    [
        {"exposure": "years"},
        {"offset": "tariff", "honest": True},
        {"exposure": "years", "offset": "tariff", "monotonic_cst": {"x": 1}},
    ],
    ids="-".join,
)
def test_exposure_and_offset_give_the_true_distribution(params, outcome):
    def compute_means(X):
        rate = 0.5 + X["x"] + (X["tariff"] if "offset" in params else 0)
        return (rate * (X["years"] if "exposure" in params else 1)).to_numpy()

    rng = np.random.default_rng(0)
    X, X_new = draw_policies(rng), draw_policies(rng, 2000)
    y, y_new = (OUTCOMES[outcome](rng, compute_means(rows)) for rows in (X, X_new))
    model = fit_distributed(dw.PartitionForestRegressor(n_estimators=6, **params), X.assign(y=y))
    predicted = model.predict_distribution(X_new)
    assert np.mean(np.abs(predicted.mean() / compute_means(X_new) - 1)) < 0.1
    levels = predicted.pit(y_new, random_state=0)
    assert np.mean(np.abs(levels - 0.5) < 0.4) == pytest.approx(0.8, abs=0.04)
    if "exposure" in params:
        doubled = model.predict(X_new.assign(years=2 * X_new["years"]))
        np.testing.assert_allclose(doubled, 2 * predicted.mean(), rtol=1e-6)
    if "offset" in params:
        change = model.predict(X_new.assign(tariff=X_new["tariff"] + 1)) - predicted.mean()
        np.testing.assert_allclose(change, X_new["years"] if "exposure" in params else 1, rtol=1e-6)


@pytest.mark.parametrize("dependence", ["key", "runs"])
def test_honest_forest_counts_each_entity_once(dependence):
    rng, entity = np.random.default_rng(1), np.arange(12_000) // 60
    x = rng.random((200, 2))[entity]
    y = rng.normal(size=200)[entity] + 0.3 * rng.normal(size=12_000)
    if dependence == "runs":
        x += 0.001 * rng.normal(size=x.shape)
    frame = pd.DataFrame(x, columns=["a", "entity"]).assign(y=y)
    if dependence == "key":
        frame = frame.sample(frac=1, random_state=0, ignore_index=True)
    model = fit_distributed(dw.HonestForestRegressor(n_estimators=96), frame)
    X_new = pd.DataFrame(rng.random((500, 2)), columns=["a", "entity"])
    means, std_errors = model.predict(X_new, return_std=True)
    # The true mean is 0 everywhere.
    assert np.mean(np.abs(means) < 1.96 * std_errors) > 0.85


def test_censored_outcome_raises_error_that_names_it():
    frame = dd.from_pandas(draw_policies(np.random.default_rng(2), 50), npartitions=2)
    with pytest.raises(ValueError, match="target.*censored"):
        dw.dask.fit(dw.PartitionForestRegressor(), frame, dw.make_censored(np.ones(50), np.inf))


@pytest.mark.parametrize("estimator", [dw.PartitionForestRegressor, dw.PartitionForestClassifier])
def test_preset_sets_the_tree_count_and_keeps_the_signal(estimator):
    rng, tree_counts = np.random.default_rng(3), []
    X = draw_policies(rng, 1500)
    y = 4 * X["x"] + rng.normal(size=len(X))
    is_regressor = estimator is dw.PartitionForestRegressor
    frame = X.assign(y=y if is_regressor else y > 2)
    for preset in ("fast", "default", "accurate"):
        model = fit_distributed(estimator(preset=preset), frame, sample_rows=1000)
        assert model.score(X, frame["y"]) > (0.5 if is_regressor else 0.75)
        tree_counts.append(model.choices_["trees"].sum())
    assert tree_counts[0] < tree_counts[1] < tree_counts[2]
