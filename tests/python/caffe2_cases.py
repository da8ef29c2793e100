"""Small Caffe2 nets, each with its answer from NumPy. The slow tests put them to Caffe2 too."""

import itertools
import math
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from caffe2_writer import net, op, pair

SEEDS = itertools.count()
CASES = {}


class Case(NamedTuple):
    nets: tuple
    inputs: dict
    outputs: dict
    step: float  # Of the last grid, for a quantized net.


def rand(*shape):
    return np.random.default_rng(next(SEEDS)).standard_normal(shape, np.float32)


def case(name, ops, x, y, step=0.0, **weights):
    inputs = x if isinstance(x, dict) else {"x": x}
    outputs = y if isinstance(y, dict) else {"y": y}
    ops = ops if isinstance(ops, list) else [ops]
    assert name not in CASES
    CASES[name] = Case(pair(ops, weights, inputs, outputs), inputs, outputs, step)


def nhwc(x):
    return np.ascontiguousarray(np.moveaxis(x, 1, -1))


def both_orders(name, kind, x, y, arguments, **weights):
    """From the NCHW forms."""
    blobs = " ".join(["x", *weights])
    case(name, op(kind, blobs, **arguments), x, y, **weights)
    turned = {key: nhwc(each) if each.ndim > 2 else each for key, each in weights.items()}
    case(f"{name}_nhwc", op(kind, blobs, order="NHWC", **arguments), nhwc(x), nhwc(y), **turned)


def windows(x, kernel, stride, pads, dilation=1, filler=0.0):
    """[batch, channels, places..., kernel...]"""
    rank = len(kernel)
    margins = [(0, 0)] * 2 + list(zip(pads[:rank], pads[rank:], strict=True))
    x = np.pad(x, margins, constant_values=filler)
    reach = [(size - 1) * dilation + 1 for size in kernel]
    steps = [slice(None, None, each) for each in [*stride, *[dilation] * rank]]
    return sliding_window_view(x, reach, range(2, x.ndim))[(..., *steps)]


def conv(x, w, b=0.0, stride=(1, 1), pads=(0, 0, 0, 0), dilation=1, group=1):
    taps = np.split(windows(x, w.shape[2:], stride, pads, dilation), group, 1)
    kernel = range(2 - w.ndim, 0)
    parts = [
        np.tensordot(part, weights, ([1, *kernel], [1, *kernel]))
        for part, weights in zip(taps, np.split(w, group), strict=True)
    ]
    return np.moveaxis(np.concatenate(parts, -1) + b, -1, 1)


def deconv(x, w, b, stride, pad, adj):
    n, c, height, width = x.shape
    spread = np.zeros((n, c, (height - 1) * stride + 1, (width - 1) * stride + 1), x.dtype)
    spread[..., ::stride, ::stride] = x
    margin = w.shape[2] - 1 - pad
    flipped = w[..., ::-1, ::-1].swapaxes(0, 1)
    return conv(spread, flipped, b, pads=[margin] * 2 + [margin + adj] * 2)


