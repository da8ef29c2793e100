"""XNNPACK's nodes in .pte files, against ONNX Runtime on the same arithmetic."""

import numpy as np
import onnxruntime
import pytest
import twite

from oracle import noise
from snippets import BACKENDS, ints, parse
from xnnpack_writer import KINDS, NO_VALUE, Blob

X, IMAGE = noise((2, 3, 4)), noise((2, 7, 6, 4))
INF = float("inf")
NAMED_ALIKE = ("Abs", "Cos", "Exp", "Floor", "Gelu", "Sigmoid", "Sin", "Tanh")


def onnx(body, **arrays):
    """The `y` of some ONNX nodes."""
    model = parse(f"() => (y) {{ {body} }}", **arrays)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, {})[0]


def on_image(body, x=IMAGE, **arrays):
    """The same for nodes that put channels first, on an image that has them last."""
    return onnx(body, x=x.transpose(0, 3, 1, 2), **arrays).transpose(0, 2, 3, 1)


def check(blob, inputs, expected, tolerance=1e-5):
    content = blob.program(inputs, expected)
    for backend in BACKENDS:
        model = twite.load(content, backend=backend, threads=1)
        outputs = model.run({spec.name: x for spec, x in zip(model.inputs, inputs, strict=True)})
        for got, want in zip(outputs.values(), expected, strict=True):
            assert (got.dtype, got.shape) == (want.dtype, want.shape)
            np.testing.assert_allclose(got.astype(float), want, 0, tolerance, err_msg=backend)
    return twite.load(content, threads=1)


def check_node(kind, inputs, expected, *attributes, constants=(), **options):
    blob = Blob()
    operands = [blob.input(x.shape) for x in inputs]
    operands += [NO_VALUE if array is None else blob.constant(array) for array in constants]
    blob.node(kind, operands, *attributes, to=blob.output(expected.shape), **options)
    check(blob, inputs, [expected])


def kernels(model):
    return [step.kernel for step in model.placement.steps]


def test_every_kind_of_node_is_listed():
    assert len(KINDS) == 47
    assert {f"XNN{kind}" for kind in KINDS} <= set(twite.supported_operators("pte"))


@pytest.mark.parametrize(
    ("kind", "attributes", "body"),
    [
        *((kind, (), f"y = {kind}(x)") for kind in NAMED_ALIKE),
        ("Softmax", (), "y = Softmax<axis = -1>(x)"),
        ("Ceiling", (), "y = Ceil(x)"),
        ("Negate", (), "y = Neg(x)"),
        ("Hardswish", (), "y = HardSwish(x)"),
        ("Square", (), "y = Mul(x, x)"),
        ("Log", (), "y = Log(x)"),
        ("SquareRoot", (), "y = Sqrt(x)"),
        ("ReciprocalSquareRoot", (), "r = Sqrt(x) y = Reciprocal(r)"),
        ("LeakyReLU", (0.2,), "y = LeakyRelu<alpha = 0.2>(x)"),
        ("ELU", (0.7,), "y = Elu<alpha = 0.7>(x)"),
        ("Copy", (), "y = Identity(x)"),
    ],
)
def test_functions(kind, attributes, body):
    x = np.abs(X) + 0.1 if kind == "Log" or "Root" in kind else X * 1.5
    check_node(kind, [x], onnx(body, x=x), *attributes)


@pytest.mark.parametrize(("low", "high"), [(0.0, INF), (-0.5, 0.0), (-INF, 1.0)])
def test_clamps(low, high):
    check_node("Clamp", [X], X.clip(low, high), clamp=(low, high))
    check_node("Add", [X, X], (X + X).clip(low, high), clamp=(low, high))


@pytest.mark.parametrize(
    ("kind", "function"),
    [
        ("Add", np.add),
        ("Subtract", np.subtract),
        ("Multiply", np.multiply),
        ("Div", np.divide),
        ("Minimum", np.minimum),
        ("Maximum", np.maximum),
        ("PReLU", lambda x, slope: np.where(x < 0, x * slope, x)),
    ],
)
def test_arithmetic_broadcasts(kind, function):
    other = noise((3, 1), seed=1)
    check_node(kind, [X, other], function(X, other))


def test_a_scalar_is_held_as_a_list_of_one():
    blob, x = Blob(), np.array(3, np.float32)
    blob.node("Square", [blob.input((1,))], to=blob.output((1,)))
    check(blob, [x], [np.array(9, np.float32)])


