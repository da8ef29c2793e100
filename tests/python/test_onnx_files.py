"""How an ONNX file stores its weights, and what happens when it is not what it should be."""

import gzip
import io
import pickle
import struct
import tarfile

import numpy as np
import onnx
import pytest
import twite
from onnx import TensorProto, helper, numpy_helper

from oracle import noise
from snippets import BACKENDS, assert_agrees, parse

IMAGE = noise((1, 3, 6, 5))


def network(dtype=np.float32):
    """Its weights are too large to be read at once, and its bias is not."""
    number = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return parse(
        f"""(float[n, 3, h, w] x) => (y) {{
            narrow = Cast<to = {number}>(x)
            c = Conv<pads = [1, 1, 1, 1]>(narrow, weights, bias)
            r = Relu(c)
            y = Cast<to = 1>(r)
        }}""",
        weights=noise((24, 3, 3, 3), 1).astype(dtype),
        bias=noise(24, 2).astype(dtype),
    )


# ---- External data


@pytest.fixture
def external(tmp_path):
    """The path of a model whose weights are in `net.data`, in a folder of their own."""
    path = tmp_path / "model" / "net.onnx"
    path.parent.mkdir()
    onnx.save(network(), path, save_as_external_data=True, location="net.data", size_threshold=0)
    return path


def set_external(path, key, value):
    model = onnx.load(path, load_external_data=False)
    for entry in model.graph.initializer[0].external_data:
        if entry.key == key:
            entry.value = value
    path.write_bytes(model.SerializeToString())


def test_external_data_is_found_beside_the_model(external):
    assert_agrees(external, (IMAGE,))


def test_a_model_in_memory_is_told_where_its_external_data_is(external):
    with pytest.raises(twite.FileError, match=r'"net.data".*folder'):
        twite.load(external.read_bytes())
    model = twite.load(external.read_bytes(), data_folder=external.parent)
    np.testing.assert_array_equal(model.run(IMAGE)["y"], twite.load(external).run(IMAGE)["y"])


def test_missing_external_data_is_named(external):
    external.with_name("net.data").unlink()
    with pytest.raises(twite.FileError, match=r'weight "weights".*net\.data'):
        twite.load(external)


def test_truncated_external_data_is_named(external):
    data = external.with_name("net.data")
    data.write_bytes(data.read_bytes()[:1000])
    with pytest.raises(twite.InvalidModelError, match=r"net\.data.* is truncated"):
        twite.load(external)


@pytest.mark.parametrize("location", ["../outside.data", "a/../../outside.data", "{}/outside.data"])
def test_external_data_stays_in_the_folder(external, tmp_path, location):
    (external.parent / "a").mkdir()
    (tmp_path / "outside.data").write_bytes(external.with_name("net.data").read_bytes())
    set_external(external, "location", location.format(tmp_path))
    with pytest.raises(twite.Error, match="must be in the model's folder"):
        twite.load(external)


@pytest.mark.parametrize(
    ("key", "value", "words"),
    [
        ("offset", "-1", "no number"),
        ("offset", str(2**64 - 1), "truncated"),
        ("length", "4", "wrong amount"),
        ("location", "", "names no file"),
    ],
)
def test_a_bad_reference_to_external_data(external, key, value, words):
    set_external(external, key, value)
    with pytest.raises(twite.InvalidModelError, match=words):
        twite.load(external)


# ---- Weights inside the file


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_float16_model(save, backend):
    """It is within a few roundings to float16 of the float32 model."""
    [[expected]] = assert_agrees(save(network()), (IMAGE,))
    actual = twite.load(save(network(np.float16)), backend=backend).run(IMAGE)["y"]
    np.testing.assert_allclose(actual, expected, atol=2**-9 * expected.max())


def test_float16_weights_that_are_cast_up(save):
    model = parse(
        "(float[n, 3, h, w] x) => (y) { wide = Cast<to = 1>(half) y = Conv(x, wide) }",
        half=noise((24, 3, 3, 3), 1).astype(np.float16),
    )
    assert_agrees(save(model), (IMAGE,))


@pytest.mark.parametrize("count", [3, 2000])
@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize(
    "dtype", ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "?"]
)
def test_each_way_to_store_a_tensor(dtype, raw, count):
    array = (np.arange(count) * 37 % 251 - 100).astype(dtype)
    number = helper.np_dtype_to_tensor_dtype(array.dtype)
    model = parse("() => (y) { y = Identity(w) }")
    values = array.tobytes() if raw else array
    model.graph.initializer.append(helper.make_tensor("w", number, [count], values, raw))
    result = twite.load(model.SerializeToString()).run()["y"]
    np.testing.assert_array_equal(result, array, strict=True)


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_a_sparse_weight(indices):
    model = parse("() => (y) { y = Neg(w) }")
    values = numpy_helper.from_array(np.float32([3, 4]), "w")
    places = numpy_helper.from_array(np.int64(indices))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, places, [2, 3]))
    result = twite.load(model.SerializeToString()).run()["y"]
    np.testing.assert_array_equal(result, [[0, -3, 0], [0, 0, -4]])


