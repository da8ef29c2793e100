"""Models that are far too large, and models of any size in several shapes.

`python vast_models.py FOLDER SIZE...` writes them all, for the benchmark section `limits`.
"""

import sys
from pathlib import Path

import flatbuffers
import numpy as np

import caffe2_writer as caffe2
import pt2_writer as pt2
import pte_writer as pte
import tflite_writer as tflite
from caffe2_writer import field, varint

ELEMENT_TYPES = {"float32": 1, "uint8": 2, "int64": 7, "bool": 9}
ONE = np.ones(1, np.float32)


# ---- ONNX, as bytes: its own package is slow for so many nodes, and refuses deep nesting


def number(tag, value):
    return varint(tag << 3) + varint(value)


def fields(tag, contents):
    return b"".join(field(tag, content) for content in contents)


def node(kind, inputs, outputs, name="", **attributes):
    """The names are apart by spaces. An attribute is a number or a graph."""
    listed = [
        field(1, key) + (number(3, value) if isinstance(value, int) else field(6, value))
        for key, value in attributes.items()
    ]
    inputs = ["" if each == "-" else each for each in inputs.split()]
    ends = fields(1, inputs) + fields(2, outputs.split())
    return ends + field(3, name) + field(4, kind) + fields(5, listed)


def value(name, dtype="float32", shape=(1,)):
    sizes = fields(1, (number(1, size) for size in shape))
    return field(1, name) + field(2, field(1, number(1, ELEMENT_TYPES[dtype]) + field(2, sizes)))


def weight(name, array):
    array = np.asarray(array)
    sizes = b"".join(number(1, size) for size in array.shape)
    kind = number(2, ELEMENT_TYPES[array.dtype.name])
    return sizes + kind + field(8, name) + field(9, array.tobytes())


def graph(nodes, outputs="y", inputs=(), **weights):
    stored = fields(5, (weight(*each) for each in weights.items()))
    results = fields(12, (field(1, name) for name in outputs.split()))
    return fields(1, nodes) + stored + fields(11, inputs) + results


def function(name, nodes):
    return field(1, name) + field(4, "x") + field(5, "y") + fields(7, nodes)


def model(nodes, outputs="y", inputs=None, functions=(), **weights):
    """By default it takes x, one float."""
    body = graph(nodes, outputs, inputs or [value("x")], **weights)
    return number(1, 8) + field(7, body) + field(8, number(2, 17)) + fields(25, functions)


def names(prefix, count):
    return " ".join(f"{prefix}{i}" for i in range(count))


def chain(count, step, **options):
    """`step(i, a, b)` gives the nodes that make b from a."""
    ends = ["x", *names("v", count - 1).split(), "y"]
    return model([n for i in range(count) for n in step(i, ends[i], ends[i + 1])], **options)


def loop(a, b, body, trips="trips", condition="-", go_on="on"):
    """The nodes of `body` make `next` from `now`."""
    inputs = [value("i", "int64", ()), value("on", "bool", ()), field(1, "now")]
    return node("Loop", f"{trips} {condition} {a}", b, body=graph(body, f"{go_on} next", inputs))


def choice(a, b, yes):
    """The nodes `yes` make `then`, if x is not 0."""
    no = graph([node("Neg", a, "else")], "else")
    test = node("Cast", "x", f"{b}?", to=ELEMENT_TYPES["bool"])
    return [test, node("If", f"{b}?", b, then_branch=graph(yes, "then"), else_branch=no)]


def nested_loops(depth, trips):
    """Gives x + trips ** depth."""
    body = [node("Add", "now one", "next")]
    for _ in range(depth - 1):
        body = [loop("now", "next", body)]
    return model([loop("x", "y", body)], trips=np.int64(trips), one=ONE)


def nested_choices(depth):
    """Gives 2 x."""
    nodes = [node("Add", "x x", "then")]
    for _ in range(depth - 1):
        nodes = choice("x", "then", nodes)
    return model(choice("x", "y", nodes))


def doubling_functions(depth, last=None):
    """Each calls the next twice, and the last gives -x."""
    functions = [function(f"f{depth}", [last or node("Neg", "x", "y")])]
    for i in range(depth):
        callee = f"f{i + 1}"
        functions.append(function(f"f{i}", [node(callee, "x", "a"), node(callee, "a", "y")]))
    return model([node("f0", "x", "y")], functions=functions)


def counting_loop():
    """Goes on until it has counted x down to 0, and gives what is left."""
    body = [node("Sub", "now one", "next"), node("Greater", "next zero", "more")]
    nodes = [loop("x", "y", body, "-", "go", "more")]
    return model(nodes, go=True, one=ONE, zero=0 * ONE)


