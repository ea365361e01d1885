"""The fields of `Carla` that shape the task, joined with the settings file that they name."""

import cmath
import math
import os
import re
import sys
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any, Self

from coach.errors import InputError, did_you_mean
from coach.parameters import Carla, EnvironmentParameters
from coach.parameters.driving import TASKS

from .cameras import STEREO_BASELINE, CameraKind, CameraSpec
from .opendrive import is_opendrive
from .route_settings import ROUTE_FIELDS, RouteSettings, one_of
from .settings_file import MAX_PIXELS, Backend, SettingsFile, read_settings_file
from .task import FRONT_CAMERA, STEP_MILLISECONDS

FIELDS = (
    *("level", "config", "server_height", "server_width", "episode_max_time", "allow_braking"),
    *("stereo", "depth", "semantic_segmentation", "task"),
    *ROUTE_FIELDS,
)
"""Those that take effect in every backend."""


@dataclass(frozen=True)
class Settings:
    """All that defines the task, for any simulator."""

    level: str
    """`town1`, another map's name, or the path of an OpenDRIVE file."""
    episode_steps: int
    allow_braking: bool
    cameras: dict[str, CameraSpec]
    """By the name of their input, the front camera first. Empty if routes have no camera input."""
    config: SettingsFile
    routes: RouteSettings | None = None
    """None for the task `'lane'`."""

    @property
    def levels(self) -> list[str]:
        """Every level that an episode may draw."""
        return list(map(short_name, self.routes.levels)) if self.routes else [self.level]

    @classmethod
    def read(
        cls,
        parameters: EnvironmentParameters | None = None,
        backend: Backend = Backend.TOWN,
        /,
        **overrides: Any,
    ) -> Self:
        """Each field from `overrides`, or else from `parameters`, or else `Carla`'s default.

        Whatever in the settings file has no effect in `backend` is reported on standard error.
        """
        parameters = require_carla(parameters)
        for name in overrides:
            if name not in FIELDS:
                raise InputError(
                    f"Driving has no setting {name!r}.{did_you_mean(name, FIELDS)} "
                    f"The settings are {', '.join(FIELDS)}."
                )
        fields = _checked({name: getattr(parameters, name) for name in FIELDS} | overrides)
        config = read_settings_file(fields["config"], backend)
        front = config.cameras[FRONT_CAMERA]
        fields["level"] = short_name(fields["level"])
        level = _field_or_file(fields, "level", config.level and short_name(config.level), config)
        for side in ("height", "width"):
            front[side] = _field_or_file(fields, f"server_{side}", front.get(side), config)
        routes = _routes(fields, level, config)
        settings = cls(
            level=level,
            episode_steps=math.ceil(fields["episode_max_time"] / STEP_MILLISECONDS),
            allow_braking=bool(fields["allow_braking"] or routes),
            cameras=_cameras(fields, config),
            config=config,
            routes=routes,
        )
        if routes:
            settings = replace(settings, cameras=_route_cameras(settings.cameras, routes))
        _report_once(config.remarks, parameters)
        return settings


def require_carla(parameters: EnvironmentParameters | None) -> Carla:
    """Return `parameters`, or the defaults for None. Refuse those of another simulator."""
    if parameters is None:
        return Carla()
    if not isinstance(parameters, Carla):
        raise InputError(
            f"Driving needs Carla parameters, not {type(parameters).__name__}. "
            "Build the preset with Carla as its environment."
        )
    return parameters


def short_name(level: str) -> str:
    """`town1` for `Town01` and `/Game/Carla/Maps/Town01`. Other maps lose only their folder."""
    if is_opendrive(level):
        return level
    name = level.rpartition("/")[2]
    numbered = re.fullmatch(r"town0*(\d+)(hd)?", name, re.IGNORECASE)
    return f"town{numbered[1]}" if numbered else name


