"""Operators and forms that few models have."""

import math

import numpy as np

from .families import family
from .graph import UNIT, need
from .reductions import channels
from .sizes import product, replaced
from .windows import epilogue, filters, window


@family(0.5, "whole")
def one_hot(g, x):
    need(x.rank > 0 and max(x.elements) < 1000)
    depth, axis = g.randint(1, 6), g.randint(0, x.rank)
    places = g.op("Mod", g.cast(x, np.int64), depth + 1)
    shape = (*x.shape[:axis], depth, *x.shape[axis:])
    levels = g.constant([-0.5, 1], np.float32)
    y = g.op("OneHot", places, depth, levels, shape=shape, dtype="f4", axis=axis, private=True)
    return g.cast(y, g.real, exact=True)


@family(0.5, "exact")
def pooling_with_places(g, x):
    attributes, sizes = window(g, x, pooling=True)
    need(channels(x) and max(x.elements) < 5000)
    _, places = g.op("MaxPool", x, shape=(*x.shape[:2], *sizes), results=2, **attributes)
    places.dtype = np.dtype(np.int64)
    return places


@family(0.4)
def norm_pooling(g, x):
    attributes, sizes = window(g, x, pooling=True)
    need(channels(x) and max(x.elements) < 5000)
    magnitude = x.magnitude * math.sqrt(math.prod(attributes["kernel_shape"]))
    return g.op("LpPool", x, shape=(*x.shape[:2], *sizes), p=2, magnitude=magnitude, **attributes)


@family(0.4, keeps_shape=True)
def response_normalization(g, x):
    need(x.rank == 4 and min(x.elements) > 0)
    return g.op("LRN", x, size=g.choice([1, 3, 5]), alpha=0.3, beta=g.choice([0.5, 0.75]))


@family(0.5, aims="drop_detaches", keeps_shape=True)
def unit_length(g, x):
    axis = g.axis(x)
    need(min(x.elements) > 0)
    positive = g.op("Add", g.op("Sigmoid", x), 0.5)
    return g.op("LpNormalization", positive, axis=axis, p=g.choice([1, 2, 2]))


@family(0.5, keeps_shape=True)
def reversed_sequences(g, x):
    need(x.rank > 1 and min(x.elements) > 0)
    time = g.randint(0, 1)
    lengths = g.input([x.shape[1 - time]], np.int64, (1, min(x.shape[time])))
    return g.op("ReverseSequence", x, lengths, shape=x.shape, time_axis=time, batch_axis=1 - time)


@family(0.6)
def grid_sample(g, x):
    """The grid is exact, and so are the coordinates that follow from it."""
    need(x.rank == 4 and min(x.elements) > 0 and max(product(x.shape[2:])) < 300)
    sides = g.randint(1, 5), g.randint(1, 5)
    grid = g.input((x.shape[0], *sides, 2))
    padding = g.choice(["zeros", "border"])
    return g.op(
        "GridSample",
        x,
        grid,
        shape=(*x.shape[:2], *sides),
        padding_mode=padding,
        mode=g.choice(["linear", "nearest"]),
        align_corners=g.randint(0, 1),
    )


@family(1.5, aims="fold_into_variables")
def computed_filters(g, x):
    attributes, weights, shape = filters(g, x)
    w = g.op("Mul", g.input(weights), math.prod(weights[1:]) ** -0.5, private=True)
    y = g.op("Conv", x, w, g.input(weights[:1]), shape=shape, magnitude=x.magnitude, **attributes)
    return epilogue(g, y)


@family(0.7, "exact", aims="sink_dequantize")
def rounding_along_an_axis(g, x):
    """To 8 or 16 bits, with scales as in `quantized`, and then through a transpose."""
    need(not g.differentiable)
    axis = g.axis(x)
    count = x.shape[axis].fixed
    need(count)
    dtype = g.choice([np.int8, np.uint8, np.int16, np.uint16])
    scales = g.constant((2 * g.numbers.integers(3, 30, count) + 1) * UNIT)
    zeros = g.constant(g.numbers.integers(0, 100, count), dtype)
    along = {"shape": x.shape, "axis": g.either_end(axis, x.rank)}
    q = g.op("QuantizeLinear", x, scales, zeros, dtype=dtype, last=True, **along)
    y = g.op(
        "DequantizeLinear",
        q,
        scales,
        zeros,
        dtype=g.real,
        exact=True,
        magnitude=x.magnitude,
        **along,
    )
    return g.transpose(y, g.sample(range(x.rank), x.rank))


@family(0.5)
def through_a_sequence(g, x):
    axis = g.axis(x)
    count = x.shape[axis].fixed
    need(count and count <= 8 and min(x.elements) > 0)
    pieces = g.op("SplitToSequence", x, shape=x.shape, axis=axis, keepdims=0, private=True)
    place = g.randrange(x.rank)
    rest = replaced(x.shape, axis)
    shape = (*rest[:place], count, *rest[place:])
    return g.op("ConcatFromSequence", pieces, shape=shape, axis=place, new_axis=1)
