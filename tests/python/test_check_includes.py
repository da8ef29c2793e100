"""The check of includes in `make lint`, on small trees."""

import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).resolve().parents[2] / "scripts/check_includes.py"
SOUND = {
    "docs/architecture.md": "| `src/base` | a |\n| `src/graph` | b |\n| `src/capi` | c |\n",
    "include/twite/twite.h": "#include <stdint.h>",
    "src/base/os.h": "#include <unistd.h>",
    "src/graph/graph.h": '#include "base/os.h"',
    "src/capi/guard.h": '#include "graph/graph.h"\n#include "twite/twite.h"',
    "cli/text.h": "#include <filesystem>\n#include <twite/twite.h>",
    "cli/data/csv.cpp": '#include "text.h"',
}


@pytest.fixture
def check(tmp_path):
    def run(files):
        for name, text in (SOUND | files).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        result = subprocess.run([sys.executable, SCRIPT, tmp_path], capture_output=True, text=True)
        return result.returncode, result.stderr

    return run


def test_a_sound_tree_passes(check):
    assert check({}) == (0, "")


@pytest.mark.parametrize(
    ("file", "included", "words"),
    [
        ("src/base/a.cpp", '"graph/graph.h"', "src/graph does not come before src/base"),
        ("src/graph/deep/a.h", "<capi/guard.h>", "src/capi does not come before src/graph"),
        ("src/base/a.cpp", '"../graph/graph.h"', "src/graph does not come before"),
        ("src/capi/a.cpp", '"../../cli/text.h"', "cli does not come before"),
        ("include/twite/a.hpp", '"base/os.h"', "src/base does not come before include/twite"),
        ("cli/a.cpp", '"base/os.h"', "cli may use only include/twite"),
        ("python/a.cpp", '"../cli/text.h"', "python may use only"),
        ("java/jni/a.cpp", '"../../src/capi/guard.h"', "java/jni may use only"),
        ("java/jni/a.cpp", "<sstream>", "no iostreams"),
        ("src/base/a.cpp", "<iostream>", "no iostreams"),
        ("src/graph/a.cpp", "<locale>", "locales"),
        ("src/graph/a.cpp", "<regex>", "<regex>"),
        ("src/capi/a.cpp", "<filesystem>", "<filesystem>"),
        ("src/graph/a.cpp", "<sys/mman.h>", "only src/base"),
    ],
)
def test_a_wrong_include_is_named_with_its_line(check, file, included, words):
    status, printed = check({file: f"// A comment.\n#  include {included}"})
    assert status == 1
    assert printed.startswith(f"{file}:2: {included[1:-1]}: ")
    assert words in printed


def test_a_new_folder_needs_its_row(check):
    assert check({"src/sound/wave.h": ""}) == (
        1,
        "src/sound has no row in the table of docs/architecture.md\n",
    )
