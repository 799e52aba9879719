"""Data with known treatment effects: simulations, and semi-synthetic tables with replications.

A directory of tables holds a Parquet file for each. Its `catalog.json` gives a table's `task`
("treatment_effect"), `target`, `treatment` and `not_features`. The columns `mu0` and `mu1` are the
true means under each treatment, and each value of `replication` is one data set.
"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy.special import expit

FEATURE_COUNT = 6
#: Each effect depends on at most two of the uniform features.
EFFECTS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "none": lambda x: np.zeros(len(x)),
    "constant": lambda x: np.ones(len(x)),
    "plane": lambda x: x[:, 0] + x[:, 1],
    "wave": lambda x: np.sin(np.pi * x[:, 0]) + 2 * x[:, 1] ** 2,
    "steps": lambda x: np.prod(1 + expit(20 * (x[:, :2] - 1 / 3)), axis=1),
}
DESIGNS = ("randomized", "confounded", "continuous")


class CausalCase(NamedTuple):
    """`X` has the features and the column `treatment`."""

    X: pl.DataFrame
    y: np.ndarray
    effects: np.ndarray


def simulate_case(design: str, effect_name: str, row_count: int, seed: int) -> CausalCase:
    """Return rows with unit noise. Unless it is randomized, two features confound the treatment."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(size=(row_count, FEATURE_COUNT))
    baseline = 2 * np.sin(np.pi * x[:, 0] * x[:, 2]) + 4 * (x[:, 3] - 0.5) ** 2 + x[:, 4]
    score = 0 if design == "randomized" else 2 * (x[:, 0] + x[:, 2] - 1)
    if design == "continuous":
        treatment = score / 2 + 0.5 * rng.normal(size=row_count)
    else:
        treatment = 1.0 * (rng.random(row_count) < expit(score))
    effects = EFFECTS[effect_name](x)
    y = baseline + treatment * effects + rng.normal(size=row_count)
    return CausalCase(pl.DataFrame(x).with_columns(treatment=treatment), y, effects)


def load_replications(directory: str | None) -> dict[str, list[CausalCase]]:
    """Return the data sets of each table in `directory` that has true effects."""
    if directory is None:
        return {}
    tables = {}
    for name, entry in json.loads((Path(directory) / "catalog.json").read_text()).items():
        if entry["task"] == "treatment_effect" and "mu0" in entry["not_features"]:
            frame = pl.read_parquet(Path(directory) / f"{name}.parquet")
            frame = frame.rename({entry["treatment"]: "treatment"})
            tables[name] = [
                CausalCase(
                    part.drop(*entry["target"], *entry["not_features"]),
                    part[entry["target"][0]].to_numpy().astype(float),
                    (part["mu1"] - part["mu0"]).to_numpy(),
                )
                for part in frame.partition_by("replication")
            ]
    return tables


def predict_econml_effects(
    case: CausalCase, uses_lightgbm: bool = False, thread_count: int = 1
) -> np.ndarray:
    """Fit `CausalForestDML`, and return each row's effect, lower bound and upper bound."""
    from econml.dml import CausalForestDML
    from lightgbm import LGBMClassifier, LGBMRegressor

    options: dict[str, Any] = {"n_jobs": thread_count, "random_state": 0}
    if uses_lightgbm:
        options |= {
            "model_y": LGBMRegressor(verbose=-1, **options),
            "model_t": LGBMClassifier(verbose=-1, **options),
        }
    x = case.X.drop("treatment").to_dummies(pl.selectors.string()).to_numpy().astype(float)
    model = CausalForestDML(discrete_treatment=True, **options)
    inference = model.fit(case.y, case.X["treatment"].to_numpy(), X=x).effect_inference(x)
    return np.column_stack([inference.point_estimate, *inference.conf_int()])
