"""What every memory does: it collects an agent's experience, and says when to learn from what."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from coach.env_spec import Array, Arrays, Demonstration, EnvironmentSpec, Steps
from coach.errors import InputError
from coach.memories.batches import INFO
from coach.memories.rewards import RewardScaler
from coach.parameters import Preset
from coach.state import Stateful

GoalFunction = Callable[[Array, Array, Arrays], tuple[Array, Array]]
"""From [N] achieved goals, desired goals and entries of `info`, to raw rewards and terminations."""


@dataclass(frozen=True)
class MemoryContext:
    """What a memory may know and ask of its agent. `Agent.make_memory` is given one."""

    preset: Preset
    env_spec: EnvironmentSpec
    envs: int
    """The number of environments."""
    random: np.random.Generator
    """The agent's own, which a checkpoint saves."""
    rewards: RewardScaler
    state_size: int
    """The width of the network's recurrent state, or 0."""
    is_on_gpu: bool
    normalizes: bool
    """Whether any network keeps statistics of the observations."""
    update_normalizers: Callable[[Arrays], None]
    """Adds observations to the statistics of `env.normalize_observation`."""
    unroll: Callable[[Arrays], Arrays]
    """From sequences of inputs to the recurrent states before each of their steps."""
    annealed: Callable[[float, float | None], float]
    """The current value of a linear schedule, from its start and its end."""
    notify: Callable[[str], None]
    """Tells the user something."""


class BufferSizes(NamedTuple):
    """The memory that an agent's experience takes, for `coach doctor`. 0 where it has none."""

    rollout_bytes: int = 0
    replay_row_bytes: int = 0
    max_replay_rows: int = 0
    """How many transitions fit into the replay's share of the memory."""


class Memory(Stateful, ABC):
    """Collects an agent's experience, and hands it back when it is time to learn.

    A step arrives in two halves, `begin` and then `complete`, since environments may step at
    different rates. What `take` hands back is a `Rollout` or a `ReplaySample`.
    """

    is_online = True
    """Whether the agent collects experience at all."""
    is_on_policy = False
    is_prioritized = False
    allows_async_training = False
    """Whether `agent.async_training` can apply."""
    ignores_worker_order = False
    """Whether it learns the same, whichever workers the agent acts for first."""
    heatup_steps = 0
    """The steps with random actions before the agent's own."""
    records_outputs = False
    """Whether it stores what the network gives, even during the heat-up."""
    usual_batch_size: int | None = None
    """The size of most minibatches, if there is such a size."""

    def __init__(self, context: MemoryContext) -> None:
        self.context = context

    def acting_envs(self, idle: Array) -> Array:
        """Which of the environments that could act now should."""
        return idle

    @abstractmethod
    def begin(self, envs: Array, decision: Arrays) -> None:
        """Record the network's inputs and outputs in these environments, and the `'action'`."""

    @abstractmethod
    def complete(self, steps: Steps, next_inputs: Arrays) -> None:
        """Record the rewards of those actions, and the network's inputs that they led to."""

    @abstractmethod
    def truncate(self, envs: Array, inputs: Arrays | None) -> None:
        """End these episodes as a time limit does: at `inputs`, or with None where they acted."""

    @abstractmethod
    def take(self) -> Iterator[Any]:
        """Yield the experience to learn from now, if there is any."""

    @abstractmethod
    def minibatches(self, experience: Any) -> list[Array]:
        """For each update on this experience, its rows."""

    @abstractmethod
    def example(self, decision: Arrays, next_inputs: Arrays) -> Any:
        """Experience of this one step, for compiling. It also refuses a memory that cannot fit."""

    @abstractmethod
    def discard(self) -> None:
        """Drop what is waiting to be learned from, in a run that does not train."""

    def buffer_sizes(self) -> BufferSizes:
        """How much it will take. This allocates nothing."""
        return BufferSizes()

    def count_heatup(self, steps: int) -> None:
        """Take it that so many steps of the heat-up have passed, however many it was given."""

    def update_priorities(self, experience: Any, td_errors: Array) -> None:
        """Take note of each row's TD error, if `is_prioritized`."""

    def load_dataset(self, episodes: Sequence[Demonstration], chosen: Array) -> None:
        """Take in the `chosen` ones of some recorded episodes."""
        raise InputError("This agent has no replay for demonstrations to go into.")

    def relabel_with(self, function: GoalFunction) -> None:
        """Take the goal environment's own functions, for `agent.hindsight_goals`."""
        raise InputError("This agent has no ReplayBuffer for agent.hindsight_goals to relabel.")

    def _step_fields(self, steps: Steps, rewards: Array) -> Arrays:
        """The `'reward'`, the `'discount'` and the entries of `info`, as they are stored."""
        fields = {
            "reward": rewards.astype(np.float32),
            "discount": self.context.rewards.discounts(steps.terminated),
        }
        for name, values in steps.info.items():
            fields[INFO + name] = values
        return fields

    def _blank_step_fields(self) -> Arrays:
        keys = ["reward", "discount", *(INFO + key for key in self.context.preset.agent.info_keys)]
        return {key: np.zeros(1, np.float32) for key in keys}
