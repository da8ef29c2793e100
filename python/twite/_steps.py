"""What passes between an agent and its world, and its form for the native module."""

import contextlib
import math
from collections.abc import Callable, Mapping
from collections.abc import Set as AbstractSet
from dataclasses import dataclass
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._errors import InvalidArgumentError, InvalidInputError

Legal = ArrayLike | AbstractSet[int]

_FLOAT32 = np.dtype(np.float32)


@dataclass(frozen=True, eq=False, slots=True)
class Outcome:
    """What came of an action. The reward belongs to whoever made the move.

    `legal` says which actions may follow: a mask with a truth value for each action, or a `set` of
    actions. With `opponent_next`, it and the next observation are as the opponent sees them.
    """

    ending: Literal["running", "terminated", "truncated"]
    reward: float
    next_observation: ArrayLike | None = None
    legal: Legal | None = None
    opponent_next: bool = False

    @classmethod
    def running(
        cls,
        reward: float,
        next_observation: ArrayLike,
        legal: Legal | None = None,
        *,
        opponent_next: bool = False,
    ) -> "Outcome":
        """The episode goes on."""
        return cls("running", reward, next_observation, legal, opponent_next)

    @classmethod
    def terminated(cls, reward: float) -> "Outcome":
        """The episode is over, and nothing can follow."""
        return cls("terminated", reward)

    @classmethod
    def truncated(
        cls,
        reward: float,
        next_observation: ArrayLike,
        legal: Legal | None = None,
        *,
        opponent_next: bool = False,
    ) -> "Outcome":
        """The episode is cut short, as by a time limit. What would have followed still counts."""
        return cls("truncated", reward, next_observation, legal, opponent_next)


class Environment(Protocol):
    """The two methods of a Gymnasium environment that an agent calls."""

    def reset(self, *, seed: int | None = None) -> tuple[Any, Mapping[str, Any]]: ...

    def step(self, action: Any, /) -> tuple[Any, Any, bool, bool, Mapping[str, Any]]: ...


def _as_numbers(
    what: str, value: object, way_out: Callable[[object], str] = lambda _: ""
) -> NDArray[Any]:
    with contextlib.suppress(ValueError, TypeError):
        array = np.asarray(value)
        if array.dtype.kind in "biuf":
            return array
    raise InvalidInputError(
        f"{what} must be an array of numbers, not {value!r:.80}{way_out(value)}"
    )


def _way_to_observation(value: object) -> str:
    if isinstance(value, tuple) and len(value) == 2 and isinstance(value[1], Mapping):
        return "; reset() returns (observation, info), so pass its first part"
    if isinstance(value, Mapping | tuple):
        return "; gymnasium.wrappers.FlattenObservation makes one"
    return ""


def _as_reward(reward: object) -> float:
    if type(reward) is float:
        return reward
    array = _as_numbers("the reward", reward)
    if array.size != 1:
        raise InvalidInputError(f"the reward must be one number, but has the shape {array.shape}")
    return float(array.item())


def _without_ones(shape: tuple[int, ...]) -> list[int]:
    return [size for size in shape if size != 1]


