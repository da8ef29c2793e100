"""A graph under construction, which knows enough of its values to keep them well conditioned.

One tight tolerance serves all graphs, because no graph can magnify a rounding error by much:

- Whatever jumps, such as a comparison, an ArgMax, a Floor or a QuantizeLinear, reads only `exact`
  values. Every correct runtime has the same bits for those, so ties too have one right answer.
- Each value has an estimate of its `magnitude`, and a large one is scaled down before it is used.
- A function with a pole gets arguments that keep away from it, and epsilons are large.
"""

import math
import random
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from onnx import helper, numpy_helper

from .sizes import CALLS, ONE, Size, broadcast, product

OPSET = 23
UNIT = 1 / 1024  # An exact float is a multiple of this.
LARGEST_MAGNITUDE = 4

# What these make of exact operands is exact.
KEEP_EXACT = {
    *("Abs", "Add", "Sub", "Neg", "Relu", "Clip", "Max", "Min", "Where", "Identity", "Cast"),
    *("Floor", "Ceil", "Round", "Sign", "MaxPool", "GlobalMaxPool", "ReduceMax", "ReduceMin"),
    *("Transpose", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Expand", "Tile", "Slice", "Pad"),
    *("Concat", "Split", "Gather", "GatherElements", "GatherND", "Trilu", "TopK"),
    *("DepthToSpace", "SpaceToDepth"),
}
BOUNDED = {"Tanh", "Sigmoid", "HardSigmoid", "Erf", "Sin", "Cos", "Softsign", "Softmax", "Sign"}


class UnfitError(Exception):
    """The family cannot go on from this value. What it has added is taken back."""


def need(condition):
    if not condition:
        raise UnfitError


@dataclass(eq=False)
class Value:
    name: str
    dtype: np.dtype
    shape: tuple | None  # None if it depends on the data.
    magnitude: float = 1
    exact: bool = False
    last: bool = False  # It may be an output, but no other family may read it.
    slack: float = 0  # What the specification leaves open, such as one step of a rounding.
    grid: tuple | None = None  # The scale and zero point that it was dequantized with.

    @property
    def rank(self):
        return len(self.shape)

    @property
    def elements(self):
        return product(self.shape)


def type_code(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def declare(value, shape=None):
    return helper.make_tensor_value_info(value.name, type_code(value.dtype), shape)


class Graph(random.Random):
    """It is also the source of all choices. `real` is the type of its floats."""

    def __init__(self, seed, real=np.float32):
        super().__init__(seed)
        self.differentiable = False  # Whether nothing in it may stop a gradient.
        self.numbers = np.random.default_rng(seed)
        self.real = np.dtype(real)
        self.nodes = []
        self.values = []  # What a family may read, or the graph may return.
        self.constants = []  # Pairs of a name and an array.
        self.weights = []  # The names of those that can train.
        self.inputs = []  # Pairs of a declaration and an array for each call.
        self.outputs = []
        self.loss = None  # The output to differentiate, if any.
        self.aims = []  # The optimizations that its families should set off.
        self.theme = None
        self.families = []
        self.empty_work = []  # Pairs of an operator and a call in which it meets an empty tensor.
        self.symbols = {}
        self.names = 0
        self.depth = 0  # Of the subgraph that is being built.

    def chance(self, probability):
        return self.random() < probability

    def axis(self, x):
        need(x.rank > 0)
        return self.randrange(x.rank)

    def either_end(self, axis, rank):
        return axis - rank if self.chance(0.3) else axis

    def value(self, prefix, dtype, shape, **facts):
        self.names += 1
        shape = None if shape is None else tuple(map(Size.of, shape))
        made = Value(f"{prefix}{self.names}", np.dtype(dtype), shape, **facts)
        made.exact |= made.dtype.kind != "f"
        return made

    def constant(self, array, dtype=None, **facts):
        """Without `dtype`, floats are real and integers int64."""
        array = np.asarray(array, dtype)
        if dtype is None and array.dtype.kind == "f":
            array = array.astype(np.float32).astype(self.real)
        if array.dtype.kind == "f" and array.size == 1:
            number = float(array.flat[0])
            facts = {"magnitude": abs(number), "exact": (number / UNIT).is_integer()} | facts
        made = self.value("c", array.dtype, array.shape, **facts)
        self.constants.append((made.name, array))
        return made

    def ints(self, numbers):
        return self.constant(numbers, np.int64)

    def weight(self, shape, spread=1.0, mean=0.0):
        made = self.constant(self.numbers.normal(mean, spread, shape), exact=False)
        self.weights.append(made.name)
        return made

    def draw(self, shape, dtype, bounds=(-9, 9)):
        """Exact data. Some floats are so coarse that they often tie."""
        if dtype.kind == "f":
            steps = 4 if self.chance(0.15) else 1 / UNIT
            normal = self.numbers.standard_normal(shape).clip(-3, 3)
            return np.asarray(np.round(normal * steps) / steps + 0.0, dtype)
        low, high = (0, 1) if dtype.kind == "b" else bounds
        low = max(low, 0) if dtype.kind == "u" else low
        return np.asarray(self.numbers.integers(low, high + 1, shape), dtype)

    def input(self, shape, dtype=None, bounds=(-9, 9)):
        made = self.value("x", dtype or self.real, shape, exact=True)
        need(max(made.elements) <= 200_000)
        arrays = [
            self.draw([size[call] for size in made.shape], made.dtype, bounds)
            for call in range(CALLS)
        ]
        self.inputs.append((declare(made, [self.symbol(size) for size in made.shape]), arrays))
        return made

    def symbol(self, size):
        """Equal sizes mostly have one name. Where they do not, the runtime must find out."""
        if size.fixed is not None:
            return size.fixed
        name = self.symbols.setdefault(size, f"s{len(self.symbols)}")
        return f"{name}_{self.names}" if self.chance(0.1) else name

    def op(self, kind, *operands, shape=..., dtype=None, results=1, private=False, **attributes):
        """Adds a node. Without `shape` it is elementwise, and its type is the first operand's.

        An operand may be a number or None. Keywords that are fields of Value describe the result.
        """
        operands = [x if x is None or isinstance(x, Value) else self.constant(x) for x in operands]
        given = [x for x in operands if x is not None]
        if shape is ...:
            shape = broadcast(*(x.shape for x in given))
            need(shape is not None)
        magnitudes = [x.magnitude for x in given if x.dtype.kind == "f"] or [1]
        rule = {"Add": lambda m: math.hypot(*m), "Sub": lambda m: math.hypot(*m), "Mul": math.prod}
        facts = {
            "magnitude": 1 if kind in BOUNDED else rule.get(kind, max)(magnitudes),
            "exact": kind in KEEP_EXACT and all(x.exact for x in given),
        }
        for field in ("magnitude", "exact", "last", "slack", "grid"):
            if field in attributes:
                facts[field] = attributes.pop(field)
        dtype = given[0].dtype if dtype is None else dtype
        made = [self.value("v", dtype, shape, **facts) for _ in range(results)]
        need(shape is None or (len(shape) <= 6 and max(made[0].elements) <= 400_000))
        counts = [x.elements for x in (*given, made[0]) if x.shape is not None]
        self.empty_work += [
            (kind, call) for call in range(CALLS) if any(n[call] == 0 for n in counts)
        ]
        names = [x.name if x else "" for x in operands]
        self.nodes.append(helper.make_node(kind, names, [y.name for y in made], **attributes))
        if not private:
            self.values += made
        return made[0] if results == 1 else made

    def cast(self, x, dtype, **facts):
        return self.op("Cast", x, dtype=dtype, to=type_code(dtype), **facts)

    def commuted(self, kind, a, b, **facts):
        return self.op(kind, *self.sample([a, b], 2), **facts)

    def tamed(self, x):
        if x.dtype != self.real or x.magnitude <= LARGEST_MAGNITUDE:
            return x
        return self.op("Mul", x, 1 / x.magnitude)

    def length(self, x, axis):
        """The size of an axis as a vector of one element, in one of the exporters' ways."""
        whole = {"dtype": np.int64, "private": True}
        if self.chance(0.5):
            return self.op("Shape", x, shape=[1], start=axis, end=axis + 1, **whole)
        shape = self.op("Shape", x, shape=[x.rank], **whole)
        size = self.op("Gather", shape, self.either_end(axis, x.rank), shape=[], **whole)
        return self.op("Unsqueeze", size, [0], shape=[1], **whole)

    def shape_vector(self, shape, *sources):
        """Computes a shape, each of whose sizes is fixed, a source's, or a product of two such."""
        axes = {size: (x, axis) for x in sources for axis, size in enumerate(x.shape)}

        def computed(size):
            if size.fixed is not None:
                return self.ints([size.fixed])
            if size in axes:
                return self.length(*axes[size])
            pairs = [(a, b) for a in axes for b in axes if a * b == size]
            need(pairs)
            return self.op("Mul", *map(computed, pairs[0]), private=True)

        shape = [Size.of(size) for size in shape]
        if all(size.fixed is not None for size in shape):
            return self.ints([size.fixed for size in shape])
        return self.op("Concat", *map(computed, shape), shape=[len(shape)], axis=0, private=True)

    def reshape(self, x, shape, *sources, **facts):
        target = self.shape_vector(shape, x, *sources)
        return self.op("Reshape", x, target, shape=shape, allowzero=1, **facts)

    def transpose(self, x, order):
        return self.op("Transpose", x, shape=[x.shape[axis] for axis in order], perm=order)

    def partner(self, x, exact=False):
        """A value of x's type that broadcasts to x: an earlier one, a new input or a constant."""
        earlier = [
            y
            for y in self.values
            if y.dtype == x.dtype and not y.last and y.exact >= exact and y is not x
            if broadcast(x.shape, y.shape) == x.shape
        ]
        if earlier and self.chance(0.55):
            return self.tamed(self.choice(earlier))
        shape = [ONE if self.chance(0.3) else size for size in x.shape]
        shape = shape[self.choice([0, 0, self.randint(0, x.rank)]) :]
        if self.chance(0.4):
            if self.chance(0.15):  # Whether it broadcasts is known only in the call.
                shape = [size.map(lambda n: self.choice([1, n])) for size in shape]
            return self.input(shape, x.dtype)
        shape = [1 if size.fixed is None else size.fixed for size in shape]
        if x.dtype == self.real and not exact:
            return self.weight(shape)
        return self.constant(self.draw(shape, x.dtype), x.dtype, exact=True)

    @contextmanager
    def attempt(self):
        """Takes back all that was added, if an UnfitError ends the block."""
        lists = [self.nodes, self.values, self.constants, self.weights, self.inputs, self.aims]
        lists.append(self.empty_work)
        lengths = [len(each) for each in lists]
        try:
            yield
        except UnfitError:
            for each, length in zip(lists, lengths, strict=True):
                del each[length:]

    def region(self, inputs, build):
        """A subgraph that returns `build(*inputs)`. It can read the values around it."""
        outer = self.nodes, self.values
        self.nodes, self.values = [], list(self.values)
        self.depth += 1
        try:
            results = [self.op("Identity", y, shape=y.shape) for y in build(*inputs)]
            declared = [
                [declare(x, None if x.shape is None else [None] * x.rank) for x in side]
                for side in (inputs, results)
            ]
            return helper.make_graph(self.nodes, "body", *declared)
        finally:
            self.nodes, self.values = outer
            self.depth -= 1

    def model(self, lifted=()):
        """The ONNX file, in which the constants named in `lifted` are inputs."""
        inputs = [declaration for declaration, _ in self.inputs]
        initializers = []
        for name, array in self.constants:
            if name in lifted:
                code = type_code(array.dtype)
                inputs.append(helper.make_tensor_value_info(name, code, array.shape))
            else:
                initializers.append(numpy_helper.from_array(array, name))
        outputs = [declare(y) for y in self.outputs]
        graph = helper.make_graph(self.nodes, "random", inputs, outputs, initializers)
        opsets = [helper.make_opsetid("", OPSET)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=11)

    def feed(self, call):
        return {declaration.name: arrays[call] for declaration, arrays in self.inputs}