def test_weights_that_an_old_file_lists_as_inputs_are_not_inputs(save):
    model = network()
    for tensor in model.graph.initializer:
        declared = helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims)
        model.graph.input.insert(0, declared)
    assert [spec.name for spec in twite.load(save(model)).inputs] == ["x"]
    assert_agrees(save(model), (IMAGE,))


def test_nodes_may_come_in_any_order(save):
    model = network()
    model.graph.node.reverse()
    assert_agrees(save(model), (IMAGE,))


# ---- What is refused


def test_all_that_is_unsupported_is_listed_at_once():
    model = parse("""(float[1, 1, 4, 4] x, string[1] words) => (y) {
        a = Det(x)
        b = Det(x)
        c = Relu<leak = 1>(x)
        d = Resize<mode = "lanczos">(x)
        e = Cast<to = 17>(x)
        y = org.example.Fuse(a, b, c, d, e)
    }""")
    with pytest.raises(twite.UnsupportedError) as caught:
        twite.load(model.SerializeToString())
    assert [line.strip() for line in str(caught.value).splitlines()[1:-1]] == [
        'input "words": element type string',
        "Cast (1 node): element type float8e4m3fn",
        "Det (2 nodes): the operator is not implemented",
        'Relu (1 node): attribute "leak"',
        'Resize (1 node): attribute mode = "lanczos"',
        'org.example:Fuse (1 node): the domain "org.example" is not implemented',
    ]


def test_an_opset_from_the_future_is_refused():
    model = parse("(float[1] x) => (y) { y = Relu(x) }", opset=999)
    with pytest.raises(twite.UnsupportedError, match="opset 999"):
        twite.load(model.SerializeToString())


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("y = Relu(nothing)", 'nothing defines the value "nothing"'),
        ("y = Relu(x) y = Neg(x)", '"y".*twice'),
        ("a = Relu(y) y = Neg(a)", "depends on its own result"),
        ("y = Relu(x, x)", "2 inputs"),
        ('y = Softmax<axis = "last">(x)', "axis has the wrong type"),
    ],
)
def test_a_graph_that_is_not_well_formed(body, words):
    with pytest.raises(twite.InvalidModelError, match=words):
        twite.load(parse(f"(float[1] x) => (y) {{ {body} }}").SerializeToString())


def test_a_weight_with_too_little_data():
    model = network()
    model.graph.initializer[0].dims[0] = 2**40
    with pytest.raises(twite.InvalidModelError, match=r'"weights".*wrong amount of data'):
        twite.load(model.SerializeToString())


def test_a_file_that_is_cut_anywhere_is_called_truncated():
    model = network()
    del model.opset_import[1:]  # The file ends with these, and would be whole without the second.
    data = model.SerializeToString()
    for length in range(1, len(data)):
        with pytest.raises(twite.InvalidModelError, match="truncated"):
            twite.load(data[:length])


def field(number, payload):
    """A protobuf field of fewer than 128 bytes."""
    return bytes([number << 3 | 2, len(payload)]) + payload


def tar():
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        archive.addfile(tarfile.TarInfo("net.onnx"))
    return buffer.getvalue()


def saved(write):
    buffer = io.BytesIO()
    write(buffer, IMAGE)
    return buffer.getvalue()


TF_GRAPH = field(1, field(1, b"x") + field(2, b"Placeholder")) + field(4, b"\x08\x1b")
TORCH_MAGIC = 0x1950A86A20F9469CFC6C
HEADER = b'{"w":{"dtype":"F32","shape":[1],"data_offsets":[0,4]}}'

# test_errors.py has more, and checks that the shell says the same.
OTHER_KINDS = {
    "TensorFlow graph.*tf2onnx": TF_GRAPH,
    "SavedModel.*tf2onnx": b"\x08\x01" + field(2, field(2, TF_GRAPH)),
    "Keras.*export": b"\x89HDF\r\n\x1a\n" + bytes(64),
    "checkpoint.*torch.onnx.export": pickle.dumps(TORCH_MAGIC, 2) + pickle.dumps(1001, 2),
    "pickle.*export": pickle.dumps({"w": [1.0]}),
    "safetensors.*export": struct.pack("<Q", len(HEADER)) + HEADER + bytes(4),
    "JSON": b'{"error": "Entry not found"}',
    "is text": b"Entry not found\n",
    "gzip.*unpack": gzip.compress(b"model"),
    "tar archive.*unpack": tar(),
    "a NumPy array.*as an input": saved(np.save),
    "archive of NumPy arrays": saved(np.savez),
    "ONNX tensor": helper.make_tensor("x", TensorProto.FLOAT, [1], [1]).SerializeToString(),
    "not a model in any format": bytes(100),
}


@pytest.mark.parametrize("words", OTHER_KINDS)
def test_a_file_of_another_kind_is_told_for_what_it_is(words):
    with pytest.raises((twite.InvalidModelError, twite.UnsupportedError), match=words):
        twite.load(OTHER_KINDS[words])
