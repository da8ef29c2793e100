"""If, Loop and Scan, around any family that keeps a shape, themselves included."""

import numpy as np

from .families import FAMILIES, family
from .graph import need
from .sizes import ONE, replaced


def body(g, x):
    """A bounded value of x's shape, so that trips do not magnify errors without end."""
    need(max(x.elements) < 5000)
    fitting = [each for each in FAMILIES.values() if each.keeps_shape]
    for each in g.choices(fitting, [each.share for each in fitting], k=g.randint(1, 2)):
        with g.attempt():
            x = each.apply(g, x)
    return g.op("Sin", g.op("Mul", g.tamed(x), 0.5))


@family(1.2, keeps_shape=True)
def branch(g, x):
    if x.rank > 0 and g.chance(0.5):
        condition = g.op("Greater", g.length(x, g.axis(x)), [g.randint(0, 4)], dtype=bool)
    else:
        condition = g.input([], bool)
    then, otherwise = (g.region([], lambda: [body(g, x)]) for _ in range(2))
    return g.op(
        "If", condition, shape=x.shape, dtype=x.dtype, then_branch=then, else_branch=otherwise
    )


def trip_count(g, x):
    """The number of trips, as a value and in each call."""
    short = [axis for axis, size in enumerate(x.shape) if max(size) <= 4]
    if short and g.chance(0.5):
        axis = g.choice(short)
        return g.op("Squeeze", g.length(x, axis), shape=[]), x.shape[axis]
    trips = g.randint(0, 3)
    return g.ints(trips), ONE * trips


def loop_inputs(g, x, shape):
    return [g.value("i", np.int64, []), g.value("go", bool, []), g.value("s", x.dtype, shape)]


@family(1, keeps_shape=True)
def loop(g, x):
    x = g.op("Tanh", x)
    # A trainer refuses an inner loop that ends on a condition.
    stops = g.chance(0.3) and not (g.differentiable and g.depth)

    def trip(number, going, state):
        state = g.op("Add", state, g.cast(number, g.real)) if g.chance(0.3) else state
        return [g.op("Less", number, 1, dtype=bool) if stops else going, body(g, state)]

    region = g.region(loop_inputs(g, x, x.shape), trip)
    return g.op("Loop", trip_count(g, x)[0], True, x, shape=x.shape, dtype=x.dtype, body=region)


@family(0.5)
def growing_loop(g, x):
    """What it carries gets longer in each trip."""
    axis = g.axis(x)
    need(max(x.elements) < 5000 and not g.differentiable)
    count, trips = trip_count(g, x)

    def trip(_, going, state):
        bent = g.op("Cos", state, private=True)
        return [going, g.op("Concat", bent, x, shape=None, axis=axis, private=True)]

    shape = replaced(x.shape, axis, x.shape[axis] * (trips + 1))
    region = g.region(loop_inputs(g, x, x.shape), trip)
    return g.op("Loop", count, True, x, shape=shape, dtype=x.dtype, body=region)


@family(0.8, keeps_shape=True)
def scan(g, x):
    axis = g.axis(x)
    need(min(x.elements) > 0 and max(x.shape[axis]) <= 9)
    shape = replaced(x.shape, axis)

    def trip(state, item):
        following = body(g, g.op("Add", g.op("Mul", state, 0.25), item))
        return [following, g.op("Sub", following, item)]

    inputs = [g.value(name, x.dtype, shape, magnitude=x.magnitude) for name in ("s", "item")]
    final, stacked = g.op(
        "Scan",
        g.input(shape),
        x,
        shape=x.shape,
        results=2,
        body=g.region(inputs, trip),
        num_scan_inputs=1,
        scan_input_axes=[axis],
        scan_output_axes=[axis],
        scan_input_directions=[g.randint(0, 1)],
    )
    final.shape = shape
    return stacked
