"""Outcomes that increase with a signal, and the assertion that predictions are monotonic."""

import numpy as np
import polars as pl
from sklearn.base import is_classifier

CONSTRAINTS = {"up": 1, "down": -1}
LEVELS = np.r_[1e-7, 1e-4, np.linspace(0.002, 0.998, 84), 1 - 1e-4, 1 - 1e-7]


def make_features(row_count, rng):
    return pl.DataFrame(
        {
            "up": rng.uniform(-1, 1, row_count),
            "down": rng.integers(0, 12, row_count),
            "free": rng.normal(size=row_count),
            "town": rng.choice(list("abcd"), row_count),
            "years": rng.uniform(0.2, 2, row_count),
            "tariff": rng.uniform(0, 1, row_count),
        }
    )


def compute_signal(X, ripple=0.0):
    """Monotonic in the `CONSTRAINTS`, unless a `ripple` tempts the model to violate them."""
    up, down, free = (X[name].to_numpy() for name in ("up", "down", "free"))
    town_effect = 0.5 * (X["town"] == "a").to_numpy()
    trend = up * (0.8 + town_effect) - 0.15 * np.minimum(down - 4, 3) + 0.4 * np.sin(2 * free)
    return trend + town_effect + ripple * (np.sin(7 * up) + np.cos(2 * down))


def _draw_claims(signal, rng):
    return (rng.random(len(signal)) < 1 / (1 + np.exp(1 - signal))) * rng.gamma(
        2, np.exp(signal / 2)
    )


#: For each kind of outcome, a function of the signal and a generator that draws it.
OUTCOMES = {
    "normal": lambda signal, rng: rng.normal(signal, 0.3),
    "lognormal": lambda signal, rng: rng.lognormal(signal, 0.2),
    "gamma": lambda signal, rng: rng.gamma(1.5, np.exp(signal)),
    "bimodal": lambda signal, rng: np.abs(
        rng.normal(signal + rng.choice([2, 5], len(signal)), 0.2)
    ),
    "proportion": lambda signal, rng: 1 / (1 + np.exp(-rng.normal(2 * signal, 1))),
    "count": lambda signal, rng: rng.poisson(np.exp(signal)),
    "large count": lambda signal, rng: rng.poisson(40 * np.exp(signal)),
    "rating": lambda signal, rng: np.clip(np.round(rng.normal(3 + signal, 0.7)), 1, 5),
    "half stars": lambda signal, rng: np.clip(np.round(rng.normal(5 + 2 * signal)), 1, 9) / 2,
    "zero-inflated": _draw_claims,
    "zero-inflated integer": lambda signal, rng: np.ceil(60 * _draw_claims(signal, rng)),
    "capped": lambda signal, rng: np.minimum(rng.normal(signal, 0.5), 0.6),
    "censored at both ends": lambda signal, rng: np.clip(rng.normal(signal, 0.5), -1, 1),
    "interior atom": lambda signal, rng: (y := rng.normal(signal, 0.5)) * (np.abs(y) > 0.4),
}


def assert_is_monotonic(model, rows):
    """Sweep each constrained column of `rows`, also far past its training range."""
    grids = {"up": np.r_[-50, np.linspace(-1.3, 1.3, 70), 50], "down": np.linspace(-2, 14, 33)}
    for name, direction in CONSTRAINTS.items():
        grid = grids[name][::direction]
        X = rows.drop(name).join(
            pl.DataFrame({name: grid}), how="cross", maintain_order="left_right"
        )
        if is_classifier(model):
            predictions = model.predict_proba(X)[:, 1:]
        else:
            outputs = [model.predict(X), model.predict(X, LEVELS), model.predict_interval(X)]
            predictions = np.column_stack(outputs)
        predictions = predictions.reshape(len(rows), len(grid), -1)
        # In the far tails, the rounding error of a level is divided by a tiny density.
        magnitudes = np.abs(predictions[:, 1:]) + np.abs(predictions[..., 0]).mean()
        relative_steps = np.diff(predictions, axis=1) / magnitudes
        is_far_tail = np.isin(np.arange(predictions.shape[2]), [1, len(LEVELS)])
        assert relative_steps[..., ~is_far_tail].min() > -1e-10, name
        assert relative_steps.min() > -1e-7, name
        assert (predictions[:, -1, 0] > predictions[:, 0, 0]).any(), name
