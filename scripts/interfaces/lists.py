"""Comparing an interface with its recorded list, and adding to the list."""

from collections.abc import Iterable
from pathlib import Path

from . import REQUIRES


def _requirements(lines: Iterable[str]) -> dict[str, tuple[str, set[str]]]:
    """The subject and the demands of each line that has any to state."""
    parts = {line: line.partition(REQUIRES) for line in lines if REQUIRES in line}
    return {
        line: (subject, set(filter(None, demands.strip().split("; "))))
        for line, (subject, _, demands) in parts.items()
    }


def broken(recorded: set[str], present: set[str]) -> set[str]:
    """The recorded lines that hold no longer."""
    now = dict(_requirements(present).values())
    relaxed = {
        line
        for line, (subject, demands) in _requirements(recorded).items()
        if subject in now and now[subject] <= demands
    }
    return recorded - present - relaxed


def _listing(sign: str, lines: set[str]) -> str:
    return "".join(f"\n  {sign} {line}" for line in sorted(lines))


def compare(file: Path, present: set[str], *, record: bool) -> str | None:
    """What is wrong, if anything. With `record`, new lines are added, unless there is a break."""
    recorded = set(file.read_text(encoding="utf-8").splitlines()) if file.exists() else set()
    added = present - recorded
    if lost := broken(recorded, present):
        return (
            f"{file}: this is a break. Programs rely on the lines marked -, which are gone or"
            " changed. Bring them back, and add the new form beside the old."
            + _listing("-", lost)
            + _listing("+", added)
        )
    if added and not record:
        return (
            f"{file}: these lines are new. Once they are as they should stay for ever,"
            " run `make record`." + _listing("+", added)
        )
    if added:
        text = "".join(f"{line}\n" for line in sorted(recorded | added))
        file.write_text(text, encoding="utf-8")
    return None
