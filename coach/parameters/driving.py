"""Parameters of driving, on a CARLA server or in the embedded town."""

from coach.parameters.environments import EnvironmentParameters
from coach.parameters.kinds import Count, Fraction, Positive


class Carla(EnvironmentParameters):
    """Driving from a front camera, at 10 steps a second. The levels are `town1` and `town2`."""

    type = "Carla"
    level = "town1"
    frame_skip = 1
    desired_observation_width = 180
    desired_observation_height = 128

    server_height: Count = 256
    """Height of the simulator's picture in pixels, before resizing."""
    server_width: Count = 360
    """Width of the same."""
    config: str = "environments/CarlaSettings.ini"
    """A CARLA server's settings file. The embedded town does not read it."""
    verbose: bool = True
    """Report what a CARLA server is doing. The embedded town has nothing to report."""
    stereo: bool = False
    """Add a stereo pair of cameras. Refused: the car has only its front colour camera."""
    semantic_segmentation: bool = False
    """Add a camera that sees class labels. Refused likewise."""
    depth: bool = False
    """Add a depth camera. Refused likewise."""
    episode_max_time: Positive = 100000
    """Length of an episode in simulated milliseconds. A step is 100."""
    continuous_to_bool_threshold: Fraction = 0.5
    """Without effect: no control is a switch."""
    allow_braking: bool = False
    """Let a negative throttle brake. Otherwise it only coasts."""
