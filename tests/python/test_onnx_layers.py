"""The layers of vision models against ONNX Runtime, in old opsets and with sizes that change."""

import itertools
import re

import numpy as np
import pytest
import twite

from oracle import noise
from snippets import BACKENDS, assert_agrees, ints, parse

IMAGES = [(noise(shape),) for shape in [(1, 4, 7, 10), (2, 4, 12, 9), (1, 4, 8, 11)]]
WEIGHTS = {
    "w": noise((4, 2, 3, 2), 1),
    "a": noise(4, 2),
    "b": noise(4, 3),
    "v": noise(4, 4) ** 2 + 0.1,
    "slope": noise((4, 1, 1), 5),
}


def layer(body, opset, **more):
    weights = {name: array for name, array in WEIGHTS.items() if re.search(rf"\b{name}\b", body)}
    return parse(f"(float[n, 4, h, wide] x) => (y) {{ {body} }}", opset, **weights, **more)


@pytest.mark.parametrize(
    ("opset", "body"),
    [
        (7, "y = Conv<group = 2, dilations = [2, 3], pads = [0, 1, 2, 3]>(x, w, b)"),
        (7, 'y = Conv<group = 2, auto_pad = "VALID">(x, w)'),
        (7, "y = ConvTranspose<group = 2, strides = [2, 3], pads = [1, 0, 2, 1]>(x, w, b)"),
        (11, "y = ConvTranspose<strides = [2, 2], output_padding = [1, 0]>(x, w)"),
        (
            11,
            "y = ConvTranspose<dilations = [1, 2]>(x, w)",
        ),
        (7, "y = BatchNormalization<epsilon = 0.01, spatial = 1, momentum = 0.5>(x, a, b, a, v)"),
        (7, "y = InstanceNormalization(x, a, b)"),
        (21, "y = GroupNormalization<num_groups = 2>(x, a, b)"),
        (7, "y = LRN<size = 3, alpha = 0.5, beta = 0.6, bias = 2.0>(x)"),
        (7, "y = LpNormalization<axis = 1>(x)"),
        (7, "y = MeanVarianceNormalization<across_channels = 1>(x)"),
        (7, "y = MeanVarianceNormalization<normalize_variance = 0>(x)"),
        (7, "y = PRelu(x, slope)"),
        (7, "y = Clip<min = -0.5>(x)"),
        (7, "d = Dropout<ratio = 0.5>(x) y = Neg(d)"),
        (7, "y = Softmax(x)"),
        (11, "y = LogSoftmax<axis = -2>(x)"),
        (11, "y = Hardmax<axis = 2>(x)"),
        (13, "y = Softmax<axis = 1>(x)"),
        (7, "y = ReduceSum<axes = [3, 0], keepdims = 0>(x)"),
        (7, "y = ReduceLogSumExp<axes = [1]>(x)"),
        (7, "y = ArgMax<axis = 1>(x)"),
        (7, "y = GlobalLpPool<p = 3>(x)"),
        (
            7,
            "y = AveragePool<kernel_shape = [3, 3], pads = [1, 0, 2, 1], count_include_pad = 1>(x)",
        ),
        (10, "y = MaxPool<kernel_shape = [3, 2], strides = [2, 3], ceil_mode = 1>(x)"),
        (8, "m, y = MaxPool<kernel_shape = [2, 3], strides = [2, 2], pads = [1, 1, 1, 1]>(x)"),
        (8, "m, y = MaxPool<kernel_shape = [2, 3], storage_order = 1>(x)"),
        (7, 'y = Upsample<scales = [1.0, 1.0, 2.0, 3.0], mode = "nearest">(x)'),
        (7, 'y = Upsample<scales = [1.0, 1.0, 1.5, 2.0], mode = "linear">(x)'),
        (12, 'y = Einsum<equation = "nchw, ndhw -> ncd">(x, x)'),
        (12, 'y = Einsum<equation = "...hw, ...kw, ...hj">(x, x, x)'),
        (12, 'y = Einsum<equation = "nchw, c -> wn">(x, a)'),
        # Retired.
        (7, "y = Affine<alpha = 2.0, beta = -1.0>(x)"),
        (7, "y = Scale<scale = 3.0>(x)"),
        (7, "y = ImageScaler<scale = 0.5, bias = [1.0, 2.0, 3.0, 4.0]>(x)"),
        (7, "y = Crop<border = [1, 2, 3, 0]>(x)"),
        (7, "y = Crop<border = [1, 2, 0, 0], scale = [3, 5]>(x)"),
        (7, "y = ScaledTanh<alpha = 2.0, beta = 0.5>(x)"),
        (7, "y = ParametricSoftplus<alpha = 2.0, beta = 0.5>(x)"),
        (7, "y = ThresholdedRelu<alpha = 0.5>(x)"),
    ],
)
def test_one_import_serves_all_sizes(save, opset, body):
    path = save(layer(body, opset))
    assert_agrees(path, *IMAGES)
    assert twite.load(path).placement.steps  # Or nothing would be compiled before the first call.


