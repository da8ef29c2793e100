"""Non-maximum suppression and the custom operators.

LiteRT has a kernel for the detector's last step, and XNNPACK has MediaPipe's windows. The others
are compared with what MediaPipe's definitions give in NumPy.
"""

import struct

import numpy as np
import pytest
import twite
from ai_edge_litert.interpreter import OpResolverType
from flatbuffers import flexbuffers

from tflite_writer import BACKENDS, Writer, assert_agrees, assert_close, litert, run_twite, sample

BOXES = 60
DETECTOR = {
    "max_detections": 7,
    "max_classes_per_detection": 1,
    "nms_iou_threshold": 0.3,
    "nms_score_threshold": 0.0,
    "num_classes": 19,
    "y_scale": 10.0,
    "x_scale": 8.0,
    "h_scale": 5.0,
    "w_scale": 4.0,
}


def uniform(*shape):
    return np.random.default_rng(1).random(shape, np.float32)


def flex(**options):
    return bytes(flexbuffers.Dumps(options))


def detector(dtype, options):
    model = Writer()
    anchors = uniform(BOXES, 4) * np.float32([1, 1, 0.6, 0.6])
    inputs = [sample((1, BOXES, 6), dtype), uniform(1, BOXES, 20)]
    grids = [{}, {}, {}]
    if dtype == np.uint8:
        anchors, inputs[1] = (anchors * 255).astype(dtype), (inputs[1] * 255).astype(dtype)
        grids = [{"scale": 0.02, "zero": 120}, {"scale": 1 / 256}, {"scale": 1 / 255}]
    operands = [model.input(x.shape, dtype, **grid) for x, grid in zip(inputs, grids, strict=False)]
    operands.append(model.constant(anchors, **grids[2]))
    outputs = [model.tensor() for _ in range(4)]
    model.outputs = model.op("TFLite_Detection_PostProcess", operands, outputs, custom=options)
    return model, inputs


@pytest.mark.parametrize(
    ("dtype", "options"),
    [
        (np.uint8, {}),
        (np.uint8, {"use_regular_nms": True, "detections_per_class": 2}),
        (
            np.uint8,
            {"use_regular_nms": True, "nms_score_threshold": 253 / 256, "max_detections": 99},
        ),
        (np.float32, {"num_classes": 20}),
        (np.float32, {"max_classes_per_detection": 3}),
        (np.float32, {"use_regular_nms": True}),
    ],
)
def test_detection_post_process(dtype, options):
    assert_agrees(*detector(dtype, flex(**DETECTOR | options)))


def test_detections_end_in_zeros():
    """LiteRT leaves those places as they were."""
    model, inputs = detector(np.float32, flex(**DETECTOR | {"max_detections": 2 * BOXES}))
    *wanted, count = litert(bytes(model))(inputs)
    *lists, our_count = run_twite(twite.load(bytes(model)), inputs)
    found = int(count[0])
    assert 0 < our_count == found < BOXES
    for got, want in zip(lists, wanted, strict=True):
        assert_close(got[:, :found], want[:, :found])
        assert got.shape == want.shape
        assert not got[:, found:].any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (flex(**DETECTOR, soft_sigma=1.0), "option soft_sigma is not supported"),
        (flex(num_classes=19), "option max_detections is missing"),
        (flex(**DETECTOR | {"num_classes": "all"}), "option num_classes is not a number"),
        (flex(**DETECTOR | {"num_classes": 5}), "more scores than num_classes"),
        (flex(**DETECTOR | {"max_detections": -1}), "max_detections is -1"),
        (flex(**DETECTOR)[40:], "not a well-formed FlexBuffers map"),
        (b"\x01", "not a well-formed FlexBuffers map"),
    ],
    ids=range(7),
)
def test_bad_options_are_named(options, message):
    model, inputs = detector(np.float32, options)
    with pytest.raises(twite.Error, match=message):
        run_twite(twite.load(bytes(model)), inputs)


@pytest.mark.parametrize("sigma", [None, 0.0, 0.4])
@pytest.mark.parametrize(("most", "overlap"), [(5, 0.2), (2 * BOXES, 0.5), (5, 0.0)])
def test_non_max_suppression(sigma, most, overlap):
    model = Writer()
    inputs = [model.input((BOXES, 4)), model.input((BOXES,))]
    inputs += [model.constant(each) for each in (most, overlap, 0.3, sigma) if each is not None]
    types = [np.int32, np.int32] if sigma is None else [np.int32, np.float32, np.int32]
    name = "NON_MAX_SUPPRESSION_V4" if sigma is None else "NON_MAX_SUPPRESSION_V5"
    model.outputs = model.op(name, inputs, [model.tensor((), dtype) for dtype in types])
    assert_agrees(model, [uniform(BOXES, 4), uniform(BOXES)])


