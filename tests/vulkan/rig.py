"""Runs a test in a process of its own, under the validation layer and the one in layer.cpp."""

import ctypes
import functools
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import twite

from builders import make_model, node, value

ROOT = Path(__file__).resolve().parents[2]
# Seconds that a test waits for a driver that hangs. Its other calls must take less.
PATIENCE = 1.0


def on_device(device, **environment):
    """Decorates a test whose arguments are their own repr, or paths. It may print nothing."""

    def decorate(test):
        @functools.wraps(test)
        def run(**arguments):
            arguments = {k: str(v) if isinstance(v, Path) else v for k, v in arguments.items()}
            name = test.__module__
            code = f"import {name}; {name}.{test.__name__}.__wrapped__(**{arguments!r})"
            settings = [f"{k}={v.format(**arguments)}" for k, v in environment.items()]
            launcher = [ROOT / "scripts/with-vulkan", device.format(**arguments), "env", *settings]
            result = subprocess.run(
                [*launcher, sys.executable, "-c", code],
                env=os.environ
                | {"PYTHONPATH": os.pathsep.join(sys.path), "TWITE_CACHE_FOLDER": ""},
                capture_output=True,
                text=True,
                timeout=300,
            )
            said = result.stdout + result.stderr
            assert result.returncode == 0, said
            assert all("moves to the cpu" in line for line in said.splitlines()), said

        return run

    return decorate


@functools.cache
def _layer():
    layer = ctypes.CDLL(str(ROOT / "build/release/tests/vulkan/libtwite_test_layer.so"))
    layer.twite_knob.restype = ctypes.c_int64
    return layer


def knob(name):
    return _layer().twite_knob(name.encode())


def turn(name, setting):
    _layer().twite_turn(name.encode(), ctypes.c_int64(setting))


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def network():
    """Takes float32 [batch, 8]. It has packed and plain weights, a table, and a checked index."""
    nodes = [
        node("MatMul", ["x", "w"], ["a"]),
        node("Softmax", ["a"], ["b"]),
        node("Mul", ["b", "scale"], ["c"]),
        node("Add", ["c", "a"], ["d"]),
        node("Gather", ["d", "picks"], ["y"], axis=1),
    ]
    weights = {"w": noise(8, 12), "scale": noise(12), "picks": np.array([3, 0, 11, 3, 7])}
    inputs, outputs = [value("x", ["batch", 8])], [value("y", ["batch", 5])]
    return make_model(nodes, inputs, outputs, weights).SerializeToString()


def assert_right(model, content, x, tolerance=1e-4):
    """Runs the model, and gives the placement after that."""
    expected = twite.load(content, backend="reference").run(x)
    for name, actual in model.run(x).items():
        np.testing.assert_allclose(actual, expected[name], rtol=tolerance, atol=tolerance)
    return model.placement


def assert_on_device(placement):
    assert {step.backend for step in placement.steps} == {"vulkan"}, str(placement)


def assert_on_cpu(placement, reason):
    assert "vulkan" not in {step.backend for step in placement.steps}, str(placement)
    assert reason in placement.fallback, placement.fallback
