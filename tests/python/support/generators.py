"""Generators of `(X, y)` for each type of outcome, with known conditional distributions."""

import numpy as np
from scipy.stats import norm


def make_features(row_count, seed, feature_count=3):
    rng = np.random.default_rng(seed)
    return rng.uniform(size=(row_count, feature_count)), rng


def make_normal(row_count, seed):
    """Feature 0 sets the location, feature 1 sets the scale, and feature 2 is noise."""
    X, rng = make_features(row_count, seed)
    return X, rng.normal(4 * X[:, 0], 0.2 + X[:, 1])


def make_skewed(row_count, seed):
    X, rng = make_features(row_count, seed)
    return X, rng.lognormal(2 * X[:, 0], 1.0)


def make_counts(row_count, seed):
    X, rng = make_features(row_count, seed)
    return X, rng.poisson(0.3 + 6 * X[:, 0]).astype(float)


def make_large_counts(row_count, seed):
    X, rng = make_features(row_count, seed)
    return X, rng.normal(300 * X[:, 0], 30).round()


def make_zero_inflated(row_count, seed):
    """y is exactly 0 with a probability equal to feature 0."""
    X, rng = make_features(row_count, seed)
    return X, rng.gamma(2, 1 + X[:, 1]) * (rng.uniform(size=row_count) > X[:, 0])


def make_capped(row_count, seed):
    X, rng = make_features(row_count, seed)
    return X, np.minimum(rng.normal(4 * X[:, 0], 1), 2.5)


def make_bimodal(row_count, seed):
    X, rng = make_features(row_count, seed, feature_count=2)
    sign = rng.choice([-1, 1], row_count)
    return X, rng.normal(sign * (0.5 + X[:, 0]), 0.2 + 0.3 * X[:, 1])


def compute_bimodal_density(X, points):
    location, scale = 0.5 + X[:, :1], 0.2 + 0.3 * X[:, 1:]
    return (norm.pdf(points, location, scale) + norm.pdf(points, -location, scale)) / 2


def compute_coverage(interval, y):
    return np.mean((interval[:, 0] <= y) & (y <= interval[:, 1]))


ALL_GENERATORS = [
    make_normal,
    make_skewed,
    make_counts,
    make_large_counts,
    make_zero_inflated,
    make_capped,
]
