"""What twite.dll and twite.exe need, export and hold, and the C and C++ tests under Wine."""

import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
IN_EVERY_WINDOWS = {"advapi32.dll", "kernel32.dll", "msvcrt.dll"}


def binutil(name, *arguments):
    command = [f"x86_64-w64-mingw32-{name}", *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


@pytest.mark.parametrize("name", ["twite.dll", "twite.exe"])
def test_only_system_dlls_are_imported(built, name):
    imported = set(re.findall(r"dll name: (\S+)", binutil("objdump", "-p", built / name).lower()))
    assert "kernel32.dll" in imported
    assert imported <= IN_EVERY_WINDOWS


def test_the_dll_exports_the_c_interface_and_jni_and_nothing_else(built):
    header = "".join(path.read_text() for path in (ROOT / "include/twite").rglob("*.h"))
    declared = set(re.findall(r"^TWITE_API [^(]*?(twite_\w+)\(", header, re.MULTILINE))
    table = binutil("objdump", "-p", built / "twite.dll").split("[Ordinal/Name Pointer] Table")[1]
    exported = {line.split()[-1] for line in table.split("\n\n")[0].strip().splitlines()}
    natives = {name for name in exported if name.startswith("Java_dev_twite_")}
    assert "Java_dev_twite_NativeLibrary_version" in natives
    assert exported - natives == declared


def test_no_thread_local_has_a_destructor(built):
    """mingw-w64 would run it on memory that it has freed."""
    objects = [path for part in ("src", "java") for path in (built.parent / part).rglob("*.obj")]
    symbols = binutil("nm", *objects)
    assert "twite_last_error" in symbols
    assert "Java_dev_twite_" in symbols
    assert "__cxa_thread_atexit" not in symbols


def test_the_tool_makes_no_path_straight_from_a_string(built):
    """GCC 12 would not read it as UTF-8. Every such place needs `to_path`."""
    objects = set((built.parent / "cli").rglob("*.obj"))
    objects -= set(built.parent.rglob("unity_cli_arguments*.obj"))  # CLI11's unused validators do.
    symbols = binutil("nm", "--demangle", *objects)
    assert "twite::cli::to_path" in symbols
    assert "path::_S_convert<char>" not in symbols


@pytest.mark.parametrize(
    ("tier", "register"),
    [("avx2", "%ymm"), ("avxvnni", "%ymm"), ("avx512", "%zmm"), ("avx512vnni", "%zmm")],
)
def test_no_wide_move_needs_an_aligned_stack(built, tier, register):
    """GCC aligns it to 16 bytes only. A run shows that by chance, and only on its own tier."""
    kernels = (built.parent / "src").rglob(f"{tier}.cpp.obj")
    code = binutil("objdump", "-d", "--no-show-raw-insn", *kernels)
    wide = [line for line in code.splitlines() if re.search(r"%[yz]mm.*\(|\(.*%[yz]mm", line)]
    assert any(register in line for line in wide)
    assert [line for line in wide if re.search(r"\bvmov(ap|dqa|nt)", line)] == []


@pytest.mark.parametrize("name", ["twite_dll_tests.exe", "twite_tests.exe"])
def test_the_suite_passes(wine, built, name):
    wine.folder = built  # GoogleTest starts a death test there, by a name in the code page.
    printed = wine.run(built / name, "--gtest_brief=1").stdout
    assert re.search(r"^\[  PASSED  \] [1-9]", printed, re.MULTILINE)
    print(printed)
