"""TFLite's elementwise, reducing and data-moving operators, beside LiteRT's reference kernels."""

from dataclasses import dataclass, field

import numpy as np
import pytest

from tflite_writer import Writer, assert_agrees, sample, table

F32, U8, I8, I16, I32, I64 = np.float32, np.uint8, np.int8, np.int16, np.int32, np.int64
ZEROS = {U8: 120, I8: -7, I16: 0}


def grid(dtype, reach=4.0, zero=None):
    if dtype not in ZEROS:
        return {}
    zero = ZEROS[dtype] if zero is None else zero
    return {"scale": reach / 2 ** (np.iinfo(dtype).bits - 1), "zero": zero}


@dataclass
class Fed:
    """An input with these elements."""

    array: np.ndarray
    options: dict = field(default_factory=dict)


def check(name, operands, options=None, dtype=F32, result=None, count=1, **limits):
    """A tuple is the shape of an input of `dtype`, and a list, a number or an array a constant.

    `result` has the options of the outputs, which are like the inputs by default.
    """
    model = Writer()
    inputs, arrays = [], []
    for place, operand in enumerate(operands):
        if isinstance(operand, tuple):
            operand = Fed(sample(operand, dtype, place), grid(dtype))
        if isinstance(operand, Fed):
            inputs.append(model.input(operand.array.shape, operand.array.dtype, **operand.options))
            arrays.append(operand.array)
        else:
            inputs.append(model.constant(operand))
    result = {"dtype": dtype, **(grid(dtype) if result is None else result)}
    outputs = [model.tensor(**result) for _ in range(count)]
    version = 2 if name == "BROADCAST_TO" else 1  # LiteRT lacks its first.
    model.outputs = model.op(name, inputs, outputs, options, version=version)
    assert_agrees(model, arrays, **limits)


def ints(*values):
    return Fed(np.array(values, I32))


def each(names, *dtypes):
    return [(name, dtype) for name in names.split() for dtype in dtypes]


# ---- Elementwise


@pytest.mark.parametrize(
    ("name", "dtype"),
    each("CEIL COS ELU EXP FLOOR GELU LOGISTIC LOG_SOFTMAX NEG ROUND SIGN SIN SQUARE TANH", F32)
    + each("HARD_SWISH RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1", F32, U8, I8)
    + each("ABS", F32, I8, I16, I32)
    + each("ELU EXP GELU", I8)
    + each("NEG SIGN", I32)
    + each("LOGICAL_NOT", np.bool_),
)
def test_functions(name, dtype):
    check(name, [(3, 100)], dtype=dtype, result=grid(dtype, 3))


@pytest.mark.parametrize(("name", "dtype"), each("LOG RSQRT SQRT", F32, I8))
def test_functions_of_positive_numbers(name, dtype):
    x = np.linspace(0.1, 9, 200, dtype=F32) if dtype == F32 else np.arange(-120, 128, dtype=I8)
    check(name, [Fed(x, grid(dtype, zero=-128))], dtype=dtype)


@pytest.mark.parametrize(
    ("name", "dtype", "scale", "zero"),
    [
        ("LOGISTIC", U8, 1 / 256, 0),
        ("LOGISTIC", I8, 1 / 256, -128),
        ("TANH", U8, 1 / 128, 128),
        ("TANH", I8, 1 / 128, 0),
        ("SOFTMAX", U8, 1 / 256, 0),
        ("SOFTMAX", I8, 1 / 256, -128),
        ("LOG_SOFTMAX", U8, 1 / 16, 255),
        ("LOG_SOFTMAX", I8, 1 / 16, 127),
        ("L2_NORMALIZATION", U8, 1 / 128, 128),
        ("L2_NORMALIZATION", I8, 1 / 128, 0),
    ],
)
def test_functions_with_a_fixed_grid(name, dtype, scale, zero):
    options = table("SoftmaxOptions", beta=0.75) if name == "SOFTMAX" else None
    check(name, [(40, 9)], options, dtype, {"scale": scale, "zero": zero})


EVERY_INT16 = np.arange(-(2**15), 2**15).astype(I16)


@pytest.mark.parametrize("reach", [1, 2.7, 8.0002, 11.3, 16])
@pytest.mark.parametrize("name", ["EXP", "GELU", "LOG", "LOGISTIC", "RSQRT", "TANH"])
def test_functions_of_every_int16(name, reach):
    most = {"EXP": np.exp(reach), "GELU": reach, "LOG": 6, "RSQRT": 9}.get(name, 1)
    x = EVERY_INT16[2**15 :] if name == "RSQRT" else EVERY_INT16
    options = table("GeluOptions", approximate=reach > 10) if name == "GELU" else None
    check(name, [Fed(x, {"scale": reach / 2**15})], options, I16, {"scale": most / 2**15})


