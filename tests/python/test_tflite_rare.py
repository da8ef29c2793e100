"""TFLite's less common builtin operators, and StableHLO's, beside LiteRT."""

import numpy as np
import pytest
import twite
from ai_edge_litert.interpreter import OpResolverType

from tflite_writer import Writer, assert_agrees, run_twite, sample, table

F32, I32, I64 = np.float32, np.int32, np.int64


class Longs(list):
    """A constant of int64."""


def single(name, operands, results=(F32,), options=None, model=None):
    """A model of one node, and its inputs. Arrays are inputs, and anything else is a constant."""
    model = model or Writer()
    arrays = [each for each in operands if isinstance(each, np.ndarray)]

    def tensor(operand):
        if isinstance(operand, np.ndarray):
            return model.input(operand.shape, operand.dtype)
        return model.constant(operand, I64 if isinstance(operand, Longs) else None)

    outputs = [model.tensor(*each if isinstance(each, tuple) else ((), each)) for each in results]
    model.outputs = model.op(name, map(tensor, operands), outputs, options)
    return model, arrays


def ints(values, dtype=I32):
    return np.array(values, dtype)


def conv_3d(padding, **more):
    return table("Conv3DOptions", padding=padding, stride_d=1, stride_h=2, stride_w=3, **more)


