"""The faster ways to run convolutions of bytes, which must all give the same integers."""

import numpy as np
import pytest
import twite
from onnx import helper

from builders import make_model, value


def run_on_and_off(path, x, off):
    """The one result, on any number of threads and with the optimization `off` or on."""
    with twite.load(path, threads=1, disable_optimizations=[off]) as model:
        expected = model.run({"x": x})["y"]
    for threads in (1, 2, 3):
        with twite.load(path, threads=threads) as model:
            assert np.array_equal(model.run({"x": x})["y"], expected)
    return expected


class Layers:
    """A graph of quantized layers on the input x."""

    def __init__(self):
        self.nodes = []
        self.weights = {}

    def convert(self, kind, x, y, scale, zero):
        self.weights |= {f"{y}_scale": np.float32(scale), f"{y}_zero": zero}
        self.nodes.append(helper.make_node(kind, [x, f"{y}_scale", f"{y}_zero"], [y]))

    def conv(self, name, w, bias, scale, stride=1):
        self.weights |= {f"{name}_w": w, f"{name}_b": bias.astype(np.float32)}
        self.convert("DequantizeLinear", "x", f"{name}_x", 1, np.uint8(9))
        self.convert("DequantizeLinear", f"{name}_w", f"{name}_real_w", 1, np.int8(0))
        inputs = [f"{name}_x", f"{name}_real_w", f"{name}_b"]
        window = {"pads": [side // 2 for side in w.shape[2:]] * 2, "strides": [stride] * 2}
        self.nodes.append(helper.make_node("Conv", inputs, [f"{name}_real"], **window))
        self.convert("QuantizeLinear", f"{name}_real", name, scale, np.uint8(128))

    def model(self, x):
        ports = [value("x", x.shape, x.dtype)], [value("y", None, np.uint8)]
        return make_model(self.nodes, *ports, self.weights)


def mostly_small(random, shape, large):
    """As after a ReLU, with a share of large ones."""
    x = np.where(random.random(shape) < large, 255, random.integers(0, 128, shape))
    return x.astype(np.uint8)


@pytest.mark.parametrize("large", [0, 0.002, 0.01, 0.5])
@pytest.mark.parametrize("rows, depth, columns", [(9, 256, 72), (103, 204, 137), (50, 44, 400)])
def test_sums_that_overflow_16_bits_are_mended(save, large, rows, depth, columns):
    random = np.random.default_rng(rows)
    w = random.choice([-64, 64], (depth, columns)).astype(np.int8)
    w[:, 0], w[:, -1] = 64, -64
    x = mostly_small(random, (rows, depth), large)
    x[1, :8], x[2, 8:16], x[3, -12:] = 128, [128, 128, 128, 128, 128, 127, 127, 128], 255
    node = helper.make_node("MatMulInteger", ["x", "w", "x_zero"], ["y"])
    ports = [value("x", x.shape, np.uint8)], [value("y", None, np.int32)]
    path = save(make_model([node], *ports, {"w": w, "x_zero": np.uint8(7)}))
    y = run_on_and_off(path, x, "seven_bit_weights")
    assert np.array_equal(y, (x.astype(int) - 7) @ w.astype(int))


@pytest.mark.parametrize("off", ["winograd", "seven_bit_weights"])
@pytest.mark.parametrize("largest", [64, 127])
@pytest.mark.parametrize(
    "inputs, window, stride",
    [(44, (3, 3), 1), (60, (3, 3), 2), (40, (5, 5), 1), (96, (1, 7), 1), (96, (3, 1), 1)],
)
def test_windows_give_the_same_bytes(save, off, largest, inputs, window, stride):
    random = np.random.default_rng(inputs)
    w = random.integers(-largest, largest + 1, (93, inputs, *window), np.int8)
    x = mostly_small(random, (2, inputs, 23, 18), 0.005)
    layers = Layers()
    layers.conv("y", w, random.normal(0, 999, len(w)), 1500, stride)
    assert len(np.unique(run_on_and_off(save(layers.model(x)), x, off))) > 100


@pytest.mark.parametrize("side", [1, 3])
def test_a_bias_keeps_its_fraction_of_a_sum(save, side):
    random = np.random.default_rng(side)
    w = random.integers(-1, 2, (37, 32, side, side), np.int8)
    x = random.integers(5, 14, (1, 32, 16, 15), np.uint8)
    bias = random.integers(-40, 40, len(w)) / 4
    layers = Layers()
    layers.conv("y", w, bias, 0.5)
    padded = np.pad(x[0].astype(int) - 9, [(0, 0)] + [(side // 2, side // 2)] * 2)
    windows = np.lib.stride_tricks.sliding_window_view(padded, (side, side), (1, 2))
    real = np.einsum("cyxij,ocij->oyx", windows, w) + bias[:, None, None]
    y = run_on_and_off(save(layers.model(x)), x, "winograd")
    assert np.array_equal(y[0], np.clip(np.rint(real * 2) + 128, 0, 255))


def test_bytes_are_written_into_a_concat(save):
    random = np.random.default_rng(0)
    x = mostly_small(random, (2, 32, 21, 19), 0.01)
    layers = Layers()
    parts = []
    # Those on another grid than the result's go through a table.
    for outputs, side, scale in [
        (16, 1, 900),
        (43, 3, 900),
        (71, 1, 400),
        (9, 3, 700),
        (5, 1, 900),
    ]:
        name = f"part{len(parts)}"
        w = random.integers(-127, 128, (outputs, 32, side, side), np.int8)
        layers.conv(name, w, np.zeros(outputs), scale)
        layers.convert("DequantizeLinear", name, f"{name}_out", scale, np.uint8(128))
        parts.append(f"{name}_out")
    layers.nodes.append(helper.make_node("Concat", parts, ["all"], axis=1))
    layers.convert("QuantizeLinear", "all", "y", 900, np.uint8(128))
    assert len(np.unique(run_on_and_off(save(layers.model(x)), x, "concat_in_place"))) > 100


@pytest.mark.parametrize("channels", [31, 64, 77])
@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_a_sliding_mean_is_exact(save, channels, dtype):
    limits = np.iinfo(dtype)
    x = np.random.default_rng(0).integers(limits.min, limits.max + 1, (2, channels, 5, 9), dtype)
    layers = Layers()
    layers.convert("DequantizeLinear", "x", "real", 1, dtype(3))
    window = {"kernel_shape": [3, 3], "pads": [1] * 4, "count_include_pad": 1}
    layers.nodes.append(helper.make_node("AveragePool", ["real"], ["mean"], **window))
    layers.convert("QuantizeLinear", "mean", "y", 1, np.uint8(70))
    padded = np.pad(x.astype(int) - 3, [(0, 0), (0, 0), (1, 1), (1, 1)])
    mean = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3)).mean((4, 5))
    with twite.load(save(layers.model(x))) as model:
        assert np.array_equal(model.run({"x": x})["y"], np.clip(np.rint(mean) + 70, 0, 255))
