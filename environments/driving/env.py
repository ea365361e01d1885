"""Actions, observations and episodes of the task of keeping a lane."""

from abc import ABC, abstractmethod
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import ArrayLike

from coach.errors import InputError

from .car_env import CarEnv
from .settings import Settings
from .task import FRONT_CAMERA, RUN_UP_STEPS, Controls, Image, Telemetry, reward
from .trail import Trail


class DrivingEnv(CarEnv, ABC):
    """Drive from a front camera, by throttle and steering, until a collision or the time limit.

    A simulator fills in `_place_car`, `_drive` and `_look`. All that an agent can tell about the
    task is decided here, so a policy trained in one simulator loads in another.

    The observation is the front camera's picture, or with more cameras a dict of all pictures.
    """

    def __init__(self, settings: Settings, render_mode: str | None = None) -> None:
        if settings.routes:
            raise InputError(
                f"{type(self).__name__} has only the task 'lane'. For routes, call "
                "gymnasium.make('coach/Town-v0', task='routes') or coach.make_env(preset)."
            )
        super().__init__(settings, render_mode)
        spaces = [(name, camera.space) for name, camera in settings.cameras.items()]
        if len(spaces) > 1:
            self.observation_space = gymnasium.spaces.Dict(spaces)
        else:
            self.observation_space = settings.cameras[FRONT_CAMERA].space
        self._steps = 0
        self._trail = Trail()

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

    def _observe(self) -> Any:
        self._pictures = self._look()
        return dict(self._pictures) if len(self._pictures) > 1 else self._pictures[FRONT_CAMERA]


def _info(car: Telemetry) -> dict[str, Any]:
    return {
        "measurements": np.array([car.speed], np.float32),
        "otherlane": car.otherlane,
        "offroad": car.offroad,
        "collision": car.collision,
    }