class Spaces:
    """An agent's observations and actions. It leaves sizes and values for the library to check."""

    def __init__(self, shape: tuple[int, ...], actions: int) -> None:
        self.shape = shape
        self.size = math.prod(shape)
        self.actions = actions

    def observation(self, given: object) -> NDArray[np.float32]:
        if type(given) is np.ndarray and given.dtype is _FLOAT32 and given.shape == self.shape:
            return given if given.flags.carray else given.copy()
        array = _as_numbers("an observation", given, _way_to_observation)
        whole = array.dtype.kind in "iu"
        if whole and array.ndim == 0 and self.size > 1:
            return self._one_hot(int(array))
        got, wanted = _without_ones(array.shape), _without_ones(self.shape)
        if len(got) > 1 and len(wanted) > 1 and got != wanted:
            raise InvalidInputError(
                f"an observation has the shape {array.shape}, but the model takes {self.shape}"
            )
        with np.errstate(over="ignore"):
            floats = array.astype(np.float32, order="C")
        if whole and array.itemsize > 2 and (floats != array).any():
            raise InvalidInputError(
                "an observation has a whole number beyond 2^24, which float32 cannot tell from its"
                " neighbours; split it into smaller ones"
            )
        return floats

    def _one_hot(self, index: int) -> NDArray[np.float32]:
        if not 0 <= index < self.size:
            raise InvalidInputError(
                f"the discrete observation {index} is out of range: the agent takes 0 to"
                f" {self.size - 1}, or {self.size} numbers"
            )
        floats = np.zeros(self.size, np.float32)
        floats[index] = 1
        return floats

    def mask(self, legal: object) -> bytes | None:
        if legal is None:
            return None
        if isinstance(legal, AbstractSet):
            if not legal <= set(range(self.actions)):
                raise InvalidInputError(
                    f"the legal set {legal} is out of range: the agent's actions are 0 to"
                    f" {self.actions - 1}"
                )
            return bytes(action in legal for action in range(self.actions))
        array = _as_numbers("the legal mask", legal)
        mask = array.astype(np.bool_)
        if array.dtype.kind != "b" and (mask != array).any():
            raise InvalidInputError(
                f"the legal mask must hold 1 or 0 for each action, not {array.tolist()!r:.80};"
                " give the actions themselves as a set"
            )
        return mask.tobytes()

    def outcome(self, given: object) -> tuple[Any, ...]:
        """The reward, the next observation or None, truncation, the mask, and who moves next."""
        if not isinstance(given, Outcome):
            raise InvalidArgumentError(f"the outcome must be a twite.Outcome, not {given!r:.80}")
        if given.ending == "terminated":
            return _as_reward(given.reward), None
        if given.ending not in ("running", "truncated"):
            raise InvalidArgumentError(f"an outcome cannot have the ending {given.ending!r}")
        return (
            _as_reward(given.reward),
            self.observation(given.next_observation),
            given.ending == "truncated",
            self.mask(given.legal),
            bool(given.opponent_next),
        )


class World:
    """A Gymnasium environment, whose calls give the same fields as `Spaces.outcome`."""

    def __init__(self, environment: Environment, spaces: Spaces) -> None:
        if not all(callable(getattr(environment, name, None)) for name in ("reset", "step")):
            raise InvalidArgumentError(
                "an environment has reset() and step(), as gymnasium.make() gives it, but got"
                f" {environment!r:.80}"
            )
        if hasattr(environment, "single_action_space"):
            raise InvalidArgumentError("an agent learns in one environment, not a vector of them")
        actions = getattr(environment, "action_space", None)
        if actions is not None and (
            not hasattr(actions, "n")
            or getattr(actions, "shape", None)
            or (actions.n, getattr(actions, "start", 0)) != (spaces.actions, 0)
        ):
            raise InvalidArgumentError(
                f"the environment's actions are {actions}, but the agent's are"
                f" Discrete({spaces.actions})"
            )
        self._environment = environment
        self._spaces = spaces

    def reset(self, seed: int) -> tuple[Any, ...]:
        result = self._environment.reset(seed=seed)
        if not isinstance(result, tuple) or len(result) != 2 or not isinstance(result[1], Mapping):
            raise InvalidInputError(
                f"the environment's reset() must return (observation, info), not {result!r:.80}"
            )
        return self._going_on(0.0, result[0], False, result[1])

    def step(self, action: int) -> tuple[Any, ...]:
        result = self._environment.step(action)
        if not isinstance(result, tuple) or len(result) != 5 or not hasattr(result[4], "get"):
            raise InvalidInputError(
                "the environment's step() must return (observation, reward, terminated, truncated,"
                f" info), not {result!r:.80}"
            )
        observation, reward, terminated, truncated, info = result
        if terminated:
            return _as_reward(reward), None
        return self._going_on(_as_reward(reward), observation, bool(truncated), info)

    def _going_on(
        self, reward: float, observation: object, truncated: bool, info: Mapping[str, Any]
    ) -> tuple[Any, ...]:
        seen = self._spaces.observation(observation)
        if not info:
            return reward, seen, truncated, None, False
        mask = self._spaces.mask(info.get("action_mask"))
        return reward, seen, truncated, mask, bool(info.get("opponent_next"))
