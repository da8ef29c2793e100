"""The manual's shell commands, and what it says that they print."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from twite.compare.command import read_settings

from manual.pages import ROOT, samples, samples_by_page, shortened

PAGES = samples_by_page("sh", "console")

# Programs that are not run here, and why.
ELSEWHERE = {
    "make": "it is what runs these tests",
    "scripts/setup": "it installs packages, and each make target runs it",
    "cmake": "it builds for minutes; test_native and tests/slow/test_packaging.py use the package",
    "python3": "it makes the environment for pip",
    ".": "it enters that environment",
    "pip": "it downloads and builds; tests/slow/test_packaging.py runs it",
    "mvn": "it downloads; scripts/java-examples runs it",
    "java": "it needs what mvn builds; scripts/java-examples runs it",
    "gradle": "it needs the Android SDK, and a phone",
    "adb": "it needs a phone",
    "export": "it only sets a variable",
}
NUMBER = r"\d+(?:\.\d+)?(?:e[+-]\d+)?"
AND = r" && (?=(?:[^']*'[^']*')*[^']*$)"  # Outside quotes.
STATUSES = [("twite: ", 1), ("they differ", 3)]  # By the start of a line that is shown.


def commands_of(block):
    """Each command, with the lines that it is shown to print."""
    commands = []
    for line in block.text.replace("\\\n", " ").splitlines():
        if block.language == "console" and not line.startswith("$ "):
            commands[-1][1].append(line)
        elif text := re.sub(r"(^|\s)# .*", "", line.removeprefix("$ ")).strip():
            commands += [(part, []) for part in re.split(AND, text)]
    return commands


def assert_shows(printed, lines):
    """`...` stands for any lines. Numbers may differ as another processor's rounding makes them."""
    pattern, shown = "", []
    for line in lines:
        pieces = (re.sub(r"(\\ )+", " +", re.escape(piece)) for piece in re.split(NUMBER, line))
        pattern += r"(?:.*\n)*" if line.strip() == "..." else f"({NUMBER})".join(pieces) + "\n"
        shown += re.findall(NUMBER, line)
    found = re.fullmatch(pattern, printed)
    assert found, printed
    for want, got in zip(shown, found.groups(), strict=True):
        share = 0.005 if want.isdigit() else 0.05
        assert float(got) == pytest.approx(float(want), rel=share), printed


def check_names(words):
    """Of a command that is not run, what the checkout must have for it."""
    if words[0] == "make":
        listed = re.findall(r"(?m)^(?:CHECKS :=|TASKS :=|\.PHONY:)(.*)", read("Makefile"))
        targets = {word for word in words[1:] if "=" not in word}
        assert targets <= set(" ".join(listed).split())
    if "--preset" in words:
        presets = json.loads(read("CMakePresets.json"))
        kind = "buildPresets" if "--build" in words else "configurePresets"
        assert words[words.index("--preset") + 1] in [each["name"] for each in presets[kind]]


def read(name):
    return (ROOT / name).read_text(encoding="utf-8")


def run(command, lines, tool):
    words = [word for word in shlex.split(command) if not re.fullmatch(r"[A-Z_]+=.*", word)]
    if words[0] in ELSEWHERE:
        check_names(words)
        assert not lines, "nothing checks what this prints"
    elif words[0] == "twite-compare" and {"--devices", "matrix.toml"} & set(words):
        read_settings(words[1:])  # To go on, it needs a phone, or PyTorch for the suite.
    else:
        assert Path(words[0]).name in ("twite", "twite-compare"), f"ELSEWHERE lacks {words[0]}"
        command = shortened(command).replace("build/release/bin/twite", "twite")
        command = re.sub(
            "^twite-compare", f"{shlex.quote(sys.executable)} -m twite.compare", command
        )
        environment = os.environ | {"PATH": f"{tool.parent}{os.pathsep}{os.environ['PATH']}"}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8"}
        result = subprocess.run(command, shell=True, env=environment, timeout=600, **pipes)
        shown = [status for line in lines for start, status in STATUSES if line.startswith(start)]
        assert result.returncode == max(shown, default=0), f"{command}\n{result.stdout}"
        if lines:
            assert_shows(result.stdout, lines)


@pytest.mark.parametrize("page", PAGES)
def test_commands_run(page, cli, stage):
    stage(*(block.text for block in PAGES[page]))
    for block in samples("toml"):
        Path("matrix.toml").write_text(block.text, encoding="utf-8")
        read_settings(["matrix.toml"])
    for block in PAGES[page]:
        for command, lines in commands_of(block):
            run(command, lines, cli)
