"""The Python interface: what a package lists in `__all__`, with all that is public in that."""

import dataclasses
import inspect
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

from . import requires

UNLISTED = {"__init__", "__repr__", "__eq__", "__hash__", "__setattr__", "__delattr__"}


def _function(name: str, function: Callable[..., Any], *, skip: int = 0) -> Iterator[str]:
    """A parameter may be passed by its name, its place or both, and each way is a line."""
    parameters = list(inspect.signature(function).parameters.values())[skip:]
    needed = []
    for place, each in enumerate(parameters):
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            yield f"{name}({'*' if each.kind == each.VAR_POSITIONAL else '**'})"
            continue
        if each.kind != each.POSITIONAL_ONLY:
            yield f"{name}({each.name})"
        if each.kind != each.KEYWORD_ONLY:
            yield f"{name}({each.name}) is in place {place}"
        if each.default is each.empty:
            needed.append(each.name)
        else:
            yield f"{name}({each.name}) defaults to {each.default!r}"
    yield requires(f"{name}()", needed)


def _class(name: str, kind: type) -> Iterator[str]:
    yield name
    ancestors = [each for each in kind.__mro__ if each is not object]
    yield from (f"{name} is a {each.__name__}" for each in ancestors[1:])
    members = {key: value for each in reversed(ancestors) for key, value in vars(each).items()}
    constructor = members.get("__init__")
    # One that takes a native object is the library's own.
    if inspect.isfunction(constructor) and "native" not in constructor.__annotations__:
        yield from _function(name, constructor, skip=1)
    if dataclasses.is_dataclass(kind):
        yield from (f"{name}.{field.name}" for field in dataclasses.fields(kind))
    for key, value in members.items():
        function = getattr(value, "__func__", value)
        if inspect.isfunction(function) and key not in UNLISTED:
            if key.endswith("__") and function.__module__ == kind.__module__:
                yield f"{name}.{key}"
            elif not key.startswith("_"):
                skip = 0 if isinstance(value, staticmethod) else 1
                yield from _function(f"{name}.{key}", function, skip=skip)
        elif isinstance(value, property) and not key.startswith("_"):
            yield f"{name}.{key}"
        elif isinstance(value, str) and not key.startswith("_"):
            yield f"{name}.{key} = {value!r}"


def python_lines(package: ModuleType) -> Iterator[str]:
    for name in package.__all__:
        value = getattr(package, name)
        if inspect.isclass(value):
            yield from _class(name, value)
        elif callable(value):
            yield from _function(name, value)
        else:
            yield name