@pytest.mark.parametrize("mode", ["SAME_UPPER", "SAME_LOWER"])
@pytest.mark.parametrize("strides", [[1, 1], [2, 2], [3, 2]])
@pytest.mark.parametrize(
    "call",
    [
        "Conv<{}, group = 2>(x, w)",
        "ConvTranspose<{}>(x, w)",
        "MaxPool<{}, kernel_shape = [3, 4]>(x)",
        "AveragePool<{}, kernel_shape = [4, 3]>(x)",
        "AveragePool<{}, kernel_shape = [4, 3], count_include_pad = 1>(x)",
    ],
)
def test_padding_that_follows_the_size(save, call, strides, mode):
    path = save(layer("y = " + call.format(f'auto_pad = "{mode}", strides = {strides}'), 11))
    assert_agrees(path, *IMAGES)
    assert twite.load(path).placement.steps


def test_conv_transpose_to_a_given_size(save):
    model = layer("y = ConvTranspose<strides = [2, 2], output_shape = [14, 19]>(x, w)", 11)
    assert_agrees(save(model), (noise((1, 4, 7, 10)),), (noise((2, 4, 8, 11)),))


FILTERS = [
    *(f'nearest_mode = "{way}"' for way in ("round_prefer_floor", "round_prefer_ceil")),
    *(f'nearest_mode = "{way}"' for way in ("floor", "ceil")),
    'mode = "linear"',
    'mode = "linear", antialias = 1',
    'mode = "cubic"',
    'mode = "cubic", cubic_coeff_a = -0.5, exclude_outside = 1',
]
COORDINATES = [
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
]


@pytest.mark.parametrize(("how", "coordinates"), list(itertools.product(FILTERS, COORDINATES)))
def test_resize(save, how, coordinates):
    call = f'y = Resize<{how}, coordinate_transformation_mode = "{coordinates}">'
    for scales in [(2, 3), (0.5, 1.25), (0.7, 1.3)]:
        model = layer(f'{call}(x, "", scales)', 19, scales=np.float32([1, 1, *scales]))
        assert_agrees(save(model), *IMAGES)
    body = f's = Shape<end = 2>(x) t = Concat<axis = 0>(s, size) {call}(x, "", "", t)'
    assert_agrees(save(layer(body, 19, size=ints(5, 13))), *IMAGES)


@pytest.mark.parametrize(
    ("opset", "call", "scales"),
    [
        (9, "Upsample(x, scales)", (1.5, 2.6)),
        (10, "Resize(x, scales)", (0.6, 2.5)),
        (10, 'Resize<mode = "linear">(x, scales)', (0.6, 2.5)),
        (
            11,
            'Resize<coordinate_transformation_mode = "tf_half_pixel_for_nn">(x, no, scales)',
            (3, 2),
        ),
    ],
)
def test_resize_in_old_opsets(save, opset, call, scales):
    model = layer(f"y = {call}", opset, scales=np.float32([1, 1, *scales]), no=np.float32([]))
    assert_agrees(save(model), *IMAGES)