def test_moving_data():
    check_node("StaticTranspose", [X], X.transpose(2, 0, 1), 3, [2, 0, 1])
    check_node("StaticReshape", [X], X.reshape(4, -1), 2, [4, 0])
    check_node("StaticSlice", [X], X[:, 1:3, 1:], 3, [0, 1, 1], [0, 2, 3])
    padded = np.pad(X, [(0, 1), (2, 0), (1, 3)], constant_values=1.5)
    check_node("StaticConstantPad", [X], padded, [0, 2, 1], [1, 0, 3], 1.5)
    for count in range(2, 6):
        parts = [noise((2, seed, 3), seed) for seed in range(1, count + 1)]
        check_node(f"Concatenate{count}", parts, np.concatenate(parts, 1), 1)


def test_products():
    w, bias, other = noise((5, 4), 1), noise(5, 2), noise((2, 5, 4), 3)
    check_node("FullyConnected", [X], X @ w.T + bias, constants=[w, bias])
    check_node("FullyConnected", [X[0, 0]], X[0, 0] @ w.T, constants=[w.T, None], flags=1)
    check_node("FullyConnected", [X, w, bias], (X @ w.T + bias).clip(0), clamp=(0.0, INF))
    turned = other.transpose(0, 2, 1).copy()
    check_node("BatchMatrixMultiply", [X, turned], X @ turned)
    check_node("BatchMatrixMultiply", [X, other], X @ turned, flags=1)


@pytest.mark.parametrize("heads", [(3,), ()])
def test_attention(heads):
    query, scale, mask = noise((2, 3, 5, 4)), noise(4, 1), noise((5, 6), 2)
    key, value = noise((2, *heads, 6, 4), 3), noise((2, *heads, 6, 7), 4)
    keys, values = (x.reshape(2, -1, 6, x.shape[-1]) for x in (key, value))
    scores = (query * scale) @ keys.transpose(0, 1, 3, 2) + mask
    expected = onnx("y = Softmax<axis = -1>(x)", x=scores) @ values
    check_node("ScaledDotProductAttention", [query, key, value, scale, mask], expected)


# The pads of the top, right, bottom and left, and the kernel, the stride and the dilation.
WINDOW = (1, 0, 2, 1, 3, 2, 2, 1, 1, 2)
ONNX_WINDOW = "pads = [1, 1, 2, 0], kernel_shape = [3, 2], strides = [2, 1]"
DILATED = f"{ONNX_WINDOW}, dilations = [1, 2]"


