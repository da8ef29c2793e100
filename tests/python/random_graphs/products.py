"""Matrix products, attention, rotary embeddings and recurrent layers."""

import math

import numpy as np

from .elementwise import activation
from .families import family
from .graph import need
from .movement import END
from .sizes import ONE, Size, product, replaced
from .windows import MOST_MULTIPLY_ADDS, WIDTHS


def depth_of(x, count):
    """The length of x's rows, if they can be multiplied by a matrix of `count` columns."""
    need(x.rank > 0 and x.shape[-1].fixed is not None and x.shape[-1].fixed <= 1024)
    need(max(x.elements) * count <= MOST_MULTIPLY_ADDS)
    return x.shape[-1].fixed


def linear(g, x, count):
    depth = depth_of(x, count)
    spread = max(depth, 1) ** -0.5
    if g.chance(0.25):
        w = g.op("Transpose", g.weight([count, depth], spread), shape=[depth, count], private=True)
    else:
        w = g.weight([depth, count], spread)
    return g.op("MatMul", x, w, shape=(*x.shape[:-1], count), magnitude=x.magnitude)


@family(5, aims="fuse_epilogues fold_batch_norm")
def dense(g, x):
    count = g.choice([*WIDTHS, 64, 100])
    y = linear(g, x, count)
    for kind in ("Add", "Mul"):
        if g.chance(0.4):
            y = g.commuted(kind, y, g.weight([count], 0.5, 0.5))
    if g.chance(0.3):
        y = g.commuted("Add", y, g.partner(y))
    return activation(g, g.tamed(y)) if g.chance(0.5) else y


@family(1.5, aims="fuse_epilogues", keeps_shape=True)
def feed_forward(g, x):
    hidden = activation(g, linear(g, x, g.choice(WIDTHS)))
    return g.op("Add", x, linear(g, hidden, x.shape[-1].fixed))


@family(2)
def gemm(g, x):
    need(x.rank == 2)
    turn_a, turn_b, count = g.randint(0, 1), g.randint(0, 1), g.choice(WIDTHS)
    rows, depth = x.shape[::-1] if turn_a else x.shape
    need(depth.fixed and depth.fixed <= 1024)
    w = g.weight([count, depth.fixed] if turn_b else [depth.fixed, count], depth.fixed**-0.5)
    added = g.partner(g.value("like", g.real, (rows, count))) if g.chance(0.7) else None
    factors = {"alpha": g.choice([1.0, 0.5]), "beta": g.choice([1.0, -0.75])}
    return g.op("Gemm", x, w, added, shape=(rows, count), transA=turn_a, transB=turn_b, **factors)


def swapped(g, x):
    return g.transpose(x, [*range(x.rank - 2), x.rank - 1, x.rank - 2])


@family(3, aims="simplify")
def product_of_tensors(g, x):
    need(x.rank > 1)
    x = swapped(g, x) if g.chance(0.3) else x
    *batch, rows, depth = x.shape
    magnitude = math.sqrt(max(*depth, 1)) * x.magnitude
    need(max(depth) <= 1024 and max(x.elements) * max(*rows, 33) <= MOST_MULTIPLY_ADDS)
    match g.randrange(5):
        case 0:
            other = swapped(g, g.op("Tanh", x))
            return g.op("MatMul", x, other, shape=(*batch, rows, rows), magnitude=max(*depth, 1))
        case 1:
            return g.op("MatMul", x, g.input([depth]), shape=x.shape[:-1], magnitude=magnitude)
    columns = g.choice([Size.of(g.choice(WIDTHS)), ONE.map(lambda _: g.randint(0, 9))])
    shape = (*batch, rows, columns)
    if g.chance(0.25):
        other = g.input([*batch, columns, depth])
        return g.op(
            "Einsum", x, other, shape=shape, magnitude=magnitude, equation="...ik,...jk->...ij"
        )
    shared = [g.choice([size, size, ONE]) for size in batch][g.randint(0, len(batch)) :]
    return g.op("MatMul", x, g.input([*shared, depth, columns]), shape=shape, magnitude=magnitude)


@family(1.5, aims="raise_rotary", keeps_shape=True)
def rotary(g, x):
    need(x.rank > 1 and x.shape[-1].fixed and x.shape[-1].fixed % 2 == 0)
    half = x.shape[-1].fixed // 2
    shape = (*x.shape[:-1], half)
    if g.chance(0.6):
        first, second = (g.op("Slice", x, [a], [a + half], [-1], shape=shape) for a in (0, half))
        turned = g.op("Concat", g.op("Neg", second), first, shape=x.shape, axis=-1)
    else:
        even, odd = (g.op("Slice", x, [a], [END], [-1], [2], shape=shape) for a in (0, 1))
        parts = [g.op("Unsqueeze", y, [-1], shape=(*shape, 1)) for y in (g.op("Neg", odd), even)]
        turned = g.reshape(g.op("Concat", *parts, shape=(*shape, 2), axis=-1), x.shape)
    angles = g.input(x.shape[-g.randint(1, x.rank) :])
    straight = g.commuted("Mul", x, g.op("Cos", angles))
    return g.commuted("Add", straight, g.commuted("Mul", turned, g.op("Sin", angles)))


