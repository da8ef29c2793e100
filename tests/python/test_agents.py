"""What agents learn, against values that are worked out here, and how they meet Gymnasium."""

import _thread
import dataclasses
import math
import signal
import threading

import gymnasium
import numpy as np
import pytest
import twite
from twite import Outcome

from builders import identity, make_model, node, value
from oracle import load_oracle, noise

QUICK = {"hidden": [16], "batch_size": 16, "warmup_steps": 20}
KINDS = {
    "tabular": twite.TabularAgent,
    "dqn": lambda *sizes, **options: twite.DqnAgent(*sizes, **QUICK, **options),
}


@pytest.fixture(params=KINDS)
def make(request):
    return KINDS[request.param]


def table_model(values, batch="batch"):
    """Gives row i of `values` for the one-hot observation i."""
    states, actions = np.shape(values)
    model = make_model(
        [node("MatMul", ["x", "w"], ["q"])],
        [value("x", [batch, states])],
        [value("q", [batch, actions])],
        {"w": np.float32(values)},
    )
    return twite.load(model.SerializeToString())


def fitted(values, steps, batch="batch", **options):
    """The Q-values after many updates on `steps`, against a target that stays at `values`."""
    agent = twite.DqnAgent(
        model=table_model(values, batch),
        discount=0.5,
        learning_rate=1,
        decay_updates=20,
        batch_size=32,
        warmup_steps=0,
        update_every=len(steps),
        update_count=1500,
        target_every=10**9,
        **options,
    )
    for step in steps:
        agent.observe(*step)
    return np.array([agent.q_values(state) for state in range(len(values))])


# ---- Targets


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"n_steps": 1}, [1 - 5, 2 - 10, 4 - 15]),
        ({"n_steps": 2}, [1 - 1 + 5, 2 - 2 + 7.5, 4 - 15]),
        ({"n_steps": 2, "prioritized": True}, [5, 7.5, -11]),
        ({"n_steps": 2, "huber_delta": 1, "batch": 1}, [5, 7.5, -11]),
        ({"n_steps": 5, "batch": 4}, [1 - 1 + 1 - 3.75, 7.5, -11]),
    ],
)
def test_n_step_returns_in_self_play_with_a_truncation(options, expected):
    steps = [
        (0, 0, Outcome.running(1, 1, opponent_next=True)),
        (1, 0, Outcome.running(2, 2, opponent_next=True)),
        (2, 0, Outcome.truncated(4, 3, opponent_next=True)),
    ]
    values = fitted([[0], [10], [20], [30]], steps, **options)
    np.testing.assert_allclose(values[:3, 0], expected, atol=0.02)


def test_an_abandoned_episode_gets_nothing_from_the_next():
    steps = [(0, 0, Outcome.running(1, 1)), (2, 0, Outcome.terminated(8))]
    values = fitted([[0], [2], [0]], steps)
    np.testing.assert_allclose(values[:, 0], [1 + 1, 2, 8], atol=0.02)


@pytest.mark.parametrize(
    ("double_q", "legal", "expected"), [(False, None, 3), (True, None, 1), (False, {0}, 1)]
)
def test_which_next_action_is_valued(double_q, legal, expected):
    # The target network prefers action 1 in state 1, and the latest weights come to prefer 0.
    steps = [(0, 0, Outcome.truncated(0, 1, legal)), (1, 0, Outcome.terminated(9))]
    values = fitted([[0, 0], [2, 6]], steps, double_q=double_q)
    assert values[0, 0] == pytest.approx(expected, abs=0.02)


def test_hubers_loss_discounts_a_rare_reward():
    steps = [(0, 0, Outcome.terminated(reward)) for reward in (0, 0, 0, 0, 10)]
    assert fitted([[0], [0]], steps)[0, 0] == pytest.approx(2, abs=0.1)
    assert fitted([[0], [0]], steps, huber_delta=1)[0, 0] == pytest.approx(0.25, abs=0.1)


