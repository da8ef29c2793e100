"""The shell tool's .npy reader and writer, against NumPy's."""

import io
import pickle

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from onnx import TensorProto

from builders import identity, make_model, node, value

ARRAY = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


def npy(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def with_header(header):
    return b"\x93NUMPY\x01\0" + len(header).to_bytes(2, "little") + header + ARRAY.tobytes()


def npz():
    file = io.BytesIO()
    np.savez(file, x=ARRAY)
    return file.getvalue()


@pytest.fixture
def round_trip(tmp_path, save, shell):
    def check(data, expected):
        (tmp_path / "input").write_bytes(data)
        shell("run", save(identity(expected.shape, expected.dtype)), "-i", "input", "-o", "out")
        assert_array_equal(np.load(tmp_path / "out/y.npy"), expected, strict=True)

    return check


@pytest.mark.parametrize(
    "code", ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "?"]
)
def test_every_type_in_both_byte_orders_and_both_axis_orders(round_trip, code):
    array = ARRAY.astype(code)
    round_trip(npy(array), array)
    round_trip(npy(array.astype(">" + code, order="F")), array)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_every_version(round_trip, version):
    round_trip(npy(ARRAY, version), ARRAY)


@pytest.mark.parametrize("shape", [(), (1,), (0,), (2, 0, 3), (3, 1, 2, 5), (300, 300)])
def test_every_kind_of_shape(round_trip, shape):
    array = np.random.default_rng(0).integers(-99, 99, shape)
    round_trip(npy(np.array(array, order="F")), np.array(array))


def test_headers_from_other_writers(round_trip):
    round_trip(with_header(b'{"shape":(2L,3L,4L),"descr":"<f4","fortran_order":False}\n'), ARRAY)


def test_bfloat16_is_written_as_float32(tmp_path, save, shell):
    nodes = [node("Cast", ["x"], ["y"], to=TensorProto.BFLOAT16)]
    model = make_model(nodes, [value("x", [4])], [value("y", [4], ml_dtypes.bfloat16)])
    exact = np.array([-1.5, 0, 2.0**100, np.inf], np.float32)
    np.save(tmp_path / "x.npy", exact)
    shell("run", save(model), "-i", "x.npy", "-o", ".")
    assert_array_equal(np.load(tmp_path / "y.npy"), exact, strict=True)


HEADER = b"{'descr': '<f4', 'fortran_order': False, 'shape': %s}"
BAD_FILES = {
    "empty": (b"", "empty"),
    "text": (b"1,2,3\n", "not a .npy"),
    "archive": (npz(), ".npz"),
    "pickle": (pickle.dumps(ARRAY), "pickle"),
    "objects": (npy(np.array([{}, None])), "pickled"),
    "records": (npy(np.zeros(2, "f4,i4")), "records"),
    "strings": (npy(np.array(["a"])), "<U1"),
    "complex": (npy(ARRAY.astype("c8")), "<c8"),
    "only the magic": (npy(ARRAY)[:6], "cut short"),
    "half a header": (npy(ARRAY)[:40], "cut short"),
    "a byte short": (npy(ARRAY)[:-1], "cut short"),
    "two arrays": (npy(ARRAY) * 2, "longer than one array"),
    "future version": (b"\x93NUMPY\x09\0" + npy(ARRAY)[8:], "version 9"),
    "negative size": (with_header(HEADER % b"(-24,)"), "damaged"),
    "unclosed": (with_header((HEADER % b"(24,")[:-1]), "damaged"),
    "no shape": (with_header(b"{'descr': '<f4', 'fortran_order': False}"), "damaged"),
    "size that wraps": (with_header(HEADER % b"(4611686018427387928,)"), "cut short"),
}


@pytest.mark.parametrize("kind", BAD_FILES)
def test_a_bad_file_is_named_with_its_fault(tmp_path, save, shell, kind):
    data, message = BAD_FILES[kind]
    (tmp_path / "x.npy").write_bytes(data)
    result = shell("run", save(identity(ARRAY.shape)), "-i", "x.npy", status=1)
    assert result.stderr.startswith('twite: "x.npy": ')
    assert message in result.stderr
