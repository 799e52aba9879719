"""`make_censored`, the formats of a censored y, and the calls that must reject one."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure

import densewood as dw
from support.censoring import create_survival_array, generate_lifetimes

X, TIMES, Y = generate_lifetimes(80)
SURVIVAL_ARRAY = create_survival_array(np.isfinite(Y["upper"]), Y["lower"])


@pytest.mark.parametrize("convert", [np.array, list, pl.Series, pd.Series])
def test_columns_of_any_library_and_scalars_make_the_same_array(convert):
    y = dw.make_censored(convert([1, 2]), convert([1.0, np.inf]), entry=0.5)
    assert y.dtype.names == ("lower", "upper", "entry")
    assert y.tolist() == [(1, 1, 0.5), (2, np.inf, 0.5)]


def test_every_format_gives_the_same_fit():
    def predict(y):
        return dw.PartitionTreeRegressor().fit(X, y).predict(X)

    expected = predict(Y)
    for y in (pl.DataFrame(Y).to_struct(), Y.view(np.recarray), np.repeat(Y, 2)[::2]):
        np.testing.assert_array_equal(predict(y), expected)
    np.testing.assert_allclose(predict(SURVIVAL_ARRAY), expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ((3, 2, 0), "lower end must not be above"),
        ((2, 2, 3), "entry must not be above"),
        ((2, np.inf, 3), "entry must not be above"),
        ((np.nan, 2, 0), "NaN"),
        ((1, 2, np.nan), "NaN"),
        ((np.inf, np.inf, 0), "must be finite"),
        ((1, 1e200, 0), "rescale"),
    ],
)
def test_an_invalid_row_is_named(row, message):
    y = Y.copy()
    y[7] = row
    with pytest.raises(ValueError, match=f"at row 7; .*{message}"):
        dw.make_censored(y["lower"], y["upper"], y["entry"])
    with pytest.raises(ValueError, match=f"at row 7; .*{message}"):
        dw.PartitionTreeRegressor().fit(X, y)


def test_lengths_and_pandas_indexes_must_match():
    with pytest.raises(ValueError, match="lengths {'lower': 2, 'upper': 1}"):
        dw.make_censored([1, 2], [3])
    with pytest.raises(ValueError, match="same labels in different orders"):
        dw.make_censored(pd.Series([1, 2]), pd.Series([3, 4], [1, 0]))
    with pytest.raises(ValueError, match="y has 79 rows, but X has 80"):
        dw.PartitionTreeRegressor().fit(X, Y[1:])


@pytest.mark.parametrize("model", [dw.PartitionForestRegressor(), dw.BoostingRegressor(loss="aft")])
@pytest.mark.parametrize(("side", "ends"), [("right", (TIMES, np.inf)), ("left", (-np.inf, TIMES))])
def test_a_fit_requires_an_informative_row(model, side, ends):
    with pytest.raises(ValueError, match=f"no informative row: all 80 rows are {side}-.*row 0"):
        model.fit(X, dw.make_censored(*ends))


def list_refusing_calls():
    """Return, by name, each call of a y that cannot be censored."""
    treated = np.column_stack([X, np.arange(80) % 2])
    forest = dw.PartitionForestRegressor(n_estimators=4).fit(X, TIMES)
    predicted = forest.predict_distribution(X)
    joint = dw.PartitionTreeRegressor().fit(X, X[:, :2])
    classifier = dw.PartitionTreeClassifier().fit(X, TIMES > 2)
    honest, causal = dw.HonestTreeRegressor().fit(X, TIMES), dw.CausalTree(treatment=3)
    booster, metrics = dw.BoostingRegressor(n_estimators=2), dw.metrics
    return {
        "classifier": lambda y: dw.PartitionForestClassifier().fit(X, y),
        "classifier score": lambda y: classifier.score(X, y),
        "classifier scorer": lambda y: metrics.neg_log_loss_scorer(classifier, X, y),
        "boosting classifier": lambda y: dw.BoostingClassifier().fit(X, y),
        "boosting": lambda y: booster.fit(X, y),
        "boosting validation": lambda y: booster.fit(X, TIMES, X_val=X, y_val=y),
        "boosting score": lambda y: booster.fit(X, TIMES).score(X, y),
        "loss": lambda y: dw.losses.Gamma().loss(y, 0.0),
        "leaf update": lambda y: dw.leaf_update("huber", y, 0.0),
        "honest": lambda y: dw.HonestForestRegressor().fit(X, y),
        "honest score": lambda y: honest.score(X, y),
        "honest reestimate": lambda y: honest.reestimate(X, y),
        "causal": lambda y: causal.fit(treated, y),
        "calibrate": lambda y: forest.calibrate(X, y),
        "reestimate": lambda y: forest.reestimate(X, y),
        "joint reestimate": lambda y: joint.reestimate(X, y),
        "joint score": lambda y: joint.score(X, y),
        "joint logpdf": lambda y: joint.predict_distribution(X).logpdf(y),
        "joint log loss": lambda y: metrics.log_loss(y, joint.predict_distribution(X)),
        "energy score": lambda y: metrics.energy_score(y, joint.predict_distribution(X)),
        "logpdf": predicted.logpdf,
        "crps": lambda y: metrics.crps(y, predicted),
        "crps scorer": lambda y: metrics.neg_crps_scorer(forest, X, y),
        "pinball": lambda y: metrics.pinball_loss(y, predicted, 0.5),
        "coverage": lambda y: metrics.coverage(y, predicted),
        "pit plot": lambda y: dw.plot.pit(predicted, y, ax=Figure().subplots()),
        "lift plot": lambda y: dw.plot.lift(predicted, y, ax=Figure().subplots()),
        "skpro": lambda y: dw.skpro.PartitionForestRegressor().fit(pd.DataFrame(X), y),
    }


@pytest.mark.parametrize("y", [Y, SURVIVAL_ARRAY], ids=["make_censored", "scikit-survival"])
def test_other_calls_reject_a_censored_outcome(y):
    for name, call in list_refusing_calls().items():
        with pytest.raises((ValueError, TypeError)) as error:
            call(y)
        assert "censored" in str(error.value), name
