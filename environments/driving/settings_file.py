"""The meaning of `CarlaSettings.ini`, whose keys are those of CARLA 0.7 and 0.8."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from enum import Flag, auto
from pathlib import Path
from typing import Any, NamedTuple

from coach.errors import InputError, did_you_mean, nearest
from coach.parameters import Carla

from .cameras import CameraKind
from .ini import Entry, read_entries
from .task import FRONT_CAMERA

SHIPPED = Path(__file__).parents[1] / "CarlaSettings.ini"
WEATHERS = (
    *("Default", "ClearNoon", "CloudyNoon", "WetNoon", "WetCloudyNoon"),
    *("MidRainyNoon", "HardRainNoon", "SoftRainNoon"),
    *("ClearSunset", "CloudySunset", "WetSunset", "WetCloudySunset"),
    *("MidRainSunset", "HardRainSunset", "SoftRainSunset"),
)
"""CARLA's names for the values of `WeatherId`."""
MAX_ACTORS = 500
MAX_CAMERAS = 16
MAX_PIXELS = 4096
"""Along a side of a picture."""
MAX_TIMEOUT_SECONDS = 10**6
"""A longer `ServerTimeOut`, which files use to mean no limit, is cut to this."""


class Backend(Flag):
    """The kinds of simulator that can run the task."""

    TOWN = auto()
    LAUNCHED = auto()
    """A CARLA server that Coach starts."""
    RUNNING = auto()
    """A CARLA server at an address."""
    SERVER = LAUNCHED | RUNNING
    ANY = TOWN | SERVER


@dataclass
class SettingsFile:
    """What a settings file says, with defaults for what it leaves out."""

    level: str | None = None
    weather: str = "ClearNoon"
    vehicles: int = 0
    pedestrians: int = 0
    vehicle_seed: int | None = None
    """Makes the traffic begin alike in every episode."""
    pedestrian_seed: int | None = None
    player_vehicle: str = "vehicle.ford.mustang"
    timeout: float = 60.0
    """Seconds that a server may take over a call or a picture."""
    first_port: int = 2000
    quality: str | None = None
    cameras: dict[str, dict[str, Any]] = field(default_factory=lambda: {FRONT_CAMERA: {}})
    """Fields of a `CameraSpec` for each input, the front camera first."""
    remarks: list[str] = field(default_factory=list)
    """Warnings, such as one for each entry that has no effect."""


class _Key(NamedTuple):
    """How to read a key of the file, and the field that takes its value."""

    field: str | None
    read: Callable[[Entry], Any]
    works_in: Backend = Backend.ANY
    harmless: tuple[Any, ...] = ()
    """Values that hold in every backend, since they ask for what happens anyway."""


def _fixed(value: bool) -> _Key:
    """A switch that Coach always treats as having this value."""
    return _Key(None, Entry.flag, Backend(0), (value,))


def _weather(entry: Entry) -> str:
    if entry.value.isalpha():
        return entry.choice({name: name for name in WEATHERS})
    return WEATHERS[max(entry.integer(-1, len(WEATHERS) - 1), 0)]


def _player_vehicle(entry: Entry) -> str:
    """A blueprint. CARLA 0.8 named its one car by a path."""
    return SettingsFile.player_vehicle if entry.value.endswith("Mustang_C") else entry.value


def _timeout_seconds(entry: Entry) -> float:
    return min(entry.number(100, math.inf) / 1000, MAX_TIMEOUT_SECONDS)


def _seed(entry: Entry) -> int:
    return entry.integer(-(2**31), 2**32 - 1) % 2**32


def _metres(low: float) -> Callable[[Entry], float]:
    def read(entry: Entry) -> float:
        if entry.key.lower().startswith("camera"):
            return entry.number(round(low * 100), 5000, " This key is in centimetres.") / 100
        return entry.number(low, 50, " It is in metres: divide an early file's centimetres by 100.")

    return read


def _degrees(entry: Entry) -> float:
    return entry.number(-360, 360)


