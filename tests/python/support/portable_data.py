"""Synthetic data that is bitwise identical on every platform and NumPy version.

Values come from SplitMix64 and correctly rounded operations (+, -, *, /, sqrt) only. Pinned hashes
and the frozen files in `tests/saved` depend on them: add generators, but change no existing one.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl


def approximate_exp(x):
    """(1 + x / 1024) ** 1024, since `np.exp` differs between platforms in the last bit."""
    power = 1 + np.asarray(x, float) / 1024
    for _ in range(10):
        power = power * power
    return power


class PortableRng:
    """A SplitMix64 generator with the few distributions that the tests need."""

    def __init__(self, seed):
        self._counter = seed << 32

    def draw_uniform(self, size):
        counters = np.arange(self._counter + 1, self._counter + size + 1, dtype=np.uint64)
        self._counter += size
        bits = counters * np.uint64(0x9E3779B97F4A7C15)
        bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        bits ^= bits >> np.uint64(31)
        return (bits >> np.uint64(11)).astype(np.float64) / 2.0**53

    def draw_integers(self, low, high, size):
        return low + (self.draw_uniform(size) * (high - low)).astype(np.int64)

    def draw_normal(self, size):
        """Approximately standard normal values: the sum of 12 uniform values, minus 6."""
        return sum(self.draw_uniform(size) for _ in range(12)) - 6

    def draw_poisson(self, means):
        """Approximately Poisson counts, by inversion of the CDF."""
        uniforms, counts = self.draw_uniform(len(means)), np.zeros(len(means), np.int64)
        pmf = cdf = approximate_exp(-means)
        for count in range(1, 200):
            counts += uniforms > cdf
            pmf = pmf * means / count
            cdf = cdf + pmf
        return counts


@dataclass(frozen=True)
class Dataset:
    """Features, a column for each type of target, and a column for each per-row argument."""

    X: pl.DataFrame
    targets: pl.DataFrame
    row_arguments: pl.DataFrame


def make_dataset(row_count, seed, features="mixed"):
    """Generate a dataset whose `features` are one of these sets.

    "basic": size (with missing values), rooms, town and day, as in `tests/exercise`.
    "mixed": those, plus age, garden, years (an exposure), and 12 districts.
    "high_cardinality": "mixed", plus 300 streets.
    "numeric": size, rooms, age and years.
    "wide": "numeric", plus 110 noise features.
    """
    rng = PortableRng(seed)
    size, age = rng.draw_normal(row_count), rng.draw_uniform(row_count)
    rooms, town = rng.draw_integers(1, 6, row_count), rng.draw_integers(0, 3, row_count)
    day = rng.draw_integers(19_723, 19_823, row_count)
    district, street = rng.draw_integers(0, 12, row_count), rng.draw_integers(0, 300, row_count)
    garden, years = rng.draw_uniform(row_count) < 0.4, 0.2 + 2 * rng.draw_uniform(row_count)
    is_missing = rng.draw_uniform(row_count) < 0.04

    basic = {
        "size": pl.Series(np.where(is_missing, np.nan, size), nan_to_null=True),
        "rooms": rooms,
        "town": np.array(["a", "b", "c"])[town],
        "day": pl.Series(day).cast(pl.Date),
    }
    numeric = {"size": basic["size"], "rooms": rooms, "age": age, "years": years}
    signal = 0.8 * size + 0.25 * (rooms - 3) + 0.7 * (town == 2) + (day - 19_773) / 100
    if features != "basic":
        signal = signal + 2 * (age - 0.5) * garden + 0.5 * (district % 3 == 0)
    mixed = {**basic, **numeric, "garden": garden, "district": [f"d{code}" for code in district]}
    if features == "high_cardinality":
        signal = signal + 1.5 * (street % 5 < 2) - 0.6
        columns = {**mixed, "street": [f"s{code}" for code in street]}
    else:
        columns = {"basic": basic, "mixed": mixed, "numeric": numeric, "wide": numeric}[features]
    targets = _make_targets(rng, signal, rooms, years)
    row_arguments = pl.DataFrame(
        {
            "integer_weight": rng.draw_integers(0, 4, row_count),
            "fractional_weight": 0.1 + 2 * rng.draw_uniform(row_count),
            "extreme_weight": approximate_exp(6 * rng.draw_normal(row_count)),
            "group": rng.draw_integers(0, row_count // 4, row_count),
        }
    )
    if features == "wide":
        columns = columns | {f"noise{index}": rng.draw_uniform(row_count) for index in range(110)}
    return Dataset(pl.DataFrame(columns), targets, row_arguments)


def _make_targets(rng, signal, rooms, years):
    row_count = len(signal)
    noise, other_noise = rng.draw_normal(row_count), rng.draw_normal(row_count)
    noise_scale = 0.1 + 0.25 * rooms
    price = signal + noise_scale * noise
    amount = approximate_exp(0.5 * signal + (0.4 + 0.15 * rooms) * other_noise)
    is_zero = rng.draw_uniform(row_count) < np.where(signal > 0, 0.3, 0.6)
    is_outlier = rng.draw_uniform(row_count) < 0.005
    rate = approximate_exp(signal / 3)
    return pl.DataFrame(
        {
            "price": price,
            "cost": 0.5 * signal + 0.8 * noise + 0.4 * other_noise,
            "independent": rng.draw_normal(row_count),
            "amount": amount,
            "skewed": 20 + approximate_exp(signal / 2) + 0.1 * noise_scale * noise,
            "claim": np.where(is_zero, 0.0, amount),
            "capped": np.minimum(price, 1.5),
            "fraction": 1 / (1 + approximate_exp(-price)),
            "rounded": np.floor(2 * price) / 2,
            "outliers": np.where(is_outlier, 1e6 * noise, price),
            "bimodal": 0.2 * noise + np.where(other_noise > 0, 1, -1) * (2 + signal),
            "visits": rng.draw_poisson(rooms * rate),
            "events": rng.draw_poisson(years * rate / 2),
            "hours": np.where(is_zero, 0, np.floor(300 * amount)).astype(np.int64),
            "rating": np.clip(np.floor(price + 3), 1, 5).astype(np.int64),
            "sold": price > 0.3,
            "grade": np.array(["low", "middle", "high"])[np.digitize(price, [-0.3, 0.9])],
            "decile": np.clip(np.floor(2 * price + 5), 0, 9).astype(np.int64),
        }
    )
