"""Kinds of memory, limits, precisions, recordings and the cache of pipelines."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import twite
from rig import assert_on_cpu, assert_on_device, assert_right, knob, network, noise, on_device

from builders import make_model, node, value

NETWORK, X = network(), noise(3, 8)


def load(content=NETWORK, **options):
    return twite.load(content, backend="vulkan", threads=1, strict=True, **options)


@pytest.mark.parametrize("device", ["incoherent", "discrete", "discrete,incoherent,minimal,narrow"])
@on_device("{device}")
def test_each_kind_of_device_is_right(device):
    model = load()
    for batch in (3, 301, 3):
        placement = assert_right(model, NETWORK, noise(batch, 8, seed=batch))
    assert placement.device.kind == ("gpu" if "discrete" in device else "software")


@pytest.mark.parametrize("device", ["hardware", "discrete"])
@on_device("{device}")
def test_recent_sizes_make_nothing_anew(device):
    model = load()
    batches = [noise(batch, 8) for batch in (1, 2, 5)]
    for x in batches:
        model.run(x)
    calls = ["vkAllocateMemory", "vkAllocateCommandBuffers", "vkCreateComputePipelines"]
    before = [knob(f"calls.{call}") for call in calls]
    submissions = knob("calls.vkQueueSubmit")
    for x in batches * 2:
        assert_right(model, NETWORK, x)
    assert [knob(f"calls.{call}") for call in calls] == before
    assert knob("calls.vkQueueSubmit") == submissions + 6


@on_device("hardware")
def test_shared_memory_needs_no_copy_and_independent_nodes_no_barrier():
    names = ["Softmax", "LogSoftmax", "Abs"]
    nodes = [node(name, ["x"], [name]) for name in names]
    model = make_model(nodes, [value("x", [3, 8])], [value(name, [3, 8]) for name in names])
    assert_right(load(model.SerializeToString()), model.SerializeToString(), X)
    assert knob("calls.vkCmdCopyBuffer") == 0
    assert knob("calls.vkCmdPipelineBarrier") == 1  # For the host.


@on_device("hardware")
def test_long_work_is_submitted_in_batches():
    nodes = [node("MatMul", ["x", "x"], ["y"])]
    size = 1200
    ports = [value("x", [size, size])], [value("y", [size, size])]
    x = noise(size, size)
    y = load(make_model(nodes, *ports).SerializeToString()).run(x)["y"]
    assert knob("calls.vkQueueSubmit") > 1
    np.testing.assert_allclose(y[::97], x[::97] @ x, atol=1e-3)


@on_device("cramped")
def test_an_arena_may_be_longer_than_a_binding_but_no_tensor():
    """Of five tensors of 16 KB that live together, some two are too far apart for one binding."""
    pairs = list(itertools.combinations("abcde", 2))
    nodes = [node("Sub", pair, [f"{''.join(pair)}_"]) for pair in pairs]
    nodes += [node("Abs", [f"{a}{b}_"], [a + b]) for a, b in pairs]
    ports = [[value(name, ["n"]) for name in names] for names in ("abcde", map("".join, pairs))]
    content = make_model(nodes, *ports).SerializeToString()
    model = twite.load(content, backend="vulkan")

    def inputs(size):
        return {name: noise(size, seed=seed) for seed, name in enumerate("abcde")}

    assert_on_device(assert_right(model, content, inputs(4095)))
    assert model.profile(inputs(4095)).dispatches > model.profile(inputs(9)).dispatches
    assert_on_cpu(assert_right(model, content, inputs(20000)), "65536 bytes at once")


@on_device("discrete")
def test_a_profile_has_times_and_traffic():
    model = load()
    profile = model.profile(X)
    assert all(step.seconds > 0 for step in profile.steps)
    assert profile.dispatches >= len(profile.steps)
    assert profile.bytes_moved == 4 * (3 * 8 + 3 * 5)
    assert_right(model, NETWORK, X)


@pytest.mark.parametrize(
    ("device", "asked", "used"),
    [("plain", "f16", "f16"), ("plain", "bf16", "f32"), ("minimal", "f16", "f32")],
)
@on_device("{device}")
def test_the_placement_has_the_precision_that_was_used(device, asked, used):
    model = load(precision=asked)
    placement = assert_right(model, NETWORK, X, 2e-2 if used == "f16" else 1e-5)
    assert {step.precision for step in placement.steps} == {used}
    y = model.run(X)["y"]
    assert np.array_equal(y, y.astype(np.float16)) == (used == "f16")


@on_device("discrete")
def test_a_bad_index_has_the_words_of_the_cpu():
    nodes = [node("Gather", ["table", "x"], ["y"])]
    ports = [value("x", [2], np.int64)], [value("y", [2, 4])]
    content = make_model(nodes, *ports, {"table": noise(5, 4)}).SerializeToString()
    messages = []
    for model in (twite.load(content), load(content)):
        with pytest.raises(twite.InvalidInputError) as error:
            model.run(np.array([1, 7]))
        messages.append(str(error.value))
    assert messages[0] == messages[1], messages
    assert_on_device(assert_right(model, content, np.array([4, -5])))


@on_device("hardware")
def test_threads_share_a_model_and_a_device():
    model = load()

    def work(batch):
        for seed in range(5):
            assert_right(model if seed else load(), NETWORK, noise(batch, 8, seed=seed))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, [1, 2, 2, 7]))
    assert knob("calls.vkCreateDevice") == 1


@on_device("hardware")
def test_pipelines_are_cached_and_a_damaged_cache_is_ignored(tmp_path):
    def compile_another(operator):
        nodes = [node(operator, ["x"], ["y"])]
        content = make_model(nodes, [value("x", [3, 8])], [value("y", [3, 8])]).SerializeToString()
        compilations = knob("calls.vkCreateComputePipelines")
        assert_right(load(content, cache_folder=tmp_path), content, X)
        assert knob("calls.vkCreateComputePipelines") > compilations
        return knob("cached")

    assert compile_another("Softmax") == 0
    assert compile_another("Abs") > 0
    (file,) = Path(tmp_path).iterdir()
    whole = file.read_bytes()
    file.write_bytes(whole[:9] + bytes([whole[9] ^ 1]) + whole[10:])
    assert compile_another("LogSoftmax") == 0
    assert file.read_bytes() == whole
