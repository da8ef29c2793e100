"""The shell tool on TFLite files: what it takes from their metadata, and what it assumes."""

import json
import re
import wave

import numpy as np
import pytest
from PIL import Image

from builders import identity, make_model, node, value
from tflite_writer import Writer


@pytest.fixture(scope="module")
def data(shared):
    return shared / "data"


@pytest.fixture
def run(shell, data):
    def run_published(model, path, *options):
        model = data / f"models/tflite/{model}.tflite"
        return shell("run", model, "-i", data / path, *options).stdout

    return run_published


def best(printed):
    """The score and the label of the first class."""
    score, label = re.search(r"^  (\S+) +class \d+ +(.*)", printed, re.MULTILINE).groups()
    return float(score), label


def write_wav(path, samples, rate, width=2):
    """`samples` is [frames, channels], from -1 to 1."""
    integers = np.round(samples * 2.0 ** (8 * width - 1)).astype("<i4") + 128 * (width == 1)
    with wave.open(str(path), "wb") as file:
        file.setparams((samples.shape[1], width, rate, 0, "NONE", ""))
        file.writeframes(integers[..., None].view(np.uint8)[..., :width].tobytes())


@pytest.mark.parametrize(
    "model",
    ["mobilenet_v1_0.25_224_f32", "mobilenet_v1_0.25_128_uint8", "mobilenet_v2_1.0_224_int8"],
)
def test_a_parrot_is_a_macaw_with_no_other_flag(run, model):
    printed = run(model, "photos/parrot.jpg")
    score, label = best(printed)
    assert label == "macaw"
    assert 0.5 < score <= 1
    assert "assumed" not in printed


def test_a_detector_lists_what_it_found(run, tmp_path):
    printed = run("ssd_mobilenet_v1_coco_uint8", "photos/cats_and_dogs.jpg", "--top", 4)
    rows = re.findall(r"class \d+ +(\w+) +x (\S+) to (\S+) +y (\S+) to (\S+)", printed)
    assert len(rows) == 4
    assert {row[0] for row in rows} == {"cat", "dog"}
    assert all(float(a) < float(b) and float(c) < float(d) for _, a, b, c, d in rows)

    # A blank line keeps its place, and a label cannot steer the terminal.
    (tmp_path / "own.txt").write_bytes(b"???\r\nperson\r\n" + b"\r\n" * 15 + b"\x1b[2Jfeline\r\n")
    printed = run("ssd_mobilenet_v1_coco_uint8", "photos/cat_720p.jpg", "--labels", "own.txt")
    assert re.search(r"class 16 +\\x1b\[2Jfeline", printed)


@pytest.mark.parametrize(
    ("options", "expected"),
    [((), [-128, -28, 127]), (("--range", "0,1"), [-1, 49, 127]), (("--std", 255), [-1, 49, 127])],
)
def test_a_quantized_input_gets_its_whole_range_unless_told(shell, tmp_path, options, expected):
    model = Writer()
    coding = {"dtype": np.int8, "scale": 1 / 128, "zero": -1}
    x = model.input((1, 2, 2, 3), **coding)
    shape = model.constant([1, 12])
    model.outputs = [model.op("RESHAPE", [x, shape], model.tensor((1, 12), name="y", **coding))]
    (tmp_path / "m.tflite").write_bytes(bytes(model))
    Image.new("RGB", (2, 2), (0, 100, 255)).save(tmp_path / "p.png")
    printed = shell("run", "m.tflite", "-i", "p.png", "-o", ".", "--top", 1, *options).stdout
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), np.int8([expected * 4]), strict=True)
    assert ("assumed" in printed) == (not options)
    assert re.search(r"^  1 +class 2$", printed, re.MULTILINE)


def test_the_person_detector_tells_its_pictures_apart(run):
    def answer(*arguments):
        return re.search(r"class (\d)", run("micro_person_detect_int8", *arguments))[1]

    assert answer("person_detect/person.bmp", "--signed-pixels") == "1"
    assert answer("person_detect/no_person.bmp", "--signed-pixels") == "0"
    assert "pass --signed-pixels" in run("micro_person_detect_int8", "person_detect/person.bmp")
    assert [answer(f"photos/{name}") for name in ("grace_hopper.bmp", "burger.jpg")] == ["1", "0"]


