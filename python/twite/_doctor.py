"""What Twite finds on this machine, for a bug report."""

from dataclasses import dataclass, field
from typing import Literal

from . import _native


@dataclass(frozen=True)
class BackendCheck:
    """How a backend did on a small graph with known results."""

    name: str
    health: Literal["works", "absent", "fails"]
    reason: str | None
    """None if it works, as is the cure."""
    cure: str | None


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
    text: str = field(repr=False)

    def __str__(self) -> str:
        return self.text


def doctor() -> Diagnosis:
    """Looks at the machine and runs each backend. What is wrong is in the result, not raised."""
    fields = _native.doctor()
    fields["backends"] = tuple(BackendCheck(*check) for check in fields["backends"])
    return Diagnosis(**fields)
