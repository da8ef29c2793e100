"""What "auto" makes of the software GPU, as itself and in the disguise of hardware."""

import numpy as np
import twite
from rig import assert_on_cpu, assert_on_device, assert_right, knob, network, noise, on_device, turn

from builders import make_model, node, value


def audition(content, x, **options):
    model = twite.load(content, backend="auto", threads=1, **options)
    assert_right(model, content, x)
    model.await_backend()
    return model


@on_device("plain")
def test_a_software_gpu_is_never_tried():
    assert_on_cpu(audition(network(), noise(3, 8)).placement, "is not hardware")
    assert knob("calls.vkCreateDevice") == 0


@on_device("hardware")
def test_a_slow_device_is_rejected_and_remembered(tmp_path):
    turn("delay", 100)
    model = audition(network(), noise(3, 8), cache_folder=tmp_path)
    assert_on_cpu(model.placement, "against the cpu's")
    submissions = knob("calls.vkQueueSubmit")
    model = audition(network(), noise(3, 8), cache_folder=tmp_path)
    assert_on_cpu(model.placement, "as remembered")
    assert knob("calls.vkQueueSubmit") == submissions > 0


@on_device("hardware")
def test_copies_of_a_model_take_turns_and_share_one_verdict(tmp_path):
    turn("delay", 100)
    models = [twite.load(network(), backend="auto", cache_folder=tmp_path) for _ in range(5)]
    for model in models:
        model.run(noise(3, 8))
    for model in models:
        model.await_backend()
        assert_on_cpu(model.placement, "against the cpu's")
    assert sum("as remembered" in model.placement.choice for model in models) == 4


@on_device("hardware")
def test_a_device_with_wrong_numbers_is_rejected():
    turn("idle", 1)
    model = audition(network(), noise(3, 8))
    assert_on_cpu(assert_right(model, network(), noise(3, 8)), "wrong numbers")


@on_device("hardware")
def test_a_fast_device_is_adopted():
    """A trial is 2,100 million multiply-adds for the CPU, and two small copies for the device."""
    nodes = [node("MatMul", [f"v{i}", "w"], [f"v{i + 1}"]) for i in range(128)]
    weights = {"w": np.linalg.qr(noise(512, 512))[0]}
    ports = [value("v0", [64, 512])], [value("y", [64, 512])]
    # The input is read last too, so that it shares no memory with the result, which must stay.
    nodes.append(node("Add", ["v128", "v0"], ["y"]))
    content = make_model(nodes, *ports, weights).SerializeToString()
    turn("lazy", 1)
    model = twite.load(content, backend="auto", threads=1)
    model.run(noise(64, 512))
    model.await_backend()
    turn("lazy", 0)
    x = noise(64, 512, seed=1)
    assert abs(model.run(x)["y"] - twite.load(content).run(x)["y"]).max() < 1e-3
    assert_on_device(model.placement)
    assert "auto chose vulkan" in model.placement.choice
