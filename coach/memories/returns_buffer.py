"""A replay that also stores each step's Monte Carlo return, for MMC, PAL and NEC."""

from collections.abc import Callable, Iterator

import numpy as np

from coach.env_spec import Array, Arrays
from coach.memories.base import MemoryContext
from coach.memories.replay_buffer import ReplayBuffer
from coach.memories.replay_storage import ReplayStorage
from coach.memories.sequences import ReplaySample


class ReturnsBuffer(ReplayBuffer):
    """Holds each episode back until it ends, and then stores its returns over `agent.n_step` steps.

    Args:
        network: gives the [B, A] action values `'q'` for some inputs. The best of the last
            observation's finishes the returns of an episode that hit a time limit.
        on_episode: is given the ids of each finished episode's steps, and their returns.
    """

    holds_back_episodes = True
    records_outputs = True

    def __init__(
        self,
        context: MemoryContext,
        horizon: int,
        network: Callable[[Arrays], Arrays],
        on_episode: Callable[[Array, Array], None] | None = None,
    ) -> None:
        super().__init__(context, horizon=horizon)
        agent = context.preset.agent
        self._network = network
        self._on_episode = on_episode
        self._n_step = agent.n_step
        if agent.n_step > 0 and agent.bootstrap_total_return_from_old_policy:
            self.recorded.append("best_q")
        elif agent.n_step > 0:
            context.notify(
                f"The stored returns end after {agent.n_step} rewards. To finish them with a "
                "value, set agent.bootstrap_total_return_from_old_policy."
            )

    def begin(self, envs: Array, decision: Arrays) -> None:
        super().begin(envs, decision | {"best_q": decision["q"].max(axis=1)})

    def take(self) -> Iterator[ReplaySample]:
        storage = self.storage
        while storage.finished:
            ids = storage.finished.pop(0)
            held = ids[ids >= storage.ring.oldest]
            held = held[storage.is_intact(held)]
            if len(held) > 1:
                self._store_returns(held)
                storage.release(ids, since=held[0])
        return super().take()

    def _store_returns(self, ids: Array) -> None:
        """`ids` ends with the row of the episode's last observation."""
        ring, scaler = self.storage.ring, self.context.rewards
        rewards = scaler.standardized(ring.read("reward", ids[:-1]))
        discounts = ring.read("discount", ids[:-1])
        values = ring.read("best_q", ids) if "best_q" in ring else np.zeros(len(ids))
        is_from_dataset = np.isnan(values[0])  # where nobody recorded values
        steps = len(ids) if self._n_step < 0 or is_from_dataset else self._n_step
        values[-1] = 0
        if discounts[-1]:
            values[-1] = self._network(self.storage.inputs(ids[-1:]))["q"].max()
        returns = n_step_returns(rewards, discounts, values, steps)
        ring.write(ids[:-1], {"return": returns * scaler.std})  # unstandardised, as rewards are
        if self._on_episode:
            self._on_episode(ids[:-1], returns)

    def read(self, storage: ReplayStorage, starts: Array) -> ReplaySample:
        sample = super().read(storage, starts)
        sample.steps["return"] = storage.ring.read("return", sample.ids) / self.context.rewards.std
        return sample


def n_step_returns(rewards: Array, discounts: Array, values: Array, steps: int) -> Array:
    """For each of an episode's T steps: the discounted next `steps` rewards, and then a value.

    `values` is [T + 1]. The last one finishes every return that reaches the episode's end.
    """
    if steps >= len(rewards):
        returns = values.astype(np.float64)
        for time in reversed(range(len(rewards))):
            returns[time] = rewards[time] + discounts[time] * returns[time + 1]
        return returns[:-1].astype(np.float32)
    returns = values.astype(np.float32)
    for _ in range(steps):
        returns[:-1] = rewards + discounts * returns[1:]
    return returns[:-1]