# ---- MediaPipe

SAME, VALID = 1, 2


@pytest.mark.parametrize(("padding", "size"), [(SAME, (1, 8, 12, 4)), (VALID, (1, 9, 14, 4))])
def test_a_transposed_convolution_with_a_bias(padding, size):
    model = Writer()
    kernel = (2, 3) if padding == SAME else (3, 5)
    inputs = [model.input((1, 4, 4 + 2 * (padding == SAME), 3))]
    inputs += [model.constant(sample((4, *kernel, 3))), model.constant(sample((4,)))]
    strides = (2, 2) if padding == SAME else (3, 2)
    options = struct.pack("3i", padding, *strides)
    y = model.op("Convolution2DTransposeBias", inputs, model.tensor(size), custom=options)
    model.outputs = [y]
    assert_agrees(model, [sample(model.graph.tensors[0].shape)], kernels=OpResolverType.AUTO)


def test_max_pooling_and_unpooling():
    model = Writer()
    options = struct.pack("10i", SAME, 3, 2, 3, 2, 0, 0, 0, 0, 0)
    x = sample((2, 4, 6, 5))
    pair = [model.tensor((2, 2, 2, 5)) for _ in range(2)]
    model.op("MaxPoolingWithArgmax2D", [model.input(x.shape)], pair, custom=options)
    model.outputs = [*pair, model.op("MaxUnpooling2D", pair, model.tensor(x.shape), custom=options)]
    windows = x.reshape(2, 2, 2, 2, 3, 5).transpose(0, 1, 3, 5, 2, 4).reshape(2, 2, 2, 5, 6)
    largest = windows.max(-1)
    spread = np.where(x == largest.repeat(2, 1).repeat(3, 2), x, 0)
    assert_gives(model, [x], [largest, windows.argmax(-1) + 0.1, spread])


def assert_gives(model, inputs, wanted):
    for backend in BACKENDS:
        outputs = run_twite(twite.load(bytes(model), backend=backend), inputs)
        for got, want in zip(outputs, wanted, strict=True):
            assert_close(got, want.astype(np.float32))


def bilinear(image, points):
    """At points (x, y), with zeros around the image."""
    rows, columns = (
        np.maximum(1 - abs(points[..., 1 - axis, None] - np.arange(image.shape[axis])), 0)
        for axis in range(2)
    )
    return np.einsum("...y,...x,yxc->...c", rows, columns, image)


def test_resampler():
    model = Writer()
    images, points = sample((2, 4, 5, 3)), uniform(2, 4, 5, 2) * 8 - 2
    inputs = [model.input(images.shape), model.input(points.shape)]
    model.outputs = [model.op("Resampler", inputs, custom=b"")]
    assert_gives(model, [images, points], [np.stack([*map(bilinear, images, points)])])


def test_a_crop_follows_landmarks_and_maps_points_back():
    height, width, subset = 4, 6, [1, 300, 5, 8, 2]
    landmarks, image, inner = uniform(1, 400, 3) * 9, sample((1, 8, 9, 2)), sample((1, 7, 3))
    model = Writer()
    size = {"output_height": height, "output_width": width}
    options = flex(
        left_rotation_idx=3,
        right_rotation_idx=4,
        target_rotation_radians=0.5,
        scale_x=1.5,
        scale_y=1.25,
        subset_idxs=subset,
        **size,
    )
    matrix = model.op("Landmarks2TransformMatrix", [model.input(landmarks.shape)], custom=options)
    model.outputs = [
        model.op(
            "TransformTensorBilinear", [model.input(image.shape), matrix], custom=flex(**size)
        ),
        model.op("TransformLandmarks", [model.input(inner.shape), matrix], custom=b""),
    ]

    # Points are complex numbers here, so that turning is a product.
    marks = landmarks[0, :, :2] @ [1, 1j]
    turn = np.exp(1j * (np.angle(marks[4] - marks[3]) - 0.5))
    upright = (marks[subset] / turn).view(float).reshape(-1, 2)
    centre = (upright.min(0) + upright.max(0)) / 2
    sides = np.ptp(upright, axis=0) * [1.5, 1.25]

    def in_image(points):
        turned = (centre + (points / [width, height] - 0.5) * sides) @ [1, 1j] * turn
        return np.stack([turned.real, turned.imag], -1)

    places = in_image(np.stack(np.meshgrid(range(width), range(height)), -1) + 0.5) - 0.5
    inside = ((places >= 0) & (places <= [8, 7])).all(-1, keepdims=True)
    assert 0 < inside.mean() < 1
    moved = np.concatenate([in_image(inner[..., :2]), inner[..., 2:]], -1)
    assert_gives(
        model, [landmarks, image, inner], [bilinear(image[0], places)[None] * inside, moved]
    )
