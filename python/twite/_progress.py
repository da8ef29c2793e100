"""Plain values that say how training goes."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Evaluation:
    """How a model does on a set of examples."""

    loss: float
    accuracy: float | None
    """The share of right answers. None unless the loss is a cross-entropy."""


@dataclass(frozen=True)
class Epoch:
    """One finished epoch, in the history that `Trainer.fit` returns."""

    epoch: int
    """Counts from 1, over the trainer's life."""
    loss: float
    """The mean over its batches."""
    learning_rate: float
    validation: Evaluation | None


@dataclass(frozen=True)
class FitProgress:
    """What the callback of `Trainer.fit` hears after each batch."""

    epoch: int
    """Counts from 1, over the trainer's life."""
    batch: int
    """How many of this epoch's batches are done."""
    batches: int
    steps: int
    """Over the trainer's life."""
    loss: float
    """The latest batch's."""
    mean_loss: float
    """Over this epoch so far."""
    learning_rate: float
    validation: Evaluation | None = None
    """At the end of an epoch, if `fit` has examples for it."""

    @property
    def ends_epoch(self) -> bool:
        """Whether this was the epoch's last batch."""
        return self.batch == self.batches


@dataclass(frozen=True)
class LearnProgress:
    """How far a call of `Agent.learn` has come."""

    steps: int
    """How many of this call's steps are done."""
    episodes: int
    """How many have ended, over the agent's life."""
    episode_steps: int
    """The length of the latest episode, so far."""
    episode_return: float
    """The sum of its rewards, for whoever moved first."""
    ends_episode: bool
    exploration: float
    """The chance of a random action."""
    loss: float
    """The latest update's, or NaN before the first."""
