"""The command line and the output format of every benchmark script."""

import argparse
from collections.abc import Callable, Collection, Mapping

#: One part of a benchmark script. It takes the parsed options and prints its results.
Section = Callable[[argparse.Namespace], None]


def create_parser(description: str | None) -> argparse.ArgumentParser:
    """Return a parser with `--tables`, which `make bench TABLES=DIR` passes to every script."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--tables",
        metavar="DIR",
        help="a directory of tables (see harness/datasets.py); unused where the data is synthetic",
    )
    return parser


def run_sections(
    parser: argparse.ArgumentParser, sections: Mapping[str, Section], optional: Collection[str] = ()
) -> None:
    """Run the `sections` that the command line names, or else all that are not `optional`."""
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(sections))
    options = parser.parse_args()
    for name in options.sections:
        if name not in sections:
            parser.error(f"SECTION must be one of {', '.join(sections)}, got {name!r}")
    for name in options.sections or [name for name in sections if name not in optional]:
        sections[name](options)


def print_row(*values: object) -> None:
    """Print one row of a Markdown table."""
    print("|", " | ".join(map(str, values)), "|", flush=True)


def print_header(*titles: str) -> None:
    """Start a Markdown table with these column titles."""
    print()
    print_row(*titles)
    print_row(*["---"] * len(titles))
