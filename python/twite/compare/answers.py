"""Checks a cell's outputs against the reference's."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .device import Arrays
from .results import CellError, Reason

# The most that the error may be. int8 is held against the float model, where there is one.
TOLERANCES = {"f32": 1e-3, "f16": 0.05, "bf16": 0.15, "int8": 0.3}


def _forms(got: NDArray[Any], want: NDArray[Any]) -> list[NDArray[Any]]:
    """Runtimes drop axes of size 1, and a file of another format may have its channels last."""
    if got.shape == (want.size,):  # A benchmark program may write bare values.
        return [got]
    forms = [got]
    if got.ndim == want.ndim == 4 and got.shape != want.shape:
        forms += [got.transpose(0, 3, 1, 2), got.transpose(0, 2, 3, 1)]
    return [form for form in forms if form.squeeze().shape == want.squeeze().shape]


def _distance(got: NDArray[Any], want: NDArray[Any]) -> float:
    """The norm of the difference over that of `want`. What is not finite must be the same."""
    got, want = (array.astype(np.float64).ravel() for array in (got, want))
    finite = np.isfinite(want)
    if not np.array_equal(got[~finite], want[~finite], equal_nan=True):
        return math.inf
    difference = float(np.linalg.norm(got[finite] - want[finite]))
    return difference / (float(np.linalg.norm(want[finite])) or 1) if difference >= 0 else math.inf


def check(outputs: Arrays, expected: Arrays, tolerance: float) -> float:
    """Gives the worst output's error. Converters reorder outputs, so each finds its nearest."""
    if len(outputs) != len(expected):
        raise CellError(Reason.WRONG_ANSWER, f"{len(outputs)} outputs, not {len(expected)}")
    left, worst = dict(enumerate(outputs)), 0.0
    for place, want in enumerate(expected):
        errors = [(_distance(f, want), i) for i, got in left.items() for f in _forms(got, want)]
        if not errors:
            detail = f"output {place} has the shape {outputs[place].shape}, not {want.shape}"
            raise CellError(Reason.WRONG_ANSWER, detail)
        error, index = min(errors)
        if error > tolerance:
            detail = f"output {place} is off by {error:.2g}, and {tolerance:g} is allowed"
            raise CellError(Reason.WRONG_ANSWER, detail)
        worst = max(worst, error)
        del left[index]
    return worst
