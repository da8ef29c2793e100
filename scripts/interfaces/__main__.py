"""Compares the interfaces with their lists. `make interfaces` first builds what this reads."""

import argparse
import dataclasses
import importlib
import sys
from collections.abc import Callable, Iterable

from . import ROOT
from .classes import java_lines
from .commands import command_lines
from .headers import c_lines, cpp_lines
from .lists import compare
from .package import python_lines


def _compare_lines() -> Iterable[str]:
    """Its flags, which are also its TOML keys, and what a user's own adapter is given."""
    yield from command_lines("twite-compare", sys.executable, "-m", "twite.compare")
    setup = importlib.import_module("twite.compare.adapters").Setup
    yield from (f"setup.{field.name}" for field in dataclasses.fields(setup))


INTERFACES: dict[str, Callable[[], Iterable[str]]] = {
    "c": lambda: c_lines(ROOT / "include/twite/twite.h"),
    "cpp": lambda: cpp_lines(ROOT / "include/twite/twite.hpp"),
    "java": lambda: java_lines(ROOT / "build/java/twite/classes"),
    "android": lambda: java_lines(ROOT / "build/java/twite-android/classes"),
    "python": lambda: python_lines(importlib.import_module("twite")),
    "twite": lambda: command_lines("twite", ROOT / "build/release/bin/twite"),
    "twite-compare": _compare_lines,
}


def main() -> int:
    parser = argparse.ArgumentParser("python -m interfaces", description=__doc__)
    parser.add_argument("--record", action="store_true", help="add the new lines to the lists")
    parser.add_argument("names", nargs="*", help=f"some of: {', '.join(INTERFACES)}")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(INTERFACES):
        parser.error(f"there is no interface {min(unknown)}")
    status = 0
    for name in arguments.names or INTERFACES:
        lines = set(INTERFACES[name]())
        problem = compare(ROOT / f"tests/interfaces/{name}.txt", lines, record=arguments.record)
        print(problem or f"{name}: {len(lines)} lines, as recorded")
        status |= problem is not None
    return status


sys.exit(main())