_POST_PROCESSING = {
    "SceneFinal": {"kind": CameraKind.COLOUR},
    "None": {"kind": CameraKind.COLOUR, "effects": False},
    "Depth": {"kind": CameraKind.DEPTH},
    "SemanticSegmentation": {"kind": CameraKind.TAGS},
}
_SECTIONS = {
    "CARLA/Server": {
        "WorldPort": _Key("first_port", lambda entry: entry.integer(1024, 65000), Backend.LAUNCHED),
        "ServerTimeOut": _Key("timeout", _timeout_seconds, Backend.SERVER),
        "SynchronousMode": _fixed(True),
        "UseNetworking": _fixed(True),
        "SendNonPlayerAgentsInfo": _fixed(False),
    },
    "CARLA/QualitySettings": {
        "QualityLevel": _Key(
            "quality", lambda entry: entry.choice({"Low": "Low", "Epic": "Epic"}), Backend.LAUNCHED
        ),
    },
    "CARLA/LevelSettings": {
        "MapName": _Key("level", lambda entry: entry.value),
        "PlayerVehicle": _Key("player_vehicle", _player_vehicle, Backend.SERVER),
        "NumberOfVehicles": _Key("vehicles", lambda entry: entry.integer(0, MAX_ACTORS)),
        "NumberOfPedestrians": _Key("pedestrians", lambda entry: entry.integer(0, MAX_ACTORS)),
        "WeatherId": _Key("weather", _weather),
        "SeedVehicles": _Key("vehicle_seed", _seed),
        "SeedPedestrians": _Key("pedestrian_seed", _seed),
    },
}
_OPTICS = {
    "FOV": _Key("field_of_view", lambda entry: entry.number(1, 170)),
    "PositionX": _Key("ahead", _metres(-50)),
    "PositionY": _Key("right", _metres(-50)),
    "PositionZ": _Key("up", _metres(0.1)),
    "RotationPitch": _Key("pitch", _degrees, Backend.SERVER, (0,)),
    "RotationYaw": _Key("yaw", _degrees),
    "RotationRoll": _Key("roll", _degrees, Backend.SERVER, (0,)),
}
_CAMERA = {
    "SensorType": _Key(None, lambda entry: entry.value),
    "PostProcessing": _Key("processing", lambda entry: entry.choice(_POST_PROCESSING)),
    "ImageSizeX": _Key("width", lambda entry: entry.integer(2, MAX_PIXELS)),
    "ImageSizeY": _Key("height", lambda entry: entry.integer(2, MAX_PIXELS)),
    **_OPTICS,
    **{f"Camera{name}": key for name, key in _OPTICS.items()},  # as CARLA 0.7 spelt them
}
_SENSOR_LISTS = {"CARLA/Sensor": "Sensors", "CARLA/SceneCapture": "Cameras"}
_RESERVED_INPUTS = ("action", "action_mask", "measurements")
_WHY_NOT = {
    Backend.SERVER: "in the embedded town.",
    Backend.LAUNCHED: "unless Coach starts the CARLA server.",
    Backend(0): "at all: Coach always steps synchronously, and shows the agent only its own car.",
}


def read_settings_file(name: str, backend: Backend) -> SettingsFile:
    """Read the file that `env.config` names. The empty name gives Coach 0.9's traffic."""
    if not name:
        return SettingsFile(vehicles=15, pedestrians=30)
    path = Path(name).expanduser()
    if name == Carla.config and not path.exists():
        path = SHIPPED
    entries = read_entries(path)
    if not any(entry.section.lower().startswith("carla/") for entry in entries):
        raise InputError(
            f"env.config names {path}, which sets nothing in a section such as "
            f"[CARLA/LevelSettings]. Start from a copy of {SHIPPED}."
        )
    return _SettingsFileReader(entries, backend).config(path.parent)


