"""Single operators on the test double of NNAPI, at each feature level, beside ONNX Runtime."""

import numpy as np
import pytest
import twite

from nnapi_double import operations, reasons
from oracle import assert_outputs_match, load_oracle, noise
from snippets import parse

IMAGE = (2, 4, 7, 9)
LEVELS = (1, 2, 3, 4, 6)


def case(body, level, expected, shape=IMAGE, **weights):
    """From `level` on, `body` runs whole, with the operation `expected`. Tuples are shapes."""
    arrays = {
        name: noise(value, 1 + len(name)) if isinstance(value, tuple) else value
        for name, value in weights.items()
    }
    text = f"(float{list(shape)} x) => (y) {{ {body} }}"
    return pytest.param(text, arrays, shape, level, expected, id=body)


def resize(attributes, level, expected, sizes=(2, 4, 14, 27)):
    return case(f"y = Resize<{attributes}>(x, , , s)", level, expected, s=np.array(sizes))


def ints(*values):
    return np.array(values, np.int64)


ONE = np.float32(1)
POOL = "kernel_shape=[3, 2], strides=[2, 3]"
PLACES = "coordinate_transformation_mode"

# ONNX's images are channels-first, so those cases need TRANSPOSE, which came with level 2.
TAKEN = [
    case(
        "y = Conv<pads=[1, 0, 2, 1], strides=[2, 1]>(x, w, b)", 2, "CONV_2D", w=(5, 4, 3, 2), b=(5,)
    ),
    case("y = Conv<dilations=[2, 3]>(x, w)", 3, "CONV_2D", w=(5, 4, 3, 2)),
    case("y = Conv<group=4, dilations=[1, 2]>(x, w)", 3, "DEPTHWISE_CONV_2D", w=(8, 1, 3, 2)),
    case("y = Conv<group=2>(x, w)", 3, "GROUPED_CONV_2D", w=(6, 2, 3, 2)),
    case("y = Conv<pads=[2, 1], strides=[2]>(x, w)", 2, "CONV_2D", (2, 4, 9), w=(5, 4, 3)),
    case("c = Conv(x, w) s = Add(c, x) y = Relu(s)", 2, "ADD", w=(4, 4, 1, 1)),
    case("c = Conv(x, w) s = Sigmoid(c) y = Mul(c, s)", 2, "LOGISTIC", w=(4, 4, 1, 1)),
    case(
        "y = ConvTranspose<strides=[2, 3], pads=[1, 0, 0, 1]>(x, w, b)",
        3,
        "TRANSPOSE_CONV_2D",
        w=(4, 5, 3, 4),
        b=(5,),
    ),
    case("y = MatMul(x, w)", 1, "FULLY_CONNECTED", w=(9, 5)),
    case("y = Gemm<transB=1>(x, w, b)", 1, "FULLY_CONNECTED", (3, 40), w=(5, 40), b=(5,)),
    case("t = Transpose<perm=[0, 1, 3, 2]>(x) y = MatMul(x, t)", 6, "BATCH_MATMUL"),
    case("y = Gemm<transA=1>(x, w, b)", 6, "BATCH_MATMUL", (4, 3), w=(4, 5), b=(5,)),
    case(f"y = MaxPool<{POOL}, pads=[1, 0, 1, 1]>(x)", 2, "MAX_POOL_2D"),
    case("y = MaxPool<kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1>(x)", 2, "MAX_POOL_2D"),
    case(f"y = AveragePool<{POOL}, pads=[1, 1, 1, 0]>(x)", 2, "AVERAGE_POOL_2D"),
    case(
        f"y = AveragePool<{POOL}, pads=[1, 1, 0, 0], count_include_pad=1, ceil_mode=1>(x)", 2, "PAD"
    ),
    case("y = ReduceMean(x, a)", 1, "AVERAGE_POOL_2D", a=ints(1, 2)),
    case("y = ReduceMean<keepdims=0>(x)", 2, "MEAN"),
    case("y = ReduceSum(x, a)", 3, "REDUCE_SUM", a=ints(0, 3)),
    case("y = ReduceProd(x, a)", 3, "REDUCE_PROD", a=ints(1)),
    case("y = ReduceMax(x, a)", 3, "REDUCE_MAX", a=ints(2)),
    case("y = ReduceMin(x, a)", 3, "REDUCE_MIN", a=ints(2)),
    case("y = Softmax(x)", 1, "SOFTMAX", (2, 3, 5)),
    case("y = Softmax<axis=1>(x)", 3, None),
    case("y = LogSoftmax(x)", 3, "LOG_SOFTMAX"),
    case("y = LayerNormalization(x, w, b)", 3, "SQRT", w=(9,), b=(9,)),
    case("y = Add(x, w)", 1, "ADD", w=(4, 1, 9)),
    case("y = Mul(x, x)", 1, "MUL", (5,)),
    case("y = Sub(w, x)", 2, "SUB", (7, 1), w=(3, 1, 5)),
    case("y = Div(w, x)", 2, "DIV", w=(9,)),
    case("m = Max(x, w) y = Min(m, ww)", 3, "MINIMUM", w=(9,), ww=(7, 1)),
    case("a = Abs(x) y = Pow(a, w)", 3, "POW", w=(9,)),
    case("y = PRelu(x, w)", 3, "PRELU", w=(4, 1, 1)),
    case("y = LeakyRelu<alpha=0.3>(x)", 3, "PRELU"),
    case("y = Relu(x)", 1, "RELU"),
    case("y = Clip(x, a, b)", 1, "RELU1", a=-ONE, b=ONE),
    case("y = Clip(x, a, b)", 3, "MAXIMUM", a=-ONE / 2, b=ONE),
    case("y = Tanh(x)", 1, "TANH"),
    case("y = Floor(x)", 1, "FLOOR"),
    case("y = Reciprocal(x)", 2, "DIV"),
    case("n = Neg(x) e = Exp(n) a = Add(e, o) l = Log(a) y = Sin(l)", 3, "SIN", o=ONE),
    case("y = Elu<alpha=0.7>(x)", 4, "ELU"),
    case("y = HardSigmoid<alpha=0.6, beta=0.4>(x)", 1, "RELU"),
    case("y = HardSwish(x)", 1, None),
    case("r = Relu(x) y = Concat<axis=2>(x, w, r)", 1, "CONCATENATION", w=(2, 4, 1, 9)),
    case("y = Transpose<perm=[2, 0, 3, 1]>(x)", 2, "TRANSPOSE"),
    case("y = Expand(x, s)", 1, "CONCATENATION", (1, 4, 1), s=ints(2, 4, 3)),
    case("y = Pad(x, p)", 2, "PAD", p=ints(0, 1, 2, 0, 1, 0, 0, 3)),
    case("y = Pad(x, p, v)", 3, "PAD_V2", p=ints(0, 1, 2, 0, 1, 0, 0, 3), v=ONE),
    case(
        "y = Slice(x, b, e, a, s)",
        2,
        "STRIDED_SLICE",
        b=ints(1, 5, 8),
        e=ints(4, 1, -99),
        a=ints(1, 2, 3),
        s=ints(2, -2, -4),
    ),
    resize(
        f'mode="nearest", {PLACES}="asymmetric", nearest_mode="floor"', 3, "RESIZE_NEAREST_NEIGHBOR"
    ),
    resize('mode="nearest"', 3, "RESIZE_NEAREST_NEIGHBOR"),
    resize(f'mode="linear", {PLACES}="asymmetric"', 1, "RESIZE_BILINEAR"),
    resize(f'mode="linear", {PLACES}="align_corners"', 4, "RESIZE_BILINEAR"),
    resize('mode="linear"', 4, "RESIZE_BILINEAR", (2, 4, 5, 20)),
    resize('mode="linear"', 4, "RESIZE_BILINEAR", (2, 4, 7, 20)),
]

