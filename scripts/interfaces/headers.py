"""The C and C++ interfaces, as Clang reads them from the headers."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from . import output, requires

Node = dict[str, Any]

CLANG = "clang-19"
TARGETS = ("aarch64-linux-android", "armv7-linux-androideabi")
FUNCTIONS = ("FunctionDecl", "CXXMethodDecl", "CXXConstructorDecl", "CXXConversionDecl")


def _dump(header: Path, *options: str) -> str:
    return output(CLANG, "-fsyntax-only", *options, header)


def _declarations(header: Path, *options: str) -> Iterator[Node]:
    """The whole file as one, or those that a filter among the options lets through."""
    text = _dump(header, *options, "-Xclang", "-ast-dump=json")
    for start in re.finditer(r"^\{", text, re.MULTILINE):
        yield json.JSONDecoder().raw_decode(text, start.start())[0]


def _inner(node: Node, *kinds: str) -> list[Node]:
    return [each for each in node.get("inner", []) if each.get("kind") in kinds]


def _type(node: Node) -> str:
    return str(node["type"]["qualType"])


def _enumerators(enumeration: Node) -> Iterator[tuple[str, int]]:
    value = -1
    for constant in _inner(enumeration, "EnumConstantDecl"):
        value += 1
        expression = constant
        while "value" not in expression and "inner" in expression:
            expression = expression["inner"][0]
        value = int(expression.get("value", value))
        yield constant["name"], value


def _offsets(header: Path, target: str) -> dict[str, list[int]]:
    """The bytes before each field of each struct."""
    dumps = ("-fdump-record-layouts-simple", "-fdump-record-layouts-complete")
    options = [word for dump in dumps for word in ("-Xclang", dump)]
    text = _dump(header, "-xc", "-ffreestanding", f"--target={target}", *options)
    layouts = re.findall(r"Type: struct (\w+)\n.*?FieldOffsets: \[(.*?)\]", text, re.DOTALL)
    return {name: [int(bits) // 8 for bits in re.findall(r"\d+", all_)] for name, all_ in layouts}


def c_lines(header: Path) -> Iterator[str]:
    """A field has its offset with 64-bit and with 32-bit pointers, so only the end may grow."""
    wide, narrow = (_offsets(header, target) for target in TARGETS)
    (unit,) = _declarations(header, "-xc", "-ffreestanding")
    for node in unit["inner"]:
        name = node.get("name", "")
        if node["kind"] == "EnumDecl":
            yield from (f"{constant} = {value}" for constant, value in _enumerators(node))
        elif not name.startswith("twite_"):
            continue
        elif node["kind"] == "RecordDecl":
            for index, field in enumerate(_inner(node, "FieldDecl")):
                place = f"{wide[name][index]} or {narrow[name][index]}"
                yield f"{name}.{field['name']}: {_type(field)}, at {place}"
        else:
            yield f"{name}: {_type(node)}"
    macros = output(CLANG, "-xc", "-ffreestanding", "-E", "-dM", header)
    for name, value in re.findall(r"^#define (TWITE_\w+) (.+)$", macros, re.MULTILINE):
        yield f"{name} = {value}" if name not in ("TWITE_API", "TWITE_VERSION") else name


def _function(node: Node, name: str) -> Iterator[str]:
    """A line for each number of arguments that it takes, so that one with a default may come."""
    parameters = _inner(node, "ParmVarDecl")
    types = [_type(parameter) for parameter in parameters]
    result, _, qualifiers = _type(node).rpartition(f"({', '.join(types)})")
    ending = f"{qualifiers} -> {result.strip()}" if node["kind"] != "CXXConstructorDecl" else ""
    static = " static" if node.get("storageClass") == "static" else ""
    least = sum("init" not in parameter for parameter in parameters)
    for count in range(least, len(types) + 1):
        yield f"{name}({', '.join(types[:count])}){static}{ending}"


def _class(node: Node, name: str) -> Iterator[str]:
    """A field has its place, which a braced list relies on."""
    yield name
    for base in node.get("bases", []):
        if base["access"] == "public":
            yield f"{name} is a {_type(base)}"
    methods = _inner(node, "CXXMethodDecl")
    if any(method.get("virtual") for method in methods):
        yield requires(name, (method["name"] for method in methods if method.get("pure")))
    is_public, place = node["tagUsed"] == "struct", 0
    for member in node.get("inner", []):
        if member["kind"] == "AccessSpecDecl":
            is_public = member["access"] != "private"
        elif is_public and member["kind"] == "FieldDecl":
            yield f"{name}::{member['name']}: {_type(member)}, in place {place}"
            place += 1
        elif is_public:
            yield from _member(member, f"{name}::")


def _member(node: Node, scope: str) -> Iterator[str]:
    kind, name = node["kind"], scope + node.get("name", "")
    if node.get("isImplicit") or node.get("explicitlyDeleted") or name.endswith("::detail"):
        return
    if kind == "NamespaceDecl":
        for each in node.get("inner", []):
            yield from _member(each, scope if node.get("isInline") else f"{name}::")
    elif kind in ("ClassTemplateDecl", "FunctionTemplateDecl"):
        yield from _member(_inner(node, "CXXRecordDecl", *FUNCTIONS)[0], scope)
    elif kind == "CXXRecordDecl" and node.get("completeDefinition"):
        yield from _class(node, name)
    elif kind == "EnumDecl":
        yield from (f"{name}::{constant} = {value}" for constant, value in _enumerators(node))
    elif kind in FUNCTIONS and "parentDeclContextId" not in node:  # Not a method's later body.
        yield from _function(node, name)
    elif kind in ("TypeAliasDecl", "VarDecl"):
        yield f"{name}: {_type(node)}"


def cpp_lines(header: Path) -> Iterator[str]:
    """All that is public, outside the namespace `detail`."""
    options = ("-xc++", "-std=c++17", "-Xclang", "-ast-dump-filter=twite")
    for node in _declarations(header, *options):
        if node["kind"] == "NamespaceDecl":
            yield from _member(node, "")
