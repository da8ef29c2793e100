"""Seeded inputs, and the same values in the form that each file takes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import Spec
from .arrays import Named, is_image
from .results import CellError, Reason

TOKEN_IDS = 100  # Even a small vocabulary has as many.
BLOTCHES = (1, 4, 16, 64)  # Cells along a side.


def _picture(shape: tuple[int, ...], rng: np.random.Generator) -> NDArray[Any]:
    """Noise at several scales, which differs from image to image after pooling, as photos do."""
    batch, channels, height, width = shape
    total = rng.standard_normal(shape)
    for cells in BLOTCHES:
        rows, columns = (np.arange(side) * cells // side for side in (height, width))
        total += rng.standard_normal((batch, channels, cells, cells))[:, :, rows][..., columns]
    return np.asarray(total / np.sqrt(1 + len(BLOTCHES)))


def _values(spec: Spec, shape: tuple[int, ...], rng: np.random.Generator) -> NDArray[Any]:
    assert spec.dtype is not None
    if spec.dtype.kind == "f":
        return _picture(shape, rng) if is_image(shape) else rng.standard_normal(shape)
    if "mask" in spec.name:
        return np.ones(shape)
    if spec.dtype.itemsize == 1 and spec.dtype.kind != "b":
        return rng.integers(0, 256, shape)
    # Wider integers may be indices.
    return rng.integers(0, TOKEN_IDS if spec.name == "input_ids" else 2, shape)


def seeded(specs: Sequence[Spec], shapes: dict[str, tuple[int, ...]], seed: int) -> Named:
    """A size that may change is 1, unless `shapes` has the input."""
    rng, inputs = np.random.default_rng(seed), {}
    for spec in specs:
        if spec.dtype is None or (spec.shape is None and spec.name not in shapes):
            raise CellError(Reason.NO_FILE, f'cannot make up input "{spec.name}": give --inputs')
        least = (
            s if isinstance(s, int) else max(1, spec.ranges.get(s, (1,))[0])
            for s in spec.shape or ()
        )
        values = _values(spec, shapes.get(spec.name) or tuple(least), rng)
        inputs[spec.name] = np.asarray(values).astype(spec.dtype, order="C")
    return inputs


def real(array: NDArray[Any], spec: Spec | None) -> NDArray[Any]:
    """The numbers that `array` stands for."""
    if spec and spec.quantization and array.dtype.kind in "iu":
        return spec.quantization.dequantize(array)
    return array


def _fits(shape: tuple[int, ...], spec: Spec) -> bool:
    pairs = zip(shape, spec.shape or shape, strict=False)
    return all(isinstance(want, str) or want == size for size, want in pairs)


def _fit(array: NDArray[Any], spec: Spec) -> NDArray[Any]:
    if array.ndim == 4 and not _fits(array.shape, spec):
        turned = (array.transpose(order) for order in ((0, 2, 3, 1), (0, 3, 1, 2)))
        array = next((each for each in turned if _fits(each.shape, spec)), array)
    if spec.quantization and spec.dtype is not None and array.dtype.kind == "f":
        limits, scale = np.iinfo(spec.dtype), spec.quantization
        array = np.clip(np.rint(array / scale.scale) + scale.zero_point, limits.min, limits.max)
    return np.asarray(array).astype(spec.dtype or array.dtype, order="C")


def conform(inputs: Named, specs: Sequence[Spec] | None) -> Named:
    """Real numbers as a file's own inputs: by name if all match, and else by position."""
    if specs is None:
        return inputs
    if len(specs) != len(inputs):
        detail = f"its file takes {len(specs)} inputs, but the model has {len(inputs)}"
        raise CellError(Reason.NO_FILE, detail)
    by_name = all(spec.name in inputs for spec in specs)
    ordered = [inputs[spec.name] for spec in specs] if by_name else list(inputs.values())
    return {spec.name: _fit(array, spec) for spec, array in zip(specs, ordered, strict=True)}
