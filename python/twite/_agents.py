"""Agents that learn by Q-learning."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._arguments import Path, count, file_path, integer, real, seconds
from ._cancel import CancelToken, canceller
from ._errors import InvalidArgumentError, InvalidCheckpointError
from ._model import Model
from ._progress import LearnProgress
from ._steps import Environment, Legal, Outcome, Spaces, World

AnyAgent = TypeVar("AnyAgent", bound="Agent")


class Agent:
    """What `DqnAgent` and `TabularAgent` both do. Calls from several threads take turns.

    An observation is an array of numbers. A lone integer stands for a one-hot array, unless
    `observation_size` is 1. `legal` is a mask with a truth value for each action, or a `set` of
    actions. A call that refuses its arguments changes nothing.
    """

    def __init__(self, native: _native.Agent) -> None:
        self._native = native
        _, shape, actions = native.info()
        self._spaces = Spaces(shape, actions)

    @classmethod
    def load(cls: type[AnyAgent], path: Path) -> AnyAgent:
        """Opens what `save` wrote. `Agent.load` opens either kind."""
        native = _native.Agent.load(file_path("path", path))
        kind = TabularAgent if native.info()[0] else DqnAgent
        if cls is not Agent and not issubclass(cls, kind):
            raise InvalidCheckpointError(f"{path} holds a {kind.__name__}, not a {cls.__name__}")
        agent: AnyAgent = object.__new__(kind if cls is Agent else cls)  # type: ignore[assignment]
        Agent.__init__(agent, native)
        return agent

    @property
    def observation_size(self) -> int:
        """How many numbers an observation has."""
        return self._spaces.size

    @property
    def observation_shape(self) -> tuple[int, ...]:
        """A given model's input without the batch, or else `(observation_size,)`."""
        return self._spaces.shape

    @property
    def actions(self) -> int:
        """How many actions there are. They count from 0."""
        return self._spaces.actions

    @property
    def steps(self) -> int:
        """How many steps it has observed."""
        return self._native.status()[0]

    @property
    def episodes(self) -> int:
        """How many of those ended an episode."""
        return self._native.status()[1]

    @property
    def updates(self) -> int:
        """How often it has changed its weights, or an entry of its table."""
        return self._native.status()[2]

    @property
    def exploration(self) -> float:
        """The chance that the next `explore` is random."""
        return self._native.status()[3]

    def explore(self, observation: ArrayLike, legal: Legal | None = None) -> int:
        """An action to learn from, which is sometimes random."""
        spaces = self._spaces
        return self._native.choose(True, spaces.observation(observation), spaces.mask(legal))

    def act(self, observation: ArrayLike, legal: Legal | None = None) -> int:
        """The best action. It changes nothing in the agent."""
        spaces = self._spaces
        return self._native.choose(False, spaces.observation(observation), spaces.mask(legal))

    def q_values(self, observation: ArrayLike) -> NDArray[np.float32]:
        """The return that it expects from each action, for whoever is to move."""
        values = self._native.q_values(self._spaces.observation(observation))
        return np.frombuffer(values, np.float32).copy()

    def observe(self, observation: ArrayLike, action: int, outcome: Outcome) -> None:
        """Takes in one step, and learns. An episode may be abandoned at any time."""
        self._native.observe(
            self._spaces.observation(observation),
            integer("the action", action, 32),
            self._spaces.outcome(outcome),
        )

    def learn(
        self,
        env: Environment,
        steps: int,
        *,
        callback: Callable[[LearnProgress], object] | None = None,
        timeout: float | None = None,
        cancel: CancelToken | None = None,
    ) -> list[float]:
        """Explores and observes, and returns the return of each episode that ended.

        What was learned stays however it ends, Ctrl-C included.

        Args:
            env: A Gymnasium environment with `Discrete` actions. Each episode is reset with a seed
                that follows from the agent's. `info["action_mask"]` gives the legal actions, and
                `info["opponent_next"]` says that the other player moves next. What it raises comes
                through.
            steps: How many to make.
            callback: Called after each episode, after each 1,000 steps of one, and after the last
                step. It ends the learning by returning True, and what it raises comes through. It
                may use the agent.
            timeout: After these seconds the learning ends with `TimedOutError`.
            cancel: Ends it with `CancelledError`.
        """
        if callback is not None and not callable(callback):
            raise InvalidArgumentError(f"the callback must be a function, not {callback!r}")
        world = World(env, self._spaces)
        return self._native.learn(
            world.reset,
            world.step,
            count("steps", steps),
            None if callback is None else lambda *now: bool(callback(LearnProgress(*now))),
            seconds(timeout),
            canceller(cancel),
        )

    def snapshot(self) -> Model:
        """A new model from a batch of observations to their Q-values as they are now."""
        return Model(self._native.snapshot())

    def export(self, path: Path) -> None:
        """Writes a snapshot as ONNX."""
        self._native.export(file_path("path", path))

    def save(self, path: Path, *, replay: bool = False) -> None:
        """Writes all of the agent to one file, for `load`.

        With its `replay`, the loaded agent goes on as this one would, bit for bit.
        """
        self._native.save(file_path("path", path), bool(replay))

    def close(self) -> None:
        """Cancels the calls in other threads, waits for them, and frees the agent."""
        self._native.close()

    def __enter__(self: AnyAgent) -> AnyAgent:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return (
            f"<twite.{type(self).__name__}: {list(self._spaces.shape)} -> {self.actions} actions>"
        )


