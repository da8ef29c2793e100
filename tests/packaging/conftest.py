"""Tiny Android libraries, made with Clang and lld, for the packer and the checks to judge.

They include no header, and are never run. `make packaging` builds what these tests read.
"""

import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="session")
def lists():
    """By ABI, the file that names what Android exports at API 24."""
    folder = Path(os.environ.get("TWITE_SHARED") or ROOT.parent / "shared").resolve() / "android"
    if not folder.is_dir():
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop(f"there is no {folder}: set TWITE_SHARED")
    return {path.stem.removeprefix("api24-"): path for path in folder.glob("api24-*.txt")}


@pytest.fixture(scope="session")
def clang(tmp_path_factory):
    """Compiles C for a triple into a new folder, and returns the output's path."""

    def build(source, triple, name, *flags):
        output = tmp_path_factory.mktemp("clang") / name
        command = ["clang-19", f"--target={triple}", "-fPIC", "-o", output, *flags, "-xc", "-"]
        subprocess.run(command, input=source, text=True, check=True)
        return output

    return build