@pytest.mark.parametrize("kind", ["tabular", "dqn"])
def test_values_on_a_frozen_lake_match_value_iteration(kind):
    env = gymnasium.make("FrozenLake-v1", desc=["SFF", "FHF", "FFG"], is_slippery=False)
    moves = env.unwrapped.P
    expected = np.zeros((9, 4))
    for _ in range(20):
        for state, action in np.ndindex(9, 4):
            [(_, to, reward, over)] = moves[state][action]
            expected[state, action] = reward + (0 if over else 0.9 * expected[to].max())
    # It explores at random throughout, and must still learn the values of the best policy.
    options = {"discount": 0.9, "exploration_end": 1}
    agent = (
        twite.TabularAgent(1, 4, decay_updates=0, **options)
        if kind == "tabular"
        else twite.DqnAgent(9, 4, update_every=2, **options)
    )
    agent.learn(env, 6000)
    for state in (0, 1, 2, 3, 5, 6, 7):
        np.testing.assert_allclose(agent.q_values(state), expected[state], atol=0.05)


def test_exploration_follows_its_schedule_and_the_mask(make):
    agent = make(2, 4, exploration_start=0.8, exploration_end=0.2, exploration_steps=4)
    assert {agent.explore([0, 1], [1, 0, 1, 0]) for _ in range(100)} == {0, 2}
    chances = []
    for _ in range(6):
        chances.append(agent.exploration)
        agent.observe([1, 0], 0, Outcome.terminated(0))
    assert chances == pytest.approx([0.8, 0.65, 0.5, 0.35, 0.2, 0.2])


# ---- Models


def test_snapshot_and_export_give_the_q_values(make, tmp_path):
    agent = make(3, 2)
    empty = agent.snapshot()
    seen = noise((5, 3))
    first = np.array([agent.q_values(each) for each in seen])
    for step in range(100):
        agent.observe(seen[step % 4], step % 3 % 2, Outcome.terminated(step % 4))
    expected = np.array([agent.q_values(each) for each in seen])
    snapshot = agent.snapshot()
    agent.export(tmp_path / "q.onnx")
    agent.close()
    assert abs(expected - first).max() > 0.1
    np.testing.assert_allclose(empty.run(seen)["output"], first, atol=1e-5)
    np.testing.assert_allclose(snapshot.run(seen)["output"], expected, atol=1e-5)
    exported = load_oracle(tmp_path / "q.onnx")({"input": seen})
    np.testing.assert_allclose(exported["output"], expected, atol=1e-5)


def test_learns_from_pictures_with_a_network_built_in_code():
    network = twite.Network([1, 4, 6]).convolution(4, 3).batch_norm().activation("relu")
    model = network.dropout(0.5).flatten().dense(2).build()
    agent = twite.DqnAgent(model=model, batch_size=8, warmup_steps=8, update_every=1)
    assert (agent.observation_shape, agent.actions) == ((1, 4, 6), 2)
    pictures = noise((2, 1, 4, 6))
    np.testing.assert_allclose(
        agent.q_values(pictures[0]), model.run(pictures)["output"][0], atol=1e-5
    )
    for step in range(400):
        action = agent.explore(pictures[step % 2])
        agent.observe(pictures[step % 2], action, Outcome.terminated(action == step % 2))
    np.testing.assert_allclose([agent.q_values(each) for each in pictures], np.eye(2), atol=0.1)
    with pytest.raises(twite.InvalidInputError, match=r"\(6, 4\), but the model takes \(1, 4, 6\)"):
        agent.act(np.zeros((6, 4)))


def test_a_model_of_ids_refuses_what_its_table_lacks():
    model = twite.Network([2]).embedding(5, 3).flatten().dense(2).build()
    agent = twite.DqnAgent(model=model, batch_size=4, warmup_steps=0, update_every=1)
    for bad in ([0, 5], [0.5, 1]):
        with pytest.raises(twite.InvalidInputError):
            agent.observe([1, 2], 0, Outcome.running(1, bad))
    agent.observe([1, 2], 0, Outcome.running(1, [3, 4]))
    assert (agent.steps, agent.updates) == (1, 1)


