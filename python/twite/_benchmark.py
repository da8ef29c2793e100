"""Timing a model on this device, as `twite bench` does."""

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import ArrayLike

from . import _model, _native
from ._arguments import count, named_shapes, real, seconds
from ._cancel import CancelToken, canceller
from ._descriptions import Report, make_report
from ._errors import InvalidArgumentError
from ._inputs import Arrays, bind_targets
from ._loading import Source
from ._model import Inputs, Model
from ._trainer import Trainer


@dataclass(frozen=True)
class BenchmarkWindow:
    """A stretch of the timed runs: half a second, or a thirtieth of a longer duration."""

    start_seconds: float
    runs: int
    median_seconds: float
    clock_mhz: float | None
    temperature_c: float | None


@dataclass(frozen=True)
class BenchmarkReadings:
    """A sensor's readings, before the timed runs and after each window."""

    first: float
    last: float
    min: float
    max: float


@dataclass(frozen=True)
class BenchmarkInput:
    """What an input was in each run."""

    name: str
    dtype: str
    shape: tuple[int, ...]
    values: str
    """Either "given", or what was seeded."""


@dataclass(frozen=True)
class Benchmark:
    """How fast a model is here. A figure that is not known is None."""

    load_seconds: float | None
    first_run_seconds: float
    min_seconds: float
    median_seconds: float
    mean_seconds: float
    p90_seconds: float
    p99_seconds: float
    max_seconds: float
    uncertainty: float | None
    """Half of the median's 95% interval, as a share of it."""
    stable: bool
    """Whether that is at most 1%, and the two halves of the runs agree within 2%."""
    runs: int
    warmup_runs: int
    peak_memory_bytes: int | None
    """The most that was resident in the process, above what was before loading."""
    threads: int
    slowdown: float | None
    """The last window's median over the first's."""
    clock_mhz: BenchmarkReadings | None
    clock_limit_mhz: float | None
    temperature_c: BenchmarkReadings | None
    inputs: tuple[BenchmarkInput, ...]
    samples: tuple[float, ...] = field(repr=False)
    """Each timed run's seconds, in order. Past 131,072 they are thinned evenly."""
    windows: tuple[BenchmarkWindow, ...] = field(repr=False)
    placement: Report = field(repr=False)
    profile: Report | None = field(repr=False)

    @property
    def runs_per_second(self) -> float:
        """The throughput."""
        return 1 / self.mean_seconds


def benchmark(
    model: Source | Callable[[], Model] | Model,
    inputs: Inputs | None = None,
    *,
    shapes: Mapping[str, Iterable[int]] | None = None,
    seed: int = 0,
    warmup: int | None = None,
    max_time: float | None = None,
    runs: int | None = None,
    duration: float | None = None,
    profile: bool = False,
    trainer: Callable[[Model], Trainer] | None = None,
    targets: ArrayLike | None = None,
    callback: Callable[[BenchmarkWindow], object] | None = None,
    timeout: float | None = None,
    cancel: CancelToken | None = None,
    **loading: Any,
) -> Benchmark:
    """Loads a model, warms it up, and times it until the median is stable.

    The runs are timed in native code, so they leave out the cost of a call from Python.

    Args:
        model: What `load` takes, or a function that loads it. A model that is open already stays
            open, and has no load time or peak memory.
        inputs: Some or all of them. The others get seeded values.
        shapes: For seeded inputs, by name. The free sizes of the others follow these.
        seed: For those values.
        warmup: The untimed runs after the first. By default they go on for 0.25 s.
        max_time: The most seconds to wait for a stable median, if not 10.
        runs: In the place of that, just so many runs.
        duration: Or just so many seconds. Over some minutes, `windows` shows throttling.
        profile: Adds each step's median time.
        trainer: Times training steps: `twite.Trainer`, or another function that makes one.
        targets: For those, if not seeded ones.
        callback: Hears of each window as it ends. It ends the timed runs by returning True.
        timeout: After so many seconds it ends with `TimedOutError`.
        cancel: Lets another thread end it with `CancelledError`.
        **loading: The options of `load`, such as `threads` and `backend`.
    """
    is_source = isinstance(model, str | bytes | bytearray | memoryview | os.PathLike | tuple | list)
    if not is_source and not isinstance(model, Model) and not callable(model):
        raise InvalidArgumentError(f"a benchmark takes a model or its file, not {model!r}")
    if loading and not is_source:
        raise InvalidArgumentError(f"only a model's file is loaded with {', '.join(loading)}")
    if targets is not None and trainer is None:
        raise InvalidArgumentError("targets are for training: pass trainer=twite.Trainer")
    for name, function in (("trainer", trainer), ("callback", callback)):
        if function is not None and not callable(function):
            raise InvalidArgumentError(f"{name} must be a function, not {function!r}")
    options = {
        "shapes": named_shapes(shapes),
        "seed": count("the seed", seed, 2**64),
        "warmup": None if warmup is None else count("warmup", warmup),
        "runs": None if runs is None else count("runs", runs),
        "max_time": None if max_time is None else real("max_time", max_time),
        "duration": None if duration is None else real("duration", duration),
        "profile": bool(profile),
        "loads": not isinstance(model, Model),
    }
    with ExitStack() as stack:
        opened: list[Model] = []

        def load() -> tuple[_native.Model, _native.Trainer | None]:
            if isinstance(model, Model):
                opened.append(model)
            else:
                made = model() if callable(model) else _model.load(model, seed=seed, **loading)
                if not isinstance(made, Model):
                    raise InvalidArgumentError(f"the function must give a model, not {made!r}")
                opened.append(stack.enter_context(made))
            if trainer is None:
                return opened[0]._native, None
            learner = trainer(opened[0])
            if not isinstance(learner, Trainer):
                raise InvalidArgumentError(f"trainer must give a twite.Trainer, not {learner!r}")
            return opened[0]._native, stack.enter_context(learner)._native

        def bind() -> tuple[Arrays, Arrays]:
            given = {} if inputs is None else opened[0]._binder.bind(inputs)
            return given, {} if targets is None else bind_targets(targets)

        def report(window: tuple[Any, ...]) -> bool:
            return callback is None or not callback(BenchmarkWindow(*window))

        fields = _native.benchmark(load, bind, options, report, seconds(timeout), canceller(cancel))
    for name in ("clock_mhz", "temperature_c"):
        fields[name] = fields[name] and BenchmarkReadings(*fields[name])
    for name in ("placement", "profile"):
        fields[name] = fields[name] and make_report(fields[name])
    fields["inputs"] = tuple(BenchmarkInput(*each) for each in fields["inputs"])
    fields["windows"] = tuple(BenchmarkWindow(*each) for each in fields["windows"])
    return Benchmark(**fields)
