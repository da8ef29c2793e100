"""Operators that move elements of any type, and the chains that compute their shapes."""

import numpy as np

from .families import family
from .graph import need
from .sizes import ONE, Size, product, replaced

END = np.iinfo(np.int64).max


@family(4, "any", aims="sink_transposes drop_unit_transposes")
def transpose(g, x):
    need(x.rank > 1)
    return g.transpose(x, g.sample(range(x.rank), x.rank))


@family(3, "any", aims="simplify")
def reshape(g, x):
    axis = g.axis(x)
    size = x.shape[axis]
    match g.randrange(5):
        case 0:
            shape = product(x.shape[:axis]), product(x.shape[axis:])
            return g.op("Flatten", x, shape=shape, axis=axis)
        case 1:
            need(axis + 1 < x.rank)
            joined = size * x.shape[axis + 1]
            return g.reshape(x, (*x.shape[:axis], joined, *x.shape[axis + 2 :]))
        case 2:
            # 0 copies a size, and -1 takes what is left.
            need(min(product(x.shape[:axis])) > 0)
            shape = (*x.shape[:axis], product(x.shape[axis:]))
            return g.op("Reshape", x, [0] * axis + [-1], shape=shape)
    need(size.fixed)
    factor = g.choice([n for n in range(1, size.fixed + 1) if size.fixed % n == 0])
    return g.reshape(x, replaced(x.shape, axis, factor, size // factor))


@family(1.5, "any", aims="drop_unit_transposes")
def unit_axis(g, x):
    ones = [axis for axis, size in enumerate(x.shape) if size == ONE]
    if ones and g.chance(0.6):
        axis = g.choice(ones)
        return g.op("Squeeze", x, [g.either_end(axis, x.rank)], shape=replaced(x.shape, axis))
    axis = g.randint(0, x.rank)
    shape = (*x.shape[:axis], 1, *x.shape[axis:])
    y = g.op("Unsqueeze", x, [g.either_end(axis, x.rank + 1)], shape=shape)
    order = [each for each in range(y.rank) if each != axis]
    order.insert(g.randint(0, x.rank), axis)
    return g.transpose(y, order) if g.chance(0.5) else y


@family(1.5, "any", aims="sink_broadcasts")
def expand(g, x):
    if g.chance(0.3):
        need(x.rank > 0)
        repeats = [g.choice([1, 1, 2, 3]) for _ in x.shape]
        return g.op("Tile", x, repeats, shape=map_shape(x, repeats, Size.__mul__))
    sizes = [*x.shape, Size.of(2), Size.of(3)]
    shape = [g.choice(sizes) if size == ONE else size for size in (ONE, *x.shape)]
    asked = [new if old == ONE else ONE for new, old in zip(shape, (ONE, *x.shape), strict=True)]
    need(max(product(shape)) < 20_000)
    y = g.op("Expand", x, g.shape_vector(g.choice([shape, asked]), x), shape=shape)
    return g.op("Abs", y) if y.dtype == g.real and g.chance(0.5) else y


def map_shape(x, numbers, function):
    return [function(size, number) for size, number in zip(x.shape, numbers, strict=True)]


def sliced_length(length, start, end, step):
    """As in the specification, which differs from Python in a start before the first element."""
    start, end = (n + length if n < 0 else n for n in (start, end))
    if step > 0:
        return len(range(min(max(start, 0), length), min(max(end, 0), length), step))
    return len(range(min(max(start, 0), length - 1), min(max(end, -1), length - 1), step))


@family(3, "any")
def slices(g, x):
    need(x.rank > 0)
    axes = g.sample(range(x.rank), g.randint(1, min(x.rank, 2)))
    shape, cuts = list(x.shape), []
    for axis in axes:
        step = g.choice([1, 1, 1, 2, 3, -1, -2])
        starts, ends = [0, 0, 1, 2, -2, -5], [END, END, 1000, -1, 3]
        if step < 0:
            starts, ends = [-1, -1, END, 3, -2], [-END, -END, 0, -4]
        cut = g.choice(starts), g.choice(ends), step
        shape[axis] = shape[axis].map(lambda n, cut=cut: sliced_length(n, *cut))
        cuts.append(cut)
    need(max(product(shape)) > 0 or g.chance(0.1))
    starts, ends, steps = map(g.ints, zip(*cuts, strict=True))
    return g.op("Slice", x, starts, ends, axes, steps, shape=shape)


@family(1, "any")
def computed_slice(g, x):
    """Its end is arithmetic on a size."""
    axis, source = g.axis(x), g.axis(x)
    added, divisor = g.randint(0, 3), g.randint(1, 3)
    end = g.op("Add", g.length(x, source), [added], private=True)
    end = g.op("Div", end, [divisor])
    size = x.shape[axis].map(min, (x.shape[source] + added) // divisor)
    return g.op("Slice", x, [0], end, [axis], shape=replaced(x.shape, axis, size))


@family(1, keeps_shape=True)
def positions(g, x):
    """Sizes that become data."""
    axis = g.axis(x)
    length = g.op("Squeeze", g.length(x, axis), shape=[])
    steps = g.op("Range", 0, length, 1, shape=[x.shape[axis]])
    steps = g.cast(g.op("Mod", steps, 5), g.real, magnitude=3)
    y = g.op("Add", x, g.reshape(steps, [x.shape[axis]] + [1] * (x.rank - 1 - axis)))
    if g.chance(0.5):
        return y
    zeros = g.op(
        "ConstantOfShape", g.shape_vector(x.shape, x), shape=x.shape, dtype=np.float32, private=True
    )
    return g.op("Sub", g.cast(zeros, g.real), y)


@family(2, "any")
def pad(g, x):
    need(x.rank > 0 and x.dtype not in (bool, np.int16))
    mode = g.choice(["constant", "constant", "edge", "reflect", "wrap"])
    need(mode == "constant" or min(x.elements) > 0)
    begins, ends = [0] * x.rank, [0] * x.rank
    for axis in g.sample(range(x.rank), min(x.rank, 2)):
        least = min(x.shape[axis])
        most = min(3, {"reflect": least - 1, "wrap": least}.get(mode, 3))
        crops = mode == "constant" and least > 2
        begins[axis], ends[axis] = g.randint(-crops, most), g.randint(-crops, most)
    shape = map_shape(x, np.add(begins, ends).tolist(), Size.__add__)
    filling = g.constant(g.choice([0, 2]), x.dtype) if mode == "constant" else None
    return g.op("Pad", x, begins + ends, filling, shape=shape, mode=mode)


@family(2.5, "any")
def concat(g, x):
    axis = g.axis(x)
    others = replaced(x.shape, axis)
    fitting = [
        y
        for y in g.values
        if y.dtype == x.dtype and not y.last and y.rank == x.rank and y.exact >= x.exact
        if replaced(y.shape, axis) == others
    ]
    parts = [x, *g.choices(fitting or [x], k=g.randint(0, 2))]
    if len(parts) == 1 or g.chance(0.2):
        size = ONE.map(lambda _: g.randint(0, 3))
        parts.append(g.input(replaced(x.shape, axis, size), x.dtype))
    g.shuffle(parts)
    size = sum((part.shape[axis] for part in parts), Size.of(0))
    shape = replaced(x.shape, axis, size)
    return g.op("Concat", *parts, shape=shape, axis=g.either_end(axis, x.rank))


@family(1, "any")
def split(g, x):
    axis = g.axis(x)
    size = x.shape[axis]
    first = g.randint(0, min(size))
    rest = g.op("Sub", g.length(x, axis), [first], private=True)
    lengths = g.op("Concat", [first], rest, shape=[2], axis=0, private=True)
    parts = g.op("Split", x, lengths, shape=x.shape, results=2, axis=axis)
    for part, length in zip(parts, (Size.of(first), size - first), strict=True):
        part.shape = replaced(x.shape, axis, length)
    return parts[1]


def indices(g, shape, size, dtype=np.int64):
    """Of an axis of this size, from either end. They are an input or a constant."""
    least = min(size)
    need(least > 0)
    shape = [Size.of(each) for each in shape]
    if g.chance(0.5) or any(each.fixed is None for each in shape):
        return g.input(shape, dtype, (-least, least - 1))
    return g.constant(g.numbers.integers(-least, least, [each.fixed for each in shape]), dtype)


@family(2.5, "any")
def gather(g, x):
    axis = g.axis(x)
    size = x.shape[axis]
    count = g.choice([Size.of(g.randint(1, 5)), ONE.map(lambda _: g.randint(0, 4))])
    dtype = g.choice([np.int32, np.int64])
    match g.randrange(4):
        case 0:
            shape = replaced(x.shape, axis, count)
            return g.op("GatherElements", x, indices(g, shape, size, dtype), shape=shape, axis=axis)
        case 1:
            depth = min(axis + 1, 2)
            places = indices(g, [count, depth], Size.of(min(map(min, x.shape[:depth]))))
            return g.op("GatherND", x, places, shape=(count, *x.shape[depth:]))
    places = indices(g, g.choice([[], [count], [2, count]]), size, dtype)
    shape = replaced(x.shape, axis, *places.shape)
    return g.op("Gather", x, places, shape=shape, axis=g.either_end(axis, x.rank))


@family(1, "whole")
def embedding(g, x):
    need(max(x.elements) < 1000)
    rows, width = g.randint(1, 9), g.randint(1, 20)
    places = g.op("Mod", g.cast(x, np.int64), rows)
    return g.op("Gather", g.weight([rows, width]), places, shape=(*x.shape, width))


@family(1, keeps_shape=True)
def scatter(g, x):
    axis = g.axis(x)
    if g.chance(0.5):
        shape = replaced(x.shape, axis, g.randint(1, 3))
        places, updates = indices(g, shape, x.shape[axis]), g.input(shape)
        updates = g.op("Mul", updates, g.weight([], 0.2, 1))
        reduction = g.choice(["add", "max", "min"])
        return g.op(
            "ScatterElements", x, places, updates, shape=x.shape, axis=axis, reduction=reduction
        )
    # Without a reduction, no row may be written twice.
    rows = g.sample(range(min(x.shape[0])), min(*x.shape[0], 2))
    need(rows)
    updates = g.op("Gather", g.op("Cos", x), rows[::-1], shape=replaced(x.shape, 0, len(rows)))
    return g.op("ScatterND", x, [[row] for row in rows], updates, shape=x.shape)


@family(0.5, keeps_shape=True)
def triangle(g, x):
    need(x.rank > 1)
    return g.op("Trilu", x, g.randint(-2, 2), shape=x.shape, upper=g.randint(0, 1))


@family(1)
def blocks(g, x):
    need(x.rank == 4)
    n, c, h, w = x.shape
    if c.fixed and c.fixed % 4 == 0:
        mode = g.choice(["DCR", "CRD"])
        return g.op("DepthToSpace", x, shape=(n, c // 4, h * 2, w * 2), blocksize=2, mode=mode)
    need(all(length % 2 == 0 for length in (*h, *w)))
    return g.op("SpaceToDepth", x, shape=(n, c * 4, h // 2, w // 2), blocksize=2)


@family(1)
def sized_by_data(g, x):
    """Picks elements by a mask, computes on however many there are, and puts them back."""
    need(x.rank > 0 and max(x.elements) < 5000)
    unknown = {"shape": None, "last": True}
    if g.chance(0.5):
        axis = g.axis(x)
        kept = g.op("Compress", x, g.input([x.shape[axis]], bool), axis=axis, **unknown)
        shape = replaced(x.shape, axis, 1)
        bent = g.op("Tanh", kept, **unknown)
        return g.op("ReduceSum", bent, [axis], shape=shape, magnitude=max(*x.shape[axis], 1))
    found = g.op("NonZero", g.input(x.shape, bool), dtype=np.int64, **unknown)
    places = g.op("Transpose", found, **unknown)
    bent = g.op("Sin", g.op("GatherND", x, places, **unknown), **unknown)
    return g.op("ScatterND", x, places, bent, shape=x.shape)
