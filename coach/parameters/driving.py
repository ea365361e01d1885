"""Parameters of driving, on a CARLA server or in the embedded town."""

from coach.parameters.environments import EnvironmentParameters
from coach.parameters.kinds import Count, Fraction, Natural, NonNegative, Positive


class Carla(EnvironmentParameters):
    """Driving from a front camera, at 10 steps a second.

    It runs on the CARLA servers in `servers`; without any, on servers that Coach starts from the
    folder `$CARLA_ROOT`; and without that, in the embedded town. The levels are `town1`, `town2`,
    the path of an OpenDRIVE file (`.xodr`), and on a server any other map that it has.
    """

    type = "Carla"
    level = "town1"
    frame_skip = 1
    desired_observation_width = 180
    desired_observation_height = 128

    server_height: Count = 256
    """The height of the camera's images in pixels, before resizing."""
    server_width: Count = 360
    """The width of the camera's images in pixels, before resizing."""
    config: str = "environments/CarlaSettings.ini"
    """The file that sets weather, traffic and cameras. If the default path does not exist, Coach
    uses its own file, which has no traffic. `''` gives 15 cars and 30 pedestrians."""
    verbose: bool = True
    """Say when a CARLA server is started and loads its map."""
    stereo: bool = False
    """Add the colour inputs `stereo_left` and `stereo_right`, half a metre apart."""
    semantic_segmentation: bool = False
    """Add the input `semantic_segmentation`: CARLA's class of each pixel, from 0 to 28."""
    depth: bool = False
    """Add the input `depth`: bytes on a logarithmic scale from 1 m to 1 km."""
    episode_max_time: Positive = 100000
    """Length of an episode in simulated milliseconds. A step is 100."""
    continuous_to_bool_threshold: Fraction = 0.5
    """No effect: all controls are continuous."""
    allow_braking: bool = False
    """Let a negative throttle brake. Otherwise it only coasts."""

    servers: list[str] = []
    """Running CARLA servers, as `'host:port'`, one for each environment."""
    server_gpus: list[Natural] = []
    """GPUs for the servers that Coach starts, assigned in turn. By default, those in
    `$CUDA_VISIBLE_DEVICES`, or else all that `nvidia-smi` lists."""
    server_gpu_memory_gb: NonNegative = 6
    """The free GPU memory that each of those servers needs. Coach checks it first; 0 is off."""
    server_arguments: list[str] = []
    """Further flags for `CarlaUE4.sh`."""
    server_start_timeout_sec: Positive = 240
    """Seconds to wait for a server that Coach starts."""
