"""The C interface's pictures to tensors, against Pillow and the YUV standards."""

import ctypes
import itertools
import re
import sys
import zlib
from ctypes import byref, c_double, c_size_t, c_void_p
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps

BILINEAR = Image.Resampling.BILINEAR
FORMATS = ["RGB", "BGR", "RGBA", "BGRA", "L"]
FITS = ["stretch", "crop", "letterbox"]
CHANNELS = ["RGB", "BGR", "L"]
DTYPES = {"float32": 1, "float16": 2, "float64": 4, "uint8": 6}
ORIENTATIONS = list(itertools.product([0, 90, 180, 270], [False, True]))


class Twite:
    """One picture and one converter at a time, through ctypes."""

    def __init__(self, path):
        self.library = ctypes.CDLL(path)
        self.library.twite_last_error.restype = ctypes.c_char_p
        self.pixels, self.converter = c_void_p(), c_void_p()
        self.call("pixels_create", byref(self.pixels))

    def call(self, name, *arguments):
        status = getattr(self.library, "twite_" + name)(*arguments)
        assert status == 0, self.library.twite_last_error()

    def set(self, option, *values):
        self.call("image_converter_set_" + option, self.converter, *values)

    def packed(self, image, layout="RGB"):
        width, height = image.size
        rows = np.frombuffer(image.tobytes("raw", layout), np.uint8).reshape(height, -1)
        self.memory = np.pad(rows, [(0, 0), (0, 5)]).tobytes()[:-5]
        sizes = c_size_t(len(self.memory)), c_size_t(rows.shape[1] + 5)
        arguments = FORMATS.index(layout), width, height, self.memory, *sizes
        self.call("pixels_set_packed", self.pixels, *arguments)

    def yuv(self, encoding, *planes):
        """The planes are NumPy's views, with their strides."""
        self.memory = planes
        ends = [np.dot(np.subtract(plane.shape, 1), plane.strides) + 1 for plane in planes]
        self.call(
            "pixels_set_yuv420",
            *(self.pixels, encoding, *planes[0].shape[::-1]),
            (c_void_p * 3)(*[plane.ctypes.data for plane in planes]),
            (c_size_t * 3)(*ends),
            *[(c_size_t * 3)(*[plane.strides[axis] for plane in planes]) for axis in (0, 1)],
        )

    def view(self, degrees=0, mirrored=False, crop=None):
        self.call("pixels_set_orientation", self.pixels, degrees, mirrored)
        if crop:
            self.call("pixels_set_crop", self.pixels, *crop)

    def prepare(self, size, fit="stretch", channels="RGB", dtype="uint8", nchw=False, padding=0):
        self.library.twite_image_converter_destroy(self.converter)
        self.call("image_converter_create", *size, byref(self.converter))
        self.set("fit", FITS.index(fit))
        self.set("channels", CHANNELS.index(channels))
        self.set("layout", 0 if nchw else 1)
        self.set("dtype", DTYPES[dtype])
        self.set("padding", padding)
        shape = (len(channels), *size[::-1]) if nchw else (*size[::-1], len(channels))
        self.tensor = np.empty(shape, dtype)
        return self

    def convert(self):
        self.tensor.fill(77)
        memory = c_void_p(self.tensor.ctypes.data), c_size_t(self.tensor.nbytes)
        self.call("image_converter_convert", self.converter, self.pixels, *memory)
        return self.tensor


@pytest.fixture(scope="module")
def twite(cli):
    name = "libtwite.dylib" if sys.platform == "darwin" else "libtwite.so"
    return Twite(cli.parents[1] / "lib" / name)


def noise(width, height, mode="RGB"):
    pixels = np.random.default_rng(width).integers(0, 256, (height, width, len(mode)), np.uint8)
    return Image.frombytes(mode, (width, height), pixels.tobytes())


