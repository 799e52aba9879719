"""The held-out loss of boosting against LightGBM's, with each at its best round.

python -m benches.accuracy.boosting [--tables DIR] [--only NAME ...] [--losses LOSS ...]
"""

import argparse
import warnings
from collections import defaultdict
from statistics import fmean, geometric_mean

from benches.harness.boosting_cases import METRICS, BoostingCase, add_case_arguments, iter_cases
from benches.harness.cli import create_parser, print_header, print_row


def compute_best_loss(case: BoostingCase, library: str, thread_count: int) -> float:
    """Return the test loss of a model that is early-stopped on the test rows."""
    predict = case.fit(library, thread_count, validation=(case.x_test, case.y_test))
    return METRICS[case.loss](case.y_test, predict(case.x_test))


def report_losses(options: argparse.Namespace) -> None:
    ratios_by_loss = defaultdict(list)
    print_header("table", "loss", "densewood", "LightGBM", "ratio")
    for cases in iter_cases(options):
        densewood_loss, lightgbm_loss = (
            fmean(compute_best_loss(case, library, options.threads) for case in cases)
            for library in ("densewood", "LightGBM")
        )
        name, loss, ratio = cases[0].table_name, cases[0].loss, densewood_loss / lightgbm_loss
        ratios_by_loss[loss].append(ratio)
        print_row(name, loss, f"{densewood_loss:.5g}", f"{lightgbm_loss:.5g}", f"{ratio:.3f}")
    if not ratios_by_loss:
        return
    ratios_by_loss["all"] = [ratio for ratios in ratios_by_loss.values() for ratio in ratios]
    print_header("loss", "geometric mean of the ratios", "maximum")
    for loss, ratios in ratios_by_loss.items():
        print_row(loss, f"{geometric_mean(ratios):.4f}", f"{max(ratios):.3f}")


if __name__ == "__main__":
    parser = create_parser(__doc__)
    add_case_arguments(parser)
    warnings.simplefilter("ignore")
    report_losses(parser.parse_args())
