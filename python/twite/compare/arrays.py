"""Named arrays in order, in files that any version of NumPy reads."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Named = dict[str, NDArray[Any]]


def save(path: Path | str, calls: Sequence[Named]) -> None:
    """`calls` all have the same names."""
    columns: dict[str, Any] = {
        f"{i}_{j}": a for i, call in enumerate(calls) for j, a in enumerate(call.values())
    }
    contents: dict[str, Any] = {"names": np.array(list(calls[0]), str), "count": len(calls)}
    with open(path, "wb") as file:
        np.savez(file, **contents, **columns)


def load(path: Path | str) -> list[Named]:
    with np.load(path) as file:
        names = [str(name) for name in file["names"]]
        return [
            {name: file[f"{i}_{j}"] for j, name in enumerate(names)} for i in range(file["count"])
        ]


def is_image(shape: Sequence[int]) -> bool:
    """Whether this is plainly a batch of images with their channels first."""
    return len(shape) == 4 and shape[1] <= 4 and min(shape[2:]) > 4


def is_text(inputs: Named) -> bool:
    """Models of tokens are quantized dynamically: their activations have outliers."""
    return all(array.dtype.kind in "ib" for array in inputs.values())
