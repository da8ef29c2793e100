"""The six classifiers of the benchmark, from both of PyTorch's exporters."""

import functools
import os
import platform
import subprocess
import sys

import numpy as np
import pytest
import twite
from bench.process import worker

from exported import each_model
from oracle import TOLERANCE, assert_outputs_match, distance, load_oracle, noise

X86_TIERS = ["sse2", "avx2", "avxvnni", "avx512", "avx512vnni"]
TIERS = {"x86_64": X86_TIERS, "aarch64": ["neon", "dotprod", "i8mm"]}.get(
    platform.machine(), [twite.isa()]
)

# The tier is chosen once in a process, so each needs its own.
RUN_IN_NEW_PROCESS = """
import sys, numpy, twite
model, inputs, outputs = sys.argv[1:]
numpy.savez(outputs, **twite.load(model, threads=2).run(numpy.load(inputs)))
"""


@functools.cache
def cases(path, shape):
    """Two inputs, each with ONNX Runtime's outputs."""
    oracle = load_oracle(path)
    return [(x, oracle({"input": x})) for x in (noise(shape, 0), noise(shape, 1))]


def run_python(tier, *arguments):
    command = [sys.executable, "-c", *arguments]
    return subprocess.check_output(command, env=os.environ | {"TWITE_ISA": tier}, text=True)


@each_model("models")
@pytest.mark.parametrize("threads", [1, 2])
def test_matches_onnx_runtime(path, shapes, threads):
    model = twite.load(path, threads=threads)
    logits = []
    for x, expected in cases(path, tuple(shapes[0])):
        outputs = model.run(x)
        assert_outputs_match(outputs, expected)
        logits += outputs.values()
    assert distance(*logits) > 100 * TOLERANCE, "the output hardly depends on the input"


@each_model("models")
@pytest.mark.parametrize("tier", TIERS)
def test_each_tier_matches_onnx_runtime(path, shapes, tier, tmp_path):
    if run_python(tier, "import twite; print(twite.isa())").strip() != tier:
        pytest.skip(f"this processor cannot run {tier}")
    x, expected = cases(path, tuple(shapes[0]))[0]
    np.save(tmp_path / "x.npy", x)
    run_python(tier, RUN_IN_NEW_PROCESS, path, tmp_path / "x.npy", tmp_path / "y.npz")
    with np.load(tmp_path / "y.npz") as outputs:
        assert_outputs_match(outputs, expected)


@each_model("models")
@pytest.mark.parametrize("threads", [1, 2])
def test_memory(path, shapes, threads):
    with worker("twite", path, threads) as call:
        peak, report = call("peak_bytes"), call("profile", 1)
    weights, arena = report["weight_bytes"], report["arena_bytes"]
    assert 0 < weights < peak <= 1.15 * weights + arena + 10e6
    assert 0 < report["peak_live_bytes"] <= arena <= 1.25 * report["peak_live_bytes"]