def test_a_float16_model_refuses_what_it_cannot_hold():
    half = np.float16
    nodes = [node("MatMul", ["x", "w"], ["q"])]
    ports = [value("x", ["n", 1], half)], [value("q", ["n", 2], half)]
    model = twite.load(make_model(nodes, *ports, {"w": half([[1, 2]])}).SerializeToString())
    agent = twite.DqnAgent(model=model, warmup_steps=0, update_every=1)
    assert agent.q_values([3.0]).tolist() == [3, 6]
    with pytest.raises(twite.InvalidInputError, match="takes float16"):
        agent.observe([1.0], 0, Outcome.running(0, [1e6]))
    agent.observe([1.0], 0, Outcome.terminated(0))
    assert agent.q_values([1.0])[0] < 1


@pytest.mark.parametrize("name", ["w", "!w"])
def test_a_model_with_a_second_head_trains_the_first(name, tmp_path):
    nodes = [node("MatMul", ["x", name], ["q"]), node("MatMul", ["x", "critic"], ["v"])]
    ports = [value("x", ["n", 2])], [value("q", ["n", 2]), value("v", ["n", 1])]
    weights = {name: np.float32([[1, 2], [3, 4]]), "critic": np.float32([[5], [6]])}
    model = make_model(nodes, *ports, weights)
    agent = twite.DqnAgent(
        model=twite.load(model.SerializeToString()), warmup_steps=0, update_every=1
    )
    agent.observe([1, 0], 0, Outcome.terminated(0))
    agent.save(tmp_path / "agent")
    outputs = twite.Agent.load(tmp_path / "agent").snapshot().run(np.eye(2, dtype=np.float32))
    np.testing.assert_allclose(outputs["q"], [[0.997, 2], [3, 4]], atol=1e-5)
    assert outputs["v"].tolist() == [[5], [6]]


def linear(shape):
    nodes = [node("MatMul", ["x", "w"], ["q"])]
    model = make_model(
        nodes, [value("x", shape)], [value("q", [*shape[:-1], 2])], {"w": noise((4, 2))}
    )
    return twite.load(model.SerializeToString())


def without_a_row_for_one():
    """Keeps an even number of rows, and so all of a batch."""
    nodes = [
        node("Shape", ["x"], ["rows"], end=1),
        node("Mod", ["rows", "two"], ["odd"]),
        node("Slice", ["x", "odd", "rows"], ["even"]),
        node("MatMul", ["even", "w"], ["q"]),
    ]
    weights = {"w": noise((4, 2)), "two": np.int64([2])}
    model = make_model(nodes, [value("x", ["batch", 4])], [value("q", ["n", 2])], weights)
    return twite.load(model.SerializeToString())


@pytest.mark.parametrize(
    ("create", "message"),
    [
        (lambda: twite.DqnAgent(4), "needs observation_size and actions"),
        (lambda: twite.DqnAgent(0, 2), "an observation must have from 1"),
        (lambda: twite.TabularAgent(4, 0), "from 1 to .* actions"),
        (lambda: twite.TabularAgent(4, 2, discount=math.nan), "discount must be from 0 to 1"),
        (lambda: twite.DqnAgent(4, 2, n_steps=0), "n_steps must be from 1"),
        (lambda: twite.DqnAgent(4, 2, replay_capacity=2**30 + 1), "824, but got 1073741825"),
        (lambda: twite.DqnAgent(4, 2, hidden=[8, 0]), "hidden must be"),
        (lambda: twite.DqnAgent(4, 2, dueling="no"), "True or False"),
        (lambda: twite.DqnAgent(4, 2, target_every=5, target_rate=0.1), "only one of the two"),
        (lambda: twite.DqnAgent(4, 2, priority_exponent=1), "unless prioritized"),
        (lambda: twite.DqnAgent(model=linear([1, 4]), dueling=True), "cannot change a given"),
        (lambda: twite.DqnAgent(4, 3, model=linear([1, 4])), "the model's is 2"),
        (lambda: twite.DqnAgent(model=linear([4])), "no axis for the batch"),
        (lambda: twite.DqnAgent(model=linear([3, 4])), "must be a multiple"),
        (lambda: twite.DqnAgent(model=linear([1, "n", 4])), '"n" of its input "x" may change'),
        (lambda: twite.DqnAgent(model=linear([1, 3, 4])), r"needs floats \[batch, actions\]"),
        (lambda: twite.DqnAgent(model=without_a_row_for_one()), r"\[1, 4\] it gives \[0, 2\]"),
        (
            lambda: twite.DqnAgent(model=twite.load(identity([1, 2]).SerializeToString())),
            "no parameters",
        ),
    ],
)
def test_bad_options(create, message):
    with pytest.raises(twite.InvalidArgumentError, match=message):
        create()


