"""Parameters of driving, on a CARLA server or in the embedded town."""

from typing import Annotated, TypeAlias

from coach.parameters.environments import EnvironmentParameters
from coach.parameters.kinds import Count, Fraction, Natural, NonNegative, OneOf, Positive

TASKS = ("lane", "routes")
ROUTE_KINDS = ("straight", "one_turn", "navigation")
RULES = ("training", "corl2017", "nocrash", "leaderboard1", "leaderboard2")
DENSITIES = ("empty", "regular", "dense")
INPUTS = ("camera", "birdview", "speed", "command")

Density: TypeAlias = Annotated[str, OneOf(*DENSITIES)]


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

    task: Annotated[str, OneOf(*TASKS)] = "lane"
    """`'lane'` is to keep driving, with no goal. `'routes'` is to follow commands to a goal,
    through traffic lights and traffic."""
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
    """Length of an episode in simulated milliseconds. A step is 100. With routes, the `rules`
    limit the time, and this is a further limit only if you change it."""
    continuous_to_bool_threshold: Fraction = 0.5
    """No effect: all controls are continuous."""
    allow_braking: bool = False
    """Let a negative throttle brake. Otherwise it only coasts. With routes it always brakes."""

    inputs: list[Annotated[str, OneOf(*INPUTS)]] = ["camera", "speed", "command"]
    """With routes: what the agent observes, of `'camera'` (all cameras), `'birdview'`, `'speed'`
    and `'command'`."""
    route: Annotated[str, OneOf(*ROUTE_KINDS)] = "navigation"
    """With routes: the kind that each episode draws: `'straight'`, `'one_turn'` or
    `'navigation'`."""
    rules: Annotated[str, OneOf(*RULES)] = "training"
    """With routes: what ends an episode. `'training'` ends it at the first collision or red light.
    The benchmarks' are `'corl2017'`, `'nocrash'`, `'leaderboard1'` and `'leaderboard2'`."""
    traffic: Density | list[Density] | None = None
    """With routes: `'empty'`, `'regular'` or `'dense'`, or a list from which each episode draws.
    By default, the settings file's numbers of cars and pedestrians."""
    levels: list[str] = []
    """With routes: the levels from which each episode draws, in place of `level`."""
    weathers: list[str] = []
    """With routes: the weathers from which each episode draws, by CARLA's names, such as
    `'WetNoon'`. By default, the settings file's."""
    birdview_pixels: Count = 64
    """With routes: the side of the square input `birdview`, in pixels."""
    birdview_metres: Positive = 32
    """With routes: the side of the ground that it shows."""
    danger_cost: NonNegative = 0
    """With routes: what a step's reward loses for each m/s by which the car is too fast to stop
    for a light, or for someone in its way."""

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
