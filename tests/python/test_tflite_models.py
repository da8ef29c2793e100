"""Published .tflite files, beside LiteRT."""

import gzip
import wave

import numpy as np
import pytest
import twite
from ai_edge_litert.interpreter import OpResolverType
from PIL import Image

from tflite_writer import assert_close, litert, run_twite, sample


@pytest.fixture
def published(shared):
    return lambda name: shared / f"data/models/tflite/{name}.tflite"


def pixels(shared, name, spec):
    """A photo for this input: bytes as they are, and floats from -1 to 1."""
    _, height, width, _ = spec.shape
    image = Image.open(shared / "data/photos" / name).convert("RGB")
    array = np.asarray(image.resize((width, height), Image.Resampling.BILINEAR))[None]
    if spec.dtype == np.float32:
        return array.astype(np.float32) / np.float32(127.5) - 1
    return array if spec.dtype == np.uint8 else (array ^ 128).view(np.int8)


def photos(*names):
    return lambda shared, spec: [pixels(shared, name, spec) for name in names]


def raw_photos(*names):
    """As floats from 0 to 255."""
    return lambda shared, spec: [(pixels(shared, name, spec) + 1) * 127.5 for name in names]


def seeded(shared, spec):
    shape = [size if isinstance(size, int) else 1 for size in spec.shape]
    return [sample(shape, spec.dtype, seed) for seed in range(3)]


def words(shared, spec):
    return [np.abs(ids) * 70 for ids in seeded(shared, spec)]


def on_grid(real, spec):
    if spec.dtype == np.int8:
        grid = spec.quantization
        real = np.clip(np.rint(real / grid.scales[0]) + grid.zero_points[0], -128, 127)
    return real.astype(spec.dtype)


def speech(shared, count):
    with wave.open(str(shared / "data/audio/yes_1000ms.wav")) as sound:
        return np.frombuffer(sound.readframes(count), np.int16) / np.float32(32768)


def spectra(shared, spec):
    return on_grid(np.abs(np.fft.rfft(speech(shared, 30 * 512).reshape(30, 1, 1, 512))), spec)


def digits(shared, spec):
    with gzip.open(shared / "data/mnist/t10k-images-idx3-ubyte.gz") as file:
        images = np.frombuffer(file.read(16 + 20 * 784)[16:], np.uint8).reshape(20, 1, 28, 28)
    return on_grid(images / 255, spec)


ANIMALS = ("parrot.jpg", "cats_and_dogs.jpg", "owl.jpg")
FACES = photos("face.jpg", "grace_hopper.bmp")

# Each file, and what makes the inputs of its calls.
MODELS = {
    "micro_dtln_int8": spectra,
    "micro_mnist_lstm_f32": digits,
    "micro_mnist_lstm_int8": digits,
    "micro_speech_int8": seeded,
    "mlperf_kws_dynrange": seeded,
    "mlperf_resnet8_f32": raw_photos(*ANIMALS),
    "mlperf_resnet8_int8": photos(*ANIMALS),
    "mobilenet_v1_0.25_128_uint8": photos(*ANIMALS),
    "mobilenet_v1_0.25_224_f32": photos("parrot.jpg"),
    "mobilenet_v2_1.0_224_int8": photos("parrot.jpg"),
    "mp_face_detection_full_sparse_f16": photos("face.jpg"),
    "mp_face_detection_short_f16": FACES,
    "mp_selfie_segmentation_f16": photos("face.jpg"),
    "ssd_mobilenet_v1_coco_uint8": photos("cats_and_dogs.jpg", "pets.jpg"),
    "text_movie_review_f32": words,
    "yamnet_audio": lambda shared, spec: [speech(shared, spec.shape[0])],
}


def assert_within_spread(got, reference, default):
    """LiteRT's two sets of kernels disagree, and Twite may be three times as far off."""
    assert (got.dtype, got.shape) == (reference.dtype, reference.shape)
    assert reference.any()
    if got.dtype.kind == "f":
        slack = 1e-4 * np.abs(reference).max()
    else:
        slack = 1 if got.itemsize == 1 and got[0].size <= 16 else 0.02
    ours, theirs = (np.abs(each.astype(np.float64) - reference) for each in (got, default))
    for statistic in (np.mean, np.median):
        assert statistic(ours) <= 3 * statistic(theirs) + slack


