"""The window that shows a run while it goes."""

import math
import time
from collections import deque
from typing import TYPE_CHECKING, Self

import numpy as np

from coach.console.console import number
from coach.env_spec import Array, Arrays
from coach.runs.counters import Counters
from coach.training.builder import Builder
from coach.visualization.scene import Scene
from coach.workers.pool import EnvPool

if TYPE_CHECKING:
    from coach.agents import Agent

MOST_FRAMES_PER_SECOND = 60
SHARE_OF_TIME = 0.2
"""The most that drawing takes from training."""
SHARE_WHEN_LATE = 0.5
"""The most that it takes from a paced view which has fallen behind real time."""
PLOTTED_VALUES = 200


class LiveView:
    """Shows the first environment. It reads the run and changes nothing in it.

    Unless it is `paced`, nothing waits for it: it shows the steps that it has time for. Closing
    the window ends the view, and the run goes on.
    """

    def __init__(self, builder: Builder, agent: "Agent", scene: Scene, *, paced: bool) -> None:
        from coach.human.window import Window
        from coach.visualization import panels

        shown = builder.preset.visualization
        self._parts = shown.render, shown.render_observation, shown.plot_action_values_online
        self._window = Window((panels.WIDTH * sum(self._parts), panels.HEIGHT))
        self._name, self._agent, self._scene = type(builder.preset).__name__, agent, scene
        self._onlooker = agent.make_actor(1, seed=0)
        self._inputs = panels.InputPanel(agent.env_spec)
        self._values: deque[float] = deque(maxlen=PLOTTED_VALUES)
        self._paced, self._next_frame, self._next_step = paced, 0.0, 0.0
        self._episode, self._return, self._cost = 0, 0.0, 0.0

    @classmethod
    def open(cls, builder: Builder, agent: "Agent", scene: Scene, *, paced: bool) -> Self | None:
        """None if the preset asks for no window, or if there can be none."""
        shown = builder.preset.visualization
        if not (shown.render or shown.render_observation or shown.plot_action_values_online):
            return None
        from coach.human.window import NoDisplayError

        try:
            return cls(builder, agent, scene, paced=paced)
        except NoDisplayError as error:
            builder.console.warn(
                f"There is no display for a live window ({error.cause}), so this goes on without "
                "one. `coach video` and `coach dashboard` need none."
            )
            return None

    def glance(self, pool: EnvPool, envs: Array, counters: Counters) -> None:
        """Call it in training, before the agent acts in `envs`."""
        if time.monotonic() >= self._next_frame and envs.size and not envs[0]:
            self._onlooker.states[:] = self._agent.actor.states[:1]
            decision = self._onlooker.act(envs[:1], pool.observations(envs[:1]))
            status = f"step {counters.env_steps:,}, mean return {number(counters.train_return)}"
            self._show(pool, decision, status, mark_taken=False)

    # As the watcher of an evaluation

    def wants(self, episode: int, step: int) -> bool:
        if not step:
            self._episode, self._return = episode + 1, 0.0
            self._values.clear()
        return not self._window.closed

    def see(self, pool: EnvPool, decision: Arrays) -> None:
        spare = self._next_step - time.monotonic() if self._paced else 0.0
        if spare > 0:
            time.sleep(spare)
        now = time.monotonic()
        keeps_up = spare > 0 and self._scene.steps_per_second <= MOST_FRAMES_PER_SECOND
        if keeps_up or now >= self._next_frame:
            status = f"evaluation episode {self._episode}, return {number(self._return)}"
            self._show(pool, decision, status, mark_taken=True)
        # A short delay is made up for by the next few steps. After a long one, time starts anew.
        due = self._next_step if now - self._next_step < 0.3 else now
        self._next_step = due + 1 / self._scene.steps_per_second

    def settle(self, reward: float, ended: bool) -> None:
        self._return += reward

    def _show(self, pool: EnvPool, decision: Arrays, status: str, *, mark_taken: bool) -> None:
        from coach.visualization import panels

        start, views = time.monotonic(), []
        environment, observation, actions = self._parts
        thoughts = self._scene.readout(pool).read(decision)
        picture = self._scene.picture(pool, drawn=True) if environment else None
        if picture is not None:
            views.append(panels.fitted(picture) if observation or actions else picture)
        if observation or (environment and picture is None):
            views.append(self._inputs.draw(decision, thoughts.inputs))
        if actions:
            if thoughts.values is not None and math.isfinite(thoughts.values[0]):
                self._values.append(float(thoughts.values[0]))
            views.append(panels.action_panel(thoughts, self._values, mark_taken=mark_taken))
        self._window.show(np.hstack(views), f"Coach: {self._name}, {status}")
        self._window.listen()
        # The first frame loads libraries, and one slow frame is no reason to freeze the view.
        before, self._cost = self._cost, time.monotonic() - start
        pause = min(before, self._cost) / (SHARE_WHEN_LATE if self._paced else SHARE_OF_TIME)
        self._next_frame = start + max(pause, 1 / MOST_FRAMES_PER_SECOND)
        if self._window.closed:
            self.close()

    def close(self) -> None:
        self._next_frame = math.inf
        self._window.close()