def pillow(image, size, fit, channels="RGB", degrees=0, mirrored=False, crop=None, padding=0):
    mode = "L" if channels == "L" else "RGB"
    image = image.crop(crop).convert("RGB").rotate(-degrees, expand=True).convert(mode)
    image = ImageOps.mirror(image) if mirrored else image
    if fit == "letterbox":
        image = ImageOps.pad(image, size, BILINEAR, color=f"#{padding:06x}")
    else:
        image = (
            ImageOps.fit(image, size, BILINEAR) if fit == "crop" else image.resize(size, BILINEAR)
        )
    return np.atleast_3d(image)[..., :: -1 if channels == "BGR" else 1]


@pytest.mark.parametrize("fit", FITS)
@pytest.mark.parametrize(("old", "new"), [((640, 480), (224, 224)), ((1280, 720), (320, 256))])
def test_a_camera_sized_picture_is_pillows_in_each_orientation(twite, old, new, fit):
    image = noise(*old)
    twite.packed(image)
    twite.prepare(new, fit)
    for degrees, mirrored in ORIENTATIONS:
        twite.view(degrees, mirrored)
        assert_array_equal(twite.convert(), pillow(image, new, fit, "RGB", degrees, mirrored))


def test_random_settings_are_pillows(twite):
    random = np.random.default_rng(0)

    def pick(choices):
        return choices[random.integers(len(choices))]

    compared = 0
    for _ in range(2000):
        width, height, *size = (int(random.integers(1, pick([4, 30, 120]))) for _ in range(4))
        layout, fit, channels, nchw = pick(FORMATS), pick(FITS), pick(CHANNELS), pick([False, True])
        left, top = int(random.integers(width)), int(random.integers(height))
        corner = int(random.integers(left, width)) + 1, int(random.integers(top, height)) + 1
        view = (*pick(ORIENTATIONS), pick([None, (left, top, *corner)]))
        padding = int(random.integers(2**24)) if fit == "letterbox" else 0
        image = noise(width, height, layout.replace("BGR", "RGB"))

        twite.packed(image, layout)
        twite.view(*view)
        result = twite.prepare(size, fit, channels, nchw=nchw, padding=padding).convert()
        upright = image.crop(view[2]).rotate(view[0], expand=True)
        if fit == "letterbox" and 0 in ImageOps.contain(upright, tuple(size)).size:
            continue  # Pillow loses a picture that is this thin, and Twite keeps one line of it.
        expected = pillow(image, tuple(size), fit, channels, *view, padding)
        case = f"{image.size} {layout} {view} to {size} {fit} {channels}"
        assert_array_equal(result.transpose(1, 2, 0) if nchw else result, expected, case)
        compared += 1
    assert compared > 1800


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_normalization(twite, dtype):
    image = noise(37, 23)
    levels = np.asarray(image)[..., ::-1].astype(float)
    twite.packed(image)
    twite.prepare(image.size, channels="BGR", dtype=dtype)
    assert_array_equal(twite.convert(), (levels / 255).astype(dtype))

    def normalize(mean, deviation):
        doubles = c_double * len(mean)
        twite.set("normalization", doubles(*mean), doubles(*deviation), c_size_t(len(mean)))
        return twite.convert()

    mean, deviation = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
    expected = (levels / 255 - mean) / deviation
    assert_array_equal(normalize(mean, deviation), expected.astype(dtype))
    assert_array_equal(normalize([127.5], [128]), ((levels - 127.5) / 128).astype(dtype))
    twite.set("range", c_double(255), c_double(0))
    assert_array_equal(normalize([0], [1]), (255 - levels).astype(dtype))


def by_the_standard(encoding, y, u, v):
    """Inverts the encoding that ITU-R BT.601 and BT.709 define."""
    red, blue = (0.299, 0.114) if encoding < 2 else (0.2126, 0.0722)
    luma = np.array([red, 1 - red - blue, blue])
    matrix = np.stack(
        [luma, ([0, 0, 1] - luma) / (2 - 2 * blue), ([1, 0, 0] - luma) / (2 - 2 * red)]
    )
    scale, black = ([219, 224, 224], 16) if encoding % 2 else ([255, 255, 255], 0)
    u, v = (plane.repeat(2, 0).repeat(2, 1)[: y.shape[0], : y.shape[1]] for plane in (u, v))
    coded = (np.stack([y, u, v], -1).astype(float) - [black, 128, 128]) / scale
    return np.clip(coded @ np.linalg.inv(matrix).T * 255, 0, 255)


