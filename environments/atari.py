"""Atari 2600 games, through ale-py, with frame skip, pooling, no-ops and lives as DQN had them."""

import functools
from dataclasses import replace
from typing import Any

import ale_py
import gymnasium
import numpy as np
from numpy.typing import NDArray

from coach.errors import InputError
from coach.parameters.base import defaults, shipped_class
from coach.parameters.environments import EnvironmentParameters
from coach.parameters.games import Atari
from coach.simulator import Env, Simulator

from .arguments import accepted_keywords, explaining_bad_arguments, refuse_unknown
from .atari_levels import AtariLevel
from .keys import KeyCombination, joystick

AtariFrame = NDArray[np.uint8]

MAX_FRAMES = 108_000
"""Half an hour of play, after which a game is truncated."""

_NOT_OFFERED = {"game", "continuous", "continuous_action_threshold", "sound_obs"}


class AtariSimulator(Simulator):
    """Makes Atari games. `GymSimulator` delegates to it when the level names one."""

    name = "Atari"
    applies = frozenset({"frame_skip", "random_initialization_steps"})

    def __init__(self, parameters: EnvironmentParameters, level: AtariLevel) -> None:
        super().__init__(parameters)
        self._game = level.game
        self._arguments = parameters.arguments
        known = {*(accepted_keywords(ale_py.AtariEnv) or ()), "max_episode_steps"} - _NOT_OFFERED
        refuse_unknown(level.game, self._arguments, known)

        options = {"obs_type": "grayscale" if parameters.grayscale else "rgb", **self._arguments}
        level = replace(
            level,
            sticky=options.pop("repeat_action_probability", level.sticky),
            skip=_frames_per_step(parameters, options.pop("frameskip", level.skip)),
        )
        if isinstance(parameters, Atari):
            if parameters.sticky_action_probability is not None:
                level = replace(level, sticky=parameters.sticky_action_probability)
            if parameters.max_pool_frames is not None:
                level = replace(level, pooled=parameters.max_pool_frames)
            options["report_lost_lives"] = parameters.life_loss_ends_episode
            options["fire"] = parameters.fire_after_reset
        else:
            level = replace(level, pooled=False)
            if options["obs_type"] != "ram" and parameters.desired_observation_width is None:
                self.notice = (
                    "This Atari game comes as gymnasium gives it, in full-size frames. For the "
                    "standard preprocessing, build the preset on `Atari`, or pass -et Atari."
                )
        _check_protocol(level)
        self._limit = options.pop("max_episode_steps", None)
        self._construct = functools.partial(
            AtariGame, level, max_noops=parameters.random_initialization_steps, **options
        )

    def make(self, index: int) -> Env:
        with explaining_bad_arguments(self._game, self._arguments):
            env = self._construct()
            return env if self._limit is None else gymnasium.wrappers.TimeLimit(env, self._limit)


def _frames_per_step(parameters: EnvironmentParameters, own: Any) -> Any:
    """The frame skip: the level's own, unless it has none or the user set `frame_skip`."""
    kind: type = type(parameters)
    if own != 1 and parameters.frame_skip == defaults(shipped_class(kind))["frame_skip"]:
        return tuple(own) if isinstance(own, list) else own
    return parameters.frame_skip


def _check_protocol(level: AtariLevel) -> None:
    """Check the frame skip and sticky probability, which `env.arguments` may have set."""
    match level.skip:
        case int(frames) if frames > 0:
            pass
        case (int(low), int(high)) if 0 < low < high:
            pass
        case other:
            raise InputError(
                f"env.arguments['frameskip'] is {other!r}, but must be a number of frames, or a "
                "range such as (2, 5)."
            )
    if not (isinstance(level.sticky, int | float) and 0 <= level.sticky <= 1):
        raise InputError(
            f"env.arguments['repeat_action_probability'] is {level.sticky!r}, but must be a "
            "number from 0 to 1."
        )


