"""Convolutions, pooling and resizing, over one to three axes."""

import math

from .elementwise import activation, clamp
from .families import family
from .graph import need
from .reductions import MOST_TERMS, batch_norm, channels
from .sizes import Size, product

# In one call. The reference backend takes some nanoseconds for each.
MOST_MULTIPLY_ADDS = 3_000_000
WIDTHS = (1, 2, 3, 4, 5, 7, 8, 9, 12, 16, 17, 24, 33)


def window(g, x, pooling=False):
    """The attributes of a window that fits in each call, and the sizes of its result."""
    need(3 <= x.rank <= 5 and min(product(x.shape[2:])) > 0)
    sides = x.shape[2:]
    usual = g.chance(0.5)  # A square one that keeps the size, or halves it.
    side, stride = g.choice([1, 1, 3, 3, 3, 5]), g.choice([1, 1, 1, 2])
    kernel, strides, dilations, begins, ends = [], [], [], [], []
    for size in sides:
        taps = side if usual else g.choice([1, 2, 3, 3, 4, 5, 7][: 9 - 2 * len(sides) + 2])
        dilation = 1 if usual else g.choice([1, 1, 1, 2, 3])
        most = (taps - 1) * (dilation == 1) if pooling else taps
        begin, end = (taps // 2,) * 2 if usual else (g.randint(0, most), g.randint(0, most))
        lacking = max((taps - 1) * dilation + 1 - min(size) - begin - end, 0)
        begin, end = begin + lacking // 2, end + (lacking + 1) // 2
        need(not pooling or max(begin, end) <= most)  # No window lies wholly in the padding.
        kernel.append(taps)
        strides.append(stride if usual else g.choice([1, 1, 2, 3]))
        dilations.append(dilation)
        begins.append(begin)
        ends.append(end)
    attributes = {"kernel_shape": kernel, "strides": strides}
    if max(dilations) == 1 and min(map(int.__sub__, kernel, strides)) >= 0 and g.chance(0.15):
        attributes["auto_pad"] = g.choice(["SAME_UPPER", "SAME_LOWER"])
        return attributes, [(size + s - 1) // s for size, s in zip(sides, strides, strict=True)]
    rows = zip(sides, kernel, strides, dilations, begins, ends, strict=True)
    sizes = [(size + b + e - (k - 1) * d - 1) // s + 1 for size, k, s, d, b, e in rows]
    return attributes | {"dilations": dilations, "pads": begins + ends}, sizes


def filters(g, x):
    """The attributes of a convolution, and the shapes of its weights and of its result."""
    attributes, sizes = window(g, x)
    count = channels(x)
    groups = g.choice([1, 1, 1, count, count, *(n for n in (2, 3, 4) if count % n == 0)])
    each = g.choice([1, 1, 1, 2, 8]) if groups == count > 1 else g.choice([*WIDTHS, count])
    weights = [groups * each, count // groups, *attributes["kernel_shape"]]
    shape = x.shape[0], Size.of(weights[0]), *sizes
    need(max(product(shape)) * math.prod(weights[1:]) <= MOST_MULTIPLY_ADDS)
    return attributes | {"group": groups}, weights, shape


def convolve(g, x, attributes, weights, shape):
    w = g.weight(weights, math.prod(weights[1:]) ** -0.5)
    bias = g.weight(weights[:1], 0.5) if g.chance(0.6) else None
    return g.op("Conv", x, w, bias, shape=shape, **attributes)


def epilogue(g, y):
    """What a product may take in: scales of its channels, a residual and an activation."""
    if g.chance(0.25):
        g.aims += ["fold_batch_norm", "fold_into_variables"]
        y = batch_norm(g, y)
    for kind in ("Mul", "Add"):
        if g.chance(0.25):
            y = g.commuted(kind, y, g.partner(y))
    return g.choice([clamp, activation])(g, g.tamed(y)) if g.chance(0.6) else y


@family(9, aims="fuse_epilogues sink_transposes")
def convolution(g, x):
    if x.rank > 2 and g.chance(0.12):
        g.aims.append("simplify")
        pads = [[0, 0, *(g.randint(0, 2) for _ in x.shape[2:])] for _ in range(2)]
        shape = [size + a + b for size, a, b in zip(x.shape, *pads, strict=True)]
        x = g.op("Pad", x, pads[0] + pads[1], shape=shape)
    return epilogue(g, convolve(g, x, *filters(g, x)))


def same_size(g, x, count, kernel, groups=1, dilation=1):
    """A convolution of an image that keeps its sides."""
    need(x.rank == 4 and min(product(x.shape[2:])) > 0)
    weights = [count, channels(x) // groups, *kernel]
    shape = x.shape[0], Size.of(count), *x.shape[2:]
    need(max(product(shape)) * math.prod(weights[1:]) <= 2 * MOST_MULTIPLY_ADDS)
    pads = [taps // 2 * dilation for taps in kernel] * 2
    attributes = {"pads": pads, "group": groups, "dilations": [dilation] * 2}
    return convolve(g, x, attributes, weights, shape)


@family(1.2, aims="winograd paired_products")
def wide_convolution(g, x):
    need(x.rank == 4)
    x = same_size(g, x, g.choice([16, 24, 32, 35]), [1, 1]) if channels(x) < 16 else x
    kernel = g.choice([[3, 3], [3, 3], [3, 3], [5, 5], [1, 7], [7, 1], [1, 3], [5, 1]])
    count = g.choice([16, 19, 32, 40])
    return epilogue(g, same_size(g, x, count, kernel, dilation=g.choice([1, 1, 1, 2])))


@family(1, aims="strips depthwise_columns")
def inverted_residual(g, x):
    count = g.choice([24, 32, 37])
    y = clamp(g, same_size(g, x, count, [1, 1]))
    y = activation(g, same_size(g, y, count, [g.choice([3, 3, 5])] * 2, groups=count))
    return g.op("Add", x, same_size(g, y, channels(x), [1, 1]))


@family(1, aims="concat_in_place")
def branches(g, x):
    counts = g.choices(WIDTHS, k=g.randint(2, 3))
    parts = [clamp(g, same_size(g, x, count, [g.choice([1, 3])] * 2)) for count in counts]
    y = g.op("Concat", *parts, shape=(x.shape[0], sum(counts), *x.shape[2:]), axis=1)
    return same_size(g, y, g.choice(WIDTHS), [1, 1])


@family(2, aims="fuse_epilogues")
def transposed_convolution(g, x):
    need(3 <= x.rank <= 5 and min(product(x.shape[2:])) > 0)
    count = channels(x)
    groups = g.choice([1, 1, count, 2 - count % 2])
    rows, sizes = [], []
    for size in x.shape[2:]:
        taps, stride, dilation = g.randint(1, 4), g.randint(1, 3), g.choice([1, 1, 2])
        begin, end, extra = g.randrange(taps), g.randrange(taps), g.randrange(stride)
        sizes.append((size - 1) * stride + (taps - 1) * dilation + 1 + extra - begin - end)
        rows.append((taps, stride, dilation, begin, end, extra))
    need(min(map(min, sizes)) > 0)
    kernel, strides, dilations, begins, ends, extras = zip(*rows, strict=True)
    each = g.choice(WIDTHS[: 3 if groups > 2 else None])
    need(max(x.elements) * each * math.prod(kernel + strides) <= MOST_MULTIPLY_ADDS)
    w = g.weight([count, each, *kernel], (count // groups * math.prod(kernel)) ** -0.5)
    bias = g.weight([each * groups], 0.5) if g.chance(0.5) else None
    y = g.op(
        "ConvTranspose",
        x,
        w,
        bias,
        shape=(x.shape[0], each * groups, *sizes),
        group=groups,
        strides=strides,
        dilations=dilations,
        pads=begins + ends,
        output_padding=extras,
    )
    return epilogue(g, y)


@family(4)
def pooling(g, x, kinds=("Max", "Average")):
    attributes, sizes = window(g, x, pooling=True)
    need(min(x.shape[1]) > 0)
    kind = g.choice(kinds)
    if g.chance(0.2):
        need(max(product(x.shape[2:])) <= MOST_TERMS)
        return g.op(f"Global{kind}Pool", x, shape=(*x.shape[:2], *[1] * len(sizes)))
    if "pads" in attributes and g.chance(0.25):
        attributes["ceil_mode"] = 1
        sizes = [rounded_up(x, attributes, axis) for axis in range(len(sizes))]
    elif kind == "Average":
        attributes["count_include_pad"] = g.randint(0, 1)
    shape = (*x.shape[:2], *sizes)
    need(max(product(shape)) * math.prod(attributes["kernel_shape"]) <= MOST_MULTIPLY_ADDS)
    return g.op(f"{kind}Pool", x, shape=shape, **attributes)


def rounded_up(x, attributes, axis):
    """The windows with `ceil_mode`, of which none may start behind the image."""
    begin, end = attributes["pads"][axis :: x.rank - 2]
    stride, size = attributes["strides"][axis], x.shape[2 + axis]
    reach = (attributes["kernel_shape"][axis] - 1) * attributes["dilations"][axis] + 1
    count = (size + begin + end - reach + stride - 1) // stride + 1
    return count.map(lambda n, length: n - ((n - 1) * stride >= length + begin), size)


@family(2)
def resize(g, x):
    need(x.rank == 4 and min(product(x.shape[1:])) > 0 and max(x.elements) < 20_000)
    mode = g.choice(["nearest", "linear", "linear", "cubic"])
    coordinates = g.choice(["half_pixel", "asymmetric", "pytorch_half_pixel", "align_corners"])
    attributes = {"mode": mode, "coordinate_transformation_mode": coordinates}
    if mode == "nearest":
        # Powers of two make the coordinates exact, so that each has one nearest pixel.
        need(coordinates != "align_corners")
        rounding = g.choice(["floor", "ceil", "round_prefer_floor", "round_prefer_ceil"])
        attributes |= {"nearest_mode": rounding, "exact": x.exact}
    elif g.chance(0.5):
        need(max(map(max, x.shape[2:])) <= 24)  # The error of a coordinate grows with it.
        shape = (*x.shape[:2], g.randint(2, 12), g.randint(2, 12))
        return g.op("Resize", x, None, None, g.shape_vector(shape, x), shape=shape, **attributes)
    need(coordinates != "align_corners")
    halves = [0.5] * all(length % 2 == 0 for size in x.shape[2:] for length in size)
    scales = [1, 1, g.choice([1, 2, 2, 4, *halves]), g.choice([2, 2, *halves])]
    shape = [size * int(2 * scale) // 2 for size, scale in zip(x.shape, scales, strict=True)]
    return g.op("Resize", x, None, g.constant(scales, "f4"), shape=shape, **attributes)
