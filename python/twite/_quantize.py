"""Writing a float model as a quantized ONNX file."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np

from . import _native
from ._arguments import Path, count, file_path, names, seconds
from ._cancel import CancelToken, canceller
from ._errors import InvalidArgumentError, InvalidInputError
from ._inputs import Arrays
from ._loading import Loading, Source, encode
from ._model import Inputs, Model


@dataclass(frozen=True)
class QuantizerLayer:
    """What became of a convolution, a matmul or a table of embeddings."""

    name: str
    op: str
    method: str
    """One of "static" and "dynamic", which multiply integers, "weights" and "excluded"."""
    weight_dtype: str
    """Such as "int8" or "uint4"."""
    weight_count: int


def quantize(
    model: Model | Source,
    path: Path,
    *,
    mode: str = "dynamic",
    data: Inputs | Iterable[Inputs] | None = None,
    exclude: str | Iterable[str] = (),
    block_size: int | None = None,
    ranges: str | None = None,
    reduce_range: bool = False,
    timeout: float | None = None,
    cancel: CancelToken | None = None,
) -> tuple[QuantizerLayer, ...]:
    """Writes a float model as quantized, standard ONNX, and lists what became of its layers.

    A failure or a kill leaves what was at `path` before.

    Args:
        model: A model, or what `load` takes.
        path: The file to write.
        mode: "dynamic", "static", "int4" or "int8_weights".
        data: For "static". An array, or a dict of arrays, with examples along the first axis; or
            any iterable of what `Model.run` takes.
        exclude: Patterns for the nodes or weights to leave in float, such as "*/head/*".
        block_size: For "int4" and "int8_weights": how many weights share a scale.
        ranges: For "static": "mse", the default, or "minmax", which clips nothing.
        reduce_range: Uses 7 bits for weights, for ONNX Runtime on x86 without VNNI.
        timeout: After so many seconds it ends with `TimedOutError`.
        cancel: Lets another thread end it with `CancelledError`.
    """
    file = file_path("the file", path)
    options = {
        "mode": str(mode),
        "block_size": None if block_size is None else count("the block size", block_size),
        "ranges": None if ranges is None else str(ranges),
        "reduce_range": bool(reduce_range),
        "exclude": names("exclude", exclude),
    }
    with ExitStack() as stack:
        if not isinstance(model, Model):
            model = stack.enter_context(Model(_native.Model(*encode(model), Loading(lazy=True))))
        layers = _native.quantize(
            model._native, file, options, _calls(model, data), seconds(timeout), canceller(cancel)
        )
    return tuple(QuantizerLayer(*fields) for fields in layers)


def _calls(model: Model, data: object) -> Iterator[Arrays]:
    if isinstance(data, np.ndarray | Mapping):
        yield from _batches(model, model._binder.bind(data))
    elif isinstance(data, Iterable) and not isinstance(data, str | bytes):
        yield from map(model._binder.bind, data)
    elif data is not None:
        raise InvalidArgumentError(
            f"data must be an array, a dict of arrays, or an iterable of inputs, not {data!r}"
        )


def _batches(model: Model, arrays: Arrays) -> Iterator[Arrays]:
    """Cuts a data set into the smallest batches that the model takes. The last one is filled up."""
    columns = {n: item for n, item in arrays.items() if isinstance(item, tuple) and item[1].ndim}
    lengths = {len(array) for _, array in columns.values()}
    if len(lengths) > 1:
        raise InvalidInputError(
            f"the arrays have {sorted(lengths)} examples along their first axes: "
            "make them equal, or pass a list with the inputs of each call"
        )
    first = next((spec.shape[0] for spec in model.inputs if spec.shape), 1)
    batch = max(first, 1) if isinstance(first, int) else 1
    total = lengths.pop() if lengths else 1
    for start in range(0, total, batch):
        chosen = np.arange(start, start + batch) % total
        yield arrays | {name: (code, array[chosen]) for name, (code, array) in columns.items()}
