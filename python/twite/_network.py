"""Models that are made in code."""

from collections.abc import Iterable, Sequence
from typing import Any

from . import _native
from ._arguments import count, integer, real
from ._errors import InvalidArgumentError
from ._loading import Loading
from ._model import Model

Sizes = int | Sequence[int]
Call = tuple[Any, ...]  # The name of a method of the native network, and its arguments.


class Network:
    """A list of layers, from which models are built.

        model = twite.Network([4], seed=1).dense(64).activation("relu").dense(2).build()

    Each method adds a layer, which works out its input's size from the one before, and returns the
    network. Layouts, defaults and first weights are PyTorch's. Weights are named after their
    layers, as in "dense1.weight", where `name` takes the place of "dense1".

    Args:
        shape: That of one example: [features], [channels, length] or [channels, height, width].
            Before an embedding it is [length], or [] for a single id. A length, height or width
            of -1 may change from call to call.
        seed: The same seed and layers give the same weights on every platform.
    """

    def __init__(self, shape: Sizes, *, seed: int = 0) -> None:
        self._start = (_sizes("the shape", shape), count("the seed", seed, 2**64))
        self._calls: list[Call] = []
        self._native = self._replay()

    def build(
        self,
        *,
        threads: int = 0,
        backend: str = "cpu",
        precision: str = "f32",
        strict: bool = False,
    ) -> Model:
        """Makes a model from "input" to "output". The keywords are those of `load`."""
        loading = Loading(
            count("threads", threads, 2**31), str(backend), str(precision), bool(strict)
        )
        # From a copy, which no other thread can change while the GIL is released.
        return Model(self._replay().build(loading))

    def dense(self, outputs: int, *, bias: bool = True, name: str | None = None) -> "Network":
        """It takes [features], or an embedding's [length, features]."""
        return self._add(name, ("dense", integer("outputs", outputs)), ("bias", bool(bias)))

    def convolution(
        self,
        channels: int,
        kernel: Sizes,
        *,
        stride: Sizes = 1,
        padding: Sizes | str = 0,
        groups: int = 1,
        bias: bool = True,
        name: str | None = None,
    ) -> "Network":
        """Sizes are one for all axes, or one for each. `padding` may be "same"."""
        return self._add(
            name,
            ("convolution", integer("channels", channels), 1),
            *_window(kernel, stride, padding),
            ("groups", integer("groups", groups)),
            ("bias", bool(bias)),
        )

    def max_pool(
        self, kernel: Sizes, *, stride: Sizes | None = None, padding: Sizes | str = 0
    ) -> "Network":
        """By default it moves by its kernel."""
        return self._add(None, ("max_pool", 1), *_window(kernel, stride, padding))

    def mean_pool(
        self, kernel: Sizes, *, stride: Sizes | None = None, padding: Sizes | str = 0
    ) -> "Network":
        """By default it moves by its kernel. Padding counts as zeros."""
        return self._add(None, ("mean_pool", 1), *_window(kernel, stride, padding))

    def global_max_pool(self) -> "Network":
        """Over all positions, which leaves [channels]."""
        return self._add(None, ("global_max_pool",))

    def global_mean_pool(self) -> "Network":
        """Over all positions, which leaves [channels]."""
        return self._add(None, ("global_mean_pool",))

    def batch_norm(self, *, name: str | None = None) -> "Network":
        """Treats each feature or channel by itself."""
        return self._add(name, ("batch_norm",))

    def layer_norm(self, *, name: str | None = None) -> "Network":
        """Over the features, or over the channels at each position."""
        return self._add(name, ("layer_norm",))

    def embedding(self, count: int, features: int, *, name: str | None = None) -> "Network":
        """Turns int64 ids below `count` into [length, features]. It must come first."""
        return self._add(
            name, ("embedding", integer("count", count), integer("features", features))
        )

    def dropout(self, share: float) -> "Network":
        """In training, each element is zeroed with the probability `share`."""
        return self._add(None, ("dropout", real("the share", share)))

    def flatten(self) -> "Network":
        """Leaves [features]."""
        return self._add(None, ("flatten",))

    def activation(self, name: str) -> "Network":
        """One such as "relu", "gelu", "tanh" or "softmax". An unknown name's error lists all."""
        return self._add(None, ("activation", str(name)))

    def begin_residual(self, *, name: str | None = None) -> "Network":
        """What goes into the layers up to `end_residual` is added to what comes out.

        Where they change its shape, it first passes a dense layer or a strided 1x1 convolution.
        """
        return self._add(name, ("begin_residual",))

    def end_residual(self) -> "Network":
        """Ends the latest block that is open."""
        return self._add(None, ("end_residual",))

    def _add(self, name: str | None, *calls: Call) -> "Network":
        """Adds a layer with all of its settings, or else not at all."""
        if name is not None:
            calls += (("named", str(name)),)
        try:
            _apply(self._native, calls)
        except BaseException:
            self._native = self._replay()
            raise
        self._calls += calls
        return self

    def _replay(self) -> _native.Network:
        native = _native.Network(*self._start)
        _apply(native, self._calls)
        return native


def _apply(native: _native.Network, calls: Iterable[Call]) -> None:
    for method, *arguments in calls:
        getattr(native, method)(*arguments)


def _sizes(what: str, sizes: object) -> list[int]:
    return [integer(what, size) for size in (sizes if isinstance(sizes, Iterable) else [sizes])]


def _window(kernel: Sizes, stride: Sizes | None, padding: Sizes | str) -> list[Call]:
    if isinstance(padding, str) and padding != "same":
        raise InvalidArgumentError(f'padding must be sizes or "same", not {padding!r}')
    return [
        ("kernel", _sizes("the kernel", kernel)),
        ("stride", _sizes("the stride", kernel if stride is None else stride)),
        ("same_padding",) if isinstance(padding, str) else ("padding", _sizes("padding", padding)),
    ]
