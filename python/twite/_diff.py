"""Finding the first tensor where two models part."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from . import _native
from ._arguments import count, named_shapes, real, seconds
from ._benchmark import BenchmarkInput
from ._cancel import CancelToken, canceller
from ._errors import InvalidArgumentError
from ._model import Inputs, Model


@dataclass(frozen=True)
class DiffTensor:
    """A tensor that both models compute. A quantized one counts as the numbers it stands for."""

    name: str
    second_name: str
    """Another only for an output that was paired by its alias or its place."""
    op: str
    first_type: str
    second_type: str
    is_output: bool
    agrees: bool
    comparable: bool
    """False if the shapes do not go together. The rest is then 0 or empty."""
    transposed: bool
    """Whether one has its channels first, and the other last."""
    max_error: float
    rms_error: float
    allowed_error: float
    magnitude: float
    """The largest that is finite, in the first model's tensor."""
    step: float
    """The scale of a quantized tensor, and otherwise 0."""
    element_count: int
    differing_count: int
    worst_index: str
    """Such as "[0, 3, 7]": where the largest error is, and the next two values."""
    first_value: float
    second_value: float


@dataclass(frozen=True)
class Diff:
    """What `diff` found."""

    tensors: tuple[DiffTensor, ...] = field(repr=False)
    """In the order in which the first model computes them."""
    first_difference: DiffTensor | None
    """None if they all agree."""
    inputs: tuple[BenchmarkInput, ...]
    first_backend: str
    second_backend: str
    notes: tuple[str, ...]
    """Of a fallback, or of outputs that have no partner."""


def diff(
    first: Model,
    second: Model,
    inputs: Inputs | None = None,
    *,
    shapes: Mapping[str, Iterable[int]] | None = None,
    seed: int = 0,
    tolerance: float | None = None,
    outputs_only: bool = False,
    timeout: float | None = None,
    cancel: CancelToken | None = None,
) -> Diff:
    """Runs two models on the same input, and compares their outputs and like-named tensors.

    Args:
        first: A model from `load`.
        second: Another file, or the same one on another backend.
        inputs: Some or all of the first model's. The others get seeded values.
        shapes: For seeded inputs, by name.
        seed: For those values, and for random operators.
        tolerance: As a share of a tensor's largest magnitude. By default it is 1e-4, or 0.02 after
            16-bit floats or a quantized activation, and at least 5 steps of a quantized tensor.
        outputs_only: Compares no intermediate tensor.
        timeout: After so many seconds it ends with `TimedOutError`.
        cancel: Lets another thread end it with `CancelledError`.
    """
    for model in (first, second):
        if not isinstance(model, Model):
            raise InvalidArgumentError(f"diff takes two models from twite.load, not {model!r}")
    options = {
        "shapes": named_shapes(shapes),
        "seed": count("the seed", seed, 2**64),
        "tolerance": None if tolerance is None else real("the tolerance", tolerance),
        "outputs_only": bool(outputs_only),
    }
    given = {} if inputs is None else first._binder.bind(inputs)
    rows, seeded, *rest = _native.diff(
        first._native, second._native, given, options, seconds(timeout), canceller(cancel)
    )
    tensors = tuple(DiffTensor(*row) for row in rows)
    parting = next((tensor for tensor in tensors if not tensor.agrees), None)
    return Diff(tensors, parting, tuple(BenchmarkInput(*each) for each in seeded), *rest)
