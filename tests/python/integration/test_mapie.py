"""MAPIE accepts a fitted model, whatever the types of its columns."""

import numpy as np
import pandas as pd
import pytest
from mapie.classification import SplitConformalClassifier
from mapie.regression import SplitConformalRegressor

import densewood as dw

pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names")

RNG = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "years": RNG.uniform(0.2, 1, 900),
        "tariff": RNG.uniform(1, 2, 900),
        "town": RNG.choice(["a", "b"], 900),
        "start": pd.Timestamp("2020") + pd.to_timedelta(RNG.integers(0, 9, 900), "D"),
    }
)
Y = X["years"] * RNG.gamma(3, np.where(X["town"] == "a", 1, 2))


@pytest.mark.parametrize("columns", [["years", "tariff"], list(X)])
@pytest.mark.parametrize(
    "model",
    [
        dw.PartitionForestRegressor(n_estimators=5, exposure="years", offset="tariff"),
        dw.PartitionTreeRegressor(),
        dw.BoostingRegressor(loss="poisson", exposure="years", n_estimators=10),
        dw.HonestForestRegressor(n_estimators=8),
    ],
)
def test_prefit_regressor_is_conformalized(model, columns):
    features = X[columns]
    conformal = SplitConformalRegressor(model.fit(features[:300], Y[:300]), prefit=True)
    conformal.conformalize(features[300:600], Y[300:600])
    low, high = conformal.predict_interval(features[600:])[1][:, :, 0].T
    assert np.mean((low <= Y[600:]) & (Y[600:] <= high)) == pytest.approx(0.9, abs=0.07)


def test_prefit_classifier_is_conformalized():
    labels = (Y.median() < Y).astype(int)
    model = dw.BoostingClassifier(n_estimators=10).fit(X[:300], labels[:300])
    conformal = SplitConformalClassifier(model, prefit=True).conformalize(X[300:], labels[300:])
    assert conformal.predict_set(X[:5])[1].shape == (5, 2, 1)


def test_other_invalid_rows_are_still_rejected():
    model = dw.PartitionTreeRegressor(exposure="years").fit(X, Y)
    assert model.predict(np.zeros((1, 4))) == pytest.approx(0, abs=1e-12)
    for rows in (np.zeros((2, 4)), np.ones((1, 4))):
        with pytest.raises(ValueError, match=r"town|years"):
            model.predict(rows)
