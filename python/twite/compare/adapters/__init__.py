"""One module for each runtime, with `VERSION` and `load(setup) -> Run`.

A `Run` is what is timed: it takes NumPy arrays and gives the outputs in ordinary memory. An adapter
computes at the precision that is asked, or refuses. docs/benchmarking.md lists their settings.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..arrays import Named
from ..results import CellError, Reason

Run = Callable[[Named], Iterable[Any]]


@dataclass(frozen=True)
class Setup:
    path: Path
    backend: str
    precision: str  # With int8 the file is quantized, and what it leaves in float is float32.
    threads: int
    inputs: Named  # Those of the first run. Later ones have the same shapes.
    notes: list[str] = field(default_factory=list)
    checks: list[Callable[[], None]] = field(default_factory=list)  # Run after the first run.

    @property
    def floats(self) -> str:
        return "f32" if self.precision == "int8" else self.precision

    def require(self, holds: object, lack: str = "") -> None:
        if not holds:
            lack = lack or f"it does not compute in {self.precision} on this {self.backend}"
            raise CellError(Reason.NO_PROCESSOR, lack)
