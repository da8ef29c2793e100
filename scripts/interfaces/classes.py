"""The Java interface, as javap reads it from the compiled classes."""

import re
from collections.abc import Iterator
from pathlib import Path

from . import output, requires

# How a method is implemented is nothing to its callers.
INTERNAL = re.compile(r"\b(public|native|synchronized|default|abstract) |;$")


def _without_type_arguments(text: str) -> str:
    while (shorter := re.sub(r"<[^<>]*>", "", text)) != text:
        text = shorter
    return text


def _class(header: str, members: list[str]) -> Iterator[str]:
    modifiers, kind, name, rest = re.split(
        r"\b(class|interface) ([\w.$]+)", _without_type_arguments(header)
    )
    yield f"{name}: {'final ' * ('final' in modifiers)}{kind}"
    for parent in re.findall(r"\w+\.[\w.$]+", rest):
        yield f"{name} is a {parent}"
    for member in members:
        yield f"{name}: {INTERNAL.sub('', member)}"
    if kind == "interface" or any(f" {name}(" in member for member in members):
        abstract = (member for member in members if " abstract " in member)
        yield requires(name, (INTERNAL.sub("", member) for member in abstract))


def java_lines(folder: Path) -> Iterator[str]:
    """Each public class in the folder, with its public and protected members."""
    text = output("javap", "-protected", "-constants", *sorted(folder.rglob("*.class")))
    for header, body in re.findall(r"^(public .*) \{\n((?:  .*\n)*)\}", text, re.MULTILINE):
        for line in _class(header, [member.strip() for member in body.splitlines()]):
            yield re.sub(r"\b(dev\.twite|java\.lang)\.", "", line)
