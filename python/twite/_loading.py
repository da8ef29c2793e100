"""A model's files and the options for compiling it, as the native module takes them."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from ._arguments import Path
from ._errors import InvalidArgumentError

File = Path | bytes | bytearray | memoryview
Source = File | tuple[File, File] | list[File]


class Loading(NamedTuple):
    """How to compile a model, in the order in which the native module reads it."""

    threads: int = 0
    backend: str = "cpu"
    precision: str = "f32"
    strict: bool = False
    lazy: bool = False
    data_folder: bytes = b""
    disable_optimizations: tuple[str, ...] = ()
    seed: int | None = None
    signature: str = ""
    device: str = ""
    cache_folder: bytes | None = None
    driver_timeout: float | None = None


def encode(source: Source, second: File | None = None) -> tuple[tuple[bytes, ...], bool]:
    """The paths or the contents of a model's files, and whether they are paths."""
    files: Sequence[object] = [source] if second is None else [source, second]
    if second is None and isinstance(source, tuple | list) and len(source) == 2:
        files = source
    encoded = [_encode_file(file) for file in files]
    if encoded[0][1] != encoded[-1][1]:
        raise InvalidArgumentError("give the two nets both as paths, or both as bytes")
    return tuple(file for file, _ in encoded), encoded[0][1]


def _encode_file(source: object) -> tuple[bytes, bool]:
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source), False
    if isinstance(source, str | os.PathLike):
        return os.fsencode(source), True
    raise InvalidArgumentError(
        f"a model is given as a path or as the bytes of its file, not as {type(source).__name__}"
    )
