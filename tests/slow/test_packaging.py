"""Each way to get Twite gives one that runs a model, away from the checkout.

Every test compiles the library from nothing, so they share a compiler cache where there is one.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from builders import difference

ROOT = Path(__file__).resolve().parents[2]

USE = """
import importlib.metadata, importlib.resources, sys, twite
assert twite.__file__.startswith(sys.prefix), twite.__file__
assert twite.__version__ == importlib.metadata.version("twite")
assert importlib.resources.files("twite").joinpath("py.typed").is_file()
print(twite.load("net.onnx").run({"a": [[5, 4, 3]], "b": [[1, 2, 3]]})["y"].tolist())
"""


@pytest.fixture
def run(tmp_path):
    (tmp_path / "net.onnx").write_bytes(difference().SerializeToString())
    environment = {key: text for key, text in os.environ.items() if key != "PYTHONPATH"}
    if shutil.which("ccache"):
        environment["CMAKE_CXX_COMPILER_LAUNCHER"] = "ccache"
        environment["CCACHE_BASEDIR"] = environment["TMPDIR"] = str(tmp_path)
        environment["SKBUILD_BUILD_DIR"] = "build/wheel"

    def output(*command, cwd=tmp_path):
        result = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    return output


@pytest.fixture
def source(tmp_path, run):
    """A repository with the working tree's files, and none that git ignores."""
    folder = tmp_path / "source"
    listing = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in listing.split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(ROOT / name, folder / name)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    for command in (["init"], ["add", "."], [*identity, "commit", "--no-gpg-sign", "-m", "Copy"]):
        run("git", *command, cwd=folder)
    return folder


@pytest.mark.parametrize("way", ["folder", "wheel", "git"])
def test_pip_gives_a_package_that_runs_a_model(way, tmp_path, source, run):
    run(sys.executable, "-m", "venv", "venv")
    python = tmp_path / "venv/bin/python"
    if way == "folder":
        run(python, "-m", "pip", "install", ".", cwd=source)
    elif way == "wheel":
        run(python, "-m", "pip", "wheel", "--no-deps", "-w", "dist", source)
        run(python, "-m", "pip", "install", *tmp_path.glob("dist/twite-*.whl"))
    else:
        run(python, "-m", "pip", "install", f"git+{source.as_uri()}")
    shutil.rmtree(source)
    assert run(python, "-c", USE) == "[[4.0, 2.0, 0.0]]\n"


def test_add_subdirectory_builds_the_library_alone(tmp_path, source, run):
    consumer = shutil.copytree(source / "tests/consumer", tmp_path / "consumer")
    run(
        "cmake",
        "-S",
        consumer,
        "-B",
        "build",
        f"-DTWITE_SOURCE={source}",
        "-DCMAKE_BUILD_TYPE=Release",
    )
    run("cmake", "--build", "build", "--parallel", str(os.cpu_count()))
    for program in ("from_c", "from_cpp"):
        assert run(tmp_path / "build" / program, "net.onnx") == "y: 4 2 0\n"
    assert not (tmp_path / "build/twite/bin/twite").exists()
