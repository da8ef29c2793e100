"""What users stored with any release opens whole. CONTRIBUTING.md has the rules.

tests/stored/KIND/N is a sample: files that were written once, and never again. Its `answers` are
what Twite made of them then.
"""

import json
import os
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import pytest

import stored_outputs as outputs
import stored_training as training

STORED = Path(__file__).parents[1] / "stored"
SAMPLES = sorted(folder.relative_to(STORED).as_posix() for folder in STORED.glob("*/*"))
SENSORS = {
    "devices/system/cpu/cpu0/cpufreq": {"scaling_cur_freq": 1000000, "cpuinfo_max_freq": 2000000},
    "class/thermal/thermal_zone0": {"type": "cpu-thermal", "temp": 40000},
}


class Kind(NamedTuple):
    write: Callable  # Fills a folder with today's files.
    keys: Callable  # The versions and the keys that a folder's files have.
    read: Callable | None  # Opens them, and gives the answers. None if only other programs do.


KINDS = {
    "agents": Kind(training.write_agents, training.saved_keys, training.read_agents),
    "checkpoints": Kind(training.write_checkpoints, training.saved_keys, training.read_checkpoints),
    "table_runs": Kind(training.write_table_run, training.saved_keys, training.read_table_run),
    "models": Kind(outputs.write_models, outputs.model_keys, outputs.read_models),
    "states": Kind(outputs.write_states, outputs.state_keys, outputs.read_states),
    "reports": Kind(outputs.write_reports, outputs.json_keys, None),
    "comparisons": Kind(
        outputs.write_comparisons, outputs.comparison_keys, outputs.read_comparisons
    ),
}


@pytest.fixture
def within(cli, tmp_path):
    """Gives the tool for a folder, on a machine that has sensors and no GPU."""
    for place, files in SENSORS.items():
        (tmp_path / "sys" / place).mkdir(parents=True)
        for name, text in files.items():
            (tmp_path / "sys" / place / name).write_text(f"{text}\n")
    machine = {"TWITE_SYSFS": str(tmp_path / "sys"), "VK_ICD_FILENAMES": "/dev/null/none"}

    def tool_for(folder):
        def tool(line, status=0):
            options = {"capture_output": True, "text": True, "env": os.environ | machine}
            result = subprocess.run([cli, *line.split()], cwd=folder, timeout=300, **options)
            assert result.returncode == status, result.stderr
            return result.stdout

        return tool

    return tool_for


def answers_of(kind, sample, within, scratch):
    copy = shutil.copytree(sample, scratch / "copy")
    return json.loads(json.dumps(kind.read(copy, within(copy)), default=str))


@pytest.mark.parametrize("sample", [each for each in SAMPLES if KINDS[Path(each).parent.name].read])
def test_a_stored_sample_opens_whole(sample, within, tmp_path):
    then = json.loads((STORED / sample / "answers").read_text())
    assert then
    now = answers_of(KINDS[Path(sample).parent.name], STORED / sample, within, tmp_path)
    assert outputs.differences(then, now, sample) == [], "this is a break"


@pytest.mark.parametrize("name", KINDS)
def test_each_version_and_key_that_is_written_has_a_sample(name, within, tmp_path):
    kind, today = KINDS[name], tmp_path / "today"
    today.mkdir()
    kind.write(today, within(today))
    samples = list(STORED.glob(f"{name}/*"))
    written, stored = set(kind.keys(today)), {key for each in samples for key in kind.keys(each)}
    assert written
    if kind.read is None:
        assert not stored - written, "this is a break: programs read these keys"
    if written - stored and os.environ.get("TWITE_RECORD"):
        if kind.read:
            answers = answers_of(kind, today, within, tmp_path)
            (today / "answers").write_text(json.dumps(answers, sort_keys=True) + "\n")
        shutil.copytree(today, STORED / name / str(len(samples) + 1))
    else:
        assert not written - stored, "no stored file has these yet: `make record` adds a sample"
