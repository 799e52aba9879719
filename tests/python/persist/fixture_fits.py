"""Fits that set the fields which format 1 lacks. Saved, they are also the fuzzer's seeds for those.

Each has the columns of `TRAINING_SET`, which `tests/exercise/mod.rs` predicts.
"""

import numpy as np
import polars as pl

import densewood as dw
from persist.fixture_outputs import TRAINING_SET
from support.portable_data import PortableRng, approximate_exp

TREE = {"max_bins": 8, "max_leaves": 8}
FOREST = {**TREE, "n_estimators": 4}


def make_forest(**params):
    return dw.PartitionForestRegressor(**{**FOREST, "max_outcome_bins": 12, **params})


def list_dependent_tables(rng):
    """Features and a numeric outcome for each type of dependence, by name."""
    X, rows = TRAINING_SET.X, np.arange(len(TRAINING_SET.X))
    entity, noise = rows // 10, 0.1 * rng.draw_normal(len(X))
    effects, sizes = rng.draw_normal(40), rng.draw_normal(40)
    keys = rng.draw_integers(0, 40, len(X))
    days = pl.Series(19_723 + entity).cast(pl.Date)
    runs = X.with_columns(size=sizes[entity] + 0.01 * noise, rooms=rows % 10)
    return {
        "duplicates": (X[rows // 2], TRAINING_SET.targets["price"].to_numpy()[rows // 2]),
        "codes": (X.with_columns(rooms=keys), effects[keys] + noise),
        "key": (X.with_columns(size=sizes[keys]), effects[keys] + noise),
        "runs": (runs, effects[entity] + noise),
        "time": (X.with_columns(day=days), np.cumsum(effects)[entity] + 10 * noise),
    }


def list_fits():
    """Each fixture's name, estimator, features and outcome, and the test set's target for it."""
    rng, X, targets = PortableRng(13), TRAINING_SET.X, TRAINING_SET.targets
    price, claim, size = targets["price"], targets["claim"], X["size"].fill_null(0).to_numpy()
    noise = rng.draw_normal(len(X))
    skewed = approximate_exp(size + 0.5 * noise)
    text = X.with_columns(
        size=pl.format("${}", pl.col("size").round(2)),
        town=pl.col("town").cast(pl.Enum(list("abc"))),
        day=pl.col("day").dt.strftime("%m/%d/%Y"),
    )
    sentinels = X.with_columns(
        pl.col("size").fill_null(pl.when(pl.col("rooms") > 2).then(99_999).otherwise(-99_999))
    )
    levels = X.with_columns(town=rng.draw_integers(0, 60, len(X)).astype(str))
    level_effects = 3 * rng.draw_normal(60)[levels["town"].cast(int)]
    increasing = {"monotonic_cst": {"size": 1}}
    fits = [
        ("text", make_forest(monotonic_cst={"town": 1}), text, price, "price"),
        ("sentinel", make_forest(center=True, max_bins=32), sentinels, price, "price"),
        ("linear", make_forest(center=True), X, size + 0.01 * noise, "price"),
        ("gaussian_process", make_forest(center=True), X, size * X["rooms"] + 0.1 * noise, "price"),
        ("log_transform", make_forest(center=True), X, skewed * skewed, "amount"),
        ("mean_tilt", make_forest(center=False), X, skewed, "amount"),
        ("offset", make_forest(offset="rooms"), X, X["rooms"] * skewed, "amount"),
        ("exposure_claims", make_forest(exposure="rooms"), X, claim, "claim"),
        ("monotonic", make_forest(**increasing), X, claim, "claim"),
        (
            "monotonic_counts",
            make_forest(exposure="rooms", **increasing),
            X,
            targets["visits"],
            "visits",
        ),
        (
            "monotonic",
            dw.PartitionForestClassifier(**FOREST, **increasing),
            X,
            targets["sold"],
            "sold",
        ),
        ("offset", dw.BoostingRegressor(**FOREST, offset="rooms"), X, price, "price"),
        ("aft", dw.BoostingRegressor(**FOREST, loss="aft"), X, skewed, "amount"),
        ("skewed", dw.HonestForestRegressor(**TREE, n_estimators=16), X, skewed, "amount"),
        ("skewed", dw.HonestTreeRegressor(**TREE), X, skewed, "amount"),
        (
            "levels",
            dw.HonestForestRegressor(n_estimators=16, max_leaves=8),
            levels,
            level_effects + noise,
            "price",
        ),
    ]
    tables = list_dependent_tables(rng)
    for name, table in tables.items():
        # Only a location model drifts, and it is large on these tables.
        fits.append((name, make_forest(max_bins=64, center=name == "time"), *table, "price"))
    X_key, y_key = tables["key"]
    fits.append(
        (
            "key",
            dw.PartitionForestClassifier(n_estimators=4, max_leaves=8, center=False),
            X_key,
            y_key > 0,
            "sold",
        )
    )
    for estimator in (
        dw.HonestTreeRegressor(**TREE),
        dw.HonestForestRegressor(**FOREST),
        dw.BoostingRegressor(**FOREST),
    ):
        fits.append(("duplicates", estimator, *tables["duplicates"], "price"))

    fits.append(("lattice", make_forest(), X, 5 * targets["hours"] + 2, "hours"))
    fits.append(
        (
            "copies",
            dw.CausalTree(treatment="dose", **TREE),
            X.with_columns(dose=noise > 0.5)[np.arange(len(X)) // 2],
            tables["duplicates"][1],
            "price",
        )
    )

    dose = 0.3 * size + noise
    for name, values, params in [
        ("binary", dose > 0, {}),
        ("randomized", noise > 0, {"propensity": 0.5}),
        ("continuous", dose, {}),
    ]:
        X_treated, y = X.with_columns(dose=values), price + values * (1 + 2 * size)
        for estimator in (
            dw.CausalTree(treatment="dose", **TREE, **params),
            dw.CausalForest(treatment="dose", **TREE, n_estimators=16, **params),
        ):
            fits.append((name, estimator, X_treated, y, "price"))
    return fits
