"""An invalid parameter value raises an error that names it; an extreme value works or raises."""

import numpy as np
import pytest

from support.estimators import ALL_CASES, make_mixed_data, parametrize_cases, predict_all

pytestmark = parametrize_cases(ALL_CASES)

X, SIGNAL = make_mixed_data(40)
#: These parameters accept any integer, or a negative index.
ACCEPT_NEGATIVE = {"n_jobs", "verbose", "categorical_features", "exposure", "offset"}


def test_invalid_value_of_any_parameter_raises_error_with_its_name(case):
    for name in case.make_estimator().get_params():
        for value in (
            "nonsense",
            object(),
            np.nan,
            -np.inf,
            *([] if name in ACCEPT_NEGATIVE else [-3]),
        ):
            with pytest.raises((ValueError, TypeError), match=name):
                case.fit(X, SIGNAL, **{name: value})


def test_extreme_value_of_any_parameter_gives_model_or_validation_error(case):
    extremes = (0, 1, 0.0, 1e-300, 1 - 1e-16, 1e300, np.inf, 10**12, 2**63, 2**64 - 1, 10**30, None)
    for name in case.make_estimator().get_params():
        for value in extremes:
            try:
                model = case.fit(X, SIGNAL, **{"verbose": False, name: value})
            except (ValueError, TypeError):
                continue
            assert np.isfinite(predict_all(model, X)[:, 0]).all(), (name, value)
