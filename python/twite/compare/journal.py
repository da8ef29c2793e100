"""Saves the results after each row, and takes an earlier run up again."""

import sys
from pathlib import Path

from . import cache, report
from .options import Option, Values, path
from .results import Cell, Observer, Results, UsageError

OPTIONS = [
    Option("output", "the results file, in JSON", path, metavar="FILE", short="-o"),
    Option("resume", "keep the results file's rows even if its run was finished", shape="switch"),
    Option("fresh", "start anew even if the last run was interrupted", shape="switch"),
]


def results_file(values: Values, results: Results, folder: Path) -> Path:
    """Without `output` it is in the cache, so that any run can resume."""
    if values["resume"] and values["fresh"]:
        raise UsageError(f"{values['where']['resume']}: it contradicts {values['where']['fresh']}")
    name = cache.digest(results.cells, results.method)
    file: Path = values["output"] or folder / "runs" / f"{name}.json"
    if file.is_dir():
        raise UsageError(f"{values['where']['output']}: {file} is a folder")
    return file


def _difference(earlier: Results, results: Results) -> str | None:
    """Rows may come and go, and runtimes may come. What stays must not have changed."""
    for key, now in results.method.items():
        then = earlier.method.get(key)
        if isinstance(now, dict) and isinstance(then, dict):
            if changed := [name for name in now if then.get(name, now[name]) != now[name]]:
                return f"{changed[0]} has changed since"
        elif then != now:
            return f"it has another setting of {key}"
    # A row is kept whole or measured anew, so a runtime that is left out would lose its figures.
    cells, rows = set(results.cells), {cell.row for cell in results.cells}
    for cell, outcome in earlier.outcomes.items():
        if outcome.figures and cell.row in rows and cell not in cells:
            return f"it has figures of {cell.runtime}, which is not among the runtimes"
    return None


def take_up(file: Path, results: Results, values: Values) -> None:
    """Gives `results` the outcomes in `file`, if its run was interrupted or `resume` is set."""
    if not file.is_file() or not file.stat().st_size:
        return
    earlier = report.load(file)
    is_finished = len(earlier.outcomes) == len(earlier.cells)
    if values["fresh"] or not earlier.outcomes or (is_finished and not values["resume"]):
        return
    if difference := _difference(earlier, results):
        raise UsageError(f"cannot resume {file}: {difference}. Name another file, or add --fresh.")
    # What is not asked for this time is kept, not lost.
    asked = {cell.row for cell in results.cells}
    results.cells += [cell for cell in earlier.cells if cell.row not in asked]
    results.outcomes = {c: earlier.outcomes[c] for c in results.cells if c in earlier.outcomes}
    results.devices, results.started = earlier.devices, earlier.started
    for key in ("models", "runtimes"):
        if isinstance(known := earlier.method.get(key), dict):
            results.method[key] = known | results.method[key]
    done = f"{len(results.outcomes)} of {len(results.cells)} cells"
    print(f"Resuming {file}, which has {done}. --fresh starts anew.", file=sys.stderr)


class Journal(Observer):
    """Passes everything on to `progress`. An earlier file is replaced only once a row is done."""

    def __init__(self, file: Path, progress: Observer) -> None:
        self._file, self._progress = file, progress

    def begin(self, results: Results) -> None:
        self._results = results
        if not self._file.exists():  # Shows before the work that it can be written.
            report.save(results, self._file)
        self._progress.begin(results)

    def activity(self, cell: Cell, text: str) -> None:
        self._progress.activity(cell, text)

    def finished(self, cells: list[Cell]) -> None:
        report.save(self._results, self._file)
        self._progress.finished(cells)

    def end(self) -> None:
        self._progress.end()
