"""A program's commands and flags, from its help, as CLI11 or argparse prints it."""

import re
from collections.abc import Iterator
from pathlib import Path

from . import output, requires

FLAGS = re.compile(r"(?:^|,\s*)(--?[A-Za-z][\w-]*)")


def _entries(help_text: str) -> Iterator[tuple[str, str]]:
    """Each entry's section, and its text up to the description, or into one that is too near."""
    section = ""
    for line in help_text.splitlines():
        if line[:1].isalpha():
            section = line.lower() if line.endswith(":") else ""
        elif section and (entry := re.match(r"  (\S.*?)(?:  |$)", line)):
            yield section, entry[1]


def command_lines(name: str, *program: str | Path) -> Iterator[str]:
    help_text = output(*program, "--help")
    others = re.search(r"^Other commands[^:]*:([^.]*)\.", help_text, re.MULTILINE)
    commands = re.findall(r"[\w-]+", others[1]) if others else []
    needed, place = [], 0
    for section, entry in _entries(help_text):
        head = re.split(r" (?:REQUIRED|[A-Z][a-z]+\b)", entry)[0]
        if section.startswith("subcommands"):
            commands.append(head)
            continue
        if section.startswith("positional"):
            place += 1
            names, value = [f"argument {place}"], ""
        else:
            names, value = FLAGS.findall(head), FLAGS.sub("", head).strip()
        yield from (f"{name} {each}{' VALUE' if value else ''}" for each in names)
        if " REQUIRED" in entry:
            needed.append(names[-1])
    yield requires(name, needed)
    for command in commands:
        yield from command_lines(f"{name} {command}", *program, command)
