"""What the AAR holds, and each library that must never be in one."""

import io
import json
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import pytest

ROOT = Path(__file__).resolve().parents[2]
TOOL = Path(os.environ.get("TWITE_CLI") or ROOT / "build/release/bin/twite")
TRIPLES = {
    "arm64-v8a": "aarch64-linux-android24",
    "armeabi-v7a": "armv7a-linux-androideabi24",
    "x86_64": "x86_64-linux-android24",
}
LINK = ["-shared", "-nostdlib", "-fno-builtin", "-fuse-ld=lld-19"]
C_ONLY = "void* malloc(__SIZE_TYPE__); void* twite_new(void) { return malloc(1); }\n"
GOOD = C_ONLY + "void Java_dev_twite_Native_run(void) {}\n"
RULES = "-keepclasseswithmembernames class dev.twite.** { native <methods>; }\n"


@pytest.fixture(scope="module")
def library(clang):
    """Makes a library that is fit for the ABI, but for what the arguments change."""

    def build(abi, source=GOOD, needs="libc.so", page=16384):
        stub = "void malloc(void) {} void getrandom(void) {}"
        libc = clang(stub, TRIPLES[abi], needs, *LINK, f"-Wl,-soname,{needs}")
        flags = f"-Wl,-soname,libtwite.so,-z,max-page-size={page},--pack-dyn-relocs=android"
        return clang(source, TRIPLES[abi], "libtwite.so", *LINK, flags, libc)

    return build


@pytest.fixture(scope="module")
def good(library):
    return {abi: library(abi) for abi in TRIPLES}