@pytest.mark.parametrize("groups", [1, 2])
def test_convolutions(groups):
    w, b = noise((6, 4 // groups, 3, 2), 1), noise(6, 2)
    sizes = (4 // groups, 6 // groups, groups)
    y = on_image(f"y = Conv<{DILATED}, group = {groups}>(x, w, b)", w=w, b=b)
    check_node("Conv2d", [IMAGE], y, *WINDOW, *sizes, 0, 0, constants=[w.transpose(0, 2, 3, 1), b])

    w = noise((4, 6 // groups, 3, 2), 3)
    y = on_image(
        f"y = ConvTranspose<{DILATED}, group = {groups}, output_padding = [1, 0]>(x, w, b)",
        w=w,
        b=b,
    )
    stored = w.reshape(groups, 4 // groups, -1, 3, 2).transpose(0, 2, 3, 4, 1).reshape(6, 3, 2, -1)
    check_node("ConvTranspose2d", [IMAGE], y, *WINDOW, *sizes, 1, 0, constants=[stored, b])


@pytest.mark.parametrize("multiplier", [1, 2])
def test_depthwise_convolution(multiplier):
    w = noise((4 * multiplier, 1, 3, 2), 1)
    y = on_image(f"y = Conv<{DILATED}, group = 4>(x, w)", w=w)
    constants = [w.transpose(1, 2, 3, 0), None]
    check_node("DepthwiseConv2d", [IMAGE], y, *WINDOW, 1, multiplier, 4, 0, 0, constants=constants)


def test_pooling():
    check_node("MaxPooling2d", [IMAGE], on_image(f"y = MaxPool<{DILATED}>(x)"), *WINDOW, flags=64)
    mean = on_image(f"y = AveragePool<{ONNX_WINDOW}>(x)")
    check_node("AvgPooling2d", [IMAGE], mean, *WINDOW[:8], 0, 0, flags=64)
    for keeps, flags in ((True, 64), (True, 0), (False, 0)):
        check_node("GlobalAvgPooling2d", [IMAGE], IMAGE.mean((1, 2), keepdims=keeps), flags=flags)


def test_the_largest_is_counted_column_by_column():
    windows = IMAGE[:, :6].reshape(2, 2, 3, 3, 2, 4).transpose(0, 1, 3, 5, 4, 2).reshape(-1, 6)
    expected = [each.reshape(2, 2, 3, 4) for each in (windows.max(1), windows.argmax(1))]
    blob = Blob()
    x = blob.input(IMAGE.shape)
    results = [blob.output(each.shape) for each in expected]
    blob.node("ArgMaxPooling2d", [x], 0, 0, 0, 0, 3, 2, to=results)
    check(blob, [IMAGE], expected)


@pytest.mark.parametrize(
    ("flags", "mode"), [(0, "half_pixel"), (8, "align_corners"), (4, "asymmetric")]
)
def test_resizing(flags, mode):
    body = f'y = Resize<mode = "linear", coordinate_transformation_mode = "{mode}">(x, , , s)'
    y = on_image(body, s=ints(2, 4, 11, 4))
    check_node("StaticResizeBilinear2D", [IMAGE], y, 11, 4, flags=flags)


def test_sizes_follow_the_input():
    blob, w = Blob(), noise((5, 2))
    x = blob.node("StaticReshape", [blob.input((9, 4))], 3, [0, 2, 2])
    x = blob.node("StaticSlice", [x], 3, [0, 1, 0], [9, 1, 2])
    blob.node("FullyConnected", [x, blob.constant(w), NO_VALUE], to=blob.output((9, 1, 5)))
    model = twite.load(blob.program([noise((9, 4))], [noise((9, 1, 5))], dynamic=True))
    for rows in (9, 1, 4):
        x = noise((rows, 4), rows)
        (y,) = model.run(x).values()
        np.testing.assert_allclose(y, x[:, None, 2:] @ w.T, atol=1e-5, strict=True)


def test_float16_takes_float32_weights():
    x, w = IMAGE.astype(np.float16), noise((3, 1, 1, 4), 1).astype(np.float16).astype(np.float32)
    blob = Blob()
    operands = [blob.input(x.shape, "fp16"), blob.constant(w), NO_VALUE]
    y = blob.value((2, 7, 6, 3), "fp16")
    blob.node("Conv2d", operands, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 4, 3, 1, 0, 0, to=y)
    blob.node("Tanh", [y], to=blob.output((2, 7, 6, 3), "fp16"))
    blob.node("Convert", [y], to=blob.output((2, 7, 6, 3)))
    y = x @ w[:, 0, 0].T
    check(blob, [x], [np.tanh(y).astype(np.float16), y], 4e-3)


def test_bfloat16():
    blob, w = Blob(), np.float32(integers((5, 4)) / 64)
    x = np.float32(integers(X.shape, seed=1) / 32)
    narrow = blob.node("Convert", [blob.input(x.shape)], to=blob.value(x.shape, "bf16"))
    weights = blob.constant(np.uint16(w.view(np.uint32) >> 16), "bf16")
    blob.node("FullyConnected", [narrow, weights, NO_VALUE], to=blob.output((2, 3, 5)))
    check(blob, [x + x / 1024], [x @ w.T])


# ---- Quantization


def integers(shape, low=-127, high=127, seed=0, dtype=np.int8):
    return np.random.default_rng(seed).integers(low, high, shape, dtype, endpoint=True)


def rounded(x, scale, zero):
    return onnx(
        "y = QuantizeLinear(x, s, z)", x=np.float32(x), s=np.float32(scale), z=np.int8(zero)
    )


@pytest.mark.parametrize("by_channel", [False, True])
@pytest.mark.parametrize("kind", ["Conv2d", "DepthwiseConv2d"])
def test_static_int8_runs_in_integers(kind, by_channel):
    groups = 1 if kind == "Conv2d" else 4
    w, b = integers((4, 4 // groups, 3, 2)), integers(4, -999, 999, dtype=np.int32)
    scales = np.float32([0.01, 0.02, 0.005, 0.01] if by_channel else [0.01] * 4)
    x = rounded(IMAGE, 0.02, 3)
    y = on_image(
        f"y = QLinearConv<{DILATED}, group = {groups}>(x, xs, xz, w, ws, wz, ys, yz, b)",
        x,
        **{"xs": np.float32(0.02), "xz": np.int8(3), "ys": np.float32(0.05), "yz": np.int8(-9)},
        **{"w": w, "ws": scales, "wz": np.zeros(4, np.int8), "b": b},
    ).clip(-9)

    blob = Blob()
    order, axis = ((0, 2, 3, 1), 0) if groups == 1 else ((1, 2, 3, 0), 3)
    prefix, scale = ("qc", scales) if by_channel else ("q", scales[0])
    operands = [
        blob.node("Convert", [blob.input(x.shape)], to=blob.value(x.shape, "qint8", 0.02, 3)),
        blob.constant(w.transpose(order), f"{prefix}int8", scale, axis=axis),
        blob.constant(b, f"{prefix}int32", scale * 0.02),
    ]
    result = blob.output(y.shape, "qint8", 0.05, -9)
    sizes = (4 // groups, 4 // groups, groups, 0, 0)
    blob.node(kind, operands, *WINDOW, *sizes, to=result, clamp=(0.0, INF))
    assert any("int8" in kernel for kernel in kernels(check(blob, [IMAGE], [y], 1)))


def test_bytes_come_in_and_go_out():
    a, b = integers((3, 8), 0, 255, dtype=np.uint8), integers((3, 8), 0, 255, 1, np.uint8)
    blob = Blob()
    operands = [blob.input(a.shape, "quint8", 0.5, 100), blob.input(a.shape, "quint8", 0.25, 130)]
    total = blob.node("Add", operands, to=blob.output(a.shape, "quint8", 0.75, 128))
    blob.node("Convert", [total], to=blob.output(a.shape))
    steps = np.rint(((a - 100.0) * 0.5 + (b - 130.0) * 0.25) / 0.75).clip(-128, 127)
    check(blob, [a, b], [np.uint8(steps + 128), np.float32(steps * 0.75)])


def dynamically_rounded(x):
    """Each index of the first axis on a grid of its own."""
    body = "q, s, z = DynamicQuantizeLinear(x) y = DequantizeLinear(q, s, z)"
    return np.stack([onnx(body, x=part) for part in x])


@pytest.mark.parametrize("storage", ["named", "trailing", "inline"])
@pytest.mark.parametrize(
    ("datatype", "width"), [("qcint8", 64), ("qcint4", 64), ("qcint4", 7), ("qbint4", 64)]
)
def test_dynamic_quantization(datatype, width, storage):
    x, bias = noise((3, width)) * np.float32([[1], [0.1], [3]]), noise(5, 1)
    w = integers((5, width), *((-127, 127) if datatype == "qcint8" else (-8, 7)))
    scales = np.float32(integers((5, 2 if datatype == "qbint4" else 1), 1, 99) / 4096)
    real = w * scales.repeat(width // scales.shape[1], 1)
    blob = Blob(storage)
    steps = blob.node("Convert", [blob.input(x.shape)], to=blob.value(x.shape, "qdint8"))
    operands = [steps, blob.constant(w, datatype, scales), blob.constant(bias)]
    blob.node("FullyConnected", operands, to=blob.output((3, 5)))
    model = check(blob, [x], [dynamically_rounded(x) @ real.T + bias], 1e-4)
    assert datatype != "qcint8" or any("int8" in kernel for kernel in kernels(model))


def test_a_convolution_quantizes_each_image():
    x, w = IMAGE * np.float32([1, 5]).reshape(2, 1, 1, 1), integers((3, 4, 3, 2))
    scales = np.float32([0.01, 0.002, 0.004])
    real = w * scales.reshape(3, 1, 1, 1)
    y = on_image(f"y = Conv<{DILATED}>(x, w)", dynamically_rounded(x), w=real)
    blob = Blob()
    steps = blob.node("Convert", [blob.input(x.shape)], to=blob.value(x.shape, "qdint8", axes=3))
    operands = [steps, blob.constant(w.transpose(0, 2, 3, 1), "qcint8", scales), NO_VALUE]
    blob.node("Conv2d", operands, *WINDOW, 4, 3, 1, 0, 0, to=blob.output(y.shape))
    check(blob, [x], [y], 1e-4)


def test_an_old_input_asks_for_dynamic_quantization_itself():
    x, w, blob = X[0], integers((5, 4)), Blob("inline")
    operands = [blob.input(x.shape, rounds=True), blob.constant(w, "qint8", 0.01), NO_VALUE]
    blob.node("FullyConnected", operands, to=blob.output((3, 5)))
    check(blob, [x], [dynamically_rounded(x) @ (w.T * np.float32(0.01))])
