"""Functions of each element, on floats, integers and bool, and activations in pieces."""

import math

import numpy as np

from .families import family
from .graph import need

PLAIN = "Relu Tanh Sigmoid Abs Neg Erf Sin Cos Atan Asinh Softplus Softsign HardSwish Mish Selu"
INTEGERS = (np.int32, np.int64, np.int8, np.uint8, np.int16)


@family(4, aims="fuse_chains", keeps_shape=True)
def activation(g, x):
    match g.randrange(8):
        case 0 | 1:
            return clamp(g, x)
        case 2:
            return g.op(g.choice(["LeakyRelu", "Elu", "HardSigmoid"]), x, alpha=g.uniform(0.1, 1))
        case 3:
            return g.op("Gelu", x, approximate=g.choice(["none", "tanh"]))
    return g.op(g.choice(PLAIN.split()), x)


@family(1, aims="simplify", keeps_shape=True)
def clamp(g, x):
    if g.chance(0.4):
        return g.op("Relu", x)
    low, high = g.choice([(0.0, 6.0), (-1.0, 1.0), (None, 0.5), (-0.25, None), (0.5, 1.5)])
    return g.op("Clip", x, low, high, magnitude=x.magnitude)


@family(1.5, aims="simplify", keeps_shape=True)
def guarded_function(g, x):
    """One that has a pole, or grows fast."""
    if g.chance(0.5):
        kind = g.choice(["Exp", "Sinh", "Cosh", "Tan", "Asin", "Acos", "Atanh"])
        return g.op(kind, g.op("Mul", g.op("Tanh", x), 0.75), magnitude=2)
    positive = g.op("Add", g.op("Sigmoid", x), 0.75)
    match g.randrange(4):
        case 0:
            exponent = g.choice([1.0, 2.0, 3.0, -1.0, 0.5, -0.5, 1.7])
            return g.op("Pow", positive, exponent, magnitude=3)
        case 1:
            return g.op("Pow", positive, g.op("Tanh", g.op("Add", g.input([]), g.partner(x))))
        case 2:
            return g.op("Div", g.partner(x), positive)
    return g.op(g.choice(["Log", "Sqrt", "Reciprocal"]), positive)


@family(4, aims="fuse_chains", keeps_shape=True)
def arithmetic(g, x):
    kind = g.choice(["Add", "Add", "Sub", "Mul", "Mul", "Max", "Min", "PRelu", "Sum", "Mean"])
    if kind == "PRelu":
        return g.op(kind, x, g.op("Tanh", g.partner(x)))
    if kind in ("Sum", "Mean"):
        return g.op(kind, x, g.partner(x), g.partner(x))
    other = g.choice([0.0, 1.0, -1.0, 0.5, 2.0]) if g.chance(0.25) else g.partner(x)
    return g.commuted(kind, x, other)


@family(1, aims="fold_constants merge_duplicates", keeps_shape=True)
def repeated_work(g, x):
    """The same nodes twice, or nodes that differ in one attribute, and work on constants."""
    alphas = 0.25, g.choice([0.25, 0.25, 0.5])
    a, b = (g.op("Elu", g.op("Sin", x), alpha=alpha) for alpha in alphas)
    folded = g.op("Cos", g.op("Add", g.weight([]), g.weight([1] * min(x.rank, 1))))
    return g.op("Add", g.op("Mul", a, folded), b)


@family(2, aims="raise_activations", keeps_shape=True)
def activation_in_pieces(g, x):
    """Some have a constant that is off, and must not be taken for the usual function."""

    def near(number):
        return number * 1.02 if g.chance(0.08) else float(number)

    match g.randrange(5):
        case 0:
            gate = g.op("Sigmoid", x if g.chance(0.8) else g.op("Mul", x, 1.702))
            return g.commuted("Mul", x, gate)
        case 1 | 2 as form:
            ramp = g.op("Clip", g.commuted("Add", x, near(3)), 0.0, near(6))
            ramp = g.commuted("Mul", x, ramp) if form == 1 else ramp
            return g.op("Div", ramp, near(6), magnitude=x.magnitude)
        case 3:
            gate = g.op("Erf", g.op("Div", x, near(math.sqrt(2))))
        case _:
            cube = g.op("Pow", x, 3.0, magnitude=4 * x.magnitude**3)
            inner = g.op("Add", x, g.op("Mul", cube, near(0.044715)))
            gate = g.op("Tanh", g.op("Mul", inner, near(math.sqrt(2 / math.pi))))
    factors = g.sample([x, g.commuted("Add", gate, near(1)), g.constant(near(0.5))], 3)
    return g.op("Mul", g.op("Mul", *factors[:2]), factors[2])


