"""Discrete actions as one list of options, for agents that give each whole action a value."""

import math

import numpy as np

from coach.errors import InputError
from coach.problem import Array, Problem

MAX_OPTIONS = 4096


class Options:
    """Every way to make all of a problem's choices. With one choice, these are its options."""

    def __init__(self, problem: Problem) -> None:
        if problem.bounded:
            raise InputError(
                "This agent compares the values of all actions, so they must be discrete, and this "
                "environment has continuous ones. Use ClippedPPO; or with no discrete part, SAC."
            )
        self.count = math.prod(problem.choices)
        if len(problem.choices) > 1 and self.count > MAX_OPTIONS:
            raise InputError(
                f"This agent gives each whole action a value, and the action space has more than "
                f"{MAX_OPTIONS:,}. Use ClippedPPO, which makes each choice by itself."
            )
        places = np.indices(problem.choices).reshape(len(problem.choices), -1).T
        self.actions: Array = places.astype(np.float32)
        """[count, choices] each option as an action."""
        self.mask_columns: Array = places + np.cumsum((0, *problem.choices[:-1]))
        """[count, choices] the flags of a mask that must all allow an option."""
        self.strides: Array = self.count // np.cumprod(problem.choices)
        """[choices] an action times these, summed, is its option."""
