"""Learns CartPole by plain DQN in one runtime, on one thread, in a process of its own.

Usage: python -m bench.agent RUNTIME CLOCK. It answers as `bench.worker` does. The settings are
those that Stable-Baselines3's authors tuned for this task, so Twite's refinements are turned off.
"""

import importlib
import sys
import time
from collections.abc import Callable
from statistics import mean
from typing import Any

from bench.worker import serve

HIDDEN = [256, 256]
LEARNING_RATE = 2.3e-3
DISCOUNT = 0.99
BATCH = 64
CAPACITY = 100_000
WARMUP = 1000
UPDATE_EVERY, UPDATE_COUNT = 256, 128
TARGET_EVERY = 10
EXPLORED_SHARE, LAST_EXPLORATION = 0.16, 0.04
CLIP_NORM = 10
TEST_EPISODES = 10

Learned = tuple[int, Callable[[Any], int]]  # The number of updates, and the greedy policy.


def learn_twite(twite: Any, env: Any, steps: int, seed: int) -> Learned:
    agent = twite.DqnAgent(
        4,
        2,
        seed=seed,
        hidden=HIDDEN,
        learning_rate=LEARNING_RATE,
        discount=DISCOUNT,
        batch_size=BATCH,
        replay_capacity=CAPACITY,
        warmup_steps=WARMUP,
        update_every=UPDATE_EVERY,
        update_count=UPDATE_COUNT,
        target_every=TARGET_EVERY,
        exploration_steps=int(EXPLORED_SHARE * steps),
        exploration_end=LAST_EXPLORATION,
        clip_norm=CLIP_NORM,
        huber_delta=1,
        decay_updates=0,
        averaged_updates=0,
        n_steps=1,
        layer_norm=False,
        dueling=False,
        double_q=False,
        threads=1,
    )
    agent.learn(env, steps)
    return agent.updates, agent.act


def learn_stable_baselines3(module: Any, env: Any, steps: int, seed: int) -> Learned:
    importlib.import_module("torch").set_num_threads(1)
    agent = module.DQN(
        "MlpPolicy",
        env,
        seed=seed,
        policy_kwargs={"net_arch": HIDDEN},
        learning_rate=LEARNING_RATE,
        gamma=DISCOUNT,
        batch_size=BATCH,
        buffer_size=CAPACITY,
        learning_starts=WARMUP,
        train_freq=UPDATE_EVERY,
        gradient_steps=UPDATE_COUNT,
        target_update_interval=TARGET_EVERY,
        exploration_fraction=EXPLORED_SHARE,
        exploration_final_eps=LAST_EXPLORATION,
        max_grad_norm=CLIP_NORM,
        device="cpu",
    )
    agent.learn(steps)
    return agent._n_updates, lambda seen: int(agent.predict(seen, deterministic=True)[0])


LEARNERS = {"twite": learn_twite, "stable_baselines3": learn_stable_baselines3}


class Pupil:
    def __init__(self, runtime: str, clock: str) -> None:
        self.runtime = runtime
        self.module = importlib.import_module(runtime)
        if runtime != "twite":
            # PyTorch imports this with its first optimizer, which takes seconds.
            importlib.import_module("torch._dynamo")
        self.env = importlib.import_module("gymnasium").make("CartPole-v1")
        self.clock = getattr(time, clock)

    def ready(self) -> None:
        """Answers once the imports are done."""

    def play(self, policy: Callable[[Any], int], seed: int) -> float:
        observation, total, done = self.env.reset(seed=seed)[0], 0.0, False
        while not done:
            observation, reward, terminated, truncated, _ = self.env.step(policy(observation))
            total, done = total + reward, terminated or truncated
        return total

    def learn(self, steps: int, seed: int) -> list[float]:
        """The seconds that it took, the number of updates, and the mean return afterwards."""
        start = self.clock()
        updates, policy = LEARNERS[self.runtime](self.module, self.env, steps, seed)
        seconds = self.clock() - start
        return [seconds, updates, mean(self.play(policy, each) for each in range(TEST_EPISODES))]


if __name__ == "__main__":
    serve(Pupil(sys.argv[1], sys.argv[2]))
