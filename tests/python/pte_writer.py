"""Writes small ExecuTorch programs and data files, laid out as its exporter lays them out.

method = Method()
x = method.input((2, 3))
method.outputs = [method.kernel("aten::relu.out", x, out=method.tensor((2, 3)))]
twite.load(program(method))
"""

import struct

import flatbuffers
import numpy as np

SCALAR_TYPES = {"uint8": 0, "int8": 1, "int32": 3, "int64": 4, "float32": 6, "bool": 11}
SCALAR_TYPES |= {"float16": 5, "complex64": 9}
LITERALS = {bool: (3, np.uint8), int: (2, np.int64), float: (4, np.float64)}
INT_LIST, TENSOR_LIST, OPTIONAL_TENSOR_LIST = 7, 10, 11


def build(builder, thing):
    """A dict is a table by field number, with NumPy's scalars and arrays for numbers."""
    if isinstance(thing, str):
        return builder.CreateString(thing)
    if isinstance(thing, np.ndarray):
        return builder.CreateNumpyVector(thing)
    if isinstance(thing, list):
        items = [build(builder, item) for item in thing]
        builder.StartVector(4, len(items), 4)
        for item in reversed(items):
            builder.PrependUOffsetTRelative(item)
        return builder.EndVector()
    scalars = {field: item for field, item in thing.items() if isinstance(item, np.generic)}
    others = {field: build(builder, item) for field, item in thing.items() if field not in scalars}
    builder.StartObject(max(thing, default=0) + 1)
    for field, item in scalars.items():
        getattr(builder, f"Prepend{item.dtype.name.title()}Slot")(field, item.item(), None)
    for field, place in others.items():
        builder.PrependUOffsetTRelativeSlot(field, place, 0)
    return builder.EndObject()


def file_of(root, mark, header, segments):
    """`root` takes the segments' table, and `header` the size of all that comes before them."""
    starts = np.cumsum([0, *map(len, segments)], dtype=np.uint64)
    listed = [{0: starts[i], 1: np.uint64(len(each))} for i, each in enumerate(segments)]
    builder = flatbuffers.Builder()
    builder.Finish(build(builder, root(listed)), mark)
    body, extra = bytes(builder.Output()), len(header(0))
    start = struct.pack("<I", struct.unpack_from("<I", body)[0] + extra)
    return start + mark + header(len(body) + extra) + body[8:] + b"".join(segments)


def indices(places):
    return np.array(places, np.int32)


class Place(int):
    """An index into a method's values, as against a Python number."""


class Method:
    def __init__(self, name="forward", input_tree="", output_tree="$"):
        self.name, self.trees = name, {0: input_tree, 1: output_tree}
        self.values, self.inputs, self.outputs, self.instructions = [], [], [], []
        self.operators, self.delegates, self.stored = [], [], []

    def add(self, tag, table):
        self.values.append({0: np.uint8(tag), 1: table})
        return Place(len(self.values) - 1)

    def value(self, thing):
        if isinstance(thing, Place):
            return thing
        if thing is None:
            return self.add(1, {})
        if isinstance(thing, str):
            return self.add(6, {0: thing})
        if isinstance(thing, list):
            return self.add(INT_LIST, {0: np.array([*map(self.value, thing)], np.int64)})
        tag, dtype = LITERALS[type(thing)]
        return self.add(tag, {0: dtype(thing)})

    def tensors(self, places, tag=TENSOR_LIST):
        return self.add(tag, {0: indices(places)})

    def tensor(self, shape, dtype="float32", bounded=False, order=None, at=None, name=None):
        """It is in the memory of the tensor `at`, or else in memory of its own."""
        table = {
            0: np.int8(SCALAR_TYPES[np.dtype(dtype).name]),
            2: indices(shape),
            3: np.array(order or range(len(shape)), np.uint8),
            6: {0: np.uint32(1), 1: np.uint32(4096 * (len(self.values) if at is None else at))},
            8: np.int8(bounded),
        }
        return self.add(5, table | ({9: {1: name}} if name else {}))

    def input(self, *arguments, **options):
        self.inputs.append(self.tensor(*arguments, **options))
        return self.inputs[-1]

    def constant(self, array, order=None, external=None, mutable=False, name=None):
        """`external` is its key in a data file."""
        place = self.tensor(array.shape, array.dtype, order=order, name=name)
        table = self.values[place][1]
        if not mutable:
            del table[6]
        if external:
            table[9] = {1: external, 2: np.int8(1)}
        else:
            self.stored.append((table, array.transpose(order or range(array.ndim)).tobytes()))
        return place

    def instruction(self, tag, first, second):
        self.instructions.append({0: np.uint8(tag), 1: {0: np.int32(first), 1: second}})
        return self.instructions[-1][1]

    def call(self, name, *arguments):
        """Gives the last argument, which is the result."""
        stem, _, overload = name.partition(".")
        self.operators.append({0: stem, 1: overload})
        places = [self.value(argument) for argument in arguments]
        self.instruction(1, len(self.operators) - 1, indices(places))
        return places[-1]

    def kernel(self, name, *arguments, out):
        if isinstance(out, Place):
            return self.call(name, *arguments, out, out)
        self.call(name, *arguments, *out, self.tensors(out))
        return out

    def delegate(self, backend, *places):
        self.delegates.append({0: backend, 1: {}})
        self.instruction(2, len(self.delegates) - 1, indices(places))

    def move(self, source, target):
        self.instruction(3, source, np.int32(target))

    def jump_unless(self, condition, target=0):
        """Gives a function that makes it lead to the next instruction that is added."""
        jump = self.instruction(4, self.value(condition), np.int32(target))
        return lambda: jump.update({1: np.int32(len(self.instructions))})

    def table(self):
        return {
            0: self.name,
            1: self.trees,
            2: self.values,
            3: indices(self.inputs),
            4: indices(self.outputs),
            5: [{2: self.instructions}],
            6: self.operators,
            7: self.delegates,
        }


def program(*methods, inline=False):
    """Equal weights are stored once. Files from before September 2024 have them `inline`."""
    contents = [b""]
    for table, content in (each for method in methods for each in method.stored):
        if content not in contents:
            contents.append(content)
        table[5] = np.uint32(contents.index(content))
    root = {1: [method.table() for method in methods]}
    if inline:
        root[2] = [{0: np.frombuffer(content, np.uint8)} for content in contents]
        return file_of(lambda _: root, b"ET12", lambda _: b"", [])
    offsets = {1: np.cumsum([0, *map(len, contents[:-1])], dtype=np.uint64)}
    return file_of(
        lambda segments: root | {4: segments, 5: offsets, 6: [offsets]},
        b"ET12",
        lambda size: struct.pack("<4sIQQ", b"eh00", 24, size, size),
        [b"".join(contents)],
    )


def data_file(**arrays):
    named = [
        {0: key, 1: np.uint32(i), 2: {0: np.int8(SCALAR_TYPES[x.dtype.name]), 1: indices(x.shape)}}
        for i, (key, x) in enumerate(arrays.items())
    ]
    segments = [x.tobytes() for x in arrays.values()]
    total = sum(map(len, segments))
    return file_of(
        lambda listed: {1: listed, 2: named},
        b"FT01",
        lambda size: struct.pack("<4sI4Q", b"FH01", 40, 48, max(size - 48, 0), size, total),
        segments,
    )