@pytest.mark.parametrize("reach", [1, 11.3, 300])
@pytest.mark.parametrize("classes", [1, 2, 10, 1000])
def test_softmax_of_int16(classes, reach):
    x = Fed(sample((40, classes), I16), {"scale": reach / 2**15})
    check("SOFTMAX", [x], table("SoftmaxOptions", beta=0.75), I16, {"scale": 2**-15})


def test_functions_with_options():
    check("GELU", [(50,)], table("GeluOptions", approximate=True))
    check("SOFTMAX", [(2, 3, 7)], table("SoftmaxOptions", beta=2.5))
    check("L2_NORMALIZATION", [Fed(np.array([[3, -4], [0, 0]], F32))], table("L2NormOptions"))
    check("FAKE_QUANT", [(200,)], table("FakeQuantOptions", min=-0.9, max=1.3, num_bits=5))
    for dtype in (F32, U8, I8, I16):
        check("LEAKY_RELU", [(200,)], table("LeakyReluOptions", alpha=0.2), dtype)


@pytest.mark.parametrize(("name", "dtype"), each("ADD MUL SUB", F32, U8, I8, I16, I32, I64))
def test_arithmetic(name, dtype):
    other = Fed(sample((3, 1), dtype, 5), grid(dtype, 1.5))
    for activation in range(4):
        options = table(f"{name.title()}Options", fused_activation_function=activation)
        if name != "MUL":
            options.potScaleInt16 = False
        check(name, [(2, 3, 8), other], options, dtype, grid(dtype, 5))


@pytest.mark.parametrize(
    ("name", "dtype"),
    each("MAXIMUM MINIMUM", F32, U8, I8, I64)
    + each("PRELU SQUARED_DIFFERENCE", F32, I8)
    + each("BITWISE_XOR", I32)
    + each("LOGICAL_AND LOGICAL_OR", np.bool_),
)
def test_functions_of_two(name, dtype):
    check(name, [(2, 3, 4, 5), (4, 1)], dtype=dtype)


def test_division_and_powers():
    check(
        "DIV",
        [(4, 5), [2.0, -3.0, 0.5, 7.0, 1.0]],
        table("DivOptions", fused_activation_function=1),
    )
    check("DIV", [(9, 2), [7, -3]], table("DivOptions"), I32)
    for name in ("FLOOR_DIV", "FLOOR_MOD"):
        check(name, [(9, 2), [7, -3]], dtype=I32)
        check(name, [(9, 2), [0.75, -0.5]])
    check("POW", [(9, 2), [2.0, 3.0]])
    check("POW", [(9, 2), [2, 3]], dtype=I32)
    check("RIGHT_SHIFT", [(9, 2), [1, 4]], dtype=I32)
    check("ATAN2", [(9,), (9,)])
    check("ADD_N", [(2, 3)] * 3)


@pytest.mark.parametrize(
    ("name", "dtype"), each("EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL NOT_EQUAL", F32, I8, I64)
)
def test_comparisons(name, dtype):
    x = np.arange(-2, 4).astype(dtype)
    operands = [Fed(x[:, None], grid(dtype, zero=0)), Fed(x, grid(dtype, 8, zero=0))]
    check(name, operands, result={"dtype": bool})


def test_selection():
    check("SELECT", [Fed(sample((3,), bool)), (3, 3), (3, 3)])
    check("SELECT", [Fed(sample((3, 3), bool)), (3, 3), (3, 3)], dtype=I8)
    check("SELECT_V2", [Fed(sample((3,), bool)), (3, 3), (2, 1, 1)])


@pytest.mark.parametrize(
    ("source", "target"),
    [
        (F32, I32),
        (F32, bool),
        (I64, F32),
        (U8, F32),
        (I32, U8),
        (F32, np.complex64),
        (np.complex64, F32),
    ],
)
def test_cast(source, target):
    check("CAST", [Fed(sample((20,), source) * source(3))], result={"dtype": target})


@pytest.mark.parametrize(
    ("source", "target"),
    [(F32, U8), (F32, I8), (F32, I16), (U8, I8), (I8, U8), (I8, I8), (I16, I8)],
)
def test_quantize_and_dequantize(source, target):
    check("QUANTIZE", [(300,)], dtype=source, result={"dtype": target, **grid(target, 3)})
    check("DEQUANTIZE", [(300,)], dtype=target, result={"dtype": F32})


