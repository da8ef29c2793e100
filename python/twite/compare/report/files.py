"""The results file, which is JSON, and the one way in which any report reaches the disk."""

import json
import os
import secrets
import types
import typing
from dataclasses import MISSING, asdict, fields
from pathlib import Path
from typing import Any, TypeVar

from ..results import Cell, DeviceInfo, Figures, Outcome, Reason, Results, UsageError
from ..stats import against_baseline
from .table import is_emulated

FORMAT = "twite-compare"
VERSION = 1  # It rises when a key is removed or changes its meaning, and not when one is added.

Record = TypeVar("Record", Cell, DeviceInfo, Figures)


def write_atomically(path: Path, text: str) -> None:
    """A reader, or a crash, sees the old file or the new one. Missing folders are made."""
    try:
        if path.exists() and not path.is_file():  # Such as /dev/stdout.
            path.write_text(text, encoding="utf-8")
            return
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        temporary = target.with_name(f".twite-{secrets.token_hex(4)}.tmp")
        try:
            with temporary.open("x", encoding="utf-8", newline="") as file:
                file.write(text)
                file.flush()
                os.fsync(file.fileno())
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None


def _entry(results: Results, cell: Cell) -> dict[str, Any]:
    """`emulated` and `ratio` are for other readers. `load` works them out again."""
    entry = asdict(cell) | {"emulated": is_emulated(results, cell.device)}
    outcome = results.outcomes.get(cell)
    if outcome and outcome.figures:
        entry["figures"] = asdict(outcome.figures)
        if ratio := against_baseline(results, cell):
            entry["ratio"] = asdict(ratio) if ratio.is_bounded else {"value": ratio.value}
    elif outcome and outcome.reason:
        entry |= {"reason": outcome.reason.value, "detail": outcome.detail}
    return entry


def to_json(results: Results) -> str:
    document = {
        "format": FORMAT,
        "format_version": VERSION,
        "started": results.started,
        "baseline": results.baseline,
        "method": results.method,
        "devices": {name: asdict(info) for name, info in results.devices.items()},
        "cells": [_entry(results, cell) for cell in results.cells],
    }
    return json.dumps(document, indent=1) + "\n"


def save(results: Results, path: Path) -> None:
    """Replaces only a results file that this version can read."""
    if path.is_file() and path.stat().st_size:
        load(path)
    write_atomically(path, to_json(results))


def _typed(value: Any, kind: Any, where: str) -> Any:
    """`value` as the annotation `kind`. No number in the file may be negative or infinite."""
    if isinstance(kind, types.UnionType):
        return None if value is None else _typed(value, typing.get_args(kind)[0], where)
    if typing.get_origin(kind) is tuple:
        item = typing.get_args(kind)[0]
        return tuple(_typed(element, item, where) for element in _typed(value, list, where))
    if kind in (int, float):
        if type(value) not in (int, float) or not 0 <= value < 1e30:
            raise ValueError(f"{where} is not a number from 0 up")
        if kind is int and value % 1:  # Other programs may write 4 as 4.0.
            raise ValueError(f"{where} is not a whole number")
        return kind(value)
    if type(value) is not kind:
        expected = {str: "text", list: "a list", dict: "an object", bool: "true or false"}[kind]
        raise ValueError(f"{where} is not {expected}")
    return value


def _record(kind: type[Record], entry: Any, where: str) -> Record:
    entry = _typed(entry, dict, where)
    return kind(
        **{
            field.name: _typed(entry.get(field.name), field.type, f"{where}.{field.name}")
            for field in fields(kind)
            if field.name in entry or field.default is MISSING
        }
    )


def _outcome(entry: dict[str, Any], where: str) -> Outcome | None:
    if "figures" in entry:
        figures = _record(Figures, entry["figures"], f"{where}.figures")
        if min(figures.median_ms, min(figures.rounds_ms, default=0)) < 1e-30:
            raise ValueError(f"{where}.figures has a time of 0, or no rounds")
        return Outcome(figures)
    if "reason" in entry:
        if entry["reason"] not in [reason.value for reason in Reason]:
            raise ValueError(f"{where}.reason is unknown")
        detail = _typed(entry.get("detail", ""), str, f"{where}.detail")
        return Outcome(reason=Reason(entry["reason"]), detail=detail)
    return None


def _results(document: dict[str, Any]) -> Results:
    def part(key: str, kind: type) -> Any:
        return _typed(document.get(key), kind, key)

    results = Results([], part("baseline", str), method=part("method", dict))
    results.started = part("started", str)
    for name, entry in part("devices", dict).items():
        results.devices[name] = _record(DeviceInfo, entry, f"devices.{name}")
    for index, entry in enumerate(part("cells", list)):
        results.cells.append(_record(Cell, entry, f"cells[{index}]"))
        if outcome := _outcome(entry, f"cells[{index}]"):
            results.outcomes[results.cells[-1]] = outcome
    if len(set(results.cells)) < len(results.cells):
        raise ValueError("it has a cell twice")
    return results


def load(path: Path) -> Results:
    way_out = "It is left as it is"
    try:
        document = json.loads(path.read_bytes())
        if not isinstance(document, dict) or document.get("format") != FORMAT:
            raise UsageError(f"{path} is not a results file of twite-compare. {way_out}.")
        version = _typed(document.get("format_version"), int, "format_version")
        if version > VERSION:
            raise UsageError(
                f"{path} has format version {version}, and this twite-compare reads up to"
                f" {VERSION}. {way_out}; upgrade twite to open it."
            )
        return _results(document)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is damaged: {error}. {way_out}.") from None
