"""TFLite's products, pooling and resizing in each arithmetic, beside LiteRT's reference kernels."""

import numpy as np
import pytest
import twite

from tflite_writer import Writer, assert_agrees, assert_close, run_twite, sample, table

SAME, VALID = 0, 1
RELU, RELU_N1_TO_1, RELU6 = 1, 2, 3

# The types of the activations, the weights and the bias, and whether each channel has its scale.
ARITHMETIC = {
    "float": (np.float32, np.float32, np.float32, False),
    "uint8": (np.uint8, np.uint8, np.int32, False),
    "int8": (np.int8, np.int8, np.int32, True),
    "int4": (np.int8, "INT4", np.int32, True),
    "16x8": (np.int16, np.int8, np.int64, True),
    "dynamic": (np.float32, np.int8, np.float32, True),
    "dynamic int4": (np.float32, "INT4", np.float32, True),
    "dynamic, one scale": (np.float32, np.int8, np.float32, False),
}
ACTIVATIONS = [np.float32, np.uint8, np.int8, np.int16]


def grid(dtype, reach=2.0):
    """The options of a tensor whose real values go to about `reach` on either side."""
    if dtype == np.float32:
        return {}
    zero = {np.uint8: 121, np.int8: -9, np.int16: 0}[dtype]
    return {"scale": reach / 2 ** (np.iinfo(dtype).bits - 1), "zero": zero}


def precisions(writer, x):
    """Of the products that Twite makes of the operator."""
    steps = twite.load(bytes(writer)).profile(x).steps
    return {step.precision for step in steps if step.op.startswith(("conv", "matmul"))}


class Layer:
    """The tensors of a product whose results have a deviation of about 1."""

    def __init__(self, arithmetic, shape, weights, axis=0, bias=True):
        self.dtype, stored, wide, by_channel = ARITHMETIC[arithmetic]
        self.model = model = Writer()
        self.shape = shape
        self.on_integers = stored in (np.uint8, np.int8) and self.dtype != np.int16
        self.x = model.input(shape, self.dtype, **grid(self.dtype))
        channels = weights[axis]
        reach = 1.5 / np.sqrt(np.prod(weights) / channels)
        if stored == np.float32:
            self.weights = model.constant(sample(weights, seed=1) * np.float32(reach))
        else:
            most = 7 if stored == "INT4" else 127
            scale = reach / most * (np.linspace(0.5, 1.5, channels) if by_channel else 1)
            zero = 128 if stored == np.uint8 else 0
            values = np.random.default_rng(1).integers(-most, most + 1, weights) + zero
            self.weights = model.constant(values, stored, scale=scale, zero=zero, axis=axis)
        values = sample((channels,), seed=2)
        if not bias:
            self.bias = -1
        elif wide == np.float32:
            self.bias = model.constant(values)
        else:
            scale = scale * grid(self.dtype)["scale"]
            self.bias = model.constant(values / scale, wide, scale=scale)

    def finish(self, name, inputs, options):
        result = self.model.tensor((), self.dtype, **grid(self.dtype, 4))
        self.model.outputs = [self.model.op(name, inputs, result, options)]
        x = sample(self.shape, self.dtype)
        assert_agrees(self.model, [x])
        if self.on_integers:
            assert {"int8", "uint8"} & precisions(self.model, x)


def window(kind, padding, strides, **fields):
    return table(kind, padding=padding, stride_h=strides[0], stride_w=strides[1], **fields)


WINDOWS = [
    (SAME, (2, 1), {"fused_activation_function": RELU6}),
    (SAME, (1, 3), {"fused_activation_function": RELU_N1_TO_1}),
    (VALID, (1, 2), {"dilation_h_factor": 2}),
    (SAME, (1, 1), {"dilation_w_factor": 3, "fused_activation_function": RELU}),
]


@pytest.mark.parametrize("arithmetic", ARITHMETIC)
def test_convolutions(arithmetic):
    for padding, strides, fields in WINDOWS:
        if arithmetic == "dynamic, one scale" and any("dilation" in name for name in fields):
            continue  # LiteRT has only an optimized kernel for it, which fails to dilate.
        layer = Layer(arithmetic, (2, 8, 9, 6), (5, 3, 2, 6))
        options = window("Conv2DOptions", padding, strides, **fields)
        layer.finish("CONV_2D", [layer.x, layer.weights, layer.bias], options)


