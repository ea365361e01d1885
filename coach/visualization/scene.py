"""What there is to see of a pool's first environment: its picture, its pace and its actions."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Protocol

from coach.env_spec import Array, Arrays
from coach.visualization.watcher import Ending
from coach.workers import drawing
from coach.workers.pool import EnvPool

DEFAULT_STEPS_PER_SECOND = 15.0


class StepLog(Protocol):
    """Gathers what the agent, or a game's agents, did in each step of one episode."""

    def add_decision(self, pool: EnvPool, decision: Arrays) -> None: ...

    def add_outcome(self, ending: Ending | None) -> None: ...

    def entries(self) -> dict[str, Any]:
        """Its part of `trace.json`."""


class Scene(ABC):
    """Asks the first environment of a run's pools for pictures. Its worker must be idle.

    `AgentScene` adds what one agent sees and does, and `GameScene` what a game's agents do.

    Args:
        frame_skip: how many of the environment's own steps Coach joins into one.
        warn: tells the user if the environment fails to draw itself.
    """

    def __init__(self, frame_skip: int, warn: Callable[[str], None]) -> None:
        self._frame_skip = frame_skip
        self._warn = warn
        self._description: drawing.Description | None = None
        self._can_render = False
        self.steps_per_second = DEFAULT_STEPS_PER_SECOND
        """The agent's steps in a second of real time. It is known once a pool has been asked."""

    def describe(self, pool: EnvPool) -> drawing.Description:
        """What the environment says of itself. It is asked once."""
        if self._description is None:
            found: drawing.Description = pool.ask(drawing.describe)
            self._can_render = found.draws
            if found.steps_per_second:
                self.steps_per_second = found.steps_per_second / self._frame_skip
            self._description = found
        return self._description

    def picture(self, pool: EnvPool, *, render: bool) -> Array | None:
        """The environment's `render()`, or else the observation's image, if there is either.

        Args:
            render: if False, only the observation's image is wanted.
        """
        self.describe(pool)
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

    def before_step(self, pool: EnvPool, *, render: bool) -> None:
        """Prepare to follow the next step. With `render`, a `final_picture` may be asked for."""
        self.describe(pool)

    def final_picture(self) -> Array | None:
        """After the step that has ended an episode: a picture of that end, if one is kept."""
        return None

    @abstractmethod
    def peek(self, pool: EnvPool) -> Arrays:
        """A decision to show for the first training environment. It changes nothing in the run."""

    @abstractmethod
    def observation_panel(self, pool: EnvPool, decision: Arrays) -> Array:
        """A picture of the preprocessed observation on which a decision was made."""

    @abstractmethod
    def new_step_log(self) -> StepLog:
        """An empty log, for a trace."""