def _given(convert: Callable[[str, Any], object], **options: object) -> dict[str, Any]:
    return {name: convert(name, value) for name, value in options.items() if value is not None}


def _flag(what: str, value: object) -> bool:
    if isinstance(value, bool | np.bool_):
        return bool(value)
    raise InvalidArgumentError(f"{what} must be True or False, not {value!r}")


def _sizes(what: str, value: object) -> list[int]:
    if isinstance(value, Iterable):
        return [count(f"each size in {what}", size) for size in value]
    return [count(what, value)]


class TabularAgent(Agent):
    """Keeps a row of Q-values for each different observation. It suits small, discrete worlds.

    Args:
        observation_size: How many numbers an observation has: 1 for a `Discrete` one.
        actions: How many there are.
        seed: For exploration and the episodes' seeds.
        discount: What a reward is worth for each step that it is further away (0.99).
        learning_rate: That of an entry's first update (1).
        decay_updates: After this many updates of an entry its rate is half, after twice as many a
            third, and so on down to a twentieth (20). 0 keeps it as it is.
        exploration_start: The chance of a random action at first (1).
        exploration_end: And from `exploration_steps` on (0.1).
        exploration_steps: Over how many it changes (100,000).
    """

    def __init__(
        self,
        observation_size: int,
        actions: int,
        *,
        seed: int = 0,
        discount: float | None = None,
        learning_rate: float | None = None,
        decay_updates: int | None = None,
        exploration_start: float | None = None,
        exploration_end: float | None = None,
        exploration_steps: int | None = None,
    ) -> None:
        options = {
            "seed": count("the seed", seed, 2**64),
            **_given(count, decay_updates=decay_updates, exploration_steps=exploration_steps),
            **_given(
                real,
                discount=discount,
                learning_rate=learning_rate,
                exploration_start=exploration_start,
                exploration_end=exploration_end,
            ),
        }
        size = count("observation_size", observation_size)
        super().__init__(_native.Agent.create(True, size, count("actions", actions), options))


