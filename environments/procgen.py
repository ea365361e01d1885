"""The Procgen games, through envpool, which steps a whole batch in one call."""

import ctypes
import functools
import importlib.util
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from coach.errors import InputError, did_you_mean
from coach.parameters.environments import EnvironmentParameters
from coach.parameters.games import Procgen
from coach.simulator import Env, Simulator

from .arguments import refuse_unknown
from .extras import missing_extra
from .keys import KeyCombination, joystick

ProcgenFrames = NDArray[np.uint8]
MakePool = Callable[..., Any]
"""From a seed for each environment, and any options to change, to an envpool of them."""

GAMES = {
    "bigfish": (),
    "bossfight": (),
    "caveflyer": ("memory", "exploration"),
    "chaser": ("extreme",),
    "climber": ("exploration",),
    "coinrun": ("exploration",),
    "dodgeball": ("extreme", "memory"),
    "fruitbot": (),
    "heist": ("memory", "exploration"),
    "jumper": ("memory", "exploration"),
    "leaper": ("extreme", "exploration"),
    "maze": ("memory", "exploration"),
    "miner": ("memory",),
    "ninja": ("exploration",),
    "plunder": (),
    "starpilot": ("extreme",),
}
"""Each game, with its modes beyond easy and hard."""

_OPTIONS = (
    "num_levels",
    "start_level",
    "center_agent",
    "paint_vel_info",
    "use_generated_assets",
    "use_backgrounds",
    "use_monochrome_assets",
    "restrict_themes",
)
_FRAME_SHAPE = (64, 64, 3)
_MOVES = ("DOWNLEFT", "LEFT", "UPLEFT", "DOWN", "NOOP", "UP", "DOWNRIGHT", "RIGHT", "UPRIGHT")
_BUTTONS = {"D": " ", "A": "z", "W": "x", "S": "c", "Q": "q", "E": "e"}
"""Procgen's names for them, and their keys here. D fires."""
_ACTIONS = len(_MOVES) + len(_BUTTONS)
_SEEDS = 2**31 - 1
_SEQUENCE_STRIDE = 997
"""What Procgen adds to a level's seed to get the next in a sequence."""


class ProcgenSimulator(Simulator):
    """`env.level` is the name of a game."""

    name = "Procgen"

    def __init__(self, parameters: EnvironmentParameters) -> None:
        super().__init__(parameters)
        fields = parameters if isinstance(parameters, Procgen) else Procgen()
        self._task = _task(str(parameters.level), fields.distribution_mode)
        self._options = {name: getattr(fields, name) for name in _OPTIONS}
        self._sequential = fields.use_sequential_levels
        if misplaced := parameters.arguments.keys() & vars(fields).keys():
            name = min(misplaced)
            raise InputError(f"Procgen's options are fields: set env.{name}, not env.arguments.")
        refuse_unknown("Procgen", parameters.arguments, ["render_mode"])
        self._render_mode = parameters.arguments.get("render_mode")
        if importlib.util.find_spec("envpool") is None:
            raise missing_extra("Procgen", "procgen")

    def make(self, index: int) -> Env:
        _load_qt()
        return ProcgenGame(self._make_pool, self._sequential, self._render_mode)

    def make_batch(self, count: int, seed: int) -> VectorEnv[Any, Any, Any] | None:
        if self._sequential:  # A batch cannot choose the next level of one of its games.
            return None
        _load_qt()
        return ProcgenBatch(self._make_pool, count, seed)

    def _make_pool(self, seeds: Sequence[int], **changes: Any) -> Any:
        import envpool

        return envpool.make_gymnasium(
            self._task,
            num_envs=len(seeds),
            env_seed=list(seeds),
            num_threads=1,  # Workers are what uses more cores.
            channel_first=False,
            **self._options | changes,
        )


def _task(level: str, mode: str) -> str:
    """envpool's id for a game in a mode."""
    game = level.strip().lower()
    mode = mode.lower()
    if game not in GAMES:
        raise InputError(
            f"Procgen has no game {level!r}.{did_you_mean(game, GAMES)} "
            f"Its games are {', '.join(GAMES)}."
        )
    modes = ("easy", "hard", *GAMES[game])
    if mode not in modes:
        raise InputError(
            f"Procgen's {game} has no {mode!r} mode. "
            f"Set env.distribution_mode to one of {', '.join(modes)}."
        )
    return f"{game.capitalize()}{mode.capitalize()}-v0"


@functools.cache
def _load_qt() -> None:
    """Load Qt 5, which envpool's Linux wheel needs: pip's copy, or else the system's."""
    if sys.platform != "linux":
        return
    spec = importlib.util.find_spec("PyQt5")
    roots = (spec.submodule_search_locations or ()) if spec else ()
    copies = [copy for root in roots for copy in Path(root).glob("Qt5/lib/libQt5Gui.so.5")]
    try:
        ctypes.CDLL(str(copies[0]) if copies else "libQt5Gui.so.5")
    except OSError as error:
        packages = "libgl1 libglib2.0-0" if copies else "libqt5gui5"
        raise InputError(
            f"Procgen draws with Qt 5, which did not load ({error}). "
            f"On Debian or Ubuntu, run `sudo apt install {packages}`."
        ) from error
    earlier = sys.modules.get("envpool.procgen")
    if earlier and "ProcgenEnvSpec" not in vars(earlier):  # It remembers having found no Qt.
        importlib.reload(earlier)


