"""Prices motor policies: claim counts with exposure, then the cost of claims.

The table is dataCar (de Jong and Heller, Generalized Linear Models for Insurance Data, 2008) if a
Parquet or CSV file of it is passed, and otherwise a synthetic portfolio with the same columns.

Run it with `python examples/motor_claims.py [file]`.
"""

import sys

import numpy as np
import polars as pl
from sklearn.metrics import mean_tweedie_deviance

import densewood as dw

FEATURES = ["exposure", "veh_value", "veh_age", "veh_body", "area", "agecat"]


def generate_portfolio(policy_count: int = 60_000) -> pl.DataFrame:
    rng = np.random.default_rng(0)
    years, value = rng.uniform(0.05, 1, policy_count), rng.lognormal(0.4, 0.6, policy_count)
    age, area = rng.integers(1, 7, policy_count), rng.choice(list("ABCDEF"), policy_count)
    body = rng.choice(["sedan", "coupe", "truck", "wagon"], policy_count)
    rate = 0.25 * 0.85**age * np.where(area == "F", 1.6, 1)
    claims = rng.poisson(years * rate * np.where((body == "coupe") & (age < 3), 3, 1))
    columns = [years, value, rng.integers(1, 5, policy_count), body, area, age]
    return pl.DataFrame(dict(zip(FEATURES, columns, strict=True))).with_columns(
        numclaims=claims, claimcst0=rng.gamma(claims, 1_500 * np.sqrt(value))
    )


def main() -> None:
    if len(sys.argv) > 1:
        policies = (pl.read_csv if sys.argv[1].endswith(".csv") else pl.read_parquet)(sys.argv[1])
    else:
        policies = generate_portfolio()
    policies = policies.sample(fraction=1.0, shuffle=True, seed=0)
    test, train = policies[: len(policies) // 5], policies[len(policies) // 5 :]
    for outcome, power in (("numclaims", 1.0), ("claimcst0", 1.5)):
        if outcome not in policies:
            continue
        actual, exposure = test[outcome].to_numpy(), test["exposure"].to_numpy()
        flat_rate = train[outcome].sum() / train["exposure"].sum()
        forest = dw.PartitionForestRegressor(exposure="exposure")
        boosting = dw.BoostingRegressor(
            loss=dw.losses.Tweedie(power), exposure="exposure", max_leaves=6
        )
        print(f"{outcome}: {actual.sum():,.0f} observed on the held-out policies")
        for name, expected in {
            "flat rate": flat_rate * exposure,
            "forest": forest.fit(train[FEATURES], train[outcome]).predict(test),
            "boosting": boosting.fit(train[FEATURES], train[outcome]).predict(test),
        }.items():
            # A deviance of rates, weighted by the exposure, favors premiums that sum to the claims.
            deviance = mean_tweedie_deviance(
                actual / exposure, expected / exposure, sample_weight=exposure, power=power
            )
            print(f"  {name}: {expected.sum():,.0f} expected, deviance {deviance:.4f}")


if __name__ == "__main__":
    main()