@pytest.mark.parametrize("arithmetic", ["float", "uint8", "int8", "dynamic"])
def test_grouped_convolution(arithmetic):
    layer = Layer(arithmetic, (1, 5, 5, 6), (4, 3, 3, 3))
    options = window("Conv2DOptions", SAME, (1, 1))
    layer.finish("CONV_2D", [layer.x, layer.weights, layer.bias], options)


@pytest.mark.parametrize("arithmetic", list(ARITHMETIC)[:-2])
@pytest.mark.parametrize("multiplier", [1, 3])
def test_depthwise_convolutions(arithmetic, multiplier):
    for padding, strides, fields in WINDOWS:
        layer = Layer(arithmetic, (2, 8, 9, 4), (1, 3, 2, 4 * multiplier), axis=3)
        layer.on_integers &= (arithmetic, multiplier) != ("dynamic", 3)
        fields = {"depth_multiplier": multiplier, **fields}
        options = window("DepthwiseConv2DOptions", padding, strides, **fields)
        layer.finish("DEPTHWISE_CONV_2D", [layer.x, layer.weights, layer.bias], options)


@pytest.mark.parametrize("arithmetic", ["float", "uint8", "int8", "16x8", "dynamic"])
def test_transposed_convolutions(arithmetic):
    for padding, size, bias in [
        (SAME, (8, 15), True),
        (SAME, (7, 13), False),
        (VALID, (10, 15), True),
    ]:
        layer = Layer(arithmetic, (2, 4, 5, 3), (4, 3, 2, 3), bias=bias)
        shape = layer.model.constant([2, *size, 4])
        options = window("TransposeConvOptions", padding, (2, 3), fused_activation_function=RELU6)
        inputs = [shape, layer.weights, layer.x] + [layer.bias] * bias
        layer.finish("TRANSPOSE_CONV", inputs, options)


@pytest.mark.parametrize("arithmetic", ARITHMETIC)
def test_fully_connected(arithmetic):
    for shape, bias, fields in [
        ((3, 24), True, {"fused_activation_function": RELU}),
        ((2, 3, 24), True, {"keep_num_dims": True, "asymmetric_quantize_inputs": True}),
        ((2, 2, 3, 4), False, {}),
    ]:
        layer = Layer(arithmetic, shape, (7, 24), bias=bias)
        options = table("FullyConnectedOptions", **fields)
        layer.finish("FULLY_CONNECTED", [layer.x, layer.weights, layer.bias], options)


def test_old_dynamic_range_weights_are_int8_declared_as_uint8():
    model = Writer()
    weights = model.constant(sample((5, 16), np.int8).view(np.uint8), scale=0.01)
    inputs = [model.input((2, 16)), weights, -1]
    model.outputs = [model.op("FULLY_CONNECTED", inputs, None, table("FullyConnectedOptions"))]
    assert_agrees(model, [sample((2, 16))], [np.zeros((2, 16), np.float32)])


def test_weights_quantized_by_block():
    values = np.random.default_rng(0).integers(-8, 8, (6, 64))
    scales = (0.01 + np.abs(sample((6, 2))) / 10).astype(np.float16)
    model = Writer()
    weights = model.constant(values, "INT4")
    blocks = table(
        "BlockwiseQuantization", scales=model.constant(scales), zero_points=-1, block_size=32
    )
    model.graph.tensors[weights].quantization = table(
        "QuantizationParameters", details_type=2, details=blocks
    )
    options = table("FullyConnectedOptions")
    ids = np.array([5, 0, 5], np.int32)
    model.outputs = [
        model.op("FULLY_CONNECTED", [model.input((3, 64)), weights, -1], None, options),
        model.op("EMBEDDING_LOOKUP", [model.input((3,), np.int32), weights]),
    ]
    x = sample((3, 64))
    real = (values * scales.astype(np.float32).repeat(32, 1)).astype(np.float32)
    product, rows = run_twite(twite.load(bytes(model)), [x, ids])
    assert_close(product, x @ real.T)
    assert_close(rows, real[ids])