class ProcgenGame(gymnasium.Env[ProcgenFrames, np.int64]):
    """One game. envpool takes a seed only when it is built, so a seeded reset builds it again.

    envpool accepts `use_sequential_levels` and ignores it. Here, each further level of an episode
    is a pool of its own, which holds just that level.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 15}

    def __init__(self, make_pool: MakePool, sequential: bool, render_mode: str | None) -> None:
        self.observation_space = gymnasium.spaces.Box(0, 255, _FRAME_SHAPE, np.uint8)
        self.action_space = gymnasium.spaces.Discrete(_ACTIONS)
        self.render_mode = render_mode
        self._make_pool = make_pool
        self._sequential = sequential
        self._first_levels: Any = None
        self._playing: Any = None
        self._frame: ProcgenFrames = np.zeros(_FRAME_SHAPE, np.uint8)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[ProcgenFrames, dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None or self._first_levels is None:
            self._first_levels = self._make_pool([int(self.np_random.integers(_SEEDS))])
        self._playing = self._first_levels
        (self._frame,), state = self._playing.reset()
        return self._frame, {"level_seed": int(state["level_seed"][0])}

    def step(self, action: np.int64) -> tuple[ProcgenFrames, float, bool, bool, dict[str, Any]]:
        if not 0 <= action < _ACTIONS:
            raise ValueError(f"Procgen takes {self.action_space}, not {action}.")
        (self._frame,), (reward,), (terminated,), (truncated,), state = self._playing.step(
            np.array([action])
        )
        level = int(state["level_seed"][0])
        if self._sequential and state["prev_level_complete"][0] and (terminated or truncated):
            level = (level + _SEQUENCE_STRIDE) % _SEEDS
            self._playing = self._make_pool([0], num_levels=1, start_level=level)
            (self._frame,), _ = self._playing.reset()
            terminated = False
            truncated = False
        return self._frame, float(reward), bool(terminated), bool(truncated), {"level_seed": level}

    def render(self) -> Any:
        return self._frame

    def get_action_meanings(self) -> list[str]:
        return [*_MOVES, *(f"button {name}" for name in _BUTTONS)]

    def get_keys_to_action(self) -> dict[KeyCombination, int]:
        buttons = enumerate(_BUTTONS.values(), len(_MOVES))
        return joystick(_MOVES) | {(key,): action for action, key in buttons}

    def close(self) -> None:
        self._first_levels = None
        self._playing = None  # A pool's thread ends with it.


class ProcgenBatch(VectorEnv[ProcgenFrames, NDArray[np.int64], NDArray[Any]]):
    """Games that restart in the step that ends them. envpool by itself would spend another."""

    metadata = {"autoreset_mode": AutoresetMode.SAME_STEP}

    def __init__(self, make_pool: MakePool, count: int, seed: int) -> None:
        self.num_envs = count
        self.single_observation_space = gymnasium.spaces.Box(0, 255, _FRAME_SHAPE, np.uint8)
        self.single_action_space = gymnasium.spaces.Discrete(_ACTIONS)
        self.observation_space = batch_space(self.single_observation_space, count)
        self.action_space = batch_space(self.single_action_space, count)
        self._make_pool = make_pool
        self._pool: Any = None
        self._seed(seed)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[ProcgenFrames, dict[str, Any]]:
        if seed is not None:
            self._seed(seed)
        frames, info = self._pool.reset()
        return frames, {"level_seed": info["level_seed"]}

    def step(
        self, actions: NDArray[np.int64]
    ) -> tuple[ProcgenFrames, NDArray[Any], NDArray[Any], NDArray[Any], dict[str, Any]]:
        frames, rewards, terminated, truncated, state = self._pool.step(np.asarray(actions))
        info = {"level_seed": state["level_seed"]}
        ended = terminated | truncated
        if ended.any():
            indices = np.flatnonzero(ended)
            info["final_obs"] = np.full(self.num_envs, None)
            info["_final_obs"] = ended
            info["final_info"] = {"level_seed": state["level_seed"].copy(), "_level_seed": ended}
            info["_final_info"] = ended
            for index in indices:
                info["final_obs"][index] = frames[index].copy()
            frames[indices], state = self._pool.reset(indices)
            info["level_seed"][indices] = state["level_seed"]
        return frames, rewards, terminated, truncated, info

    def close_extras(self, **kwargs: Any) -> None:
        self._pool = None  # Its thread ends with it.

    def _seed(self, seed: int) -> None:
        # envpool would use seed, seed + 1 and so on, and batches with close seeds would overlap.
        seeds = np.random.default_rng(seed).integers(_SEEDS, size=self.num_envs)
        self._pool = self._make_pool(seeds.tolist())