class DqnAgent(Agent):
    """Learns Q-values with a network: its own, or a copy of `model`.

    Args:
        observation_size: How many numbers an observation has, or `n` for a `Discrete(n)` one.
        actions: How many there are.
        model: Takes `[batch, ...]` and gives `[batch, actions]`. With it, the sizes are not needed.
        seed: For the first weights, exploration, the replay and the episodes' seeds.
        discount: What a reward is worth for each step that it is further away (0.99).
        learning_rate: Adam's, at first (0.003).
        decay_updates: After this many updates the rate is half, after twice as many a third, and
            so on down to a twentieth (5,000). 0 keeps it as it is.
        exploration_start: The chance of a random action at first (1).
        exploration_end: And from `exploration_steps` on (0.05).
        exploration_steps: Over how many it changes (10,000).
        hidden: The sizes of its own network's layers (64, 64).
        layer_norm: Whether each of those is normalized (True).
        dueling: Whether its own network ends in a value and advantages (True).
        double_q: Whether the latest weights choose the action that the target values (True).
        n_steps: The most rewards that a target sums (5).
        replay_capacity: How many observations the replay keeps (100,000).
        batch_size: How many steps an update learns from (64).
        prioritized: Whether steps with larger errors are drawn more often (False).
        priority_exponent: How much more often (0.6).
        importance_exponent: How much of that bias the loss takes out again (0.5).
        warmup_steps: How many steps the replay gets before the first update (1,000).
        update_every: The steps from one round of updates to the next (4).
        update_count: The updates in a round (1).
        target_rate: The share of its gap that the target network closes after each update (0.1).
        target_every: In the place of that, the target is made a copy every so many steps.
        averaged_updates: Over about how many the weights that `act` uses are averaged (500). 0
            means the latest weights.
        huber_delta: If above 0, the loss is Huber's, and not half the squared error (0).
        clip_norm: The gradient's largest norm (10). 0 means no limit.
        threads: 0 means one for each big core (1).
    """

    def __init__(
        self,
        observation_size: int | None = None,
        actions: int | None = None,
        *,
        model: Model | None = None,
        seed: int = 0,
        discount: float | None = None,
        learning_rate: float | None = None,
        decay_updates: int | None = None,
        exploration_start: float | None = None,
        exploration_end: float | None = None,
        exploration_steps: int | None = None,
        hidden: Iterable[int] | None = None,
        layer_norm: bool | None = None,
        dueling: bool | None = None,
        double_q: bool | None = None,
        n_steps: int | None = None,
        replay_capacity: int | None = None,
        batch_size: int | None = None,
        prioritized: bool | None = None,
        priority_exponent: float | None = None,
        importance_exponent: float | None = None,
        warmup_steps: int | None = None,
        update_every: int | None = None,
        update_count: int | None = None,
        target_rate: float | None = None,
        target_every: int | None = None,
        averaged_updates: int | None = None,
        huber_delta: float | None = None,
        clip_norm: float | None = None,
        threads: int | None = None,
    ) -> None:
        options = {
            "seed": count("the seed", seed, 2**64),
            **_given(_sizes, hidden=hidden),
            **_given(
                _flag,
                layer_norm=layer_norm,
                dueling=dueling,
                double_q=double_q,
                prioritized=prioritized,
            ),
            **_given(
                count,
                decay_updates=decay_updates,
                exploration_steps=exploration_steps,
                n_steps=n_steps,
                replay_capacity=replay_capacity,
                batch_size=batch_size,
                warmup_steps=warmup_steps,
                update_every=update_every,
                update_count=update_count,
                target_every=target_every,
                averaged_updates=averaged_updates,
                threads=threads,
            ),
            **_given(
                real,
                discount=discount,
                learning_rate=learning_rate,
                exploration_start=exploration_start,
                exploration_end=exploration_end,
                priority_exponent=priority_exponent,
                importance_exponent=importance_exponent,
                target_rate=target_rate,
                huber_delta=huber_delta,
                clip_norm=clip_norm,
            ),
        }
        if isinstance(observation_size, Model):
            raise InvalidArgumentError("give the model by name: DqnAgent(model=model)")
        sizes = _given(count, observation_size=observation_size, actions=actions)
        if model is None:
            if len(sizes) < 2:
                raise InvalidArgumentError(
                    "an agent needs observation_size and actions, or a model"
                )
            size, choices = sizes.values()
            super().__init__(_native.Agent.create(False, size, choices, options))
            return
        if not isinstance(model, Model):
            raise InvalidArgumentError(f"the model must come from twite.load, not be {model!r:.80}")
        super().__init__(_native.Agent.from_model(model._native, options))
        for name, size in sizes.items():
            if size != getattr(self, name):
                raise InvalidArgumentError(
                    f"{name} is {size}, but the model's is {getattr(self, name)}"
                )
