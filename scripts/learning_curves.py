"""Draws the curves of docs/q-learning.md and docs/training.md, from many seeds.

PYTHONPATH=build/release/python build/venv/bin/python scripts/learning_curves.py
"""

import argparse
import gzip
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium
import numpy as np
import twite
from numpy.typing import NDArray

STEPS = 50_000
INTERVAL = 2_500
WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM = 420, 240, 44, 404, 30, 204


class Task(NamedTuple):
    learn: Callable[[int], list[float]]  # From a seed to measures at even intervals.
    measure: str
    levels: range
    goal: int
    unit: str
    thousands: range


def greedy_return(agent: twite.Agent, name: str, episodes: int) -> float:
    env = gymnasium.make(name)
    total = 0.0
    for episode in range(episodes):
        seen, _ = env.reset(seed=episode)
        over = False
        while not over:
            seen, reward, terminated, truncated, _ = env.step(agent.act(seen))
            total += float(reward)
            over = terminated or truncated
    return total / episodes


def agent_curve(name: str, seed: int) -> list[float]:
    """The greedy return at each interval: of 2 episodes, and in the end of 100."""
    env: Any = gymnasium.make(name)
    agent = twite.DqnAgent(env.observation_space.shape[0], env.action_space.n, seed=seed)
    curve: list[float] = []

    def measure(now: twite.LearnProgress) -> None:
        if now.steps >= (len(curve) + 1) * INTERVAL:
            curve.append(greedy_return(agent, name, 100 if now.steps == STEPS else 2))

    agent.learn(env, STEPS, callback=measure)
    return curve


def read_mnist(name: str, header: int) -> NDArray[np.uint8]:
    path = Path(os.environ.get("TWITE_SHARED", "../shared")) / f"data/mnist/t10k-{name}-ubyte.gz"
    return np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=header)


def digits_curve(seed: int) -> list[float]:
    """The percentage of 2,000 unseen digits that is right, during three epochs on 8,000 others."""
    images = read_mnist("images-idx3", 16).reshape(-1, 1, 28, 28).astype(np.float32) / 255
    labels = read_mnist("labels-idx1", 8)
    network = twite.Network([1, 28, 28], seed=seed)
    for channels in (8, 16):
        network.convolution(channels, 5, bias=False).batch_norm().activation("relu").max_pool(2)
    trainer = twite.Trainer(network.flatten().dropout(0.2).dense(10).build(threads=1))
    curve: list[float] = []

    def measure(now: twite.FitProgress) -> None:
        if now.steps % 50 == 0:
            answers = trainer.snapshot().run(images[8000:])["output"].argmax(1)
            curve.append(100 * float((answers == labels[8000:]).mean()))

    trainer.fit(images[:8000], labels[:8000], epochs=3, callback=measure)
    return curve


def agent_task(name: str, least: int, goal: int) -> Task:
    levels, thousands = range(least, least + 501, 100), range(0, STEPS // 1000 + 1, 10)
    return Task(partial(agent_curve, name), "greedy return", levels, goal, "steps", thousands)


TASKS = {
    "Acrobot-v1": agent_task("Acrobot-v1", -500, -100),
    "CartPole-v1": agent_task("CartPole-v1", 0, 475),
    "MNIST": Task(digits_curve, "percent right", range(75, 101, 5), 97, "digits", range(0, 25, 4)),
}


def draw(name: str, curves: NDArray[np.float64]) -> str:
    task = TASKS[name]
    levels = task.levels

    def x(share: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * share, 1)

    def y(value: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * (value - levels[0]) / (levels[-1] - levels[0]), 1)

    def points(values: NDArray[np.float64]) -> list[str]:
        return [f"{x((i + 1) / len(values))},{y(value)}" for i, value in enumerate(values)]

    def rule(value: int, style: str) -> str:
        return f'<path d="M{LEFT} {y(value)}H{RIGHT}" {style}/>'

    def label(text: object, left: float, top: float, anchor: str = "middle") -> str:
        return f'<text x="{left}" y="{top}" text-anchor="{anchor}">{text}</text>'

    band = " ".join(points(curves.max(0)) + points(curves.min(0))[::-1])
    median = " ".join(points(np.median(curves, 0)))
    title = f"{name}: {task.measure}, median and range of {len(curves)} seeds"
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{HEIGHT}"'
        ' font-family="sans-serif" font-size="11" fill="#333">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        label(title, WIDTH / 2, 17),
        *(rule(level, 'stroke="#ddd"') for level in levels),
        *(label(level, LEFT - 6, y(level) + 4, "end") for level in levels),
        *(label(f"{n}k", x(n / task.thousands[-1]), BOTTOM + 15) for n in task.thousands),
        label(task.unit, x(0.5), HEIGHT - 6),
        f'<polygon points="{band}" fill="#2166ac" opacity="0.2"/>',
        f'<polyline points="{median}" fill="none" stroke="#2166ac" stroke-width="2"/>',
        rule(task.goal, 'stroke="#b2182b" stroke-dasharray="4 3"'),
        "</svg>",
    ]
    return "\n".join(parts) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--seeds", type=int, default=30)
    parser.add_argument("--folder", type=Path, default=Path(__file__).parents[1] / "docs/curves")
    arguments = parser.parse_args()
    arguments.folder.mkdir(exist_ok=True)
    for name in arguments.tasks:
        curves = []
        for seed in range(arguments.seeds):
            curves.append(TASKS[name].learn(seed))
            print(f"{name}, seed {seed}: {curves[-1][-1]:.2f}", flush=True)
        (arguments.folder / f"{name}.svg").write_text(draw(name, np.array(curves)))


if __name__ == "__main__":
    main()