def test_quantization_by_channel():
    channels = {"scale": [0.01, 0.02, 0.05], "zero": [0, 3, -4], "axis": 1}
    check("QUANTIZE", [(2, 3, 4)], result={"dtype": I8, "shape": (2, 3, 4), **channels})
    check("DEQUANTIZE", [Fed(sample((2, 3, 4), I8), channels)])


# ---- Reductions


@pytest.mark.parametrize(
    ("name", "dtype"),
    each("MEAN REDUCE_MAX REDUCE_MIN SUM", F32, U8, I8, I32)
    + each("MEAN", I16)
    + each("REDUCE_PROD", F32)
    + each("REDUCE_ALL REDUCE_ANY", np.bool_),
)
def test_reductions(name, dtype):
    result = grid(dtype, {"MEAN": 2, "SUM": 20}.get(name, 4))
    for axes, keep in [([1, 2], True), ([2, 1], False), ([-1, 3], False), (0, False)]:
        check(name, [(2, 3, 2, 4), axes], table("ReducerOptions", keep_dims=keep), dtype, result)


@pytest.mark.parametrize(("name", "dtype"), each("ARG_MAX ARG_MIN", F32, I8))
def test_arg_extremes(name, dtype):
    kind = f"Arg{name[4:].title()}Options"
    check(name, [(3, 200, 2), [1]], table(kind, output_type=2), dtype, {"dtype": I32})
    check(name, [(3, 5), -1], table(kind, output_type=4), dtype, {"dtype": I64})


# ---- Moving data


def sliced(begin, end, strides, **masks):
    return "STRIDED_SLICE", [(4, 5, 6), begin, end, strides], table("StridedSliceOptions", **masks)


PADS = [[0, 1], [2, 0], [1, 2]]
MOVES = [
    ("RESHAPE", [(2, 3, 4), [4, -1]]),
    ("RESHAPE", [(2, 3, 4), ints(-1, 2)]),
    ("RESHAPE", [(2, 3, 4)], table("ReshapeOptions", new_shape=[-1, 3, 2])),
    ("RESHAPE", [(1, 1)], table("ReshapeOptions", new_shape=[0])),
    ("SQUEEZE", [(1, 3, 1, 2)], table("SqueezeOptions", squeeze_dims=[-2])),
    ("SQUEEZE", [(1, 3, 1, 2)], table("SqueezeOptions")),
    ("EXPAND_DIMS", [(2, 3), -1]),
    ("BROADCAST_TO", [(3, 1), [2, 3, 4]]),
    ("TILE", [(2, 3), [2, 3]]),
    ("TRANSPOSE", [(2, 3, 4), [2, 0, 1]]),
    ("REVERSE_V2", [(2, 3, 4), [1, 2]]),
    ("CONCATENATION", [(2, 3), (2, 1), (2, 4)], table("ConcatenationOptions", axis=-1)),
    ("PACK", [(2, 3)] * 2, table("PackOptions", values_count=2, axis=-2)),
    ("UNPACK", [(2, 3, 4)], table("UnpackOptions", num=3, axis=1), 3),
    ("SPLIT", [-1, (2, 6)], table("SplitOptions", num_splits=3), 3),
    ("SPLIT_V", [(7, 2), [2, -1, 1], 0], table("SplitVOptions", num_splits=3), 3),
    ("SPACE_TO_DEPTH", [(2, 4, 6, 3)], table("SpaceToDepthOptions", block_size=2)),
    ("DEPTH_TO_SPACE", [(2, 2, 3, 18)], table("DepthToSpaceOptions", block_size=3)),
    ("SPACE_TO_BATCH_ND", [(2, 5, 4, 3), [2, 3], [[1, 0], [0, 2]]]),
    ("SPACE_TO_BATCH_ND", [(2, 5, 3), [3], [[0, 1]]]),
    ("BATCH_TO_SPACE_ND", [(12, 3, 2, 3), [2, 3], [[1, 0], [0, 2]]]),
    ("PAD", [(2, 3, 4), PADS]),
    ("MIRROR_PAD", [(2, 3, 4), PADS], table("MirrorPadOptions", mode=0)),
    ("MIRROR_PAD", [(2, 3, 4), PADS], table("MirrorPadOptions", mode=1)),
    ("PADV2", [(2, 3, 4), PADS, ()]),
    ("SLICE", [(4, 5, 6), [1, 0, 2], [2, -1, -1]]),
    ("SLICE", [(4, 5, 6), ints(1, 0, 2), [2, 5, -1]]),
    sliced([1, -4, 0], [3, 99, -1], [1, 2, 3]),
    sliced([0, 3, -1], [0, 0, -99], [-1, -2, -1], begin_mask=1, end_mask=1),
    sliced([-1, 2], [0, 4], [1, 1], shrink_axis_mask=1),
    sliced([0, 0, 1], [0, 0, 4], [1, 1, 2], ellipsis_mask=2, new_axis_mask=1),
    sliced([1, -3, 2], [2, 2, 3], [1, 1, 1], offset=True),
    sliced([3, 0, 0], [1, 5, 6], [1, 1, 1]),
    ("GATHER", [(3, 4, 2), ints([3, 0], [1, 1])], table("GatherOptions", axis=-2)),
    ("GATHER", [(2, 3, 4, 2), ints([3, 0], [1, 2])], table("GatherOptions", axis=2, batch_dims=1)),
    ("GATHER_ND", [(3, 4, 2), ints([2, 3], [0, 1])]),
    ("EMBEDDING_LOOKUP", [ints(2, 0, 2), (3, 4)]),
    ("FILL", [[2, 3], ()]),
]