def _checked(fields: dict[str, Any]) -> dict[str, Any]:
    """Check the fields, which may be keywords of `gymnasium.make` that no preset validated."""
    for name, kind in (("level", "the name of a town or a file"), ("config", "a path")):
        if not isinstance(fields[name], str | os.PathLike):
            raise InputError(f"env.{name} must be {kind}, not {fields[name]!r}.")
        fields[name] = os.fspath(fields[name])
    for name in ("server_height", "server_width"):
        pixels = fields[name]
        if not isinstance(pixels, Integral) or not 2 <= int(pixels) <= MAX_PIXELS:
            raise InputError(f"env.{name} must be 2 to {MAX_PIXELS} whole pixels, not {pixels!r}.")
    time = fields["episode_max_time"]
    if not isinstance(time, Real) or not 0 < float(time) < math.inf:
        raise InputError(f"env.episode_max_time must be milliseconds above 0, not {time!r}.")
    return fields


def _field_or_file(fields: dict[str, Any], name: str, in_file: Any, config: SettingsFile) -> Any:
    """Choose between a field and the file. The file wins unless the user changed the field."""
    value = fields[name]
    if in_file is None or in_file == value:
        return value
    if value == getattr(Carla, name):
        return in_file
    config.remarks.append(
        f"{fields['config']}: {in_file!r} has no effect, since env.{name} is {value!r}."
    )
    return value


def _routes(fields: dict[str, Any], level: str, config: SettingsFile) -> RouteSettings | None:
    """The settings of routes, or None for the task `'lane'`, which refuses their fields."""
    if one_of(fields["task"], "env.task", TASKS) == "lane":
        for name in ROUTE_FIELDS:
            if fields[name] != getattr(Carla, name):
                raise InputError(f"env.{name} applies only to routes. Also set env.task='routes'.")
        return None
    routes = RouteSettings.read(fields, level, config)
    if fields["levels"] and level != Carla.level:
        config.remarks.append(f"The level {level!r} has no effect, since env.levels is set.")
    if fields["weathers"] and config.weather != SettingsFile.weather:
        config.remarks.append(f"{fields['config']}: WeatherId gives way to env.weathers.")
    if fields["traffic"] and (config.vehicles or config.pedestrians):
        config.remarks.append("The settings file's cars and pedestrians give way to env.traffic.")
    if routes.birdview_pixels != Carla.birdview_pixels and "birdview" not in routes.inputs:
        config.remarks.append("env.birdview_pixels has no effect without 'birdview' in env.inputs.")
    return routes


def _route_cameras(cameras: dict[str, CameraSpec], routes: RouteSettings) -> dict[str, CameraSpec]:
    """The cameras if they are among the inputs, and otherwise none."""
    if clashes := cameras.keys() & (set(routes.inputs) - {"camera"}):
        raise InputError(
            f"The settings file lists a camera called {min(clashes)!r}, which is another input's "
            "name. Rename the camera."
        )
    if "camera" in routes.inputs:
        return cameras
    if len(cameras) > 1:
        raise InputError(f"The input {list(cameras)[1]!r} needs 'camera' in env.inputs.")
    return {}


def _cameras(fields: dict[str, Any], config: SettingsFile) -> dict[str, CameraSpec]:
    """The file's cameras, then those that the fields add at the front camera's place."""
    size = {"height": fields["server_height"], "width": fields["server_width"]}
    cameras = {name: CameraSpec(**size | values) for name, values in config.cameras.items()}
    front = cameras[FRONT_CAMERA]
    added = {}
    if fields["stereo"]:
        for name, side in (("stereo_left", -1j), ("stereo_right", 1j)):
            shift = cmath.rect(STEREO_BASELINE / 2, math.radians(front.yaw)) * side
            ahead = front.ahead + shift.real
            right = front.right + shift.imag
            added[name] = replace(front, kind=CameraKind.COLOUR, ahead=ahead, right=right)
    for name, sees in (("depth", CameraKind.DEPTH), ("semantic_segmentation", CameraKind.TAGS)):
        if fields[name]:
            added[name] = replace(front, kind=sees)
    if clashes := added.keys() & cameras.keys():
        name = min(clashes)
        raise InputError(
            f"{fields['config']} lists a camera called {name!r}, and the preset adds an input of "
            "that name. Rename the camera, or turn the field off."
        )
    return cameras | added


def _report_once(remarks: list[str], parameters: Carla) -> None:
    """Print each warning once. The record is kept on the parameters, which workers inherit."""
    for remark in remarks:
        reported = vars(parameters).setdefault("_reported", set())
        if remark not in reported:
            reported.add(remark)
            print(f"Warning: {remark}", file=sys.stderr, flush=True)
