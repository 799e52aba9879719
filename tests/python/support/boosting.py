"""Each loss with a reference formula and an outcome generator, and a reference tree grower."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pytest
from scipy.special import expit, huber

import densewood as dw
from densewood import losses


class LogCosh(losses.Loss):
    def loss(self, y, score):
        return np.logaddexp(score - y, y - score)

    def gradient(self, y, score):
        return np.tanh(score - y)


class CustomPoisson(losses.Loss):
    link = "log"

    def loss(self, y, score):
        return np.exp(score) - y * score

    def gradient(self, y, score):
        return np.exp(score) - y


@dataclass(frozen=True)
class LossCase:
    loss: losses.Loss
    formula: Callable
    #: Takes a random generator and a signal on the link scale.
    draw_outcomes: Callable

    def apply_link(self, prediction):
        if self.loss.link == "identity":
            return prediction
        odds = prediction / (1 - prediction) if self.loss.link == "logit" else prediction
        return np.log(odds)


def _draw_real(rng, signal):
    return signal + rng.standard_t(4, len(signal)) / 2


def _draw_counts(rng, signal):
    return rng.poisson(np.exp(signal)).astype(float)


BUILT_IN_LOSS_CASES = [
    LossCase(losses.SquaredError(), lambda y, score: (y - score) ** 2 / 2, _draw_real),
    LossCase(losses.AbsoluteError(), lambda y, score: abs(y - score), _draw_real),
    LossCase(
        losses.Quantile(0.8),
        lambda y, score: np.maximum(0.8 * (y - score), 0.2 * (score - y)),
        _draw_real,
    ),
    LossCase(losses.Huber(0.6), lambda y, score: huber(0.6, y - score), _draw_real),
    LossCase(losses.Poisson(), lambda y, score: np.exp(score) - y * score, _draw_counts),
    LossCase(
        losses.Gamma(),
        lambda y, score: y * np.exp(-score) + score,
        lambda rng, signal: rng.gamma(2, np.exp(signal)),
    ),
    LossCase(
        losses.Tweedie(1.4),
        lambda y, score: np.exp(0.6 * score) / 0.6 + y * np.exp(-0.4 * score) / 0.4,
        lambda rng, signal: rng.gamma(_draw_counts(rng, signal)),
    ),
    LossCase(
        losses.Logistic(),
        lambda y, score: np.logaddexp(0, score) - y * score,
        lambda rng, signal: 1.0 * (rng.random(len(signal)) < expit(signal)),
    ),
]
LOSS_CASES = [
    *BUILT_IN_LOSS_CASES,
    LossCase(LogCosh(), lambda y, score: np.log(2 * np.cosh(y - score)), _draw_real),
    LossCase(CustomPoisson(), lambda y, score: np.exp(score) - y * score, _draw_counts),
]
parametrize_losses = pytest.mark.parametrize(
    "case", LOSS_CASES, ids=lambda case: type(case.loss).__name__
)


def get_loss_case(class_name):
    return next(case for case in LOSS_CASES if type(case.loss).__name__ == class_name)


SQUARED_ERROR = get_loss_case("SquaredError")


def make_booster(estimator_class=dw.BoostingRegressor, **params):
    """A booster with no subsampling, regularization or early stopping."""
    defaults = {"subsample": 1.0, "max_features": None, "l2_regularization": 0.0}
    return estimator_class(
        **{**defaults, "early_stopping": False, "n_estimators": 20, "learning_rate": 0.1, **params}
    )


def make_stump(**params):
    defaults = {"n_estimators": 1, "max_leaves": 2, "learning_rate": 1.0, "min_samples_leaf": 1}
    return make_booster(**{**defaults, **params})


def make_data(case, row_count=400, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (row_count, 3))
    return X, case.draw_outcomes(rng, X[:, 0] + np.sin(4 * X[:, 1]) * (1 + X[:, 2]) / 2)


def grow_reference_tree(X, gradients, hessians, weights, max_leaves, min_leaf_weight, l2):
    """Each leaf's row mask, from best-first splits by Σ G² / (H + l2) at every distinct value."""

    def compute_score(rows):
        return (weights @ (gradients * rows)) ** 2 / (weights @ (hessians * rows) + l2)

    def find_best_split(rows):
        best = (0.0, None)
        for column in X.T:
            for value in np.unique(column[rows & ~np.isnan(column)]):
                for goes_left in (rows & (column <= value), rows & ~(column > value)):
                    if min(weights @ goes_left, weights @ (rows & ~goes_left)) >= min_leaf_weight:
                        gain = (
                            compute_score(goes_left)
                            + compute_score(rows & ~goes_left)
                            - compute_score(rows)
                        )
                        best = (gain, goes_left) if gain > best[0] else best
        return (*best, rows)

    # Each candidate is a leaf: (gain of its best split, mask of the left child, its own mask).
    candidates = [find_best_split(np.ones(len(X), bool))]
    while len(candidates) < max_leaves and max(leaf[0] for leaf in candidates) > 0:
        _, goes_left, rows = candidates.pop(np.argmax([leaf[0] for leaf in candidates]))
        candidates += [find_best_split(goes_left), find_best_split(rows & ~goes_left)]
    return [leaf[2] for leaf in candidates]
