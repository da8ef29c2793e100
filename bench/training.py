"""The sections on training, whose peers run in PyTorch's own environment."""

import subprocess
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import Any

from bench.process import ROOT, WorkerError, process
from bench.sections import (
    MB,
    PROFILE_REPEATS,
    TURN_SECONDS,
    Settings,
    alternate,
    measure_peak,
    print_head,
    print_row,
    print_steps,
    ratio_of,
)

NETWORKS = ["4-64-64-2", "784-256-128-10", "lenet5", "mobilenet_v2", "resnet18"]
DQN_RUNTIMES = ("twite", "stable_baselines3")
DQN_SEEDS = 3


def exported(settings: Settings) -> list[Path]:
    paths = [settings.cache / "training" / f"{name}.pt2" for name in settings.networks]
    if missing := [path.stem for path in paths if not path.exists()]:
        folder = paths[0].parent.resolve()
        folder.mkdir(parents=True, exist_ok=True)
        command = [str(settings.torch_python), "-m", "bench.networks", str(folder), *missing]
        if subprocess.run(command, cwd=ROOT, stdout=sys.stderr, check=False).returncode != 0:
            raise WorkerError(f"PyTorch could not export {', '.join(missing)}")
    return paths


def learner(
    runtime: str, path: Path, settings: Settings
) -> AbstractContextManager[Callable[..., Any]]:
    python = None if runtime == "twite" else settings.torch_python
    arguments = ["bench.learner", runtime, str(path), settings.clock]
    return process(arguments, f"{runtime} failed on {path.name}", "first_loss", python)


def training(settings: Settings) -> None:
    paths = exported(settings)
    print_head(
        "One step of Adam on cross-entropy, 1 thread",
        *("Network", "Twite, best ms", "PyTorch, best ms", "Speed ratio", "Middle half"),
        *("Twite's share of peak", "Twite's peak MB", "PyTorch's peak MB", "First losses"),
    )
    for path in paths:
        with learner("twite", path, settings) as ours, learner("pytorch", path, settings) as peer:
            turns = [partial(call, "times", TURN_SECONDS) for call in (ours, peer)]
            times = alternate(turns, settings.rounds)
            memory = [f"{call('peak_bytes') / MB:.1f}" for call in (ours, peer)]
            losses = " and ".join(f"{call('first_loss'):.4f}" for call in (ours, peer))
            work = sum(step["multiply_adds"] for step in ours("profile", 1)["steps"])
        ratio, spread = ratio_of(*times)
        best = [min(map(min, rounds)) for rounds in times]
        share = 2 * work / best[0] / (1e9 * measure_peak(settings.tool)[1])
        speed = [f"{ratio:.2f}x", spread, f"{share:.0%}"]
        print_row([path.stem, *(f"{1e3 * time:.4g}" for time in best), *speed, *memory, losses])


def training_layers(settings: Settings) -> None:
    for path in exported(settings):
        with learner("twite", path, settings) as call:
            steps = call("profile", PROFILE_REPEATS)["steps"]
        title = f"Parts of a training step of {path.stem}, best of {PROFILE_REPEATS}, 1 thread"
        print_steps(title, steps, 1e9 * measure_peak(settings.tool)[1])


def dqn(settings: Settings) -> None:
    def once(runtime: str, seed: int) -> list[float]:
        python = None if runtime == "twite" else settings.torch_python
        with process(
            ["bench.agent", runtime, settings.clock], f"{runtime} failed", "ready", python
        ) as call:
            result: list[float] = call("learn", settings.dqn_steps, seed)
        return result

    print_head(
        f"DQN on CartPole-v1 for {settings.dqn_steps:,} steps, 256-256 network, 1 thread",
        *("Seed", "Twite, s", "Stable-Baselines3, s", "Speed ratio", "Updates", "Final returns"),
    )
    for seed in range(min(DQN_SEEDS, settings.rounds)):
        results = {
            runtime: once(runtime, seed) for runtime in DQN_RUNTIMES[:: -1 if seed % 2 else 1]
        }
        (ours, theirs), *others = zip(*(results[runtime] for runtime in DQN_RUNTIMES), strict=True)
        pairs = [" and ".join(f"{value:,.0f}" for value in pair) for pair in others]
        print_row([seed, f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.2f}x", *pairs])


SECTIONS = {section.__name__: section for section in (training, dqn, training_layers)}
