"""The tool on emulated x86-64 processors that each lack one feature. `make baseline` runs this."""

import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
DIGITS = ROOT / "examples/digits"

# By qemu's name for the processor. Without xsave, no system saves the wide registers.
TIERS = {
    "Haswell": "avx2",
    "Haswell,-f16c": "avx2",
    "Haswell,-avx2": "sse2",
    "Haswell,-fma": "sse2",
    "Haswell,-avx": "sse2",
    "Haswell,-xsave": "sse2",
    "qemu64": "sse2",
}


def twite(processor, *arguments):
    command = ["qemu-x86_64", "-cpu", processor, ROOT / "build/release/bin/twite", *arguments]
    environment = os.environ | {"TWITE_ISA": "", "VK_ICD_FILENAMES": "/dev/null/none"}
    result = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=300)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize("processor", TIERS)
def test_the_tier_follows_each_feature_and_runs(processor):
    diagnosis = json.loads(twite(processor, "doctor", "--json"))
    assert (diagnosis["ok"], diagnosis["isa"]) == (True, TIERS[processor])
    labels = ("--labels", DIGITS / "labels.txt", "--top", "1")
    printed = twite(processor, "run", DIGITS / "digits.onnx", "-i", DIGITS / "digit.png", *labels)
    assert "three" in printed
