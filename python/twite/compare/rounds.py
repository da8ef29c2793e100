"""Measures one row of the matrix: its runtimes take turns, round after round."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from statistics import median

import numpy as np

from . import accuracy, answers, samples
from .device import Arrays, Device, Job, Session, Start, Turn
from .models import File, Model
from .results import Cell, CellError, Figures, Outcome, Reason


@dataclass(frozen=True)
class Method:
    rounds: int
    turn_seconds: float
    starts: int
    tolerances: dict[str, float]  # By precision.


@dataclass
class Entrant:
    """A cell whose file is made, and what has been measured of it."""

    job: Job
    model: Model
    file: File
    expected: Arrays | None
    notes: list[str] = field(default_factory=list)
    session: Session | None = None  # Open from turn to turn, if there is room for it.
    failure: CellError | None = None
    starts: list[Start] = field(default_factory=list)
    turns: list[Turn] = field(default_factory=list)
    error: float | None = None
    ranks: list[int] = field(default_factory=list)

    def close(self) -> None:
        session, self.session = self.session, None
        if session:
            session.close()


def real_outputs(outputs: Arrays, file: File) -> Arrays:
    specs = file.outputs if len(file.outputs) == len(outputs) else [None] * len(outputs)
    return [samples.real(array, spec) for array, spec in zip(outputs, specs, strict=True)]


def as_cell_error(error: Exception) -> CellError:
    """No fault in one cell, such as a full disk or an output that is no number, ends the others."""
    if isinstance(error, CellError):
        return error
    return CellError(Reason.CRASHED, f"{type(error).__name__}: {error}")


def _middle(values: list[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return median(known) if known else None


def _figures(entrant: Entrant) -> Figures:
    turns, start = entrant.turns, entrant.starts[0]
    rounds = tuple(median(turn.times_ms) for turn in turns)
    times = np.concatenate([turn.times_ms for turn in turns])
    p90, p99 = (float(value) for value in np.percentile(times, [90, 99]))
    is_summary = turns[0].runs is not None
    return Figures(
        median(rounds),
        rounds,
        min(turn.min_ms or min(turn.times_ms) for turn in turns),
        _middle([turn.p90_ms for turn in turns]) if is_summary else p90,
        _middle([turn.p99_ms for turn in turns]) if is_summary else p99,
        sum(turn.runs or len(turn.times_ms) for turn in turns),
        _middle([each.load_ms for each in entrant.starts]),
        _middle([each.first_run_ms for each in entrant.starts]),
        turns[0].peak_memory_bytes,  # Later, the worker's own lists of times would count.
        entrant.error,
        accuracy.top(entrant.ranks, 1) if entrant.ranks else None,
        accuracy.top(entrant.ranks, 5) if entrant.ranks else None,
        start.version,
        "; ".join(filter(None, [start.note, *entrant.notes])),
    )


class Row:
    def __init__(
        self, device: Device, entrants: list[Entrant], tell: Callable[[Cell, str], None]
    ) -> None:
        self._device, self._entrants, self._tell = device, entrants, tell

    def _each(self, doing: str, work: Callable[[Entrant], None], number: int = 0) -> None:
        """The order turns and reverses with `number`, so that no place or neighbour favours one."""
        shift = number // 2 % max(1, len(self._entrants))
        order = self._entrants[shift:] + self._entrants[:shift]
        for entrant in order[:: -1 if number % 2 else 1]:
            if entrant.failure is None:
                self._tell(entrant.job.cell, doing)
                try:
                    work(entrant)
                except Exception as error:
                    entrant.failure = as_cell_error(error)
                    entrant.close()

    @contextmanager
    def _session(self, entrant: Entrant) -> Iterator[Session]:
        if entrant.session:
            yield entrant.session
            return
        entrant.session = self._device.open(entrant.job)
        try:
            yield entrant.session
        finally:
            entrant.close()

    def _start(self, method: Method, entrant: Entrant) -> None:
        entrant.close()
        stays = self._device.has_room(entrant.job)
        entrant.session = self._device.open(entrant.job)
        entrant.starts.append(start := entrant.session.start)
        if not stays:
            entrant.close()
        if start.outputs is not None and entrant.expected is not None:
            outputs = real_outputs(start.outputs, entrant.file)
            tolerance = method.tolerances[entrant.job.cell.precision]
            entrant.error = answers.check(outputs, entrant.expected, tolerance)

    def _classify(self, entrant: Entrant) -> None:
        labelled, examples = entrant.model.workshop.labelled, entrant.model.photos()
        if not labelled or not examples:
            return
        with self._session(entrant) as session:
            try:
                for inputs, label in examples:
                    outputs = session.infer(samples.conform(inputs, entrant.file.inputs))
                    if outputs is None:
                        return
                    place = label + labelled.shift(outputs[0].size)
                    entrant.ranks.append(accuracy.rank(outputs[0], place))
            except ValueError as error:
                entrant.ranks.clear()
                entrant.notes.append(f"no accuracy: {error}")
        if entrant.model.is_seeded:
            entrant.notes.append("the weights are seeded, so accuracy is chance: see --pretrained")

    def measure(self, method: Method) -> dict[Cell, Outcome]:
        def turn(entrant: Entrant) -> None:
            with self._session(entrant) as session:
                entrant.turns.append(session.turn(method.turn_seconds))

        try:
            for number in range(method.starts):
                self._each("loading", partial(self._start, method), number)
            for number in range(method.rounds):
                self._each(f"round {number + 1} of {method.rounds}", turn, number)
            if any(entrant.model.workshop.labelled for entrant in self._entrants):
                self._each("classifying", self._classify)
        finally:
            self.close()
        return {
            e.job.cell: Outcome(None, e.failure.reason, e.failure.detail)
            if e.failure
            else Outcome(_figures(e))
            for e in self._entrants
        }

    def close(self) -> None:
        for entrant in self._entrants:
            entrant.close()
