"""Fixtures for all of the Python tests. `builders` makes small models."""

import itertools
import json
import os
import subprocess
from pathlib import Path

import pytest

from nnapi_double import Double

ROOT = Path(__file__).resolve().parents[2]

# Keeps the tests, and the programs that they start, out of the user's cache folder.
os.environ["TWITE_CACHE_FOLDER"] = ""


@pytest.fixture(scope="session")
def shared():
    """The folder of published models and photos, which are under its `data`."""
    folder = Path(os.environ.get("TWITE_SHARED") or ROOT.parent / "shared").resolve()
    if not (folder / "data").is_dir():
        reason = f"{folder} has no published models: set TWITE_SHARED"
        if os.environ.get("CI") == "true":
            pytest.fail(reason)
        pytest.skip(reason)
    return folder


@pytest.fixture(scope="session")
def cli():
    """The path of the shell tool."""
    path = Path(os.environ.get("TWITE_CLI") or ROOT / "build/release/bin/twite").resolve()
    if not path.is_file():
        pytest.fail(f"{path} is not built: run `make test`, or set TWITE_CLI")
    return path


@pytest.fixture
def shell(cli, tmp_path):
    """Runs the tool in the test's own folder, checks its exit status, and returns the result."""

    def run(*arguments, status=0, **options):
        command = [cli, *map(str, arguments)]
        result = subprocess.run(
            command, cwd=tmp_path, capture_output=True, encoding="utf-8", timeout=300, **options
        )
        assert result.returncode == status, result.stdout + result.stderr
        return result

    return run


@pytest.fixture
def save(tmp_path):
    """Writes an ONNX model into the test's own folder, and returns its path."""
    numbers = itertools.count()

    def write(model):
        path = tmp_path / f"model{next(numbers)}.onnx"
        path.write_bytes(model.SerializeToString())
        return path

    return write


@pytest.fixture
def examine(shell, tmp_path):
    """Writes a library or a package, and returns what `twite doctor --json` says of it."""

    def run(content, *options, name="liba.so", status=0):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        report = json.loads(shell("doctor", name, "--json", *options, status=status).stdout)
        assert report["ok"] == (status == 0)
        return report

    return run


@pytest.fixture
def double(monkeypatch):
    """The test double of NNAPI, with one accelerator. A test fails if it saw a rule broken."""
    monkeypatch.setenv("TWITE_CACHE_FOLDER", "")
    nnapi = Double()
    nnapi.offer()
    yield nnapi
    nnapi.configure()
    nnapi.log()
    assert nnapi.violations == []


@pytest.fixture
def desk(cli, tmp_path):
    """A stand-in for adb, with no phone attached yet."""
    from phones import Desk

    return Desk(tmp_path / "desk", cli)
