"""Plain values that describe a model and its plan. They outlive the model."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._devices import Device
from ._errors import InvalidArgumentError, UnsupportedError


@dataclass(frozen=True)
class Quantization:
    """How integers stand for real numbers: real = (integer - zero_point) * scale."""

    scales: tuple[float, ...]
    """One, or one for each index along `axis`."""
    zero_points: tuple[int, ...]
    axis: int = 0

    @property
    def scale(self) -> float:
        """The scale of a tensor that has only one."""
        return self.scales[self._only()]

    @property
    def zero_point(self) -> int:
        """The zero point of a tensor that has only one."""
        return self.zero_points[self._only()]

    def dequantize(self, integers: ArrayLike) -> NDArray[np.float32]:
        """The real numbers that these integers stand for."""
        array = np.asarray(integers, np.float32)
        shape = [1] * array.ndim
        if len(self.scales) > 1:
            if array.shape[self.axis : self.axis + 1] != (len(self.scales),):
                raise InvalidArgumentError(
                    f"there are {len(self.scales)} scales along axis {self.axis}, "
                    f"but the shape is {array.shape}"
                )
            shape[self.axis] = -1
        zero_points = np.array(self.zero_points, np.float32).reshape(shape)
        return np.asarray((array - zero_points) * np.array(self.scales, np.float32).reshape(shape))

    def _only(self) -> int:
        if len(self.scales) > 1:
            raise InvalidArgumentError(
                f"each index along axis {self.axis} has its own: use scales and zero_points"
            )
        return 0


@dataclass(frozen=True)
class Normalization:
    """What an input expects of raw values, such as pixels. A run does not apply it."""

    mean: tuple[float, ...]
    """One, or one for each channel."""
    std: tuple[float, ...]

    def apply(self, raw: ArrayLike) -> NDArray[np.float32]:
        """(raw - mean) / std, with the channels last. The result serves a quantized input too."""
        array = np.asarray(raw, np.float32)
        if len(self.mean) > 1 and array.shape[-1:] != (len(self.mean),):
            raise InvalidArgumentError(
                f"the last axis must have {len(self.mean)} channels, but the shape is {array.shape}"
            )
        mean, std = np.array([self.mean, self.std], np.float32)
        return np.asarray((array - mean) / std, np.float32)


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
    alias: str | None = None
    """A second name that finds it."""
    resizable: bool = False
    """Whether an input may have other sizes than `shape`, if the model allows them."""
    description: str = ""
    labels: tuple[str, ...] = field(default=(), repr=False)
    """The names of the positions along the last axis, unless `labels_name_values`."""
    labels_name_values: bool = field(default=False, repr=False)
    """Whether each element is the index of a label, as a detector's classes are."""
    quantization: Quantization | None = None
    """An input that has one also takes floats, which a run quantizes."""
    normalization: Normalization | None = None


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
    signatures: tuple[str, ...] = ()
    """The named ways into a TFLite file, each with its own inputs and outputs."""
    signature: str | None = None
    """The one that was loaded."""
    attached_files: dict[str, int] = field(default_factory=dict)
    """The size of each file that the model's file carries, such as a vocabulary."""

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
    """The arithmetic that the kernel really uses: "f32", "int8", or "f32, int4 weights"."""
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
    backend: str
    """The accelerator's if any step runs on one, and else the CPU's."""
    fallback: str | None
    """Why no step runs on an accelerator that was asked for, or why "cpu" lacks the precision."""
    choice: str | None
    """What "auto" has chosen and why, or that it has not yet."""
    dispatches: int
    """In a profile: the pieces of work that the device was given."""
    bytes_moved: int
    """In a profile: to the device and back."""
    device: Device | None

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
    return tuple(_make_spec(*fields) for fields in specs)


def _make_spec(name: str, dtype: str, *fields: Any) -> Spec:
    *more, quantization, normalization = fields
    more.append(quantization and Quantization(*quantization))
    more.append(normalization and Normalization(*normalization))
    return Spec(name, numpy_dtype(dtype), *more)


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
    steps, device, *rest = fields
    rest.append(device and Device(*device))
    return Report(tuple(Step(*step) for step in steps), *rest)
