"""A pool's first environment, as a spectator sees it."""

from typing import TYPE_CHECKING

from coach.env_spec import Array
from coach.training.builder import Builder
from coach.visualization.readout import Readout
from coach.workers import drawing
from coach.workers.pool import EnvPool

if TYPE_CHECKING:
    from coach.agents import Agent

DEFAULT_STEPS_PER_SECOND = 15.0


class Scene:
    """Serves all the pools of one run. The first worker must be idle when it is given one."""

    def __init__(self, builder: Builder, agent: "Agent") -> None:
        self._assembly, self._agent = builder, agent
        self._readout: Readout | None = None
        self._draws = False
        self.steps_per_second = DEFAULT_STEPS_PER_SECOND
        """In real time. Known once a pool has been seen."""

    def readout(self, pool: EnvPool) -> Readout:
        if self._readout is None:
            found: drawing.Description = pool.ask(drawing.describe)
            self._draws = found.draws
            if found.steps_per_second:
                skips_itself = "frame_skip" in self._assembly.simulator.applies
                skip = 1 if skips_itself else vars(self._assembly.preset.env)["frame_skip"]
                self.steps_per_second = found.steps_per_second / skip
            self._readout = Readout(self._agent, pool.interface.action_space, found.action_names)
        return self._readout

    def picture(self, pool: EnvPool, *, drawn: bool) -> Array | None:
        """What the environment draws if `drawn` and if it can, or else the observation's image."""
        self.readout(pool)
        if drawn and self._draws:
            picture: Array | str = pool.ask(drawing.draw)
            if not isinstance(picture, str):
                return picture
            self._draws = False
            self._assembly.console.warn(
                f"The environment cannot draw itself ({picture}), so its observation is shown."
            )
        return pool.picture()
