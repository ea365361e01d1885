"""Filming an evaluation: pictures for a video, and a trace of its first episode."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from coach.env_spec import Array, Arrays
from coach.visualization.readout import PolicyOutputs, Readout
from coach.visualization.scene import Scene
from coach.visualization.trace import encode_frame, write_trace
from coach.visualization.watcher import Ending
from coach.workers.pool import EnvPool

if TYPE_CHECKING:
    from coach.visualization.panels import InputPanel

_STEPS_READ_AT_ONCE = 100


class Film:
    """An `EpisodeWatcher` that passes a picture of each step to a video.

    Args:
        add_frame: takes a picture, and how many of them make a second of real time.
        steps: the most steps to film, over all episodes.
        render: give each step a picture: the environment's own, its observation's image, or a
            chart of its numbers. If False, only an observation's image is used.
        episodes: how many episodes to film.
        with_trace: also gather the first episode for `write_trace`.
    """

    def __init__(
        self,
        scene: Scene,
        add_frame: Callable[[Array, float], None],
        *,
        steps: int,
        render: bool,
        episodes: int = 1,
        with_trace: bool = True,
    ) -> None:
        self._scene = scene
        self._add_frame = add_frame
        self._max_steps = steps
        self._render = render
        self._episodes = episodes
        self._with_trace = with_trace
        self._panel: InputPanel | None = None
        self._trace = _EpisodeTrace()
        self.steps = 0
        self.returns: list[float] = []
        self.ended = False
        """Whether the last step ended its episode."""

    @property
    def is_full(self) -> bool:
        return self.steps >= self._max_steps

    def wants_step(self, episode: int, step: int) -> bool:
        if episode >= self._episodes or self.is_full:
            return False
        if step == 0:  # possibly for the second time, after a worker has failed
            del self.returns[episode:]
            self.returns.append(0.0)
            if episode == 0:
                self._trace = _EpisodeTrace()
        return True

    @property
    def _is_tracing(self) -> bool:
        return self._with_trace and len(self.returns) == 1

    def before_step(self, pool: EnvPool, decision: Arrays) -> None:
        readout = self._scene.readout(pool)
        picture = self._scene.picture(pool, render=self._render)
        if self._is_tracing:
            self._trace.add_step(readout, decision, picture)
        if picture is None and self._render:
            from coach.visualization.panels import InputPanel

            self._panel = self._panel or InputPanel(pool.env_spec)
            picture = self._panel.draw(decision, readout.inputs(decision))
        if picture is not None:
            self._add_frame(picture, self._scene.steps_per_second)

    def after_step(self, reward: float, ending: Ending | None) -> None:
        self.steps += 1
        self.ended = ending is not None
        self.returns[-1] += reward
        if self._is_tracing:
            self._trace.add_outcome(reward, ending)

    def write_trace(self, path: Path) -> None:
        self._trace.write(path, self._scene.steps_per_second)


class _EpisodeTrace:
    """Gathers one episode. Decisions are read in batches, which may need a call to the network."""

    def __init__(self) -> None:
        self._readout: Readout | None = None
        self._unread_decisions: list[Arrays] = []
        self._outputs: list[PolicyOutputs] = []
        self._frames: list[bytes] = []
        self._rewards: list[float] = []
        self._ending: Ending | None = None

    def add_step(self, readout: Readout, decision: Arrays, picture: Array | None) -> None:
        self._readout = readout
        self._unread_decisions.append(decision)
        if len(self._unread_decisions) == _STEPS_READ_AT_ONCE:
            self._read_decisions()
        has_every_frame = len(self._frames) == len(self._rewards)
        if picture is not None and has_every_frame:
            self._frames.append(encode_frame(picture))

    def add_outcome(self, reward: float, ending: Ending | None) -> None:
        self._rewards.append(reward)
        self._ending = ending

    def _read_decisions(self) -> None:
        if self._readout and self._unread_decisions:
            self._outputs.append(self._readout.read(_concatenate(self._unread_decisions)))
            self._unread_decisions = []

    def write(self, path: Path, steps_per_second: float) -> None:
        self._read_decisions()
        episode = {
            "steps_per_second": steps_per_second,
            "ended": self._ending is not None,
            "ending": self._ending,
            "rewards": self._rewards,
        }
        write_trace(path, episode | _concatenate(self._outputs), self._frames)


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
