"""Naming a backend and a device. These hold with whatever accelerators are here, and with none."""

import dataclasses
import json
import os
import subprocess
import sys

import numpy as np
import pytest
import twite

from snippets import parse

X = np.arange(6, dtype="f").reshape(2, 3)


@pytest.fixture
def path(save):
    return save(parse("(float[n, 3] x) => (y) { y = Add(x, x) }"))


def test_each_device_runs_by_a_part_of_its_name(path):
    for device in twite.devices():
        model = twite.load(path, backend=device.backend, device=device.name.upper(), strict=True)
        np.testing.assert_array_equal(model.run(X)["y"], 2 * X)
        profile = model.profile(X)
        assert (profile.backend, profile.device) == (device.backend, device)
        assert profile.dispatches > 0
    profile = twite.load(path).profile(X)
    assert (profile.backend, profile.device, profile.fallback) == ("cpu", None, None)
    assert (profile.choice, profile.dispatches, profile.bytes_moved) == (None, 0, 0)


def test_a_device_that_is_not_there_falls_back_unless_strict(path):
    model = twite.load(path, backend="vulkan", device="no such device")
    np.testing.assert_array_equal(model.run(X)["y"], 2 * X)
    assert model.placement.backend == "cpu"
    assert f"fallback: {model.placement.fallback}" in str(model.placement)
    with pytest.raises(twite.UnsupportedError, match="turn strict off"):
        twite.load(path, backend="vulkan", device="no such device", strict=True)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"device": "gpu"}, "the cpu backend has none"),
        ({"driver_timeout": 0}, "more than 0"),
        ({"driver_timeout": float("nan")}, "more than 0"),
        ({"driver_timeout": "1"}, "seconds"),
        ({"cache_folder": 3}, "must be a path"),
    ],
)
def test_bad_options_are_refused(path, options, words):
    with pytest.raises(twite.InvalidArgumentError, match=words):
        twite.load(path, **options)


def test_auto_chooses_after_the_first_run(path):
    model = twite.load(path, backend="auto", strict=True)
    model.await_backend(timeout=0)
    assert "after the first call" in model.placement.choice
    model.run(X)
    model.await_backend()
    assert model.placement.choice.startswith("auto chose the cpu")
    assert str(model.placement).count(model.placement.choice) == 1


@pytest.mark.parametrize("ending", ["", "del model", "import time; time.sleep(0.03)"])
def test_a_process_may_exit_while_auto_loads_the_drivers(path, ending):
    script = f"""import numpy, sys, twite
model = twite.load(sys.argv[1], backend="auto")
model.run(numpy.ones((1, 3), "f"))
{ending}"""
    subprocess.run([sys.executable, "-c", script, path], check=True, timeout=120)


LATE_THREADS = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>
struct start { void* (*body)(void*); void* argument; };
static void* late(void* given) {
  struct start* start = given;
  usleep(atoi(getenv("LATE_US")));
  return start->body(start->argument);
}
/* Delays the threads that any but the main thread starts. */
int pthread_create(void* thread, const void* attributes, void* (*body)(void*), void* argument) {
  int (*create)(void*, const void*, void* (*)(void*), void*) = dlsym(RTLD_NEXT, "pthread_create");
  if (gettid() == getpid()) return create(thread, attributes, body, argument);
  struct start* start = malloc(sizeof *start);
  *start = (struct start){body, argument};
  return create(thread, attributes, late, start);
}
"""


@pytest.mark.skipif(sys.platform != "linux", reason="preloads a library")
def test_a_process_may_exit_before_the_thread_for_a_driver_has_woken(path, tmp_path):
    library = tmp_path / "late.so"
    command = ["cc", "-shared", "-fPIC", "-x", "c", "-", "-o", library]
    subprocess.run(command, input=LATE_THREADS, text=True, check=True)
    script = """import numpy, sys, time, twite
model = twite.load(sys.argv[1], backend="auto")
model.run(numpy.ones((1, 3), "f"))
time.sleep(0.003)"""
    for delay in range(6000, 16000, 1000):
        environment = os.environ | {"LD_PRELOAD": str(library), "LATE_US": str(delay)}
        run = [sys.executable, "-c", script, path]
        subprocess.run(run, env=environment, check=True, timeout=120)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="forks")
@pytest.mark.parametrize("backend", ["vulkan", "auto"])
def test_a_forked_child_gets_the_answer_and_exits(path, backend):
    script = """import numpy, os, sys, twite
model = twite.load(sys.argv[1], backend=sys.argv[2], driver_timeout=float("inf"))
x = numpy.ones((1, 3), "f")
model.run(x)
if os.fork() == 0:
    total = model.run(x)["y"].sum()
    model.await_backend()
    assert model.placement.backend == "cpu"
    model.close()
    os._exit(int(total))
assert os.waitstatus_to_exitcode(os.wait()[1]) == model.run(x)["y"].sum() == 6"""
    subprocess.run([sys.executable, "-c", script, path, backend], check=True, timeout=120)


@pytest.mark.parametrize("backend", ["vulkan", "nnapi", "auto"])
def test_a_trainer_stays_on_the_cpu_and_says_why(save, backend):
    model = parse("(float[n, 3] x) => (y) { y = MatMul(x, w) }", w=np.ones((3, 3), "f"))
    trainer = twite.Trainer(twite.load(save(model), backend=backend), loss="mse")
    profile = trainer.profile(X, X)
    assert {step.backend for step in profile.steps} == {"cpu"}
    assert "train" in profile.fallback


@pytest.mark.parametrize("backend", ["cpu", "vulkan", "nnapi"])
def test_inspect_shows_the_placement_for_a_backend(path, shell, backend):
    expected = twite.load(path, backend=backend).placement
    assert str(expected) in shell("inspect", path, "--backend", backend).stdout
    found = json.loads(shell("inspect", path, "--backend", backend, "--json").stdout)["placement"]
    fields = dataclasses.asdict(expected)
    for name in ("backend", "device", "fallback", "choice"):
        assert found[name] == fields[name]
    assert found["steps"][0].items() <= fields["steps"][0].items()


def test_inspect_lets_auto_choose(path, save, shell):
    printed = shell("inspect", path, "--backend", "auto", "--cache-folder", "").stdout
    assert "auto chose the cpu" in printed
    assert "made-up inputs: float32 [1, 3]" in printed
    needs_four = parse("(float[n] x) => (y) { y = Reshape(x, shape) }", shape=np.array([2, 2]))
    assert "twite run --profile" in shell("inspect", save(needs_four), "--backend", "auto").stdout


def test_run_warns_of_a_fallback_but_not_of_auto_s_choice(path, shell, tmp_path):
    np.save(tmp_path / "x.npy", X)
    command = ("run", path, "-i", "x.npy", "--backend")
    assert "so cpu was used" in shell(*command, "vulkan", "--device", "no such device").stderr
    result = shell(*command, "auto", "--profile", "--driver-timeout", "60")
    assert "auto chose" in result.stdout
    assert "twite:" not in result.stderr
    for seconds in ("0", "-1", "nan", "soon"):
        assert "seconds" in shell(*command, "auto", "--driver-timeout", seconds, status=2).stderr
