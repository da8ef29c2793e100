"""How the scheduler measures a cell, wherever that is.

Each device has a thread of its own, which takes its rows one by one: it opens the row's cells,
gives them turns, and closes them. Any method may raise `CellError`, and none may outlast its limit.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from .results import Cell, DeviceInfo

Arrays = list[NDArray[Any]]


@dataclass(frozen=True)
class Job:
    cell: Cell
    adapter: str  # twite, onnxruntime, litert, executorch, openvino, ncnn, mnn or pytorch
    # The model in the adapter's format, then those that must lie beside it.
    files: tuple[Path, ...]
    # By name, in the file's order, types and layout. Empty if they are unknown: use seeded values.
    inputs: dict[str, NDArray[Any]]
    time_limit: float  # Seconds for each of the load and a turn.
    python: str = ""  # On this machine, the interpreter that has the runtime.


@dataclass(frozen=True)
class Start:
    """The load and the first run."""

    load_ms: float | None = None
    first_run_ms: float | None = None
    outputs: Arrays | None = None  # For `Job.inputs`, as the file types them. None if not known.
    version: str = ""
    note: str = ""


@dataclass(frozen=True)
class Turn:
    """A program that gives only a summary has its median as the one time, and sets the rest."""

    times_ms: list[float] = field(default_factory=list)
    peak_memory_bytes: int | None = None
    runs: int | None = None
    min_ms: float | None = None
    p90_ms: float | None = None
    p99_ms: float | None = None


class Session(ABC):
    """One cell that is ready to run. Between calls it uses no processor time."""

    start: Start

    @abstractmethod
    def turn(self, seconds: float) -> Turn:
        """Warms up, then times runs for about `seconds`: at least one."""

    def infer(self, inputs: dict[str, NDArray[Any]]) -> Arrays | None:
        """The outputs for other inputs, for accuracy. None if the runtime cannot give them."""
        return None

    @abstractmethod
    def close(self) -> None:
        """Never raises. After an interrupt it may come from another thread, during a call."""


class Device(ABC):
    name: str  # `Cell.device`

    @abstractmethod
    def connect(self) -> DeviceInfo:
        """Called first. A `CellError` becomes the outcome of all the device's cells."""

    def check(self, cell: Cell, adapter: str) -> None:  # noqa: B027
        """Raises `CellError` if the cell cannot run here, before a model is converted for it."""

    @abstractmethod
    def open(self, job: Job) -> Session: ...

    def has_room(self, job: Job) -> bool:
        """Whether `job` fits in memory beside the open sessions."""
        return True

    def close(self) -> None:  # noqa: B027
        """Called last, also after a failure. Never raises."""
