"""Detecting a car that drives in circles."""

import numpy as np

LENGTH = 150
"""Marks remembered, a metre or more apart: longer than a loop in a junction, not round a block."""
RECENT = 8
"""The newest marks, which are near the car merely because it has just left them."""
WIDTH = 2.5
"""Metres from a mark within which the car is on its trail. The oncoming lane is further."""


class Trail:
    """The car's recent positions, as marks about a metre apart.

    A junction has lanes in every direction, so a car that circled there would always be following
    one, and alignment alone would pay it.
    """

    def __init__(self) -> None:
        self._marks = np.full(LENGTH, complex(np.inf))  # newest first

    def visit(self, position: complex) -> bool:
        """Extend the trail to `position`, and say whether the car has been there before."""
        distances = np.abs(self._marks - position)
        if distances[0] >= 1:
            self._marks[1:] = self._marks[:-1]
            self._marks[0] = position
        return bool(distances[RECENT:].min() < WIDTH)
