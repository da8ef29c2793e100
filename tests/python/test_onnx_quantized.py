"""ONNX's quantized operators and ONNX Runtime's own, against ONNX Runtime."""

import re

import numpy as np
import onnx
import pytest
import twite
from onnxruntime import quantization

from exporting import export
from oracle import assert_outputs_match, load_oracle, noise
from snippets import BACKENDS, assert_agrees, parse


def numbers(shape, dtype, low=None, high=None, seed=0):
    limits = np.iinfo(dtype)
    low, high = limits.min if low is None else low, limits.max if high is None else high
    return np.random.default_rng(seed).integers(low, high, shape, dtype, endpoint=True)


def scales(shape, size, seed=0):
    return np.asarray(size * (1 + abs(noise(shape, seed))), np.float32)


def small(shape, seed=0):
    """Weights of 7 bits, whose products ONNX Runtime sums without saturating on any processor."""
    return numbers(shape, np.int8, -63, 63, seed)


WEIGHTS = {
    "xs": np.float32(0.021),
    "xz": np.uint8(121),
    "ys": np.float32(0.037),
    "yz": np.uint8(99),
    "unit": np.float32(1 / 256),
    "none": np.uint8(0),
    "naught": np.int8(0),
    "filters": small((6, 2, 3, 3)),
    "filters_s": scales(6, 0.002),
    "filters_z": np.zeros(6, np.int8),
    "filters_b": numbers(6, np.int32, -4000, 4000),
    "w": small((16, 12), 1),
    "wt": small((12, 16), 2),
    "ws": scales(12, 0.002),
    "wz": numbers(12, np.int8, -5, 5),
    "w1": np.float32(0.004),
    "bias": noise(12, 3),
    "bias_i": numbers(12, np.int32, -4000, 4000),
    "qkv": small((16, 48), 3),
    "qkv_b": noise(48, 4),
    "words": numbers((12, 16), np.uint8),
    "gamma": numbers(16, np.uint8),
}


def model_of(inputs, body, outputs="y", opset=21, **more):
    weights = {name: w for name, w in (WEIGHTS | more).items() if re.search(rf"\b{name}\b", body)}
    return parse(f"({inputs}) => ({outputs}) {{ {body} }}", opset, **weights)


def steps_of(model):
    return [step.op for step in model.placement.steps]


IMAGE = ("uint8[n, 4, h, 6] x", (2, 4, 5, 6))
ROWS = ("uint8[n, 16] x", (5, 16))
LAYERS = [
    (
        IMAGE,
        "y = QLinearConv<group = 2, pads = [1, 0, 1, 2]>"
        "(x, xs, xz, filters, filters_s, filters_z, ys, yz, filters_b)",
    ),
    (ROWS, "y = QLinearMatMul(x, xs, xz, w, ws, wz, ys, yz)"),
    (
        ROWS,
        "y = com.microsoft.QGemm<transB = 1, alpha = 0.5>(x, xs, xz, wt, ws, wz, bias_i, ys, yz)",
    ),
    (ROWS, "y = com.microsoft.QLinearAdd(x, xs, xz, gamma, unit, yz, ys, yz)"),
    (ROWS, "y = com.microsoft.QLinearMul(x, xs, xz, x, ys, yz, ys)"),
    (ROWS, "y = com.microsoft.QLinearSigmoid(x, xs, xz, unit, none)"),
    (ROWS, "y = com.microsoft.QLinearLeakyRelu<alpha = 0.2>(x, xs, xz, ys, yz)"),
    (IMAGE, "y = com.microsoft.QLinearSoftmax<opset = 13, axis = 1>(x, xs, xz, unit, none)"),
    (IMAGE, "y = com.microsoft.QLinearSoftmax<opset = 11, axis = 2>(x, ys, xz, unit, none)"),
    (ROWS, "y = com.microsoft.QLinearConcat<axis = -1>(ys, yz, x, xs, xz, x, ys, yz)"),
    (
        IMAGE,
        "y = com.microsoft.QLinearAveragePool<kernel_shape = [3, 2], pads = [1, 1, 0, 0]>"
        "(x, xs, xz, ys, yz)",
    ),
    (
        IMAGE,
        "y = com.microsoft.QLinearAveragePool<kernel_shape = [2, 2], channels_last = 1>"
        "(x, xs, xz, ys, yz)",
    ),
    (IMAGE, "y = com.microsoft.QLinearGlobalAveragePool<channels_last = 0>(x, xs, xz, unit, yz)"),
    (ROWS, "y = com.microsoft.QLinearWhere(flags, x, xs, xz, gamma, unit, yz, ys, yz)"),
]