class _SettingsFileReader:
    """Translates a file's entries, and notes which of them have no effect."""

    def __init__(self, entries: list[Entry], backend: Backend) -> None:
        self._backend = backend
        self._entries = [each for each in entries if not each.replaced_by]
        self._replaced = [each for each in entries if each.replaced_by]
        self._understood: set[Entry] = set()
        self._remarks: dict[Entry, str] = {}

    def config(self, folder: Path) -> SettingsFile:
        config = SettingsFile()
        for section, keys in _SECTIONS.items():
            vars(config).update(self._read(section, keys))
        if config.level and config.level.lower().endswith(".xodr"):
            config.level = str(folder / Path(config.level).expanduser())
        config.cameras = self._cameras() or config.cameras
        for entry in self._entries:
            if entry in self._remarks:
                config.remarks.append(f"{entry} {self._remarks[entry]}")
            elif entry not in self._understood:
                config.remarks.append(f"{entry} has no effect: {_why_unknown(entry)}")
        for entry in self._replaced:
            config.remarks.append(f"{entry} has no effect: {entry.replaced_by} replaces it.")
        if config.quality == "Low":
            config.remarks.append(
                "With QualityLevel=Low, CARLA servers are known to crash as they load a map. If "
                "yours does, remove the key, or drive on the map that the server starts with."
            )
        return config

    def _find(self, section: str, key: str) -> Entry | None:
        for entry in self._entries:
            if (entry.section.lower(), entry.key.lower()) == (section.lower(), key.lower()):
                self._understood.add(entry)
                return entry
        return None

    def _read(self, section: str, keys: dict[str, _Key]) -> dict[str, Any]:
        values = {}
        for name, key in keys.items():
            if entry := self._find(section, name):
                value = key.read(entry)
                if self._backend not in key.works_in and value not in key.harmless:
                    self._remarks[entry] = f"has no effect {_WHY_NOT[key.works_in]}"
                elif key.field:
                    values[key.field] = value
        return values

    def _cameras(self) -> dict[str, dict[str, Any]]:
        """The camera called `FRONT_CAMERA`, or else the first, is the front camera."""
        cameras = dict(self._listed_cameras())
        if not cameras:
            return {}
        front = cameras.pop(FRONT_CAMERA if FRONT_CAMERA in cameras else next(iter(cameras)))
        return {FRONT_CAMERA: front} | cameras

    def _listed_cameras(self) -> Iterator[tuple[str, dict[str, Any]]]:
        for root, key in _SENSOR_LISTS.items():
            listing = self._find(root, key)
            for name in _sensor_names(listing) if listing else ():
                # [root/a/b] inherits from [root/a], and that from [root].
                parts = name.split("/")
                sections = ["/".join([root, *parts[:depth]]) for depth in range(len(parts) + 1)]
                if self._is_camera(sections):
                    values: dict[str, Any] = {}
                    for section in sections:
                        values |= self._read(section, _CAMERA)
                    processing = values.pop("processing", {})
                    yield "_".join(parts), values | processing

    def _is_camera(self, sections: list[str]) -> bool:
        kinds = [kind for section in sections if (kind := self._find(section, "SensorType"))]
        if not kinds or kinds[-1].value.upper() == "CAMERA":
            return True
        self._understood.update(each for each in self._entries if each.section == kinds[-1].section)
        self._remarks[kinds[-1]] = "and the rest of its section have no effect: only cameras do."
        return False


def _sensor_names(listing: Entry) -> list[str]:
    names = [name for part in listing.value.split(",") if (name := part.strip(" \t\"'"))]
    if len(names) > MAX_CAMERAS:
        raise listing.refuse(f"lists {len(names)} sensors. The most is {MAX_CAMERAS}.")
    inputs = [name.replace("/", "_") for name in names]
    for name, as_input in zip(names, inputs, strict=True):
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_/-]{0,63}", name):
            raise listing.refuse(
                f"has the name {name!r}. Use letters, digits and underscores, a letter first, "
                "and commas between names."
            )
        if as_input in _RESERVED_INPUTS or inputs.count(as_input) > 1:
            raise listing.refuse(f"has {name!r}, which is another input's name. Rename it.")
    return names


def _why_unknown(entry: Entry) -> str:
    section = entry.section.lower()
    for home, keys in _SECTIONS.items():
        if nearest(entry.key, keys, cutoff=1):
            return f"it belongs in [{home}]."
        if section == home.lower() and nearest(entry.key, keys):
            return f"the key is unknown.{did_you_mean(entry.key, keys)}"
    for root, listing in _SENSOR_LISTS.items():
        if f"{section}/".startswith(f"{root.lower()}/"):
            if nearest(entry.key, _CAMERA, cutoff=1):
                return f"its camera is not listed under {listing} in [{root}]."
            return f"the key is unknown.{did_you_mean(entry.key, [*_CAMERA, listing])}"
    sections = [*_SECTIONS, *_SENSOR_LISTS]
    if nearest(section, sections, cutoff=1):
        return "the key is unknown."
    return f"the section [{entry.section}] is unknown.{did_you_mean(section, sections)}"
