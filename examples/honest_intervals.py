"""On pure noise, an adaptive tree reports spurious effects, and an honest tree does not.

Run it with `python examples/honest_intervals.py [image.png]`.
"""

import sys

import numpy as np
from matplotlib import pyplot

import densewood as dw

ROW_COUNT, MAX_LEAVES, SAMPLE_COUNT = 2_000, 20, 200
COVERS_COLOR, MISSES_COLOR = "#2a6f97", "#d1495b"


def compute_leaf_intervals(seed: int, honest: bool) -> np.ndarray:
    """Return each leaf's 95% interval, for an outcome whose true mean is 0 everywhere."""
    rng = np.random.default_rng(seed)
    X, y = rng.uniform(size=(ROW_COUNT, 5)), rng.normal(size=ROW_COUNT)
    tree = dw.HonestTreeRegressor(max_leaves=MAX_LEAVES, min_samples_leaf=20)
    if honest:
        tree.fit(X, y)
    else:
        # In an adaptive tree, the rows that choose the splits also estimate the leaves.
        tree.set_params(honest_fraction=0).fit(X, y).reestimate(X, y)
    _, first_rows = np.unique(tree.apply(X), return_index=True)
    return tree.confidence_interval(X[first_rows])


def contains_zero(intervals: np.ndarray) -> np.ndarray:
    return (intervals[:, 0] <= 0) & (intervals[:, 1] >= 0)


def main() -> None:
    figure, axes = pyplot.subplots(1, 2, figsize=(9, 3.6), sharey=True, layout="constrained")
    for ax, name in zip(axes, ("Adaptive", "Honest"), strict=True):
        samples = [compute_leaf_intervals(seed, name == "Honest") for seed in range(SAMPLE_COUNT)]
        coverage = contains_zero(np.vstack(samples)).mean()
        title = f"{name}: {coverage:.0%} cover, in {SAMPLE_COUNT} samples"
        print(title)
        intervals = samples[0][np.argsort(samples[0].mean(axis=1))]
        leaves = np.arange(len(intervals))
        colors = np.where(contains_zero(intervals), COVERS_COLOR, MISSES_COLOR)
        ax.axhline(0, color="0.3", linewidth=1)
        ax.vlines(leaves, *intervals.T, colors=colors, linewidth=2)
        ax.scatter(leaves, intervals.mean(axis=1), c=colors, s=18)
        ax.set(
            title=title, xticks=[], xlabel="leaves of the first sample (red misses the truth, 0)"
        )
        ax.spines[["top", "right"]].set_visible(False)
    axes[0].set_ylabel("leaf mean, with its 95% interval")
    if len(sys.argv) > 1:
        figure.savefig(sys.argv[1], dpi=110)
    else:
        pyplot.show()


if __name__ == "__main__":
    main()
