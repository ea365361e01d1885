"""The presets of the quick tier that this suite trains to their thresholds."""

from coach.regression.selection import select

# Maze_RND and Reach_SAC_HER learn by the same parts, so these two only make an update.
_STEPPED = ("MountainCar_RND", "BitFlip_DQN_HER")

LEARNING = {name: test for name, test in select([], "quick").items() if name not in _STEPPED}
