"""Sizes that differ from call to call. A graph is built for the few calls that it will get."""

import operator
from functools import reduce

CALLS = 4


class Size(tuple):
    """The length of an axis in each call."""

    @staticmethod
    def of(size):
        return size if isinstance(size, Size) else Size((int(size),) * CALLS)

    def map(self, function, *others):
        return Size(map(function, self, *map(Size.of, others)))

    def __add__(self, other):
        return self.map(operator.add, other)

    def __sub__(self, other):
        return self.map(operator.sub, other)

    def __mul__(self, other):
        return self.map(operator.mul, other)

    def __floordiv__(self, other):
        return self.map(operator.floordiv, other)

    @property
    def fixed(self):
        """The length if all calls have the same, or else None."""
        return self[0] if min(self) == max(self) else None


ONE = Size.of(1)


def product(sizes):
    return reduce(operator.mul, sizes, ONE)


def broadcast(*shapes):
    """The shape that they broadcast to in each call, or None."""
    rank = max(map(len, shapes))
    result = [ONE] * rank
    for shape in shapes:
        for axis, size in enumerate(shape, rank - len(shape)):
            if any(a != b and 1 not in (a, b) for a, b in zip(result[axis], size, strict=True)):
                return None
            result[axis] = result[axis].map(lambda a, b: b if a == 1 else a, size)
    return tuple(result)


def replaced(shape, axis, *sizes):
    """The shape with any number of sizes in the place of one."""
    return (*shape[:axis], *sizes, *shape[axis + 1 :])
