"""Simulated experiments and observational studies with known treatment effects."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import densewood as dw

parametrize_causal_estimators = pytest.mark.parametrize(
    "estimator_class", [dw.CausalTree, dw.CausalForest]
)


def compute_linear_effect(X):
    return 2 * X["a"].to_numpy()


def make_study(row_count, seed=0, design="randomized", compute_effect=compute_linear_effect):
    """Return X, with the features `a`, `b`, `c` and the treatment `t`, and y with unit noise.

    Unless the design is "randomized", `b` raises both the treatment and the outcome.
    """
    rng = np.random.default_rng(seed)
    X = pl.DataFrame(rng.uniform(size=(row_count, 3)), ["a", "b", "c"])
    confounder = X["b"].to_numpy()
    if design == "continuous":
        treatment = confounder + 0.5 * rng.normal(size=row_count)
    else:
        probability = 0.5 if design == "randomized" else expit(3 * confounder - 1.5)
        treatment = 1.0 * (rng.random(row_count) < probability)
    y = 3 * confounder + treatment * compute_effect(X) + rng.normal(size=row_count)
    return X.with_columns(t=treatment), y
