"""The environment of an imported experiment."""

import re
from typing import Any

import gymnasium

from coach.gym_ids import current_id
from coach.importers.documents import UnevaluatedCode, plain
from coach.importers.translation import Translation
from coach.parameters import Atari, Procgen

DISCRETE = (
    *("Acrobot", "CartPole", "LunarLander", "MountainCar"),
    *("Blackjack", "CliffWalking", "FrozenLake", "FrozenLake8x8", "Taxi"),
)
HALF_RANGES = {
    "Pendulum": 2,
    "Pusher": 2,
    "InvertedPendulum": 3,
    "Humanoid": 0.4,
    "HumanoidStandup": 0.4,
}
"""Of gymnasium's environments, where it is not 1."""

_ID = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*", re.ASCII)
_ENDLESS = ("Pendulum", "HalfCheetah", "Swimmer", "Reacher", "Pusher", "HumanoidStandup")


def choose_level(t: Translation, own: str | None, given: str | None, *keys: str) -> None:
    """Set the level to the user's, or else the file's own, and choose the environment's class."""
    if given:
        t.set("env.level", given)
        for key in keys:
            t.mapped(key, f"env.level = {given!r}" if given == own else "-lvl takes its place")
    elif own and _ID.fullmatch(own) and not own.lower().endswith(".py"):
        t.set("env.level", current_id(own), *keys)
        if t.fields["env.level"] != own:
            t.depart(f"{own} is retired, so this is {t.fields['env.level']}.")
        elif own not in gymnasium.registry and not is_atari(own) and t.env is not Procgen:
            t.depart(f"gymnasium has no {own}. Name it with -lvl, as module:Id or file.py:Class.")
    else:  # Coach would import a `module:Class`, and call it with the file's arguments
        raise t.refuse(keys[0], "which is no environment's id. Name the environment with -lvl.")
    if t.env is not Procgen and is_atari(t.fields["env.level"]):
        t.env = Atari
        t.fix({"env.fire_after_reset": True, "rescaling_interpolation_type": "area"})


def add_arguments(t: Translation, prefix: str) -> None:
    """Hand the keys below `prefix` to the environment's constructor."""
    for key in t.under(prefix):
        if key == prefix:
            continue
        if _has_code(value := t.raw(key)):
            raise t.refuse(key, "which cannot be handed to the environment.")
        *path, name = key.removeprefix(f"{prefix}.").split(".")
        inner = t.fields.setdefault("env.arguments", {})
        for step in path:
            if not isinstance(inner := inner.setdefault(step, {}), dict):
                raise t.refuse(key, f"but {step!r} has a value already.")
        inner[name] = plain(value)
        t.mapped(key, "env.arguments")


def add_wrapper(t: Translation, path: str, arguments: dict[str, Any], *keys: str) -> None:
    """Add a wrapper, by its import path, outside those that `env.wrappers` has so far."""
    t.fields.setdefault("env.wrappers", []).append((path, arguments) if arguments else path)
    for key in keys:
        t.mapped(key, f"{path.partition(':')[2]} in env.wrappers")


def names_a_constructor(level: str) -> bool:
    """Whether a level is `module:Class` or `file.py:Class`, and not an id."""
    module, _, name = level.strip().rpartition(":")
    return bool(module) and all(part.isidentifier() for part in name.split("."))


def skip_frames(t: Translation, skip: int, *keys: str) -> None:
    """A wrapper that repeats each action. Around a game that skips frames too, the two multiply."""
    level = t.fields["env.level"]
    own = _own_frame_skip(level) if is_atari(level) else 1
    own = t.fields.get("env.arguments", {}).get("frameskip", own)
    if own == 1:
        t.set("env.frame_skip", skip, *keys)
    elif skip == 1:
        for key in keys:
            t.mapped(key, "the level skips frames itself")
    else:
        t.set("env.frame_skip", skip, *keys)
        frames = f"{own * skip} frames" if isinstance(own, int) else f"{skip} of its own steps"
        t.depart(
            f"{level} skips frames itself, and the original's wrapper skips again, so a step there "
            f"is {frames}. Coach skips only once."
        )


def _own_frame_skip(level: str) -> int | None:
    """The frames in a step of an Atari id, or None if they are drawn at random."""
    if level.startswith("ALE/"):
        return 4
    if "Deterministic-v" in level:
        return 3 if level.startswith("SpaceInvaders") else 4
    is_id = level != family(level)
    return None if is_id and "NoFrameskip-v" not in level else 1


def limit_episodes(t: Translation, steps: int, key: str) -> None:
    # A user's constructor might swallow the keyword, and a wrapper might change what a step is.
    if names_a_constructor(t.fields["env.level"]) or t.fields.get("env.wrappers"):
        add_wrapper(t, "gymnasium.wrappers:TimeLimit", {"max_episode_steps": steps}, key)
        return
    t.fields.setdefault("env.arguments", {})["max_episode_steps"] = steps
    t.mapped(key, f"env.arguments['max_episode_steps'] = {steps}")


def ignore_ends(t: Translation, key: str) -> None:
    """A switch that bootstraps at every episode's end, as Coach does at a time limit."""
    if not t.get(key, bool):
        t.mapped(key, "an episode's end stops the return")
    elif family(t.fields["env.level"]) in _ENDLESS:
        t.mapped(key, "only a time limit ends this task, and Coach bootstraps there")
    else:
        t.unsupported(key, "Coach bootstraps at a time limit, but not where a task ends")


def family(level: str) -> str:
    """An id without its version, and without the module that registers it."""
    return re.sub(r"-v\d+$", "", level.rpartition(":")[2])


def is_atari(level: str) -> bool:
    if spec := gymnasium.registry.get(level):
        return str(spec.entry_point).startswith("ale_py")
    if ":" in level or level.startswith("ALE/"):
        return ":" not in level
    from ale_py import roms

    game = re.sub(r"(noframeskip|deterministic)$|[-_ ]", "", family(level).lower())
    return game in {rom.replace("_", "") for rom in roms.get_all_rom_ids()}


def is_known(t: Translation) -> bool:
    return t.fields["env.level"] in gymnasium.registry


def has_images(t: Translation) -> bool:
    return t.env in (Atari, Procgen) or family(t.fields["env.level"]) == "CarRacing"


def is_discrete(t: Translation) -> bool:
    """`False` if that is not known."""
    if t.fields.get("env.arguments", {}).get("continuous"):
        return False
    return t.env in (Atari, Procgen) or family(t.fields["env.level"]) in DISCRETE


def half_range(t: Translation) -> float:
    """How far actions reach from the middle of their range."""
    if not is_known(t):
        t.depart("This takes the environment's actions to run from −1 to 1.")
    return HALF_RANGES.get(family(t.fields["env.level"]), 1.0)


def _has_code(value: Any) -> bool:
    if isinstance(value, dict | list | tuple):
        return any(map(_has_code, value.values() if isinstance(value, dict) else value))
    return isinstance(value, UnevaluatedCode)
