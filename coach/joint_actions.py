"""An action space of several discrete parts as one list, for agents that value each action."""

import math

import numpy as np

from coach.env_spec import Array, EnvironmentSpec
from coach.errors import InputError

MAX_JOINT_ACTIONS = 4096


class JointActions:
    """Every combination of the discrete parts of an action, each with its index."""

    def __init__(self, env_spec: EnvironmentSpec) -> None:
        if env_spec.is_bounded:
            raise InputError(
                "This agent compares the values of all actions, so they must be discrete, and this "
                "environment has continuous ones. Use ClippedPPO; or with no discrete part, SAC."
            )
        self.count = math.prod(env_spec.discrete_sizes)
        if len(env_spec.discrete_sizes) > 1 and self.count > MAX_JOINT_ACTIONS:
            raise InputError(
                f"This agent gives each whole action a value, and the action space has more than "
                f"{MAX_JOINT_ACTIONS:,}. Use ClippedPPO, which makes each choice by itself."
            )
        places = np.indices(env_spec.discrete_sizes).reshape(len(env_spec.discrete_sizes), -1).T
        self.actions: Array = places.astype(np.float32)
        """[count, parts] each joint action as a row of indices."""
        self.mask_columns: Array = places + np.cumsum((0, *env_spec.discrete_sizes[:-1]))
        """[count, parts] the columns of a mask that must all allow a joint action."""
        self.strides: Array = self.count // np.cumprod(env_spec.discrete_sizes)
        """[parts] an action times these, summed, is its index."""
