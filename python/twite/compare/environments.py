"""Finds the Python that has a runtime or a converter. Their pinned dependencies often clash."""

import sys
from collections.abc import Sequence
from importlib.util import find_spec

from .process import Child
from .results import CellError, Reason

PROBE_SECONDS = 60
# Where the package's name on PyPI is not the module's with dashes.
PACKAGES = {"PIL": "pillow"}


def lacks(modules: list[str]) -> list[str]:
    """Runs in the environment in question."""
    return [module for module in modules if find_spec(module) is None]


class Environments:
    """This Python, then `others` in order."""

    def __init__(self, others: Sequence[str]) -> None:
        self._pythons = [sys.executable, *others]
        self._lacking: dict[tuple[str, tuple[str, ...]], list[str]] = {}

    def _lacks(self, python: str, modules: tuple[str, ...]) -> list[str]:
        if python == sys.executable:
            return lacks(list(modules))
        if (python, modules) not in self._lacking:
            with Child(python, "environments") as child:
                doing = f"starting {python}"
                found = child.call("lacks", modules, seconds=PROBE_SECONDS, doing=doing)
            self._lacking[python, modules] = found
        return self._lacking[python, modules]

    def find(self, modules: tuple[str, ...], only: str | None = None) -> str:
        """The first that has all of `modules`."""
        lacking = []
        for python in [only] if only else self._pythons:
            lacking.append((self._lacks(python, modules), python))
            if not lacking[-1][0]:
                return python
        fewest, python = min(lacking, key=lambda pair: len(pair[0]))
        names = " ".join(PACKAGES.get(module, module.replace("_", "-")) for module in fewest)
        raise CellError(Reason.NOT_INSTALLED, f"run: {python} -m pip install {names}")