@pytest.mark.parametrize("dtype", [np.float32, np.int8, np.int16])
@pytest.mark.parametrize(("adj_x", "adj_y"), [(0, 0), (0, 1), (1, 0), (1, 1)])
def test_batch_matmul(dtype, adj_x, adj_y):
    left = (2, 1, 6, 4) if adj_x else (2, 1, 4, 6)
    right = (3, 5, 6) if adj_y else (3, 6, 5)
    model = Writer()
    inputs = [model.input(shape, dtype, **grid(dtype)) for shape in (left, right)]
    options = table("BatchMatMulOptions", adj_x=adj_x, adj_y=adj_y)
    result = model.tensor((), dtype, **grid(dtype, 8))
    model.outputs = [model.op("BATCH_MATMUL", inputs, result, options)]
    assert_agrees(model, [sample(left, dtype), sample(right, dtype, 1)])


@pytest.mark.parametrize("asymmetric", [False, True])
@pytest.mark.parametrize("weights", [(8, 5), (1, 8, 5), (2, 8, 5)])
def test_dynamic_range_batch_matmul(asymmetric, weights):
    layer = Layer("dynamic, one scale", (2, 3, 8), weights)
    layer.on_integers = weights[0] != 2
    options = table("BatchMatMulOptions", asymmetric_quantize_inputs=asymmetric)
    layer.finish("BATCH_MATMUL", [layer.x, layer.weights], options)


def check_image_operator(name, dtype, shape, options, *constants, steps=1):
    model = Writer()
    inputs = [model.input(shape, dtype, **grid(dtype)), *map(model.constant, constants)]
    model.outputs = [model.op(name, inputs, model.tensor((), dtype, **grid(dtype)), options)]
    assert_agrees(model, [sample(shape, dtype)], steps=steps)


@pytest.mark.parametrize(
    ("name", "dtype"),
    [(name, dtype) for name in ("AVERAGE_POOL_2D", "MAX_POOL_2D") for dtype in ACTIVATIONS]
    + [("L2_POOL_2D", np.float32)],
)
def test_pooling(name, dtype):
    for padding, strides, activation in [(SAME, (2, 3), 0), (VALID, (1, 2), RELU_N1_TO_1)]:
        fields = {"filter_height": 3, "filter_width": 4, "fused_activation_function": activation}
        options = window("Pool2DOptions", padding, strides, **fields)
        check_image_operator(name, dtype, (2, 8, 10, 5), options)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_averages_of_bytes_break_ties_as_in_litert(dtype):
    fields = {"filter_height": 2, "filter_width": 3, "fused_activation_function": RELU_N1_TO_1}
    options = window("Pool2DOptions", SAME, (1, 1), **fields)
    check_image_operator("AVERAGE_POOL_2D", dtype, (1, 8, 8, 19), options, steps=0)
    if dtype == np.uint8:  # Where signs differ, float32 may lose a tie next to 0.
        options = table("ResizeBilinearOptions")
        check_image_operator("RESIZE_BILINEAR", dtype, (1, 4, 4, 19), options, [8, 8], steps=0)


# Among them, sizes at which a sample falls on the border between two pixels.
SIZES = [((5, 4), (10, 8)), ((9, 7), (4, 1)), ((3, 14), (17, 46)), ((26, 2), (22, 82))]


@pytest.mark.parametrize("dtype", ACTIVATIONS[:3])
@pytest.mark.parametrize("mode", [{}, {"align_corners": True}, {"half_pixel_centers": True}])
def test_bilinear_resize(dtype, mode):
    for before, after in SIZES:
        options = table("ResizeBilinearOptions", **mode)
        check_image_operator("RESIZE_BILINEAR", dtype, (2, *before, 3), options, list(after))


@pytest.mark.parametrize("dtype", [np.float32, np.int8])
@pytest.mark.parametrize(("corners", "centers"), [(0, 0), (0, 1), (1, 0), (1, 1)])
def test_nearest_resize(dtype, corners, centers):
    options = table(
        "ResizeNearestNeighborOptions", align_corners=corners, half_pixel_centers=centers
    )
    for before, after in SIZES:
        check_image_operator(
            "RESIZE_NEAREST_NEIGHBOR", dtype, (2, *before, 3), options, list(after)
        )
