"""The plain data that passes between environments and an agent.

Whatever an environment's spaces are, an agent sees named arrays and answers with one row of
numbers: an index for each discrete choice, then the continuous values, with their bounds at ±1.
"""

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from coach.compat import RENAMED_KEYS, keeps_released_names
from coach.errors import InputError

Array = NDArray[Any]
Arrays = dict[str, Array]

MASK = "action_mask"
"""The key of the legal choices, which travel beside the observation's parts."""
STATE = "recurrent_state"
"""The key of an LSTM's state, both as an input and, one step later, as an output."""
FIRST = "first"
"""The key of the flags that mark where the sequences in a batch start."""
TARGET_STATE = "target_state"
"""The key of a target network's own LSTM state."""
NOISE = "noise"
"""The key of the input that drives noisy layers and dropout. Without it, a network has neither."""
AUTOPILOT_ACTION = "autopilot_action"
"""The key of what the environment's autopilot would do. For DAgger, it joins each observation."""
NOISE_SCALES = "policy_and_noise_scales"
"""The key of the output that state-dependent exploration chooses by: the policy's parameters, and
after them the [F, D] std of each feature's share in the noise on each continuous value."""
MEASUREMENTS = "measurements"
"""The name of the input that holds the simulator's measurements."""
WHICH_AGENT = "which_agent"
"""The name of the input that says for which of a game's agents a shared policy acts."""
ACHIEVED_GOAL = "achieved_goal"
"""The name of the input that says where a goal environment is."""
DESIRED_GOAL = "desired_goal"
"""The name of the input that says where it should be."""
IS_SUCCESS = "is_success"
"""The key of the flag in its `info` that says whether it is there."""
LEVELS = "levels"
"""The key of the levels at which IQN's head gives quantiles. Without it, they are evenly spaced."""
FORBIDDEN = -1e9
"""The score of a masked option. Its probability is exactly 0 and, unlike with -inf, 0 log 0 = 0."""
SMALLEST_PICTURE = 36
"""The side that DQN's three convolutions need."""
SMALLEST_GRID = 5
"""Below this side, a convolution would leave fewer features than the board has cells."""


def input_key(name: str) -> str:
    """The key of an observation's part. The prefix keeps users' names apart from Coach's."""
    return f"observation/{name}"


CENTRAL_INPUT = "game/state"
"""The name of the input that a central critic or a mixer reads: the state of a whole game."""
CENTRAL_STATE = input_key(CENTRAL_INPUT)
"""Its key. It joins each observation in training, and the network that acts never gets it."""


def is_network_input(key: str) -> bool:
    """Whether a batch's entry is something that networks read."""
    others = MASK, STATE, TARGET_STATE, FIRST, NOISE, LEVELS
    return key.startswith("observation/") or key in others


class TensorDict(dict[str, Any]):
    """A dict of arrays or tensors, whose subclasses give names and shapes to its entries.

    `|` and `copy` keep the subclass, so `batch | {"reward": ...}` is still a batch.
    """

    def __or__(self, other: dict[str, Any]) -> Self:  # type: ignore[override]
        return type(self)({**self, **other})

    def copy(self) -> Self:
        return type(self)(self)

    def __missing__(self, key: str) -> Any:
        if RENAMED_KEYS.get(key) in self:
            return self[RENAMED_KEYS[key]]
        raise KeyError(f"{type(self).__name__} has no {key!r}, only {', '.join(sorted(self))}")


def select(arrays: Arrays, rows: Array | slice) -> Arrays:
    """The same rows of each array."""
    return {key: array[rows] for key, array in arrays.items()}


class InputKind(Enum):
    PICTURE = auto()
    GRID = auto()
    """A small board of integers or flags, or a tiny picture."""
    VECTOR = auto()
    """Anything else, such as a table of floats. It is flattened."""


@dataclass(frozen=True)
class Input:
    """One part of the observation after preprocessing: a vector, or a grid with channels last."""

    shape: tuple[int, ...]
    dtype: Literal["uint8", "float32"]
    """uint8 means pixels, from 0 to 255."""
    stack: int = 1
    """How many frames lie side by side on the last axis, oldest first."""
    content: Literal["numbers", "integers", "picture"] = field(default="numbers", compare=False)
    """What a float32 grid holds. A table of `'numbers'` gets no convolutions by default."""
    options: int = field(default=0, compare=False)
    """If the part is Discrete, and so each frame is one-hot, the number of its values."""

    @property
    def kind(self) -> InputKind:
        """Whether it is a picture, a small grid, or numbers without a layout."""
        if len(self.shape) != 3:
            return InputKind.VECTOR
        shorter, longer = sorted(self.shape[:2])
        if self.dtype != "uint8" and self.content == "numbers":
            return InputKind.VECTOR
        if shorter >= SMALLEST_PICTURE:
            return InputKind.PICTURE
        if shorter >= SMALLEST_GRID and longer < SMALLEST_PICTURE:
            return InputKind.GRID
        return InputKind.VECTOR


