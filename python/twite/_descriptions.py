"""Plain values that describe a model and its plan. They outlive the model."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import UnsupportedError


@dataclass(frozen=True)
class Spec:
    """What a model takes or gives."""

    name: str
    dtype: np.dtype[Any] | None
    """None where NumPy has no such type: text, a list, 4 bits, or bfloat16 without ml_dtypes."""
    shape: tuple[int | str, ...] | None
    """A str names a size that may change from call to call. None if even the rank is unknown."""
    optional: bool
    """Whether an input may be left out, because it is unused or fixed."""
    ranges: dict[str, tuple[int, int | None]] = field(default_factory=dict, hash=False)
    """The least and the most for each size that the export limited. None is no limit."""
    fixed: bool = False
    """Whether this is no tensor, but a `value` that was fixed at export."""
    value: bool | int | float | str | None = None


@dataclass(frozen=True)
class OperatorUse:
    """One kind of operator in a model's file."""

    name: str
    count: int
    unsupported: str | None
    """Why Twite cannot run it, or None when it can."""


@dataclass(frozen=True)
class ModelInfo:
    """What a model's file says about it."""

    format: str
    format_version: str
    producer: str
    inputs: tuple[Spec, ...]
    outputs: tuple[Spec, ...]
    operators: tuple[OperatorUse, ...]
    metadata: dict[str, str]
    parameter_count: int
    parameter_bytes: int

    @property
    def unsupported(self) -> dict[str, str]:
        """Each operator that Twite cannot run, with the reason."""
        return {use.name: use.unsupported for use in self.operators if use.unsupported is not None}


@dataclass(frozen=True)
class Step:
    """One step of a model's plan: one or more of the file's nodes, fused."""

    name: str
    op: str
    backend: str
    kernel: str
    precision: str
    fallback: str | None
    """Why the backend that was asked for does not run it."""
    output: str
    seconds: float
    multiply_adds: int


@dataclass(frozen=True)
class Report:
    """What runs where and, in a profile, what it costs. `str()` gives a table."""

    steps: tuple[Step, ...]
    weight_bytes: int
    arena_bytes: int
    peak_live_bytes: int
    table: str = field(repr=False)

    def __str__(self) -> str:
        return self.table


def numpy_dtype(name: str) -> np.dtype[Any] | None:
    """NumPy's type for one of the library's type names."""
    if name == "bfloat16":
        try:
            import ml_dtypes
        except ImportError:
            return None
        dtype: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
        return dtype
    return None if name in ("unknown", "int4", "uint4") else np.dtype(name)


def make_specs(specs: tuple[Any, ...]) -> tuple[Spec, ...]:
    """Gives the native module's specs their class."""
    return tuple(Spec(name, numpy_dtype(dtype), *more) for name, dtype, *more in specs)


def as_bfloat16(name: str, array: NDArray[Any]) -> NDArray[Any]:
    """The native module gives bfloat16 as uint16."""
    bfloat16 = numpy_dtype("bfloat16")
    if bfloat16 is None:
        raise UnsupportedError(f'output "{name}" is bfloat16: install ml_dtypes to get it')
    return array.view(bfloat16)


def make_info(fields: tuple[Any, ...]) -> ModelInfo:
    """Gives the native module's description of a model its classes."""
    format_, version, producer, inputs, outputs, operators, *rest = fields
    inputs, outputs = make_specs(inputs), make_specs(outputs)
    uses = tuple(OperatorUse(*use) for use in operators)
    return ModelInfo(format_, version, producer, inputs, outputs, uses, *rest)


def make_report(fields: tuple[Any, ...]) -> Report:
    """Gives the native module's report its classes."""
    steps, *rest = fields
    return Report(tuple(Step(*step) for step in steps), *rest)
