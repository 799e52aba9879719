"""Causal trees and forests against known effects, and against econml's `CausalForestDML`.

    python -m benches.accuracy.causal [SECTION ...] [--tables DIR] [--repeats N]

inference  the test for heterogeneity, and the coverage of leaves and of the average effect
rows       the error and coverage of each row's effect, on smooth simulations
tables     the same on the tables of DIR (see harness/causal_cases.py)
econml     the same for econml; not run by default, since it takes ten minutes
"""

import argparse
from collections.abc import Callable
from statistics import geometric_mean

import numpy as np

import densewood as dw
from benches.harness.causal_cases import (
    DESIGNS,
    EFFECTS,
    CausalCase,
    load_replications,
    predict_econml_effects,
    simulate_case,
)
from benches.harness.cli import create_parser, print_header, print_row, run_sections

INFERENCE_ROW_COUNT = 1_000
FOREST_ROW_COUNT = 4_000
#: A forest is fitted to this many times fewer samples than a tree.
FOREST_REPEAT_DIVISOR = 20


def predict_effects(case: CausalCase) -> np.ndarray:
    model = dw.CausalForest(treatment="treatment").fit(case.X, case.y)
    return np.column_stack([model.predict(case.X), model.confidence_interval(case.X)])


def measure_rows(
    cases: list[CausalCase], predict: Callable[[CausalCase], np.ndarray]
) -> tuple[str, str, str]:
    """Return the root mean squared error in geometric mean, the coverage and the mean width."""
    errors, coverages, widths = [], [], []
    for case in cases:
        effects, low, high = predict(case).T
        errors.append(np.sqrt(np.mean((effects - case.effects) ** 2)))
        coverages.append(np.mean((low <= case.effects) & (case.effects <= high)))
        widths.append(np.mean(high - low))
    return f"{geometric_mean(errors):.3f}", f"{np.mean(coverages):.1%}", f"{np.mean(widths):.2f}"


def report_inference(options: argparse.Namespace) -> None:
    titles = ("rejections at 5%", "leaf coverage", "bias of the average", "its coverage")
    print_header("design", "effect", *titles)
    for design in options.designs:
        for effect_name in options.effects or ("none", "constant", "wave"):
            population = simulate_case(design, effect_name, 50_000, 2**32)
            average_effect = population.effects.mean()
            rejections, leaf_coverages, errors, average_coverages = [], [], [], []
            for repeat in range(options.repeats):
                seed = repeat * len(EFFECTS) + list(EFFECTS).index(effect_name)
                X, y, _ = simulate_case(design, effect_name, INFERENCE_ROW_COUNT, seed)
                tree = dw.CausalTree(treatment="treatment", random_state=seed).fit(X, y)
                rejections.append(tree.test_heterogeneity().p_value < 0.05)
                indices = tree.apply(population.X)
                leaf_effects = np.bincount(indices, population.effects) / np.bincount(indices)
                low, high = tree.leaves().select("low", "high").to_numpy().T
                is_covered = (low <= leaf_effects) & (leaf_effects <= high)
                leaf_coverages.extend(is_covered[~np.isnan(low)])
                estimate, _, low, high = tree.estimate_average_effect().row(0)
                errors.append(estimate - average_effect)
                average_coverages.append(low <= average_effect <= high)
            bias = f"{np.mean(errors):.3f} ± {np.std(errors) / np.sqrt(len(errors)):.3f}"
            rates = [f"{np.mean(rate):.1%}" for rate in (rejections, leaf_coverages)]
            print_row(design, effect_name, *rates, bias, f"{np.mean(average_coverages):.1%}")


def report_rows(options: argparse.Namespace) -> None:
    print_header("design", "effect", "error", "coverage", "width")
    seeds = range(max(options.repeats // FOREST_REPEAT_DIVISOR, 1))
    for design in options.designs:
        for effect_name in options.effects or ("constant", "plane", "wave", "steps"):
            cases = [simulate_case(design, effect_name, FOREST_ROW_COUNT, seed) for seed in seeds]
            print_row(design, effect_name, *measure_rows(cases, predict_effects))


def report_tables(
    options: argparse.Namespace, predict: Callable[[CausalCase], np.ndarray] = predict_effects
) -> None:
    print_header("table", "error", "coverage", "width")
    for name, cases in load_replications(options.tables).items():
        print_row(name, *measure_rows(cases, predict))


if __name__ == "__main__":
    parser = create_parser(__doc__)
    parser.add_argument("--repeats", type=int, default=200, help="samples for each tree simulation")
    parser.add_argument("--designs", nargs="+", choices=DESIGNS, default=DESIGNS)
    parser.add_argument("--effects", nargs="+", choices=list(EFFECTS))
    sections = {
        "inference": report_inference,
        "rows": report_rows,
        "tables": report_tables,
        "econml": lambda options: report_tables(options, predict_econml_effects),
    }
    run_sections(parser, sections, optional=["econml"])
