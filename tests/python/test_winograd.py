"""Winograd's convolution, turned on and off, at sizes that are known only in the call."""

import pytest
import twite
from onnx import helper

from builders import make_model, value
from oracle import distance, noise


@pytest.mark.parametrize("shape", [(1, 32, 1, 1), (2, 32, 5, 18), (1, 32, 33, 30)])
def test_on_agrees_with_off(shape):
    source = make_model(
        [helper.make_node("Conv", ["x", "w", "b"], ["y"], pads=[1, 1, 1, 1])],
        [value("x", ["n", 32, "height", "width"])],
        [value("y", ["n", 32, "height", "width"])],
        {"w": noise((32, 32, 3, 3), 1), "b": noise(32, 2)},
    ).SerializeToString()
    results = []
    for disabled, kernel in (([], "winograd"), (["winograd"], "direct")):
        with twite.load(source, disable_optimizations=disabled) as model:
            results.append(model.run({"x": noise(shape)})["y"])
            steps = [step for step in model.placement.steps if step.op == "conv"]
            assert [step.kernel.split()[0] for step in steps] == [kernel]
    assert distance(*results) < 1e-5
