"""The environment to train on, and how its observations and rewards are preprocessed."""

import copy
from collections.abc import Callable, Iterator
from typing import Any

from coach.parameters.base import Parameters
from coach.parameters.kinds import Count, EnvInstance, NameOrClass, Natural, Positive, Wrapper

NO_SIMULATOR = "none"
"""The `env.type`, in lower case, and the summary's `simulator` of a run without an environment."""


class EnvironmentParameters(Parameters):
    """The environment and its preprocessing.

    Frames are skipped, cropped, resized, made grey and stacked, in that order.
    """

    type: NameOrClass = "Doom"
    """The simulator: a registered name in any case, or a `Simulator` or `gymnasium.Env` class."""
    level: str | Callable[..., Any] | EnvInstance = "basic"
    """The task. For `'Gym'` it is a gymnasium id, `module:Class`, `file.py:Class`, an environment
    or `VectorEnv`, or a callable that returns one. A PettingZoo game is given in the same ways. For
    other simulators it names a town, scenario or game."""
    arguments: dict[str, Any] = {}
    """Keyword arguments for the environment's constructor."""
    evaluation_arguments: dict[str, Any] = {}
    """Entries that replace those of `arguments` in evaluation, such as `{'split': 'test'}`."""
    wrappers: list[Wrapper] = []
    """Wrappers for each environment, innermost first. They come before Coach's preprocessing. Each
    is a callable from an environment to an environment, or its import path. For one with
    arguments, give a pair such as `(TimeLimit, {'max_episode_steps': 100})`, or a `partial`."""
    envs_per_worker: Count = 1
    """The number of environments in each worker."""
    max_agents: Count = 16
    """For a PettingZoo game without `possible_agents`: the most agents that it has in one step."""
    use_native_batch: bool = True
    """Use the simulator's own vectorised form where it has one (Procgen, CartPole). Procgen's
    cannot repeat an episode, so its runs resume exactly only with `False`."""
    observation_stack_size: Count = 4
    """The number of recent observations that are stacked on the last axis, oldest first. After a
    reset, the first observation fills the stack."""
    frame_skip: Count = 4
    """Repeat each action for this many frames. They count as one step, and their rewards add up."""
    desired_observation_width: Count | None = 76
    """Resize images to this width in pixels. `None` here or in the height keeps their size."""
    desired_observation_height: Count | None = 60
    """Resize images to this height in pixels."""
    grayscale: bool = True
    """Convert RGB images to grey."""
    normalize_observation: bool = False
    """Standardise inputs other than pixels by their running mean and std, clipped to ±5."""
    crop_observation: bool = False
    """Keep rows 34 to 194 of an image, which is Atari's playing field."""
    random_initialization_steps: Natural = 0
    """After a reset, take a random number of no-op steps (action 0), up to this many."""
    reward_scaling: Positive = 1.0
    """The rewards that the agent learns from are **divided** by this. Reported returns stay raw."""
    reward_clipping_min: float | None = None
    """Clip those rewards from below, after the division."""
    reward_clipping_max: float | None = None
    """Clip those rewards from above, after the division."""
    human_control: bool = False
    """Play from the keyboard, as with `--play`."""

    def _mistakes(self) -> Iterator[str]:
        yield from super()._mistakes()
        low = self.reward_clipping_min
        high = self.reward_clipping_max
        if low is not None and high is not None and low > high:
            yield f"env.reward_clipping_min ({low}) is above env.reward_clipping_max ({high})."


def for_evaluation(env: EnvironmentParameters) -> EnvironmentParameters:
    """The parameters of the evaluation's environments: `env`, with its `evaluation_arguments`."""
    fields = vars(env)
    if not fields["evaluation_arguments"]:
        return env
    changed = copy.deepcopy(env)
    changed.arguments = fields["arguments"] | fields["evaluation_arguments"]
    return changed


class GymVectorObservation(EnvironmentParameters):
    """Any gymnasium environment, without preprocessing."""

    type = "Gym"
    frame_skip = 1
    observation_stack_size = 1
    desired_observation_width = None
    desired_observation_height = None
    grayscale = False


class NoEnvironment(GymVectorObservation):
    """No simulator: the spaces come from the dataset, and evaluations from held-out episodes."""

    type = "None"
    normalize_observation = True


def has_environment(env: EnvironmentParameters) -> bool:
    """Whether a preset has a simulator, and not only a dataset."""
    return not is_no_simulator(vars(env)["type"])


def is_no_simulator(env_type: object) -> bool:
    """Whether this value of `env.type` is `NoEnvironment`'s, in any letter case."""
    return str(env_type).lower() == NO_SIMULATOR
