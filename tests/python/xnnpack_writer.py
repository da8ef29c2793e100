"""Writes XNNPACK blobs, and .pte files that call one.

blob = Blob()
blob.node("Tanh", [blob.input((1, 4))], to=blob.output((1, 4)))
twite.load(blob.program([x], [y]))
"""

import hashlib
import re
import struct

import flatbuffers
import numpy as np

from pte_writer import Method, build, file_of

# The schema's XNodeUnion, from tag 1, and its XNNDatatype, from 0.
KINDS = re.findall(
    r"\w+",
    """Add FullyConnected Softmax Sigmoid StaticTranspose Clamp Conv2d Div
    StaticResizeBilinear2D StaticConstantPad AvgPooling2d Minimum DepthwiseConv2d MaxPooling2d
    Multiply Subtract Floor Convert GlobalAvgPooling2d StaticReshape ArgMaxPooling2d SquareRoot
    Ceiling Hardswish LeakyReLU Maximum Negate Square ELU Abs PReLU Concatenate2 Concatenate3
    Concatenate4 StaticSlice ScaledDotProductAttention BatchMatrixMultiply Concatenate5
    ConvTranspose2d ReciprocalSquareRoot Log Gelu Tanh Exp Sin Copy Cos""",
)
DATATYPES = re.findall(
    r"\w+",
    """invalid fp32 fp16 qint8 quint8 qint32 qcint8 qcint32 qcint4 qdint8 qbint4
    qpint8 int32 pfp32 bf16""",
)
NO_VALUE = 2**32 - 1


def spelt_out(thing):
    """A tuple is a table, in the order of its fields. Python's numbers are 32 bits wide."""
    if isinstance(thing, tuple):
        return {field: spelt_out(item) for field, item in enumerate(thing) if item is not None}
    if isinstance(thing, list):
        is_tables = any(isinstance(item, tuple) for item in thing)
        return [*map(spelt_out, thing)] if is_tables else np.array(thing, np.uint32)
    if isinstance(thing, bytes):
        return np.frombuffer(thing, np.uint8)
    kind = {int: np.uint32, float: np.float32}.get(type(thing))
    return kind(thing) if kind else thing


def flatbuffer(root, identifier):
    builder = flatbuffers.Builder()
    builder.Finish(build(builder, spelt_out(root)), identifier)
    return bytes(builder.Output())


class Blob:
    """Values are their ids. Constants are "named" in the program, "trailing" in the blob, or
    "inline" in its FlatBuffer, as in the oldest files.
    """

    def __init__(self, storage="named"):
        self.storage, self.named, self.trailing = storage, {}, b""
        self.values, self.nodes, self.entries, self.arguments = [], [], [()], 0

    def store(self, content):
        size = np.uint64(len(content))
        if self.storage == "named":
            key = hashlib.sha256(content).hexdigest()
            self.named[key] = content
            self.entries.append((np.uint64(2**64 - 1), size, key))
        elif self.storage == "trailing":
            self.entries.append((np.uint64(len(self.trailing)), size))
            self.trailing += content
        else:
            self.entries.append((content,))
        return len(self.entries) - 1

    def quantization(self, shape, datatype, scale=None, zero=0, axis=0, axes=1):
        """The tag and the table of XNNQuantParams."""
        if datatype == "qdint8":
            return np.uint8(3), (axes,)
        if datatype[:2] not in ("qc", "qb"):
            return np.uint8(2), (float(scale), np.int32(zero))
        scale = np.asarray(scale, np.float32)
        tag, fields, stored = 1, (axis,), scale
        if datatype == "qbint4":
            tag, fields = 4, (0, shape[1] // scale.shape[1], None)
            stored = (scale.view(np.uint32) >> 16).astype(np.uint16)
            if self.storage == "trailing":  # The files of that time had them in the table.
                return np.uint8(tag), ([], *fields[:2], stored.ravel())
        if self.storage == "inline":
            return np.uint8(tag), (scale.ravel(), *fields)
        return np.uint8(tag), ([], *fields, self.store(stored.tobytes()), scale.size)

    def value(self, shape, datatype="fp32", *grid, content=None, flags=0, rounds=False, **axes):
        index = len(self.values)
        plain = (
            *(np.int16(DATATYPES.index(datatype)), len(shape), list(shape)),
            0 if content is None else self.store(content),
            *(self.arguments if flags else NO_VALUE, flags, index, np.int16(3 * rounds)),
        )
        self.arguments += bool(flags)
        if datatype in ("fp32", "fp16", "bf16", "qpint8"):
            self.values.append((np.uint8(1), plain))
        else:
            coding = self.quantization(shape, datatype, *grid, **axes)
            self.values.append((np.uint8(2), (plain, *coding)))
        return index

    def input(self, *arguments, **options):
        return self.value(*arguments, flags=1, **options)

    def output(self, *arguments):
        return self.value(*arguments, flags=2)

    def constant(self, array, datatype="fp32", *grid, **options):
        stored = array
        if datatype.endswith("int4"):
            halves = np.pad(array + 8, [(0, 0), (0, array.shape[1] % 2)]).astype(np.uint8)
            stored = halves[:, ::2] | halves[:, 1::2] << 4
        return self.value(array.shape, datatype, *grid, content=stored.tobytes(), **options)

    def node(self, kind, inputs, *attributes, to=None, flags=0, clamp=None):
        """Gives `to`: a value, a list of them, or by default a new float32 value."""
        to = self.value((1,)) if to is None else to
        ends = [*(to if isinstance(to, list) else [to]), flags]
        fields = [*inputs, *ends]
        if str(kind).startswith("Concatenate"):
            *first, fifth = [*inputs, *[NO_VALUE] * 3][:5]
            fields = [*first, *ends, fifth]
        tag = KINDS.index(kind) + 1 if isinstance(kind, str) else kind
        self.nodes.append((np.uint8(tag), (*attributes, *fields), 0, clamp))
        return to

    def __bytes__(self):
        root = ("0", self.nodes, self.values, self.arguments, None, None)
        if self.storage == "inline":
            return flatbuffer((*root, self.entries), b"XN00")
        tables = flatbuffer((*root, None, None, self.entries), b"XN01")
        sizes = (30, 32, len(tables), 32 + len(tables), len(self.trailing))
        return struct.pack("<4x4sHIIIQ2x", b"XH00", *sizes) + tables + self.trailing

    def program(self, inputs, outputs, dynamic=False, content=None):
        """A .pte file for arrays like these, which are the bounds if it is dynamic."""
        method = Method()
        for x in inputs:
            method.input(x.shape, x.dtype, dynamic)
        method.outputs = [method.tensor(y.shape, y.dtype, dynamic) for y in outputs]
        method.delegate("XnnpackBackend", *method.inputs, *method.outputs)
        root = {
            1: [method.table()],
            3: spelt_out([(bytes(self) if content is None else content,)]),
            7: [spelt_out((key, index)) for index, key in enumerate(self.named)],
        }
        return file_of(
            lambda segments: root | {4: segments},
            b"ET12",
            lambda size: struct.pack("<4sIQQ", b"eh00", 24, size, size),
            list(self.named.values()),
        )