def assert_within_a_step(path, inputs, expected):
    assert len(np.unique(expected)) > 4
    for backend in BACKENDS:
        actual = twite.load(path, backend=backend).run(inputs)["y"]
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        assert abs(actual.astype(int) - expected).max() <= 1


@pytest.mark.parametrize(("given", "call"), LAYERS, ids=[call[4:40] for _, call in LAYERS])
def test_layers_between_grids(save, given, call):
    path = save(model_of(given[0], call, flags=noise(16) > 0))
    inputs = {"x": numbers(given[1], np.uint8)}
    assert_within_a_step(path, inputs, load_oracle(path)(inputs)["y"])


def test_mean_between_grids(save):
    """ONNX Runtime defines this operator, but has no kernel for it."""
    call = "y = com.microsoft.QLinearReduceMean<axes = [2], keepdims = 0>(x, xs, xz, ys, yz)"
    x = numbers(IMAGE[1], np.uint8)
    expected = np.rint((x.mean(2) - 121) * 0.021 / 0.037 + 99).astype(np.uint8)
    assert_within_a_step(save(model_of(IMAGE[0], call)), {"x": x}, expected)


DYNAMIC = """q, s, z = DynamicQuantizeLinear(x)
    sums = MatMulInteger(q, w, z, wz)
    floats = Cast<to = 1>(sums)
    both = Mul(s, ws)
    scaled = Mul(floats, both)
    y = Add(bias, scaled)"""


@pytest.mark.parametrize(
    "body",
    [
        DYNAMIC,
        "y = com.microsoft.DynamicQuantizeMatMul(x, w, ws, wz, bias)",
        """q, s, z = DynamicQuantizeLinear(x)
           y = com.microsoft.MatMulIntegerToFloat(q, w, s, ws, z, wz, bias)""",
    ],
)
def test_a_dynamic_product_is_one_step(save, body):
    path = save(model_of("float[n, t, 16] x", body))
    assert_agrees(path, [noise((2, 3, 16))], [abs(noise((1, 1, 16)))], [np.zeros((1, 2, 16), "f")])
    steps = steps_of(twite.load(path))
    assert steps[steps.index("matmul") - 1 :] == ["quantize", "matmul"]


@pytest.mark.parametrize("early", [False, True])
def test_a_dynamic_convolution(save, early):
    body = f"""q, s, z = DynamicQuantizeLinear(x)
        sums = ConvInteger<group = 2, pads = [1, 1, 1, 1]>(q, kernels, z, yz)
        biased = {"Add(sums, offsets)" if early else "Identity(sums)"}
        floats = Cast<to = 1>(biased)
        both = Mul(s, w1)
        y = Mul(floats, both)"""
    more = {
        "kernels": numbers((6, 2, 3, 3), np.uint8),
        "offsets": numbers((6, 1, 1), np.int32, -999, 999),
    }
    path = save(model_of("float[n, 4, h, 6] x", body, **more))
    assert_agrees(path, [noise((2, 4, 5, 6))])
    assert "cast" not in steps_of(twite.load(path))


def test_an_export_keeps_an_integer_product(tmp_path):
    model = twite.load(model_of("float[n, t, 16] x", DYNAMIC).SerializeToString())
    path = tmp_path / "exported.onnx"
    export(model, path)
    assert "MatMulInteger" in {node.op_type for node in onnx.load(path).graph.node}
    inputs = {"x": noise((2, 3, 16))}
    assert_outputs_match(model.run(inputs), load_oracle(path)(inputs))


def kernels_of(model):
    return [step.kernel for step in model.placement.steps]


@pytest.mark.parametrize("stored", [True, False])
def test_integer_products_are_exact_past_the_floats(save, stored):
    a, b = numbers((9, 3000), np.uint8, 200), numbers((3000, 3), np.uint8, 200)
    expected = a.astype(np.int32) @ (b.astype(np.int32) - 3)
    assert (expected.astype(np.float32).astype(np.int32) != expected).any()
    given = "uint8[9, 3000] a" + ("" if stored else ", uint8[3000, 3] b")
    more = {"three": np.uint8(3)} | ({"b": b} if stored else {})
    path = save(model_of(given, "y = MatMulInteger(a, b, none, three)", **more))
    inputs = {"a": a} if stored else {"a": a, "b": b}
    for backend in BACKENDS:
        actual = twite.load(path, backend=backend).run(inputs)["y"]
        np.testing.assert_array_equal(actual, expected, strict=True)
    assert kernels_of(twite.load(path)) == [f"int8 matmul {twite.isa()}"]


