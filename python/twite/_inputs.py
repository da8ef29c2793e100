"""Turns what a caller passes to `run` into flat, named, contiguous arrays.

Whether those fit the model is for the library to say, so that every front end gives one message.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._descriptions import Spec
from ._errors import InvalidArgumentError, InvalidInputError

Value = bool | int | float | str | None
Arrays = dict[str, tuple[int, NDArray[Any]] | Value]

_MAX_NESTING = 32
_CODE_BY_NAME = _native.dtype_codes()
# In the machine's byte order only. Looking a type up is much faster than asking for its name.
_CODE_BY_DTYPE = {np.dtype(n): code for n, code in _CODE_BY_NAME.items() if n != "bfloat16"}
_PYTHON_NUMBERS = {bool, int, float}


class Binder:
    """Prepares inputs for one model."""

    def __init__(self, specs: Sequence[Spec], supplied: Collection[str] = ()) -> None:
        self._names = [spec.name for spec in specs]
        self._dtypes = {spec.alias: spec.dtype for spec in specs if spec.alias}
        self._dtypes |= {spec.name: spec.dtype for spec in specs}
        self._fixed = {spec.name for spec in specs if spec.fixed}
        required = [s for s in specs if not s.optional and s.name not in supplied] or specs
        if len(required) == 1:
            self._dtypes[""] = required[0].dtype
        # The names under which a list holds several inputs, and not the numbers of one.
        self._branches = {
            spec.name[:end] for spec in specs for end, char in enumerate(spec.name) if char == "."
        } - self._dtypes.keys()
        if "0" in self._dtypes or "0" in self._branches:
            self._branches |= {""} - self._dtypes.keys()

    def bind(self, inputs: object) -> Arrays:
        """Maps each dotted name to the library's type code and an array, or to a value."""
        arrays: Arrays = {}
        self._add(arrays, "", inputs, 0)
        return arrays

    def _add(self, arrays: Arrays, name: str, value: object, depth: int) -> None:
        if not isinstance(value, np.ndarray):
            if isinstance(value, str) or (name in self._fixed and _is_value(value)):
                self._put(arrays, name, value)
                return
            if value is None:
                if name and name not in self._dtypes and name not in self._branches:
                    self._put(arrays, name, None)  # For the library to refuse.
                return
            if isinstance(value, list | tuple) and name in self._branches:
                value = dict(enumerate(value))
            if isinstance(value, dict | Mapping):
                if depth == _MAX_NESTING:
                    raise _error(name, f"it is nested more than {_MAX_NESTING} deep")
                for key, item in value.items():
                    self._add(arrays, f"{name}.{key}" if name else str(key), item, depth + 1)
                return
            value = self._to_array(name, value)
        typed = _typed(value)
        if typed is None and name in self._fixed:
            raise _error(name, f"its value was fixed at export, but got {value.dtype} values")
        if typed is None:
            raise _error(name, f"expected an array of numbers, but got {value.dtype} values")
        self._put(arrays, name, typed)

    @staticmethod
    def _put(arrays: Arrays, name: str, item: Any) -> None:
        if name in arrays:
            raise _error(name, "it was given twice, nested and by its dotted name")
        arrays[name] = item

    def _to_array(self, name: str, value: object) -> NDArray[Any]:
        if not name and name not in self._dtypes:
            names = ", ".join(map(repr, self._names)) or "no inputs"
            raise InvalidInputError(f"pass the inputs as a dict, by name: the model takes {names}")
        try:
            array = np.asarray(value)
        except (ValueError, TypeError, RuntimeError) as error:
            raise _error(name, f"it does not make an array: {error}") from error
        dtype = self._dtypes.get(name)
        if dtype is None or array.dtype.kind not in "biuf" or not _is_plain_python(value):
            return array
        return _convert(name, array, dtype)


def bind_targets(targets: object) -> Arrays:
    """A trainer's targets, in whatever type they have: the library converts them."""
    if isinstance(targets, Mapping):
        return {str(name): _numbers("the targets", item) for name, item in targets.items()}
    return {"": _numbers("the targets", targets)}


def bind_weights(weights: object) -> Arrays:
    """New values for a trainer's weights. Python's own floats become float32."""
    if not isinstance(weights, Mapping):
        raise InvalidArgumentError(
            f"weights must map names to arrays, not {type(weights).__name__}"
        )
    arrays: Arrays = {}
    for name, value in weights.items():
        code, array = _numbers(f'weight "{name}"', value)
        if _is_plain_python(value):
            code, array = _CODE_BY_NAME["float32"], _convert(name, array, np.dtype(np.float32))
        arrays[str(name)] = code, array
    return arrays


def _numbers(subject: str, value: object) -> tuple[int, NDArray[Any]]:
    try:
        array = np.asarray(value)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InvalidInputError(f"{subject}: cannot make an array: {error}") from error
    typed = _typed(array)
    if typed is None:
        raise InvalidInputError(f"{subject}: expected numbers, but got {array.dtype} values")
    return typed


def _typed(array: NDArray[Any]) -> tuple[int, NDArray[Any]] | None:
    """The library's type code and the array as it reads one, or None if it has no such type."""
    code = _CODE_BY_DTYPE.get(array.dtype)
    if code is None:
        code = _CODE_BY_NAME.get(array.dtype.name)
        if code is None:
            return None
        array = array.astype(array.dtype.newbyteorder("="), copy=False)
    return code, np.asarray(array, order="C")


def _is_value(value: object) -> bool:
    """Whether the library takes this as a plain value. Any other number travels as an array."""
    if type(value) is int:
        return -(2**63) <= value < 2**63
    return value is None or type(value) in (bool, float)


def _is_plain_python(value: object) -> bool:
    """Whether this holds only Python's own numbers, which have no element type to respect."""
    pending = [[value]]
    while pending:
        items = pending.pop()
        kinds = set(map(type, items)) - _PYTHON_NUMBERS
        if kinds - {list, tuple}:
            return False
        if kinds:
            pending += [item for item in items if isinstance(item, list | tuple)]  # type: ignore[misc]
    return True


def _convert(name: str, array: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Gives Python's numbers the input's type. Floats may be rounded, and nothing else may change.

    Numbers of another kind, such as floats for an integer input, stay for the library to judge.
    """
    given, wanted = array.dtype.kind, dtype.kind
    if array.size and ((given == "b") != (wanted == "b") or (given == "f" and wanted in "iu")):
        return array
    with np.errstate(all="ignore"):
        converted = array.astype(dtype)
        if given == "f":
            lost = np.isfinite(array) & ~np.isfinite(converted)
        else:
            lost = (converted.astype(array.dtype) != array) | ((converted < 0) != (array < 0))
    if lost.any():
        raise _error(name, f"{dtype} cannot hold the value {array[lost][0]}")
    return converted


def _error(name: str, problem: str) -> InvalidInputError:
    subject = f'input "{name}"' if name else "the input"
    return InvalidInputError(f"{subject}: {problem}")