SPECIAL = np.array([0, -0.0, 1, -2, 1.9999999, 0.1, 3e38, 2e-38, np.inf, -np.inf], F32)
X = sample((3, 4, 5))
CASES = [
    ("BITCAST", [SPECIAL], [np.uint32]),
    ("BITCAST", [SPECIAL.view(I32)]),
    ("BITCAST", [X], [np.int16]),
    ("BITCAST", [sample((3, 4), np.int8)], [np.uint32]),
    ("BITCAST", [ints([-5, 1 << 40], I64)], [np.int16]),
    (
        "BUCKETIZE",
        [ints([-9, -1, 0, 2, 3, 50])],
        [I32],
        table("BucketizeOptions", boundaries=[-1, 2, 2, 2.5, 7]),
    ),
    ("BUCKETIZE", [X], [I32], table("BucketizeOptions", boundaries=[-1, 0, 0.5, 1])),
    (
        "CONV_3D",
        [sample((2, 4, 5, 7, 3)), sample((2, 3, 2, 3, 4)), sample((4,))],
        [F32],
        conv_3d(0, fused_activation_function=1, dilation_d_factor=2),
    ),
    (
        "CONV_3D",
        [sample((1, 4, 6, 7, 3)), sample((2, 3, 2, 3, 4))],
        [F32],
        conv_3d(1, dilation_h_factor=2),
    ),
    (
        "CONV_3D_TRANSPOSE",
        [[1, 3, 6, 8, 4], sample((2, 3, 4, 4, 2)), sample((1, 3, 3, 3, 2)), sample((4,))],
        [F32],
        conv_3d(0),
    ),
    (
        "CONV_3D_TRANSPOSE",
        [[1, 4, 7, 8, 4], sample((2, 3, 2, 4, 2)), sample((1, 3, 3, 3, 2))],
        [F32],
        conv_3d(1),
    ),
    ("CUMSUM", [X, -2], [F32], table("CumsumOptions", exclusive=True)),
    ("CUMSUM", [sample((3, 4), I32), 0], [I32], table("CumsumOptions", reverse=True)),
    ("DILATE", [X, [2, 1, 3], 7.0]),
    ("DYNAMIC_UPDATE_SLICE", [X, sample((2, 2, 5), seed=1), ints([1, 9, 3])]),
    ("DYNAMIC_UPDATE_SLICE", [X, sample((3, 1, 2), seed=1), ints([0, -1, 2])]),
    ("DYNAMIC_UPDATE_SLICE", [X, -X, ints([1, 1, 1])]),
    ("HASHTABLE_LOOKUP", [ints([7, -5, 4, 99, -8]), [-5, 4, 8], X[:, 0]], [F32, np.uint8]),
    (
        "LOCAL_RESPONSE_NORMALIZATION",
        [X[None]],
        [F32],
        table("LocalResponseNormalizationOptions", radius=1, bias=2, alpha=0.7, beta=0.6),
    ),
    ("MATRIX_DIAG", [X]),
    ("MATRIX_SET_DIAG", [X, sample((3, 4), seed=1)]),
    ("MATRIX_SET_DIAG", [sample((5, 2), I32), ints([1, 2])], [I32]),
    ("ONE_HOT", [ints([[0, -1], [2, 5]]), 3, 5.0, -1.0], [F32], table("OneHotOptions", axis=-1)),
    (
        "ONE_HOT",
        [ints([[0, 1]], I64), ints(4), True, False],
        [bool],
        table("OneHotOptions", axis=1),
    ),
    (
        "REDUCE_WINDOW",
        [X, F32(1), Longs([2, 1, 2]), Longs([1, 2, 1]), Longs([1, 1, 3])],
        [F32],
        table("ReduceWindowOptions", reduce_function=1),
    ),
    (
        "REVERSE_SEQUENCE",
        [X, ints([0, 3, 1, 2, 3])],
        [F32],
        table("ReverseSequenceOptions", seq_dim=0, batch_dim=2),
    ),
    ("RFFT2D", [sample((3, 1, 400)), [1, 512]], [np.complex64]),
    ("RFFT2D", [sample((2, 3, 70)), [4, 64]], [np.complex64]),
    ("RFFT2D", [sample((1, 2048)), [1, 2048]], [np.complex64]),
    ("RFFT2D", [X, [2, 8]], [np.complex64]),
    ("COMPLEX_ABS", [sample((3, 4), np.complex64)]),
    ("REAL", [sample((3, 4), np.complex64)]),
    ("IMAG", [sample((3,), np.complex128)], [np.float64]),
    ("SCATTER_ND", [ints([[1, 0], [0, 2], [1, 0]]), X[:, 0], [2, 3, 5]]),
    ("SEGMENT_SUM", [X, ints([0, 1, 1])]),
    ("SEGMENT_SUM", [X, [0, 0, 1]]),
    (
        "SPARSE_TO_DENSE",
        [ints([[0, 1], [2, 0]]), [3, 2], [4.0, 5.0], F32(-1)],
        [F32],
        table("SparseToDenseOptions"),
    ),
    ("SPARSE_TO_DENSE", [ints([1, 3]), [5], 2, 0], [I32], table("SparseToDenseOptions")),
    ("TOPK_V2", [X, 5], [F32, I32]),
    ("TOPK_V2", [np.round(sample((3, 900)) * 3), 50], [F32, I32]),
    ("TOPK_V2", [sample((2, 300), np.uint8), ints(40)], [np.uint8, I32]),
    ("UNIQUE", [ints([5, 2, 5, 9, 2, -1])], [I32, I64], table("UniqueOptions", idx_out_type=4)),
    ("UNSORTED_SEGMENT_SUM", [X, ints([2, -1, 2]), 4]),
    ("UNSORTED_SEGMENT_PROD", [X[:2, :2], ints([[1, 1], [0, -1]]), 3]),
    ("UNSORTED_SEGMENT_MAX", [sample((3, 2), I32), ints([2, 0, 2]), 3], [I32]),
    ("UNSORTED_SEGMENT_MIN", [X, ints([0, 0, 2]), 3]),
    ("WHERE", [X > 0], [I64]),
    ("STABLEHLO_ADD", [X, X * X]),
    ("STABLEHLO_AND", [ints([6, -1]), ints([3, 9])], [I32]),
    ("STABLEHLO_MAXIMUM", [X, -X]),
    ("STABLEHLO_MINIMUM", [X, -X]),
    ("STABLEHLO_MULTIPLY", [X, -X]),
    ("STABLEHLO_SHIFT_LEFT", [ints([6, 1]), ints([3, 9])], [I32]),
    (
        "STABLEHLO_PAD",
        [X, 7.0],
        [F32],
        table(
            "StablehloPadOptions",
            edge_padding_low=[1, -1, 0],
            edge_padding_high=[0, 2, -2],
            interior_padding=[0, 1, 2],
        ),
    ),
    (
        "STABLEHLO_GATHER",
        [X, ints([[[0, 1], [9, 2]], [[1, 3], [2, 0]]])],
        [((2, 2, 2, 5), F32)],
        table(
            "StablehloGatherOptions",
            offset_dims=[2, 3],
            collapsed_slice_dims=[0],
            start_index_map=[1, 0],
            index_vector_dim=2,
            slice_sizes=[1, 2, 5],
        ),
    ),
    (
        "STABLEHLO_GATHER",
        [X, ints([[4], [0]], I64)],
        [((3, 2, 2), F32)],
        table(
            "StablehloGatherOptions",
            offset_dims=[0, 1],
            collapsed_slice_dims=[2],
            start_index_map=[2],
            index_vector_dim=1,
            slice_sizes=[3, 2, 1],
        ),
    ),
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0])
def test_an_operator_agrees(case):
    kernels = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES  # The reference ones lack some.
    assert_agrees(*single(*case), kernels=kernels, tolerance=0 if case[0] == "BITCAST" else 1e-5)


