"""Well-formed files that say what no exporter would. Each gets an error that names its fault."""

import numpy as np
import pytest
import twite
from onnx import helper

import caffe2_writer
import pt2_writer
import pte_writer
from builders import make_model, value
from tflite_writer import Writer, run_twite, table

ONES = np.ones(3, np.float32)


def refusal(content, inputs=ONES):
    with pytest.raises(twite.Error) as caught:
        twite.load(content).run(inputs)
    assert not isinstance(caught.value, twite.InternalError)
    return str(caught.value)


def onnx_bytes(nodes, shape=(3,), **weights):
    model = make_model(nodes, [value("x", shape)], [value("y", None)], weights)
    return model.SerializeToString()


@pytest.mark.parametrize("kind", ["Reshape", "Expand", "Tile"])
def test_a_list_of_sizes_is_not_made_before_its_length_is_checked(kind):
    nodes = [
        helper.make_node("Expand", ["one", "length"], ["sizes"]),
        helper.make_node(kind, ["x", "sizes"], ["y"]),
    ]
    assert "1000000 elements" in refusal(onnx_bytes(nodes, one=1, length=[10**6]))


def test_the_taps_of_a_resize_count_against_the_memory_limit():
    nodes = [helper.make_node("Resize", ["x", "", "", "sizes"], ["y"], mode="cubic")]
    content = onnx_bytes(nodes, (1, 1, 2, 2), sizes=[1, 1, 1, 2**26])
    needed = 2**26 * 4 * 12  # Four taps for each pixel, each an index and a weight.
    twite.set_limit("memory", 2**31)  # The result would fit.
    try:
        assert f"{needed} bytes are needed" in refusal(content, np.ones((1, 1, 2, 2), np.float32))
    finally:
        twite.set_limit("memory", 0)


def test_a_fill_takes_no_memory_until_it_is_read(tmp_path):
    init = caffe2_writer.net(
        [caffe2_writer.op("ConstantFill", "", "w", shape=(2**20, 2**20), value=0.5)]
    )
    steps = [caffe2_writer.op("Size", "w", "n"), caffe2_writer.op("Relu")]
    caffe2_writer.write_pair(tmp_path, (init, caffe2_writer.net(steps, ["x", "w"], ["n", "y"])))
    assert twite.load(tmp_path).run(ONES)["n"] == 2**40


# ---- TFLite's states, which must not outlast the region that gave them their values


def handle(graph):
    options = table("VarHandleOptions", container="", shared_name="total")
    return graph.op("VAR_HANDLE", [], graph.tensor((), "RESOURCE"), options)


def test_the_walk_goes_on_after_a_refusal_inside_a_loop():
    model = Writer()
    condition, body = model.subgraph(), model.subgraph()
    condition.input((3,))
    condition.outputs = [condition.constant(True)]
    x = body.input((3,))
    body.op("ASSIGN_VARIABLE", [handle(body), x], [])
    refused = table("AddOptions", fused_activation_function=5)
    body.outputs = [body.op("ADD", [x, x], body.tensor((3,)), refused)]
    options = table("WhileOptions", cond_subgraph_index=1, body_subgraph_index=2)
    model.op("WHILE", [model.input((3,))], model.tensor((3,)), options)
    total = model.op("READ_VARIABLE", [handle(model)], model.tensor((3,)))
    noise = model.op("RANDOM_UNIFORM", [model.constant([3])], model.tensor((3,)))
    model.outputs = [model.op("ADD", [total, noise], model.tensor((3,)), refused)]
    assert refusal(bytes(model)).count("SIGN_BIT") == 2


def test_an_initializer_may_assign_nothing():
    model = Writer()
    start = model.subgraph()
    start.op("NEG", [start.constant(1.0)])
    model.op("CALL_ONCE", [], [], table("CallOnceOptions", init_subgraph_index=start.index))
    model.outputs = [model.op("NEG", [model.input((3,))], model.tensor((3,)))]
    np.testing.assert_array_equal(run_twite(twite.load(bytes(model)), [ONES])[0], -ONES)


def test_a_variable_tensor_keeps_its_size():
    model = Writer()
    x = model.input((3,))
    model.op("NEG", [x], model.tensor((1,), name="kept", is_variable=True))
    model.outputs = [model.op("NEG", [x], model.tensor((3,)))]
    assert 'the variable "kept"' in refusal(bytes(model))


# ---- ATen's arguments

NONE = {"as_none": True}


def pt2_refusal(target, **arguments):
    """A dict among the arguments is JSON, as the file has it."""
    program = pt2_writer.Program()
    program.input("x", [2, 2])
    program.weight("empty", [], [0])
    plain = {key: given for key, given in arguments.items() if not isinstance(given, dict)}
    result = program.call(target, [2, 2], **plain)
    for key in sorted(arguments.keys() - plain.keys()):
        program.nodes[0]["inputs"].append({"name": key, "arg": arguments[key]})
    content = pt2_writer.archive(program.members(result))
    return refusal(content, np.ones((2, 2), np.float32))


@pytest.mark.parametrize(
    ("target", "arguments", "reason"),
    [
        ("view", {"size": NONE}, "is None"),
        ("constant_pad_nd", {"pad": NONE}, "is None"),
        ("expand_as", {"other": NONE}, "is None"),
        ("dropout", {"p": 0.5, "train": NONE}, "random numbers"),
        ("tensor_split.sections", {"sections": 60000}, "60000 pieces"),
        ("_assert_async", {"self": "empty"}, "number of elements"),
    ],
)
def test_odd_arguments(target, arguments, reason):
    assert reason in pt2_refusal(target, **({"self": "x"} | arguments))


def test_a_wrapper_passes_on_no_lists():
    """Each of a chain of them could double the list, and nest it deeper."""
    inner = {"inputs": [pt2_writer.argument("list")], "outputs": [], "nodes": []}
    graph = {"as_graph": {"graph": inner | {"tensor_values": {}, "sym_int_values": {}}}}
    program = pt2_writer.Program()
    program.input("x", [3])
    arguments = [{"as_bool": True}, graph, pt2_writer.argument(["x", "x"])]
    program.nodes.append(
        {
            "target": "torch.ops.higher_order.wrap_with_set_grad_enabled",
            "inputs": [{"name": "", "arg": each} for each in arguments],
            "outputs": [],
        }
    )
    assert "misfits its graph" in refusal(pt2_writer.archive(program.members("x")))


def test_a_limit_of_quantization_is_one_number():
    method = pte_writer.Method()
    x, empty = method.input([3]), method.tensor([0], "int64")
    name = "quantized_decomposed::quantize_per_tensor.out"
    method.outputs = [method.kernel(name, x, 0.5, 0, empty, 9, 1, out=method.tensor([3], "int8"))]
    assert "number of elements" in refusal(pte_writer.program(method))
