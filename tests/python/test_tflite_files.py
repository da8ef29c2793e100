"""What a .tflite file holds beside its operators, and what is said of a bad one."""

import io
import zipfile

import numpy as np
import pytest
import twite
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

from tflite_writer import Writer, assert_agrees, assert_close, run_twite, sample, table


def dense_layer():
    """An int8 layer, and its tensors by name."""
    model = Writer()
    inputs = [
        model.input((1, 4), np.int8, scale=0.1, name="x"),
        model.constant(sample((3, 4), np.int8), scale=[0.01, 0.02, 0.03], name="weights"),
        model.constant([100, -200, 300], scale=[0.001, 0.002, 0.003], name="bias"),
    ]
    y = model.tensor((1, 3), np.int8, scale=0.5, name="y")
    model.outputs = [model.op("FULLY_CONNECTED", inputs, y, table("FullyConnectedOptions"))]
    return model, {tensor.name: tensor for tensor in model.graph.tensors}


# ---- Signatures and sizes


def test_signatures_name_the_tensors_in_the_subgraphs_order(shared):
    path = shared / "data/models/tflite/mp_two_signatures_toy.tflite"
    interpreter = Interpreter(model_path=str(path))
    assert twite.inspect(path).signatures == ("model_one", "model_two")
    for key in interpreter.get_signature_list():
        model, runner = twite.load(path, signature=key), interpreter.get_signature_runner(key)
        details = runner.get_input_details()
        assert {spec.name: spec.alias for spec in model.inputs} == {
            name: detail["name"] for name, detail in details.items()
        }
        inputs = {name: sample(detail["shape"]) for name, detail in details.items()}
        got, expected = model.run(inputs), runner(**inputs)
        assert got.keys() == expected.keys()
        for name, array in expected.items():
            assert_close(got[name], array)
        for spec in model.outputs:
            assert spec.alias in got
            assert got.get(spec.alias) is got[spec.alias] is got[spec.name]
        assert "other" not in got
        assert got.get("other", 7) == 7
    in_order = [detail["name"] for detail in interpreter.get_input_details()]
    assert [spec.alias for spec in twite.load(path).inputs] == in_order


def test_only_what_a_signature_reaches_must_be_supported():
    first = Writer()
    second = first.subgraph()
    for model, key, custom in [(first, "plain", None), (second, "custom", b"")]:
        x = model.input((2,))
        model.outputs = [model.op("NEG", [x], custom=custom)] * 2
        model.signature(key, {"x": x}, {"a": model.outputs[0], "b": model.outputs[0]})
    assert list(twite.load(bytes(first)).run(sample((2,)))) == ["a", "b"]
    with pytest.raises(twite.UnsupportedError, match=r"NEG \(1 node\): a custom operator"):
        twite.load(bytes(first), signature="custom")


@pytest.mark.parametrize("declared", [(-1, -1, -1, 2), (1, 4, 4, 2)])
def test_sizes_change_from_call_to_call(declared):
    model = Writer()
    x = model.input(declared)
    options = table("Conv2DOptions", stride_h=2, stride_w=3)
    y = model.op(
        "CONV_2D", [x, *map(model.constant, [sample((3, 4, 4, 2)), sample((3,))])], None, options
    )
    shape = model.op("SHAPE", [x], model.tensor((4,), np.int32), table("ShapeOptions", out_type=2))
    ends = [model.constant([number]) for number in (1, 3, 1)]
    size = model.op(
        "STRIDED_SLICE", [shape, *ends], model.tensor((2,), np.int32), table("StridedSliceOptions")
    )
    y = model.op("RESIZE_BILINEAR", [y, size], None, table("ResizeBilinearOptions"))
    model.outputs = [model.op("RESHAPE", [y, model.constant([-1, 3])])]
    assert_agrees(model, *([sample(shape)] for shape in [(1, 4, 4, 2), (2, 7, 9, 2), (1, 1, 5, 2)]))


# ---- How weights are stored


def test_weights_after_the_flatbuffer():
    model, tensors = dense_layer()
    x = [sample((1, 4), np.int8)]
    (expected,) = run_twite(twite.load(bytes(model)), x)
    buffer = model.model.buffers[tensors["weights"].buffer]
    content, buffer.data, buffer.offset, buffer.size = buffer.data.tobytes(), None, 4096, 12
    whole = bytes(model).ljust(4096, b"\0") + content
    assert_close(run_twite(twite.load(whole), x)[0], expected)
    with pytest.raises(twite.InvalidModelError, match=r'tensor "weights".*truncated'):
        twite.load(whole[:-1])


def sparse_weights(columns):
    """[4, 6] in blocks of [2, 3], of which each row has the one in its column."""
    model = Writer()
    rows = table(
        "DimensionMetadata",
        format=1,
        array_segments_type=1,
        array_segments=table("Int32Vector", values=[0, 1, 2]),
        array_indices_type=3,
        array_indices=table("Uint8Vector", values=columns),
    )
    dense = [table("DimensionMetadata", dense_size=size) for size in (2, 2, 3)]
    sparsity = table(
        "SparsityParameters",
        traversal_order=[0, 1, 2, 3],
        block_map=[0, 1],
        dim_metadata=[dense[0], rows, *dense[1:]],
    )
    buffer = model.buffer(sample((12,)).tobytes())
    weights = model.tensor((4, 6), buffer=buffer, sparsity=sparsity, name="sparse")
    inputs = [model.input((4, 6)), model.op("DENSIFY", [weights])]
    model.outputs = [model.op("ADD", inputs, None, table("AddOptions"))]
    return model


