"""Quantized layers whose integers have one right answer.

Each scale of an activation is an odd number of UNITs. So a dequantized value is exact, and an exact
value is never halfway between two steps. The weights' scales make a step of a product's result an
odd number of its sum's units, so a sum is never halfway either. Any other rounding is searched for
ties, or else may be off by a step and is read by nothing.
"""

import math

import ml_dtypes
import numpy as np

from . import movement
from .elementwise import clamp
from .families import family
from .graph import UNIT, need
from .products import depth_of
from .sizes import replaced
from .windows import WIDTHS, filters, pooling, resize

# A rounding is at least this far from a tie, in steps. That is 60 times float32's error at 255.
MARGIN = 1e-3


def any_grid(g, dtype=None):
    dtype = np.dtype(dtype or g.choice([np.int8, np.uint8]))
    middle = 128 if dtype == np.uint8 else 0
    zero = middle + g.choice([0, -128, g.randint(-40, 40)])
    return g.randrange(15, 64, 2) * UNIT, np.asarray(zero, dtype)


def constants(g, grid):
    return g.constant(grid[0]), g.constant(grid[1], grid[1].dtype)


def quantize(g, x, grid, **facts):
    return g.op("QuantizeLinear", x, *constants(g, grid), dtype=grid[1].dtype, **facts)


def dequantize(g, q, grid, **facts):
    facts = {"exact": True, "grid": grid, "magnitude": 2} | facts
    return g.op("DequantizeLinear", q, *constants(g, grid), dtype=g.real, **facts)


def rounded(g, x, grid=None):
    grid = grid or any_grid(g)
    return dequantize(g, quantize(g, x, grid), grid)


def on_grid(g, x):
    return x if x.grid else rounded(g, x)


def whole_weights(g, shape, axis, dtype=np.int8):
    """Integers, and an odd number that is about the gain of the strongest output along `axis`."""
    depth = math.prod(shape) // shape[axis]
    most = g.choice([63, 127])
    w = g.numbers.normal(0, min(60, 120 / math.sqrt(depth)), shape).round().clip(-most, most)
    w.flat[g.randrange(w.size)] = -most
    gain = np.sqrt((np.moveaxis(w, axis, 0).reshape(shape[axis], -1) ** 2).sum(1).max())
    return w.astype(dtype), int(gain) | 1


def product_operands(g, x, grid, shape, axis):
    """Dequantized weights and bias, for a product of x that is to be rounded to `grid`."""
    w, gain = whole_weights(g, shape, axis)
    count = shape[axis]
    by_channel = g.chance(0.6)
    multiples = g.numbers.integers(1, 3, count) if by_channel else np.array(2)
    scales = multiples * grid[0] / (x.grid[0] * (2 * gain + 1))
    need(1 / (2 * (2 * gain + 1)) >= MARGIN)
    zeros = np.zeros(scales.shape, np.int8)
    if g.chance(0.25):
        w, zeros = (w.astype(int) + 128).astype(np.uint8), np.full(scales.shape, 128, np.uint8)
    hidden = {"dtype": g.real, "private": True}
    weights = g.op(
        "DequantizeLinear",
        g.constant(w, w.dtype),
        scales,
        g.constant(zeros, zeros.dtype),
        shape=shape,
        axis=axis,
        **hidden,
    )
    sums = g.constant(g.numbers.integers(-20 * gain, 20 * gain, count), np.int32)
    bias = g.op("DequantizeLinear", sums, scales * x.grid[0], shape=[count], axis=0, **hidden)
    return weights, bias


def finished(g, y, grid):
    """A clamp's ends are exact, so it brings no tie. Some results stay floats."""
    y = clamp(g, y) if g.chance(0.4) else y
    return rounded(g, y, grid) if g.chance(0.85) else y


@family(4, "exact", aims="raise_quantized seven_bit_weights winograd hoist_quantize")
def quantized_convolution(g, x):
    x, grid = on_grid(g, x), any_grid(g)
    attributes, weights, shape = filters(g, x)
    w, bias = product_operands(g, x, grid, weights, 0)
    y = g.op("Conv", x, w, bias if g.chance(0.7) else None, shape=shape, **attributes)
    return finished(g, y, grid)


@family(1.2, "exact", aims="raise_quantized seven_bit_weights")
def quantized_dense(g, x):
    x, grid, count = on_grid(g, x), any_grid(g), g.choice([*WIDTHS, 64])
    need(depth_of(x, count) > 0)
    w, bias = product_operands(g, x, grid, [x.shape[-1].fixed, count], 1)
    y = g.op("MatMul", x, w, shape=(*x.shape[:-1], count))
    return finished(g, g.op("Add", y, bias) if g.chance(0.6) else y, grid)


@family(1.5, "exact", aims="sink_dequantize hoist_quantize")
def quantized_movement(g, x):
    x = y = on_grid(g, x)
    moves = [movement.transpose, movement.reshape, movement.slices, movement.pad, movement.concat]
    for move in g.choices([*moves, movement.gather, clamp], k=g.randint(1, 2)):
        y = move(g, y)
    y = pooling(g, y, ["Max"]) if y.rank == 4 and g.chance(0.4) else y
    return rounded(g, y, x.grid if g.chance(0.7) else None)


