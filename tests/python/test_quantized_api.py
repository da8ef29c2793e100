"""Signatures, metadata and quantized tensors, as Python offers them."""

import pickle
import zipfile

import numpy as np
import pytest
import twite
from ai_edge_litert.interpreter import Interpreter
from PIL import Image

from snippets import parse
from tflite_writer import Writer


@pytest.fixture(scope="module")
def models(shared):
    return shared / "data/models/tflite"


def requantizer():
    """From int8 to uint8, with the signature's names and the tensors' own."""
    model = Writer()
    x = model.input((1, 4), np.int8, scale=0.5, zero=-2, name="x:0")
    y = model.op("QUANTIZE", [x], model.tensor((1, 4), np.uint8, scale=0.25, zero=10, name="y:0"))
    model.outputs = [y]
    model.signature("serving_default", {"x": x}, {"y": y})
    return twite.load(bytes(model))


def test_each_signature_gives_what_litert_does(models):
    path = models / "mp_two_signatures_toy.tflite"
    interpreter = Interpreter(str(path))
    names = twite.inspect(path).signatures
    assert sorted(names) == sorted(interpreter.get_signature_list())
    for name in names:
        model = twite.load(path, signature=name)
        assert model.info.signature == twite.inspect(path, signature=name).signature == name
        inputs = {s.name: np.full(s.shape, 10 * i, np.float32) for i, s in enumerate(model.inputs)}
        np.testing.assert_equal(model.run(inputs), interpreter.get_signature_runner(name)(**inputs))
    with pytest.raises(twite.InvalidArgumentError, match=f'"nope".*"{names[0]}", "{names[1]}"'):
        twite.load(path, signature="nope")
    with pytest.raises(twite.InvalidArgumentError, match="names none"):
        twite.load(models / "micro_speech_int8.tflite", signature="nope")


def test_floats_are_quantized_and_outputs_keep_their_type():
    model = requantizer()
    assert (model.inputs[0].quantization.scale, model.inputs[0].quantization.zero_point) == (
        0.5,
        -2,
    )
    reals = [[0.25, 0.75, -2.0, 1000.0]]
    for given in (reals, np.float32(reals), np.int8([[-2, 0, -6, 127]])):
        np.testing.assert_array_equal(
            model.run(given)["y"], np.uint8([[10, 14, 2, 255]]), strict=True
        )
    np.testing.assert_array_equal(
        model.run(reals, dequantize=True)["y"], np.float32([[0, 1, -2, 61.25]]), strict=True
    )
    with pytest.raises(twite.InvalidInputError, match=r"unsigned bytes.*subtract 128.*floats"):
        model.run(np.zeros((1, 4), np.uint8))


def test_the_tensors_own_names_serve_too():
    outputs = requantizer().run({"x:0": [[0, 1, 2, 3]]})
    assert list(outputs) == ["y"]
    assert outputs["y:0"] is outputs["y"]
    assert pickle.loads(pickle.dumps(outputs))["y:0"].tolist() == [[14, 16, 18, 20]]
    with pytest.raises(KeyError):
        outputs["x:0"]


def test_an_onnx_file_shows_its_quantization(save):
    text = """(int8[2, 2] x, int8[2] other) => (uint8[2, 2] y, float[2] a, int8[2] b) {
        real = DequantizeLinear<axis = -1>(x, scales, zeros)
        y = QuantizeLinear<axis = 0>(real, scales)
        a = DequantizeLinear<axis = 0>(other, scales)
        b = Neg(other)
    }"""
    path = save(parse(text, scales=np.float32([1, 0.5]), zeros=np.int8([0, 4])))
    model = twite.load(path)
    assert [spec.quantization for spec in (*model.inputs, *model.outputs)] == [
        twite.Quantization((1, 0.5), (0, 4), 1),
        None,  # It is also used as integers.
        twite.Quantization((1, 0.5), (0, 0), 0),
        None,
        None,
    ]
    inputs = {"x": np.float32([[1, 2], [3, 4.5]]), "other": [0, 0]}
    assert model.run(inputs)["y"].tolist() == [[1, 2], [6, 9]]
    assert model.run(inputs, dequantize=True)["y"].tolist() == [[1, 2], [3, 4.5]]
    with pytest.raises(twite.InvalidArgumentError, match="use scales"):
        _ = model.inputs[0].quantization.scale


def test_the_metadata_is_enough_to_name_a_photo(models, shared, tmp_path):
    path = models / "mobilenet_v1_0.25_224_f32.tflite"
    model = twite.load(path)
    (image,), (scores,) = model.inputs, model.outputs
    assert "image to be classified" in image.description
    photo = Image.open(shared / "data/photos/parrot.jpg").resize((224, 224))
    x = image.normalization.apply(photo)[None]
    assert scores.labels[model.run(x)[scores.name].argmax()] == "macaw"

    with zipfile.ZipFile(path) as archive:
        content = archive.read("labels.txt")
    assert model.info.attached_files == {"labels.txt": len(content)}
    assert model.read_attached_file("labels.txt") == content
    with pytest.raises(twite.InvalidArgumentError, match=r'"vocab"; it has "labels\.txt"'):
        model.read_attached_file("vocab")

    model.export(tmp_path / "exported.onnx")
    exported = twite.inspect(tmp_path / "exported.onnx")
    assert exported.inputs[0].normalization == image.normalization
    assert exported.outputs[0].labels == scores.labels


def test_a_size_that_does_not_fit_names_the_input_and_the_node(models):
    model = twite.load(models / "mobilenet_v1_0.25_224_f32.tflite")
    with pytest.raises(twite.InvalidInputError) as error:
        model.run(np.zeros((1, 3, 224, 224), np.float32))
    assert "expected float32 [1, 224, 224, 3], but got float32 [1, 3, 224, 224]" in str(error.value)
    assert "CONV_2D" in str(error.value)


def test_steps_say_which_arithmetic_really_runs(models, save):
    def products(source, **options):
        steps = twite.load(source, **options).placement.steps
        return {step.precision for step in steps if step.op in ("conv", "matmul")}

    assert products(models / "mlperf_resnet8_int8.tflite") == {"int8"}
    assert products(models / "mlperf_resnet8_int8.tflite", backend="reference") == {"f32"}
    text = "(float[1, 64] x) => (y) { real = DequantizeLinear(w, s) y = MatMul(x, real) }"
    weight_only = save(parse(text, w=np.ones((64, 32), np.int8), s=np.float32(0.5)))
    assert products(weight_only) == {"f32, int8 weights"}
