"""The desktop JAR on conda-forge's OpenJDK for Windows, under Wine."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
JAVA = ROOT / "build/windows-jdk/Library/lib/jvm/bin/java.exe"
UNPACKED = "twite-unpacked-*.dll"


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    """A folder with the JAR and the tic-tac-toe example. Wine's code page, 1252, holds its name."""
    folder = tmp_path_factory.mktemp("größe dir")
    (jar,) = (ROOT / "build/dist").glob("twite-[0-9]*[0-9].jar")
    shutil.copy(jar, folder / "twite.jar")
    source = ROOT / "examples/java/src/main/java/examples/TicTacToe.java"
    javac = ["javac", "-cp", "twite.jar", "-d", ".", source]
    subprocess.run(javac, cwd=folder, env=os.environ | {"LC_ALL": "C.UTF-8"}, check=True)
    return folder


@pytest.fixture
def tictactoe(wine, app):
    """Sets TMP as Windows would: java.exe's own arguments are limited to the code page."""
    wine.folder = app

    def run(temporary, *options, arguments=(), status=0):
        java = [wine.path(JAVA), "-XX:TieredStopAtLevel=1", "-cp", "twite.jar;.", *options]
        command = ["set", f"TMP={wine.path(temporary)}", "&&", *java, "examples.TicTacToe"]
        return wine.run("cmd", "/c", *command, *arguments, status=status)

    return run


def test_tic_tac_toe_is_learnt_from_the_jar_alone(tictactoe, app):
    temporary = app / "données temporaires"
    temporary.mkdir()
    stale = temporary / "twite-unpacked-1.dll"
    stale.touch()
    os.utime(stale, (0, 0))
    assert "it loses 0 lines" in tictactoe(temporary).stdout
    (left,) = temporary.glob(UNPACKED)  # Windows deletes no loaded library; a later process does.
    assert left != stale


def test_a_user_whose_name_is_outside_the_code_page(tictactoe, wine, folder):
    program_data = Path(wine.environment["WINEPREFIX"]) / "drive_c/ProgramData"
    before = set(program_data.glob(UNPACKED))
    printed = tictactoe(folder, "-Duser.home=absent", arguments=["--tabular"]).stdout
    assert "it loses 0 lines" in printed
    assert not list(folder.glob(UNPACKED))
    (unpacked,) = set(program_data.glob(UNPACKED)) - before
    unpacked.unlink()


def test_the_junit_suite_passes(wine, built):
    library = (built / "twite.dll").relative_to(ROOT)
    command = [ROOT / "scripts/java-test", "--library", library, "--", "wine", JAVA]
    result = subprocess.run(command, env=wine.environment, capture_output=True, errors="replace")
    print(result.stdout)
    assert result.returncode == 0, result.stderr
    assert re.search(r" [1-9]\d* tests successful", result.stdout)
