"""Writes Caffe2 nets, as protobuf's own serializer lays them out."""

import struct

import numpy as np

FILLS = {
    "float32": "GivenTensorFill",
    "int32": "GivenTensorIntFill",
    "int64": "GivenTensorInt64Fill",
    "bool": "GivenTensorBoolFill",
}


class Net(bytes):
    """As an argument, it is a net and not a text."""


def varint(number):
    number &= 2**64 - 1
    more = varint(number >> 7) if number > 127 else b""
    return bytes([number & 127 | (128 if more else 0)]) + more


def field(number, content):
    content = content.encode() if isinstance(content, str) else content
    return varint(number << 3 | 2) + varint(len(content)) + content


def scalar(value, in_list):
    shift = 3 if in_list else 0
    if isinstance(value, str | bytes):
        return field(4 + shift, value)
    if isinstance(value, float):
        return varint((2 + shift) << 3 | 5) + struct.pack("<f", value)
    return varint((3 + shift) << 3) + varint(int(value))


def argument(name, value, packed):
    if isinstance(value, Net):
        content = field(8, value)
    elif isinstance(value, np.ndarray) and value.dtype == np.float32:
        tagged = np.full(value.size, 5 << 3 | 5, "u1, <f4")
        tagged["f1"] = value.ravel()
        content = field(5, value.tobytes()) if packed else tagged.tobytes()
    elif isinstance(value, list | tuple | np.ndarray):
        content = b"".join(scalar(each, True) for each in np.ravel(value).tolist())
    else:
        content = scalar(value, False)
    return field(1, name) + content


def op(kind, inputs="x", outputs="y", packed=False, **arguments):
    """The names of the blobs are apart by spaces."""
    return (
        b"".join(field(1, name) for name in inputs.split())
        + b"".join(field(2, name) for name in outputs.split())
        + field(4, kind)
        + b"".join(field(5, argument(*each, packed)) for each in arguments.items())
    )


def net(ops, inputs=(), outputs=()):
    return Net(
        field(1, "net")
        + b"".join(field(2, each) for each in ops)
        + field(5, b"")
        + b"".join(field(7, name) for name in inputs)
        + b"".join(field(8, name) for name in outputs)
    )


def fill(name, weight, packed=False):
    """A quantized weight is its integers, its scale and its zero point."""
    if not isinstance(weight, tuple):
        return op(FILLS[weight.dtype.name], "", name, packed, shape=weight.shape, values=weight)
    integers, scale, zero = weight
    grid = {"shape": integers.shape, "Y_scale": scale, "Y_zero_point": zero}
    if integers.dtype == np.uint8:
        return op("Int8GivenTensorFill", "", name, values=integers.tobytes(), **grid)
    return op("Int8GivenIntTensorFill", "", name, values=integers, **grid)


def init_net(weights, packed=False):
    return net([fill(*each, packed) for each in weights.items()])


def pair(ops, weights, inputs=("x",), outputs=("y",)):
    return init_net(weights), net(ops, [*inputs, *weights], outputs)


def write_pair(folder, nets):
    folder.mkdir(exist_ok=True)
    paths = folder / "init_net.pb", folder / "predict_net.pb"
    for path, content in zip(paths, nets, strict=True):
        path.write_bytes(content)
    return paths
