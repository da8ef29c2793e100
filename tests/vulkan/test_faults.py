"""Whatever the driver does, a call gives the CPU's answer and the reason."""

import itertools
import os
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import twite
from rig import (
    PATIENCE,
    assert_on_cpu,
    assert_on_device,
    assert_right,
    knob,
    network,
    noise,
    on_device,
    turn,
)

from builders import make_model, node, value

NETWORK, X = network(), noise(3, 8)


def load(**options):
    return twite.load(NETWORK, **{"backend": "vulkan", "threads": 1} | options)


def check(model):
    return assert_right(model, NETWORK, X)


@on_device("plain", LD_LIBRARY_PATH="{tmp_path}")
def test_no_loader(tmp_path):
    for name in ("libvulkan.so.1", "libvulkan.so"):
        Path(tmp_path, name).write_bytes(b"")
    assert_on_cpu(check(load()), "no vulkan loader")
    with pytest.raises(twite.UnsupportedError, match="no vulkan loader"):
        load(strict=True)


@on_device("plain", VK_ICD_FILENAMES="{tmp_path}/absent.json")
def test_no_device(tmp_path):
    assert_on_cpu(check(load()), "no vulkan device")


@on_device("old")
def test_a_device_that_is_too_old():
    assert_on_cpu(check(load()), "version 1.1")


@pytest.mark.parametrize("call", ["vkQueueSubmit", "vkWaitForFences"])
@on_device("hardware,shielded")
def test_a_lost_device_is_replaced_for_later_models(call):
    model, bystander = load(), load()
    assert_on_device(check(model))
    assert_on_device(check(bystander))
    turn(f"lose.{call}", knob(f"calls.{call}") + 1)
    assert_on_cpu(check(model), "device was lost")
    assert_on_cpu(check(bystander), "device was lost")
    assert_on_device(check(load()))
    assert knob("calls.vkCreateDevice") == 2


@on_device("hardware,shielded")
def test_a_lost_device_that_reports_success():
    model = load()
    model.run(-X)
    turn("drop", 1)
    assert_on_cpu(check(model), "device was lost")


@pytest.mark.parametrize("device", ["hardware", "discrete,incoherent"])
@on_device("{device},shielded")
def test_any_allocation_may_fail(device):
    """What outlives a model is made only once, so those calls fail in the first pass alone."""
    for _ in range(2):
        for failing in itertools.count(1):
            turn("calls", 0)
            turn("fail", failing)
            with load() as model:
                placement = check(model)
            assert knob("live") == 0
            if knob("calls") < failing:
                assert_on_device(placement)
                break
            assert_on_cpu(placement, "no memory")
        assert failing > 10


@on_device("hardware")
def test_the_memory_limit_counts_shared_memory():
    twite.set_limit("memory", 100_000)
    assert_on_cpu(check(load()), "the memory limit is 100000")


@pytest.mark.parametrize("call", ["vkCreateInstance", "vkCreateDevice", "vkCreateComputePipelines"])
@on_device("hardware")
def test_a_call_that_never_returns(call):
    """The process also ends with that thread still in the driver."""
    if call == "vkCreateComputePipelines":
        load()
    elif call == "vkCreateDevice":
        twite.devices()
    turn(f"hang.{call}", 1)
    assert_on_cpu(check(load(driver_timeout=PATIENCE)), "did not answer")


@on_device("plain")
def test_no_wait_is_for_more_than_one_compilation():
    """A software device compiles as it runs, and the driver timeout must not bound the sum."""
    assert_on_device(check(load()))
    assert knob("calls.vkQueueSubmit") >= knob("calls.vkCreateComputePipelines") > 3


@on_device("hardware")
def test_work_that_hangs_keeps_its_memory_until_it_ends():
    assert_on_device(check(load()))
    model = load(driver_timeout=PATIENCE)
    turn("hang.vkWaitForFences", 1)
    assert_on_cpu(check(model), "did not answer")
    model.close()
    assert knob("live") > 0
    turn("hang.vkWaitForFences", 0)
    deadline = time.monotonic() + 60
    while knob("live") > 0 and time.monotonic() < deadline:
        with load() as later:
            assert_on_device(check(later))
    assert knob("live") == 0


@pytest.mark.parametrize("call", ["vkWaitForFences", "vkCreateComputePipelines"])
@on_device("hardware")
def test_a_call_that_times_out_leaves_the_model_on_the_device(call):
    model = load()
    if call == "vkWaitForFences":
        check(model)
    turn(f"hang.{call}", 1)
    with pytest.raises(twite.TimedOutError):
        model.run(-X, timeout=PATIENCE)
    turn(f"hang.{call}", 0)
    assert_on_device(check(model))


@pytest.mark.parametrize("call", ["vkWaitForFences", "vkCreateComputePipelines"])
@on_device("hardware")
def test_a_process_that_stood_still_does_not_blame_the_driver(call):
    """Android freezes an app in the background, and a shell stops a job."""
    model = load(driver_timeout=5 * PATIENCE)
    if call == "vkWaitForFences":
        check(model)
    calls = knob(f"calls.{call}")
    turn(f"hang.{call}", 1)
    with ThreadPoolExecutor(1) as pool:
        placement = pool.submit(check, model)
        while knob(f"calls.{call}") == calls:
            time.sleep(0.01)
        pause = f"kill -STOP $PPID; sleep {5.5 * PATIENCE}; kill -CONT $PPID; sleep 0.1"
        subprocess.run(["sh", "-c", pause], check=True)
        turn(f"hang.{call}", 0)
        assert_on_device(placement.result())


@on_device("hardware")
def test_an_integer_that_needs_64_bits():
    nodes = [node("Neg", ["x"], ["y"])]
    ports = [value("x", [2], np.int64)], [value("y", [2], np.int64)]
    model = twite.load(make_model(nodes, *ports).SerializeToString(), backend="vulkan")
    assert model.run(np.array([2**31 - 1, -5]))["y"].tolist() == [1 - 2**31, 5]
    assert_on_device(model.placement)
    assert model.run(np.array([2**31, -5]))["y"].tolist() == [-(2**31), 5]
    assert_on_cpu(model.placement, "32 bits")


@pytest.mark.parametrize("large", [1e6, -1e6])
@on_device("hardware")
def test_an_input_that_f16_cannot_hold_unless_it_is_a_mask(large):
    nodes = [node("Softmax", ["x"], ["y"])]
    content = make_model(nodes, [value("x", [2])], [value("y", [2])]).SerializeToString()
    model = twite.load(content, backend="vulkan", precision="f16")
    assert_on_device(assert_right(model, content, np.float32([65504, -1e9])))
    assert_on_cpu(assert_right(model, content, np.float32([large, 2 * large])), "65504")


@on_device("hardware")
def test_a_forked_child_uses_the_cpu():
    model, unused = load(), load()
    assert_on_device(check(model))
    child = os.fork()
    if child == 0:
        assert_on_cpu(check(model), "fork")
        assert_on_cpu(check(load()), "fork")
        unused.close()
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0
    assert_on_device(check(model))


# The validation layer's own static objects go first, so it is left out.
@on_device("hardware", VK_INSTANCE_LAYERS="VK_LAYER_TWITE_test")
def test_the_process_may_end_while_a_thread_runs():
    model, has_run = load(), threading.Event()

    def keep_running():
        while True:
            model.run(X)
            has_run.set()

    threading.Thread(target=keep_running, daemon=True).start()
    assert has_run.wait(60)
    assert_on_device(model.placement)