def endless_loop():
    body = [node("Sin", "now", "next"), node("Less", "next two", "more")]
    return model([loop("x", "y", body, "-", "go", "more")], go=True, two=2 * ONE)


def endless_unrolling():
    body = [node("SequenceAt", "now first", "a"), node("Sin", "a", "b")]
    body.append(node("SequenceConstruct", "b", "next"))
    nodes = [node("SequenceConstruct", "x", "list"), loop("list", "last", body, "-")]
    return model([*nodes, node("SequenceAt", "last first", "y")], first=np.int64(0))


def growing_loops():
    """A loop's body is imported again once it turns out to change the size that it carries."""
    grow = node("Concat", "x x now", "next", axis=0)
    body = [grow]
    for _ in range(30):
        body = [loop("x", "inner", body), grow]
    return model([loop("x", "y", body)], trips=np.int64(1))


def computed_shape():
    nodes = [node("Expand", "one size", "all"), node("ReduceMax", "all", "shape")]
    return model([*nodes, node("Reshape", "x shape", "y")], one=[1], size=[1 << 33])


def long_fold():
    """Its constants come to 4 GB, of which a run needs 8 MB at a time."""
    nodes = [node("Expand", "one size", "c0")]
    nodes += [node("Neg", f"c{i}", f"c{i + 1}") for i in range(1000)]
    nodes += [node("ReduceMax", "c1000", "most"), node("Add", "x most", "y")]
    return model(nodes, one=ONE, size=[1 << 20])


def many_inputs(count):
    inputs = [value(name) for name in names("x", count).split()]
    return model([node("Sum", names("x", count), "y")], inputs=inputs)


def fan_out(count):
    nodes = [node("Mul", f"x w{i}", f"v{i}") for i in range(count)]
    return nodes, {f"w{i}": ONE * (i + 2) for i in range(count)}


def joined_fan(count):
    nodes, weights = fan_out(count)
    return model([*nodes, node("Concat", names("v", count), "y", axis=0)], **weights)


def many_outputs(count):
    nodes, weights = fan_out(count)
    return model(nodes, names("v", count), **weights)


def quantized_inputs(count):
    inputs = [value(name, "uint8") for name in names("x", count).split()]
    nodes = [node("DequantizeLinear", f"x{i} step", f"v{i}") for i in range(count)]
    return model(nodes, names("v", count), inputs, step=np.float32(0.5))


