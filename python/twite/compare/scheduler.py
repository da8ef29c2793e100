"""Fills the matrix: first every file is made, so that no converter disturbs a timing."""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from . import reference, samples
from .device import Arrays, Device, Job
from .matrix import Plan
from .results import LOCAL, Cell, CellError, Observer, Outcome, Reason, Results, UsageError
from .rounds import Entrant, Row, as_cell_error


class _Stopped(BaseException):
    """Ends a device's thread after an interrupt."""


def rows_of(cells: list[Cell]) -> list[list[Cell]]:
    rows: dict[object, list[Cell]] = {}
    for cell in cells:
        rows.setdefault(cell.row, []).append(cell)
    return list(rows.values())


class Scheduler:
    def __init__(self, plan: Plan, results: Results, observer: Observer) -> None:
        self._plan, self._results, self._observer = plan, results, observer
        self._lock = threading.Lock()
        self._stopping = False
        self._open: list[Row] = []
        self._expected: dict[str, Arrays | CellError] = {}
        self._absent: dict[str, CellError] = {}
        self._prepared: dict[Cell, Entrant | CellError] = {}

    def _tell(self, cell: Cell, text: str) -> None:
        with self._lock:
            if self._stopping:
                raise _Stopped
            self._observer.activity(cell, text)

    def _prepare(self, cell: Cell) -> Entrant:
        plan = self._plan
        adapter, model = plan.adapters[cell.runtime], plan.models[cell.model]
        if cell.device in self._absent:
            raise self._absent[cell.device]
        plan.devices[cell.device].check(cell, adapter)
        self._tell(cell, "preparing its file")
        model.inputs  # noqa: B018  If they cannot be made, that is the reason.
        file = model.file(plan.formats[cell.runtime], cell.precision == "int8")
        python = plan.local.python(cell.runtime, adapter) if cell.device == LOCAL else ""
        inputs = samples.conform(model.inputs, file.inputs)
        job = Job(cell, adapter, (file.path, *file.companions), inputs, plan.time_limit, python)
        if cell.model not in self._expected:
            self._tell(cell, "computing the reference")
            try:
                self._expected[cell.model] = reference.expected(model, plan.local)
            except CellError as error:
                self._expected[cell.model] = error
        if isinstance(expected := self._expected[cell.model], CellError):
            note = f"not checked, since there is no reference ({expected.detail})"
            return Entrant(job, model, file, None, [*model.notes, note])
        return Entrant(job, model, file, expected, model.notes)

    def _is_done(self, row: list[Cell]) -> bool:
        """Rounds pair only within one run, so a row is kept whole or measured anew."""
        outcomes = [self._results.outcomes.get(cell) for cell in row]
        for cell, outcome in zip(row, outcomes, strict=True):
            if outcome is None or outcome.reason is Reason.NO_DEVICE:
                return False
            if outcome.reason is Reason.NOT_INSTALLED:
                with suppress(Exception):
                    self._prepare(cell)
                    return False
        return True

    def _measure(self, device: Device, rows: list[list[Cell]]) -> None:
        for cells in rows:
            prepared = [self._prepared.pop(cell) for cell in cells]
            row = Row(device, [each for each in prepared if isinstance(each, Entrant)], self._tell)
            self._open.append(row)
            outcomes = row.measure(self._plan.method)
            self._open.remove(row)
            for cell, each in zip(cells, prepared, strict=True):
                if isinstance(each, CellError):
                    outcomes[cell] = Outcome(None, each.reason, each.detail)
            with self._lock:
                if self._stopping:
                    return
                self._results.outcomes.update(outcomes)
                self._observer.finished(cells)

    def _together(self, works: list[Callable[[], None]]) -> None:
        failures: list[Exception] = []

        def guarded(work: Callable[[], None]) -> None:
            try:
                with suppress(_Stopped):
                    work()
            except Exception as error:
                failures.append(error)

        threads = [threading.Thread(target=guarded, args=[w], daemon=True) for w in works]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        if failures:
            raise failures[0]

    def _connect(self, name: str, device: Device) -> None:
        """A resumed run's figures must all be of one machine, whatever has taken its name."""
        now, then = device.connect(), self._results.devices.get(name)
        kept = any(o.figures for cell, o in self._results.outcomes.items() if cell.device == name)
        if kept and then and (then.processor, then.system) != (now.processor, now.system):
            change = f"{then.processor}, {then.system}, and is now {now.processor}, {now.system}"
            raise UsageError(
                f"cannot resume: {name} was {change}. Name another file, or add --fresh."
            )
        self._results.devices[name] = now

    def _prepare_all(self) -> list[list[Cell]]:
        """Gives the rows that are still to do."""
        for name, device in self._plan.devices.items():
            try:
                self._connect(name, device)
            except CellError as error:
                self._absent[name] = error
        self._observer.begin(self._results)
        rows = [row for row in rows_of(self._plan.cells) if not self._is_done(row)]
        for cell in (cell for row in rows for cell in row):
            self._results.outcomes.pop(cell, None)
            try:
                self._prepared[cell] = self._prepare(cell)
            except Exception as error:
                self._prepared[cell] = as_cell_error(error)
        return rows

    def _stop(self) -> None:
        with self._lock:
            self._stopping = True
        for row in list(self._open):
            row.close()
        for device in self._plan.devices.values():
            device.close()
        self._observer.end()

    def prepare(self) -> dict[Cell, Path | CellError]:
        """Only makes each cell's file."""
        try:
            self._prepare_all()
        finally:
            self._stop()
        return {c: e.file.path if isinstance(e, Entrant) else e for c, e in self._prepared.items()}

    def run(self) -> None:
        try:
            rows = self._prepare_all()
            works = {
                name: partial(self._measure, device, [r for r in rows if r[0].device == name])
                for name, device in self._plan.devices.items()
            }
            # Driving the others takes this machine's time, so it is measured alone.
            self._together([work for name, work in works.items() if name != LOCAL])
            if LOCAL in works:
                works[LOCAL]()
        finally:
            self._stop()
