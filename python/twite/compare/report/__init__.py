"""What becomes of results: the terminal's table, the files, and the commands that read them."""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path

from .. import options
from ..options import Option, Values
from ..results import Results, UsageError
from .files import load, save, write_atomically
from .page import to_html
from .regression import show_changes
from .terminal import make_observer, show
from .text import to_csv, to_markdown

__all__ = [
    "COMMANDS",
    "OPTIONS",
    "check_targets",
    "export",
    "load",
    "make_observer",
    "save",
    "show",
]

WRITERS = {"csv": to_csv, "markdown": to_markdown, "html": to_html}
OPTIONS = [
    Option("csv", "writes a line for each cell", options.path, metavar="FILE"),
    Option("markdown", "writes a table for each device", options.path, metavar="FILE"),
    Option("html", "writes one page with charts", options.path, metavar="FILE"),
]
THRESHOLD = Option(
    "threshold", "how much slower counts", options.number(0, 1000), 5, metavar="PERCENT"
)


def check_targets(values: Values, results_file: Path | None) -> None:
    """Refuses reports that would replace one another, or any results."""
    taken = {results_file.resolve()} if results_file else set()
    for key in WRITERS:
        if path := values[key]:
            if path.resolve() in taken or path.suffix.lower() == ".json" or path.is_dir():
                raise UsageError(f"{values['where'][key]}: {path} needs a file name of its own")
            taken.add(path.resolve())


def export(results: Results, values: Values) -> None:
    """Writes the files that `OPTIONS` ask for."""
    for key, writer in WRITERS.items():
        if values[key]:
            write_atomically(values[key], writer(results))


def _report(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(
        "twite-compare report", description="Prints a results file, or writes it in other forms."
    )
    parser.add_argument("results", type=Path, metavar="RESULTS.json")
    options.add_flags(parser, "reports", OPTIONS)
    flags = parser.parse_args(arguments)
    values = options.resolve(OPTIONS, flags, None)
    check_targets(values, flags.results)
    results = load(flags.results)
    export(results, values)
    if not any(values[key] for key in WRITERS):
        show(results)
    return 0


def _diff(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(
        "twite-compare diff",
        description="Compares two results files. The exit status is 1 for a regression: a time"
        " whose whole interval is beyond the threshold, or a figure that is one no more.",
    )
    parser.add_argument("old", type=Path, metavar="OLD.json")
    parser.add_argument("new", type=Path, metavar="NEW.json")
    options.add_flags(parser, "regressions", [THRESHOLD])
    flags = parser.parse_args(arguments)
    margin = options.resolve([THRESHOLD], flags, None)["threshold"] / 100
    return int(show_changes(load(flags.old), load(flags.new), margin))


# Each takes the arguments after its name, and returns the exit status or raises `UsageError`.
COMMANDS: dict[str, Callable[[Sequence[str]], int]] = {"report": _report, "diff": _diff}
