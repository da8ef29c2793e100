"""The cpu backend's optimizations, on and off, at sizes that are known only in the call."""

import numpy as np
import pytest
import twite
from onnx import helper

from builders import make_model, value
from oracle import distance, load_oracle, noise

SHAPES = [(1, 32, 1, 1), (2, 32, 5, 18), (1, 32, 33, 30)]


def conv(source, result, weights, **attributes):
    return helper.make_node("Conv", [source, weights], [result], **attributes)


def fire_module(outputs=("y",)):
    """Five branches and their Concat. Three can write into it, each by another kind of kernel."""
    nodes = [
        conv("x", "wide", "w_wide"),
        conv("x", "a", "w_a", pads=[1, 1, 1, 1]),
        conv("wide", "b", "w_b"),
        helper.make_node("Tanh", ["b"], ["bent"]),
        conv("x", "c", "w_c"),
        conv("x", "d", "w_d", pads=[1, 1, 1, 1], group=32),
        helper.make_node("Concat", ["a", "bent", "d", "c", "wide"], ["joined"], axis=1),
        conv("joined", "y", "w_y"),
    ]
    shapes = {"w_wide": (160, 32, 1, 1), "w_a": (35, 32, 3, 3), "w_b": (190, 160, 1, 1)}
    shapes |= {"w_c": (5, 32, 1, 1), "w_d": (32, 1, 3, 3), "w_y": (8, 422, 1, 1)}
    weights = {
        name: noise(shape, seed) / np.float32(np.sqrt(np.prod(shape[1:])))
        for seed, (name, shape) in enumerate(shapes.items())
    }
    results = [value(name, ["n", None, "height", "width"]) for name in outputs]
    return make_model(nodes, [value("x", ["n", 32, "height", "width"])], results, weights)


@pytest.mark.parametrize("outputs", [("y",), ("y", "joined", "c")])
@pytest.mark.parametrize(
    "off", [None, "winograd", "paired_products", "depthwise_columns", "concat_in_place", "strips"]
)
def test_on_and_off_agree_with_onnx_runtime(save, off, outputs):
    path = save(fire_module(outputs))
    oracle = load_oracle(path)
    with twite.load(path, threads=2, disable_optimizations=[off] if off else []) as model:
        for shape in SHAPES:
            inputs = {"x": noise(shape)}
            results = model.run(inputs)
            for name, expected in oracle(inputs).items():
                assert distance(results[name], expected) < 1e-5
        methods = {step.kernel.split()[0] for step in model.placement.steps}
    assert ("winograd" in methods) == (off != "winograd")
    assert off != "paired_products" or "paired" not in methods


def test_a_layer_for_any_number_of_rows_takes_a_lone_one(save):
    nodes = [helper.make_node("Gemm", ["x", "w", "b"], ["sum"])]
    nodes.append(helper.make_node("Add", ["sum", "r"], ["total"]))
    nodes.append(helper.make_node("Clip", ["total", "low", "high"], ["y"]))
    weights = {"w": noise((1100, 300), 1), "b": noise(300, 2)}
    weights |= {"low": np.float32(-30), "high": np.float32(40)}
    inputs = [value("x", ["n", 1100]), value("r", ["n", 300])]
    path = save(make_model(nodes, inputs, [value("y", ["n", 300])], weights))
    for rows in (1, 2):
        given = {"x": noise((rows, 1100)), "r": noise((rows, 300), 3)}
        alone, shared = (twite.load(path, threads=n).run(given)["y"] for n in (1, 3))
        assert distance(alone, load_oracle(path)(given)["y"]) < 1e-5
        assert np.array_equal(alone, shared)


def test_branches_that_write_into_a_concat_need_no_room_of_their_own(save):
    nodes = [conv("x", "a", "w"), conv("x", "b", "v")]
    nodes.append(helper.make_node("Concat", ["a", "b"], ["joined"], axis=1))
    nodes.append(helper.make_node("GlobalMaxPool", ["joined"], ["y"]))
    weights = {"w": noise((64, 1, 1, 1)), "v": noise((64, 1, 1, 1), 1)}
    path = save(make_model(nodes, [value("x", [1, 1, 64, 64])], [value("y", None)], weights))
    arenas = []
    for off in ([], ["concat_in_place"]):
        with twite.load(path, threads=1, disable_optimizations=off) as model:
            arenas.append(model.profile(noise((1, 1, 64, 64))).arena_bytes)
    assert arenas[0] < 0.6 * arenas[1]
