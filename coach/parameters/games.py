"""Parameters of the game simulators."""

from coach.parameters.environments import EnvironmentParameters


class Atari(EnvironmentParameters):
    """Atari 2600 games, through ale-py."""

    type = "Gym"
    desired_observation_width = 84
    desired_observation_height = 84
    reward_clipping_min = -1.0
    reward_clipping_max = 1.0
    random_initialization_steps = 30


class Doom(EnvironmentParameters):
    """ViZDoom scenarios."""

    type = "Doom"
    observation_stack_size = 3
