"""A forest classifier's probabilities of a rare class add up to its prevalence."""

import numpy as np
import pytest

import densewood as dw


def draw_rare_class(rng, row_count, rare_count):
    X = rng.normal(size=(row_count, 4))
    y = np.zeros(row_count, int)
    y[np.argsort(1.5 * X[:, 0] + rng.gumbel(size=row_count))[-rare_count:]] = 1
    return X, y


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("common_class_count", [1, 2])
def test_out_of_bag_probabilities_add_up_to_the_class_counts(seed, common_class_count):
    X, is_rare = draw_rare_class(np.random.default_rng(seed), 3000, 5)
    y = np.where(is_rare, common_class_count, np.arange(3000) % common_class_count)
    model = dw.PartitionForestClassifier(oob_score=True).fit(X, y)
    np.testing.assert_allclose(model.oob_decision_function_.sum(axis=0), np.bincount(y), rtol=0.03)


@pytest.mark.parametrize("seed", range(2))
def test_class_that_a_random_tuning_sample_could_miss_keeps_its_prevalence(seed):
    rng = np.random.default_rng(seed)
    X, y = draw_rare_class(rng, 40_000, 8)
    model = dw.PartitionForestClassifier(n_estimators=10).fit(X, y)
    probabilities = model.predict_proba(rng.normal(size=X.shape))[:, 1]
    assert probabilities.mean() == pytest.approx(y.mean(), rel=0.4)