def convolutions(count):
    def step(i, a, b):
        return [node("Conv", f"{a} w{i}", f"c{i}"), node("Relu", f"c{i}", b)]

    weights = {f"w{i}": np.full((4, 4, 1, 1), 1 / (i + 4), np.float32) for i in range(count // 2)}
    return chain(count // 2, step, inputs=[value("x", shape=(1, 4, 2, 2))], **weights)


# ---- The other formats


def tflite_chain(count):
    writer = tflite.Writer()
    ends = [writer.input((1,))]
    for i in range(count):
        ends.append(writer.op("MUL", [ends[-1], writer.constant(ONE + i)]))
    writer.outputs = ends[1:]
    return bytes(writer)


def tflite_doubling(depth=30):
    graphs = [tflite.Writer()]
    graphs += [graphs[0].subgraph() for _ in range(depth)]
    for each in graphs[:-1]:
        x, callee = each.input((1,)), each.index + 1
        options = tflite.table("IfOptions", then_subgraph_index=callee, else_subgraph_index=callee)
        for _ in range(2):
            x = each.op("IF", [each.constant(True), x], None, options)
        each.outputs = [x]
    graphs[-1].outputs = [graphs[-1].op("SIN", [graphs[-1].input((1,))])]
    return bytes(graphs[0])


def shared_tables(mark, root, outer, inner, count=100_000):
    """Field `outer` of the root lists one table `count` times, and so does that one's `inner`."""
    builder = flatbuffers.Builder()
    table = pte.build(builder, {})
    for place, scalars in ((inner, {}), (outer, root)):
        builder.StartVector(4, count, 4)
        for _ in range(count):
            builder.PrependUOffsetTRelative(table)
        listed = builder.EndVector()
        builder.StartObject(place + 1)
        builder.PrependUOffsetTRelativeSlot(place, listed, 0)
        for slot, scalar in scalars.items():
            builder.PrependUint32Slot(slot, scalar, 0)
        table = builder.EndObject()
    builder.Finish(table, mark)
    return bytes(builder.Output())


def pt2_chain(count):
    program = pt2.Program()
    program.input(x := "x", (1,))
    for i in range(count):
        program.weight(f"w{i}", ONE + i, (1,))
        x = program.call("mul.Tensor", (1,), self=x, other=f"w{i}")
    return pt2.archive(program.members(x))


def pt2_long_list():
    members = pt2.Program().members()
    return pt2.archive(members | {"models/model.json": "[" + "0," * 5_000_000 + "0]"})


def pte_chain(count):
    method = pte.Method()
    x = method.input((1,))
    for _ in range(count):
        x = method.kernel("aten::sin.out", x, out=method.tensor((1,)))
    method.outputs = [x]
    return pte.program(method)


def caffe2_chain(count):
    """One net, which holds its weights."""
    fills = [caffe2.fill(f"w{i}", ONE + i) for i in range(count)]
    steps = [caffe2.op("Mul", f"x{i} w{i}", f"x{i + 1}") for i in range(count)]
    return caffe2.net(fills + steps, ["x0"], [f"x{count}"])


def empty_nodes():
    return number(1, 8) + field(7, field(1, b"") * 2**23) + field(8, number(2, 17))


def crowded_node(content):
    return model([node("Relu", "x", "y") + content])


def each_step(kind):
    return lambda _, a, b: [node(kind, a, b)]


# By name: the limit that it passes at the default, and its maker.
TOO_LARGE = {
    "functions that call the next twice": ("nodes", lambda: doubling_functions(30)),
    "a long name in such a function": (
        "nodes",
        lambda: doubling_functions(12, node("Neg", "x", "y", "n" * 2**20)),
    ),
    "a loop that unrolls for ever": ("nodes", endless_unrolling),
    "loops that are each imported twice": ("nodes", growing_loops),
    "a shape from 64 GB of constants": ("nodes", computed_shape),
    "sizes that depend on the data": (
        "nodes",
        lambda: model([node("NonZero", "x", f"v{i}") for i in range(20_000)], "v0"),
    ),
    "millions of empty nodes": ("nodes", empty_nodes),
    "millions of attributes": ("structure_size", lambda: crowded_node(field(5, b"") * 2**22)),
    "a list of 40 million numbers": (
        "structure_size",
        lambda: crowded_node(field(5, field(8, bytes(40_000_000)))),
    ),
    "TFLite subgraphs that call the next twice": ("nodes", tflite_doubling),
    "TFLite tables that are shared": (None, lambda: shared_tables(b"TFL3", {0: 3}, 2, 0)),
    "ExecuTorch tables that are shared": (
        "structure_size",
        lambda: shared_tables(b"ET12", {}, 1, 6),
    ),
    "PyTorch JSON of 5 million values": ("structure_size", pt2_long_list),
    "a million Caffe2 operators": (
        "nodes",
        lambda: field(1, "net") + field(2, caffe2.op("Relu")) * 2**20,
    ),
    "rank 13": (
        "rank",
        lambda: model([node("Relu", "x", "y")], inputs=[value("x", shape=[1] * 13)]),
    ),
    "branches 33 deep": ("nesting", lambda: nested_choices(33)),
    "a loop that never ends": ("loop_trips", endless_loop),
    "a loop of 2^62 trips": ("loop_trips", lambda: nested_loops(1, 2**62)),
    "loops of 100 trips, 8 deep": ("loop_trips", lambda: nested_loops(8, 100)),
}

# By name: a function from about a number of nodes to a model.
SHAPES = {
    "ONNX, a chain": lambda n: chain(n, each_step("Sin")),
    "ONNX, convolutions": convolutions,
    "ONNX, a fan that joins": joined_fan,
    "ONNX, inputs": many_inputs,
    "ONNX, quantized inputs": quantized_inputs,
    "ONNX, outputs and weights": many_outputs,
    "ONNX, calls of a function": lambda n: chain(
        n, each_step("f"), functions=[function("f", [node("Sin", "x", "y")])]
    ),
    "ONNX, branches": lambda n: chain(
        n // 4, lambda _, a, b: choice(a, b, [node("Sin", a, "then")])
    ),
    "ONNX, loops": lambda n: chain(
        n // 2, lambda _, a, b: [loop(a, b, [node("Sin", "now", "next")])], trips=np.int64(2)
    ),
    "TFLite, a chain of outputs": tflite_chain,
    "PyTorch, a chain": pt2_chain,
    "ExecuTorch, a chain": pte_chain,
    "Caffe2, a chain": caffe2_chain,
}


def write_all(folder, sizes):
    for name, (_, make) in TOO_LARGE.items():
        (folder / f"{name}.refused").write_bytes(make())
    for name, make in SHAPES.items():
        for size in sizes:
            (folder / f"{name}.{size}").write_bytes(make(size))


if __name__ == "__main__":
    write_all(Path(sys.argv[1]), [int(size) for size in sys.argv[2:]])
