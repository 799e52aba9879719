"""The skpro adapter passes skpro's checks, and returns the forest's own predictions."""

import pickle

import numpy as np
import pandas as pd
import pytest
from skpro.metrics import CRPS, LogLoss
from skpro.utils import check_estimator

import densewood as dw


@pytest.mark.parametrize("name", dw.skpro.__all__)
def test_skpro_checks_pass(name):
    check_estimator(getattr(dw.skpro, name), raise_exceptions=True, verbose=False)


def test_censoring_indicator_recovers_the_uncensored_median():
    times, limits = np.random.default_rng(0).exponential(size=(2, 3000))
    X, y = pd.DataFrame({"size": np.zeros(3000)}), pd.DataFrame({"time": np.minimum(times, limits)})
    regressor = dw.skpro.PartitionForestRegressor(preset="fast")
    regressor.fit(X, y, C=pd.DataFrame({"time": (limits < times).astype(int)}))
    assert regressor.predict_quantiles(X[:1], 0.5).squeeze() == pytest.approx(np.log(2), rel=0.1)
    with pytest.raises(ValueError, match="C has 3000 non-binary"):
        regressor.fit(X, y, C=y)


def test_adapter_matches_forest():
    rng = np.random.default_rng(0)
    index = rng.permutation(300)
    X = pd.DataFrame({"size": rng.uniform(size=300), "town": rng.choice(["a", "b"], 300)}, index)
    X["town"] = X["town"].astype("category")
    y = pd.DataFrame({"cost": rng.gamma(2, X["size"]) * (rng.random(300) < 0.7)}, index)
    adapter = pickle.loads(
        pickle.dumps(dw.skpro.PartitionForestRegressor(n_estimators=5).fit(X, y))
    )
    forest = dw.PartitionForestRegressor(n_estimators=5)
    expected, predicted = forest.fit(X, y).predict_distribution(X), adapter.predict_proba(X)
    assert adapter.get_params() == forest.get_params()
    np.testing.assert_allclose(adapter.predict_interval(X, 0.8), expected.interval(0.8))
    np.testing.assert_allclose(adapter.predict_var(X)["cost"], expected.var())
    assert CRPS()(y, predicted) == pytest.approx(dw.metrics.crps(y, expected))
    assert LogLoss()(y, predicted) == pytest.approx(dw.metrics.log_loss(y, expected))
    assert predicted.at[index[3], "cost"].ppf(0.9) == expected[3].ppf(0.9)
    np.testing.assert_array_equal(predicted.cdf(y[::-1])["cost"], expected.cdf(y)[::-1])
