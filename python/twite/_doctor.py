"""What Twite finds on this machine, for a bug report."""

from dataclasses import dataclass, field
from typing import Any, Literal

from . import _native
from ._arguments import seconds
from ._devices import Device


@dataclass(frozen=True)
class BackendCheck:
    """How a backend, or one of its devices, did on a small graph with known results."""

    name: str
    health: Literal["works", "absent", "fails"]
    reason: str | None
    """None if it works, as is the cure."""
    cure: str | None
    device: Device | None
    """None in the check of a backend as a whole."""


@dataclass(frozen=True)
class Diagnosis:
    """The doctor's report. `str()` gives it as text, with no environment, user name or path."""

    ok: bool
    """Whether no backend fails. One that is absent does not count."""
    version: str
    platform: str
    system: str
    page_bytes: int
    cpu_features: tuple[str, ...]
    isa: str | None
    """The tier of kernels in use, or None if there is none."""
    isa_cap: str | None
    """The tier that TWITE_ISA names."""
    big_cores: int
    little_cores: int
    left_out: dict[str, str] = field(hash=False)
    """Each part that the build had to leave out, with the reason."""
    backends: tuple[BackendCheck, ...]
    devices: tuple[BackendCheck, ...]
    """One for each accelerator. A backend fails if any of its devices does."""
    text: str = field(repr=False)

    def __str__(self) -> str:
        return self.text


def doctor(*, driver_timeout: float | None = None) -> Diagnosis:
    """Runs each backend and device. What is wrong is in the result, not raised.

    `driver_timeout` is as in `load`.
    """
    fields = _native.doctor(seconds(driver_timeout))
    for name in ("backends", "devices"):
        fields[name] = tuple(_make_check(*check) for check in fields[name])
    return Diagnosis(**fields)


def _make_check(*fields: Any) -> BackendCheck:
    *rest, device = fields
    rest.append(device and Device(*device))
    return BackendCheck(*rest)