def pool(how, x, size, stride, pads, filler=np.nan):
    return how(windows(x, (size, size), (stride, stride), pads, filler=filler), axis=(-1, -2))


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def add_windows():
    x, w, b = rand(2, 4, 10, 7), rand(6, 4, 3, 3), rand(6)
    for name, arguments, how in [
        ("plain", {"kernel": 3, "pad": 1, "stride": 2}, {"stride": (2, 2), "pads": [1] * 4}),
        ("lists", {"kernels": [3, 3], "strides": [1, 2], "pads": [0, 1, 2, 0]}, None),
        ("dilated", {"kernel": 3, "dilation": 2}, {"dilation": 2}),
        ("same", {"kernel": 3, "stride": 2, "legacy_pad": 2}, {"pads": [0, 1, 1, 1]}),
        ("valid", {"kernel": 3, "legacy_pad": 1, "exhaustive_search": 1}, {}),
    ]:
        how = {"stride": (1, 2), "pads": [0, 1, 2, 0]} if how is None else how
        how.setdefault("stride", [arguments.get("stride", 1)] * 2)
        both_orders(f"conv_{name}", "Conv", x, conv(x, w, b, **how), arguments, w=w, b=b)
    sides = {"kernel_h": 3, "kernel_w": 2, "stride_h": 2, "stride_w": 1, "group": 2}
    sides |= {"pad_t": 1, "pad_l": 0, "pad_b": 2, "pad_r": 1}
    half = rand(6, 2, 3, 2)
    y = conv(x, half, 0, (2, 1), [1, 0, 2, 1], group=2)
    both_orders("conv_sides", "Conv", x, y, sides, w=half)
    for rank in 1, 3:
        line, taps = rand(2, 3, *[5] * rank), rand(4, 3, *[2] * rank)
        y = conv(line, taps, 0, [1] * rank, [0] * 2 * rank)
        both_orders(f"conv_{rank}d", "Conv", line, y, {"kernels": [2] * rank}, w=taps)
    up, arguments = rand(4, 6, 3, 3), {"kernel": 3, "stride": 2, "pad": 1, "adj": 1}
    both_orders("deconv", "ConvTranspose", x, deconv(x, up, b, 2, 1, 1), arguments, w=up, b=b)

    window = {"kernel": 3, "stride": 2, "pad": 1}
    for kind, how, whole in ("MaxPool", np.nanmax, np.max), ("AveragePool", np.nanmean, np.mean):
        both_orders(kind, kind, x, pool(how, x, 3, 2, [1] * 4), window)
        y = pool(how, x, 3, 2, [1, 1, 2, 1])
        both_orders(f"{kind}_rounded_up", kind, x, y, window | {"legacy_pad": 3})
        y = whole(x, (2, 3), keepdims=True)
        both_orders(f"{kind}_global", kind, x, y, {"global_pooling": 1})
    counted = window | {"count_include_pad": 1}
    both_orders("pads_count", "AveragePool", x, pool(np.mean, x, 3, 2, [1] * 4, 0), counted)
    y = pool(np.mean, x, 3, 2, [1, 1, 2, 1], 0)
    both_orders("overhang_counts", "AveragePool", x, y, counted | {"legacy_pad": 3})
    y = pool(np.max, x, 3, 2, [0] * 4)
    case("ceil_mode_is_not_read", op("MaxPool", kernel=3, stride=2, ceil_mode=1), x, y)
    for mode in "constant", "reflect", "edge":
        y = np.pad(x, [(0, 0), (0, 0), (1, 3), (2, 0)], mode)
        both_orders(f"pad_{mode}", "PadImage", x, y, {"pads": [1, 2, 3, 0], "mode": mode})


