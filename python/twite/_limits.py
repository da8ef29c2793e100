"""Limits on what a file or a call may ask for."""

from . import _native
from ._arguments import count


def set_limit(name: str, value: int) -> None:
    """Sets a limit for the whole process. 0 restores its default.

    The names are "memory", "file_size" and "structure_size", which count bytes, and "nodes",
    "rank", "nesting" and "loop_trips".
    """
    _native.set_limit(str(name), count("a limit", value))


def get_limit(name: str) -> int:
    """The value of a limit that is in force."""
    return _native.get_limit(str(name))
