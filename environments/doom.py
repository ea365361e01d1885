"""ViZDoom's scenarios, and a user's own."""

import math
import weakref
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
import vizdoom
from numpy.typing import NDArray

from coach.errors import RunError
from coach.parameters.environments import EnvironmentParameters
from coach.simulator import Env, Simulator

from . import doom_engine
from .doom_scenario import Scenario
from .keys import DOWN, FIRE, LEFT, RIGHT, UP, KeyCombination

DoomFrame = NDArray[np.uint8]

_ENGINE_FAILURES = (vizdoom.ViZDoomErrorException, vizdoom.ViZDoomUnexpectedExitException)
_KEYS = {
    "ATTACK": FIRE,
    "MOVE_FORWARD": UP,
    "MOVE_BACKWARD": DOWN,
    "TURN_LEFT": LEFT,
    "TURN_RIGHT": RIGHT,
    "MOVE_LEFT": LEFT + "q",
    "MOVE_RIGHT": RIGHT + "e",
    "USE": "f",
}
"""Each of these buttons takes the first of its keys that an earlier one has not."""
_SPARE_KEYS = "1234567890rtyuiopghjklzxcvbnm,./;'[]-="


class DoomSimulator(Simulator):
    """`env.level` is a scenario's name or a `.cfg` file, and `env.arguments` changes its lines."""

    name = "ViZDoom"
    applies = frozenset({"frame_skip"})

    def __init__(self, parameters: EnvironmentParameters) -> None:
        super().__init__(parameters)
        settings = dict(parameters.arguments)
        self._render_mode = settings.pop("render_mode", None)
        self._scenario = Scenario(str(parameters.level), settings)
        self._frame_skip = parameters.frame_skip
        self.files = self._scenario.wads
        if self._scenario.overridden:
            self.notice = (
                f"Coach uses its own {', '.join(self._scenario.overridden)}, not those of "
                f"{parameters.level}. To change how the screen is drawn, set env.arguments."
            )

    def make(self, index: int) -> Env:
        return DoomGame(self._scenario.configure(), self._frame_skip, self._render_mode)


class DoomGame(gymnasium.Env[DoomFrame, np.int64]):
    """Action 0 does nothing, and each other presses one button. The first reset starts the engine.

    The engine draws nothing once it has ended an episode. So it is given no time limit, and the
    tics are counted here: a truncated episode then has a last frame to bootstrap from.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 35}

    def __init__(
        self, game: vizdoom.DoomGame, frame_skip: int, render_mode: str | None = None
    ) -> None:
        self.game = game
        buttons = game.get_available_buttons_size()
        shape = (game.get_screen_height(), game.get_screen_width(), 3)
        self.action_space = gymnasium.spaces.Discrete(1 + buttons)
        self.observation_space = gymnasium.spaces.Box(0, 255, shape, np.uint8)
        self.metadata = self.metadata | {"render_fps": game.get_ticrate() / frame_skip}
        self.render_mode = render_mode

        self._presses = np.eye(1 + buttons)[:, 1:].tolist()
        self._variables = game.get_available_game_variables()
        self._frame_skip = frame_skip
        self._time_limit = game.get_episode_timeout() or math.inf
        self._tics_left = self._time_limit
        game.set_episode_timeout(0)
        self._frame: DoomFrame = np.zeros(shape, np.uint8)
        self._stop_engine: Callable[[], object] | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[DoomFrame, dict[str, Any]]:
        super().reset(seed=seed)
        try:
            if self._stop_engine is None:
                self._stop_engine = weakref.finalize(self, doom_engine.start(self.game).close)
            self.game.set_seed(int(self.np_random.integers(2**32)))
            self.game.new_episode()
        except _ENGINE_FAILURES as error:
            raise self._close_after_failure(error) from error
        self._tics_left = self._time_limit
        return self._observe()

    def step(self, action: np.int64) -> tuple[DoomFrame, float, bool, bool, dict[str, Any]]:
        if not 0 <= action < len(self._presses):
            raise ValueError(f"This scenario takes {self.action_space}, not {action}.")
        tics = int(min(self._frame_skip, self._tics_left))
        self._tics_left -= tics
        try:
            reward = self.game.make_action(self._presses[action], tics)
        except _ENGINE_FAILURES as error:
            raise self._close_after_failure(error) from error
        # In a deathmatch, the engine waits for a dead player to come back.
        terminated = self.game.is_episode_finished() or self.game.is_player_dead()
        frame, info = self._observe()
        return frame, reward, terminated, not terminated and self._tics_left == 0, info

    def render(self) -> Any:
        return self._frame

    def get_action_meanings(self) -> list[str]:
        return ["NOOP", *(button.name for button in self.game.get_available_buttons())]

    def get_keys_to_action(self) -> dict[KeyCombination, int]:
        buttons = self.get_action_meanings()
        keys: dict[KeyCombination, int] = {(): 0}
        with_usual_keys = [button for button in _KEYS if button in buttons]
        others = [button for button in buttons[1:] if button not in _KEYS]
        for button in with_usual_keys + others:
            free = next(key for key in _KEYS.get(button, "") + _SPARE_KEYS if (key,) not in keys)
            keys[(free,)] = buttons.index(button)
        return keys

    def close(self) -> None:
        if self._stop_engine is not None:
            self._stop_engine()
            self._stop_engine = None

    def _observe(self) -> tuple[DoomFrame, dict[str, Any]]:
        """The frame and the info. After a terminal step, the frame is the one before it."""
        state = self.game.get_state()
        self._frame = self._frame.copy() if state is None else state.screen_buffer
        if not self._variables:
            return self._frame, {}
        values = (
            state.game_variables if state else [*map(self.game.get_game_variable, self._variables)]
        )
        return self._frame, {"measurements": np.array(values, np.float32)}

    def _close_after_failure(self, error: Exception) -> RunError:
        self.close()
        return RunError(f"ViZDoom's engine stopped: {error}")
