"""How the shell tool prepares photos, against Pillow."""

import io

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps

from builders import identity

BILINEAR = Image.Resampling.BILINEAR
ANY_SIZE = [1, "height", "width", 3]


def noise(width, height, mode="RGB"):
    shape = (height, width, len(mode))
    pixels = np.random.default_rng(width).integers(0, 256, shape, np.uint8)
    return Image.frombytes(mode, (width, height), pixels.tobytes())


def encode(image, kind="PNG", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def decode(data):
    return np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(data))).convert("RGB"))


PHOTO = noise(37, 23)
PIXELS = np.asarray(PHOTO)


@pytest.fixture
def feed(tmp_path, save, shell):
    """Gives a photo to a model that returns its input. The file's name tells nothing."""

    def run(photo, shape, dtype, *options, status=0):
        (tmp_path / "photo").write_bytes(photo if isinstance(photo, bytes) else encode(photo))
        model = save(identity(shape, dtype))
        return shell("run", model, "-i", "photo", "-o", "out", *options, status=status)

    return run


@pytest.fixture
def prepare(tmp_path, feed):
    """The tensor that reached the model."""

    def run(photo, shape=ANY_SIZE, dtype="uint8", *options):
        feed(photo, shape, dtype, *options)
        return np.load(tmp_path / "out/y.npy")

    return run


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "L", "P", "1"])
@pytest.mark.parametrize("kind", ["PNG", "BMP"])
def test_lossless_formats_decode_exactly(prepare, kind, mode):
    data = encode(noise(37, 23, "RGBA") if mode == "RGBA" else PHOTO.convert(mode), kind)
    assert_array_equal(prepare(data)[0], decode(data))


def test_a_16_bit_png_keeps_its_high_bytes(prepare):
    deep = np.random.default_rng(0).integers(0, 2**16, (5, 7), np.uint16)
    assert_array_equal(prepare(Image.fromarray(deep), [1, 5, 7])[0], deep >> 8)


# The JPEG standard leaves the rounding of the inverse DCT and of the colours to the decoder.
JPEG_LEVELS = 3


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
def test_jpeg_decodes_within_rounding(prepare, mode, progressive):
    data = encode(PHOTO.convert(mode), "JPEG", progressive=progressive, subsampling=0)
    assert_allclose(prepare(data)[0].astype(int), decode(data), rtol=0, atol=JPEG_LEVELS)


@pytest.mark.parametrize("orientation", range(10))
@pytest.mark.parametrize(("kind", "endian"), [("JPEG", "<"), ("JPEG", ">"), ("PNG", ">")])
def test_exif_orientation(prepare, kind, endian, orientation):
    exif = Image.Exif()
    exif.endian = endian
    exif.update({0x010F: "camera", 0x0112: orientation})
    data = encode(PHOTO, kind, exif=exif, subsampling=0)
    assert_allclose(prepare(data)[0].astype(int), decode(data), rtol=0, atol=JPEG_LEVELS)


def test_damaged_exif_is_passed_over(prepare):
    data = encode(PHOTO, "JPEG", exif=b"Exif\0\0MM\0*\xff\xff\xff\xff")
    assert_array_equal(prepare(data), prepare(encode(PHOTO, "JPEG")))


@pytest.mark.parametrize("name", ["Landscape_3", "Landscape_6", "Landscape_8", "Portrait_5"])
def test_published_exif_examples(prepare, shared, name):
    data = (shared / f"data/photos/exif/{name}.jpg").read_bytes()
    expected = Image.fromarray(decode(data)).resize((96, 64), BILINEAR)
    assert_allclose(
        prepare(data, [1, 64, 96, 3])[0].astype(int), expected, rtol=0, atol=JPEG_LEVELS
    )


SIZES = [
    ((640, 427), (224, 224)),
    ((427, 640), (224, 224)),
    ((37, 23), (100, 61)),
    ((37, 23), (37, 5)),
    ((37, 23), (5, 90)),
    ((37, 23), (90, 5)),
    ((1, 1), (8, 8)),
    ((300, 200), (1, 1)),
    ((2000, 3), (16, 16)),
    ((3, 2000), (16, 16)),
]


@pytest.mark.parametrize(("old", "new"), SIZES)
def test_stretching_and_cropping_match_pillow(prepare, old, new):
    photo = noise(*old)
    options = (ANY_SIZE, "uint8", "--size", "{}x{}".format(*new))
    assert_array_equal(prepare(photo, *options)[0], photo.resize(new, BILINEAR))
    assert_array_equal(
        prepare(photo, *options, "--fit", "crop")[0], ImageOps.fit(photo, new, BILINEAR)
    )


def test_crop_fraction(prepare):
    photo = noise(400, 256)
    result = prepare(photo, [1, 224, 224, 3], "uint8", "--crop-fraction", 0.875)
    assert_array_equal(result[0], photo.crop((88, 16, 312, 240)))


GREY = np.asarray(PHOTO.convert("L"))
PLANES = PIXELS.transpose(2, 0, 1)


