"""What a model carries from one call to the next."""

from collections.abc import Iterator, Mapping
from typing import Any

from numpy.typing import ArrayLike, NDArray

from . import _native
from ._descriptions import Spec, as_bfloat16, make_specs
from ._inputs import Binder


class State:
    """Caches, recurrent state, changed buffers and the random stream, from `Model.new_state`.

    It reads like a dict of arrays, which are copies. It serves one call at a time.
    """

    def __init__(self, native: _native.State, binder: Binder) -> None:
        self._native = native
        self._call_binder = binder
        fields = native.specs()
        self._specs = make_specs(fields)
        self._binder = Binder(self._specs)
        self._bfloat16 = {name for name, dtype, *_ in fields if dtype == "bfloat16"}

    @property
    def specs(self) -> tuple[Spec, ...]:
        """What it holds. A pair has the name of its input."""
        return self._specs

    def reset(self) -> None:
        """Goes back to the start, and keeps the memory."""
        self._native.reset()

    def update(self, arrays: "Mapping[str, Any] | State") -> None:
        """Sets the arrays of these names: all of them, or none."""
        self._native.set(self._binder.bind(dict(arrays)))

    def keys(self) -> list[str]:
        """The names of its arrays."""
        return [spec.name for spec in self._specs]

    def __getitem__(self, name: str) -> NDArray[Any]:
        array = self._native.get(str(name))[name]
        return as_bfloat16(name, array) if name in self._bfloat16 else array

    def __setitem__(self, name: str, array: ArrayLike) -> None:
        self.update({name: array})

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    def __len__(self) -> int:
        return len(self._specs)

    def __repr__(self) -> str:
        return f"<twite.State {self.keys()}>"