REFUSED = [
    case("y = Erf(x)", 6, "nnapi has no erf"),
    case("y = Elu<alpha=-1.0>(x)", 6, "negative alpha"),
    case("y = Relu(x)", 6, "more than 4 axes", (2, 2, 2, 2, 2)),
    case("y = CumSum(x, a)", 6, "nnapi has no cumulative", a=np.int64(1)),
    case("y = ArgMax(x)", 6, "int64"),
    case('y = Pad<mode="reflect">(x, p)', 6, "padding but", p=ints(0, 1, 2, 0, 1, 0, 0, 3)),
    case("y = Conv<pads=[1, 1, 1, 1]>(x, w)", 6, "as wide as the window", w=(5, 4, 1, 1)),
    case("y = Conv(x, x)", 6, "computed in the run"),
    case("y = ConvTranspose<group=2>(x, w)", 6, "in groups", w=(4, 3, 2, 2)),
    case(
        "y = ConvTranspose<strides=[2, 2], output_padding=[1, 1]>(x, w)",
        6,
        "negative",
        w=(4, 3, 2, 2),
    ),
    case(f"y = MaxPool<{POOL}, dilations=[2, 1]>(x)", 6, "dilated"),
    case("c = Cast<to=2>(x) y = Add(c, c)", 6, "add of plain integers"),
    resize('mode="cubic"', 6, "cubic"),
    resize(f'mode="nearest", {PLACES}="asymmetric", nearest_mode="ceil"', 6, "at these places"),
]


def run_beside_the_oracle(path, x):
    model = twite.load(path, backend="nnapi", threads=1)
    assert_outputs_match(model.run({"x": x}), load_oracle(path)({"x": x}), 1e-5)
    return model


@pytest.mark.parametrize(("text", "weights", "shape", "least", "expected"), TAKEN)
def test_runs_whole_from_its_level_on(double, save, text, weights, shape, least, expected):
    path = save(parse(text, **weights))
    for level in LEVELS:
        double.offer(level=level)
        model = run_beside_the_oracle(path, noise(shape))
        assert bool(reasons(model)) == (level < least), f"at level {level}:\n{model.placement}"
        if level >= least:
            assert "compute on npu" in double.log()
            assert expected is None or expected in operations(model)


@pytest.mark.parametrize(("text", "weights", "shape", "level", "reason"), REFUSED)
def test_is_refused_by_name(double, save, text, weights, shape, level, reason):
    double.offer(level=level)
    model = run_beside_the_oracle(save(parse(text, **weights)), np.abs(noise(shape)) + 1)
    assert reason in " ".join(reasons(model))


def test_a_refusal_names_the_level_that_it_needs(double, save):
    double.offer(level=2)
    model = run_beside_the_oracle(save(parse("(float[3] x) => (y) { y = Exp(x) }")), noise(3))
    assert reasons(model) == ["EXP needs nnapi's feature level 3, and the device has level 2"]


def test_a_scalar_is_a_tensor_of_one_element(double, save):
    path = save(parse("(float x) => (y) { y = Tanh(x) }"))
    assert operations(run_beside_the_oracle(path, np.array(ONE))) == {"TANH"}
