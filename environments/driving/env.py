"""Actions, observations and episodes of the driving task."""

import math
from abc import ABC, abstractmethod
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import ArrayLike, NDArray

from coach.errors import InputError

from ..keys import DOWN, LEFT, RIGHT, UP, KeyCombination
from .settings import Settings
from .task import FRONT_CAMERA, RUN_UP_STEPS, STEP_SECONDS, Controls, Image, Telemetry, reward
from .trail import Trail


class DrivingEnv(gymnasium.Env[Any, ArrayLike], ABC):
    """Drive from a front camera, by throttle and steering, until a collision or the time limit.

    A simulator fills in `_place_car`, `_drive` and `_look`. All that an agent can tell about the
    task is decided here, so a policy trained in one simulator loads in another.

    The observation is the front camera's picture, or with more cameras a dict of all pictures.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": round(1 / STEP_SECONDS)}

    def __init__(self, settings: Settings, render_mode: str | None = None) -> None:
        if render_mode not in (None, "rgb_array"):
            raise InputError(f"render_mode must be 'rgb_array' or None, not {render_mode!r}.")
        self.settings = settings
        self.render_mode = render_mode
        self.action_space = gymnasium.spaces.Box(-1, 1, (2,), np.float32)
        spaces = [(name, camera.space) for name, camera in settings.cameras.items()]
        if len(spaces) > 1:
            self.observation_space = gymnasium.spaces.Dict(spaces)
        else:
            self.observation_space = settings.cameras[FRONT_CAMERA].space
        self._steps = 0
        self._trail = Trail()
        self._pictures: dict[str, Image] = {}

    @abstractmethod
    def _place_car(self) -> None:
        """Stand the car at a start drawn from `self.np_random`, with room for the run-up."""

    @abstractmethod
    def _drive(self, controls: Controls) -> Telemetry:
        """Hold the controls for `STEP_SECONDS`."""

    @abstractmethod
    def _look(self) -> dict[str, Image]:
        """What each camera sees now, in new arrays."""

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._place_car()
        for _ in range(RUN_UP_STEPS):
            car = self._drive(Controls(throttle=1.0))
        self._steps = 0
        self._trail = Trail()
        return self._observe(), _info(car)

    def step(self, action: ArrayLike) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        self._require_reset()
        controls = self._controls(action)
        car = self._drive(controls)
        self._steps += 1
        step_reward = reward(car, controls.steer, circling=self._trail.visit(car.position))
        truncated = self._steps >= self.settings.episode_steps and not car.collision
        return self._observe(), step_reward, car.collision, truncated, _info(car)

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

    def _observe(self) -> Any:
        self._pictures = self._look()
        return dict(self._pictures) if len(self._pictures) > 1 else self._pictures[FRONT_CAMERA]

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


def _info(car: Telemetry) -> dict[str, Any]:
    return {
        "measurements": np.array([car.speed], np.float32),
        "otherlane": car.otherlane,
        "offroad": car.offroad,
        "collision": car.collision,
    }
