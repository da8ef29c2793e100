"""Which of this machine's programs a device can run, as their ELF headers tell."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .link import System

ABIS = {3: "x86", 40: "armeabi-v7a", 62: "x86_64", 183: "arm64-v8a", 243: "riscv64"}
PT_DYNAMIC, PT_INTERP, DT_NEEDED = 2, 3, 1


@dataclass(frozen=True)
class Executable:
    path: Path
    abi: str
    loader: str  # The dynamic linker that it asks for. A static one has none.

    @property
    def for_android(self) -> bool:
        return self.loader.startswith("/system/bin/")


def read_executable(path: Path) -> Executable:
    """Raises `ValueError` with the reason, which follows the file's name."""
    try:
        with path.open("rb") as file:
            header = file.read(64)
            if header[:4] != b"\x7fELF" or header[5:6] != b"\1":
                raise ValueError("is not a program for Android or Linux")
            wide = header[4] == 2
            machine, table, size, count = struct.unpack_from(
                "<18xH12xQ14xHH" if wide else "<18xH8xI10xHH", header
            )
            segments = {}
            for index in range(count):
                file.seek(table + index * size)
                kind, *place = struct.unpack_from("<I4xQ16xQ" if wide else "<II8xI", file.read(40))
                segments[kind] = place

            def content(kind: int) -> bytes:
                offset, length = segments.get(kind, (0, 0))
                file.seek(offset)
                return file.read(min(length, 4096))

            loader = content(PT_INTERP).rstrip(b"\0").decode(errors="replace")
            tags = struct.iter_unpack("<Q8x" if wide else "<I4x", content(PT_DYNAMIC))
            if not loader and (DT_NEEDED,) in tags:
                raise ValueError("is a library, and not a program")
    except OSError as error:
        raise ValueError(f"cannot be read: {error.strerror}") from None
    except (struct.error, OverflowError):
        raise ValueError("is cut short or damaged") from None
    return Executable(path, ABIS.get(machine, f"processor {machine}"), loader)


def _check(executable: Executable, system: System) -> None:
    if executable.abi not in system.abis:
        raise ValueError(f"is for {executable.abi}, but the device runs {', '.join(system.abis)}")
    if system.android and executable.loader and not executable.for_android:
        raise ValueError(
            f"is linked dynamically to a desktop's C library ({executable.loader}), which Android"
            " lacks; use the NDK's build, or a fully static one"
        )
    if executable.for_android and not system.android:
        raise ValueError("is the NDK's build, which needs Android")


def suitable(paths: Sequence[Path], system: System) -> tuple[list[Executable], list[str]]:
    """Those that fit, best first, and why each other does not.

    Of two for one ABI the dynamic one is better, since a static one cannot open drivers.
    """
    fitting, refusals = [], []
    for path in paths:
        try:
            executable = read_executable(path)
            _check(executable, system)
            fitting.append(executable)
        except ValueError as error:
            refusals.append(f"{path} {error}")
    fitting.sort(key=lambda e: (system.abis.index(e.abi), not e.loader))
    return fitting, refusals
