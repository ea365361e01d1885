"""What to train on, and how its observations and rewards are prepared."""

from collections.abc import Callable, Iterator
from typing import Any

from coach.parameters.base import Parameters
from coach.parameters.kinds import Count, NameOrClass, Natural, Positive


class EnvironmentParameters(Parameters):
    """Images are skipped, cropped, resized, made grey and stacked, in that order."""

    type: NameOrClass = "Doom"
    """The simulator: a registered name in any case, or a `Simulator` or `gymnasium.Env` class."""
    level: str | Callable[..., Any] = "basic"
    """For `'Gym'`: an id, `module:Class`, `file.py:Class`, or a callable that returns an
    environment. Otherwise the simulator's own name for a town, scenario or game."""
    arguments: dict[str, Any] = {}
    """Keyword arguments for the environment's constructor."""
    envs_per_worker: Count = 1
    """Environments that each worker steps."""
    use_native_batch: bool = True
    """Step them as one, where the simulator can (Procgen, CartPole). Procgen's batch cannot repeat
    an episode, so `False` is what lets its runs resume exactly."""
    observation_stack_size: Count = 4
    """Observations stacked on the last axis, oldest first. A reset repeats the first one."""
    frame_skip: Count = 4
    """Frames for which each action is held. Their rewards add up, and they count as one step."""
    desired_observation_width: Count | None = 76
    """Width of images in pixels. `None` here or in the height keeps their size."""
    desired_observation_height: Count | None = 60
    """Height of images in pixels."""
    grayscale: bool = True
    """Turn RGB images grey."""
    normalize_observation: bool = False
    """Standardise inputs other than pixels by their running mean and std, clipped to ±5."""
    crop_observation: bool = False
    """Keep rows 34 to 194 of an image, which is Atari's playing field."""
    random_initialization_steps: Natural = 0
    """After a reset, take up to this many steps of action 0."""
    reward_scaling: Positive = 1.0
    """The **divisor** of the rewards that the agent learns from. Reported returns stay raw."""
    reward_clipping_min: float | None = None
    """Lower bound on the rewards that the agent learns from, after the division."""
    reward_clipping_max: float | None = None
    """Upper bound on the same."""
    human_control: bool = False
    """Play from the keyboard, as with `--play`."""

    def _mistakes(self) -> Iterator[str]:
        low, high = self.reward_clipping_min, self.reward_clipping_max
        if low is not None and high is not None and low > high:
            yield f"env.reward_clipping_min ({low}) is above env.reward_clipping_max ({high})."


class GymVectorObservation(EnvironmentParameters):
    """Any gymnasium environment, with its observations as they come."""

    type = "Gym"
    frame_skip = 1
    observation_stack_size = 1
    desired_observation_width = None
    desired_observation_height = None
    grayscale = False