def by_heads(g, x, heads, width):
    n, steps, _ = x.shape
    y = g.reshape(linear(g, x, heads * width), (n, steps, heads, width))
    return g.transpose(y, [0, 2, 1, 3])


def repeated_heads(g, x, times):
    n, heads, steps, width = x.shape
    y = g.op("Unsqueeze", x, [2], shape=(n, heads, 1, steps, width))
    shape = n, heads, times, steps, width
    y = g.op("Expand", y, g.shape_vector(shape, x), shape=shape)
    return g.reshape(y, (n, heads * times, steps, width))


def masked(g, scores):
    """Each query still sees the first key."""
    n, _, queries, keys = scores.shape
    hidden = {"private": True}
    match g.randrange(4):
        case 0:
            return g.commuted("Add", scores, g.partner(scores))
        case 1:
            return scores
        case 2:
            ones = g.op(
                "Expand", True, g.shape_vector((queries, keys), scores), shape=(queries, keys)
            )
            seen = g.op("Trilu", ones, upper=0)
        case _:
            length = g.op("Squeeze", g.length(scores, 3), shape=[])
            places = g.op("Range", 0, length, 1, shape=[keys])
            seen = g.op("Less", places, g.input((n, 1, 1, 1), np.int64, (1, 9)), dtype=bool)
    filling = g.choice([-np.inf, -1e9, -1e4, float(np.finfo("f4").min)])
    if g.chance(0.5):
        return g.op("Where", seen, scores, filling, dtype=g.real, **hidden)
    return g.op("Add", scores, g.op("Where", seen, 0.0, filling, dtype=g.real, **hidden), **hidden)


@family(5, aims="raise_attention sink_transposes sink_broadcasts")
def attention(g, x):
    need(x.rank == 3 and max(x.shape[1]) <= 80 and max(x.shape[0]) <= 8)
    n, queries, _ = x.shape
    shared, times, width = g.randint(1, 2), g.choice([1, 1, 2, 3]), g.choice([1, 2, 4, 6, 8, 17])
    heads = shared * times
    q = by_heads(g, x, heads, width)
    k, v = (by_heads(g, x, shared, width) for _ in range(2))
    if width % 2 == 0 and g.chance(0.3):
        q, k = rotary(g, q), rotary(g, k)
    if g.chance(0.35) or min(queries) == 0:
        past = ONE.map(lambda _, steps: g.randint(int(steps == 0), 7), queries)
        shape = replaced(k.shape, 2, past + queries)
        k, v = (
            g.op("Concat", g.input(replaced(y.shape, 2, past)), y, shape=shape, axis=2)
            for y in (k, v)
        )
    scale = width**-0.5 / max(x.magnitude, 1) ** 2
    if g.chance(0.2):
        y = g.op("Attention", q, k, v, shape=q.shape, scale=scale, is_causal=g.randint(0, 1))
    else:
        if times > 1:
            k, v = repeated_heads(g, k, times), repeated_heads(g, v, times)
        early = g.chance(0.4)
        shape = n, heads, queries, k.shape[2]
        scores = g.op(
            "MatMul",
            g.op("Mul", q, scale) if early else q,
            swapped(g, k),
            shape=shape,
            magnitude=1 if early else 1 / scale,
        )
        scores = scores if early else g.op("Div", scores, 1 / scale, magnitude=1)
        weights = g.op("Softmax", masked(g, scores), axis=-1, private=g.chance(0.8))
        y = g.op("MatMul", weights, v, shape=q.shape)
    return g.reshape(g.transpose(y, [0, 2, 1, 3]), (n, queries, heads * width))


@family(1)
def recurrent(g, x):
    need(x.rank == 3 and min(x.elements) > 0 and max(x.shape[0]) <= 12)
    steps, n, _ = x.shape
    kind, gates = g.choice([("RNN", 1), ("GRU", 3), ("LSTM", 4)])
    direction = g.choice(["forward", "reverse", "bidirectional"])
    ways, units = 1 + (direction == "bidirectional"), g.choice(WIDTHS[:8])
    depth = depth_of(x, ways * gates * units)
    need(max(product((steps, n))) <= 100)
    w = g.weight([ways, gates * units, depth], depth**-0.5)
    r = g.weight([ways, gates * units, units], 0.5 * units**-0.5)
    bias = g.weight([ways, 2 * gates * units], 0.3)
    first = g.input((ways, n, units)) if g.chance(0.5) else None
    more = {"linear_before_reset": g.randint(0, 1)} if kind == "GRU" else {}
    return g.op(
        kind,
        x,
        w,
        r,
        bias,
        None,
        first,
        shape=(steps, ways, n, units),
        magnitude=1,
        hidden_size=units,
        direction=direction,
        **more,
    )
