"""Saving and loading agents."""

from pathlib import Path

import gymnasium
import numpy as np
import pytest
import twite
from safetensors import safe_open
from safetensors.numpy import save_file

SAVED = Path(__file__).parents[1] / "stored/agents/1"
QUICK = {"batch_size": 8, "warmup_steps": 20, "replay_capacity": 70, "seed": 2**64 - 1}


def own_model():
    return twite.Network([4]).dense(8).batch_norm().activation("tanh").dense(2).build()


AGENTS = {
    "tabular": lambda: twite.TabularAgent(4, 2, exploration_steps=50),
    "dqn": lambda: twite.DqnAgent(4, 2, hidden=[8], exploration_steps=50, **QUICK),
    "plain": lambda: twite.DqnAgent(
        4, 2, hidden=[], dueling=False, double_q=False, target_every=9, averaged_updates=0, **QUICK
    ),
    "model": lambda: twite.DqnAgent(model=own_model(), prioritized=True, **QUICK),
}


def drive(agent, steps, between=lambda agent, step: agent):
    """The app's own loop on CartPole. `between` comes after each `explore`."""
    env = gymnasium.make("CartPole-v1", max_episode_steps=15)
    seen, _ = env.reset(seed=0)
    for step in range(steps):
        action = agent.explore(seen)
        agent = between(agent, step)
        after, reward, terminated, truncated, _ = env.step(action)
        kind = twite.Outcome.truncated if truncated else twite.Outcome.running
        agent.observe(
            seen, action, twite.Outcome.terminated(reward) if terminated else kind(reward, after)
        )
        seen = env.reset()[0] if terminated or truncated else after
    return agent


def content(agent, path):
    agent.save(path, replay=True)
    return path.read_bytes()


@pytest.mark.parametrize("kind", AGENTS)
def test_resuming_in_mid_step_equals_never_stopping(kind, tmp_path):
    path = tmp_path / "agent"

    def reload(agent, step):
        if step % 25:
            return agent
        agent.save(path, replay=True)
        return type(agent).load(path)

    assert content(drive(AGENTS[kind](), 130, reload), path) == content(
        drive(AGENTS[kind](), 130), path
    )


def test_without_its_replay_it_acts_the_same_and_warms_up_again(tmp_path):
    agent = drive(AGENTS["model"](), 100)
    agent.save(tmp_path / "agent")
    loaded = twite.Agent.load(tmp_path / "agent")
    assert type(loaded) is twite.DqnAgent
    assert (loaded.q_values([1, 2, 3, 4]) == agent.q_values([1, 2, 3, 4])).all()
    assert drive(loaded, 20).updates == agent.updates
    assert drive(loaded, 4).updates == agent.updates + 1


@pytest.mark.parametrize("name", ["tabular", "dqn", "dqn_on_model"])
def test_files_of_the_first_version_open(name):
    """Each was taught that in state i of 2, action i is worth 1 and the other nothing."""
    agent = twite.Agent.load(SAVED / f"{name}.safetensors")
    assert agent.steps == 600
    for _ in range(2):
        values = [agent.q_values(state) for state in range(2)]
        np.testing.assert_allclose(values, np.eye(2), atol=0.02)
        for _ in range(8):
            agent.observe(0, 0, twite.Outcome.terminated(1))


def test_files_that_are_not_this_agents(tmp_path):
    path = tmp_path / "agent"
    whole = content(drive(AGENTS["dqn"](), 30), path)
    with pytest.raises(twite.InvalidCheckpointError, match="holds a DqnAgent"):
        twite.TabularAgent.load(path)
    for damaged in b"", whole[:-1], whole[:-1] + bytes([whole[-1] ^ 1]):
        path.write_bytes(damaged)
        with pytest.raises(twite.InvalidCheckpointError, match="agent"):
            twite.Agent.load(path)
    twite.Trainer(own_model()).save(path)
    with pytest.raises(twite.InvalidCheckpointError, match='a saved "trainer"'):
        twite.Agent.load(path)
    with pytest.raises(twite.FileError):
        twite.Agent.load(tmp_path / "missing")


@pytest.mark.parametrize(
    ("kind", "key", "wrong", "message"),
    [
        ("dqn", "twite.version", "2", "update Twite"),
        ("dqn", "agent.kind", "sarsa", "unknown kind"),
        ("dqn", "agent.actions", "0", "from 1 to"),
        ("dqn", "option.update_every", "0", "update_every must be"),
        ("dqn", "replay.newest", "70", "replay.newest"),
        ("dqn", "twite.replay.actions", -1, "replay is damaged"),
        ("dqn", "twite.replay.actions", 2, "replay is damaged"),
        ("dqn", "twite.replay.legal", 0, "replay is damaged"),
        ("model", "twite.replay.priorities", 0, "replay is damaged"),
        ("model", "twite.model", 0, "agent"),
        ("tabular", "values", np.nan, "table is damaged"),
        ("tabular", "table.rows", "1000000", "should be"),
    ],
)
def test_an_edited_file_is_checked(kind, key, wrong, message, tmp_path):
    path = tmp_path / "agent"
    drive(AGENTS[kind](), 30).save(path, replay=True)
    with safe_open(path, "np") as file:
        names = file.keys()
        metadata, tensors = file.metadata(), {name: file.get_tensor(name) for name in names}
    del metadata["twite.checksum"]
    if key in metadata:
        metadata[key] = wrong
    else:
        tensors[key] = np.full_like(tensors[key], wrong)
    save_file(tensors, path, metadata)
    with pytest.raises(twite.InvalidCheckpointError, match=message):
        twite.Agent.load(path)