def test_sparse_blocks():
    assert_agrees(sparse_weights([1, 0]), [sample((4, 6))])
    with pytest.raises(twite.InvalidModelError, match=r'tensor "sparse".*index 2 is outside'):
        twite.load(bytes(sparse_weights([1, 2])))


def test_a_channel_of_zeros_may_have_the_scale_zero():
    model, tensors = dense_layer()
    weights = model.model.buffers[tensors["weights"].buffer]
    weights.data = weights.data * np.repeat([1, 0, 1], 4).astype(np.uint8)
    model.model.buffers[tensors["bias"].buffer].data = np.array([5, 0, 7], np.int32).view(np.uint8)
    for name in ("weights", "bias"):
        tensors[name].quantization.scale[1] = 0
    assert_agrees(model, [sample((1, 4), np.int8)])


# ---- Metadata


def test_metadata_of_a_classifier(shared):
    path = shared / "data/models/tflite/mobilenet_v1_0.25_224_f32.tflite"
    model = twite.load(path)
    (image,), (scores,) = model.inputs, model.outputs
    labels = zipfile.ZipFile(path).read("labels.txt")
    assert scores.labels == tuple(labels.decode().splitlines())
    assert not scores.labels_name_values
    assert (*image.normalization.mean, *image.normalization.std) == (127.5, 127.5)
    assert "image" in image.description
    assert "MobileNetV1" in model.info.metadata["name"]
    assert model.read_attached_file("labels.txt") == labels


def test_a_detectors_labels_name_its_classes(shared):
    outputs = twite.inspect(
        shared / "data/models/tflite/ssd_mobilenet_v1_coco_uint8.tflite"
    ).outputs
    assert [spec.labels_name_values for spec in outputs] == [False, True, False, False]
    assert outputs[1].labels[0] == "person"


def test_an_archive_may_count_from_its_own_start_or_be_missing(shared):
    content = (shared / "data/models/tflite/mobilenet_v1_0.25_128_uint8.tflite").read_bytes()
    bare = content[: zipfile.ZipFile(io.BytesIO(content)).infolist()[0].header_offset]
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as files:
        files.writestr("imagenet_labels.txt", "one\r\n\r\nthree\r\n")
    assert twite.inspect(bare + archive.getvalue()).outputs[0].labels == ("one", "", "three")
    assert twite.inspect(bare).outputs[0].labels == ()


# ---- Errors


@pytest.mark.parametrize(
    ("name", "field", "value", "message"),
    [
        ("x", "scale", [0.0], "scale is 0"),
        ("x", "scale", [-0.5], "scale is -0.5"),
        ("y", "scale", [float("nan")], "scale is nan"),
        ("y", "scale", [0.0], "scale is 0"),
        ("y", "scale", [], "has no scale"),
        ("x", "scale", [], "has no scale"),
        ("weights", "scale", [0.1, 0.0, 0.1], "scale is 0"),
        ("weights", "scale", [0.1, float("inf"), 0.1], "scale is inf"),
        ("weights", "scale", [0.1, 0.1], "2 scales"),
        ("x", "zeroPoint", [128], "zero point is 128"),
        ("weights", "quantizedDimension", 2, "quantized dimension is 2"),
        ("weights", "quantizedDimension", 1, "3 scales for axis 1"),
        ("weights", "buffer", 77, "buffer 77"),
        ("weights", "buffer", 0, "nothing gives"),
        ("weights", "shape", [3, 5], "12 bytes"),
        ("bias", "shape", [-3], "its shape"),
    ],
)
def test_a_bad_tensor_is_named(name, field, value, message):
    model, tensors = dense_layer()
    tensor = tensors[name]
    setattr(tensor if hasattr(tensor, field) else tensor.quantization, field, value)
    with pytest.raises(twite.InvalidModelError, match=message) as caught:
        twite.load(bytes(model))
    assert f'tensor "{name}"' in str(caught.value)


def test_a_bad_index_is_named():
    model, _ = dense_layer()
    model.graph.operators[0].inputs[1] = 9
    with pytest.raises(twite.InvalidModelError, match=r'FULLY_CONNECTED.*"y".*tensor 9'):
        twite.load(bytes(model))


def test_all_that_is_unsupported_is_listed_at_once():
    model = Writer()
    x = model.input((1, 2))
    text = model.input((1,), "STRING", name="text")
    model.outputs = [
        model.op("FlexErf", [x], custom=b""),
        model.op("MyOp", [x], custom=b""),
        model.op("SKIP_GRAM", [text]),
        model.op("FULLY_CONNECTED", [x, x], None, table("FullyConnectedOptions", quant_spec=[1])),
    ]
    with pytest.raises(twite.UnsupportedError) as caught:
        twite.load(bytes(model))
    for line in [
        'input "text": element type STRING',
        "FlexErf (1 node): a Flex operator",
        "MyOp (1 node): a custom operator",
        "SKIP_GRAM (1 node): the operator is not implemented",
        "FULLY_CONNECTED (1 node): field 5 of its options",
    ]:
        assert line in str(caught.value)


def test_each_builtin_code_has_the_schemas_name():
    names = [name for name in vars(schema.BuiltinOperator) if name.isupper() and name != "CUSTOM"]
    for name in names:
        model = Writer()
        model.outputs = [model.op(name, [])]
        assert [use.name for use in twite.inspect(bytes(model)).operators] == [name]
