"""Discrete actions as one list of options, for agents that give each whole action a value."""

import math

import numpy as np

from coach.env_spec import Array, EnvironmentSpec
from coach.errors import InputError

MAX_OPTIONS = 4096


class JointActions:
    """Every way to make all of a problem's choices. With one choice, these are its options."""

    def __init__(self, env_spec: EnvironmentSpec) -> None:
        if env_spec.is_bounded:
            raise InputError(
                "This agent compares the values of all actions, so they must be discrete, and this "
                "environment has continuous ones. Use ClippedPPO; or with no discrete part, SAC."
            )
        self.count = math.prod(env_spec.discrete_sizes)
        if len(env_spec.discrete_sizes) > 1 and self.count > MAX_OPTIONS:
            raise InputError(
                f"This agent gives each whole action a value, and the action space has more than "
                f"{MAX_OPTIONS:,}. Use ClippedPPO, which makes each choice by itself."
            )
        places = np.indices(env_spec.discrete_sizes).reshape(len(env_spec.discrete_sizes), -1).T
        self.actions: Array = places.astype(np.float32)
        """[count, choices] each option as an action."""
        self.mask_columns: Array = places + np.cumsum((0, *env_spec.discrete_sizes[:-1]))
        """[count, choices] the flags of a mask that must all allow an option."""
        self.strides: Array = self.count // np.cumprod(env_spec.discrete_sizes)
        """[choices] an action times these, summed, is its option."""
