"""The thread pool in a process that forks, or that loses its cores."""

import subprocess
import sys

import numpy as np
import pytest

from builders import make_model, node, value

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

START = """
import os, pathlib, sys, numpy, twite
model = twite.load(sys.argv[1], threads=3)
x = numpy.arange(512 * 256, dtype="float32").reshape(512, 256)
def check():
    assert (model.run(x)["y"] == x[:, ::-1]).all()
def workers():
    tasks = pathlib.Path("/proc/self/task").iterdir()
    return [int(task.name) for task in tasks if (task / "comm").read_text() == "twite\\n"]
check()
assert len(workers()) == 2
"""


@pytest.fixture
def continue_with(save):
    """Runs more of a script that has computed on three threads."""
    inputs, outputs = [value("x", ["batch", 256])], [value("y", ["batch", 256])]
    mirror = {"w": np.eye(256, dtype=np.float32)[::-1]}
    path = save(make_model([node("MatMul", ["x", "w"], ["y"])], inputs, outputs, mirror))

    def run(script):
        command = [sys.executable, "-c", START + script, path]
        result = subprocess.run(command, capture_output=True, text=True, timeout=120)
        assert result.returncode == 0, result.stderr

    return run


def test_a_forked_child_gets_workers_of_its_own_and_exits(continue_with):
    continue_with("""
if os.fork() == 0:
    assert not workers()
    check()
    assert len(workers()) == 2
    sys.exit()
assert os.wait()[1] == 0
check()
""")


def test_all_threads_may_be_confined_to_one_core(continue_with):
    continue_with("""
for thread in [0, *workers()]:
    os.sched_setaffinity(thread, {min(os.sched_getaffinity(0))})
for _ in range(50):
    check()
""")
