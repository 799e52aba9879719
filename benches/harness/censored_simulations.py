"""Simulations of censored outcomes with known distributions.

The method was developed on `DEVELOPMENT_SIMULATIONS`. `HELD_OUT_SIMULATIONS` only measure it.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtr

import densewood as dw


class Draws(NamedTuple):
    """Outcomes, and what hides them."""

    values: np.ndarray
    #: A value at or above its limit is right-censored.
    limits: np.ndarray | float = np.inf
    #: A value at or below its detection limit is left-censored.
    detection_limits: np.ndarray | float = -np.inf
    #: A row whose value is at or below its entry is not in the table.
    entries: np.ndarray | float = -np.inf
    #: A value is known only to lie between two multiples of its period.
    periods: np.ndarray | None = None


class Simulation(NamedTuple):
    X: np.ndarray
    #: The uncensored outcomes.
    values: np.ndarray
    y: np.ndarray
    #: Whether each row exceeds its entry, so that a fit sees it.
    is_observed: np.ndarray


#: Takes a random generator and three standard normal features.
Generator = Callable[..., Draws]


def draw_events(rng: np.random.Generator, probabilities: np.ndarray) -> np.ndarray:
    return rng.random(len(probabilities)) < probabilities


def draw_tiers(rng: np.random.Generator, scores: np.ndarray, tiers: list[float]) -> np.ndarray:
    """Return one of four `tiers` for each row, which tends to be higher with its score."""
    return np.choose(np.digitize(rng.normal(scores), [-0.5, 0.5, 1.5]), tiers)


DEVELOPMENT_SIMULATIONS: dict[str, Generator] = {
    "lognormal times": lambda rng, a, b, c: Draws(
        rng.lognormal(1 + 0.6 * a + 0.4 * np.sin(2 * b), 0.7),
        rng.lognormal(1.2 + 0.4 * a + 0.4 * c, 0.8),
    ),
    "Weibull times of two shapes": lambda rng, a, b, c: Draws(
        np.exp(0.5 * a + 0.4 * b * c) * rng.weibull(np.where(b > 0, 3, 1)),
        rng.exponential(np.exp(0.3 + 0.5 * b)),
    ),
    "claims with limits": lambda rng, a, b, c: Draws(
        rng.lognormal(8 + 0.5 * a + 0.3 * (b > 0)), draw_tiers(rng, 0.6 * a, [2e3, 5e3, 1e4, 5e4])
    ),
    "claims with deductibles too": lambda rng, a, b, c: Draws(
        rng.gamma(2, 1000 * np.exp(0.4 * a + 0.3 * b)),
        rng.choice([1e3, 2e3, 4e3, 8e3], len(a)) * np.exp(0.2 * a) + 500,
        entries=rng.choice([0, 250, 500], len(a)),
    ),
    "stock-outs": lambda rng, a, b, c: Draws(
        rng.negative_binomial(8, 8 / (8 + np.exp(2 + 0.4 * a + 0.2 * b))),
        np.ceil(np.exp(2 + 0.4 * a + 0.2 * b) * rng.uniform(0.6, 1.8, len(a))),
    ),
    "two narrow modes": lambda rng, a, b, c: Draws(
        rng.normal(10 + a + np.where(draw_events(rng, ndtr(b)), 2, -2), 0.5),
        rng.normal(10.7 + a + 0.5 * c, 2.5),
    ),
    "limits that track a precise mean": lambda rng, a, b, c: Draws(
        rng.normal(mean := 50 + 5 * a + 3 * np.sin(2 * b) + 2 * a * c, 0.5 * np.exp(0.4 * c)),
        rng.normal(mean + 0.2),
    ),
    "crossing survival curves": lambda rng, a, b, c: Draws(
        np.exp(0.2 * a) * rng.weibull(1.5 * np.exp(0.6 * np.tanh(2 * b))),
        rng.exponential(1.3 * np.exp(0.4 * b + 0.3 * c)),
    ),
    "claims with zeros": lambda rng, a, b, c: Draws(
        draw_events(rng, expit(1 + 1.2 * b)) * rng.lognormal(8 + 0.6 * a - 0.3 * b, 0.8),
        draw_tiers(rng, 0.5 * a - 0.3, [1e3, 2e3, 6e3, 3e4]),
    ),
    "early failures": lambda rng, a, b, c: Draws(
        np.where(
            draw_events(rng, expit(1.5 * b - 0.5)),
            rng.exponential(0.7, len(a)),
            8 * np.exp(0.2 * a) * rng.weibull(6, len(a)),
        ),
        rng.exponential(9 * np.exp(0.3 * a + 0.3 * c)),
    ),
    "two modes between inspections": lambda rng, a, b, c: Draws(
        rng.gamma(20, np.where(draw_events(rng, ndtr(b)), 0.5, 0.2) * np.exp(0.2 * a)),
        rng.exponential(16 * np.exp(0.3 * c)),
        periods=rng.uniform(0.5, 3, len(a)) * np.exp(0.2 * b),
    ),
    "detection limits": lambda rng, a, b, c: Draws(
        np.exp(0.6 * a + np.where(draw_events(rng, ndtr(b)), 1, -1) + rng.normal(0, 0.4, len(a))),
        detection_limits=rng.lognormal(-0.5 + 0.4 * a + 0.3 * c, 1.2),
    ),
}

HELD_OUT_SIMULATIONS: dict[str, Generator] = {
    "three modes": lambda rng, a, b, c: Draws(
        rng.normal(20 + 0.7 * c + 4 * np.digitize(rng.normal(a), [-0.6, 0.6]), 0.6),
        rng.normal(25 + b + 0.5 * a, 4.5),
    ),
    "modes that move apart": lambda rng, a, b, c: Draws(
        rng.normal(b + rng.choice([-3, 3], len(a)) * ndtr(a), 0.4), rng.normal(0.5 + b + 0.5 * c, 3)
    ),
    "skewness that changes sign": lambda rng, a, b, c: Draws(
        b + np.sign(a) * (rng.exponential(size=len(a)) - 1),
        rng.normal(0.3 + 0.7 * b + 0.3 * a, 1.5),
    ),
    "competing risks": lambda rng, a, b, c: Draws(
        np.minimum(
            15 * np.exp(a) * rng.weibull(0.6, len(a)), 6 * np.exp(0.3 * b) * rng.weibull(5, len(a))
        ),
        rng.gamma(2, 2.5 * np.exp(0.3 * c + 0.2 * b)),
    ),
    "stock-outs with bulk orders": lambda rng, a, b, c: Draws(
        rng.poisson(np.exp(1.3 + 0.3 * a) + 12 * draw_events(rng, expit(1.5 * b - 0.7))),
        np.ceil(rng.exponential(11 * np.exp(0.3 * a + 0.2 * b))),
    ),
    "compound claims with limits": lambda rng, a, b, c: Draws(
        rng.gamma(3 * rng.poisson(np.exp(0.3 + 0.5 * a)), 300 * np.exp(0.4 * b)),
        draw_tiers(rng, 0.5 * b + 0.3 * c - 0.3, [500, 1e3, 3e3, 1e4]),
    ),
    "tails that vary": lambda rng, a, b, c: Draws(
        np.exp(0.3 * b) * rng.pareto(shape := 2 + 4 * ndtr(a)) * shape,
        rng.lognormal(0.4 * b + 0.3 * c, 1.1),
    ),
    "delayed entry": lambda rng, a, b, c: Draws(
        5 * np.exp(0.4 * a) * rng.weibull(np.where(c > 0, 4, 1.5)),
        (entries := rng.exponential(2 * np.exp(0.3 * b)) * (rng.random(len(a)) < 0.7))
        + rng.exponential(5 * np.exp(0.3 * a)),
        entries=entries,
    ),
    "rare inspections": lambda rng, a, b, c: Draws(
        rng.lognormal(1.5 + 0.4 * a * (c > 0), 0.25 + 0.5 * ndtr(b)),
        rng.uniform(0, 16 * np.exp(0.2 * a)),
        periods=rng.uniform(0.5, 5, len(a)),
    ),
}

SIMULATIONS = DEVELOPMENT_SIMULATIONS | HELD_OUT_SIMULATIONS


def simulate_outcomes(name: str, row_count: int, seed: int) -> Simulation:
    """Return `row_count` rows with six features, of which three are noise."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(row_count, 6))
    values, limits, detection_limits, entries, periods = SIMULATIONS[name](rng, *X.T[:3])
    lower = upper = values
    if periods is not None:
        lower, limits = (periods * np.floor(ends / periods) for ends in (values, limits))
        upper = lower + periods
    is_above, is_below = values >= limits, values <= detection_limits
    lower = np.select([is_above, is_below], [limits, -np.inf], lower)
    upper = np.select([is_above, is_below], [np.inf, detection_limits], upper)
    is_observed = values > entries
    columns = (end[is_observed] for end in np.broadcast_arrays(lower, upper, entries))
    return Simulation(X, values, dw.make_censored(*columns), is_observed)
