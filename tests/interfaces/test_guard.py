"""The guard on the interfaces, on small ones: which changes are breaks, and which only add."""

import subprocess
import sys
from types import ModuleType

import pytest

from interfaces.classes import java_lines
from interfaces.commands import command_lines
from interfaces.headers import c_lines, cpp_lines
from interfaces.lists import broken, compare
from interfaces.package import python_lines


def written(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    return path


def of_java(folder, text):
    subprocess.run(
        ["javac", "-J-XX:TieredStopAtLevel=1", written(folder / "A.java", text)], check=True
    )
    return java_lines(folder)


def of_python(_, text):
    module = ModuleType("sample")
    exec(text, vars(module))
    return python_lines(module)


def of_help(_, text):
    return command_lines("tool", sys.executable, "-c", f"print({text!r})")


# How to read it, its text, and pairs of old and new text that break it, and that add to it.
SAMPLES = {
    "c": (
        lambda folder, text: c_lines(written(folder / "a.h", text)),
        """enum { TWITE_A, TWITE_B = 4 };
        typedef struct twite_s { int a; void* b; } twite_s;
        int twite_f(const twite_s* s, int n);""",
        [
            ("twite_f", "twite_g"),
            ("int n", "long n"),
            ("TWITE_A,", "TWITE_Z, TWITE_A,"),
            ("= 4", "= 5"),
            ("int a;", "int a; int c;"),  # It fits the padding only with 64-bit pointers.
        ],
        [("void* b;", "void* b; int c;"), ("= 4", "= 4, TWITE_C"), ("n);", "n); int twite_g();")],
    ),
    "cpp": (
        lambda folder, text: cpp_lines(written(folder / "a.hpp", text)),
        """namespace twite { inline namespace v1 {
        namespace detail { int hidden(); }
        struct Options { int a = 0; int b = 0; };
        class World { int secret; public: virtual int step(int n = 1) const = 0; };
        }}""",
        [
            ("int a = 0; int b = 0;", "int b = 0; int a = 0;"),
            (" = 1", ""),
            (" const", ""),
            ("public:", "public: virtual int reset() = 0;"),
        ],
        [("n = 1", "n = 1, int m = 2"), ("b = 0;", "b = 0; int c;")],
    ),
    "java": (
        of_java,
        "public class A { public int f(int n) { return n; } public interface B { void g(); } }",
        [("n) {", "n) throws Exception {"), ("void g();", "void g(); void h();")],
        [("void g();", "void g(); default void h() {}")],
    ),
    "python": (
        of_python,
        "__all__ = ['f', 'A']\ndef f(a, b=1, *, c=2): ...\nclass A(Exception):\n def g(self): ...",
        [
            ("b=1", "z=0, b=1"),
            ("b=1, *", "*, b=1"),
            ("c=2", "c=3"),
            ("c=2", "c=2, d"),
            ("(Exception)", ""),
            ("def g", "def h"),
        ],
        [("c=2", "c=2, d=3"), ("(a,", "(a=0,"), ("*, ", "")],
    ),
    "flags": (
        of_help,
        "Options:\n  -o,--out FILE  Where\n  --json Needs: --out\n      Print JSON\n",
        [("-o,", ""), (" FILE", ""), ("FILE", "FILE REQUIRED"), ("--json", "--text")],
        [("Where\n", "Where\n  --top N  How many\n")],
    ),
}


@pytest.mark.parametrize("kind", SAMPLES)
def test_a_break_is_told_from_an_addition(kind, tmp_path):
    read, text, breaks, additions = SAMPLES[kind]
    recorded = set(read(tmp_path / "recorded", text))
    assert not any(word in line for line in recorded for word in ("hidden", "secret"))
    for index, (old, new) in enumerate(breaks + additions):
        present = set(read(tmp_path / str(index), text.replace(old, new)))
        assert present != recorded, new
        assert bool(broken(recorded, present)) == (index < len(breaks)), (old, new)


def test_recording_only_adds(tmp_path):
    file = written(tmp_path / "list.txt", "a\nf requires: x\n")
    assert compare(file, {"a", "f requires: x"}, record=False) is None
    grown = {"a", "b", "f requires:"}
    assert "`make record`" in compare(file, grown, record=False)
    assert compare(file, grown, record=True) is None
    assert compare(file, grown, record=False) is None
    for record in (False, True):
        assert "this is a break" in compare(file, grown - {"a"} | {"c"}, record=record)
        assert "this is a break" in compare(file, {"a", "b", "f requires: x"}, record=record)
    assert file.read_text() == "a\nb\nf requires:\nf requires: x\n"
