"""The libraries for Arm, which are linked as the NDK's are."""

import subprocess
from pathlib import Path

import pytest

BUILD = Path(__file__).resolve().parents[2] / "build"


@pytest.mark.parametrize("preset", ["arm64", "armv7"])
def test_arm_segments_are_aligned_to_16_kb(preset):
    listing = subprocess.check_output(["readelf", "-lW", BUILD / preset / "lib/libtwite.so"])
    rows = [line.split() for line in listing.splitlines()]
    assert min(int(row[-1], 16) for row in rows if row[:1] == [b"LOAD"]) >= 16384
