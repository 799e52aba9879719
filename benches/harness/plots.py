"""The plot of accuracy against time that the benchmarks share."""

from collections.abc import Mapping

from benches.harness.baseline_scores import TimedScore
from benches.harness.scores import PRESETS


def plot_crps_against_time(
    scores: Mapping[str, TimedScore],
    path: str,
    *,
    title: str,
    ylabel: str,
    references: Mapping[str, float] | None = None,
) -> None:
    """Draw the presets as a line, the other `scores` as points, and `references` as levels."""
    from matplotlib.figure import Figure

    ax = Figure(figsize=(7.5, 4.2), layout="constrained").subplots()
    presets = [scores[name] for name in PRESETS if name in scores]
    ax.plot([s.seconds for s in presets], [s.score for s in presets], color="tab:red", alpha=0.4)
    for name, (crps, seconds) in scores.items():
        ax.scatter(seconds, crps, s=60, color="tab:red" if name in PRESETS else "tab:blue")
        label = f'densewood "{name}"' if name in PRESETS else name
        offset = (0, -15 if name.startswith("quantile-forest") else 7)
        ax.annotate(label, (seconds, crps), offset, textcoords="offset points", ha="center")
    for name, level in (references or {}).items():
        ax.axhline(level, color="gray", linestyle="--", linewidth=1)
        ax.text(0.01, level, name, transform=ax.get_yaxis_transform(), va="bottom", color="gray")
    ax.set(
        xscale="log",
        xlabel="CPU seconds to fit and predict, geometric mean",
        ylabel=ylabel,
        title=title,
    )
    ax.xaxis.set_major_formatter("{x:g}")
    ax.margins(0.13)
    ax.figure.savefig(path, dpi=110)
