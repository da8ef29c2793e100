"""What agents reach with no tuning."""

import subprocess
from pathlib import Path

import gymnasium
import pytest
import twite

TICTACTOE = Path(__file__).resolve().parents[2] / "build/release/bin/tictactoe"


def greedy_return(name, seed, episodes):
    env = gymnasium.make(name)
    agent = twite.DqnAgent(env.observation_space.shape[0], env.action_space.n, seed=seed)
    agent.learn(env, steps=50_000)
    total = 0
    for episode in range(episodes):
        seen, _ = env.reset(seed=episode)
        over = False
        while not over:
            seen, reward, terminated, truncated, _ = env.step(agent.act(seen))
            total += reward
            over = terminated or truncated
    return total / episodes


@pytest.mark.parametrize(
    ("name", "episodes", "enough"), [("CartPole-v1", 20, 475), ("Acrobot-v1", 100, -100)]
)
def test_nine_seeds_of_ten_solve(name, episodes, enough):
    returns = [greedy_return(name, seed, episodes) for seed in range(10)]
    assert sum(each >= enough for each in returns) >= 9, returns


@pytest.mark.parametrize("seed", [1, 2, 3])
@pytest.mark.parametrize("kind", [[], ["--tabular"]], ids=["dqn", "tabular"])
def test_never_loses_at_tictactoe(kind, seed):
    result = subprocess.run([TICTACTOE, *kind, "--seed", str(seed)], capture_output=True, text=True)
    assert result.stdout.count("and loses 0\n") == 2, result.stdout + result.stderr