# ---- Bad steps


@pytest.mark.parametrize(
    ("step", "error", "message"),
    [
        (([0, math.inf], 0, Outcome.terminated(0)), twite.NotFiniteError, "element 1 is inf"),
        (([0, 1e300], 0, Outcome.terminated(0)), twite.NotFiniteError, "element 1 is inf"),
        (([0, 1], 0, Outcome.terminated(math.nan)), twite.NotFiniteError, "the reward"),
        (([0, 1], 0, Outcome.terminated("1")), twite.InvalidInputError, "the reward"),
        (([0, 1, 2], 0, Outcome.terminated(0)), twite.InvalidInputError, "has 3 numbers"),
        (({"x": 1}, 0, Outcome.terminated(0)), twite.InvalidInputError, "FlattenObservation"),
        (((1, [2]), 0, Outcome.terminated(0)), twite.InvalidInputError, "FlattenObservation"),
        ((([0, 1], {}), 0, Outcome.terminated(0)), twite.InvalidInputError, "its first part"),
        ((2, 0, Outcome.terminated(0)), twite.InvalidInputError, "discrete observation 2"),
        (([0, 2**24 + 1], 0, Outcome.terminated(0)), twite.InvalidInputError, r"beyond 2\^24"),
        (([0, 1], 3, Outcome.terminated(0)), twite.InvalidInputError, "3 is out of range"),
        (([0, 1], 2, Outcome.terminated(0)), twite.InvalidInputError, "2 is illegal"),
        (([0, 1], 0, Outcome.running(0, [0, 0], [])), twite.InvalidInputError, "set is empty"),
        (([0, 1], 0, Outcome.running(0, [0, 0], set())), twite.InvalidInputError, "set is empty"),
        (([0, 1], 0, Outcome.running(0, [0, 0], [0, 1, 2])), twite.InvalidInputError, "as a set"),
        (([0, 1], 0, Outcome.running(0, [0, 0], {3})), twite.InvalidInputError, "out of range"),
        (([0, 1], 0, 1.0), twite.InvalidArgumentError, "must be a twite.Outcome"),
    ],
)
def test_bad_steps(step, error, message):
    agent = twite.TabularAgent(2, 3)
    agent.observe([0, 0], 0, Outcome.running(0, [0, 1], {0, 1}))
    with pytest.raises(error, match=message):
        agent.observe(*step)
    assert agent.steps == 1


def test_a_loss_that_overflows_leaves_the_weights():
    agent = twite.DqnAgent(2, 2, warmup_steps=0, update_every=1, averaged_updates=0)
    before = agent.q_values([0, 1])
    with pytest.raises(twite.NotFiniteError, match="an update was left out: the loss"):
        agent.observe([0, 1], 0, Outcome.terminated(1e30))
    assert (agent.q_values([0, 1]) == before).all()
    assert agent.updates == 0


# ---- Environments


class Scripted:
    """Has episodes of three steps, in which the action 0 is illegal and the players alternate."""

    def __init__(self, on_step=lambda: None):
        self.on_step = on_step
        self.seeds = []
        self.actions = []

    def reset(self, *, seed=None):
        self.seeds.append(seed)
        self.time = 0
        return [0.0], {"action_mask": np.int8([0, 1, 1])}

    def step(self, action):
        self.on_step()
        self.actions.append(action)
        self.time += 1
        info = {"action_mask": [False, True, True], "opponent_next": True}
        return [self.time], 10**self.time, False, self.time == 3, info


