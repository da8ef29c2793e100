"""The results as one HTML page, which has no script and fetches nothing."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass

import jinja2

from ..results import Figures, Results
from .table import (
    EMULATED,
    TIMES,
    Entry,
    Row,
    digits,
    legend,
    make_tables,
    printable,
)

COLOURS = 8  # In page.css.
LEAST_ERROR = 1e-8  # Where the logarithmic axis starts: float32 resolves no less.


@dataclass(frozen=True)
class Bar:
    entry: Entry
    text: str
    length: float
    reach: float = 0  # Of a second, fainter figure.
    marks: tuple[str, ...] = ()


def _latency(entry: Entry, figures: Figures) -> Bar:
    return Bar(entry, entry.text, figures.median_ms, figures.p90_ms or 0, tuple(entry.marks))


def _memory(entry: Entry, figures: Figures) -> Bar | None:
    if figures.peak_memory_bytes is None:
        return None
    text = f"{digits(figures.peak_memory_bytes / 1e6)} MB"
    return Bar(entry, text, figures.peak_memory_bytes, marks=("emulated",) * entry.emulated)


def _accuracy(entry: Entry, figures: Figures) -> Bar | None:
    if figures.top1 is None:
        return None
    text = " / ".join(f"{top:.1%}" for top in (figures.top1, figures.top5) if top is not None)
    return Bar(entry, text, figures.top1, figures.top5 or 0)


def _error(entry: Entry, figures: Figures) -> Bar:
    if figures.error is None:
        return Bar(entry, "unchecked", 0)
    length = 1 - math.log(max(figures.error, LEAST_ERROR)) / math.log(LEAST_ERROR)
    return Bar(entry, f"{figures.error:.1e}" if figures.error else "0", length)


@dataclass(frozen=True)
class Measure:
    key: str
    title: str
    caption: str
    bar: Callable[[Entry, Figures], Bar | None]
    full: float | None = None  # The axis's end, if it is not each chart's longest bar.

    def chart(self, row: Row) -> tuple[list[Bar], float]:
        """The bars, and the length that fills the chart's width."""
        made = [self.bar(entry, entry.figures) for entry in row.measured if entry.figures]
        bars = [bar for bar in made if bar]
        return bars, self.full or max((max(b.length, b.reach) for b in bars), default=0) or 1


MEASURES = [
    Measure(
        "latency",
        "Latency",
        "The median time; the faint end reaches the 90th percentile. Shorter is better."
        " Each chart has its own scale.",
        _latency,
    ),
    Measure(
        "memory",
        "Memory",
        "The most that was resident, above what the process held before it loaded the model."
        " Shorter is better. Each chart has its own scale.",
        _memory,
    ),
    Measure(
        "accuracy",
        "Accuracy",
        "Top-1 / top-5 on the labelled folder; the faint end is top-5. Longer is better.",
        _accuracy,
        1,
    ),
    Measure(
        "error",
        "Error",
        "The answer's relative distance from the reference's, on a logarithmic scale from 1e-8"
        " to 1. Shorter is better.",
        _error,
        1,
    ),
]


def to_html(results: Results) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(digits=digits)
    tables = make_tables(results)
    runtimes = dict.fromkeys([results.baseline, *(cell.runtime for cell in results.cells)])
    measured = sum(len(row.measured) for table in tables for row in table.rows)
    return environment.get_template("page.html").render(
        results=results,
        tables=tables,
        measured=measured,
        measures=[m for m in MEASURES if any(m.chart(r)[0] for t in tables for r in t.rows)],
        colours={runtime: index % COLOURS for index, runtime in enumerate(runtimes)},
        legend=legend(results, tables),
        method={
            key.replace("_", " "): v if isinstance(v, str) else json.dumps(v, ensure_ascii=False)
            for key, v in results.method.items()
        },
        times=TIMES,
        warning=EMULATED,
    )
