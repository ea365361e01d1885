"""The packages that register well-known gymnasium ids, but only once they are imported."""

import importlib.util
import re
import sys
from contextlib import redirect_stdout
from dataclasses import dataclass

import gymnasium

from coach.errors import InputError
from coach.parameters.imports import import_object


@dataclass(frozen=True)
class EnvPackage:
    ids: str
    """A pattern for the start of its ids."""
    distribution: str
    """Its name for pip."""
    module: str
    register: str = ""
    """The import path of a function that must be called as well."""


_HIGHWAY = (
    "highway|merge|roundabout|parking|intersection|racetrack|two-way|u-turn|exit|lane-keeping"
)
_ROBOTICS = (
    "Fetch(Reach|Push|Slide|Pick)|Hand(Reach|Manip)|AdroitHand|(Ant|Point)Maze|FrankaKitchen"
)
KNOWN_PACKAGES = (
    EnvPackage(rf"({_HIGHWAY})(-[a-z-]+)?-v\d", "highway-env", "highway_env"),
    EnvPackage("MiniGrid-|BabyAI-", "minigrid", "minigrid"),
    EnvPackage("MinAtar/", "minatar", "minatar", "minatar.gym:register_envs"),
    EnvPackage("Foraging-", "lbforaging", "lbforaging"),
    EnvPackage("popgym-", "popgym", "popgym"),
    EnvPackage(_ROBOTICS, "gymnasium-robotics", "gymnasium_robotics"),
    EnvPackage("Panda(Reach|Push|Slide|Pick|Stack|Flip)", "panda-gym", "panda_gym"),
    EnvPackage(r"(stocks|forex)-v\d", "gym-anytrading", "gym_anytrading"),
)


def register_package_of(level: str) -> EnvPackage | None:
    """Import the known package that an unregistered id comes from, if any, and return it.

    Raises:
        InputError: if that package is not installed, or fails to load.
    """
    for package in KNOWN_PACKAGES:
        if not re.match(package.ids, level, re.IGNORECASE):
            continue
        if importlib.util.find_spec(package.module) is None:
            raise InputError(
                f"{level} is registered by `import {package.module}`, which is not installed. Run "
                f"`pip install {package.distribution}`. For an id of yours, write module:{level}."
            )
        with redirect_stdout(sys.stderr):  # pygame greets whoever imports it
            import_object(f"{package.module}:__name__")
            is_registered = any(re.match(package.ids, each) for each in gymnasium.registry)
            if package.register and not is_registered:
                import_object(package.register)()
        return package
    return None
