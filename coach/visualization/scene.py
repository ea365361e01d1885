"""What there is to see of a pool's first environment: its picture, its pace and its actions."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from coach.env_spec import Array
from coach.visualization.readout import Readout
from coach.workers import drawing
from coach.workers.pool import EnvPool

if TYPE_CHECKING:
    from coach.agents import Agent

DEFAULT_STEPS_PER_SECOND = 15.0


class Scene:
    """Asks the first environment of a run's pools for pictures. Its worker must be idle.

    Args:
        frame_skip: how many of the environment's own steps Coach joins into one.
        warn: tells the user if the environment fails to draw itself.
    """

    def __init__(self, agent: "Agent", frame_skip: int, warn: Callable[[str], None]) -> None:
        self._agent = agent
        self._frame_skip = frame_skip
        self._warn = warn
        self._readout: Readout | None = None
        self._can_render = False
        self.steps_per_second = DEFAULT_STEPS_PER_SECOND
        """The agent's steps in a second of real time. It is known once a pool has been asked."""

    def readout(self, pool: EnvPool) -> Readout:
        """What puts the agent's outputs into this environment's terms."""
        if self._readout is None:
            found = pool.ask(drawing.describe)
            self._can_render = found.draws
            if found.steps_per_second:
                self.steps_per_second = found.steps_per_second / self._frame_skip
            self._readout = Readout(self._agent, pool.interface.action_space, found.action_names)
        return self._readout

    def picture(self, pool: EnvPool, *, render: bool) -> Array | None:
        """The environment's `render()`, or else the observation's image, if there is either.

        Args:
            render: if False, only the observation's image is wanted.
        """
        self.readout(pool)
        if render and self._can_render:
            picture_or_problem: Array | str = pool.ask(drawing.draw)
            if not isinstance(picture_or_problem, str):
                return picture_or_problem
            self._can_render = False
            self._warn(
                f"The environment cannot draw itself ({picture_or_problem}), so its observation "
                "is shown."
            )
        return pool.picture()
