"""Loss values and gradients, and `leaf_update`."""

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import log_expit, logsumexp

import densewood as dw
from densewood import losses
from support.boosting import CustomPoisson, LogCosh, parametrize_losses

WORKED_EXAMPLES = [
    ("squared_error", [9, 14, 10, 16], [7, 15, 8, 16], None, 0.75),
    ("absolute_error", [8, 11, 14, 25, 10], [7, 9, 12, 15, 11], None, 2),
    ("poisson", [0, 4], [0, 0], None, np.log(2)),
    ("poisson", [1, 3], [0, 0], None, np.log(2)),
    ("squared_error", [3, -1, 2, 0], 0, None, 1),
    ("absolute_error", [-3, 0, 1, 4, 4], 0, None, 1),
    ("squared_error", [2, 5], 0, [3, 1], 2.75),
    ("squared_error", [4, 0, -2], 0, None, 2 / 3),
]


@pytest.mark.parametrize(("loss", "y", "current", "weights", "expected"), WORKED_EXAMPLES)
def test_leaf_update_matches_worked_examples(loss, y, current, weights, expected):
    assert dw.leaf_update(loss, y, current, weights) == pytest.approx(expected, rel=1e-14)


@parametrize_losses
def test_loss_matches_formula_and_gradient_matches_finite_differences(case):
    rng = np.random.default_rng(0)
    y, score, step = case.draw_outcomes(rng, np.zeros(200)), rng.normal(size=200), 1e-6
    np.testing.assert_allclose(case.loss.loss(y, score), case.formula(y, score), atol=1e-12)
    finite_differences = (case.formula(y, score + step) - case.formula(y, score - step)) / (
        2 * step
    )
    np.testing.assert_allclose(case.loss.gradient(y, score), finite_differences, atol=1e-6)


@parametrize_losses
@pytest.mark.parametrize("l2", [0.0, 0.7, 40.0])
def test_leaf_update_is_minimum_over_fine_grid(case, l2):
    rng = np.random.default_rng(1)
    offsets = np.logspace(-7, -1, 13)
    for row_count in rng.integers(1, 40, 30):
        y, score = case.draw_outcomes(rng, np.full(row_count, 0.5)), rng.normal(size=row_count)
        weights = [
            np.ones(row_count),
            rng.integers(1, 4, row_count),
            rng.lognormal(-1, 2, row_count),
        ][row_count % 3]
        if l2 == 0 and case.loss.link != "identity" and np.ptp(y) == 0 and y[0] in (0, 1):
            continue
        update = dw.leaf_update(case.loss, y, score, weights, l2)
        grid = np.concatenate(
            [[update], update + offsets, update - offsets, np.linspace(-8, 8, 801)]
        )
        objective = case.formula(y, score + grid[:, None]) @ weights + l2 * grid**2 / 2
        assert objective[0] <= objective.min() + 1e-10 * weights.sum()


def test_tweedie_loss_of_power_two_has_the_domain_of_the_gamma_loss():
    with pytest.raises(ValueError, match="0 at row 1; the gamma loss requires positive"):
        losses.Tweedie(2).loss([1, 0], 0)


def test_flat_minimum_returns_its_midpoint():
    assert dw.leaf_update("absolute_error", [1, 2, 6, 9], 0) == 4
    assert dw.leaf_update("absolute_error", [1, 2, 6], 0, [1, 1, 2]) == 4
    assert dw.leaf_update(losses.Quantile(0.25), [1, 2, 6, 9], 0) == 1.5
    assert dw.leaf_update(losses.Huber(1), [0, 10], 0) == pytest.approx(5)


@pytest.mark.parametrize(
    "loss", ["poisson", losses.Tweedie(1.5), losses.Logistic(), CustomPoisson()]
)
def test_leaf_without_finite_minimizer_takes_bounded_step(loss):
    assert dw.leaf_update(loss, [0, 0, 0], [0.3, -1, 2]) == -2


def test_single_class_leaf_takes_bounded_step_at_any_scores():
    assert dw.leaf_update("logistic", [1, 1], [0, 1]) == 2
    assert dw.leaf_update("logistic", [1, 1], [-900, 900]) == 2


@pytest.mark.parametrize("offset", [-5000, -60, -20, 20, 60, 5000])
def test_logistic_leaf_is_exact_where_probabilities_round_to_0_or_1(offset):
    y, scores = np.array([1, 0, 0, 1, 0]), np.array([0.5, -1, 2, 0, 0.1])

    def compute_log_count_ratio(step):
        return logsumexp(log_expit(scores + step)) - np.log(y.sum())

    update = dw.leaf_update("logistic", y, scores + offset)
    assert update + offset == pytest.approx(brentq(compute_log_count_ratio, -9, 9), abs=1e-8)


