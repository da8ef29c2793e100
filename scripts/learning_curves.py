"""Teaches default DQN agents on Gymnasium, and draws the curves of docs/q-learning.md.

PYTHONPATH=build/release/python build/venv/bin/python scripts/learning_curves.py
"""

import argparse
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
    low: int
    high: int
    solved: int


TASKS = {"Acrobot-v1": Task(-500, 0, -100), "CartPole-v1": Task(0, 500, 475)}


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


def learning_curve(name: str, seed: int) -> list[float]:
    """The greedy return at each interval: of 2 episodes, and in the end of 100."""
    env: Any = gymnasium.make(name)
    agent = twite.DqnAgent(env.observation_space.shape[0], env.action_space.n, seed=seed)
    curve: list[float] = []

    def measure(now: twite.LearnProgress) -> None:
        if now.steps >= (len(curve) + 1) * INTERVAL:
            curve.append(greedy_return(agent, name, 100 if now.steps == STEPS else 2))

    agent.learn(env, STEPS, callback=measure)
    return curve


def draw(name: str, curves: NDArray[np.float64]) -> str:
    task = TASKS[name]

    def x(steps: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * steps / STEPS, 1)

    def y(value: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * (value - task.low) / (task.high - task.low), 1)

    def points(values: NDArray[np.float64]) -> list[str]:
        return [f"{x((i + 1) * INTERVAL)},{y(value)}" for i, value in enumerate(values)]

    def rule(value: int, style: str) -> str:
        return f'<path d="M{LEFT} {y(value)}H{RIGHT}" {style}/>'

    def label(text: object, left: float, top: float, anchor: str = "middle") -> str:
        return f'<text x="{left}" y="{top}" text-anchor="{anchor}">{text}</text>'

    levels = range(task.low, task.high + 1, 100)
    band = " ".join(points(curves.max(0)) + points(curves.min(0))[::-1])
    median = " ".join(points(np.median(curves, 0)))
    title = f"{name}: greedy return, median and range of {len(curves)} seeds"
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{HEIGHT}"'
        ' font-family="sans-serif" font-size="11" fill="#333">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        label(title, WIDTH / 2, 17),
        *(rule(level, 'stroke="#ddd"') for level in levels),
        *(label(level, LEFT - 6, y(level) + 4, "end") for level in levels),
        *(label(f"{n}k", x(n * 1000), BOTTOM + 15) for n in range(0, STEPS // 1000 + 1, 10)),
        label("steps", x(STEPS / 2), HEIGHT - 6),
        f'<polygon points="{band}" fill="#2166ac" opacity="0.2"/>',
        f'<polyline points="{median}" fill="none" stroke="#2166ac" stroke-width="2"/>',
        rule(task.solved, 'stroke="#b2182b" stroke-dasharray="4 3"'),
        "</svg>",
    ]
    return "\n".join(parts) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=30)
    parser.add_argument("--folder", type=Path, default=Path(__file__).parents[1] / "docs/curves")
    arguments = parser.parse_args()
    arguments.folder.mkdir(exist_ok=True)
    for name in TASKS:
        curves = []
        for seed in range(arguments.seeds):
            curves.append(learning_curve(name, seed))
            print(f"{name}, seed {seed}: {curves[-1][-1]:.1f}", flush=True)
        (arguments.folder / f"{name}.svg").write_text(draw(name, np.array(curves)))


if __name__ == "__main__":
    main()
