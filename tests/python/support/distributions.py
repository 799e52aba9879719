"""Predicted distributions of each type of outcome, for tests of operations on them."""

from functools import cache

import numpy as np

import densewood as dw

OUTCOME_TYPES = ["continuous", "integer", "lattice", "zero-inflated", "heavy-tailed"]


@cache
def predict_rows(outcome_type):
    """Six different rows from a small forest."""
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(1200, 1))
    x = X[:, 0]
    y = {
        "continuous": rng.normal(2 * x, 0.3 + x / 2),
        "integer": rng.poisson(1 + 4 * x),
        "lattice": 0.25 * rng.poisson(5 + 10 * x) - 1.125,
        "zero-inflated": rng.lognormal(x, 0.8) * (rng.random(1200) < 0.15 + 0.4 * x),
        "heavy-tailed": rng.pareto(1.4, 1200),
    }[outcome_type]
    outcome = dw.Integer(step=0.25, origin=0.125) if outcome_type == "lattice" else "auto"
    model = dw.PartitionForestRegressor(n_estimators=8, outcome=outcome).fit(X, y)
    return model.predict_distribution(np.linspace(0.05, 0.95, 6)[:, None])