@pytest.mark.parametrize("encoding", range(4))
def test_every_colour_is_within_rounding_of_the_standard(twite, encoding):
    u, v = np.indices((256, 256), np.uint8)
    y = np.asarray(noise(512, 512, "L")).copy()
    y[::2, ::2], y[1::2, 1::2] = 0, 255
    twite.yuv(encoding, y, u, v)
    result = twite.prepare((512, 512)).convert()
    assert_allclose(result, by_the_standard(encoding, y, u, v), rtol=0, atol=0.5 + 3 / 128)


def test_a_frame_of_pillows_ycbcr_is_within_one_level(twite):
    frame = noise(64, 48).resize((128, 96), Image.Resampling.NEAREST).convert("YCbCr")
    y, u, v = np.asarray(frame).transpose(2, 0, 1)
    twite.yuv(0, y, u[::2, ::2], v[::2, ::2])
    result = twite.prepare(frame.size).convert()
    assert_allclose(result.astype(int), frame.convert("RGB"), rtol=0, atol=1)


@pytest.mark.parametrize("interleaved", [False, True])
@pytest.mark.parametrize("size", [(64, 48), (37, 23), (1, 1)])
def test_a_frame_is_cropped_turned_and_resized_as_its_rgb_is(twite, size, interleaved):
    width, height = size
    y = np.asarray(noise(width + 9, height, "L"))[:, :width]
    colours = np.asarray(noise(width, (height + 1) // 2, "LA"))[:, : (width + 1) // 2]
    v, u = (plane if interleaved else plane.copy() for plane in colours.transpose(2, 0, 1))
    twite.yuv(0, y, u, v)
    rgb = twite.prepare(size).convert()
    assert_allclose(rgb, by_the_standard(0, y, u, v), rtol=0, atol=0.5 + 3 / 128)

    crops = [None, (3, 5, 30, 22), (4, 2, 31, 21), (7, 7, 8, 8)] if width > 1 else [None]
    for crop, turn, fit, channels in itertools.product(crops, ORIENTATIONS, FITS, CHANNELS):
        twite.view(*turn, crop)
        expected = pillow(Image.fromarray(rgb), (15, 12), fit, channels, *turn, crop)
        assert_array_equal(twite.prepare((15, 12), fit, channels).convert(), expected)


@pytest.mark.parametrize("fit", FITS)
@pytest.mark.parametrize(("degrees", "mirrored"), ORIENTATIONS)
def test_a_point_maps_back_to_where_it_came_from(twite, fit, degrees, mirrored):
    image = Image.new("L", (200, 120))
    image.paste(255, (110, 36, 130, 50))
    twite.packed(image, "L")
    twite.view(degrees, mirrored, (30, 10, 190, 110))
    light = twite.prepare((64, 56), fit, "L").convert()[..., 0]
    y, x = ((axis + 0.5) * light for axis in np.indices(light.shape))
    point = np.float32([x.sum(), y.sum()] / light.sum())
    memory = c_void_p(point.ctypes.data), c_size_t(1)
    twite.call("image_converter_map_points", twite.converter, twite.pixels, *memory)
    assert_allclose(point, [120, 43], rtol=0, atol=0.1)


def test_the_checksums_that_the_cpp_tests_expect_on_each_processor_are_pillows():
    source = (Path(__file__).parents[1] / "cpp/image/converter_test.cpp").read_text()
    cases = re.findall(r"\{(\d+), (\d+), (\d+), (\d+), (\d+), ImageFit::k(\w+), (0x\w+)\}", source)
    assert len(cases) >= 6
    for *numbers, fit, checksum in cases:
        width, height, *size, degrees = map(int, numbers)
        levels = (np.arange(width * height * 3, dtype=np.uint32) ** 2 * np.uint32(2654435761)) >> 24
        image = Image.frombytes("RGB", (width, height), levels.astype(np.uint8).tobytes())
        fit = fit.lower().removeprefix("center")
        assert (
            hex(zlib.adler32(pillow(image, tuple(size), fit, "RGB", degrees).tobytes())) == checksum
        )
