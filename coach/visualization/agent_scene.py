"""What one agent sees and decides, for films and the live window."""

import dataclasses
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from coach.env_spec import Array, Arrays
from coach.visualization.readout import PolicyOutputs, Readout
from coach.visualization.scene import Scene, StepLog
from coach.visualization.watcher import Ending
from coach.workers.pool import EnvPool

if TYPE_CHECKING:
    from coach.agents import Agent
    from coach.agents.parts.actor import Actor
    from coach.visualization.panels import InputPanel

_STEPS_READ_AT_ONCE = 100
_FIRST_ENV = np.zeros(1, int)


class AgentScene(Scene):
    """The scene of an environment with one agent."""

    def __init__(self, agent: "Agent", frame_skip: int, warn: Callable[[str], None]) -> None:
        super().__init__(frame_skip, warn)
        self._agent = agent
        self._readout: Readout | None = None
        self._panel: InputPanel | None = None
        self._actor: Actor | None = None
        """An actor of its own, so that looking draws none of training's random numbers."""

    def readout(self, pool: EnvPool) -> Readout:
        """What puts the agent's outputs into this environment's terms."""
        if self._readout is None:
            names = self.describe(pool).action_names
            self._readout = Readout(self._agent, pool.interface.action_space, names)
        return self._readout

    def peek(self, pool: EnvPool) -> Arrays:
        self._actor = self._actor or self._agent.make_actor(1, seed=0)
        self._actor.states[:] = self._agent.actor.states[:1]
        return self._actor.act(_FIRST_ENV, pool.observations(_FIRST_ENV))

    def observation_panel(self, pool: EnvPool, decision: Arrays) -> Array:
        from coach.visualization.panels import InputPanel

        self._panel = self._panel or InputPanel(pool.env_spec)
        return self._panel.draw(decision, self.readout(pool).inputs(decision))

    def new_step_log(self) -> StepLog:
        return _DecisionLog(self)


class _DecisionLog:
    """An agent's decisions. They are read in batches, which may need a call to the network."""

    def __init__(self, scene: AgentScene) -> None:
        self._scene = scene
        self._readout: Readout | None = None
        self._unread_decisions: list[Arrays] = []
        self._outputs: list[PolicyOutputs] = []

    def add_decision(self, pool: EnvPool, decision: Arrays) -> None:
        self._readout = self._scene.readout(pool)
        self._unread_decisions.append(decision)
        if len(self._unread_decisions) == _STEPS_READ_AT_ONCE:
            self._read_decisions()

    def add_outcome(self, ending: Ending | None) -> None:
        """The trace itself has the one agent's reward."""

    def entries(self) -> dict[str, Any]:
        self._read_decisions()
        entries: dict[str, Any] = _concatenate(self._outputs)
        return entries

    def _read_decisions(self) -> None:
        if self._readout and self._unread_decisions:
            self._outputs.append(self._readout.read(_concatenate(self._unread_decisions)))
            self._unread_decisions = []


def _concatenate(parts: list[Any]) -> Any:
    """Join nested structures of the same form along time. Dataclasses become dicts.

    Whatever is not an array, such as a name, is taken from the first.
    """
    first = parts[0]
    if isinstance(first, np.ndarray):
        return np.concatenate(parts)
    if isinstance(first, dict):
        return {key: _concatenate([part[key] for part in parts]) for key in first}
    if isinstance(first, list):
        return [_concatenate(list(items)) for items in zip(*parts, strict=True)]
    if dataclasses.is_dataclass(first):
        return _concatenate([vars(part) for part in parts])
    return first