def comparison(g, x):
    kind = g.choice(["Less", "LessOrEqual", "Greater", "GreaterOrEqual", "Equal"])
    return g.commuted(kind, x, g.partner(x, exact=True), dtype=bool)


@family(1.5, keeps_shape=True)
def selection(g, x):
    flags = comparison(g, x) if x.exact else g.partner(g.value("like", bool, x.shape))
    return g.op("Where", flags, *g.sample([x, g.partner(x)], 2), dtype=x.dtype)


@family(1, "exact", keeps_shape=True)
def jump(g, x):
    if g.chance(0.2):
        return g.op("Mod", x, g.choice([0.75, -0.5]), fmod=1, exact=True)
    return g.op(g.choice(["Floor", "Ceil", "Round", "Sign"]), x)


@family(1.5, "exact")
def to_whole(g, x):
    if g.chance(0.3):
        return comparison(g, x)
    dtype = np.dtype(g.choice([*INTEGERS, bool]))
    # A float outside the range of an integer has no defined cast.
    bounded = g.op("Clip", g.op("Mul", x, 4.0), 0.0 if dtype.kind == "u" else -100.0, 100.0)
    return g.cast(bounded, dtype)


@family(3, "whole")
def whole_arithmetic(g, x):
    if x.dtype == bool:
        if g.chance(0.25):
            return g.op("Not", x)
        return g.op(g.choice(["And", "Or", "Xor"]), x, g.partner(x))
    if g.chance(0.25):
        return g.op(g.choice(["BitwiseAnd", "BitwiseOr", "BitwiseXor"]), x, g.partner(x))
    # Narrow integers could overflow, which the specification leaves open.
    x = x if x.dtype.itemsize >= 4 else g.cast(x, g.choice(INTEGERS[:2]))
    match g.randrange(5):
        case 0:
            return comparison(g, x)
        case 1:
            return g.op(g.choice(["Div", "Mod"]), x, g.constant(g.choice([-3, 1, 2, 7]), x.dtype))
        case 2:
            return g.op(g.choice(["Abs", "Neg", "Sign"]), x)
        case 3:
            return g.op("Mul", x, g.constant(g.randint(-3, 3), x.dtype))
    return g.op(g.choice(["Add", "Sub", "Max", "Min"]), x, g.partner(x))


@family(3, "whole")
def to_real(g, x):
    if x.dtype.itemsize >= 4:
        x = g.op("Clip", x, g.constant(-100, x.dtype), g.constant(100, x.dtype))
    if x.dtype == bool:
        return g.cast(x, g.real)
    return g.op("Mul", g.cast(x, g.real, magnitude=128), 1 / 64, exact=True)


@family(0.7, "exact", aims="widen_floats", keeps_shape=True)
def in_half_precision(g, x):
    """On small whole numbers, so that it is all one where a runtime rounds to 16 bits."""

    def small(shape):
        return g.constant(g.numbers.integers(-3, 4, shape), np.float16)

    y = g.cast(g.op("Round", g.op("Clip", x, -3.0, 3.0)), np.float16, last=True)
    y = g.op("Add", g.op("Mul", y, small([]), last=True), small([]), last=True)
    width = x.shape[-1].fixed if x.rank > 1 else None
    if width and width <= 48:
        y = g.op("MatMul", y, small([width, width]), shape=x.shape, last=True)
    y = g.op(g.choice(["Relu", "Neg", "Abs"]), y, last=True)
    return g.op("Mul", g.cast(y, g.real, magnitude=64), 1 / 32, exact=True)


@family(0.5, keeps_shape=True)
def in_double_precision(g, x):
    need(max(x.elements) < 5000)
    y = g.cast(x, np.float64, private=True)
    y = g.op("Mul", g.op(g.choice(["Tanh", "Sin", "Abs"]), y, private=True), y, last=True)
    return g.cast(y, g.real)
