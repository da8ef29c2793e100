"""The results in a terminal, while they come and at the end.

Rich is only ever handed `Text`, in which it looks for no markup.
"""

import sys
import time
from typing import IO

from rich import box
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table as Grid
from rich.text import Text

from ..results import Cell, Observer, Reason, Results
from .table import (
    Entry,
    Row,
    Table,
    cell_name,
    legend,
    make_entry,
    make_tables,
    printable,
    ratio_text,
)

FAULTS = (Reason.WRONG_ANSWER, Reason.CRASHED, Reason.TIMED_OUT, Reason.NO_DEVICE)


def make_console(stream: IO[str]) -> Console:
    if hasattr(stream, "reconfigure"):  # Its encoding may lack a name's letters.
        stream.reconfigure(errors="replace")
    return Console(file=stream, width=None if stream.isatty() else 10_000, highlight=False)


def make_grid(left: list[str], right: list[str]) -> Grid:
    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name in left:
        grid.add_column(Text(name), overflow="fold")
    for name in right:
        grid.add_column(Text(printable(name)), overflow="fold", justify="right")
    return grid


def _lines(row: Row, entry: Entry | None) -> list[Text]:
    """The time or the reason, and then what there is of the ratio and the accuracy."""
    if not entry:
        return []
    style = "bold green" if entry is row.fastest else "" if entry.figures else "dim"
    failed = entry.outcome and entry.outcome.reason in FAULTS
    lines = [Text(entry.marked, "red" if failed else style)]
    lines += [Text(ratio_text(entry.ratio), "dim")] if entry.ratio else []
    figures = entry.figures
    if figures and figures.top1 is not None and figures.top5 is not None:
        lines.append(Text(f"top-1 {figures.top1:.1%}, top-5 {figures.top5:.1%}", "dim"))
    return lines


def _wide(table: Table, rows: list[Row], means: bool) -> Grid:
    grid = make_grid(["Model"], table.runtimes)
    for row in rows:
        cells = [Text("\n").join(_lines(row, row.entries.get(name))) for name in table.runtimes]
        grid.add_row(Text.assemble(row.model, "\n", (row.settings, "dim")), *cells)
    if means:
        texts = {name: ratio_text(ratio) for name, (ratio, _) in table.means.items()}
        grid.add_row(Text("Geometric mean"), *(Text(texts.get(n, "")) for n in table.runtimes))
    return grid


def _tall(table: Table, rows: list[Row], means: bool) -> Text:
    """A line for each cell, where the runtimes do not fit side by side."""
    indent = max(Text(printable(name)).cell_len for name in table.runtimes) + 2
    width = max((len(entry.marked) for row in rows for entry in row.measured), default=0)

    def line(runtime: str, first: Text, *rest: Text) -> Text:
        name = Text(f"  {printable(runtime)}")
        name.align("left", indent)
        first.pad_left(max(width - len(first), 0))
        return Text("  ").join([name, first, *rest])

    lines = []
    for row in rows:
        lines.append(Text.assemble(row.model, "  ", (row.settings, "dim")))
        lines += [line(name, *_lines(row, entry)) for name, entry in row.entries.items()]
    if means:
        lines.append(Text("Geometric mean"))
        lines += [line(name, Text(), Text(ratio_text(r))) for name, (r, _) in table.means.items()]
    return Text("\n").join(lines)


def _draw(console: Console, table: Table, rows: list[Row], means: bool) -> Group:
    grid = _wide(table, rows, means)
    needed = console.measure(grid, options=console.options.update_width(10_000)).maximum
    title = Text.assemble((table.title, "bold"), "  ", (table.description, "dim"))
    return Group(title, grid if needed <= console.width else _tall(table, rows, means))


