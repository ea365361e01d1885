"""What both driving tasks share: the action, the keyboard, and showing the front camera."""

import math
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import ArrayLike, NDArray

from coach.errors import InputError

from ..keys import DOWN, LEFT, RIGHT, UP, KeyCombination
from .settings import Settings
from .task import FRONT_CAMERA, STEP_SECONDS, Controls, Image


class CarEnv(gymnasium.Env[Any, ArrayLike]):
    """A car with two controls, throttle and steering, each from −1 to 1."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": round(1 / STEP_SECONDS)}

    def __init__(self, settings: Settings, render_mode: str | None = None) -> None:
        if render_mode not in (None, "rgb_array"):
            raise InputError(f"render_mode must be 'rgb_array' or None, not {render_mode!r}.")
        self.settings = settings
        self.render_mode = render_mode
        self.action_space = gymnasium.spaces.Box(-1, 1, (2,), np.float32)
        self._pictures: dict[str, Image] = {}

    def render(self) -> Any:
        """The front camera's latest picture."""
        if self.render_mode is None:
            return None
        self._require_reset()
        picture = self._pictures[FRONT_CAMERA]
        return picture.copy() if picture.ndim == 3 else np.dstack([picture] * 3)

    def get_action_meanings(self) -> list[str]:
        """The names of an action's two numbers, for the dashboard and the live window."""
        return ["throttle", "steer"]

    def get_keys_to_action(self) -> dict[KeyCombination, NDArray[np.float32]]:
        """Coach's nine actions: full throttle, half the brake, and half the steering lock."""
        pedals: dict[KeyCombination, float] = {(): 0, (UP,): 1, (DOWN,): -0.5}
        wheel: dict[KeyCombination, float] = {(): 0, (LEFT,): -0.5, (RIGHT,): 0.5}
        return {
            pedal + turn: np.array([pedals[pedal], wheel[turn]], np.float32)
            for pedal in pedals
            for turn in wheel
        }

    def _traffic_random(self, seed: int | None) -> np.random.Generator:
        """A generator from a seed in the settings file, or else from the episode's."""
        return np.random.default_rng(self.np_random.integers(2**32) if seed is None else seed)

    def _controls(self, action: ArrayLike) -> Controls:
        values = np.asarray(action, dtype=float)
        if values.shape != (2,) or any(map(math.isnan, values)):
            raise InputError(f"An action is two numbers, throttle and steer, not {action!r}.")
        pedal, steer = (min(max(value, -1.0), 1.0) for value in values.tolist())
        brake = max(-pedal, 0.0) if self.settings.allow_braking else 0.0
        return Controls(max(pedal, 0.0), steer, brake)

    def _require_reset(self) -> None:
        if not self._pictures:
            raise gymnasium.error.ResetNeeded("Call reset() first: there is no car yet.")
