"""Settings, each of which is both a flag and a key of the TOML file. A flag wins over the file."""

import argparse
import difflib
import math
import sys
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from .results import UsageError

Values = dict[str, Any]


@dataclass(frozen=True)
class Option:
    """The key `time_limit` is the flag `--time-limit`.

    `parse` takes one value, as a flag's text or as TOML typed it, and raises `ValueError` with what
    it expected. A table is `NAME=VALUE ...` as a flag. A switch has no `parse`.
    """

    key: str
    help: str
    parse: Callable[[Any], Any] | None = None
    default: Any = None  # A list's and a table's is empty unless given.
    shape: Literal["one", "list", "table", "switch"] = "one"
    metavar: str | None = None
    short: str | None = None  # Such as "-o".

    @property
    def flag(self) -> str:
        return "--" + self.key.replace("_", "-")


def text(value: Any) -> str:
    if not isinstance(value, str) or not value or "\0" in value:
        raise ValueError(f"expected text, but got {value!r}")
    return value


def path(value: Any) -> Path:
    """A relative path in a TOML file starts at that file's folder."""
    try:
        return Path(text(value)).expanduser()
    except RuntimeError:  # It starts with ~ and names no user.
        return Path(value)


def _number(value: Any, kind: type, expected: str, least: float, most: float) -> Any:
    try:
        number = kind(value) if type(value) in (str, int, kind) else math.nan
    except (ValueError, OverflowError):
        number = math.nan
    if not least <= number <= most:
        raise ValueError(f"expected {expected} from {least:g} to {most:g}, but got {value!r}")
    return number


def integer(least: int, most: int) -> Callable[[Any], int]:
    return lambda value: int(_number(value, int, "a whole number", least, most))


def number(least: float, most: float) -> Callable[[Any], float]:
    return lambda value: float(_number(value, float, "a number", least, most))


def suggest(word: object, known: Collection[str]) -> str:
    close = difflib.get_close_matches(str(word).lower(), known, 1)
    return f"did you mean {close[0]}?" if close else f"expected one of {', '.join(known)}"


def choice(known: Collection[str]) -> Callable[[Any], str]:
    def parse(value: Any) -> str:
        if not isinstance(value, str) or value not in known:
            raise ValueError(f"{value!r} is unknown; {suggest(value, known)}")
        return value

    return parse


def add_flags(parser: argparse.ArgumentParser, title: str, options: Sequence[Option]) -> None:
    group = parser.add_argument_group(title)
    for option in options:
        names = [*filter(None, [option.short]), option.flag]
        description = option.help
        if option.default and option.shape != "switch":
            shown = option.default if option.shape == "list" else [option.default]
            description += f" (default: {' '.join(map(str, shown))})"
        how: dict[str, Any] = {"metavar": option.metavar}
        if option.shape == "switch":
            how = {"action": "store_true"}
        elif option.shape != "one":
            how |= {"nargs": "+", "action": "extend"}
        group.add_argument(*names, default=None, help=description.replace("%", "%%"), **how)


def read_toml(file: Path) -> Values:
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib
    try:
        return tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UsageError(f"{file}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{file} is not TOML in UTF-8: {error}") from None


def _parse(option: Option, given: Any, where: str, folder: Path) -> Any:
    def one(value: Any, place: str) -> Any:
        assert option.parse
        try:
            parsed = option.parse(value)
        except ValueError as error:
            raise UsageError(f"{where}{place}: {error}") from None
        return folder / parsed if isinstance(parsed, Path) else parsed

    if option.shape == "switch":
        if not isinstance(given, bool):
            raise UsageError(f"{where}: expected true or false, but got {given!r}")
        return given
    if option.shape == "list":
        if given == []:
            raise UsageError(f"{where}: the list is empty")
        return [one(value, "") for value in (given if isinstance(given, list) else [given])]
    if option.shape == "table":
        if not isinstance(given, dict):
            raise UsageError(f"{where}: expected a table, but got {given!r}")
        return {name: one(value, f".{name}") for name, value in given.items()}
    return one(given, "")


def resolve(options: Sequence[Option], flags: argparse.Namespace, file: Path | None) -> Values:
    """Each option's value by its key.

    Under "where" is how a message should name each key, and under "folders" where its paths start.
    """
    by_key = {option.key: option for option in options}
    empty: Values = {"one": None, "list": [], "table": {}, "switch": False}
    values = {o.key: empty[o.shape] if o.default is None else o.default for o in options}
    where = {option.key: option.flag for option in options}
    folders = dict.fromkeys(by_key, Path())
    for key, given in (read_toml(file) if file else {}).items():
        assert file
        if key not in by_key:
            raise UsageError(f"{file}: {key}: there is no such key; {suggest(key, by_key)}")
        where[key], folders[key] = f"{file}: {key}", file.parent
        values[key] = _parse(by_key[key], given, where[key], file.parent)
    for key, option in by_key.items():
        given = getattr(flags, key)
        if given is None:
            continue
        where[key], folders[key] = option.flag, Path()
        if option.shape == "table":
            if bad := [item for item in given if "=" not in item]:
                raise UsageError(f"{option.flag}: expected NAME=VALUE, but got {bad[0]!r}")
            given = dict(item.split("=", 1) for item in given)
        values[key] = _parse(option, given, option.flag, Path())
    return values | {"where": where, "folders": folders}
