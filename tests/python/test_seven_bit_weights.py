"""Products whose weights lie from -64 to 64, for which AVX2 has kernels of its own."""

import numpy as np
import pytest
import twite
from onnx import helper

from builders import make_model, value

OFF = "seven_bit_weights"


def draw_weights(kind, shape, random):
    """Normal ones mostly add up in 16 bits, and the others come up to each limit and pass it."""
    normal = np.clip(np.rint(random.normal(0, 21, shape)), -64, 64)
    if kind == "extreme":
        return random.choice([-64, 64], shape).astype(np.int8)
    if kind == "at_the_limit":  # Eight that share a sum weigh 254, and now and then too much.
        sizes = np.where(np.arange(shape[0])[:, None] % 16 < 4, 31, 32)
        sizes = sizes + 5 * (random.random(shape) < 0.0005)
        return (sizes * random.choice([-1, 1], shape[1])).astype(np.int8)
    if kind == "late_outlier":
        normal[-2:, -1] = 127
    return normal.astype(np.int8)


def run_each_way(path, x):
    """The one result of all ways to run, and whether the kernels for seven bits were used."""
    with twite.load(path, threads=1, disable_optimizations=[OFF]) as model:
        expected = model.run({"x": x})["y"]
        assert not any("7-bit" in step.kernel for step in model.placement.steps)
    for threads in (1, 2, 3):
        with twite.load(path, threads=threads) as model:
            assert np.array_equal(model.run({"x": x})["y"], expected)
            kernels = [step.kernel for step in model.placement.steps if "int8" in step.kernel]
    return expected, [kernel.endswith("7-bit") for kernel in kernels if " avx2" in kernel]


@pytest.mark.parametrize("kind", ["normal", "extreme", "at_the_limit", "late_outlier"])
@pytest.mark.parametrize("rows, depth, columns", [(1, 70, 41), (19, 64, 56), (103, 203, 37)])
def test_matmul_is_exact(save, kind, rows, depth, columns):
    random = np.random.default_rng(rows)
    w = draw_weights(kind, (depth, columns), random)
    x = random.integers(0, 256, (rows, depth), np.uint8)
    x[::3], x[1::5] = 255, 0
    node = helper.make_node("MatMulInteger", ["x", "w", "x_zero", "w_zero"], ["y"])
    weights = {"w": w, "x_zero": np.uint8(7), "w_zero": np.int8(rows % 19)}
    ports = [value("x", x.shape, np.uint8)], [value("y", None, np.int32)]
    y, used = run_each_way(save(make_model([node], *ports, weights)), x)
    assert np.array_equal(y, (x.astype(int) - 7) @ (w.astype(int) - rows % 19))
    assert used in ([], [kind != "late_outlier"])


@pytest.mark.parametrize("unsigned", [False, True])
@pytest.mark.parametrize(
    "inputs, side, stride, groups", [(3, 7, 2, 1), (21, 3, 2, 1), (100, 1, 1, 1), (52, 1, 1, 2)]
)
def test_convolution_gives_the_same_bytes(save, unsigned, inputs, side, stride, groups):
    random = np.random.default_rng(inputs)
    w = draw_weights("normal", (42, inputs, side, side), random)
    x = random.integers(0, 256, (2, groups * inputs, 13, 11), np.uint8)
    weights = {"x_scale": np.float32(1), "x_zero": np.uint8(120)}
    weights["w"] = w.view(np.uint8) ^ 128 if unsigned else w
    weights |= {"w_scale": np.float32(1), "w_zero": np.uint8(131) if unsigned else np.int8(0)}
    weights |= {"y_scale": np.float32(400), "y_zero": np.uint8(128)}
    attributes = {"strides": [stride] * 2, "pads": [side // 2] * 4, "group": groups}
    node = helper.make_node("QLinearConv", ["x", *weights], ["y"], **attributes)
    ports = [value("x", x.shape, np.uint8)], [value("y", None, np.uint8)]
    y, used = run_each_way(save(make_model([node], *ports, weights)), x)
    assert len(np.unique(y)) > 100
    assert used in ([], [True])
