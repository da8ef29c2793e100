"""The table of families. A family adds a few nodes to a value, and returns their result."""

from collections.abc import Callable
from dataclasses import dataclass

from .graph import need


@dataclass(frozen=True)
class Family:
    build: Callable
    subject: str  # Its module.
    share: float  # How often it is chosen.
    takes: str  # "real", "exact" for exact reals, "whole" for integers and bool, or "any".
    aims: tuple  # The optimizations that it is meant to set off.
    keeps_shape: bool  # And the type, so that it can be the body of a loop.

    def accepts(self, g, x):
        if x.last or self.takes == "any":
            return not x.last
        if self.takes == "whole":
            return x.dtype.kind != "f"
        return x.dtype == g.real and (x.exact or self.takes == "real")

    def apply(self, g, x):
        need(self.accepts(g, x))
        g.aims += self.aims
        return self.build(g, x if self.takes == "exact" else g.tamed(x))


FAMILIES = {}


def family(share, takes="real", aims="", keeps_shape=False):
    def register(build):
        subject = build.__module__.rpartition(".")[2]
        entry = Family(build, subject, share, takes, tuple(aims.split()), keeps_shape)
        assert FAMILIES.setdefault(build.__name__, entry) is entry
        return build

    return register
