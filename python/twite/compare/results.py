"""What a run finds: for each cell of the matrix, figures or the reason why there are none."""

from dataclasses import dataclass, field
from enum import Enum
from typing import Any

LOCAL = "local"  # The name of this machine as a device.


class UsageError(Exception):
    """A mistake in the flags, the TOML file or a results file. The text names the flag or key."""


@dataclass(frozen=True)
class Cell:
    model: str
    runtime: str  # The column's label: an adapter's name, or a name that the user gave to one.
    backend: str  # cpu, gpu or nnapi
    precision: str  # f32, f16, bf16 or int8
    threads: int
    device: str = LOCAL

    @property
    def row(self) -> tuple[str, str, str, int, str]:
        """Cells of one row differ only in runtime. Their rounds are interleaved, so they pair."""
        return self.model, self.backend, self.precision, self.threads, self.device


class Reason(Enum):
    """The values are what tables show and results files store."""

    NOT_INSTALLED = "not installed"
    NO_PROCESSOR = "no such processor"  # Or none that computes at this precision.
    UNSUPPORTED = "unsupported operator"
    NO_FILE = "no model file"  # Nothing converts the model to this runtime's format and precision.
    WRONG_ANSWER = "wrong answer"
    CRASHED = "crashed"
    TIMED_OUT = "timed out"
    NO_DEVICE = "device unavailable"  # Absent, unauthorized, unplugged or full. Resuming retries.


class CellError(Exception):
    """Ends one cell, and no other."""

    def __init__(self, reason: Reason, detail: str) -> None:
        super().__init__(reason, detail)
        self.reason, self.detail = reason, detail

    def __str__(self) -> str:
        return f"{self.reason.value}: {self.detail}"


@dataclass(frozen=True)
class Figures:
    """None stands for what the runtime or the device does not tell."""

    median_ms: float  # The median of `rounds_ms`.
    rounds_ms: tuple[float, ...]  # Each round's median, in order.
    min_ms: float
    p90_ms: float | None = None
    p99_ms: float | None = None
    runs: int = 0
    load_ms: float | None = None
    first_run_ms: float | None = None
    peak_memory_bytes: int | None = None  # Resident, above the process before it loaded the model.
    error: float | None = None  # Relative to the reference. None if the answer was not checked.
    top1: float | None = None  # From 0 to 1.
    top5: float | None = None
    version: str = ""  # The runtime's.
    note: str = ""  # What a reader should know, such as why the answer was not checked.


@dataclass(frozen=True)
class Outcome:
    """Either `figures` or `reason`."""

    figures: Figures | None = None
    reason: Reason | None = None
    detail: str = ""


@dataclass(frozen=True)
class DeviceInfo:
    processor: str = ""
    system: str = ""
    cores: int | None = None
    emulated: bool = False  # Its times say nothing about hardware, and tables must mark them.


@dataclass
class Results:
    cells: list[Cell]  # The whole matrix, in the order of the tables.
    baseline: str  # The runtime that ratios are against.
    outcomes: dict[Cell, Outcome] = field(default_factory=dict)  # Lacks the cells still to do.
    devices: dict[str, DeviceInfo] = field(default_factory=dict)
    # JSON values: what shaped the figures. A run resumes only from a file whose method is its own.
    method: dict[str, Any] = field(default_factory=dict)
    started: str = ""  # ISO 8601, in UTC.


class Observer:
    """Hears of a run's progress. Calls come from one thread at a time."""

    def begin(self, results: Results) -> None:
        """`results` stays the same object, and may already hold the outcomes of an earlier run."""

    def activity(self, cell: Cell, text: str) -> None:
        """What is now being done for `cell`, such as "converting" or "round 3 of 10"."""

    def finished(self, cells: list[Cell]) -> None:
        """The outcomes of these cells, one row's, are now in the results."""

    def end(self) -> None:
        """Called after an interrupt too."""
