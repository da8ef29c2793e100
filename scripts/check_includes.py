"""Checks what each source file includes, against the table of folders in docs/architecture.md."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

PUBLIC = "include/twite"
FRONT_ENDS = ("cli", "java/jni", "python", "examples", "bench")
SUFFIXES = (".c", ".cpp", ".h", ".hpp", ".in")

# These would add hundreds of kilobytes to the library, and global state that an app can change.
HEAVY = re.compile(r"(i|o|io|s|f|sync|span)stream|streambuf|ios(fwd)?|iomanip"
                   r"|c?locale(\.h)?|codecvt|regex(\.h)?|filesystem")  # fmt: skip
SYSTEM = re.compile(r"(unistd|fcntl|dirent|dlfcn|pthread|sched|windows|(sys|android)/.*)\.h")


def folder_order(root: Path) -> list[str]:
    table = (root / "docs/architecture.md").read_text(encoding="utf-8")
    return [PUBLIC, *re.findall(r"^\| `(src/\w+)/?`", table, re.MULTILINE)]


def _folder_of(root: Path, file: Path) -> str:
    parts = file.relative_to(root).parts
    return parts[0] if parts[0] in FRONT_ENDS else "/".join(parts[:2])


def _fault(root: Path, order: list[str], file: Path, name: str) -> str | None:
    own = _folder_of(root, file)
    places = (file.parent, root / own, root / "include", root / "src")
    found = next((place / name for place in places if (place / name).is_file()), None)
    if found is None:
        if HEAVY.fullmatch(name) and (own in order or own == "java/jni"):
            return "the library uses no iostreams, locales, <regex> or <filesystem>"
        if SYSTEM.fullmatch(name) and own in order and own != "src/base":
            return "only src/base calls the operating system"
        return None
    other = _folder_of(root, found.resolve())
    if own not in order:
        return None if other in (own, PUBLIC) else f"{own} may use only {PUBLIC}"
    if other not in order[: order.index(own) + 1]:
        return f"{other} does not come before {own} in docs/architecture.md"
    return None


def faults(root: Path) -> Iterator[str]:
    order = folder_order(root)
    for folder in sorted((root / "src").iterdir()):
        if folder.is_dir() and f"src/{folder.name}" not in order:
            yield f"src/{folder.name} has no row in the table of docs/architecture.md"
    for folder_name in (*order, *FRONT_ENDS):
        for file in sorted((root / folder_name).rglob("*")):
            if file.suffix not in SUFFIXES:
                continue
            for number, line in enumerate(file.read_text(encoding="utf-8").splitlines(), 1):
                included = re.match(r'\s*#\s*include\s*["<]([^">]+)', line)
                if included and (fault := _fault(root, order, file, included[1])):
                    yield f"{file.relative_to(root)}:{number}: {included[1]}: {fault}"


if __name__ == "__main__":
    checkout = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[1]
    sys.exit("\n".join(faults(checkout.resolve())) or None)
