"""What changed between two results files."""

import sys
from dataclasses import dataclass
from enum import Enum

from rich.text import Text

from ..results import Results, UsageError
from ..stats import Ratio, unpaired
from .table import Entry, cell_name, make_entry, printable, ratio_text
from .terminal import make_console, make_grid


class Verdict(Enum):
    FAILS = "now fails"
    UNFINISHED = "not finished"  # An interrupted run must not pass for a good one.
    SLOWER = "slower"
    FASTER = "faster"
    MENDED = "now runs"
    SAME = "no clear change"
    FEW_ROUNDS = "too few rounds to tell"
    EMULATED = "emulated, so not compared"
    NO_FIGURE = "no figure in either"


REGRESSIONS = (Verdict.FAILS, Verdict.UNFINISHED, Verdict.SLOWER)


@dataclass(frozen=True)
class Change:
    old: Entry
    new: Entry
    verdict: Verdict
    ratio: Ratio | None = None  # The new time over the old.


def _judge(old: Entry, new: Entry, margin: float) -> Change:
    if not old.figures:
        return Change(old, new, Verdict.MENDED if new.figures else Verdict.NO_FIGURE)
    if not new.figures:
        return Change(old, new, Verdict.FAILS if new.outcome else Verdict.UNFINISHED)
    if old.emulated or new.emulated:
        return Change(old, new, Verdict.EMULATED)
    ratio = unpaired(new.figures.rounds_ms, old.figures.rounds_ms)
    verdict = Verdict.SAME if ratio.is_bounded else Verdict.FEW_ROUNDS
    if ratio.low > 1 + margin:
        verdict = Verdict.SLOWER
    elif ratio.high < 1 / (1 + margin):
        verdict = Verdict.FASTER
    return Change(old, new, verdict, ratio)


def find_changes(old: Results, new: Results, margin: float) -> list[Change]:
    """For the cells of both. A time has changed only if its whole interval is beyond `margin`."""
    known = set(old.cells)
    shared = [cell for cell in new.cells if cell in known]
    if not shared:
        raise UsageError("the two files have no cell in common")
    return [_judge(make_entry(old, cell), make_entry(new, cell), margin) for cell in shared]


def _warnings(old: Results, new: Results) -> list[str]:
    warnings = [
        f"{name} was {old.devices[name].processor}, and is now {info.processor}."
        for name, info in new.devices.items()
        if name in old.devices and old.devices[name].processor != info.processor
    ]
    keys = [key for key in old.method | new.method if old.method.get(key) != new.method.get(key)]
    if keys:
        warnings.append(f"The runs differ in their method: {', '.join(keys)}.")
    for which, one, other in ("old", old, new), ("new", new, old):
        if count := len(set(one.cells) - set(other.cells)):
            warnings.append(f"Cells that only the {which} file has, which are left out: {count}.")
    return warnings


def show_changes(old: Results, new: Results, margin: float) -> bool:
    """Prints them, the worst first, and returns whether any is a regression."""
    changes, console = find_changes(old, new, margin), make_console(sys.stdout)
    grid = make_grid(["Verdict", "Cell"], ["Old", "New", "New over old"])
    counts = []
    for verdict in Verdict:
        same = [change for change in changes if change.verdict is verdict]
        counts += [f"{verdict.value}: {len(same)}"] * bool(same)
        for change in same if verdict is not Verdict.NO_FIGURE else ():
            texts = [cell_name(change.new.cell), change.old.marked, change.new.marked]
            texts.append(ratio_text(change.ratio) if change.ratio else "")
            grid.add_row(Text(verdict.value, "red" * (verdict in REGRESSIONS)), *map(Text, texts))
    console.print(grid)
    console.print()
    for warning in _warnings(old, new):
        console.print(Text(printable(warning), "yellow"))
    regressed = any(change.verdict in REGRESSIONS for change in changes)
    summary = "Regression" if regressed else "No regression"
    console.print(Text(f"{summary} ({'; '.join(counts)}).", "bold"))
    return regressed
