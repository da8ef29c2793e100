"""Against Caffe2 itself, and against PyTorch for the nets that Caffe2's converter made."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import twite

from caffe2_cases import CASES, assert_same
from caffe2_writer import write_pair
from exported import CACHE, index_of
from oracle import assert_outputs_match, distance
from test_caffe2_files import SUBJECTS
from test_published_models import photo

ROOT = Path(__file__).resolve().parents[2]
SHARED = Path(os.environ.get("TWITE_SHARED") or ROOT.parent / "shared")
PAIRS = index_of("caffe2")


def ask_caffe2(folders):
    command = [ROOT / "build/caffe2/bin/python", ROOT / "scripts/zoo/caffe2_answers.py", *folders]
    subprocess.run(command, check=True, capture_output=True, timeout=300)


def pose(folder, nets, inputs):
    write_pair(folder, nets)
    np.savez(folder / "inputs.npz", **inputs)
    return folder


def arrays(folder, name):
    assert not (folder / "error.txt").exists(), (folder / "error.txt").read_text()
    return dict(np.load(folder / f"{name}.npz"))


@pytest.fixture(scope="module")
def answered(tmp_path_factory):
    root = tmp_path_factory.mktemp("caffe2")
    folders = {
        name: pose(root / str(index), case.nets, case.inputs)
        for index, (name, case) in enumerate(CASES.items())
    }
    ask_caffe2(folders.values())
    return folders


@pytest.mark.parametrize("name", CASES)
def test_operator(answered, name):
    actual = twite.load(answered[name]).run(CASES[name].inputs)
    assert_same(actual, arrays(answered[name], "outputs"), CASES[name].step)


@pytest.mark.parametrize("name", PAIRS)
def test_pair(name):
    folder = CACHE / "caffe2" / name
    actual = twite.load(folder).run(arrays(folder, "inputs"))
    expected = arrays(folder, "outputs")
    assert all(each.endswith(("_scale", "_mask")) for each in expected.keys() - actual.keys())
    expected = {output: expected[output] for output in actual}
    assert np.ptp(next(iter(expected.values()))) > 0.01, "so flat an answer would prove nothing"
    if name == "int8_block":
        assert_same(actual, expected, step=0.125)
    else:
        assert_outputs_match(actual, expected)


@pytest.mark.parametrize("name", ["squeezenet_patch", "mixed", "mlp", "rnn", "gru", "lstm"])
def test_gradients_match_pytorch(name):
    folder = CACHE / "caffe2" / name
    (output,) = arrays(folder, "outputs").values()
    trainer = twite.Trainer(twite.load(folder), loss="mse")
    actual = trainer.gradients(arrays(folder, "inputs"), np.zeros_like(output))
    expected = arrays(folder, "gradients")
    assert sorted(actual) == sorted(expected)
    for weight, gradient in expected.items():
        assert distance(actual[weight], gradient) < 1e-4, weight


@pytest.mark.parametrize("name", ["squeezenet", "squeezenet_opset_11", "squeezenet_for_phones"])
def test_the_converted_squeezenet_names_the_photos(name):
    model = twite.load(CACHE / "caffe2" / name)
    labels = (SHARED / "data/labels/imagenet_labels_1001.txt").read_text().splitlines()[1:]
    for file, subject in SUBJECTS.items():
        x = photo(SHARED, file, 224, 224) - np.float32([104, 117, 123]).reshape(3, 1, 1)
        scores, *_ = model.run(x).values()
        assert subject in labels[scores.argmax()]


def test_the_crayon_pair_without_its_noise(tmp_path):
    init, predict = (
        each.read_bytes() for each in sorted(SHARED.glob("data/models/caffe2/style_*"))
    )
    five, zero = (b"noise_std\x15" + np.float32(each).tobytes() for each in (5, 0))
    assert five in predict
    bgr = photo(SHARED, "parrot.jpg", 240, 320).transpose(0, 2, 3, 1).astype(np.uint8)
    inputs = {"data_int8_bgra": np.pad(bgr, [(0, 0)] * 3 + [(0, 1)])}
    ask_caffe2([pose(tmp_path, (init, predict.replace(five, zero)), inputs)])
    assert_same(twite.load(tmp_path).run(inputs), arrays(tmp_path, "outputs"), step=1)
