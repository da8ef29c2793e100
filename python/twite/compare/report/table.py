"""The results as rows of entries, in the words and digits that all reports share."""

import math
from dataclasses import dataclass

from ..results import Cell, Figures, Outcome, Results
from ..stats import Ratio, against_baseline, mean_against_baseline

TIMES = "\N{MULTIPLICATION SIGN}"
EMULATED = "Emulated times say nothing about any hardware."


def printable(text: str) -> str:
    """With escapes for what a terminal would obey or an editor would hide, line ends included."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def digits(value: float) -> str:
    """Three significant ones, but never an exponent."""
    places = 2 - math.floor(math.log10(float(f"{value:.3g}"))) if value > 0 else 0
    return f"{value:.{min(max(places, 0), 6)}f}"


def ratio_text(ratio: Ratio) -> str:
    interval = f" ({digits(ratio.low)} to {digits(ratio.high)})" if ratio.is_bounded else ""
    return f"{digits(ratio.value)}{TIMES}{interval}"


def is_emulated(results: Results, device: str) -> bool:
    return device in results.devices and results.devices[device].emulated


def row_settings(cell: Cell) -> str:
    threads = f"{cell.threads} thread{'s' * (cell.threads != 1)}"
    return printable(f"{cell.backend}, {cell.precision}, {threads}")


def cell_name(cell: Cell) -> str:
    return printable(f"{cell.model} ({row_settings(cell)}), {cell.runtime} on {cell.device}")


@dataclass(frozen=True)
class Entry:
    cell: Cell
    outcome: Outcome | None  # None if it is still to do.
    ratio: Ratio | None
    emulated: bool

    @property
    def figures(self) -> Figures | None:
        return self.outcome.figures if self.outcome else None

    @property
    def text(self) -> str:
        """The median, or the reason."""
        if self.figures:
            return f"{digits(self.figures.median_ms)} ms"
        return self.outcome.reason.value if self.outcome and self.outcome.reason else "not run yet"

    @property
    def marks(self) -> list[str]:
        """What must stand beside the time, wherever that is shown."""
        if not self.figures:
            return []
        return ["emulated"] * self.emulated + ["unchecked"] * (self.figures.error is None)

    @property
    def marked(self) -> str:
        return self.text + (f" ({', '.join(self.marks)})" if self.marks else "")

    @property
    def remark(self) -> str:
        """The figures' note, or the reason's detail."""
        text = self.figures.note if self.figures else self.outcome.detail if self.outcome else ""
        return printable(" ".join(text.split()))


def make_entry(results: Results, cell: Cell) -> Entry:
    ratio = against_baseline(results, cell)
    return Entry(cell, results.outcomes.get(cell), ratio, is_emulated(results, cell.device))


@dataclass(frozen=True)
class Row:
    model: str
    settings: str
    entries: dict[str, Entry]  # By runtime. It lacks those that the matrix lacks.

    @property
    def measured(self) -> list[Entry]:
        return [entry for entry in self.entries.values() if entry.figures]

    @property
    def fastest(self) -> Entry | None:
        """None unless there is another to beat."""
        if len(self.measured) < 2:
            return None
        return min(self.measured, key=lambda e: e.figures.median_ms if e.figures else math.inf)


@dataclass(frozen=True)
class Table:
    """One device's."""

    device: str
    description: str
    emulated: bool
    runtimes: list[str]
    rows: list[Row]
    means: dict[str, tuple[Ratio, int]]  # By runtime: its ratios' geometric mean, and their count.

    @property
    def title(self) -> str:
        return printable(self.device) + " (emulated)" * self.emulated

    @property
    def remarks(self) -> list[tuple[str, str]]:
        """Each different one of a runtime, after whom it concerns."""
        rows: dict[tuple[str, str], list[Row]] = {}
        for row in self.rows:
            for runtime, entry in row.entries.items():
                if entry.remark:
                    text = entry.remark if entry.figures else f"{entry.text}: {entry.remark}"
                    rows.setdefault((runtime, text), []).append(row)
        remarks = []
        for (runtime, text), same in rows.items():
            which = f"{same[0].model} ({same[0].settings})" if len(same) == 1 else ""
            remarks.append((f"{printable(runtime)}, {which or f'{len(same)} rows'}", text))
        return remarks


def _table(results: Results, device: str) -> Table:
    rows: dict[object, Row] = {}
    compared: dict[str, list[Cell]] = {}
    for cell in results.cells:
        if cell.device == device:
            row = rows.setdefault(cell.row, Row(printable(cell.model), row_settings(cell), {}))
            row.entries[cell.runtime] = entry = make_entry(results, cell)
            compared.setdefault(cell.runtime, []).extend([cell] if entry.ratio else [])
    means = {
        runtime: (mean, len(cells))
        for runtime, cells in compared.items()
        if (mean := mean_against_baseline(results, cells))
    }
    info = results.devices.get(device)
    parts = [info.processor, info.cores and f"{info.cores} cores", info.system] if info else []
    description = printable("; ".join(str(part) for part in parts if part))
    emulated = is_emulated(results, device)
    return Table(device, description, emulated, list(compared), list(rows.values()), means)


def make_tables(results: Results) -> list[Table]:
    return [_table(results, device) for device in dict.fromkeys(c.device for c in results.cells)]


def legend(results: Results, tables: list[Table]) -> str:
    """How to read the tables."""
    text = "Times are medians."
    if any(table.means for table in tables):
        name = printable(results.baseline)
        text += f" A ratio is the time over {name}'s, with its 95% interval if there were rounds"
        text += f" enough: above 1, {name} is faster."
    marks = {m for t in tables for row in t.rows for e in row.measured for m in e.marks}
    if "unchecked" in marks:
        text += " An unchecked answer was compared with no reference."
    return text + f" {EMULATED}" * ("emulated" in marks)
