"""What is shipped: the binaries' exports, needs and alignment, and the CMake package."""

import hashlib
import importlib
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from builders import difference

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads ELF files")

ROOT = Path(__file__).resolve().parents[2]
C_LIBRARY = re.compile(r"lib(c|m|dl|pthread)\.so\.\d+|ld-linux.*")


def output(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def exports(path):
    return {line.split()[-1] for line in output("nm", "-D", "--defined-only", path).splitlines()}


@pytest.fixture(scope="module")
def prefix(cli, tmp_path_factory):
    """The build that the tool came from, installed and then moved."""
    folder = tmp_path_factory.mktemp("install")
    output("cmake", "--install", cli.parents[1], "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved here")


@pytest.fixture(scope="module")
def binaries(prefix):
    return {
        "library": next(prefix.glob("lib*/libtwite.so")),
        "tool": prefix / "bin/twite",
        "module": importlib.import_module("twite._native").__file__,
    }


def test_the_library_exports_the_c_and_java_interfaces_and_nothing_else(binaries):
    header = "".join(path.read_text() for path in (ROOT / "include/twite").rglob("*.h"))
    declared = set(re.findall(r"^TWITE_API [^(]*?(twite_\w+)\(", header, re.MULTILINE))
    assert "twite_model_run" in declared
    exported = exports(binaries["library"])
    assert {name for name in exported if not name.startswith("Java_dev_twite_")} == declared


def test_the_python_module_exports_only_its_entry_point(binaries):
    assert exports(binaries["module"]) == {"PyInit__native"}


@pytest.mark.parametrize("name", ["library", "tool", "module"])
def test_only_the_c_library_is_needed(binaries, name):
    needed = re.findall(r"\(NEEDED\).*\[(.*)\]", output("readelf", "-d", binaries[name]))
    assert needed
    assert [each for each in needed if not C_LIBRARY.fullmatch(each)] == []


def test_nothing_can_be_downloaded(binaries):
    for path in binaries.values():
        called = set(re.findall(r"U (\w+)", output("nm", "-D", "--undefined-only", path)))
        assert "malloc" in called
        assert not called & {"socket", "connect", "getaddrinfo", "system", "popen", "execve"}
    sources = [
        *ROOT.glob("java/twite/src/main/**/*.java"),
        *ROOT.glob("java/android/src/**/*.java"),
    ]
    java = "".join(path.read_text() for path in sources)
    # A URL only ever comes from a class loader, for a resource in the JAR.
    ways = r"\b(?:javax?|android)\.net\.[\w.]+|new URL\b|SocketChannel"
    assert set(re.findall(ways, java)) == {"java.net.URL"}


@pytest.mark.parametrize("name", ["library", "tool", "module"])
def test_segments_are_aligned_to_16_kb(binaries, name):
    lines = output("readelf", "-lW", binaries[name]).splitlines()
    alignments = [int(line.split()[-1], 16) for line in lines if line.split()[:1] == ["LOAD"]]
    assert min(alignments) >= 16384


def test_a_cmake_project_finds_the_package_from_c_and_cpp(prefix, tmp_path, save):
    source = shutil.copytree(ROOT / "tests/consumer", tmp_path / "consumer")
    build = tmp_path / "build"
    output("cmake", "-S", source, "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}")
    output("cmake", "--build", build)
    for program in ("from_c", "from_cpp"):
        assert output(build / program, save(difference())) == "y: 4 2 0\n"
        failed = subprocess.run([build / program, tmp_path / "absent"], capture_output=True)
        assert failed.returncode == 1
        assert failed.stderr.startswith(b"file: ")


def configure_with_header(folder, url, sha256, *options):
    """Configures a project that needs a header which no system has."""
    (folder / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.22)
        project(sample NONE)
        include("{ROOT}/cmake/dependencies.cmake")
        twite_header_library(rare HEADER rare_header.h INCLUDE rare URL {url} SHA256 {sha256})
        if(NOT TARGET twite_rare)
          twite_leave_out("the part" "it lacks a header")
        endif()
    """)
    shutil.rmtree(folder / "build", ignore_errors=True)
    command = ["cmake", "-S", folder, "-B", folder / "build", *options]
    result = subprocess.run(command, capture_output=True, text=True)
    return result.returncode, "the part: it lacks a header" in result.stderr


def test_a_dependency_is_fetched_or_else_its_part_is_left_out(tmp_path):
    archive = tmp_path / "rare.tar.gz"
    with tarfile.open(archive, "w:gz") as file:
        file.addfile(tarfile.TarInfo("rare/rare_header.h"))
    url, sha256 = archive.as_uri(), hashlib.sha256(archive.read_bytes()).hexdigest()
    require, offline = "-DTWITE_REQUIRE_DEPENDENCIES=ON", "-DTWITE_FETCH_DEPENDENCIES=OFF"
    assert configure_with_header(tmp_path, url, sha256, require) == (0, False)
    assert configure_with_header(tmp_path, url, sha256, offline) == (0, True)
    assert configure_with_header(tmp_path, url, "a" * 64) == (0, True)
    assert configure_with_header(tmp_path, url + ".absent", sha256) == (0, True)
    assert configure_with_header(tmp_path, url + ".absent", sha256, require) == (1, True)