@pytest.mark.parametrize(
    ("shape", "options", "expected"),
    [
        ([1, 3, 23, 37], "", PLANES[None]),
        (["n", 3, "h", "w"], "", PLANES[None]),
        (["n", 23, "w", 3], "", PIXELS[None]),
        ([3, "h", 37], "", PLANES),
        (["h", "w", 3], "--bgr", PIXELS[..., ::-1]),
        ([1, 1, 23, 37], "", GREY[None, None]),
        ([1, 23, 37, 1], "", GREY[None, ..., None]),
        (["n", 23, 37], "", GREY[None]),
        (["n", "a", "b", "c"], "--layout nchw", PLANES[None]),
        (["n", "a", "b", "c"], "--layout nhwc", PIXELS[None]),
    ],
)
def test_the_layout_comes_from_the_input(prepare, shape, options, expected):
    assert_array_equal(prepare(PHOTO, shape, "uint8", *options.split()), expected, strict=True)


@pytest.mark.parametrize("dtype", ["float16", "float32"])
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("", PIXELS / 255),
        ("--range -1,1", PIXELS / 127.5 - 1),
        ("--range 1,0", 1 - PIXELS / 255),
        ("--range 0,255 --bgr", PIXELS[..., ::-1]),
        ("--range 0,0.00001", PIXELS / 255e5),
        ("--mean 0.5 --std 0.25", (PIXELS / 255 - 0.5) / 0.25),
        ("--mean 127.5 --std 128", (PIXELS - 127.5) / 128),
        ("--bgr --mean 104,117,123", PIXELS[..., ::-1] - [104, 117, 123]),
        ("--normalize imagenet", (PIXELS / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]),
        ("--normalize caffe", PIXELS[..., ::-1] - [103.939, 116.779, 123.68]),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_normalization(prepare, options, expected, dtype):
    result = prepare(PHOTO, ANY_SIZE, dtype, *options.split())
    assert_array_equal(result[0], expected.astype(dtype), strict=True)


def test_it_says_what_it_did(feed):
    result = feed(noise(37, 23, "RGBA"), [1, 3, 8, 9], "float32", "--mean", "127.5", "--bgr")
    assert result.stdout.splitlines()[0] == (
        "x: float32 [1, 3, 8, 9] from a 37x23 PNG, alpha dropped, stretched to 9x8, BGR,"
        " range 0 to 255, mean 127.5"
    )


@pytest.mark.parametrize(
    ("shape", "dtype", "options", "message"),
    [
        ([1, 784], "float32", "", "3 or 4 axes"),
        ([4, 3, 8, 8], "float32", "", "several photos"),
        ([1, 5, 8, 8], "float32", "", "1 or 3 channels"),
        ([1, 3, 0, 8], "float32", "", "that size"),
        (["n", "a", "b", "c"], "float32", "", "--layout"),
        ([1, 3, 8, 8], "int64", "", "floats or uint8"),
        ([1, 3, 8, 8], "uint8", "--mean 1", "as they are"),
        ([1, 1, 8, 8], "float32", "--normalize imagenet", "grey"),
        ([1, 3, 8, 8], "float32", "--size 9", "--size"),
    ],
)
def test_an_input_that_no_photo_fits_is_refused(feed, shape, dtype, options, message):
    assert message in feed(PHOTO, shape, dtype, *options.split(), status=1).stderr


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "BMP"])
def test_a_truncated_photo_is_refused(feed, kind):
    data = encode(noise(64, 64), kind)
    for size in (10, 200, len(data) // 2, len(data) - 20):
        assert "cut short" in feed(data[:size], ANY_SIZE, "uint8", status=1).stderr


@pytest.mark.parametrize("kind", ["GIF", "TIFF", "WEBP"])
def test_other_formats_are_told_to_convert(feed, kind):
    assert "convert it" in feed(encode(PHOTO, kind), ANY_SIZE, "uint8", status=1).stderr


def test_an_enormous_photo_is_refused_before_it_is_decoded(feed):
    data = bytearray(encode(PHOTO, "BMP"))
    data[18:26] = (20000).to_bytes(4, "little") * 2
    assert "too large" in feed(bytes(data), ANY_SIZE, "uint8", status=1).stderr


def test_a_misspelt_input_gets_its_suggestion(tmp_path, save, shell):
    PHOTO.save(tmp_path / "a.png")
    model = save(identity(ANY_SIZE, name="image"))
    assert '"image"' in shell("run", model, "-i", "imgae=a.png", status=1).stderr


@pytest.mark.parametrize(
    ("photo", "name"),
    [
        ("bird.bmp", "chickadee"),
        ("burger.jpg", "cheeseburger"),
        ("cat_720p.jpg", "Egyptian cat"),
        ("dragonfly.bmp", "dragonfly"),
        ("parrot.jpg", "macaw"),
    ],
)
def test_squeezenet_names_the_photos(shared, shell, photo, name):
    data = shared / "data"
    result = shell(
        *("run", data / "models/onnx/squeezenet_f16.onnx", "-i", data / "photos" / photo),
        *("--normalize", "caffe", "--labels", data / "labels/imagenet_labels_1001.txt"),
    )
    lines = result.stdout.splitlines()
    assert len(lines) == 7
    assert name in lines[2]