@keeps_released_names
@dataclass(frozen=True)
class EnvironmentSpec:
    """All that an agent knows of its environment."""

    inputs: dict[str, Input]
    """The parts of the observation, by name."""
    discrete_sizes: tuple[int, ...]
    """The number of options in each discrete part of an action."""
    is_bounded: tuple[bool, ...]
    """For each continuous part of an action, whether it has both bounds."""
    masked: bool = False
    """Whether observations come with an action mask."""
    half_ranges: tuple[float, ...] = ()
    """For each continuous part, what 1 is in the environment's own units."""
    info_keys: tuple[str, ...] = ()
    """The keys of `Steps.info`: in training `agent.info_keys`, and otherwise none."""
    has_beta_policy: bool = False
    """Whether a policy's bounded values have a Beta distribution. An agent sets it in its copy."""
    has_autopilot_labels: bool = False
    """Whether the workers put an `AUTOPILOT_ACTION` beside each observation."""
    can_wait: bool = True
    """Whether an environment can be made to wait for an update. A seat in a game cannot, and the
    answer to its action may come only many steps later."""
    central_state_size: int = 0
    """The width of `CENTRAL_STATE`, for an agent that trains on a game's state. Otherwise 0."""
    team_size: int = 0
    """For such an agent, the number of seats that it plays in each game."""

    @property
    def action_size(self) -> int:
        """The numbers in one action: an index for each discrete part, then the values."""
        return len(self.discrete_sizes) + len(self.is_bounded)

    @property
    def observation_bytes(self) -> int:
        """The size of one observation, with its mask."""
        return sum(array.nbytes for array in self.blank_observations(1).values())

    @property
    def frame_bytes(self) -> int:
        """The same for only the newest frame of each stack, and without the mask."""
        blank = self.blank_observations(1)
        return sum(
            blank[input_key(name)].nbytes // part.stack for name, part in self.inputs.items()
        )

    def discrete_input(self, name: str, who: str) -> Input:
        """The Discrete input of this name. If there is none, the error blames the field `who`."""
        names = [each for each, part in self.inputs.items() if part.options]
        if name not in names:
            raise InputError(
                f"{who} is {name!r}, but must name a Discrete part of the observation. This "
                f"environment has {', '.join(map(repr, names)) or 'none'}."
            )
        return self.inputs[name]

    def blank_observations(self, count: int) -> Arrays:
        """`count` observations of zeros, with every action legal."""
        blank = {
            input_key(name): np.zeros((count, *part.shape), part.dtype)
            for name, part in self.inputs.items()
        }
        return blank | (
            {MASK: np.ones((count, sum(self.discrete_sizes)), bool)} if self.masked else {}
        )


@dataclass(frozen=True)
class Steps:
    """What followed one action in each of some environments."""

    envs: Array
    """[B] which environments, in rising order."""
    observations: Arrays
    """What each action led to. Where an episode ended, this is its true last observation."""
    rewards: Array
    """[B] raw rewards."""
    terminated: Array
    """[B] nothing follows, for learning: a terminal state or a lost life, never a time limit."""
    done: Array
    """[B] the episode is over, and the environment has begun another."""
    info: Arrays = field(default_factory=dict)
    """[B] float32 for each name in `agent.info_keys`: that entry of the step's `info`.

    A flag is 0 or 1. With frame skip an entry is summed over the frames, as the reward is."""
    episode_infos: dict[int, dict[str, float]] = field(default_factory=dict)
    """By environment, where an episode ended: the numbers and flags in its last step's `info`.

    An environment whose `info` held none has no entry."""


@dataclass(frozen=True)
class Demonstration:
    """One recorded episode of T steps, as an agent sees it."""

    frames: Arrays
    """[T + 1, ...] each input's newest frame alone, and the mask if the problem has one."""
    actions: Array
    """[T, action_size] what the demonstrator would do."""
    driven: Array
    """[T, action_size] what was done. It differs where the recording disturbed the demonstrator."""
    rewards: Array
    """[T] raw rewards."""
    terminated: Array
    """[T] as in `Steps`."""
    probabilities: Array | None = None
    """[T] the probability, or the density, with which `driven` was chosen, if that was logged."""