@family(0.8, "exact", aims="raise_quantized expand_small_weights")
def quantized_sum(g, x):
    x = on_grid(g, x)
    y = g.commuted(g.choice(["Add", "Sub", "Max"]), x, on_grid(g, g.partner(x, exact=True)))
    return finished(g, y, any_grid(g))


def clear_grid(g, numbers):
    """A grid on which none of `numbers` is near a tie, and what they round to."""
    for _ in range(8):
        scale, zero = grid = any_grid(g)
        steps = numbers / scale
        if np.abs(steps - np.floor(steps) - 0.5).min() > MARGIN:
            limits = np.iinfo(zero.dtype)
            return grid, scale * steps.round().clip(limits.min - int(zero), limits.max - int(zero))
    return need(False)


@family(0.8, "exact", aims="join_tables raise_quantized")
def quantized_function(g, x):
    x = on_grid(g, x)
    scale, zero = x.grid
    levels = (np.arange(256) + np.iinfo(zero.dtype).min - int(zero)) * scale
    kind, function = g.choice([("Sigmoid", lambda a: 1 / (1 + np.exp(-a))), ("Tanh", np.tanh)])
    grid, gates = clear_grid(g, function(levels))
    gate = rounded(g, g.op(kind, x), grid)
    if g.chance(0.3):
        return gate
    return rounded(g, g.commuted("Mul", x, gate), clear_grid(g, levels * gates)[0])


@family(0.8, "exact", aims="raise_quantized")
def quantized_blend(g, x):
    x, grid = on_grid(g, x), any_grid(g)
    match g.randrange(4):
        case 0:
            y = g.op("Softmax", x, axis=g.axis(x))
            grid = 1 / 256, np.asarray(-128, np.int8)
        case 1:
            y = pooling(g, x, ["Average"])
        case 2:
            y = resize(g, x)
        case _:
            y = g.op("Mul", x, on_grid(g, g.partner(x, exact=True)))
    return quantize(g, y, grid, last=True, slack=1)


@family(0.8, "exact", aims="fold_integer_scales")
def integer_product(g, x):
    count = g.choice(WIDTHS)
    grid = scale, zero = any_grid(g, np.uint8)
    if g.chance(0.5):
        q, (scale, zero) = quantize(g, x, grid), constants(g, grid)
    else:
        # Both ends of the grid join the data, so that it is the one that the run finds.
        ends = -int(zero) * scale, (255 - int(zero)) * scale
        x = g.op("Clip", x, *map(float, ends))
        for end in ends:
            need(x.rank > 1)
            pads = [1] + [0] * (2 * x.rank - 1)
            x = g.op("Pad", x, pads, float(end), shape=replaced(x.shape, 0, x.shape[0] + 1))
        need(min(x.elements) > 0)
        q, scale, zero = g.op("DynamicQuantizeLinear", x, dtype=np.uint8, results=3, private=True)
        scale.dtype, scale.shape, zero.shape = g.real, (), ()
    # Unsigned weights, since ONNX Runtime's sums of signed ones saturate on x86 without VNNI.
    if x.rank == 4 and g.chance(0.7):
        kind, axis, (attributes, weights, shape) = "ConvInteger", 0, filters(g, x)
    else:
        need(depth_of(x, count) > 0)
        kind, axis, attributes = "MatMulInteger", 1, {}
        weights, shape = [x.shape[-1].fixed, count], (*x.shape[:-1], count)
    w, gain = whole_weights(g, weights, axis, int)
    sums = g.op(
        kind,
        q,
        g.constant(w + 128, np.uint8),
        zero,
        g.constant(128, np.uint8),
        shape=shape,
        dtype=np.int32,
        last=True,
        **attributes,
    )
    if g.chance(0.2):
        return sums
    factor = g.op("Mul", scale, 1 / gain, private=True)
    return g.op("Mul", g.cast(sums, g.real, private=True), factor, magnitude=3)


@family(0.8, aims="raise_quantized expand_small_weights")
def narrow_weights(g, x):
    """Floats times weights of 4 or 8 bits, with a scale for each block."""
    count, block = g.choice(WIDTHS), g.choice([2, 4, 16, 32])
    depth = depth_of(x, count)
    need(depth > 0)
    dtype, most = g.choice([(np.int8, 127), (ml_dtypes.int4, 7)])
    w = g.constant(g.numbers.integers(-most - 1, most + 1, (depth, count)), dtype)
    scales = g.numbers.uniform(1, 2, (-(-depth // block), count)) / (most * math.sqrt(depth))
    hidden = {"dtype": g.real, "private": True}
    w = g.op("DequantizeLinear", w, scales, shape=w.shape, axis=0, block_size=block, **hidden)
    y = g.op("MatMul", x, w, shape=(*x.shape[:-1], count))
    factors = g.constant(g.numbers.integers(-100, 100, count), np.int8)
    return g.op("Mul", y, g.op("DequantizeLinear", factors, 0.01, **hidden), magnitude=y.magnitude)