class AtariGame(gymnasium.Env[AtariFrame, np.int64]):
    """One game an episode, with raw rewards and full-size frames.

    ale-py seeds a game by loading the cartridge again, which takes as long as 400 steps. Only
    sticky actions depend on that seed, so they are drawn here, from the very numbers that ALE
    would draw, and a seeded reset restores a snapshot of the freshly loaded console.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 15}

    def __init__(
        self,
        level: AtariLevel,
        *,
        max_noops: int = 0,
        fire: bool = False,
        report_lost_lives: bool = False,
        obs_type: Any = "rgb",
        mode: int | None = None,
        difficulty: int | None = None,
        max_num_frames_per_episode: int | None = MAX_FRAMES,
        **options: Any,
    ) -> None:
        ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)  # or it prints a banner
        console = ale_py.AtariEnv(
            level.game,
            obs_type=obs_type,
            repeat_action_probability=0.0,
            max_num_frames_per_episode=max_num_frames_per_episode,
            **options,
        )
        self.ale = console.ale
        self._choose_variant(level.game, mode, difficulty)
        self._initial_state = self.ale.cloneState(include_rng=True)
        self._action_names: list[str] = console.get_action_meanings()
        self._actions = [ale_py.Action.__members__[name] for name in self._action_names]
        self.action_space = gymnasium.spaces.Discrete(len(self._actions))
        self.observation_space = console.observation_space
        self.render_mode = console.render_mode

        self._read_screen = {
            "rgb": self.ale.getScreenRGB,
            "grayscale": self.ale.getScreenGrayscale,
            "ram": self.ale.getRAM,
        }[obs_type]
        self._level = level
        self._pooled = level.pooled and obs_type != "ram"
        self._max_noops = max_noops
        self._fire = fire and ale_py.Action.FIRE in self._actions
        self._report_lost_lives = report_lost_lives
        self._sticky_random = np.random.RandomState()
        self._last_action = ale_py.Action.NOOP
        self._reset_reward = 0.0
        self._frame: AtariFrame = self._read_screen()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[AtariFrame, dict[str, Any]]:
        if seed is not None:
            own_seed, ale_seed = np.random.SeedSequence(seed).generate_state(2)
            super().reset(seed=int(own_seed))
            self._sticky_random.seed(ale_seed)
            self.ale.restoreState(self._initial_state)
        self._new_game()
        noops = self.np_random.integers(1, self._max_noops + 1) if self._max_noops else 0
        for _ in range(noops):
            self._play_frame(ale_py.Action.NOOP)
            if self.ale.game_over():
                self._new_game()
        self._frame = self._read_screen()
        # A reward for pressing FIRE counts towards the score, and is paid with the first step.
        self._reset_reward = self._repeat_action(ale_py.Action.FIRE) if self._fire else 0.0
        return self._frame, self._info(life_lost=False)

    def step(self, action: np.int64) -> tuple[AtariFrame, float, bool, bool, dict[str, Any]]:
        if not 0 <= action < len(self._actions):
            raise ValueError(f"{self._level.game} takes {self.action_space}, not {action}.")
        lives = self.ale.lives()
        reward = self._reset_reward + self._repeat_action(self._actions[action])
        self._reset_reward = 0.0
        life_lost = (
            self._report_lost_lives and 0 < self.ale.lives() < lives and not self.ale.game_over()
        )
        if life_lost and self._fire:
            reward += self._repeat_action(ale_py.Action.FIRE)
        terminated = self.ale.game_over(with_truncation=False)
        return self._frame, reward, terminated, self.ale.game_truncated(), self._info(life_lost)

    def render(self) -> Any:
        return self.ale.getScreenRGB()

    def get_action_meanings(self) -> list[str]:
        return self._action_names

    def get_keys_to_action(self) -> dict[KeyCombination, int]:
        return joystick(self._action_names)

    def _choose_variant(self, game: str, mode: int | None, difficulty: int | None) -> None:
        for name, value, offered, choose in (
            ("mode", mode, self.ale.getAvailableModes(), self.ale.setMode),
            ("difficulty", difficulty, self.ale.getAvailableDifficulties(), self.ale.setDifficulty),
        ):
            if value in offered:
                choose(value)
            elif value is not None:
                raise InputError(f"{game} has no {name} {value!r}. It has {offered}.")

    def _new_game(self) -> None:
        self.ale.reset_game()
        self._last_action = ale_py.Action.NOOP

    def _repeat_action(self, action: ale_py.Action) -> float:
        """Play one step's frames, store the observation, and return the summed reward."""
        skip = self._level.skip
        frames = skip if isinstance(skip, int) else self.np_random.integers(*skip)
        reward = 0.0
        previous = None
        for left in reversed(range(frames)):
            reward += self._play_frame(action)
            if self.ale.game_over():
                break
            if left == 1 and self._pooled:
                previous = self._read_screen()
        # Nothing is learned from the screen at game over, and gymnasium's pooling leaves it out.
        left_out = self._pooled and self.ale.game_over(with_truncation=False)
        self._frame = self._frame.copy() if left_out else self._read_screen()
        if previous is not None:
            np.maximum(self._frame, previous, out=self._frame)
        return reward

    def _play_frame(self, action: ale_py.Action) -> int:
        # ALE draws a 32-bit number for each of two players. One double is made of two such
        # numbers, and its leading 27 bits are those of the first.
        if not self._level.sticky or self._sticky_random.random_sample() >= self._level.sticky:
            self._last_action = action
        return int(self.ale.act(self._last_action))

    def _info(self, life_lost: bool) -> dict[str, Any]:
        return {
            "lives": self.ale.lives(),
            "life_lost": life_lost,
            "episode_frame_number": self.ale.getEpisodeFrameNumber(),
        }
