"""twite doctor FILE, on a lone library."""

import json
import re
import subprocess
import sys

import pytest

from binaries import (
    BIONIC,
    DT_ANDROID_RELR,
    DT_FLAGS,
    DT_RELR,
    DT_TEXTREL,
    dll,
    elf,
    glibc,
    only_finding,
)

ARM64 = ("--target", "android-arm64-v8a")
MACH_O = bytes.fromhex("cffaedfe0c000001") + bytes(24)


@pytest.mark.parametrize(
    ("library", "target"),
    [
        (elf("arm64"), "android-arm64-v8a"),
        (elf("armv7", align=4096), "android-armeabi-v7a"),
        (elf("x86_64", api=None), "android-x86_64"),
        (elf("x86", needs=("liblog.so", "libvulkan.so")), "android-x86"),
        (glibc("x86_64", align=4096), "linux-x86_64"),
        (glibc("armv7"), "linux-armv7"),
        (dll(("KERNEL32.dll", "api-ms-win-crt-heap-l1-1-0.dll", "jvm.dll")), "windows-x86_64"),
        (dll(machine=0x14C), "windows-x86"),
        (dll(machine=0xAA64), "windows-arm64"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_sound_library_passes_for_what_it_was_built_for(examine, library, target):
    assert examine(library)["libraries"][0]["target"] == target
    assert examine(library, "--target", target, "--strict")["findings"] == []


FAULTS = {
    "processor": (elf("x86_64"), ARM64, "architecture", "for android-x86_64, but must load on"),
    "32 bits": (elf("armv7"), ARM64, "architecture", "android-armeabi-v7a"),
    "RISC-V": (elf(243), ARM64, "architecture", "another processor"),
    "DLL": (dll(), ARM64, "architecture", "PE file for windows-x86_64"),
    "Mach-O": (MACH_O, ARM64, "architecture", "Mach-O file for macos-arm64"),
    "on a desktop": (elf(), ("--target", "linux-arm64"), "architecture", "for android-arm64"),
    "glibc": (glibc(), ARM64, "desktop-build", "has no libc.so.6, libdl.so.2"),
    "glibc, renamed": (glibc(needs=BIONIC), ARM64, "desktop-build", "with glibc"),
    "musl": (elf(needs=["libc.musl-aarch64.so.1"], api=None), ARM64, "desktop-build", "musl"),
    "versioned name": (elf(needs=["libz.so.1"]), (), "dependency", "libz.so.1, a desktop's"),
    "C++ runtime": (elf(needs=["libc++_shared.so"]), (), "dependency", "libc++_shared.so"),
    "private": (elf(needs=["libcutils.so"]), (), "dependency", "libcutils.so"),
    "later library": (elf(needs=["libneuralnetworks.so"]), (), "dependency", "API level 27"),
    "later symbol": (elf(imports=["getrandom@LIBC_P"]), (), "symbols", "getrandom (API level 28)"),
    "numbered level": (elf(imports=["qsort_r@LIBC_36"]), (), "symbols", "(API level 36)"),
    "4 KB": (elf(align=4096), (), "alignment", "4096 bytes"),
    "4 KB on x86_64": (elf("x86_64", align=4096), (), "alignment", "16 KB"),
    "only claims 16 KB": (elf(shift=4096), (), "alignment", "4096 bytes"),
    "asked for": (elf("armv7", align=4096), ("--page-size", 16384), "alignment", "16 KB"),
    "TEXTREL": (elf(tags=[(DT_TEXTREL, 0)]), (), "text-relocations", "text relocations"),
    "its flag": (elf("x86", tags=[(DT_FLAGS, 4)]), (), "text-relocations", "text relocations"),
    "RELR": (elf(tags=[(DT_RELR, 0)]), (), "api-level", "level 30"),
    "Android's RELR": (elf(tags=[(DT_ANDROID_RELR, 0)]), (), "api-level", "level 28"),
    "TLS": (elf(tls=True), (), "api-level", "level 29"),
    "writable code": (elf(flags=7), (), "format", "writable and executable"),
    "no sections": (elf(sections=False), (), "format", "section headers"),
    "object": (elf(kind=1), (), "format", "not a linked library"),
    "program": (elf(kind=2), (), "format", "fixed address"),
    "new glibc": (glibc(version="2.34"), ("--glibc", "2.4"), "glibc", "dlopen@GLIBC_2.34"),
    "CUDA": (dll(["cudart64_12.dll", "cuDNN64_9.dll"]), (), "dependency", "_9.dll: NVIDIA's CUDA"),
    "CUDA on Linux": (glibc(needs=["libcublas.so.12"]), (), "dependency", "CUDA"),
    "MinGW": (dll(["libstdc++-6.dll"]), (), "dependency", "MinGW's runtime"),
    "debug": (dll(["VCRUNTIME140D.dll", "MSVCP140D.dll"]), (), "dependency", "debug runtime"),
    "stray": (elf(exports=["a_1", "_Znwm", "b"]), ("--exports", "a_*"), "exports", ": _Znwm, b"),
    "stray in a DLL": (dll(exports=["a", "ab"]), ("--exports", "a"), "exports", "1 stray export"),
    "empty": (b"", (), "format", "empty"),
    "cut short": (elf()[:-1], (), "format", "cut short"),
    "DLL cut short": (dll()[:-1], (), "format", "cut short"),
    "Git LFS": (b"version https://git-lfs.github.com/spec/v1\n", (), "format", "git lfs pull"),
    "Java class": (bytes.fromhex("cafebabe00000034"), (), "format", "not a native library"),
}


@pytest.mark.parametrize("case", FAULTS)
def test_a_fault_is_named_with_its_cure(examine, case):
    library, options, check, words = FAULTS[case]
    finding = only_finding(examine(library, *options, status=1))
    assert (finding["severity"], finding["check"]) == ("fault", check)
    assert words in finding["message"]
    assert finding["cure"]


@pytest.mark.parametrize(
    ("library", "words"),
    [
        (dll(["MSVCP140.dll", "VCRUNTIME140_1.dll"]), "Visual C++'s runtime"),
        (dll(["zlib1.dll"]), "zlib1.dll"),
        (glibc(needs=["libgomp.so.1"]), "libgomp.so.1"),
        (glibc(tags=[(DT_TEXTREL, 0)]), "text relocations"),
    ],
    ids=range(4),
)
def test_what_depends_on_the_machine_is_a_warning_unless_strict(examine, library, words):
    finding = only_finding(examine(library))
    assert finding["severity"] == "warning"
    assert words in finding["message"]
    assert only_finding(examine(library, "--strict", status=1))["severity"] == "fault"


def test_a_higher_api_level_allows_more(examine):
    library = elf(needs=["libc.so", "libaaudio.so"], imports=["getrandom@LIBC_P"], tls=True)
    assert len(examine(library, "--api", 26, status=1)["findings"]) == 2
    assert examine(library, "--api", 29)["findings"] == []


def test_a_weak_symbol_may_be_absent(examine):
    assert examine(elf(weak=["getrandom@LIBC_P"]))["findings"] == []


def test_its_folder_gives_the_target_and_what_it_needs(examine):
    assert (
        only_finding(examine(glibc(), name="arm64-v8a/a.so", status=1))["check"] == "desktop-build"
    )
    assert examine(glibc("x86_64"), name="x86_64/a.so")["findings"] == []
    examine(glibc("x86_64"), name="jniLibs/x86_64/a.so", status=1)
    examine(elf(), name="arm64-v8a/libc++_shared.so")
    assert examine(elf(needs=["libc++_shared.so"]), name="arm64-v8a/a.so")["findings"] == []


def test_a_mach_o_library_is_named_and_not_judged(examine):
    report = examine(MACH_O, name="a.dylib")
    assert report["libraries"][0]["format"] == "Mach-O"
    assert "Mach-O" in report["not_checked"][0]


def test_without_a_list_it_says_what_it_could_not_check(examine):
    gaps = " ".join(examine(elf(imports=["aligned_alloc"], api=28))["not_checked"])
    assert "--symbols" in gaps
    assert "built for API level 28" in gaps


@pytest.mark.parametrize(
    "text", ["malloc\nsin\n", "\ufeff# API 24\r\n  malloc\t\r\n\r\nsin # libm", "malloc\rsin\r"]
)
def test_symbols_are_checked_against_a_list(examine, tmp_path, text):
    (tmp_path / "a=b.txt").write_bytes(text.encode())
    report = examine(elf(imports=["malloc@LIBC", "sin"], weak=["x"]), "--symbols", "./a=b.txt")
    assert report["findings"] == report["not_checked"] == []
    report = examine(elf(imports=["sin", "aligned_alloc"]), "--symbols", "./a=b.txt", status=1)
    assert only_finding(report)["message"].endswith("API level 24 lacks: aligned_alloc")


def test_android_s_own_list_lacks_what_the_library_must_not_call(examine, shared):
    absent = ["aligned_alloc", "getrandom", "memfd_create", "pthread_setaffinity_np"]
    library = elf(imports=[*absent, "pread", "getauxval"])
    report = examine(library, "--symbols", shared / "android/api24-arm64-v8a.txt", status=1)
    assert only_finding(report)["message"].endswith("lacks: " + ", ".join(absent))


def test_symbols_are_checked_against_stubs(examine, tmp_path):
    stubs = tmp_path / "24"
    stubs.mkdir()
    (stubs / "libc.so").write_bytes(elf(soname="libc.so", exports=["malloc"]))
    (stubs / "liblog.so").write_bytes(elf(soname="liblog.so", exports=["__android_log_write"]))
    (stubs / "libc++.so").write_text("INPUT(-lc++_shared)")
    imports = ["malloc", "__android_log_write", "__android_log_is_loggable", "late"]
    library = elf(needs=["libc.so", "liblog.so"], imports=imports)
    report = examine(library, "--symbols", stubs, status=1)
    assert only_finding(report)["message"].endswith("lacks: __android_log_is_loggable, late")
    report = examine(library, "--symbols", stubs / "libc.so", status=1)
    assert only_finding(report)["message"].endswith("lacks: late")
    assert "symbols of libraries" in report["not_checked"][0]


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        ("a.so --target android", 2, "android-arm64-v8a"),
        ("a.so --target android-x86 --target linux-x86", 2, "only one --target"),
        ("a.so --page-size 10000", 2, "power of two"),
        ("a.so --glibc new", 2, "2.28"),
        ("--strict", 2, "requires"),
        ("a.so --target android-arm64-v8a --symbols android-x86=one", 2, "gives nothing"),
        ("a.so --symbols nm", 1, "one name on each line"),
        ("a.so --symbols none", 1, "lists no symbols"),
        ("a.so --symbols wide", 1, "UTF-8"),
        ("a.so --symbols empty", 1, "no stub libraries"),
        ("empty", 1, "not a folder"),
    ],
)
def test_wrong_arguments(shell, tmp_path, options, status, words):
    files = {"a.so": elf(), "one": b"sin", "nm": b"0 T sin", "none": b"#", "wide": b"\xff\xfea\0"}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    (tmp_path / "empty").mkdir()
    assert words in shell("doctor", *options.split(), status=status).stderr


@pytest.mark.parametrize("form", [(), ("--json",)])
def test_no_folder_is_printed(shell, tmp_path, form):
    home = tmp_path / "home/private-word"
    home.mkdir(parents=True)
    (home / "a.so").write_bytes(elf(needs=["/home/private-word/libb.so", r"C:\private-word\c.so"]))
    for arguments, named in [
        ([home / "a.so"], "libb.so by a path"),
        ([home / "absent.so"], "absent.so"),
        ([home], "folder"),
        ([home / "a.so", "--symbols", home / "absent.txt"], "absent.txt"),
        ([home / "a.so", "--symbols", home.parent], "no stub"),
    ]:
        result = shell("doctor", *arguments, *form, status=1)
        assert named in result.stdout + result.stderr
        assert "private-word" not in result.stdout + result.stderr


def test_the_text_has_the_fault_and_the_cure_and_no_control_character(shell, tmp_path):
    (tmp_path / "a.so").write_bytes(elf(needs=["lib\x1b[2J.so"], align=4096))
    result = shell("doctor", "a.so", status=1)
    assert "fault: a.so: it needs lib\\x1b[2J.so" in result.stdout
    assert "  cure: link it with -Wl,-z,max-page-size=16384" in result.stdout
    assert result.stderr == 'twite: "a.so" has 2 faults\n'


@pytest.mark.skipif(sys.platform != "linux", reason="links ELF files")
@pytest.mark.parametrize("hashes", ["gnu", "sysv"])
@pytest.mark.parametrize("exports", [["one", "two"], []])
def test_a_linker_s_library_is_read_as_readelf_reads_it(shell, tmp_path, hashes, exports):
    (tmp_path / "a.c").write_text("""
        #include <math.h>
        #include <stdlib.h>
        void* one(void* p) { return reallocarray(p, 2, 2); }
        double two(double x) { return exp(x); }
    """)
    listed = f"global: {'; '.join(exports)};" if exports else ""
    (tmp_path / "a.map").write_text(
        f"V1 {{ {listed} local: *; }};" if exports else "{ local: *; };"
    )
    options = ("-shared", "-fPIC", f"-Wl,--hash-style={hashes},--version-script=a.map", "-lm")
    subprocess.run(["cc", "a.c", "-o", "a.so", *options], cwd=tmp_path, check=True)
    facts = subprocess.check_output(["readelf", "-dV", tmp_path / "a.so"], text=True)
    result = shell("doctor", "a.so", "--json", "--exports", "", "--glibc", "2.17", status=1)
    report = json.loads(result.stdout)
    assert report["libraries"][0]["needs"] == re.findall(r"NEEDED.*\[(.*)\]", facts)
    floor = max(int(minor) for minor in re.findall(r"GLIBC_2\.(\d+)", facts))
    assert report["libraries"][0]["glibc"] == f"2.{floor}"
    messages = {finding["check"]: finding["message"] for finding in report["findings"]}
    assert "reallocarray@GLIBC_2.26" in messages["glibc"]
    assert messages.get("exports", "").rpartition(": ")[2] == ", ".join(exports)


@pytest.mark.parametrize(
    ("library", "name", "needed", "check"),
    [
        (dll(["Core.DLL"]), "core.dll", dll(["cudart64_12.dll"]), "dependency"),
        (dll(["core.dll"]), "core.dll", dll(machine=0x14C), "architecture"),
        (elf(needs=["libcore.so"]), "libcore.so", glibc(), "desktop-build"),
        (elf(needs=["libcore.so"]), "libcore.so", elf(align=4096), "alignment"),
    ],
    ids=["CUDA", "32 bits", "glibc", "4 KB"],
)
def test_a_library_does_not_load_if_the_one_beside_it_does_not(
    examine, tmp_path, library, name, needed, check
):
    (tmp_path / name).write_bytes(needed)
    finding = only_finding(examine(library, status=1))
    assert (finding["path"], finding["check"]) == (name, check)


def test_the_one_beside_it_may_export_anything_and_need_it_in_turn(examine, tmp_path):
    (tmp_path / "libcore.so").write_bytes(elf(needs=["liba.so"], exports=["other"]))
    assert examine(elf(needs=["libcore.so"]), "--exports=a_*")["findings"] == []


def test_a_desktop_build_is_not_passed_for_android_in_silence(examine):
    assert "--target android-arm64-v8a" in examine(glibc())["not_checked"][0]
    assert examine(glibc(), "--target=linux-arm64")["not_checked"] == []