@pytest.mark.parametrize("backend", BACKENDS)
def test_what_onnx_runtime_has_dropped(backend):
    def run(body, opset, x, **weights):
        model = parse(f"(float{list(x.shape)} x) => (y) {{ {body} }}", opset, **weights)
        return twite.load(model.SerializeToString(), backend=backend).run(x)["y"]

    x = noise((2, 4, 3))
    body = "s = Shape(x) y = ConstantFill<input_as_shape = 1, extra_shape = [5], value = 2.0>(s)"
    np.testing.assert_array_equal(run(body, 7, x), np.full((2, 4, 3, 5), 2, "f4"), strict=True)

    sliced = run("y = DynamicSlice(x, s, e, a)", 9, x, s=ints(1), e=ints(-1), a=ints(1))
    np.testing.assert_array_equal(sliced, x[:, 1:-1])

    # Opset 18 has a scale and a bias for each group.
    groups = x.reshape(2, 2, 6)
    normal = (groups - groups.mean(2, keepdims=True)) / np.sqrt(groups.var(2, keepdims=True) + 1e-5)
    s = np.float32([2, -3])
    result = run("y = GroupNormalization<num_groups = 2>(x, s, s)", 18, x, s=s)
    np.testing.assert_allclose(result, ((normal + 1) * s[:, None]).reshape(x.shape), atol=1e-5)


def test_batch_norm_for_each_pixel(save):
    model = parse(
        "(float[n, 4, 3] x) => (y) { y = BatchNormalization<spatial = 0>(x, a, a, a, v) }",
        7,
        a=noise((4, 3), 1),
        v=noise((4, 3), 2) ** 2 + 0.1,
    )
    assert_agrees(save(model), (noise((2, 4, 3)),))


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("y = Conv(x, w)", "channels are not those"),
        ("y = Conv<group = 2, kernel_shape = [3, 3]>(x, w)", "kernel_shape"),
        ("y = Conv<group = 2, strides = [0, 1]>(x, w)", "stride is below 1"),
        ('y = Conv<group = 2, auto_pad = "VALID", pads = [1, 1, 1, 1]>(x, w)', "both auto_pad"),
        ("y = MaxPool<kernel_shape = [2]>(x)", "does not fit the input"),
        ("y = InstanceNormalization(x, w, b)", "each channel"),
        ("y = Resize(x)", "either scales or sizes"),
        ('s = Neg(v) y = Resize(x, "", s)', "must be above 0"),
    ],
)
def test_a_node_that_breaks_the_specification_is_named(body, words):
    with pytest.raises(twite.InvalidModelError, match=f'node "y" .*{words}'):
        twite.load(layer(body, 19).SerializeToString())


def test_batch_norm_that_is_not_spatial_applies_lists_by_channel(save):
    square = {"x": noise((1, 4, 4, 4))}
    outputs = [
        twite.load(save(layer(f"y = BatchNormalization<spatial = {flag}>(x, a, b, b, v)", 7))).run(
            square
        )["y"]
        for flag in (0, 1)
    ]
    np.testing.assert_array_equal(*outputs)


def test_pads_that_repeat_auto_pad(save):
    pool = 'y = MaxPool<kernel_shape = [3, 3], auto_pad = "SAME_UPPER", pads = [1, 1, {}, 1]>(x)'
    assert_agrees(save(layer(pool.format(1), 13)), *IMAGES)
    with pytest.raises(twite.InvalidModelError, match="both auto_pad and pads, and they differ"):
        twite.load(save(layer(pool.format(2), 13)))


def test_depthwise_with_a_multiplier_runs_as_depthwise(save):
    path = save(layer("y = Conv<group = 4>(x, twice)", 13, twice=noise((8, 1, 3, 3))))
    assert_agrees(path, *IMAGES)
    assert any(step.kernel.startswith("depthwise") for step in twite.load(path).placement.steps)
