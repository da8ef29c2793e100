"""Each mistake gets its own message, and the same one from Python and from the shell."""

import pickle
import re
import zipfile

import numpy as np
import onnx
import pytest
import twite

from builders import difference, identity, make_model, node, unsupported, value

ROW = np.ones((1, 3), np.float32)


def write_zip(*names):
    def write(path):
        with zipfile.ZipFile(path, "w") as archive:
            for name in names:
                archive.writestr(name, b"\x80\x02}.")

    return write


def write_truncated(path):
    weights = {"w": np.ones(4096, np.float32)}
    model = make_model(
        [node("Add", ["x", "w"], ["y"])], [value("x", [1])], [value("y", [4096])], weights
    )
    path.write_bytes(model.SerializeToString()[:8000])


def write(data):
    return lambda path: path.write_bytes(data)


LFS = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 12345\n"
# One node, named "x", whose operator is Placeholder.
GRAPH_DEF = b"\x0a\x10\x0a\x01x\x12\x0bPlaceholder"
# How to make each, and its message: what it is, and then the way out.
BAD_FILES = {
    "missing": (lambda path: None, "no such file|not exist|not found"),
    "folder": (lambda path: path.mkdir(), "folder|directory"),
    "empty": (write(b""), "empty.*again"),
    "truncated": (write_truncated, "truncated.*again"),
    "lfs": (write(LFS), "git lfs pointer.*git lfs pull"),
    "web page": (
        write(b"<!DOCTYPE html>\n<html><body>Not found</body></html>"),
        "web page.*download",
    ),
    "checkpoint": (write_zip("net/data.pkl", "net/version"), "checkpoint.*torch.export"),
    "torchscript": (
        write_zip("n/data.pkl", "n/constants.pkl", "n/code/a.py"),
        "torchscript.*torch.jit.load",
    ),
    "keras": (write_zip("metadata.json", "config.json", "model.weights.h5"), "keras.*model.export"),
    "tensorflow": (write(GRAPH_DEF), "tensorflow graph.*tf2onnx"),
    "gguf": (write(b"GGUF\x03\0\0\0" + bytes(64)), "gguf.*llama.cpp"),
    "photo": (write(b"\xff\xd8\xff\xe0\0\x10JFIF\0" + bytes(64)), "image.*as an input"),
}


@pytest.mark.parametrize("kind", BAD_FILES)
def test_a_bad_file_is_told_for_what_it_is(kind, tmp_path, shell):
    make, pattern = BAD_FILES[kind]
    path = tmp_path / "net.onnx"
    make(path)
    with pytest.raises(twite.Error) as caught:
        twite.load(path)
    message = str(caught.value)
    assert str(path) in message
    assert re.search(pattern, message.replace(str(path), ""), re.IGNORECASE | re.DOTALL), message
    assert isinstance(caught.value, twite.FileError) == (kind in ("missing", "folder"))
    for command in ("run", "inspect"):
        result = shell(command, path, status=1)
        assert (result.stdout, result.stderr) == ("", f"twite: {message}\n")


def test_unsupported_operators_are_listed_at_once(save, shell):
    path = save(unsupported())
    with pytest.raises(twite.UnsupportedError) as caught:
        twite.load(path)
    for name in ("Frobnicate", "Defrobnicate", "Det"):
        assert name in str(caught.value)
    assert "Relu" not in str(caught.value)
    assert shell("run", path, status=1).stderr == f"twite: {caught.value}\n"


BAD_INPUTS = {
    "misspelt": ({"pixles": ROW, "mask": ROW}, r'"pixles".*"pixels"'),
    "missing": ({"pixels": ROW}, r'"mask"'),
    "type": ({"pixels": ROW, "mask": ROW.astype("f8")}, r'"mask".*float32.*float64 \[1, 3\]'),
    "rank": ({"pixels": ROW[0], "mask": ROW}, r'"pixels".*\[batch, 3\].*float32 \[3\]'),
    "size": ({"pixels": ROW[:, :2], "mask": ROW}, r'"pixels".*\[batch, 3\].*\[1, 2\]'),
    "batches differ": (
        {"pixels": ROW.repeat(3, 0), "mask": ROW.repeat(2, 0)},
        r'"mask".*"pixels".*\[2, 3\]',
    ),
}


@pytest.mark.parametrize("kind", BAD_INPUTS)
def test_a_bad_input_says_what_was_expected_and_what_came(kind, tmp_path, save, shell):
    inputs, pattern = BAD_INPUTS[kind]
    path = save(difference("pixels", "mask"))
    model = twite.load(path)
    with pytest.raises(twite.InvalidInputError, match=pattern) as caught:
        model.run(inputs)
    assert not model.run({"pixels": ROW, "mask": ROW})["y"].any()

    for name, array in inputs.items():
        np.save(tmp_path / name, array)
    arguments = [f"--input={name}={name}.npy" for name in inputs]
    assert shell("run", path, *arguments, status=1).stderr == f"twite: {caught.value}\n"


@pytest.mark.parametrize(
    ("batch", "shape", "message"),
    [
        (1, [1, 6], r"\[2, 2, 3\]; the size of axis 0 was fixed at export"),
        ("batch", [1, 6], r'"flatten" \(Reshape\) needs .*batch.* a size that was fixed at export'),
        ("batch", [1, -1], r'"head" \(MatMul\) needs .*batch.* a size that was fixed at export'),
    ],
)
def test_another_batch_size_than_at_export_is_explained(batch, shape, message):
    nodes = [
        node("Reshape", ["x", "shape"], ["flat"], name="flatten"),
        node("MatMul", ["flat", "w"], ["y"], name="head"),
    ]
    weights = {"shape": np.array(shape), "w": np.ones((6, 1), np.float32)}
    file = make_model(nodes, [value("x", [batch, 2, 3])], [value("y", [1, 1])], weights)
    model = twite.load(file.SerializeToString())
    with pytest.raises(twite.InvalidInputError, match=message):
        model.run(np.ones((2, 2, 3), np.float32))
    assert model.run(np.ones((1, 2, 3), np.float32))["y"] == 6


def test_missing_external_weights_are_named(tmp_path, shell):
    weights = {"w": np.ones(4096, np.float32)}
    nodes = [node("Add", ["x", "w"], ["y"])]
    model = make_model(nodes, [value("x", [1])], [value("y", [4096])], weights)
    onnx.save(model, tmp_path / "net.onnx", save_as_external_data=True, location="net.weights")
    (tmp_path / "net.weights").unlink()
    with pytest.raises(twite.FileError, match=r'net\.weights": no such file'):
        twite.load(tmp_path / "net.onnx")
    assert "net.weights" in shell("run", "net.onnx", status=1).stderr


def test_a_source_that_is_no_path_is_refused(save):
    with pytest.raises(twite.InvalidArgumentError, match="ModelProto"):
        twite.load(identity([1]))
    with pytest.raises(twite.InvalidArgumentError, match="NUL"):
        twite.load(f"{save(identity([1]))}\0.txt")


def test_an_error_can_cross_to_another_process(tmp_path):
    with pytest.raises(OSError) as caught:
        twite.load(tmp_path / "absent")
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (type(copy), str(copy), copy.status) == (twite.FileError, str(caught.value), "file")


@pytest.mark.parametrize("option", [{"data_folder": 3}, {"disable_optimizations": None}])
def test_an_option_of_the_wrong_type_is_named(option):
    with pytest.raises(twite.InvalidArgumentError, match=next(iter(option))):
        twite.load(b"", **option)
