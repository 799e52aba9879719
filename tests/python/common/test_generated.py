"""Generated data and parameters: each fit gives valid predictions or a descriptive error.

DENSEWOOD_CASES sets the number of cases for each estimator, and DENSEWOOD_SEED sets the seed.
"""

import os
import pickle

import numpy as np
import polars as pl
from hypothesis import HealthCheck, event, given, seed, settings
from hypothesis import strategies as st
from sklearn.base import is_classifier

import densewood as dw
from support.estimators import ALL_CASES, parametrize_cases

LEVELS = [1e-9, 0.05, 0.5, 0.95, 1 - 1e-9]
EXTREMES = [0.0, -0.0, 5e-324, 1e-300, 1e-17, 1.0, -1.0, 2.0**53, 1e100, -1e149]
VALUE_GENERATORS = {
    "normal": lambda rng, row_count: rng.normal(size=row_count),
    "skewed": lambda rng, row_count: rng.lognormal(0, 3, row_count),
    "heavy-tailed": lambda rng, row_count: rng.standard_cauchy(row_count) ** 3,
    "counts": lambda rng, row_count: rng.poisson(2, row_count).astype(float),
    "zeros": lambda rng, row_count: rng.normal(size=row_count).clip(0),
    "three values": lambda rng, row_count: rng.choice([-0.5, 0.25, 7.0], row_count),
    "constant": lambda rng, row_count: np.ones(row_count),
    "one nonzero": lambda rng, row_count: np.eye(1, row_count)[0],
    "adjacent": lambda rng, row_count: 1 + rng.integers(0, 40, row_count) * 2.0**-52,
    "extreme": lambda rng, row_count: rng.choice(EXTREMES, row_count),
}
TYPE_CONVERTERS = {
    "float": lambda values: values,
    "huge": lambda values: values * 1e300,
    "float32": lambda values: values.cast(pl.Float32),
    "integer": lambda values: values.cast(pl.Int64, strict=False),
    "boolean": lambda values: values > 0,
    "string": lambda values: values.cast(pl.String),
    "category": lambda values: values.round(0).cast(pl.String).cast(pl.Categorical),
    "time": lambda values: values.cast(pl.Int64, strict=False).cast(pl.Datetime("ns")),
}
WEIGHT_GENERATORS = {
    "none": lambda rng, row_count: None,
    "integer": lambda rng, row_count: rng.integers(0, 4, row_count) + np.eye(1, row_count)[0],
    "tiny": lambda rng, row_count: rng.uniform(1e-300, 1e-299, row_count),
    "wide range": lambda rng, row_count: 10 ** rng.uniform(-12, 12, row_count),
    "one large": lambda rng, row_count: 1 + 1e6 * np.eye(1, row_count)[0],
}
#: Values across each parameter's range. An estimator draws those that it has.
PARAMETER_VALUES = {
    "n_estimators": [1, 2, 7],
    "max_samples": [1, 0.01, 0.5, None],
    "max_features": [1, 0.01, None],
    "bootstrap": [True],
    "oob_score": [True],
    "max_leaves": [1, 2, 5, 1000],
    "max_depth": [0, 1, 3],
    "min_samples_split": [0, 50],
    "min_samples_xy": [1, 5],
    "min_samples_x": [0, 1, 1e9],
    "min_samples_y": [3],
    "min_samples_leaf": [1, 30],
    "min_gain": [0, 0.1],
    "min_volume_fraction": [0.1, 1],
    "boundaries_expansion_factor": [0, 1e6],
    "max_bins": [2, 3, 1000],
    "max_outcome_bins": [2, 5, 2000],
    "measure": ["length"],
    "smoothing": [0, 1e-12, 1e12],
    "honest": [True],
    "honest_fraction": [0, 0.01, 0.99],
    "center": [True, False, "auto"],
    "outcome": [
        dw.Continuous(),
        dw.Continuous(tails=False),
        dw.Continuous(lower=0, atoms=[0, 1]),
        dw.Continuous(-1, 1),
        dw.Integer(),
        dw.Integer(0, 20, atoms=[0]),
    ],
    "exposure": [0],
    "offset": [0],
    "categorical_features": [[0]],
    "ccp_alpha": [0, 0.1],
    "empty_leaf": ["merge", "parent"],
    "learning_rate": [1e-6, 1.0],
    "l2_regularization": [0, 1e9],
    "subsample": [0.01, 0.5],
    "early_stopping": [True, False],
    "random_state": [0, 2**64 - 1],
}
LOSSES = ["absolute_error", "huber", "poisson", "gamma", dw.losses.Quantile(0.9)]


def sample_from(options):
    return st.sampled_from(list(options))


@st.composite
def generate_values(draw, rng, row_count):
    values = VALUE_GENERATORS[draw(sample_from(VALUE_GENERATORS))](rng, row_count)
    scale, shift = draw(sample_from([(1, 0), (1, 0), (1e-9, 0), (1e12, 0), (1, 1e9), (-1e-200, 0)]))
    return values * scale + shift