def test_logistic_leaf_balances_two_saturated_rows():
    assert dw.leaf_update("logistic", [1, 0], [300, -100]) == pytest.approx(-100)


@pytest.mark.parametrize("loss", ["poisson", CustomPoisson()])
def test_poisson_leaf_is_exact_for_counts_near_1e12(loss):
    assert dw.leaf_update(loss, [1e12, 3e12], 0) == pytest.approx(np.log(2e12), rel=1e-10)


@pytest.mark.parametrize("scale", [1e-300, 1e308])
def test_leaf_update_is_exact_for_extreme_magnitudes(scale):
    y = np.array([1.0, 1.2, 1.7]) * scale
    assert dw.leaf_update("squared_error", y, 0) == pytest.approx(1.3 * scale, rel=1e-12, abs=0)
    assert dw.leaf_update("absolute_error", y, 0) == 1.2 * scale
    assert dw.leaf_update("poisson", y, 0) == pytest.approx(np.log(1.3 * scale))


def test_default_huber_threshold_scales_with_outcome():
    y = np.append(np.random.default_rng(0).normal(size=50), 1e3)
    update = dw.leaf_update("huber", y, 0)
    assert abs(update - y[:-1].mean()) < 0.1
    assert dw.leaf_update("huber", y * 1e6, 0) == pytest.approx(update * 1e6)


def test_leaf_update_decreases_non_convex_loss():
    class NonConvex(losses.Loss):
        def loss(self, y, score):
            return np.sin(9 * (score - y)) + 0.02 * (score - y) ** 2

        def gradient(self, y, score):
            return 9 * np.cos(9 * (score - y)) + 0.04 * (score - y)

    for y in np.random.default_rng(0).normal(0, 8, (100, 4)):
        update = dw.leaf_update(NonConvex(), y, 0)
        assert NonConvex().loss(y, update).sum() < NonConvex().loss(y, 0).sum()


def test_line_search_backtracks_from_scores_with_undefined_loss():
    class IdentityLinkPoisson(losses.Loss):
        def loss(self, y, score):
            return score - y * np.log(score)

        def gradient(self, y, score):
            return np.where(score > 0, 1 - y / score, np.nan)

    assert dw.leaf_update(IdentityLinkPoisson(), [0.001, 0.003], 5) == pytest.approx(0.002 - 5)


def test_subclass_of_built_in_loss_uses_overridden_methods():
    class Shifted(losses.SquaredError):
        def loss(self, y, score):
            return super().loss(y + 1, score)

        def gradient(self, y, score):
            return super().gradient(y + 1, score)

    assert dw.leaf_update(Shifted(), [1, 3], 0) == pytest.approx(3)


def test_error_in_custom_loss_propagates_to_caller():
    class RaisesError(LogCosh):
        def gradient(self, y, score):
            raise ZeroDivisionError("from the loss")

    class ReturnsScalar(LogCosh):
        def gradient(self, y, score):
            return 1.0

    class ReturnsNan(LogCosh):
        def gradient(self, y, score):
            return y * np.nan

    with pytest.raises(ZeroDivisionError, match="from the loss"):
        dw.leaf_update(RaisesError(), [1, 2], 0)
    with pytest.raises(
        ValueError, match=r"ReturnsScalar\.gradient must return one value for each row"
    ):
        dw.leaf_update(ReturnsScalar(), [1, 2], 0)
    with pytest.raises(ValueError, match="not finite"):
        dw.leaf_update(ReturnsNan(), [1, 2], 0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("poisson", [1, 2, -1], 0), "-1 at row 2"),
        (("gamma", [1, 0], 0), "0 at row 1"),
        ((losses.Tweedie(1.2), [-3, 0], 0), "-3 at row 0"),
        (("logistic", [0, 1, 2], 0), "2 at row 2"),
        (("squared_error", [0, np.nan], 0), "row 1"),
        (("squared_error", [0, 1], [0, np.inf]), "current.*row 1"),
        (("squared_error", [0, 1], [0, 1, 2]), "current has 3 rows"),
        (("squared_error", [0, 1], 0, [1, -1]), "sample_weight is -1 at row 1"),
        (("squared_error", [0, 1], 0, None, -1), "l2"),
        (("squared_error", [], 0), "no rows"),
        (("mse", [1], 0), "loss must be one of"),
        (("tweedie", [1], 0), r"densewood\.losses\.Tweedie\(power=1\.5\)"),
        (("quantile", [1], 0), r"densewood\.losses\.Quantile\(level=0\.9\)"),
        ((losses.Quantile(1), [1], 0), "level"),
        ((losses.Tweedie(3), [1], 0), "power"),
        ((losses.Huber(0), [1], 0), "threshold"),
    ],
)
def test_invalid_input_raises_error_with_cause(arguments, message):
    with pytest.raises(ValueError, match=message):
        dw.leaf_update(*arguments)
