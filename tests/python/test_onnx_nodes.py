"""All of the ONNX project's own node tests.

A case passes, at the project's own tolerance, or is refused with an error that names the operator
or the type that Twite lacks. The few whose expected values cannot be had are listed below.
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

# These expect the draws of NumPy's generator. test_onnx_random.py checks the distributions.
DRAWN = r"test_(bernoulli|training_dropout(?!_zero_ratio)).*"


def by_onnx_runtime(model, feed, _inputs):
    return load_oracle(model)(feed).values()


def by_float64_transform(_model, _feed, inputs):
    y = np.fft.ifft(inputs[0].astype("f8") @ [1, 1j], axis=1)
    return [np.stack([y.real, y.imag], axis=-1).astype("f4")]


# Cases whose expected values come from elsewhere. They do not count as passing.
DISPUTED = {
    # Its divisor counts what ceil_mode adds past the pads. PyTorch's and ONNX Runtime's do not, and
    # files come from them.
    "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True": by_onnx_runtime,
    # An "expanded" case spells an operator out in others, and keeps its expected values. These
    # cannot give them, since they take the logarithm of a sum that rounds to 1.
    **{
        f"test_logsoftmax_small_log_probability_{dtype}_axis_{axis}_expanded{end}": by_onnx_runtime
        for dtype in ("float32", "float64")
        for axis in (0, 1, -1)
        for end in ("", "_ver18")
    },
    # Where the result is 0, these expect the rounding error of NumPy's float32 transform.
    "test_dft_inverse": by_float64_transform,
    "test_dft_inverse_opset19": by_float64_transform,
}

# `reference` rounds each step of these to float16, as they are written. Their expected values were
# rounded once, like those of `cpu`.
ROUNDED_ONCE = r"test_(logsoftmax_small.*float16.*|attention_4d_causal_fp16)_expanded(_ver18)?"

# The kinds of case that the share which must pass leaves out: by a word in the reason for refusing
# it, and by an operator.
OTHER_KINDS_OF_VALUE = r"type (string|sequence|optional|float[468])"
OTHER_KINDS_OF_OPERATOR = r"Sequence|Optional|Image|\.training:"

# These are retired, or have no node test, or only ones that take or give a sequence, which a model
# may hold only inside. The other test_onnx files must cover them.
WITHOUT_NODE_TESTS = {
    *("Affine", "ConstantFill", "Crop", "DynamicSlice", "ImageScaler", "ParametricSoftplus"),
    *("Scale", "ScaledTanh"),
    *("ConcatFromSequence", "SplitToSequence", "SequenceAt", "SequenceConstruct"),
    *("SequenceEmpty", "SequenceErase", "SequenceInsert", "SequenceLength"),
    *("Bernoulli", "Multinomial", "RandomNormal", "RandomNormalLike"),
    *("RandomUniform", "RandomUniformLike", "SimplifiedLayerNormalization"),
    *(name for name in CLAIMED if name.startswith("com.microsoft:")),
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
    reasons = {f"{name} (" for name in operators_in(case.model) - CLAIMED}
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
    CASES = collect_testcases()
REFUSABLE = [case for case in CASES if reasons_to_refuse(case)]
ACCEPTED = [case for case in CASES if not reasons_to_refuse(case)]
RUNNABLE = [case for case in ACCEPTED if not re.fullmatch(DRAWN, case.name)]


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
    if backend == "reference" and re.fullmatch(ROUNDED_ONCE, case.name):
        pytest.skip("it expects more precision than its graph asks for")
    for inputs, outputs in case.data_sets:
        model, feed = prepare(case, inputs, form)
        results = twite.load(model, backend=backend, threads=1).run(feed)
        wanted = DISPUTED[case.name](model, feed, inputs) if case.name in DISPUTED else outputs
        for actual, expected in zip(results.values(), wanted, strict=True):
            assert_matches(actual, as_array(expected), case)


@pytest.mark.parametrize(
    "case", [case for case in ACCEPTED if re.fullmatch(DRAWN, case.name)], ids=lambda c: c.name
)
def test_draws_have_the_expected_types(case):
    inputs, outputs = case.data_sets[0]
    model, feed = prepare(case, inputs, "fixed")
    results = twite.load(model, threads=1).run(feed).values()
    assert [(x.dtype, x.shape) for x in results] == [(x.dtype, x.shape) for x in outputs]


@pytest.mark.parametrize("case", REFUSABLE, ids=lambda case: case.name)
def test_what_is_left_out_is_refused_by_name(case):
    with pytest.raises(twite.UnsupportedError) as caught:
        model = twite.load(case.model.SerializeToString(), threads=1)
        model.run(prepare(case, case.data_sets[0][0], "fixed")[1])
    assert any(reason in str(caught.value) for reason in reasons_to_refuse(case)), caught.value


def test_each_claimed_operator_is_covered():
    covered = set().union(*(operators_in(case.model) for case in RUNNABLE))
    assert CLAIMED - covered == WITHOUT_NODE_TESTS
    assert DISPUTED.keys() <= {case.name for case in RUNNABLE}
    this = Path(__file__)
    others = "".join(p.read_text() for p in this.parent.glob("test_onnx_*.py") if p != this)
    spelt = [name.replace(":", ".") for name in WITHOUT_NODE_TESTS]
    assert [name for name in spelt if not re.search(rf"= {name}[<(]", others)] == []


def is_of_another_kind(case):
    return any(re.search(OTHER_KINDS_OF_VALUE, why) for why in reasons_to_refuse(case)) or any(
        re.search(OTHER_KINDS_OF_OPERATOR, name) for name in operators_in(case.model)
    )


def test_the_share_that_passes_is_high_and_documented():
    passing = {case.name for case in RUNNABLE} - DISPUTED.keys()
    counted = {case.name for case in CASES if not is_of_another_kind(case)}
    assert len(passing & counted) >= 0.95 * len(counted)
    page = (Path(__file__).resolve().parents[2] / "docs/operators.md").read_text()
    rows = [
        f"| {len(names)} | {len(passing & names)} ({len(passing & names) / len(names):.1%}) "
        f"| {len(names & {case.name for case in REFUSABLE})} |"
        for names in ({case.name for case in CASES}, counted)
    ]
    assert [row for row in rows if row not in page] == []