def show(results: Results, stream: IO[str] | None = None) -> None:
    """Prints the whole table, by default on the standard output."""
    console, tables = make_console(stream or sys.stdout), make_tables(results)
    for table in tables:
        console.print(_draw(console, table, table.rows, bool(table.means and table.rows[1:])))
        console.print()
        for whom, text in table.remarks:
            console.print(Text.assemble((f"{whom}: ", "bold"), text))
        if table.remarks:
            console.print()
    console.print(Text(legend(results, tables), "dim"))


def _finished(table: Table) -> list[Row]:
    return [row for row in table.rows if any(entry.outcome for entry in row.entries.values())]


class PlainProgress(Observer):
    """A line for each cell, for a log."""

    def __init__(self, console: Console) -> None:
        self._console = console

    def begin(self, results: Results) -> None:
        self._results = results

    def finished(self, cells: list[Cell]) -> None:
        total = len(self._results.cells)
        done = sum(cell in self._results.outcomes for cell in self._results.cells)
        for number, cell in enumerate(cells, done - len(cells) + 1):
            entry = make_entry(self._results, cell)
            line = f"[{number}/{total}] {cell_name(cell)}: {entry.marked}"
            line += f", {ratio_text(entry.ratio)}" if entry.ratio else ""
            line += f": {entry.remark}" if entry.remark and not entry.figures else ""
            self._console.print(Text(line))


class LiveProgress(Observer):
    """The latest rows, a bar, and what each device is doing.

    It draws only when told of something, so that no thread of its own disturbs a measurement.
    """

    INTERVAL = 0.2  # The least seconds between drawings for the same cell.

    def __init__(self, console: Console) -> None:
        self._console = console
        self._live = Live(console=console, auto_refresh=False, transient=True)
        self._doing: dict[str, tuple[Cell, str]] = {}  # By device.
        self._tables: list[list[RenderableType]] = []
        self._drawn = 0.0

    def begin(self, results: Results) -> None:
        self._results = results
        self._live.start()
        self.finished([])

    def activity(self, cell: Cell, text: str) -> None:
        before = self._doing.get(cell.device)
        self._doing[cell.device] = cell, text
        is_round = before and before[0].row == cell.row and before[1][:5] == text[:5]
        if not is_round or time.monotonic() - self._drawn > self.INTERVAL:
            self._refresh()

    def finished(self, cells: list[Cell]) -> None:
        for cell in cells:
            self._doing.pop(cell.device, None)
        tables = [table for table in make_tables(self._results) if _finished(table)]
        free = self._console.height - len(self._results.devices) - 3
        room = free // max(len(tables), 1)
        self._tables = [self._latest(table, room) for table in tables]
        self._refresh()

    def _latest(self, table: Table, room: int) -> list[RenderableType]:
        """As many of the last finished rows as fit in `room` lines."""
        rows = _finished(table)
        count = min(len(rows), room // 2)
        while count > 0:
            drawing = _draw(self._console, table, rows[-count:], means=False)
            height = len(self._console.render_lines(drawing))
            if height <= room:
                return [drawing]
            count = min(count - 1, max(count * room // height, 1))
        return []

    def _refresh(self) -> None:
        total = len(self._results.cells)
        done = sum(cell in self._results.outcomes for cell in self._results.cells)
        bar = Grid.grid(padding=(0, 1))
        bar.add_row(ProgressBar(total, done, width=30), Text(f"{done} of {total} cells"))
        doing = [
            Text(f"{printable(text)}: {cell_name(cell)}", no_wrap=True, overflow="ellipsis")
            for cell, text in self._doing.values()
        ]
        parts = [part for table in self._tables for part in table]
        self._live.update(Group(*parts, bar, *doing), refresh=True)
        self._drawn = time.monotonic()

    def end(self) -> None:
        self._live.stop()


def make_observer(stream: IO[str] | None = None) -> Observer:
    """Shows progress, by default on the standard error. `show` prints the table at the end."""
    stream = stream or sys.stderr
    console = make_console(stream)
    live = stream.isatty() and not console.is_dumb_terminal
    return LiveProgress(console) if live else PlainProgress(console)
