"""Finding and reading a ViZDoom scenario, so that a mistake is refused before an engine starts."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import vizdoom

from coach.errors import InputError, did_you_mean
from coach.text import decode_text

from .doom_wad import read_maps

SHIPPED = Path(vizdoom.scenarios_path)
ALIASES = {"defend": "defend_the_center"}
_WAD_KEYS = ("doom_scenario_path", "doom_game_path")

RENDER_DEFAULTS = {
    "screen_resolution": "RES_160X120",
    "render_hud": "false",
    "render_crosshair": "false",
    "render_decals": "false",
    "render_particles": "false",
}
"""How every scenario is drawn, unless `env.arguments` says otherwise."""

FIXED = {
    "mode": "PLAYER",
    "screen_format": "RGB24",
    "audio_buffer_enabled": "false",
    "automap_buffer_enabled": "false",
    "depth_buffer_enabled": "false",
    "labels_buffer_enabled": "false",
}
"""The engine waits for each action, and draws only the screen."""

_UNATTENDED = {"window_visible": "false", "sound_enabled": "false"}
_KEYS = [name.removeprefix("set_") for name in dir(vizdoom.DoomGame) if name.startswith("set_")]
_SETTING = re.compile(r"(\w+)\s*(\+?=)\s*(\{[^{}=]*\}|[^\n]*)")


@dataclass(frozen=True)
class ScenarioLine:
    """One `key = value` line of a scenario."""

    place: str
    """Where the user would go to change it."""
    key: str
    value: str
    operator: str = "="


class Scenario:
    """The settings of a shipped scenario or a user's `.cfg`, with `env.arguments` on top."""

    def __init__(self, level: str, arguments: Mapping[str, Any]) -> None:
        self._file = _find_file(level.strip())
        own = list(_read_settings(self._file))
        given = [_from_argument(key, value) for key, value in arguments.items()]
        ours = [
            ScenarioLine("Coach", *each) for each in (RENDER_DEFAULTS | FIXED | _UNATTENDED).items()
        ]
        self._settings = [
            *(_with_full_path(each, self._file.parent) for each in own),
            *ours,
            *(_with_full_path(each, Path.cwd()) for each in given),
        ]
        self._settings += list(self._starting_settings(self.configure()))
        wanted = {each.key: each.value.lower() for each in own if self._file.parent != SHIPPED}
        self.overridden = [
            key
            for key, value in (RENDER_DEFAULTS | FIXED).items()
            if wanted.get(key, value.lower()) != value.lower()
            and not any(each.key == key for each in given)
        ]
        """The keys of the user's own file that Coach overrides."""
        self.wads = [Path(each.value) for each in self._settings if each.key in _WAD_KEYS]

    def configure(self) -> vizdoom.DoomGame:
        """A game with these settings, whose engine has not started."""
        game = vizdoom.DoomGame()
        for each in self._settings:
            line = f"{each.key} {each.operator} {each.value}"
            if not game.set_config(line):
                raise InputError(f"{each.place}: ViZDoom does not accept `{line}`.{_hint(each)}")
        if not game.get_available_buttons_size():
            raise InputError(
                f"{self._file} gives the agent no button to press. Add a line such as "
                "`available_buttons = { MOVE_LEFT MOVE_RIGHT ATTACK }`."
            )
        return game

    def _starting_settings(self, game: vizdoom.DoomGame) -> Iterator[ScenarioLine]:
        """Choose a map that exists, and a deathmatch where the map has no other start."""
        game_wad = Path(game.get_doom_game_path() or SHIPPED.parent / "freedoom2.wad")
        yield ScenarioLine("Coach", "doom_game_path", str(game_wad))
        base = read_maps(game_wad)
        own = read_maps(Path(wad)) if (wad := game.get_doom_scenario_path()) else {}
        if base is None or own is None or "-file" in game.get_game_args():
            return
        if not base:
            raise InputError(f"{game_wad} has no maps, so it cannot be the doom_game_path.")
        name = game.get_doom_map()
        offered = own or base
        if name not in offered and not any(each.key == "doom_map" for each in self._settings):
            name = next(iter(offered))
            yield ScenarioLine("Coach", "doom_map", name)
        if name not in base | own:
            raise InputError(
                f"{self._file} has no map {name!r}. Set doom_map to one of {', '.join(offered)}."
            )
        has_player_start = (base | own)[name]
        if not has_player_start:
            yield ScenarioLine("Coach", "game_args", "-deathmatch", "+=")


def shipped_names() -> list[str]:
    return sorted(file.stem for file in SHIPPED.glob("*.cfg"))


