"""Checks an argument's type. Whether its value will do is mostly for the library to say."""

import numbers
import operator
import os
from collections.abc import Iterable, Mapping
from typing import Any

from ._errors import InvalidArgumentError

Path = str | os.PathLike[str]


def count(what: str, value: Any, end: int = 2**63) -> int:
    """A whole number from 0 up to before `end`."""
    try:
        number = operator.index(value)
    except TypeError:
        number = -1
    if number < 0:
        raise InvalidArgumentError(f"{what} must be a whole number, 0 or more, not {value!r}")
    if number >= end:
        raise InvalidArgumentError(f"{number} is too large for {what}")
    return number


def integer(what: str, value: Any, bits: int = 64) -> int:
    """A whole number of either sign."""
    try:
        number = operator.index(value)
    except TypeError:
        raise InvalidArgumentError(f"{what} must be a whole number, not {value!r}") from None
    if not -(2 ** (bits - 1)) <= number < 2 ** (bits - 1):
        raise InvalidArgumentError(f"{number} is too large for {what}")
    return number


def real(what: str, value: object, kind: str = "a number") -> float:
    """Any number that a float holds."""
    if isinstance(value, numbers.Real):
        try:
            return float(value)
        except OverflowError:
            pass
    raise InvalidArgumentError(f"{what} must be {kind}, not {value!r}")


def seconds(timeout: object) -> float | None:
    """A `timeout` argument."""
    return None if timeout is None else real("a timeout", timeout, "a number of seconds")


def optional_seed(seed: object) -> int | None:
    """A `seed` argument."""
    return None if seed is None else count("the seed", seed, 2**64)


def file_path(what: str, path: object) -> bytes:
    """A path as the system's bytes."""
    if isinstance(path, str | bytes | os.PathLike):
        return os.fsencode(path)
    raise InvalidArgumentError(f"{what} must be a path, not {path!r}")


def names(what: str, value: object) -> tuple[str, ...]:
    """One name, or any number of them."""
    if isinstance(value, str):
        return (value,)
    if isinstance(value, Iterable):
        return tuple(map(str, value))
    raise InvalidArgumentError(f"{what} must be a list of names, not {value!r}")


def named_shapes(shapes: object) -> dict[str, tuple[int, ...]]:
    """A `shapes` argument."""
    if shapes is None:
        return {}
    if isinstance(shapes, Mapping) and all(isinstance(each, Iterable) for each in shapes.values()):
        return {
            str(name): tuple(count("a size", size) for size in shape)
            for name, shape in shapes.items()
        }
    raise InvalidArgumentError(f"shapes must map inputs' names to their sizes, not {shapes!r}")
