"""Makes the graph of a seed."""

from dataclasses import dataclass

import numpy as np

from . import control, quantized, rarer  # noqa: F401 (They and what they import fill FAMILIES.)
from .families import FAMILIES
from .graph import Graph
from .reductions import MOST_TERMS
from .sizes import CALLS, Size, replaced

SMALL = (1, 2, 2, 3, 3, 4, 5, 7)
SIDES = (1, 2, 3, 4, 5, 6, 7, 8, 9, 11, 13, 16, 17)
FEATURES = (1, 2, 3, 4, 5, 6, 8, 8, 12, 15, 16, 17, 32)


@dataclass(frozen=True)
class Theme:
    share: int
    inputs: str  # The kinds of first input to choose from.
    favours: dict  # Factors on the shares of families, by their names or subjects.
    others: float = 1  # The factor for all else.
    steps: tuple = (2, 9)


# An accelerator that lacks any node of a small graph leaves all of it to the CPU.
FOR_PHONES = """
    convolution transposed_convolution pooling resize dense gemm clamp arithmetic softmax transpose
    reshape slices concat reduction quantized_convolution quantized_dense quantized_sum
"""
FOR_WIDE_IMAGES = {"wide_convolution": 10, "quantized_convolution": 2, "branches": 2}

THEMES = {
    "mixed": Theme(18, "image sequence any", {}),
    "images": Theme(15, "image", {"windows": 3}),
    "sequences": Theme(11, "sequence", {"products": 3}),
    "shapes": Theme(11, "image sequence any any", {"movement": 4}),
    "integers": Theme(5, "any", {"to_whole": 40, "whole_arithmetic": 8, "whole_reduction": 8}),
    "quantized": Theme(14, "image image sequence", {"quantized": 25}),
    "layers": Theme(7, "image", {"convolution": 2, "batch_norm_in_training": 20}, 0.05, (4, 14)),
    "phones": Theme(12, "image image any", dict.fromkeys(FOR_PHONES.split(), 1), 0, (1, 4)),
    "rare": Theme(7, "image image any", {"rarer": 12, "to_whole": 5}),
    "wide": Theme(4, "wide", FOR_WIDE_IMAGES, 0.03, (1, 2)),
    "large": Theme(3, "large", {"windows": 5, "quantized": 3}, steps=(1, 3)),
}


def first_shape(g, kind):
    """One call has 1 for most sizes that change, and in half of the graphs one is empty."""
    changes = g.chance(0.8)
    lone, empty = g.sample(range(CALLS), 2)

    def size(lengths, changing=0.75):
        if not (changes and g.chance(changing)):
            return Size.of(g.choice(lengths))
        ones = [call == lone and g.chance(0.7) for call in range(CALLS)]
        return Size(1 if one else g.choice(lengths) for one in ones)

    if kind in ("large", "wide"):
        # One call is large enough for strips, or for Winograd's method, and for several threads.
        lengths, channels = ((50, 75), (1, 8)) if kind == "large" else ((9, 20), (16, 36))
        sides = [[g.randint(1, 7) for _ in range(CALLS)] for _ in range(2)]
        for side in sides:
            side[lone] = g.randint(*lengths)
        sides = [Size(side) if changes else Size.of(max(side)) for side in sides]
        return [size([1, 1, 2]), Size.of(g.randint(*channels)), *sides]
    if kind == "image":
        axes = g.choice([1, 2, 2, 2, 2, 2, 3])
        sides = [size(SIDES if axes < 3 else SMALL) for _ in range(axes)]
        shape = [size(SMALL[:5]), size(FEATURES, 0), *sides]
    elif kind == "sequence":
        shape = [size(SMALL[:5]), size((*SIDES, 33, 65)), size(FEATURES, 0)]
    else:
        shape = [size(SMALL, 0.5) for _ in range(g.choice([0, 1, 2, 2, 2, 3, 4, 5]))]
        shape[-1:] = [size((*FEATURES, 67, 130), 0.3) for _ in shape[-1:]]
    changing = [axis for axis, each in enumerate(shape) if each.fixed is None]
    if changing and g.chance(0.6):
        axis = changing[0] if kind == "image" and g.chance(0.8) else g.choice(changing)
        shape[axis] = Size(0 if call == empty else n for call, n in enumerate(shape[axis]))
    elif shape and not changes and g.chance(0.05):
        shape[g.randrange(len(shape))] = Size.of(0)
    return shape


def grow(g, theme):
    families = list(FAMILIES.values())
    factors = [
        theme.favours.get(name) or theme.favours.get(each.subject, theme.others)
        for name, each in FAMILIES.items()
    ]
    shares = [
        0 if g.differentiable and each.subject == "quantized" else each.share * factor
        for each, factor in zip(families, factors, strict=True)
    ]
    steps = g.randint(*theme.steps)
    results = [g.values[0]]
    for each in g.choices(families, shares, k=20 * steps):
        # Mostly the latest result. Any other value is then shared, even one inside a pattern.
        source = results[-1:] if g.chance(0.75) else g.choice([results, g.values])
        fitting = [x for x in source if each.accepts(g, x)]
        if fitting:
            with g.attempt():
                results.append(each.apply(g, g.choice(fitting)))
                g.families.append(each.build.__name__)
        if len(results) > steps:
            break
    return results[1:]


def read_names(nodes):
    for node in nodes:
        yield from node.input
        for attribute in node.attribute:
            yield from read_names(attribute.g.node)


def add_loss(g):
    terms = []
    for y in g.outputs:
        if y.dtype == g.real and not y.last:
            bent = g.op("Sin", g.op("Add", g.tamed(y), 0.5))
            while max(bent.elements) > MOST_TERMS:
                longest = max(range(bent.rank), key=lambda axis, y=bent: max(y.shape[axis]))
                bent = g.op("ReduceSum", bent, [longest], shape=replaced(bent.shape, longest, 1))
            total = g.op("ReduceSum", bent, shape=[], keepdims=0)
            terms.append(g.op("Div", total, float(max(*y.elements, 1))))
    if terms:
        g.loss = g.op("Sum", *terms)
        g.outputs.append(g.loss)


def generate(seed, real=np.float32):
    """With float64 for `real` it is the same graph, in that type."""
    g = Graph(seed, real=real)
    (g.theme,) = g.choices(list(THEMES), [each.share for each in THEMES.values()])
    theme = THEMES[g.theme]
    g.differentiable = g.theme == "layers" or (g.theme != "quantized" and seed % 4 == 3)
    g.values.append(g.input(first_shape(g, g.choice(theme.inputs.split()))))
    if g.theme == "large" and g.chance(0.6):
        with g.attempt():
            FAMILIES["inverted_residual"].apply(g, g.values[0])
            del g.values[:-1]
    results = grow(g, theme)
    if not results:
        g.op("Identity", g.values[0])
    read = set(read_names(g.nodes))
    made = {name for node in g.nodes for name in node.output}
    g.outputs = [
        y
        for y in g.values
        if y.name in made
        and (y.name not in read or y in results[-1:] or g.chance(0.15 if y in results else 0.03))
    ]
    if g.differentiable:
        add_loss(g)
    return g
