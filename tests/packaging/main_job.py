"""Fits, predicts, saves and loads with an installed densewood and its dependencies alone."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import densewood as dw

assert Path(dw.__file__).is_relative_to(sys.prefix), f"{dw.__file__} is not an installed package"
assert Path(dw.__file__).with_name("py.typed").exists()

rng = np.random.default_rng(0)
frame = pl.DataFrame({"size": rng.uniform(1, 5, 3000), "town": rng.choice(["east", "west"], 3000)})
frame = frame.with_columns(price=pl.col("size") * 10 + pl.col("size") * rng.normal(size=3000))
train, test = frame[:2000], frame[2000:]

model = dw.PartitionForestRegressor().fit(train.drop("price"), train["price"])
coverage = dw.metrics.coverage(test["price"], model.predict_distribution(test), 0.9)
assert 0.85 < coverage < 0.95, coverage

with tempfile.TemporaryDirectory() as directory:
    model.save(Path(directory) / "prices.dw")
    loaded = dw.load(Path(directory) / "prices.dw")
upper = test.select(dw.expr(loaded).quantile(0.9)).to_numpy()
assert np.array_equal(upper, model.predict(test, quantiles=[0.9]))
print(f"densewood {dw.__version__}: 90% intervals cover {coverage:.1%} of new outcomes")
