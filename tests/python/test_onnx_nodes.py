"""The ONNX project's own node tests, for every operator that Twite claims.

A case takes part if Twite claims all of its operators. It then either passes, at the project's own
tolerance, or is refused with an error that names one of the reasons below.
"""

import re
import warnings
from pathlib import Path

import numpy as np
import onnx
import pytest
import twite
from onnx import TensorProto, helper, numpy_helper
from onnx.backend.test.case.node import collect_testcases

from oracle import load_oracle

CLAIMED = set(twite.supported_operators("onnx"))

# Twite has no such element types. A case that holds one must be refused by that name.
MISSING_TYPES = {
    number: name.lower()
    for name, number in TensorProto.DataType.items()
    if name.startswith(("FLOAT8", "FLOAT6", "FLOAT4", "COMPLEX"))
    or name in ("STRING", "INT2", "UINT2")
}

# The other cases that must be refused, and words that the error must hold.
REFUSED = {
    "test_training_dropout": "training_mode",
    "test_training_dropout_default": "training_mode",
    "test_training_dropout_default_mask": "training_mode",
    "test_training_dropout_mask": "training_mode",
}

# An "expanded" case spells an operator out in others, and keeps its expected values. These ones
# cannot give them: they take log(1 + 3e-8) in float32, or round each step to float16.
UNATTAINABLE = r"test_(logsoftmax_small_log_probability.*|attention_4d_causal_fp16)_expanded"

# This one's divisor counts what ceil_mode adds past the pads. PyTorch's and ONNX Runtime's do not,
# and files come from them, so ONNX Runtime gives its expected values.
DISPUTED = "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"

# These are retired, or their only node tests take or give a sequence, which a model may hold only
# inside. The other test_onnx files must cover them.
WITHOUT_NODE_TESTS = {
    *("Affine", "ConstantFill", "Crop", "DynamicSlice", "ImageScaler", "ParametricSoftplus"),
    *("Scale", "ScaledTanh"),
    *("ConcatFromSequence", "SplitToSequence", "SequenceAt", "SequenceConstruct"),
    *("SequenceEmpty", "SequenceErase", "SequenceInsert", "SequenceLength"),
}


def graphs_in(graph):
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from graphs_in(attribute.g)


def operators_in(model):
    nodes = (node for graph in graphs_in(model.graph) for node in graph.node)
    return {f"{n.domain}:{n.op_type}" if n.domain else n.op_type for n in nodes}


def reasons_to_refuse(case):
    """Words of which the error must hold one. There are none if the case must pass."""
    if case.name in REFUSED:
        return {REFUSED[case.name]}
    reasons = set()
    types = set()
    for graph in graphs_in(case.model.graph):
        for value in (*graph.input, *graph.output):
            types.add(value.type.tensor_type.elem_type)
        types.update(tensor.data_type for tensor in graph.initializer)
        for attribute in (each for node in graph.node for each in node.attribute):
            types.add(attribute.i if attribute.name == "to" else attribute.t.data_type)
    for value in (*case.model.graph.input, *case.model.graph.output):
        kind = value.type.WhichOneof("value")
        if kind != "tensor_type":
            reasons.add(f"type {kind.removesuffix('_type')}")
    return reasons | {f"element type {MISSING_TYPES[t]}" for t in types & MISSING_TYPES.keys()}


with warnings.catch_warnings():
    warnings.simplefilter("ignore")  # The cases overflow and divide by zero on purpose.
    CASES = [
        case
        for case in collect_testcases()
        if operators_in(case.model) <= CLAIMED and not re.match(UNATTAINABLE, case.name)
    ]
RUNNABLE = [case for case in CASES if not reasons_to_refuse(case)]
REFUSABLE = [case for case in CASES if reasons_to_refuse(case)]


def as_array(value):
    return numpy_helper.to_array(value) if isinstance(value, TensorProto) else np.asarray(value)


def is_packed(value):
    return value.type.tensor_type.elem_type in (TensorProto.INT4, TensorProto.UINT4)


def prepare(case, inputs, form):
    """The case's model in one of the forms, and what to feed it.

    No array holds packed 4-bit numbers, so those go in as weights, and come out as int8.
    """
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    graph = model.graph
    feed = {}
    for value, array in zip(graph.input, map(as_array, inputs), strict=True):
        if form == "weights" or is_packed(value):
            graph.initializer.append(numpy_helper.from_array(array, value.name))
            continue
        feed[value.name] = array
        if form == "symbolic" and array.size:
            for axis, dim in enumerate(value.type.tensor_type.shape.dim):
                dim.dim_param = f"{value.name}_{axis}"
    for value in filter(is_packed, graph.output):
        graph.node.append(
            helper.make_node("Cast", [value.name], [f"{value.name}_int8"], to=TensorProto.INT8)
        )
        value.name += "_int8"
        value.type.tensor_type.elem_type = TensorProto.INT8
    return model.SerializeToString(), feed


def assert_matches(actual, expected, case):
    if expected.dtype.name in ("int4", "uint4"):
        expected = expected.astype(np.int8)
        if case.name.startswith(("test_cast_FLOAT", "test_castlike_FLOAT")):
            # The cast of a float that is out of range is undefined.
            defined = as_array(case.data_sets[0][0][0]) == expected
            assert len(set(expected[defined])) == 16
            actual, expected = actual[defined], expected[defined]
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if expected.dtype.kind in "biu":
        np.testing.assert_array_equal(actual, expected)
        return
    # The project's runner allows bfloat16 two units in the last place.
    rtol = max(case.rtol, 2**-6) if expected.dtype.name == "bfloat16" else case.rtol
    np.testing.assert_allclose(actual.astype("f8"), expected.astype("f8"), rtol, case.atol)


@pytest.mark.parametrize(
    ("backend", "form"),
    [("reference", "fixed"), ("cpu", "fixed"), ("cpu", "symbolic"), ("cpu", "weights")],
)
@pytest.mark.parametrize("case", RUNNABLE, ids=lambda case: case.name)
def test_node(case, backend, form):
    """The inputs have fixed sizes, as the project wrote them, or symbolic ones, or are weights."""
    for inputs, outputs in case.data_sets:
        model, feed = prepare(case, inputs, form)
        results = twite.load(model, backend=backend, threads=1).run(feed)
        wanted = load_oracle(model)(feed).values() if case.name == DISPUTED else outputs
        for actual, expected in zip(results.values(), wanted, strict=True):
            assert_matches(actual, as_array(expected), case)


@pytest.mark.parametrize("case", REFUSABLE, ids=lambda case: case.name)
def test_what_is_left_out_is_refused_by_name(case):
    with pytest.raises(twite.UnsupportedError) as caught:
        model = twite.load(case.model.SerializeToString(), threads=1)
        model.run(prepare(case, case.data_sets[0][0], "fixed")[1])
    assert any(reason in str(caught.value) for reason in reasons_to_refuse(case)), caught.value


def test_each_claimed_operator_is_covered():
    covered = set().union(*(operators_in(case.model) for case in RUNNABLE))
    assert CLAIMED - covered == WITHOUT_NODE_TESTS
    assert REFUSED.keys() <= {case.name for case in CASES}
    this = Path(__file__)
    others = "".join(p.read_text() for p in this.parent.glob("test_onnx_*.py") if p != this)
    assert [name for name in WITHOUT_NODE_TESTS if not re.search(rf"= {name}[<(]", others)] == []