def _find_file(level: str) -> Path:
    path = Path(level).expanduser()
    if path.suffix and path.is_file():
        return path.resolve()
    name = level.lower().removesuffix(".cfg")
    name = ALIASES.get(name, name)
    if name in shipped_names():
        return SHIPPED / f"{name}.cfg"
    if path.is_file():
        return path.resolve()
    if path.suffix or path.parent != Path():
        siblings = [str(each) for each in path.parent.glob("*.cfg")]
        raise InputError(f"There is no file {level}.{did_you_mean(level, siblings)}")
    raise InputError(
        f"ViZDoom has no scenario {level!r}.{did_you_mean(name, [*shipped_names(), *ALIASES])} "
        f"Give the path of a .cfg file, or one of {', '.join(shipped_names())}."
    )


def _read_settings(file: Path) -> Iterator[ScenarioLine]:
    """Parse a `.cfg` file. ViZDoom's parser fails on a byte-order mark, and skips bad lines."""
    text = "\n".join(re.sub(r"(^|\s)#.*", "", line) for line in _read_text(file).splitlines())
    position = 0
    while rest := text[position:].lstrip():
        position = len(text) - len(rest)
        number = text.count("\n", 0, position) + 1
        place = f"{file}, line {number}"
        match = _SETTING.match(rest)
        if not match or match[3].count("{") != match[3].count("}"):
            raise InputError(
                f"{place}: expected `key = value` or `key = {{ A B }}`, but found "
                f"{rest.splitlines()[0][:60]!r}."
            )
        key, operator, value = match.groups()
        value = re.sub(r"""^(["'])(.*)\1$""", r"\2", value.strip())
        if value.startswith("{"):
            value = " ".join(value.replace(",", " ").split())
        elif "\n" in rest[: match.start(3)]:
            raise InputError(f"{place}: {key} has no value.")
        yield ScenarioLine(place, _known_key(key), value, operator)
        position += match.end()


def _read_text(file: Path) -> str:
    try:
        data = file.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from error
    if data[:4] in (b"IWAD", b"PWAD"):
        raise InputError(
            f"{file} is a WAD. Give a .cfg file, with `doom_scenario_path = {file.name}` in it."
        )
    return decode_text(data)


def _known_key(key: str) -> str:
    """Normalise a key: `episodeTimeout` and `EPISODE_TIMEOUT` become `episode_timeout`."""
    plain = key.lower().replace("_", "")
    return next((known for known in _KEYS if known.replace("_", "") == plain), key)


def _from_argument(key: str, value: Any) -> ScenarioLine:
    key = _known_key(key)
    if key in FIXED:
        raise InputError(f"env.arguments cannot set {key}: Coach needs it to be {FIXED[key]}.")
    if isinstance(value, list | tuple):
        return ScenarioLine("env.arguments", key, f"{{ {' '.join(map(_as_text, value))} }}")
    return ScenarioLine("env.arguments", key, _as_text(value))


def _as_text(value: Any) -> str:
    is_enum = hasattr(type(value), "__members__")
    return str(value.name if is_enum else value)


def _with_full_path(setting: ScenarioLine, folder: Path) -> ScenarioLine:
    """Make the paths in a line absolute, since the engine runs in a folder of its own."""
    value = setting.value
    if setting.key in _WAD_KEYS:
        value = str(_find_wad(setting, folder))
    elif setting.key == "game_args":
        words = value.split()
        value = " ".join(
            str(folder / word) if (folder / word).is_file() else word for word in words
        )
    elif setting.key.endswith("_path"):
        value = str(folder / value)
    return ScenarioLine(setting.place, setting.key, value, setting.operator)


def _find_wad(setting: ScenarioLine, folder: Path) -> Path:
    """Find a WAD in `folder`, the working directory or ViZDoom's own, in any letter case."""
    name = Path(setting.value.replace("\\", "/")).expanduser()
    for root in (folder, Path.cwd(), SHIPPED, SHIPPED.parent):
        path = root / name
        for candidate in (path, *sorted(path.parent.glob("*"))):
            if candidate.name.lower() == path.name.lower() and candidate.is_file():
                return candidate
    if name.name.lower() in ("doom.wad", "doom2.wad"):
        raise InputError(
            f"{name} belongs to the original game, which ViZDoom does not include. Put your copy "
            f"in {Path.cwd()}, or play the levels freedoom1 and freedoom2."
        )
    wads = [each.name for root in (folder, SHIPPED) for each in root.glob("*.wad")]
    raise InputError(
        f"{setting.place}: there is no file {folder / name}.{did_you_mean(name.name, wads)}"
    )


def _hint(setting: ScenarioLine) -> str:
    """The nearest known name to whichever word of a refused setting is unknown."""
    if setting.key not in _KEYS:
        return did_you_mean(setting.key, _KEYS)
    kind = {
        "available_buttons": vizdoom.Button,
        "available_game_variables": vizdoom.GameVariable,
        "screen_resolution": vizdoom.ScreenResolution,
    }.get(setting.key)
    names = list(getattr(kind, "__members__", ()))
    unknown = [word for word in re.findall(r"\w+", setting.value.upper()) if word not in names]
    return did_you_mean(unknown[0], names) if unknown else ""
