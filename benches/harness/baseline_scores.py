"""The baselines' held-out scores, computed on first use and cached in `benches/cache/`."""

import json
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benches.harness.baselines import CLASS_BASELINES, QUANTILE_BASELINES, cross_fit_lightgbm
from benches.harness.datasets import Split, Table, encode_classes
from benches.harness.scores import compute_crps, compute_log_loss, compute_squared_error

CACHE_DIRECTORY = Path(__file__).parents[1] / "cache"


class TimedScore(NamedTuple):
    """The means, over a table's splits, of the loss and of the CPU time on one thread."""

    score: float
    seconds: float


def get_baseline_scores(table: Table) -> dict[str, TimedScore]:
    """Return each baseline's CRPS, or its log loss if `table` is a classification task."""
    is_classification = table.task == "classification"

    def score_split(predict: Callable[[Split, int], np.ndarray], split: Split) -> float:
        if is_classification:
            return compute_log_loss(encode_classes(split)[1], predict(split, 1))
        return compute_crps(split.y_test, predict(split, 1))

    baselines = CLASS_BASELINES if is_classification else QUANTILE_BASELINES
    return {
        name: _get_cached_score(table, name, partial(score_split, predict))
        for name, predict in baselines.items()
    }


def get_lightgbm_squared_error(table: Table) -> float:
    """Return the held-out squared error of the average of five cross-fitted LightGBM models."""

    def score_split(split: Split) -> float:
        test_means, _ = cross_fit_lightgbm(split, thread_count=1)
        return compute_squared_error(split.y_test, test_means)

    return _get_cached_score(table, "LightGBM mean", score_split).score


def _get_cached_score(
    table: Table, baseline_name: str, score_split: Callable[[Split], float]
) -> TimedScore:
    path = CACHE_DIRECTORY / f"{table.name}.{table.frame.height}.{baseline_name}.json"
    if not path.exists():
        start = time.process_time()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            scores = [score_split(split) for split in table.iter_splits()]
        seconds = (time.process_time() - start) / len(scores)
        CACHE_DIRECTORY.mkdir(exist_ok=True)
        path.write_text(json.dumps({"score": np.mean(scores), "seconds": seconds}))
    return TimedScore(**json.loads(path.read_text()))
