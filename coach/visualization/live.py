"""The window that shows a run while it goes."""

import math
import time
from collections import deque
from collections.abc import Callable
from typing import Self

import numpy as np

from coach.console.formats import number
from coach.env_spec import Array, Arrays
from coach.parameters import Preset
from coach.runs.counters import Counters
from coach.visualization.agent_scene import AgentScene
from coach.visualization.scene import Scene
from coach.visualization.watcher import Ending
from coach.workers.pool import EnvPool

MAX_FRAMES_PER_SECOND = 60
SHARE_OF_TRAINING = 0.2
"""The largest share of time that drawing takes from training."""
SHARE_WHEN_LATE = 0.5
"""The same for a real-time view that has fallen behind."""
SECONDS_TO_CATCH_UP = 0.3
"""A real-time view makes up for a shorter delay in its next steps, and accepts a longer one."""
PLOTTED_VALUES = 200


class LiveView:
    """Shows the first environment, in training and as an evaluation's `EpisodeWatcher`.

    It changes nothing in the run. Closing the window ends the view, and the run goes on.

    Args:
        real_time: slow an evaluation down to the environment's own pace. If False, nothing waits
            for the view, which shows the steps that it has time for.
    """

    def __init__(self, preset: Preset, scene: Scene, *, real_time: bool) -> None:
        from coach.human.window import Window
        from coach.visualization import panels

        options = preset.visualization
        self._shows_environment = options.render
        self._shows_observation = options.render_observation
        self._shows_actions = options.plot_action_values_online
        count = sum([self._shows_environment, self._shows_observation, self._shows_actions])
        self._window = Window((panels.WIDTH * count, panels.HEIGHT))
        self._preset_name = type(preset).__name__
        self._scene = scene
        self._real_time = real_time
        self._shows_endings = real_time and options.render and count == 1
        self._values: deque[float] = deque(maxlen=PLOTTED_VALUES)
        self._next_frame_time = 0.0
        self._next_step_time = 0.0
        self._last_frame_seconds = 0.0
        self._episode = 0
        self._episode_return = 0.0

    @classmethod
    def open(
        cls,
        preset: Preset,
        scene: Scene,
        warn: Callable[[str], None],
        *,
        real_time: bool,
    ) -> Self | None:
        """Open the window. Returns None if the preset asks for none, or if there is no display."""
        options = preset.visualization
        if not (options.render or options.render_observation or options.plot_action_values_online):
            return None
        from coach.human.window import NoDisplayError

        try:
            return cls(preset, scene, real_time=real_time)
        except NoDisplayError as error:
            warn(
                f"There is no display for a live window ({error.cause}), so this goes on without "
                "one. `coach video` and `coach dashboard` need none."
            )
            return None

    def show_training(self, pool: EnvPool, counters: Counters) -> None:
        """Draw a frame if one is due and the first environment is idle. Call it before acting."""
        if time.monotonic() < self._next_frame_time or 0 not in pool.idle():
            return
        decision = self._scene.peek(pool)
        status = f"step {counters.env_steps:,}, mean return {number(counters.train_return)}"
        self._draw_frame(pool, decision, status, mark_taken=False)

    def wants_step(self, episode: int, step: int) -> bool:
        if step == 0:
            self._episode = episode + 1
            self._episode_return = 0.0
            self._values.clear()
        return not self._window.closed

    def before_step(self, pool: EnvPool, decision: Arrays) -> None:
        if self._shows_endings:
            self._scene.before_step(pool, render=True)
        spare_seconds = self._wait_for_next_step()
        now = time.monotonic()
        keeps_up = spare_seconds > 0 and self._scene.steps_per_second <= MAX_FRAMES_PER_SECOND
        if keeps_up or now >= self._next_frame_time:
            status = f"evaluation episode {self._episode}, return {number(self._episode_return)}"
            self._draw_frame(pool, decision, status, mark_taken=True)
        if now - self._next_step_time >= SECONDS_TO_CATCH_UP:
            self._next_step_time = now
        self._next_step_time += 1 / self._scene.steps_per_second

    def after_step(self, reward: float, ending: Ending | None) -> None:
        self._episode_return += reward
        if self._shows_endings and ending not in (None, "failure") and not self._window.closed:
            picture = self._scene.final_picture()
            if picture is not None:
                self._wait_for_next_step()
                self._show(picture, f"the end of evaluation episode {self._episode}")
                self._next_step_time += 1 / self._scene.steps_per_second
                self._wait_for_next_step()

    def _wait_for_next_step(self) -> float:
        """In real time, sleep until the next step is due. Returns the seconds that were spare."""
        spare_seconds = self._next_step_time - time.monotonic() if self._real_time else 0.0
        if spare_seconds > 0:
            time.sleep(spare_seconds)
        return spare_seconds

    def _draw_frame(
        self, pool: EnvPool, decision: Arrays, status: str, *, mark_taken: bool
    ) -> None:
        from coach.visualization import panels

        start = time.monotonic()
        views = []
        self._scene.describe(pool)
        picture = self._scene.picture(pool, render=True) if self._shows_environment else None
        if picture is not None:
            shares_window = self._shows_observation or self._shows_actions
            views.append(panels.fit_to_panel(picture) if shares_window else picture)
        if self._shows_observation or (self._shows_environment and picture is None):
            views.append(self._scene.observation_panel(pool, decision))
        if self._shows_actions:
            assert isinstance(self._scene, AgentScene)  # a game refuses this panel
            outputs = self._scene.readout(pool).read(decision)
            if outputs.values is not None and math.isfinite(outputs.values[0]):
                self._values.append(float(outputs.values[0]))
            views.append(panels.action_panel(outputs, self._values, mark_taken=mark_taken))
        self._show(np.hstack(views), status)
        if not self._window.closed:
            self._schedule_next_frame(start)

    def _show(self, picture: Array, status: str) -> None:
        self._window.show(picture, f"Coach: {self._preset_name}, {status}")
        self._window.listen()
        if self._window.closed:
            self.close()

    def _schedule_next_frame(self, start: float) -> None:
        """Wait long enough that drawing keeps to its share of the time.

        The cheaper of the last two frames counts, so that one slow frame does not freeze the view.
        """
        seconds = time.monotonic() - start
        cost = min(seconds, self._last_frame_seconds)
        self._last_frame_seconds = seconds
        share = SHARE_WHEN_LATE if self._real_time else SHARE_OF_TRAINING
        self._next_frame_time = start + max(cost / share, 1 / MAX_FRAMES_PER_SECOND)

    def close(self) -> None:
        self._next_frame_time = math.inf
        self._window.close()
