"""Wine, in a prefix of its own, for the tests of the Windows build."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def windows_path(path):
    return "Z:" + str(path).replace("/", "\\")


class Wine:
    """Runs Windows programs in one folder."""

    path = staticmethod(windows_path)

    def __init__(self, environment, folder):
        self.environment = environment
        self.folder = folder

    def start(self, *command, **options):
        command = ["wine", *map(str, command)]
        return subprocess.Popen(command, cwd=self.folder, env=self.environment, **options)

    def run(self, *command, status=0):
        """Checks the exit status, and gives both streams as text, with their own line ends."""
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        with self.start(*command, **pipes) as process:
            try:
                out, err = (
                    each.decode(errors="replace") for each in process.communicate(timeout=1800)
                )
            finally:
                process.kill()
        assert process.returncode == status, out + err
        return subprocess.CompletedProcess(command, status, out, err)


@pytest.fixture(scope="session")
def wine_environment():
    environment = os.environ | {
        "WINEPREFIX": str(ROOT / "build/wine"),
        "WINEDEBUG": "-all",
        # No download of Mono or Gecko, no entries in the user's menus, and no waiting debugger.
        "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe,winedbg.exe=",
        "LC_ALL": "C.UTF-8",
    }
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "JAVA_HOME", "JAVA_TOOL_OPTIONS"):
        environment.pop(name, None)
    # Wine's own processes would keep a test's pipes open, so they start first.
    quiet = {"env": environment, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    Path(environment["WINEPREFIX"]).mkdir(exist_ok=True)
    subprocess.run(["wineserver", "--persistent=300"], **quiet)
    try:
        subprocess.run(["wine", "wineboot"], check=True, timeout=600, **quiet)
        yield environment
    finally:
        subprocess.run(["wineserver", "--kill"], **quiet)  # That of this prefix alone.


@pytest.fixture
def folder(tmp_path):
    """A name that no single code page holds."""
    path = tmp_path / "dossier ø 猫 🐦"
    path.mkdir()
    return path


@pytest.fixture
def wine(wine_environment, folder):
    return Wine(wine_environment, folder)


@pytest.fixture(scope="session")
def built():
    path = ROOT / "build/windows/bin"
    if not (path / "twite.dll").is_file():
        pytest.fail(f"{path} has no twite.dll: run `make windows`")
    return path


@pytest.fixture
def tool(built, folder):
    """twite.exe, with nothing of the build beside it."""
    return shutil.copy(built / "twite.exe", folder)