@pytest.mark.parametrize("dtype", [F32, I8])
@pytest.mark.parametrize("move", MOVES, ids=lambda move: move[0])
def test_moving_data(move, dtype):
    name, operands, options, count = move + (None, 1)[len(move) - 2 :]
    check(name, operands, options, dtype, count=count, steps=0)


def test_moving_complex_numbers():
    check("RESHAPE", [(2, 3), [3, -1]], dtype=np.complex64)
    check("MUL", [(2, 3), (3,)], table("MulOptions"), np.complex64)


def test_parts_on_other_grids_are_requantized():
    other = Fed(sample((2, 30), U8), grid(U8, 1.5, 7))
    check("CONCATENATION", [(2, 30), other], table("ConcatenationOptions", axis=1), U8)


def test_shapes_and_ranges():
    check("SHAPE", [(2, 3)], table("ShapeOptions", out_type=4), result={"dtype": I64})
    check("RANK", [(2, 3)], result={"dtype": I32})
    check("BROADCAST_ARGS", [ints(3, 1), [2, 1, 4]], dtype=I32)
    check("ZEROS_LIKE", [(2, 3)], dtype=I32)
    check("RANGE", [Fed(np.array(9, I32)), -2, -3], dtype=I32)
    check("RANGE", [Fed(np.array(0.5, F32)), 2.0, 0.25])


@pytest.mark.parametrize("stored", [I8, "INT4"])
@pytest.mark.parametrize("scale", [0.1, [0.1, 0.2, 0.3, 0.4, 0.5]])
def test_quantized_embeddings(stored, scale):
    model = Writer()
    rows = model.constant(sample((5, 6), I8) // 16, stored, scale=scale)
    model.outputs = [model.op("EMBEDDING_LOOKUP", [model.input((3,), I32), rows])]
    assert_agrees(model, [np.array([4, 0, 3], I32)])


@pytest.mark.parametrize("combiner", range(3))
def test_sparse_embeddings(combiner):
    places = ints([0, 0], [2, 0], [2, 1], [2, 3])
    operands = [ints(1, 3, 0, 1), places, ints(3, 4), Fed(np.array([1, 2, 4, 0.5], F32)), (4, 2, 3)]
    check(
        "EMBEDDING_LOOKUP_SPARSE",
        operands,
        table("EmbeddingLookupSparseOptions", combiner=combiner),
    )


def test_slices_at_places_that_the_data_gives():
    model = Writer()
    x = model.input((6, 100))
    options = table("ArgMaxOptions", output_type=2)
    places = model.op("ARG_MAX", [x, model.constant(0)], model.tensor((), I32), options)
    start = model.op(
        "SLICE", [places, model.constant([0]), model.constant([2])], model.tensor((), I32)
    )
    end = model.op(
        "ADD", [start, model.constant([1, 9])], model.tensor((), I32), table("AddOptions")
    )
    ones = model.constant([1, 1])
    model.outputs = [
        model.op("SLICE", [x, start, model.constant([1, 7])]),
        model.op("SLICE", [x, start, model.constant([-1, 7])]),
        model.op(
            "STRIDED_SLICE",
            [x, start, end, ones],
            None,
            table("StridedSliceOptions", shrink_axis_mask=1),
        ),
    ]
    assert_agrees(model, *([sample((6, 100), seed=seed)] for seed in range(3)))