def joining(model, name):
    body = model.subgraph()
    inputs = [body.input(), body.input()]
    body.outputs = [body.op(name, inputs) if name else inputs[1]]
    return body.index


@pytest.mark.parametrize("name", [None, "STABLEHLO_ADD", "STABLEHLO_MAXIMUM"])
def test_stablehlo_scatter_drops_what_lies_outside(name):
    model = Writer()
    options = table(
        "StablehloScatterOptions",
        update_window_dims=[1, 2],
        inserted_window_dims=[0],
        scatter_dims_to_operand_dims=[0, 1],
        index_vector_dim=1,
        update_computation_subgraph_index=joining(model, name),
    )
    operands = [X, ints([[0, 0], [2, 1], [7, 0], [2, 2]]), sample((4, 2, 5), seed=1)]
    assert_agrees(
        *single("STABLEHLO_SCATTER", operands, [F32], options, model),
        kernels=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
    )


def reduce_window(name):
    model = Writer()
    options = table(
        "StablehloReduceWindowOptions",
        window_dimensions=[1, 2, 3],
        window_strides=[2, 1, 2],
        base_dilations=[1, 2, 1],
        window_dilations=[1, 3, 1],
        padding=[0, 0, 1, 2, 2, -1],
        body_subgraph_index=joining(model, name),
    )
    return single("STABLEHLO_REDUCE_WINDOW", [X, [0.5]], [F32], options, model)


@pytest.mark.parametrize("name", ["STABLEHLO_MULTIPLY", "STABLEHLO_MINIMUM"])
def test_stablehlo_reduce_window(name):
    assert_agrees(*reduce_window(name), kernels=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES)


@pytest.mark.parametrize(
    ("made", "message"),
    [
        (reduce_window("SUB"), "its subgraph is not one sum"),
        (single("RFFT2D", [X, [1, 6]], [np.complex64]), "must be a power of two"),
        (single("UNSORTED_SEGMENT_SUM", [X, ints([0, 1, 5]), 2]), "UNSORTED_SEGMENT_SUM.*index"),
        (single("SCATTER_ND", [ints([[0, 3]]), [1.0], [2, 3]]), "SCATTER_ND.*index"),
        (single("DYNAMIC_UPDATE_SLICE", [X[:2], X, ints([0, 0, 0])]), "larger than its tensor"),
        (single("BITCAST", [X], [np.float16]), "not float16"),
    ],
)
def test_what_cannot_run_says_why(made, message):
    model, inputs = made
    with pytest.raises(twite.Error, match=message):
        run_twite(twite.load(bytes(model)), inputs)