def test_a_wav_file_feeds_an_audio_model(run):
    printed = run("yamnet_audio", "audio/yes_1000ms.wav")
    assert "1 s WAV at 16000 Hz, cut to the first 0.975 s" in printed
    assert best(printed)[1] == "Speech"


@pytest.mark.parametrize(("rate", "width"), [(16000, 1), (44100, 2), (8000, 3), (48000, 4)])
def test_a_sound_is_mixed_resampled_and_padded(shell, save, tmp_path, rate, width):
    def tone(hertz, rate):
        return 0.4 * np.sin(2 * np.pi * hertz * np.arange(rate // 10) / rate)

    model = identity([1, 2000])
    model.metadata_props.add(key="sample_rate", value="16000")
    too_high = tone(15000, rate) * (rate > 30000)
    write_wav(tmp_path / "s.wav", np.stack([2 * tone(440, rate), too_high], 1), rate, width)
    shell("run", save(model), "-i", "s.wav", "-o", ".")
    (got,) = np.load(tmp_path / "y.npy")
    np.testing.assert_allclose(got[50:1550], tone(440, 16000)[50:1550], atol=2.0**-8)
    assert not got[1600:].any()


def test_a_sound_that_cannot_serve_is_refused(shell, save, data, tmp_path):
    write_wav(tmp_path / "s.wav", np.zeros((100, 1)), 8000)
    whole = (tmp_path / "s.wav").read_bytes()
    assert "assumed" in shell("run", save(identity(["n"])), "-i", "s.wav").stdout
    for model in (save(identity([4, 4])), data / "models/tflite/micro_speech_int8.tflite"):
        assert "no waveform" in shell("run", model, "-i", "s.wav", status=1).stderr
    for content, words in [
        (whole[:30], "cut short"),
        (whole[:44], "no sound"),
        (whole[:20] + b"\x55" + whole[21:], "compressed"),
        (whole[:22] + b"\0" + whole[23:], "0 channels"),
    ]:
        (tmp_path / "s.wav").write_bytes(content)
        assert words in shell("run", save(identity(["n"])), "-i", "s.wav", status=1).stderr


def test_inspect_shows_the_metadata_and_the_arithmetic(shell, data):
    path = data / "models/tflite/mobilenet_v1_0.25_128_uint8.tflite"
    printed = shell("inspect", path).stdout
    assert "scale 0.0078125, zero point 128" in printed
    assert re.search(r"^  u?int8 .*28 conv", printed, re.MULTILINE)
    report = json.loads(shell("inspect", path, "--json").stdout)
    assert report["outputs"][0]["quantization"]["scales"] == [1 / 256]
    assert len(report["outputs"][0]["labels"]) == 1001
    assert list(report["attached_files"]) == ["imagenet_labels.txt"]
    assert "f32" not in {s["precision"] for s in report["placement"]["steps"] if s["op"] == "conv"}


def test_a_signature_is_chosen_by_name(shell, data):
    path = data / "models/tflite/mp_two_signatures_toy.tflite"
    first, second = json.loads(shell("inspect", path, "--json").stdout)["signatures"]
    report = json.loads(shell("inspect", path, "--json", "--signature", second).stdout)
    assert report["signature"] == second
    assert all(second in spec["alias"] for spec in report["inputs"])
    assert first in shell("run", path, "--signature", "other", status=1).stderr


def test_a_files_own_labels_stay_text(shell, save, tmp_path):
    label = '\x1b]0;title\x07"\u202e'
    model = make_model([node("Relu", ["x"], ["y"])], [value("x", [1, 2])], [value("y", [1, 2])])
    model.metadata_props.add(key="twite.labels:y", value=f"plain\n{label}")
    np.save(tmp_path / "x.npy", np.float32([[0, 1]]))
    path = save(model)
    as_json = shell("inspect", path, "--json").stdout
    assert json.loads(as_json)["outputs"][0]["labels"] == ["plain", label]
    for printed in (
        as_json,
        shell("inspect", path).stdout,
        shell("run", path, "-i", "x.npy").stdout,
    ):
        assert "title" in printed
        assert not set(printed) & set("\x1b\x07\u202e")