@st.composite
def generate_dataset(draw, case):
    row_count = draw(sample_from([1, 2, 3, 5, 12, 40, 150]))
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    y, columns = draw(generate_values(rng, row_count)), {}
    for index in range(draw(st.integers(1, 3))):
        values = pl.Series(y if draw(st.booleans()) else draw(generate_values(rng, row_count)))
        missing = np.flatnonzero(rng.uniform(size=row_count) < draw(sample_from([0, 0, 0.3, 1])))
        columns[f"x{index}"] = TYPE_CONVERTERS[draw(sample_from(TYPE_CONVERTERS))](
            values.clone().scatter(missing, None)
        )
    if case.is_joint:
        other = pl.Series(draw(generate_values(rng, row_count)))
        y = pl.DataFrame(
            {"z": y, "b": TYPE_CONVERTERS[draw(sample_from(["float", "category"]))](other)}
        )
    elif is_classifier(case.make_estimator()):
        y = np.unique(y, return_inverse=True)[1] % draw(sample_from([2, 3, 20]))
    groups = draw(sample_from([None, None, np.arange(row_count) // 3, np.zeros(row_count)]))
    return (
        pl.DataFrame(columns),
        y,
        WEIGHT_GENERATORS[draw(sample_from(WEIGHT_GENERATORS))](rng, row_count),
        groups,
    )


@st.composite
def generate_params(draw, case):
    values = (
        {**PARAMETER_VALUES, "loss": LOSSES}
        if case.name == "BoostingRegressor"
        else PARAMETER_VALUES
    )
    supported = [name for name in values if name in case.make_estimator().get_params()]
    names = draw(st.lists(sample_from(supported), max_size=4, unique=True))
    return {name: draw(sample_from(values[name])) for name in names}


def assert_valid_distribution(dist, y, has_full_support):
    quantiles, segments = dist.quantile(LEVELS), dist.to_frame()
    assert np.isfinite([*quantiles.T, dist.mean(), dist.mode(), dist.crps(y)]).all()
    # Only an unbounded tail, of a sample whose range far exceeds its IQR, has an infinite variance.
    minimum, low, high, maximum = np.quantile(np.asarray(y, float), [0, 0.25, 0.75, 1])
    is_heavy = np.isinf(dist.quantile([0, 1])).any(axis=1) & (maximum - minimum > 10 * (high - low))
    assert (np.isfinite(dist.var()) | is_heavy).all()
    assert (np.diff(quantiles) >= 0).all()
    assert (dist.var() >= 0).all()
    np.testing.assert_allclose(segments.group_by("row").agg(pl.sum("mass"))["mass"], 1, rtol=1e-9)
    np.testing.assert_allclose(dist.cdf(y) + dist.sf(y), 1, rtol=1e-9)
    assert (dist.cdf(np.nextafter(quantiles[:, 2], np.inf)) >= 0.5 - 1e-9).all()
    assert (dist.logpdf(y) < np.inf).all()
    assert not has_full_support or np.isfinite(dist.logpdf(y)).all()
    assert dist.hdr(0.5)["row"].n_unique() == len(dist)


def assert_valid_predictions(model, X, y, params):
    if is_classifier(model):
        probabilities = model.predict_proba(X)
        np.testing.assert_allclose(probabilities.sum(axis=1), 1, rtol=1e-9)
        assert probabilities.min() >= 0
    elif isinstance(y, pl.DataFrame):
        dist = model.predict_distribution(X)
        assert (dist.logpdf(y) < np.inf).all()
        assert np.isfinite(dist.mean()).all()
        assert_valid_distribution(dist.marginal("z"), y["z"], "outcome" not in params)
    elif hasattr(model, "predict_distribution"):
        assert_valid_distribution(model.predict_distribution(X), y, "outcome" not in params)
    else:
        assert np.isfinite(model.predict(X)).all()
    assert np.isfinite(model.feature_importances_).all()


def is_expected_error(error, params):
    """Whether the message of `error` names a limit, or a cause that applies to `params`."""
    causes = {
        "the limit is": True,
        "at least 2": True,
        "declared": "outcome" in params,
        "exposure": "exposure" in params,
        "oob_score": "oob_score" in params,
        "loss": "loss" in params,
    }
    return any(message in str(error) and applies for message, applies in causes.items()) or any(
        name in str(error).replace(" ", "_") for name in params
    )


@parametrize_cases(ALL_CASES)
@seed(int(os.environ.get("DENSEWOOD_SEED", "0")))
@settings(
    max_examples=int(os.environ.get("DENSEWOOD_CASES", "30")),
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
@given(data=st.data())
def test_fit_gives_valid_predictions_after_pickling_or_descriptive_error(case, data):
    (X, y, weights, groups), params = (
        data.draw(generate_dataset(case)),
        data.draw(generate_params(case)),
    )
    model = case.make_estimator(n_jobs=1, **params)
    try:
        model.fit(X, y, sample_weight=weights, groups=groups)
    except ValueError as error:
        event("rejected")
        assert is_expected_error(error, params), error  # noqa: PT017
        return
    if params.keys() & {"exposure", "offset"} and weights is not None:
        # The fit does not read rows of weight 0, and a prediction would reject their values.
        kept = np.flatnonzero(weights)
        X, y = X[kept], y[kept]
    assert_valid_predictions(pickle.loads(pickle.dumps(model)), X, y, params)
