"""Folders that are made once. One that exists is whole, whatever ended the run that made it."""

import hashlib
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from .arrays import Named

PARTIAL = ".partial-"
STALE_SECONDS = 24 * 3600


def default_folder() -> Path:
    if chosen := os.environ.get("TWITE_CACHE"):
        return Path(chosen, "compare")
    variable = "LOCALAPPDATA" if sys.platform == "win32" else "XDG_CACHE_HOME"
    return Path(os.environ.get(variable) or os.path.expanduser("~/.cache"), "twite", "compare")


def digest(*facts: object, calls: Iterable[Named] = ()) -> str:
    total = hashlib.sha256(ascii(facts).encode())
    for call in calls:
        for name, array in call.items():
            total.update(ascii((name, array.dtype.str, array.shape)).encode() + array.tobytes())
    return total.hexdigest()[:12]


def made(folder: Path, make: Callable[[Path], None]) -> Path:
    """Gives `folder`. If it is not there, `make` fills another, which then takes its name."""
    if folder.exists():
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    for left in folder.parent.glob(PARTIAL + "*"):  # By a run that was killed.
        with suppress(OSError):
            if time.time() - left.stat().st_mtime > STALE_SECONDS:
                shutil.rmtree(left)
    partial = Path(tempfile.mkdtemp(prefix=PARTIAL, dir=folder.parent))
    try:
        make(partial)
        for file in partial.iterdir():
            with file.open("r+b") as opened:
                os.fsync(opened.fileno())
        try:
            partial.rename(folder)
        except OSError:
            if not folder.exists():  # Else another run has made it meanwhile.
                raise
    finally:
        shutil.rmtree(partial, ignore_errors=True)
    return folder
