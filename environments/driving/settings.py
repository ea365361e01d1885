"""The fields of `Carla` that shape the task."""

import math
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any, Self

from coach.errors import InputError, did_you_mean
from coach.parameters import Carla, EnvironmentParameters

from .task import STEP_MILLISECONDS


@dataclass(frozen=True)
class Settings:
    """A checked copy of the fields that take effect. `Carla` documents them."""

    level: str
    server_height: int
    server_width: int
    episode_max_time: float
    allow_braking: bool
    stereo: bool
    depth: bool
    semantic_segmentation: bool

    @classmethod
    def read(cls, parameters: EnvironmentParameters | None = None, **overrides: Any) -> Self:
        """Each field from `overrides`, or else from `parameters`, or else `Carla`'s default."""
        if parameters is None:
            parameters = Carla()
        if not isinstance(parameters, Carla):
            raise InputError(
                f"Driving needs Carla parameters, not {type(parameters).__name__}. "
                "Build the preset with Carla as its environment."
            )
        values = {field.name: getattr(parameters, field.name) for field in fields(cls)}
        for name in overrides:
            if name not in values:
                raise InputError(
                    f"Driving has no setting {name!r}.{did_you_mean(name, values)} "
                    f"The settings are {', '.join(values)}."
                )
        return cls(**values | overrides)

    def __post_init__(self) -> None:
        if not isinstance(self.level, str):
            raise InputError(f"env.level must be the name of a town, not {self.level!r}.")
        for name in ("server_height", "server_width"):
            pixels = getattr(self, name)
            if not isinstance(pixels, Integral) or int(pixels) < 2:
                raise InputError(f"env.{name} must be 2 or more whole pixels, not {pixels!r}.")
        time: object = self.episode_max_time
        if not isinstance(time, Real) or not 0 < float(time) < math.inf:
            raise InputError(f"env.episode_max_time must be milliseconds above 0, not {time!r}.")
        for name in ("stereo", "depth", "semantic_segmentation"):
            if getattr(self, name):
                raise InputError(
                    f"env.{name} is not available: the car has only its front colour camera. "
                    "Set it to False."
                )

    @property
    def episode_steps(self) -> int:
        return math.ceil(self.episode_max_time / STEP_MILLISECONDS)
