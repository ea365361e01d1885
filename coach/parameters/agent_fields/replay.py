"""The fields of the replay buffer, of the datasets that fill it, and of target networks."""

from collections.abc import Iterator
from typing import Annotated

from coach.parameters.base import FieldGroup
from coach.parameters.kinds import Count, Fraction, Natural, OneOf, Range


class ReplayFields(FieldGroup):
    """The replay buffer."""

    num_episodes_in_experience_replay: Count = 200
    """The buffer's capacity in episodes."""
    num_transitions_in_experience_replay: Natural | None = None
    """The capacity in transitions, which replaces that in episodes; 0 is no limit. The last
    observation of each episode takes the room of one transition. A buffer never takes more than
    half of the memory."""
    prioritized_replay: bool = False
    """Sample transitions by the size of their last TD error (Schaul et al., 2016)."""
    priority_exponent: Fraction = 0.5
    """α: a transition's probability is proportional to its error to this power."""
    importance_exponent: Fraction = 0.4
    """β: the exponent of the importance weights that correct for those probabilities."""
    final_importance_exponent: Fraction | None = None
    """Move β linearly to this value over `schedule_steps`."""


class DatasetFields(FieldGroup):
    """Learning from recorded episodes."""

    load_memory_from_file_path: str | None = None
    """The folder of a dataset that fills the replay buffer before training."""
    collect_new_data: bool = True
    """`False` learns offline, from the dataset alone. The run's steps then count updates."""
    held_out_share: Annotated[float, Range(0, 0.9)] = 0.1
    """The share of the dataset's episodes that are kept out of training, to judge it by. It applies
    to the imitation and offline agents, and to any agent without an environment."""
    absolute_cloning_error: bool = False
    """Clone continuous actions by their absolute error, in place of the squared one."""
    balance_batches_by: str | None = None
    """The name of a Discrete part of the observation, such as a command. Each batch of `BC` and
    `DAgger` then has equally many steps of each of its values."""
    recording_steps: Count = 30_000
    """The steps of the autopilot to record, if the dataset is missing."""
    recording_noise: Annotated[str, OneOf("bursts", "triangles", "none")] = "bursts"
    """The [noise](datasets.md#recording) on the autopilot's actions in that recording."""

    def _mistakes(self) -> Iterator[str]:
        yield from super()._mistakes()
        if not self.collect_new_data and not self.load_memory_from_file_path:
            yield "Without play the agent needs a dataset: set agent.load_memory_from_file_path."


class TargetFields(FieldGroup):
    """Bootstrapped targets and the target network."""

    n_step: Annotated[int, Range(-1)] = -1
    """The number of rewards in a target before it bootstraps; -1 means 1. For `MMC`, `PAL` and
    `NEC` it is the length of the stored return, and -1 means the rest of the episode."""
    bootstrap_total_return_from_old_policy: bool = False
    """Bootstrap that stored return from the highest Q value recorded while acting."""
    num_steps_between_copying_online_weights_to_target: Count = 1000
    """Environment steps between two updates of the target network."""
    rate_for_copying_weights_to_target: Fraction = 1.0
    """τ of the Polyak update, target ← τ·online + (1−τ)·target. 1 is a hard copy."""
    monte_carlo_mixing_rate: Fraction = 0.1
    """The share of the Monte Carlo return in the targets of `MMC` and `PAL`."""
    targets_horizon: Annotated[str, OneOf("1-Step", "N-Step")] = "N-Step"
    """Whether `NStepQ` uses `'1-Step'` or `'N-Step'` targets."""

    def _mistakes(self) -> Iterator[str]:
        yield from super()._mistakes()
        if self.n_step == 0:
            yield "agent.n_step is 0, but must be -1, or 1 or more."
