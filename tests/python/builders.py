"""Small ONNX models, built in a line or two."""

import numpy as np
from onnx import helper, numpy_helper

node = helper.make_node


def value(name, shape, dtype=np.float32):
    """Declares an input or an output. A str in `shape` is a size that may change."""
    return helper.make_tensor_value_info(
        name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape
    )


def make_model(nodes, inputs, outputs, weights=None, opset=17):
    """`inputs` and `outputs` are lists of `value`, and `weights` maps names to arrays."""
    initializers = [numpy_helper.from_array(np.asarray(w), n) for n, w in (weights or {}).items()]
    graph = helper.make_graph(nodes, "test", inputs, outputs, initializers)
    domains = sorted({each.domain for each in nodes} - {""})
    opsets = [helper.make_opsetid("", opset), *(helper.make_opsetid(d, 1) for d in domains)]
    version = helper.find_min_ir_version_for(opsets[:1])
    return helper.make_model(graph, opset_imports=opsets, ir_version=max(version, 4))


def identity(shape, dtype=np.float32, name="x"):
    """y = x, which shows what reached the model."""
    nodes = [node("Identity", [name], ["y"])]
    return make_model(nodes, [value(name, shape, dtype)], [value("y", shape, dtype)])


def difference(first="a", second="b", dtype=np.float32):
    """y = first - second, for [batch, 3], which shows inputs that were swapped."""
    inputs = [value(name, ["batch", 3], dtype) for name in (first, second)]
    return make_model(
        [node("Sub", [first, second], ["y"])], inputs, [value("y", ["batch", 3], dtype)]
    )


def endless():
    """Takes float32 [1024, 1024] through 4000 matmuls, which lasts for minutes."""
    steps = 4000
    nodes = [node("MatMul", [f"v{i}", "v0"], [f"v{i + 1}"]) for i in range(steps)]
    return make_model(nodes, [value("v0", [1024, 1024])], [value(f"v{steps}", [1024, 1024])])


def unsupported():
    """Has three operators that Twite cannot run, and a Relu."""
    nodes = [
        node("Frobnicate", ["x"], ["a"], domain="org.example"),
        node("Relu", ["a"], ["b"]),
        node("Defrobnicate", ["b"], ["c"], domain="org.example"),
        node("Det", ["c"], ["y"]),
    ]
    return make_model(nodes, [value("x", ["batch", 2, 2])], [value("y", ["batch"])])
