"""The names of Atari games, and the protocol that each form of name stands for."""

import re
from dataclasses import dataclass, replace

import gymnasium
from gymnasium.envs.registration import EnvSpec


@dataclass(frozen=True)
class AtariLevel:
    game: str
    """The ROM's name, such as `space_invaders`."""
    sticky: float = 0.0
    """The chance, in each frame, that the previous action is played instead."""
    skip: int | tuple[int, int] = 4
    """Frames in a step, or the range to draw from. With 1, it is left to `env.frame_skip`."""
    pooled: bool = True
    """Whether a step shows the maximum of its last two frames."""


def is_atari(spec: EnvSpec) -> bool:
    """Whether ale-py registered this id. A user's own id for a game is left as they made it."""
    return spec.entry_point == "ale_py.env:AtariEnv" and find(spec.id) is not None


def find(level: str) -> AtariLevel | None:
    """What `level` means, in any letter case, if it names an Atari game."""
    return {_plain(name): meaning for name, meaning in _levels().items()}.get(_plain(level))


def names() -> list[str]:
    return list(_levels())


def _plain(name: str) -> str:
    return re.sub(r"[-_ ]", "", name.lower())


def _levels() -> dict[str, AtariLevel]:
    from ale_py import registration, roms  # Importing ale_py registers its ids.

    levels = {}
    for game in roms.get_all_rom_ids():
        name = registration.rom_id_to_name(game)
        if f"ALE/{name}-v5" not in gymnasium.registry:  # It needs two players.
            continue
        levels[game] = AtariLevel(game)
        levels[f"ALE/{name}-v5"] = AtariLevel(game, sticky=0.25)
        if f"{name}-v4" not in gymnasium.registry:
            continue
        for version, sticky in (("v0", 0.25), ("v4", 0.0)):
            base = AtariLevel(game, sticky)
            # With a skip of 4 and no pooling, the lasers of Space Invaders cannot be seen.
            fixed = 3 if game == "space_invaders" else 4
            levels[f"{name}NoFrameskip-{version}"] = replace(base, skip=1)
            levels[f"{name}Deterministic-{version}"] = replace(base, skip=fixed, pooled=False)
            levels[f"{name}-{version}"] = replace(base, skip=(2, 5), pooled=False)
    return levels
