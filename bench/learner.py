"""Trains one network in one runtime, on one thread, in a process of its own.

Usage: python -m bench.learner RUNTIME MODEL CLOCK. It answers as `bench.worker` does.
"""

import importlib
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bench.worker import best_of, memory_bytes, serve

LEARNING_RATE = 1e-3
# A timing has enough steps to last this long, so that the clock's own cost does not count.
LEAST_SECONDS = 5e-4

Loaded = tuple[Any, Callable[[], Any]]  # What trains, and a function that makes one step.


def load_twite(twite: Any, path: Path, x: Any, labels: Any) -> Loaded:
    model = twite.load(path, threads=1)
    trainer = twite.Trainer(model, "cross_entropy", twite.Adam(LEARNING_RATE), batch_norm="train")
    return trainer, partial(trainer.step, x, labels)


def load_pytorch(networks: Any, path: Path, x: Any, labels: Any) -> Loaded:
    torch = networks.torch
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    model, x, labels = networks.build(path.stem), torch.from_numpy(x), torch.from_numpy(labels)
    if x.ndim == 4:
        model, x = (each.to(memory_format=torch.channels_last) for each in (model, x))
    optimizer = torch.optim.Adam(model.parameters(), LEARNING_RATE, fused=True)

    def step() -> Any:
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(model(x), labels)
        loss.backward()
        optimizer.step()
        return loss.detach()

    return model, step


LOADERS = {"twite": ("twite", load_twite), "pytorch": ("bench.networks", load_pytorch)}


class Learner:
    """A network that has made its first step."""

    def __init__(self, runtime: str, path: Path, clock: str) -> None:
        name, load = LOADERS[runtime]
        module = importlib.import_module(name)
        self.clock = getattr(time, clock)
        with np.load(path.with_suffix(".npz")) as batch:
            self.batch = batch["x"], batch["labels"]
        self.resident_before = memory_bytes("VmRSS")
        self.trainer, self.step = load(module, path, *self.batch)
        self.loss = float(self.step())

    def first_loss(self) -> float:
        return self.loss

    def time_steps(self, count: int) -> float:
        step, start = self.step, self.clock()
        for _ in range(count):
            step()
        return float(self.clock() - start) / count

    def times(self, seconds: float) -> list[float]:
        """The times of steps that fill `seconds`, after some that wake the caches."""
        first = self.time_steps(1)
        if first > seconds:
            return [first]
        count = 1 + int(LEAST_SECONDS / self.time_steps(1))
        times = [self.time_steps(count)]
        while sum(times) * count < seconds:
            times.append(self.time_steps(count))
        return times

    def peak_bytes(self) -> int:
        """The most resident memory so far, above that of the process after its imports."""
        return memory_bytes("VmHWM") - self.resident_before

    def profile(self, repeats: int) -> dict[str, Any]:
        return best_of([self.trainer.profile(*self.batch) for _ in range(repeats)])


if __name__ == "__main__":
    serve(Learner(sys.argv[1], Path(sys.argv[2]), sys.argv[3]))
