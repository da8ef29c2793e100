"""twite quantize."""

import json

import numpy as np
import pytest
import twite
from PIL import Image

from builders import make_model, node, value
from oracle import noise
from quantizing import conv_net, decoder, dense, error, weights


@pytest.fixture
def quantize(shell):
    """Writes q.onnx, and returns the report."""

    def run(*arguments):
        return json.loads(shell("quantize", *arguments, "-o", "q.onnx", "--json").stdout)

    return run


def test_the_report_has_the_true_figures(quantize, save, tmp_path):
    source, rows = save(dense(weights(64, 40), weights(40))), noise((50, 64))
    np.save(tmp_path / "rows.npy", rows)
    report = quantize(source, "--mode", "int4", "--data", "rows.npy")
    sizes = [path.stat().st_size for path in (source, tmp_path / "q.onnx")]
    assert list(report["bytes"].values()) == sizes
    assert sizes[1] < sizes[0] / 4
    assert (report["mode"], report["examples"]) == ("int4", 50)
    assert set(report["seconds"]) == {"before", "after"}
    assert report["layers"] == [
        {"name": "fc", "op": "matmul", "method": "weights", "weight_dtype": "uint4"}
        | {"weight_count": 64 * 40}
    ]
    before, after = (
        np.concatenate([model.run(row[None])["y"] for row in rows])
        for model in map(twite.load, (source, tmp_path / "q.onnx"))
    )
    assert report["outputs"] == [
        {
            "name": "y",
            "relative_error": pytest.approx(error(after, before)),
            "largest_error": pytest.approx(np.abs(after - before).max()),
            "same_top": pytest.approx(np.mean(after.argmax(1) == before.argmax(1))),
            "other_shapes": 0,
        }
    ]


def test_the_table_for_a_decoder_without_data(shell, save):
    text = shell(
        "quantize", save(decoder()), "-o", "q.onnx", "--exclude", "head", "--layers"
    ).stdout
    lines = [" ".join(line.split()) for line in text.splitlines()]
    assert "mix matmul 4096 8-bit weights, dynamic activations" in lines
    assert "head matmul 19264 excluded" in lines
    assert "made-up inputs" in text
    assert {"size", "time", "logits"} <= {line.split()[0] for line in lines if line}


def test_inputs_that_cannot_be_made_up_leave_out_the_comparison(quantize, save):
    nodes = [node("Reshape", ["x", "rows"], ["r"]), node("MatMul", ["r", "w"], ["y"])]
    held = {"rows": [-1, 7], "w": weights(7, 3)}
    model = make_model(nodes, [value("x", ["n"])], [value("y", ["m", 3])], held)
    report = quantize(save(model))
    assert (report["seconds"], report["outputs"]) == (None, [])
    assert "--data" in report["notes"][0]


def test_photos_are_prepared_as_for_a_run(quantize, save, tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (3, 8, 8, 3), np.uint8)
    (tmp_path / "photos/inner").mkdir(parents=True)
    for name, each in zip(["photos/a.png", "photos/inner/b.png", "c.png"], pixels, strict=True):
        Image.fromarray(each).save(tmp_path / name)
    source, data = save(conv_net()), ["--data", "photos", "--data", "c.png"]
    assert quantize(source, "--mode", "static", *data, "--range", "0,510")["examples"] == 3
    images = 2 * pixels.transpose(0, 3, 1, 2).astype(np.float32)
    twite.quantize(source, tmp_path / "same.onnx", mode="static", data=images)
    assert (tmp_path / "q.onnx").read_bytes() == (tmp_path / "same.onnx").read_bytes()


def test_a_table_for_training_and_mnists_files_calibrate(quantize, shared):
    models = shared / "data/models/onnx"
    iris = ["--mode", "static", "--data", shared / "data/iris/Iris.csv"]
    digits = ["--mode", "static", "--data", shared / "data/mnist/t10k-images-idx3-ubyte.gz"]
    for report, examples in [
        (quantize(models / "iris_mlp_pytorch.onnx", *iris), 150),
        (quantize(models / "mnist_cntk.onnx", *digits, "--examples", 100), 100),
    ]:
        assert report["examples"] == examples
        assert report["outputs"][0]["same_top"] > 0.97


def test_an_archive_feeds_several_inputs(quantize, save, tmp_path):
    arrays = {"input_ids": np.arange(24).reshape(6, 4), "past_key_values.0.key": noise((6, 2, 64))}
    np.savez(tmp_path / "calls.npz", **arrays)
    report = quantize(save(decoder()), "--mode", "static", "--data", "calls.npz")
    assert [each["method"] for each in report["layers"]] == ["weights", "static", "static"]
    assert all(0 < each["relative_error"] < 0.03 for each in report["outputs"])


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ("", 2, "with -o OUT.onnx"),
        ("-o q.onnx --mode static", 2, "needs calibration data"),
        ("-o q.onnx --mode int3", 2, "dynamic, static, int4, int8_weights"),
        ("-o q.onnx --block-size 32", 2, "block size would do nothing"),
        ("-o q.onnx --bgr", 2, "without --data"),
        ("-o q.onnx --data rows.npy --bgr", 2, "only --range, --mean and --std"),
        ("-o ./model0.onnx", 1, 'would replace "model0.onnx"'),
        ("-o rows.npy --data rows.npy", 1, 'would replace "rows.npy"'),
        ("-o absent/q.onnx", 1, "cannot write"),
        ("-o q.onnx --mode static --data absent.npy", 1, "absent.npy"),
        ("-o q.onnx --mode static --data empty", 1, "has no photos"),
        ("-o q.onnx --mode static --data thin.npy", 1, "each example in"),
        ("-o q.onnx --mode static --data nan.npy", 1, "example 2 (counting from 0): nan"),
    ],
)
def test_what_is_wrong_is_named(shell, save, tmp_path, arguments, status, words):
    save(dense(weights(8, 4)))
    rows = noise((4, 8))
    np.save(tmp_path / "rows.npy", rows)
    np.save(tmp_path / "thin.npy", rows[:, 1:])
    rows[2, 3] = np.nan
    np.save(tmp_path / "nan.npy", rows)
    (tmp_path / "empty").mkdir()
    before = {path: path.read_bytes() for path in tmp_path.glob("*.*")}
    assert words in shell("quantize", "model0.onnx", *arguments.split(), status=status).stderr
    assert {path: path.read_bytes() for path in tmp_path.glob("*.*")} == before


def test_both_models_get_the_same_options(quantize, save, tmp_path, monkeypatch):
    if not any(device.backend == "vulkan" for device in twite.devices()):
        pytest.skip("there is no Vulkan device, and so nothing to cache")
    monkeypatch.setenv("TWITE_CACHE_FOLDER", str(tmp_path / "usual"))
    source = save(dense(weights(64, 40), weights(40)))
    quantize(source, "--mode", "int8_weights", "--backend", "vulkan", "--cache-folder", "chosen")
    assert [path.name for path in tmp_path.iterdir() if path.is_dir()] == ["chosen"]
