"""Reference estimators for censored outcomes, and generators of such outcomes."""

import numpy as np

import densewood as dw


def censor_right(values, limits, entry=None):
    """Return `values` as they are recorded where nothing at or above `limits` is measured."""
    upper = np.where(values < limits, values, np.inf)
    return dw.make_censored(np.minimum(values, limits), upper, entry)


def create_survival_array(has_event, times):
    """Return scikit-survival's format."""
    return np.array(list(zip(has_event, times, strict=True)), [("status", "?"), ("days", "f8")])


def generate_lifetimes(row_count, seed=0):
    """Return features, lognormal lifetimes, and their record with about 45% censored."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(row_count, 3))
    times = np.exp(1 + 0.6 * X[:, 0] + 0.7 * rng.normal(size=row_count))
    limits = np.exp(1.15 + 0.4 * X[:, 0] + 0.4 * X[:, 1] + 0.8 * rng.normal(size=row_count))
    return X, times, censor_right(times, limits)


def estimate_kaplan_meier(times, has_event, points, entries=-np.inf, weights=None):
    """Return the product-limit estimate of P(T > point) for each of `points`."""
    weights = np.ones(len(times)) if weights is None else weights
    event_times = np.unique(times[has_event])
    hazards = np.array(
        [
            weights[has_event & (times == time)].sum()
            / weights[(entries < time) & (times >= time)].sum()
            for time in event_times
        ]
    )
    return np.array([np.prod(1 - hazards[event_times <= point]) for point in points])


def estimate_turnbull(lower, upper, points):
    """Return Turnbull's estimate of P(T ≤ point), for outcomes in the intervals (lower, upper]."""
    ends = np.unique(upper)
    is_inside = (lower[:, None] < ends) & (ends <= upper[:, None])
    masses = np.full(len(ends), 1 / len(ends))
    for _ in range(300):
        masses *= (1 / (is_inside @ masses)) @ is_inside / len(lower)
    return np.array([masses[ends <= point].sum() for point in points])