@pytest.mark.parametrize("groups", [1, 2, 4])
def test_a_lone_integer_convolution(save, groups):
    call = f"y = ConvInteger<group = {groups}, pads = [1, 0, 1, 2]>(x, kernels, z, yz)"
    kernels = numbers((4, 4 // groups, 3, 3), np.uint8)
    path = save(model_of("uint8[2, 4, 5, 6] x, uint8 z", call, kernels=kernels))
    inputs = {"x": numbers((2, 4, 5, 6), np.uint8), "z": np.array(77, np.uint8)}
    model = twite.load(path)
    np.testing.assert_array_equal(model.run(inputs)["y"], load_oracle(path)(inputs)["y"])
    assert any(kernel.startswith("int8") for kernel in kernels_of(model))


@pytest.mark.parametrize("right", [(16, 21), (3, 16, 21), (2, 1, 16, 21)])
def test_a_product_of_two_activations(save, right):
    given = f"uint8[2, 3, t, 16] a, uint8{list(right)} b"
    path = save(model_of(given, "y = QLinearMatMul(a, xs, xz, b, w1, yz, ys, yz)"))
    inputs = {"a": numbers((2, 3, 9, 16), np.uint8), "b": numbers(right, np.uint8, seed=1)}
    assert_within_a_step(path, inputs, load_oracle(path)(inputs)["y"])
    assert f"int8 matmul {twite.isa()}" in kernels_of(twite.load(path))


def deep_product(product, given, **weights):
    """All its terms are the largest that bytes have: 255 steps times 255, which is 1."""
    text = f"""({given}) => (float[] y) {{
        real_a = DequantizeLinear(a, step, zero)
        real_b = DequantizeLinear(b, step, zero)
        sums = {product}(real_a, real_b)
        bytes = QuantizeLinear(sums, wide, zero)
        y = DequantizeLinear(bytes, wide, zero)
    }}"""
    grids = {"step": np.float32(1 / 255), "wide": np.float32(200), "zero": np.uint8(0)}
    return twite.load(parse(text, **grids, **weights).SerializeToString())


@pytest.mark.parametrize("depth", [33_000, 33_200])
@pytest.mark.parametrize("product", ["MatMul", "Conv", "ConvTranspose"])
def test_a_sum_never_wraps_around(product, depth):
    a, b = {
        "MatMul": ((1, depth), (depth, 2)),
        "Conv": ((1, depth // 4, 2, 2), (2, depth // 4, 2, 2)),
        "ConvTranspose": ((1, depth, 1, 1), (depth, 2, 1, 1)),
    }[product]
    model = deep_product(product, f"uint8{list(a)} a", b=np.full(b, 255, np.uint8))
    assert model.run(np.full(a, 255, np.uint8))["y"].ravel().tolist() == [depth, depth]
    assert any(kernel.startswith("int8") for kernel in kernels_of(model)) == (depth == 33_000)


def test_a_changing_depth_is_refused_before_it_wraps_around():
    model = deep_product("MatMul", "uint8[1, n] a, uint8[n, 1] b")
    a = np.full((1, 33_200), 255, np.uint8)
    assert model.run({"a": a[:, :33_000], "b": a.T[:33_000]})["y"] == 33_000
    with pytest.raises(twite.UnsupportedError, match=r"sum of 33200 products.*keep it to 33025"):
        model.run({"a": a, "b": a.T})


@pytest.mark.parametrize(
    "start",
    [
        "mixed = MatMul(x, mixing)",
        """q = QuantizeLinear(x, xs, wide)
           rounded = DequantizeLinear(q, xs, wide)
           weights = DequantizeLinear(large, w1)
           mixed = MatMul(rounded, weights)""",
    ],
)
def test_every_tier_gives_the_same_integers_after_float_steps(save, monkeypatch, start):
    body = f"""{start}
        normal = LayerNormalization(mixed, gain)
        bent = Tanh(normal)
        y = QuantizeLinear(bent, fine, wide)"""
    more = {"mixing": noise((64, 64)), "large": small((64, 1024)), "gain": np.ones(1, "f")}
    path = save(model_of("float[n, 64] x", body, wide=np.int16(0), fine=np.float32(2**-15), **more))
    x = noise((200, 64), 1)
    widest = twite.load(path).run(x)["y"]
    monkeypatch.setenv("TWITE_ISA", "sse2" if twite.isa()[:3] in ("sse", "avx") else "neon")
    np.testing.assert_array_equal(twite.load(path).run(x)["y"], widest)


def test_a_large_float_layer_keeps_the_widest_tier(save):
    body = "mixed = MatMul(x, mixing)  y = QuantizeLinear(mixed, xs, xz)"
    model = twite.load(save(model_of("float[n, 256] x", body, mixing=noise((256, 256)))))
    plain = model_of("float[n, 256] x", "y = MatMul(x, mixing)", mixing=noise((256, 256)))
    assert kernels_of(model)[0] == kernels_of(twite.load(plain.SerializeToString()))[0]


@pytest.mark.parametrize(
    ("inputs", "body", "case"),
    [
        (
            "uint8[n, 16] x",
            "y = com.microsoft.QGemm(x, xs, xz, w, w1, naught, bias_i)",
            [numbers((3, 16), np.uint8)],
        ),
        (
            "float[n, 16] x",
            """q = com.microsoft.QuantizeLinear(x, xs, wide)
               y = com.microsoft.DequantizeLinear(q, xs, wide)""",
            [noise((3, 16)) * 9],
        ),
        (
            "uint8[n, t, 16] x, int32[n] ends",
            "y = com.microsoft.QAttention<num_heads = 2>(x, qkv, qkv_b, xs, w1, ends, xz, naught)",
            [numbers((2, 5, 16), np.uint8), np.array([5, 3], np.int32)],
        ),
    ],
)
def test_float_results(save, inputs, body, case):
    assert_agrees(save(model_of(inputs, body, wide=np.int16(-300))), case)


def test_quantized_embedding_layer(save):
    body = """y, ends = com.microsoft.QEmbedLayerNormalization(ids, ids, words, words, words, gamma,
        gamma, ids, xs, ys, w1, unit, w1, xz, yz, xz, none, xz)"""
    path = save(model_of("int32[2, 5] ids", body))
    assert_agrees(path, [numbers((2, 5), np.int32, 0, 11)])


@pytest.mark.parametrize("entries", [(2,), (2, 32)])
def test_lstm_keeps_its_weights_quantized(save, entries):
    """ONNX Runtime also rounds the inputs and the states, so its float LSTM is the oracle."""
    more = {
        "first": small((2, 16, 32)),
        "again": small((2, 8, 32), 1),
        "s": scales(entries, 0.003),
        "z": np.zeros(entries, np.int8),
        "b": noise((2, 64)),
    }
    call = """y = com.microsoft.DynamicQuantizeLSTM<hidden_size = 8, direction = "bidirectional">
        (x, first, again, b, "", "", "", "", s, z, s, z)"""
    content = model_of("float[t, n, 16] x", call, **more).SerializeToString()
    for name in ("first", "again"):
        more[name] = (more[name] * more["s"].reshape(2, 1, -1)).swapaxes(1, 2)
    call = 'y = LSTM<hidden_size = 8, direction = "bidirectional">(x, first, again, b)'
    floats = model_of("float[t, n, 16] x", call, **more)
    inputs = {"x": noise((5, 2, 16))}
    model = twite.load(content)
    assert_outputs_match(model.run(inputs), load_oracle(save(floats))(inputs))
    assert_outputs_match(model.run(inputs), load_oracle(content)(inputs), 0.03)
    assert "dequantize" not in steps_of(model)


@pytest.mark.parametrize(
    ("bits", "depth", "zeros"),
    [
        (4, 64, None),
        (4, 48, "packed"),
        (4, 41, "packed"),
        (4, 41, "float"),
        (8, 48, None),
        (8, 41, "packed"),
        (2, 64, None),
    ],
)
def test_weights_in_blocks(save, bits, depth, zeros):
    blocks = -(-depth // 16)
    more = {
        "packed": numbers((12, blocks, 2 * bits), np.uint8),
        "s": noise(12 * blocks) / 2**bits,
        "z": 8 + noise((12, blocks))
        if zeros == "float"
        else numbers((12, -(-blocks * bits // 8)), np.uint8, seed=1),
    }
    call = f"""y = com.microsoft.MatMulNBits<K = {depth}, N = 12, bits = {bits}, block_size = 16>
        (x, packed, s, {"z" if zeros else '""'}, "", bias)"""
    path = save(model_of(f"float[n, t, {depth}] x", call, **more))
    assert_agrees(path, [noise((2, 3, depth))], [noise((1, 1, depth))])
    if zeros != "float":
        assert steps_of(twite.load(path)) == ["matmul"]


@pytest.mark.parametrize("kind", [0, 1])
def test_bitsandbytes_weights(save, kind):
    call = f"""y = com.microsoft.MatMulBnb4<K = 21, N = 5, block_size = 16, quant_type = {kind}>
        (x, packed, s)"""
    model = model_of("float[n, 21] x", call, packed=numbers(53, np.uint8), s=scales(7, 0.3))
    assert_agrees(save(model), [noise((3, 21))])


@pytest.mark.parametrize("zeros", ["", ", z"])
@pytest.mark.parametrize("stored", ["int4", "bytes of 4 bits", "bytes of 8 bits"])
def test_a_table_in_blocks(save, stored, zeros):
    bits = 8 if "8" in stored else 4
    table, z = numbers((9, 8 * bits), np.uint8), numbers((9, bits // 2), np.uint8, seed=1)
    if stored == "int4":
        int4 = onnx.helper.tensor_dtype_to_np_dtype(onnx.TensorProto.INT4)
        table, z = (numbers((9, n), np.int8, -8, 7).astype(int4) for n in (64, 4))
    call = f"""y = com.microsoft.GatherBlockQuantized<bits = {bits}, block_size = 16>
        (table, ids, s{zeros})"""
    path = save(model_of("int64[n, t] ids", call, table=table, s=noise((9, 4)), z=z))
    assert_agrees(path, [numbers((2, 3), np.int64, -9, 8)])
    assert steps_of(twite.load(path))[-1] == "dequantize"


@pytest.mark.parametrize(
    ("call", "bad", "message"),
    [
        ("DequantizeLinear(x, bad, xz)", np.float32(0), 'scale "bad" holds 0'),
        ("DequantizeLinear(x, bad)", np.full(16, np.nan, "f"), 'scale "bad" holds nan'),
        ("DequantizeLinear(x, bad)", np.ones(5, "f"), '"bad" is float32 .5., which does not fit'),
        ("DequantizeLinear(x, xs, bad)", np.int8(0), 'zero point "bad" is int8, but must be uint8'),
        ("DequantizeLinear(x, xs, bad)", np.zeros(5, np.uint8), '"bad" is uint8 .5., which does'),
        ("QuantizeLinear(bias, bad)", np.float32(-1), 'scale "bad" holds -1'),
        ("QLinearMatMul(x, xs, xz, w, ws, wz, bad, yz)", np.float32("inf"), '"bad" holds inf'),
        ("MatMulInteger(x, w, xz, bad)", np.zeros(11, np.int8), '"bad" is int8 .11., which does'),
        (
            "com.microsoft.MatMulNBits<K = 12, N = 12, block_size = 16>(bias, bad, ws)",
            np.zeros((12, 1, 7), np.uint8),
            '"bad" is uint8 .12, 1, 7., but must hold .12, 8.',
        ),
    ],
)
def test_a_bad_scale_or_zero_point_is_named(call, bad, message):
    content = model_of("uint8[2, 16] x", f"y = {call}", bad=bad).SerializeToString()
    with pytest.raises(twite.Error, match=message):
        twite.load(content)


NETWORK = """a = Conv<pads = [1, 1, 1, 1]>(x, first, b)
    r = Relu(a)
    p = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(r)
    d = Conv<pads = [1, 1, 1, 1], group = 8>(p, depthwise, b)
    gate = Sigmoid(d)
    swish = Mul(d, gate)
    sum = Add(swish, p)
    both = Concat<axis = 1>(sum, d)
    mean = GlobalAveragePool(both)
    flat = Flatten(mean)
    y = Gemm<transB = 1>(flat, dense, bias)"""


class Images(quantization.CalibrationDataReader):
    def __init__(self):
        self.batches = ({"x": noise((4, 3, 8, 8), seed)} for seed in range(3))

    def get_next(self):
        return next(self.batches, None)


@pytest.mark.parametrize("form", ["QDQ", "QOperator"])
def test_a_network_from_the_quantizer_of_onnx_runtime(save, tmp_path, form):
    more = {
        "first": noise((8, 3, 3, 3)) / 4,
        "depthwise": noise((8, 1, 3, 3)) / 3,
        "dense": noise((12, 16)),
        "b": noise(8) / 4,
    }
    path = tmp_path / "quantized.onnx"
    quantization.quantize_static(
        save(model_of("float[n, 3, 8, 8] x", NETWORK, "float[n, 12] y", **more)),
        path,
        Images(),
        quantization.QuantFormat[form],
        per_channel=True,
        reduce_range=True,
        activation_type=quantization.QuantType.QUInt8,
    )
    inputs = {"x": noise((4, 3, 8, 8))}
    model = twite.load(path)
    assert_outputs_match(model.run(inputs), load_oracle(path)(inputs), 2 / 128)  # Two steps.
    steps = steps_of(model)
    assert [steps.count(each) for each in ("quantize", "transpose", "dequantize")] == [1, 1, 1]
