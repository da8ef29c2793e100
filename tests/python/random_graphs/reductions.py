"""Reductions, sorting, softmax and normalizations, whole and in pieces."""

import math

import numpy as np

from .elementwise import clamp
from .families import family
from .graph import need
from .sizes import product, replaced

# ONNX Runtime adds in float32, one term after another, so a longer sum has errors of its own.
MOST_TERMS = 2048
REDUCTIONS = "Sum Sum Mean Mean Max Min L1 L2 SumSquare LogSumExp Prod"


def reduced(g, kind, x, axes, keep=True, **facts):
    need(max(product(x.shape[axis] for axis in axes)) <= MOST_TERMS)
    shape = [1 if a in axes else size for a, size in enumerate(x.shape) if keep or a not in axes]
    written = [g.either_end(axis, x.rank) for axis in axes]
    return g.op(kind, x, written, shape=shape, keepdims=int(keep), **facts)


def some_axes(g, x):
    need(x.rank > 0)
    return g.sample(range(x.rank), g.choice([1, g.randint(1, x.rank)]))


@family(4)
def reduction(g, x):
    axes = some_axes(g, x)
    terms = product(x.shape[axis] for axis in axes)
    kind = g.choice(REDUCTIONS.split())
    facts = {}
    if kind in ("Sum", "L1", "SumSquare"):
        facts["magnitude"] = max(*terms, 1) * x.magnitude ** (2 if kind == "SumSquare" else 1)
    elif kind == "L2":
        g.aims.append("drop_detaches")
        facts["magnitude"] = math.sqrt(max(*terms, 1)) * x.magnitude
    elif kind == "Prod":
        need(max(terms) <= 32)
        x = g.op("Add", g.op("Mul", g.op("Tanh", x), 0.1), 1.0)
        facts["magnitude"] = 1.1 ** max(terms)
    elif min(terms) == 0:
        need(kind != "Mean")  # It is undefined, and the others are infinite.
        facts["last"] = True
    return reduced(g, "Reduce" + kind, x, axes, g.chance(0.6), **facts)


@family(1, "whole")
def whole_reduction(g, x):
    axes = some_axes(g, x)
    kind = g.choice(["ReduceSum", "ReduceMax", "ReduceMin"])
    need(kind == "ReduceSum" or all(min(x.shape[axis]) > 0 for axis in axes))
    return reduced(g, kind, g.cast(x, g.choice([np.int32, np.int64])), axes, g.chance(0.5))


@family(1, keeps_shape=True)
def running_sum(g, x):
    axis = g.axis(x)
    terms = max(*x.shape[axis], 1)
    need(terms <= MOST_TERMS)
    ways = {"exclusive": g.randint(0, 1), "reverse": g.randint(0, 1)}
    return g.op("CumSum", x, axis, shape=x.shape, magnitude=terms * x.magnitude, **ways)


@family(2, "exact")
def ranking(g, x):
    axis = g.axis(x)
    least = min(x.shape[axis])
    need(least > 0)
    if g.chance(0.5):
        keep, last = g.randint(0, 1), g.randint(0, 1)
        return g.op(
            g.choice(["ArgMax", "ArgMin"]),
            x,
            shape=replaced(x.shape, axis, *[1] * keep),
            dtype=np.int64,
            axis=axis,
            keepdims=keep,
            select_last_index=last,
        )
    k = g.randint(1, least)
    shape = replaced(x.shape, axis, k)
    best, places = g.op("TopK", x, [k], shape=shape, results=2, axis=axis, largest=g.randint(0, 1))
    places.dtype = np.dtype(np.int64)
    return g.choice([best, places])


@family(2, keeps_shape=True)
def softmax(g, x):
    axis = g.choice([g.axis(x), x.rank - 1])
    need(max(x.shape[axis]) <= MOST_TERMS)
    if g.chance(0.7):
        return g.op("Softmax", x, axis=g.either_end(axis, x.rank))
    return g.op("LogSoftmax", x, axis=axis, magnitude=2 * x.magnitude + 3)


def epsilon(g):
    """A normalization magnifies errors by up to one over the root of this."""
    return g.choice([0.0625, 0.25, 1.0])


@family(2.5, aims="raise_normalizations", keeps_shape=True)
def normalization_in_pieces(g, x):
    axes = g.choice([[x.rank - 1], some_axes(g, x)])
    need(all(min(x.shape[axis]) > 0 for axis in axes))
    if g.chance(0.6):
        center = axes if g.chance(0.9) else axes[:1]
        x = g.op("Sub", x, reduced(g, "ReduceMean", x, center))
    squared = {"magnitude": x.magnitude**2}
    square = g.op("Pow", x, 2.0, **squared) if g.chance(0.5) else g.op("Mul", x, x)
    variance = g.commuted("Add", reduced(g, "ReduceMean", square, axes), epsilon(g))
    root = g.op("Sqrt", variance, magnitude=x.magnitude)
    if g.chance(0.5):
        y = g.op("Div", x, root, magnitude=1)
    else:
        y = g.commuted("Mul", x, g.op("Reciprocal", root, magnitude=2), magnitude=1)
    return g.op("Add", g.op("Mul", y, g.partner(y)), g.partner(y)) if g.chance(0.5) else y


def channels(x):
    need(x.rank > 1 and x.shape[1].fixed)
    return x.shape[1].fixed


@family(2.5, keeps_shape=True)
def normalization(g, x):
    need(x.rank > 1)
    common = {"shape": x.shape, "epsilon": epsilon(g), "magnitude": 1.5}
    if g.chance(0.5):
        axis = g.choice([x.rank - 1, g.randrange(1, x.rank)])
        shape = [size.fixed for size in x.shape[axis:]]
        need(all(shape) and math.prod(shape) <= MOST_TERMS)
        scale = g.weight(shape, 0.3, 1)
        if g.chance(0.3):
            return g.op("RMSNormalization", x, scale, axis=axis, **common)
        return g.op("LayerNormalization", x, scale, g.weight(shape), axis=axis, **common)
    count, pixels = channels(x), product(x.shape[2:])
    need(x.rank > 2 and min(pixels) > 0 and max(pixels) * count <= 4 * MOST_TERMS)
    operands = x, g.weight([count], 0.3, 1), g.weight([count])
    if g.chance(0.5):
        return g.op("InstanceNormalization", *operands, **common)
    groups = g.choice([n for n in range(1, count + 1) if count % n == 0])
    return g.op("GroupNormalization", *operands, num_groups=groups, **common)


def batch_norm_operands(g, x):
    count = channels(x)
    statistics = g.numbers.normal(0, 0.5, count), g.numbers.uniform(0.5, 2, count)
    return x, g.weight([count], 0.4, 0.8), g.weight([count], 0.5), *statistics


@family(1, aims="lower_layers", keeps_shape=True)
def batch_norm(g, x):
    y = g.op("BatchNormalization", *batch_norm_operands(g, x), shape=x.shape)
    return g.op("Dropout", y) if g.chance(0.2) else y


@family(0.7, aims="fuse_standardize repeat_standardize", keeps_shape=True)
def batch_norm_in_training(g, x):
    need(not (g.differentiable and g.depth))  # A trainer refuses it in a branch or a loop.
    operands = batch_norm_operands(g, x)
    terms = x.elements // channels(x)
    need(min(terms) > 1 and max(terms) <= MOST_TERMS)
    y, _, _ = g.op(
        "BatchNormalization",
        *operands,
        shape=x.shape,
        results=3,
        private=True,
        training_mode=1,
        epsilon=epsilon(g),
    )
    return clamp(g, y) if g.chance(0.7) else g.op("Tanh", y)