def add_layers():
    x = rand(2, 6, 4, 5)
    s, b, m, v = rand(6), rand(6), rand(6), rand(6) ** 2
    s4, b4, m4, v4 = (each.reshape(6, 1, 1) for each in (s, b, m, v))
    y = (x - m4) / np.sqrt(v4 + 0.01) * s4 + b4
    both_orders(
        "batch_norm", "SpatialBN", x, y, {"is_test": 1, "epsilon": 0.01}, s=s, b=b, m=m, v=v
    )
    y = (x - x.mean((2, 3), keepdims=True)) / np.sqrt(x.var((2, 3), keepdims=True) + 1e-5)
    both_orders("instance_norm", "InstanceNorm", x, y * s4 + b4, {}, s=s, b=b)
    both_orders("affine", "AffineChannel", x, x * s4 + b4, {}, s=s, b=b)
    both_orders("prelu", "PRelu", x, np.where(x < 0, x * s4, x), {}, s=s)
    both_orders("prelu_shared", "PRelu", x, np.where(x < 0, x * s[0], x), {}, s=s[:1])
    sums = sliding_window_view(np.pad(x * x, [(0, 0), (1, 1), (0, 0), (0, 0)]), 3, 1).sum(-1)
    arguments = {"size": 3, "alpha": 0.6, "beta": 0.75, "bias": 2.0}
    both_orders("lrn", "LRN", x, x / (2 + 0.2 * sums) ** 0.75, arguments)
    y = x.reshape(2, 2, 3, 4, 5).swapaxes(1, 2).reshape(x.shape)
    both_orders("shuffle", "ChannelShuffle", x, y, {"group": 2, "kernel": 1})
    y = x[:, :, np.arange(8) // 2][..., (np.arange(7) / 1.5).astype(int)]
    both_orders("nearest", "ResizeNearest", x, y, {"height_scale": 2.0, "width_scale": 1.5})
    y = np.apply_along_axis(lambda row: np.interp(np.linspace(0, 4, 10), range(5), row), 3, x)
    case("bilinear", op("UpsampleBilinear", width_scale=2.0), x, y)
    case("dropout", op("Dropout", "x", "y mask", is_test=1, ratio=0.3), x, x)

    w = rand(6, 120)
    case("dense", op("FC", "x w b"), x, x.reshape(2, -1) @ w.T + b, w=w, b=b)
    w = rand(5, 6)
    case("dense_last_axis", op("FCTransposed", "x w b", axis=3), x, x @ w + b, w=w, b=b)
    case("matmul", op("MatMul", "w x", trans_a=1, trans_b=1), x[0, 0], w.T @ x[0, 0].T, w=w)
    case("batch_matmul", op("BatchMatMul", "x w", broadcast=1), x, x @ w, w=w)
    case("softmax", op("Softmax"), x, softmax(x.reshape(2, -1)).reshape(x.shape))
    case("softmax_last_axis", op("Softmax", axis=-1), x, softmax(x))
    case("normalize", op("Normalize", axis=1), x, x / np.linalg.norm(x, axis=1, keepdims=True))
    for name, how in {"Sum": np.sum, "Mean": np.mean, "Max": np.max, "Min": np.min}.items():
        case(f"reduce_{name}", op(f"Reduce{name}", axes=[1, 3], keepdims=0), x, how(x, (1, 3)))
    case("reduce_l1", op("ReduceL1"), x, np.abs(x).sum(keepdims=True))
    case("reduce_l2", op("ReduceL2", axes=[2]), x, np.linalg.norm(x, axis=2, keepdims=True))
    case("argmax", op("ArgMax"), x, x.argmax(-1, keepdims=True))
    case("argmin", op("ArgMin", axis=1, keepdims=0), x, x.argmin(1))
    best = {"y": -np.sort(-x)[..., :2], "i": np.argsort(-x)[..., :2]}
    case("top_k", op("TopK", "x", "y i", k=2), x, best)


def add_elementwise():
    x = rand(2, 3, 4)
    unit = np.abs(np.tanh(x)) * 0.9 + 0.05
    erf = np.vectorize(math.erf)
    for name in [
        "Abs",
        "Ceil",
        "Cos",
        "Cosh",
        "Exp",
        "Floor",
        "Negative",
        "Reciprocal",
        "Sign",
        "Sin",
        "Sinh",
        "Tan",
        "Tanh",
    ]:
        case(name, op(name), x, getattr(np, name.lower())(x))
    for name in ["Acos", "Asin", "Atan", "Log", "Sqrt"]:
        case(name, op(name), unit, getattr(np, name.lower())(unit))
    for name, arguments, y in [
        ("Relu", {"order": "NCHW", "use_cudnn": 1}, np.maximum(x, 0)),
        ("ReluN", {"n": 0.5}, x.clip(0, 0.5)),
        ("LeakyRelu", {}, np.maximum(x, 0.01 * x)),
        ("Elu", {"alpha": 2.0}, np.where(x < 0, 2 * np.expm1(x), x)),
        ("Selu", {}, 1.050701 * np.where(x < 0, 1.673263 * np.expm1(x), x)),
        ("Gelu", {}, x * (1 + erf(x / 2**0.5)) / 2),
        ("Erf", {}, erf(x)),
        ("Sigmoid", {}, sigmoid(x)),
        ("Swish", {}, x * sigmoid(x)),
        ("HardSigmoid", {"alpha": 0.4}, (0.4 * x + 0.5).clip(0, 1)),
        ("Softplus", {}, np.log1p(np.exp(x))),
        ("Softsign", {}, x / (1 + abs(x))),
        ("ThresholdedRelu", {}, x * (x > 1)),
        ("Clip", {"min": -0.5}, x.clip(-0.5)),
        ("Scale", {"scale": 3.0}, 3 * x),
        ("Sqr", {}, x * x),
        ("Pow", {"exponent": 3.0}, x**3),
        ("Cast", {"to": 2}, x.astype(np.int32)),
        *((name, {}, x) for name in ("Alias", "Copy", "EnsureCPUOutput", "StopGradient")),
    ]:
        case(name, op(name, **arguments), x, y)
    case("Rsqrt", op("Rsqrt"), unit, unit**-0.5)

    whole, row = x.round(), np.float32([1, -1, 2])
    for name, how in {
        **{"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Div": np.divide},
        **{"LT": np.less, "LE": np.less_equal, "GT": np.greater, "GE": np.greater_equal},
        **{"EQ": np.equal, "NE": np.not_equal},
    }.items():
        y = how(whole, row[:, None])
        case(f"{name}_by_axis", op(name, "x w", broadcast=1, axis=1), whole, y, w=row)
        case(f"{name}_as_numpy", op(name, "x w"), whole, y, w=row[:, None])
    case("add_at_the_end", op("Add", "x w", broadcast=1), x, x + x[0], w=x[0])
    case("add_one_number", op("Add", "x w", broadcast=1), x[0], x[0] + 1, w=row[:1, None, None])
    two = {"x": x, "z": unit}
    case("power_of_two_inputs", op("Pow", "z x"), two, unit**x)
    case("sum", op("Sum", "x z x"), two, 2 * x + unit)
    case("mean", op("Mean", "x z"), two, (x + unit) / 2)
    case("max", op("Max", "x z"), two, np.maximum(x, unit))
    case("min", op("Min", "x z"), two, np.minimum(x, unit))
    for name in "And", "Or", "Xor":
        ops = [
            op("LT", "x z", "c"),
            op("Not", "c", "d"),
            op(name, "d w", "c"),
            op("Where", "c x z"),
        ]
        chosen = getattr(np, f"logical_{name.lower()}")(x >= unit, unit > 0.5)
        case(name, ops, two, np.where(chosen, x, unit), w=unit > 0.5)
    y = np.stack([unit[0], x[1]])
    case("conditional", op("Conditional", "w x z"), two, y, w=np.array([False, True]))


def add_layouts():
    x = rand(2, 4, 3, 5)
    old = {"y": x.reshape(2, -1, 5), "old": np.int64(x.shape)}
    case("reshape", op("Reshape", "x", "y old", shape=[0, -1, 5]), x, old)
    ops = [op("Shape", "x", "n", axes=[1]), op("Concat", "n w", "s _", axis=0)]
    ops.append(op("Reshape", "x s", "y _"))
    case("reshape_by_shape", ops, x, x.reshape(4, -1), w=np.int64([-1]))
    case("flatten", op("Flatten", axis=2), x, x.reshape(8, 15))
    case("flatten_to_vector", op("FlattenToVec"), x, x.ravel())
    ops = [op("ExpandDims", "x", "x", dims=[0, 2]), op("Squeeze", dims=[0])]
    case("in_place_on_the_input", ops, x, x[:, None])
    case("transpose", op("Transpose"), x, x.T)
    case("transpose_by_axes", op("Transpose", axes=[1, 0, 3, 2]), x, x.transpose(1, 0, 3, 2))
    case("to_nhwc", op("NCHW2NHWC"), x, nhwc(x))
    case("to_nchw", op("NHWC2NCHW"), nhwc(x), x)
    joined = {"y": np.concatenate([x, x[:, :1]], 1), "lengths": np.int32([4, 1])}
    case("concat", op("Concat", "x w", "y lengths"), x, joined, w=x[:, :1])
    case("concat_nhwc", op("Concat", "x x", "y _", order="NHWC"), x, np.concatenate([x, x], 3))
    case("stack", op("Concat", "x x", "y _", axis=2, add_axis=1), x, np.stack([x, x], 2))
    case("split_evenly", op("Split", "x", "y z"), x, {"y": x[:, :2], "z": x[:, 2:]})
    case("split", op("Split", "x", "y z", axis=3, split=[1, 4]), x, {"z": x[..., 1:]})
    case("unstack", op("Split", "x", "y z", axis=0, add_axis=1), x, {"y": x[0], "z": x[1]})
    case("slice", op("Slice", starts=[0, -4], ends=[-1, -2]), x, x[:, 1:3])
    ends = {"s": np.int32([0, 0, 1]), "e": np.int32([-1, -1, 99])}
    case("slice_by_blobs", op("Slice", "x s e"), x, x[:, :, 1:], **ends)
    indices = np.int64([[1, 0], [3, 3]])
    case("embedding", op("Gather", "w x"), indices, x[0][indices], w=x[0])
    ops = [op("Flatten", "x", "i", axis=0), op("Gather", "w i")]
    case("embedding_of_reshaped_indices", ops, indices, x[0][indices.reshape(1, 4)], w=x[0])
    case("batch_gather", op("BatchGather", "x i"), x, x[:, indices], i=indices)
    y = np.broadcast_to(x[:1], (3, 4, 3, 5))
    case("expand", op("Expand", "x s"), x[:1], y, s=np.int64([3, 1, -1, 5]))
    case(
        "numpy_tile", op("NumpyTile", "x r"), x, np.tile(x, (2, 1, 1, 3)), r=np.int64([2, 1, 1, 3])
    )
    case("tile", op("Tile", tiles=2, axis=2), x, np.tile(x, (2, 1)))
    ops = [op("Size", "x", "n"), op("Range", "n")]
    case("range", ops, x, np.arange(x.size))
    ops = [op("ConstantFill", "x", "y", value=0.5), op("ScatterAssign", "y i w", "y")]
    y = np.stack([np.full_like(x[0], 0.5), x[0]])
    case("scatter", ops, x, y, i=np.int32([1]), w=x[:1])
    ops = [op("ConstantFill", "", "w", shape=[5], value=0.25), op("Add", "x w")]
    case("constant_in_the_predict_net", ops, x, x + 0.25)

    mean = np.float32([100, 110, 120])
    pixels = np.random.default_rng(0).integers(0, 256, (2, 4, 5, 4), np.uint8)
    y = np.full_like(pixels, 255)
    y[..., :3] = ((pixels[..., :3] - mean) * 1.5 + mean).clip(0, 255)
    ops = [
        op("PackedInt8BGRANHWCToNCHWCStylizerPreprocess", "x m", "a", noise_std=0.0),
        op("Scale", "a", "a", scale=1.5),
        op("BRGNCHWCToPackedInt8BGRAStylizerDeprocess", "a m"),
    ]
    case("stylizer", ops, pixels, y, m=mean)


def add_recurrent():
    x, w, b, zero = rand(5, 2, 12), rand(12, 3), rand(12), np.zeros((1, 2, 3), np.float32)
    lengths = np.int32([5, 3])
    hidden, cell, rows = zero[0], zero[0], []
    for t, sums in enumerate(x):
        i, f, o, g = np.split(sums + hidden @ w.T + b, 4, 1)
        new = sigmoid(f + 1) * cell + sigmoid(i) * np.tanh(g)
        cell, hidden = np.where(
            t < lengths[:, None], [new, sigmoid(o) * np.tanh(new)], [cell, hidden]
        )
        rows.append(hidden)
    step = [op("FC", "h w b", "g", axis=2), op("Sum", "g row", "g")]
    step.append(op("LSTMUnit", "h c g n timestep", "h1 c1", forget_bias=1.0))
    loop = op(
        *("RecurrentNetwork", "x h0 c0 w b n", "y last scratch"),
        step_net=net(step, ["row", "timestep", "h", "c", "w", "b", "n"]),
        **{"recurrent_states": ["hs", "cs"], "initial_recurrent_state_ids": [1, 2]},
        link_internal=["h", "h1", "c", "c1", "row"],
        **{"link_external": ["hs", "hs", "cs", "cs", "x"], "link_offset": [0, 1, 0, 1, 0]},
        **{"alias_src": ["hs", "cs"], "alias_dst": ["y", "last"], "alias_offset": [1, -1]},
    )
    outputs = {"y": np.stack(rows), "last": cell[None]}
    case("lstm", loop, x, outputs, h0=zero, c0=zero[0, 0], w=w, b=b, n=lengths)
    before, gates = rand(1, 2, 4), x[:1]
    y = before * sigmoid(gates[..., 4:8]) + np.tanh(gates[..., 8:]) * sigmoid(-gates[..., 4:8])
    unit = op("GRUUnit", "h x t", sequence_lengths=0)
    case("gru_unit", unit, gates, y, h=before, t=np.int32([0]))
    y = np.stack([x[::-1, 0], x[[2, 1, 0, 3, 4], 1]], 1)
    case("reverse", op("ReversePackedSegs", "x n"), x, y, n=lengths)
    ops = [op("Copy"), op("VariableLengthSequencePadding", "y n")]
    case("pad_sequences", ops, x, x * (np.arange(5)[:, None] < lengths)[..., None], n=lengths)


def add_int8():
    """Each is one Int8 operator, between a Quantize and a Dequantize."""
    rng = np.random.default_rng(1)
    grid, other = (1 / 32, 120), (1 / 16, 100)
    x = (rng.integers(0, 256, (2, 8, 6, 6)).astype(np.float32) - grid[1]) * grid[0]

    def add(kind, real, to=other, inputs="q", outputs="r", weights=None, name="", **arguments):
        scale, zero = to
        ops = [
            op("Int8Quantize", "x", "q", Y_scale=grid[0], Y_zero_point=grid[1]),
            op(f"Int8{kind}", inputs, outputs, Y_scale=scale, Y_zero_point=zero, **arguments),
            op("Int8Dequantize", "r"),
        ]
        y = ((np.round(real / scale) + zero).clip(0, 255) - zero) * scale
        case(f"int8_{kind}{name}", ops, nhwc(x), y, scale, **(weights or {}))

    def layer(outputs, *shape):
        w = rng.integers(0, 256, shape, np.uint8)
        b = rng.integers(-9000, 9000, outputs, np.int32)
        stored = {"w": (nhwc(w), 1 / 512, 130), "b": (b, grid[0] / 512, 0)}
        return (w - 130.0) / 512, b * grid[0] / 512, {"inputs": "q w b", "weights": stored}

    window = {"order": "NHWC", "kernel": 3, "pad": 1}
    w, b, blobs = layer(5, 5, 8, 3, 3)
    y = nhwc(conv(x, w, b, pads=[1] * 4))
    add("Conv", y, **blobs, **window)
    add("ConvRelu", y.clip(0), **blobs, **window)
    w, b, blobs = layer(8, 8, 1, 3, 3)
    y = nhwc(conv(x, w, b, pads=[1] * 4, group=8))
    add("Conv", y, name="_depthwise", group=8, **blobs, **window)
    w, b, blobs = layer(5, 8, 5, 3, 3)
    add("ConvTranspose", nhwc(deconv(x, w, b, 2, 1, 0)), stride=2, **blobs, **window)
    w, b, blobs = layer(7, 7, 288)
    add("FC", nhwc(x).reshape(2, -1) @ w.T + b, **blobs)
    for suffix, least in ("", -np.inf), ("Relu", 0):
        y = nhwc(pool(np.nanmax, x, 3, 1, [1] * 4)).clip(least)
        add(f"MaxPool{suffix}", y, grid, **window)
        add(f"AveragePool{suffix}", nhwc(pool(np.mean, x, 3, 1, [1] * 4, 0)).clip(least), **window)
        for kind in "Add", "Sum":
            add(kind + suffix, nhwc(2 * x).clip(least), inputs="q q")
    y = nhwc(x.mean((2, 3), keepdims=True))
    add("AveragePool", y, (1 / 128, 100), name="_global", order="NHWC", global_pooling=1)
    y = nhwc(x.reshape(2, 2, 4, 6, 6).swapaxes(1, 2).reshape(x.shape))
    add("ChannelShuffle", y, grid, order="NHWC", group=2, kernel=1)
    last = nhwc(x)
    add("Relu", last.clip(0), grid)
    add("LeakyRelu", np.maximum(last, last / 4), alpha=0.25)
    add("Sigmoid", sigmoid(last), (1 / 256, 0))
    add("Softmax", softmax(last.reshape(2, -1)).reshape(last.shape), (1 / 256, 0))
    add("Concat", np.concatenate([last] * 2, 3), grid, "q q", "r _", order="NHWC")
    add("Concat", np.concatenate([last] * 2), grid, "q q", "r _", name="_without_order")
    add("Flatten", last.reshape(2, -1), grid)
    add("Reshape", last.reshape(2, 4, -1), grid, "q", "r _", shape=[0, 4, -1])
    add("Transpose", x, grid, axes=[0, 3, 1, 2])
    add("Slice", last[:, 1:3], grid, starts=[0, 1], ends=[-1, 3])
    add("ResizeNearest", last.repeat(2, 1).repeat(3, 2), grid, height_scale=2.0, width_scale=3.0)


def assert_same(actual, expected, step=0.0):
    assert list(actual) == list(expected)
    for name, want in expected.items():
        got = actual[name]
        assert got.shape == want.shape, name
        assert got.dtype == (np.float32 if want.dtype.kind == "f" else want.dtype), name
        assert want.any(), f"{name} is all zero, so a match would prove nothing"
        allowed = step or (1e-5 * np.abs(want).max() if want.dtype.kind == "f" else 0)
        np.testing.assert_allclose(got.astype(float), want, rtol=0, atol=allowed, err_msg=name)


for add_cases in add_windows, add_layers, add_elementwise, add_layouts, add_recurrent, add_int8:
    add_cases()