@pytest.fixture
def pack(good, lists, tmp_path):
    """Packs into tmp_path/maven, with the good libraries but for those in `changes`."""
    for name in ("core/dev/twite/Model", "android/dev/twite/android/Assets", "core/module-info"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        for ending in (".class", ".java", ".so"):
            (tmp_path / (name + ending)).write_text(name + ending)
    (tmp_path / "rules.pro").write_text(RULES)

    def run(changes=None, modules=("core", "android")):
        command = [sys.executable, ROOT / "scripts/pack_aar.py", "maven", "--ndk", "28"]
        command += ["--doctor", TOOL, "--rules", "rules.pro"]
        command += ["--classes", *modules, "--sources", *modules]
        for abi, path in (good | (changes or {})).items():
            command += ["--library", abi, path, "--symbols", abi, lists[abi]] if path else []
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    return run


def written(folder):
    return {path.name: path.read_bytes() for path in folder.glob("maven/**/*") if path.is_file()}


def unzip(content):
    with zipfile.ZipFile(io.BytesIO(content)) as file:
        return {name: file.read(name) for name in file.namelist()}


def test_the_package_has_what_gradle_and_prefab_look_for(pack, good, tmp_path):
    result = pack()
    assert result.returncode == 0, result.stderr
    version = re.search(r"\d+\.\d+\.\d+", subprocess.check_output([TOOL, "--version"], text=True))[
        0
    ]
    name = f"twite-android-{version}"
    files = written(tmp_path)
    assert set(files) == {f"{name}.aar", f"{name}.pom", f"{name}-sources.jar"}
    assert (tmp_path / f"maven/dev/twite/twite-android/{version}/{name}.aar").is_file()

    pom = ElementTree.fromstring(files[f"{name}.pom"])
    fields = [
        pom.findtext("{*}" + tag) for tag in ("groupId", "artifactId", "version", "packaging")
    ]
    assert fields == ["dev.twite", "twite-android", version, "aar"]
    assert pom.find("{*}dependencies") is None
    assert "dev/twite/android/Assets.java" in unzip(files[f"{name}-sources.jar"])

    aar = unzip(files[f"{name}.aar"])
    sdk = ElementTree.fromstring(aar["AndroidManifest.xml"]).find("uses-sdk")
    assert sdk.get("{http://schemas.android.com/apk/res/android}minSdkVersion") == "24"
    assert aar["proguard.txt"].decode() == RULES
    classes = {"dev/twite/Model.class", "dev/twite/android/Assets.class"}
    assert set(unzip(aar["classes.jar"])) == classes
    package = {"schema_version": 2, "name": "twite", "version": version, "dependencies": []}
    assert json.loads(aar["prefab/prefab.json"]) == package
    for abi, path in good.items():
        folder = f"prefab/modules/twite/libs/android.{abi}"
        assert aar[f"jni/{abi}/libtwite.so"] == aar[f"{folder}/libtwite.so"] == path.read_bytes()
        description = {"abi": abi, "api": 24, "ndk": 28, "stl": "none"}
        assert json.loads(aar[f"{folder}/abi.json"]) == description


def test_the_packed_headers_compile_by_themselves(pack, tmp_path):
    pack()
    zipfile.ZipFile(next(tmp_path.glob("maven/**/*.aar"))).extractall(tmp_path / "aar")
    include = tmp_path / "aar/prefab/modules/twite/include"
    command = ["clang++-19", "-std=c++17", "-fsyntax-only", "-I", include, "-xc++", "-"]
    subprocess.run(command, input="#include <twite/twite.hpp>", text=True, check=True)


def test_packing_again_gives_the_same_bytes(pack, tmp_path, monkeypatch):
    assert pack().returncode == 0
    first = written(tmp_path)
    for path in tmp_path.glob("core/**/*.*"):
        os.utime(path, (10**9, 10**9))
        path.chmod(0o600)
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    assert pack(modules=("android", "core")).returncode == 0
    assert written(tmp_path) == first


def assert_refused(result, folder, *words):
    assert result.returncode == 1
    assert result.stderr.startswith("Nothing was packed: ")
    assert [word for word in words if word not in result.stderr] == [], result.stderr
    assert written(folder) == {}


FAULTS = {
    "glibc": ({"needs": "libdl.so.2"}, ["libdl.so.2", "glibc"]),
    "shared_runtime": ({"needs": "libc++_shared.so"}, ["libc++_shared.so"]),
    "late_symbol": (
        {"source": GOOD + "void getrandom(void); void twite_seed(void) { getrandom(); }"},
        ["getrandom"],
    ),
    "small_pages": ({"page": 4096}, ["align"]),
    "stray_export": ({"source": GOOD + "void helper(void) {}"}, ["helper"]),
    "no_jni": ({"source": C_ONLY}, ["TWITE_JNI"]),
}


@pytest.mark.parametrize("abi", TRIPLES)
@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_library_is_refused(fault, abi, pack, library, tmp_path):
    changes, words = FAULTS[fault]
    assert_refused(pack({abi: library(abi, **changes)}), tmp_path, abi, *words)


@pytest.mark.parametrize(("abi", "other"), [(a, b) for a in TRIPLES for b in TRIPLES if a != b])
def test_a_library_for_another_processor_is_refused(abi, other, pack, good, tmp_path):
    assert_refused(pack({abi: good[other]}), tmp_path, f"but must load on android-{abi}")


@pytest.mark.parametrize(
    ("abi", "preset"), [("arm64-v8a", "arm64"), ("armeabi-v7a", "armv7"), ("x86_64", "release")]
)
def test_our_own_linux_builds_are_refused(abi, preset, pack, tmp_path):
    result = pack({abi: ROOT / "build" / preset / "lib/libtwite.so"})
    assert_refused(result, tmp_path, "glibc", "libc.so.6")


def test_an_arm64_library_over_4_mb_is_refused(pack, library, tmp_path):
    large = library("arm64-v8a", GOOD + "const char twite_table[4000000] = {1};")
    assert_refused(pack({"arm64-v8a": large}), tmp_path, "may have 4,000,000")


def test_a_missing_part_is_refused(pack, tmp_path):
    assert_refused(pack({"x86_64": None}), tmp_path, "needs one --library")
    assert_refused(pack({"x86_64": "absent.so"}), tmp_path, "absent.so")
    assert_refused(pack(modules=("core", "unbuilt")), tmp_path, "no .class file in unbuilt")


def test_a_refusal_leaves_the_last_good_package(pack, library, tmp_path):
    pack()
    before = written(tmp_path)
    assert pack({"x86_64": library("x86_64", page=4096)}).returncode == 1
    assert written(tmp_path) == before != {}


def test_make_aar_without_a_fit_ndk_says_how_to_get_one(tmp_path):
    def complaint(home):
        environment = os.environ | {"ANDROID_NDK_HOME": str(home)}
        result = subprocess.run(
            ["make", "aar"], cwd=ROOT, env=environment, capture_output=True, text=True
        )
        assert result.returncode != 0
        assert 'sdkmanager "ndk;' in result.stderr
        return result.stderr

    assert "ANDROID_NDK_HOME is not set" in complaint("")
    assert "not an absolute path" in complaint("~/ndk")
    assert f"{tmp_path}, which has no source.properties" in complaint(tmp_path)
    (tmp_path / "build/cmake").mkdir(parents=True)
    (tmp_path / "build/cmake/android.toolchain.cmake").touch()
    (tmp_path / "source.properties").write_text("Pkg.Revision = 25.2.9519653\n")
    assert "is r25." in complaint(tmp_path)