@pytest.mark.parametrize("name", MODELS)
def test_agrees_with_litert(shared, published, name):
    content = published(name).read_bytes()
    model = twite.load(published(name), threads=2)
    calls = [[array] for array in MODELS[name](shared, model.inputs[0])]
    state = model.new_state()
    # Only XNNPACK has the segmenter's custom operator.
    has_reference = name != "mp_selfie_segmentation_f16"
    runners = (
        lambda inputs: run_twite(model, inputs, state=state),
        litert(content, OpResolverType.BUILTIN_REF if has_reference else OpResolverType.AUTO),
        litert(content, OpResolverType.AUTO),
    )
    # For each runner and each output, the results of all calls.
    results = [map(np.stack, zip(*map(run, calls), strict=True)) for run in runners]
    for got, reference, default in zip(*results, strict=True):
        assert_within_spread(got, reference, default)


def test_person_detector_tells_its_pictures_apart(shared, published):
    model = twite.load(published("micro_person_detect_int8"))
    for name, answer in [("no_person", 0), ("person", 1)]:
        # The files hold the input's own bytes.
        image = np.asarray(Image.open(shared / f"data/person_detect/{name}.bmp"))
        (scores,) = run_twite(model, [image.view(np.int8).reshape(1, 96, 96, 1)])
        assert scores.argmax() == answer


def test_a_static_input_may_be_resized(shared, published):
    path = published("mobilenet_v1_0.25_224_f32")
    model = twite.load(path)
    both = np.concatenate(photos("parrot.jpg", "owl.jpg")(shared, model.inputs[0]))
    (expected,) = litert(path.read_bytes(), OpResolverType.AUTO)([both])
    assert_close(run_twite(model, [both])[0], expected, tolerance=1e-4)


@pytest.mark.parametrize(
    ("photo", "animals"),
    [("cats_and_dogs.jpg", {"cat"}), ("pets.jpg", {"dog"}), ("bird.bmp", {"bird"})],
)
def test_ssd_finds_the_animals(shared, published, photo, animals):
    model = twite.load(published("ssd_mobilenet_v1_coco_uint8"), threads=2)
    image = [pixels(shared, photo, model.inputs[0])]
    _, classes, scores, _ = run_twite(model, image)
    assert {model.outputs[1].labels[int(each)] for each in classes[scores > 0.6]} == animals


def test_a_flex_operator_is_refused_by_name(published):
    with pytest.raises(twite.UnsupportedError, match=r"FlexMultinomial \(1 node\).*SELECT_TF_OPS"):
        twite.load(published("rl_planestrike_tf_agents"))


@pytest.mark.parametrize(
    ("name", "rate"), [("mlperf_resnet8_f32", 1e-4), ("text_movie_review_f32", 1e-2)]
)
def test_a_float_file_fine_tunes(shared, published, name, rate):
    model = twite.load(published(name))
    x = np.concatenate(MODELS[name](shared, model.inputs[0]))
    (before,) = run_twite(model, [x])
    labels = before.argsort(-1)[:, -2]
    with twite.Trainer(model, optimizer=twite.Adam(rate), threads=1) as trainer:
        sizes = [np.prod(spec.shape) for spec in trainer.trainable]
        assert sum(sizes) > 0.99 * model.info.parameter_count
        losses = [trainer.step(x, labels) for _ in range(12)]
    assert losses[-1] < 0.9 * losses[0]


@pytest.mark.parametrize(
    "name", ["micro_speech_int8", "mp_two_signatures_toy", "mlperf_kws_dynrange"]
)
def test_damaged_files_load_or_are_refused(published, name):
    content = published(name).read_bytes()
    random = np.random.default_rng(0)
    for length in random.integers(8, len(content) - 64, 20):
        with pytest.raises(twite.InvalidModelError, match="truncated"):
            twite.load(content[:length])
    refused = 0
    for _ in range(60):
        damaged = np.frombuffer(content, np.uint8).copy()
        damaged[random.integers(-2000, 300, 3)] = random.integers(0, 256, 3)
        try:
            twite.inspect(damaged.tobytes())
        except (twite.InvalidModelError, twite.UnsupportedError, twite.LimitExceededError):
            refused += 1
    assert refused > 20
