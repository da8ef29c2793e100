"""Holds the public interfaces to the lists in tests/interfaces. CONTRIBUTING.md has the rules.

Each module turns one interface into lines, so that a compatible change only adds lines.
"""

import subprocess
from collections.abc import Iterable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
REQUIRES = " requires:"


def requires(subject: str, demands: Iterable[str]) -> str:
    """The line for what a user must pass or implement. That may shrink, and never grow."""
    return f"{subject}{REQUIRES} {'; '.join(sorted(demands))}".rstrip()


def output(*command: str | Path) -> str:
    """What a command prints. Its errors go to the terminal."""
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout
