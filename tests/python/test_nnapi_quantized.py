"""Quantized operators and published models on the test double of NNAPI, beside LiteRT."""

import numpy as np
import pytest
import twite
from ai_edge_litert.interpreter import OpResolverType

from nnapi_double import operations, reasons
from test_tflite_layers import RELU6, SAME, WINDOWS, Layer, grid, window
from test_tflite_models import MODELS, assert_within_spread, pixels
from tflite_writer import Writer, assert_close, litert, run_twite, sample, table

BYTES = [np.uint8, np.int8]


def check(double, writer, inputs, least, expected):
    """It is right at every level, and from `least` on runs whole on a device with no floats."""
    content = bytes(writer)
    (want,) = litert(content)(inputs)
    for level in (1, 2, 3, 4):
        double.offer(level=level, lacks=["floats"])
        model = twite.load(content, backend="nnapi", threads=1)
        assert_close(run_twite(model, inputs)[0], want, steps=1)
        assert bool(reasons(model)) == (level < least), f"at level {level}:\n{model.placement}"
        if level >= least:
            assert expected in operations(model)
            signed = level >= 4 and want.dtype == np.int8
            assert model.placement.steps[-1].precision == ("int8" if signed else "uint8")


def check_layer(double, layer, name, inputs, options, least, expected):
    result = layer.model.tensor((), layer.dtype, **grid(layer.dtype, 4))
    layer.model.outputs = [layer.model.op(name, inputs, result, options)]
    least = max(least, 3 if layer.dtype == np.int8 else 1)  # For the scale of each channel.
    check(double, layer.model, [sample(layer.shape, layer.dtype)], least, expected)


@pytest.mark.parametrize("arithmetic", ["uint8", "int8"])
def test_products(double, arithmetic):
    for padding, strides, fields in WINDOWS:
        least = 3 if any("dilation" in name for name in fields) else 1
        layer = Layer(arithmetic, (2, 8, 9, 6), (5, 3, 2, 6))
        options = window("Conv2DOptions", padding, strides, **fields)
        inputs = [layer.x, layer.weights, layer.bias]
        check_layer(double, layer, "CONV_2D", inputs, options, least, "CONV_2D")

        name = "DEPTHWISE_CONV_2D"
        layer = Layer(arithmetic, (2, 8, 9, 4), (1, 3, 2, 12), axis=3)
        options = window("DepthwiseConv2DOptions", padding, strides, depth_multiplier=3, **fields)
        check_layer(double, layer, name, [layer.x, layer.weights, layer.bias], options, least, name)

    layer = Layer(arithmetic, (2, 4, 5, 3), (4, 3, 2, 3))
    inputs = [layer.model.constant([2, 8, 14, 4]), layer.weights, layer.x, layer.bias]
    options = window("TransposeConvOptions", SAME, (2, 3), fused_activation_function=RELU6)
    check_layer(double, layer, "TRANSPOSE_CONV", inputs, options, 3, "TRANSPOSE_CONV_2D")

    layer = Layer(arithmetic, (3, 24), (5, 24))
    inputs = [layer.x, layer.weights, layer.bias]
    expected = "CONV_2D" if arithmetic == "int8" else "FULLY_CONNECTED"
    check_layer(
        double, layer, "FULLY_CONNECTED", inputs, table("FullyConnectedOptions"), 1, expected
    )


def layers(dtype):
    """TFLite's name, more inputs, options, the result's grid, the least level, NNAPI's name."""
    same, other = grid(dtype), grid(dtype, 3)
    lowest = np.iinfo(dtype).min
    unit = {"scale": 1 / 256, "zero": lowest}
    pool = window("Pool2DOptions", SAME, (2, 1), filter_height=3, filter_width=2)
    clamped_pool = window("Pool2DOptions", SAME, (1, 1), filter_height=2, filter_width=2)
    clamped_pool.fusedActivationFunction = RELU6
    return [
        ("ADD", ["bytes"], table("AddOptions", fused_activation_function=RELU6), other, 1, "ADD"),
        ("SUB", ["bytes"], table("SubOptions"), other, 3, "SUB"),
        ("MUL", ["bytes"], table("MulOptions"), other, 1, "MUL"),
        ("QUANTIZE", [], None, other, 1, "ADD"),
        ("LOGISTIC", [], None, unit, 1, "LOGISTIC"),
        ("TANH", [], None, {"scale": 1 / 128, "zero": lowest + 128}, 3, "TANH"),
        ("HARD_SWISH", [], None, other, 4, "HARD_SWISH"),
        ("SOFTMAX", [], table("SoftmaxOptions", beta=1.0), unit, 1, "SOFTMAX"),
        ("MAX_POOL_2D", [], pool, same, 1, "MAX_POOL_2D"),
        ("AVERAGE_POOL_2D", [], pool, same, 1, "AVERAGE_POOL_2D"),
        ("AVERAGE_POOL_2D", [], clamped_pool, same, 1, "AVERAGE_POOL_2D"),
        ("MEAN", [[1, 2]], table("ReducerOptions"), grid(dtype, 0.5), 1, "DEPTHWISE_CONV_2D"),
        ("PAD", [[[0, 0], [1, 2], [0, 1], [0, 0]]], None, same, 3, "PAD_V2"),
        ("TRANSPOSE", [[0, 2, 3, 1]], None, same, 2, "TRANSPOSE"),
        ("RESIZE_BILINEAR", [[10, 8]], table("ResizeBilinearOptions"), same, 3, "RESIZE_BILINEAR"),
    ]


@pytest.mark.parametrize("dtype", BYTES)
def test_layers(double, dtype):
    shape = (2, 5, 6, 4)
    for name, more, options, result, least, expected in layers(dtype):
        writer = Writer()
        inputs = [writer.input(shape, dtype, **grid(dtype))]
        for each in more:
            constant = sample((4,), dtype, 1) if each == "bytes" else each
            inputs.append(writer.constant(constant, **(grid(dtype, 1) if each == "bytes" else {})))
        writer.outputs = [writer.op(name, inputs, writer.tensor((), dtype, **result), options)]
        check(double, writer, [sample(shape, dtype)], least, expected)


@pytest.mark.parametrize("dtype", BYTES)
@pytest.mark.parametrize("level", [3, 4])
def test_what_nnapi_lacks_on_bytes_is_computed_in_floats(double, dtype, level):
    writer = Writer()
    x = writer.input((3, 50), dtype, **grid(dtype))
    slopes = writer.constant(sample((50,), dtype, 1), **grid(dtype, 1))
    writer.outputs = [writer.op("DIV", [slopes, x], writer.tensor((), dtype, **grid(dtype, 3)))]
    inputs = [sample((3, 50), dtype)]
    inputs[0][inputs[0] == grid(dtype)["zero"]] = 1
    double.offer(level=level)
    model = twite.load(bytes(writer), backend="nnapi", strict=True)
    (want,) = run_twite(twite.load(bytes(writer), backend="reference"), inputs)
    assert_close(run_twite(model, inputs)[0], want, steps=1)
    assert operations(model) == {"DEQUANTIZE", "DIV", "QUANTIZE"}


@pytest.mark.parametrize(
    ("name", "level"),
    [
        ("mlperf_resnet8_f32", 1),
        ("mlperf_resnet8_int8", 3),
        ("mobilenet_v1_0.25_128_uint8", 1),
        ("mobilenet_v1_0.25_224_f32", 1),
        ("mobilenet_v2_1.0_224_int8", 4),
        ("mp_face_detection_short_f16", 2),
    ],
)
def test_a_published_model_runs_whole(double, shared, name, level):
    content = (shared / f"data/models/tflite/{name}.tflite").read_bytes()
    double.offer(level=level, lacks=["floats"] * name.endswith("int8"))
    model = twite.load(content, backend="nnapi", strict=True)
    calls = [[array] for array in MODELS[name](shared, model.inputs[0])[:3]]
    runners = (
        lambda inputs: run_twite(model, inputs),
        litert(content),
        litert(content, OpResolverType.AUTO),
    )
    results = [map(np.stack, zip(*map(run, calls), strict=True)) for run in runners]
    for got, reference, default in zip(*results, strict=True):
        assert_within_spread(got, reference, default)
    assert double.log() == ["compile for npu"] + ["compute on npu"] * len(calls)


def test_a_detector_runs_up_to_its_post_processing(double, shared):
    double.offer(level=3, lacks=["floats"])
    path = shared / "data/models/tflite/ssd_mobilenet_v1_coco_uint8.tflite"
    model = twite.load(path, backend="nnapi")
    _, classes, scores, _ = run_twite(model, [pixels(shared, "pets.jpg", model.inputs[0])])
    assert {model.outputs[1].labels[int(each)] for each in classes[scores > 0.6]} == {"dog"}
    assert {step.backend for step in model.placement.steps if step.op == "conv"} == {"nnapi"}
    assert double.log() == ["compile for npu", "compute on npu"]