def test_learn_reports_masks_and_seeds(make):
    envs, reports = [Scripted(), Scripted(), Scripted()], []
    returns = make(1, 3, seed=5).learn(envs[0], 50, callback=reports.append)
    make(1, 3, seed=5).learn(envs[1], 50)
    make(1, 3, seed=6).learn(envs[2], 50)
    assert returns == [10 - 100 + 1000] * 16
    assert [each.steps for each in reports] == [*range(3, 50, 3), 50]
    assert dataclasses.astuple(reports[-1])[:5] == (50, 16, 2, -90, False)
    assert set(envs[0].actions) == {1, 2}
    assert (envs[0].seeds, envs[0].actions) == (envs[1].seeds, envs[1].actions)
    assert len({*envs[0].seeds, *envs[2].seeds}) == 34


def test_a_callback_may_use_the_agent_and_stop_it(make):
    agent = make(1, 3)
    agent.learn(Scripted(), 100, callback=lambda now: agent.act([0.0], {2}) == now.episodes)
    assert agent.steps == 6


@pytest.mark.parametrize("error", [KeyError("mine"), SystemExit(3), twite.FileError("mine")])
def test_exceptions_come_through_unchanged(error):
    def fail(*_):
        raise error

    agent = twite.TabularAgent(1, 3)
    for env, callback in (Scripted(fail), None), (Scripted(), fail):
        with pytest.raises(type(error)) as caught:
            agent.learn(env, 10, callback=callback)
        assert caught.value is error
    assert agent.steps == 3


@pytest.fixture
def ctrl_c():
    """A shell's background job ignores SIGINT, and then `interrupt_main` does nothing."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield _thread.interrupt_main
    signal.signal(signal.SIGINT, before)


def test_close_cancels_the_updates_of_one_step():
    agent = twite.DqnAgent(1, 2, n_steps=1, warmup_steps=0, update_every=1, update_count=2**20)
    closer = threading.Timer(0.5, agent.close)
    closer.start()
    with pytest.raises(twite.CancelledError):
        agent.observe([0.0], 0, Outcome.terminated(1))
    closer.join()


def test_learn_can_be_stopped_from_outside(make, ctrl_c):
    agent, token, started = make(1, 3), twite.CancelToken(), threading.Event()
    with pytest.raises(KeyboardInterrupt):
        agent.learn(Scripted(ctrl_c), 10**9, timeout=30)
    with pytest.raises(twite.CancelledError):
        agent.learn(Scripted(token.cancel), 10**9, cancel=token)
    with pytest.raises(twite.TimedOutError):
        agent.learn(Scripted(), 10**9, timeout=0.01)
    closer = threading.Thread(target=lambda: started.wait() and agent.close())
    closer.start()
    with pytest.raises(twite.CancelledError):
        agent.learn(Scripted(started.set), 10**9)
    closer.join()
    with pytest.raises(twite.InvalidArgumentError, match="the agent is closed"):
        agent.act([0.0])


@pytest.mark.parametrize(
    ("env", "sizes", "message"),
    [
        (lambda: "CartPole-v1", (4, 2), "gymnasium.make"),
        (lambda: gymnasium.make("CartPole-v1"), (4, 3), r"are Discrete\(2\), but the agent's"),
        (lambda: gymnasium.make("CartPole-v1"), (3, 2), "step 1 .* has 4 numbers"),
        (lambda: gymnasium.make("Pendulum-v1"), (3, 2), "actions are Box"),
        (lambda: gymnasium.make_vec("CartPole-v1", 2), (4, 2), "not a vector"),
    ],
)
def test_environments_that_do_not_fit(env, sizes, message):
    with pytest.raises(twite.Error, match=message):
        twite.TabularAgent(*sizes).learn(env(), 10)
