"""Filming an evaluation: pictures for a video, and a trace of its first episode."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from coach.env_spec import Array, Arrays
from coach.visualization.readout import Readout, Thoughts
from coach.visualization.scene import Scene
from coach.visualization.trace import encode_frame, write_trace
from coach.workers.pool import EnvPool

if TYPE_CHECKING:
    from coach.visualization.panels import InputPanel

_STEPS_READ_AT_ONCE = 100

Reel = Callable[[Array, float], None]
"""Takes a picture, and the steps that make a second."""


class Film:
    """A watcher of the first `episodes`, for `steps` in all."""

    def __init__(
        self,
        scene: Scene,
        reel: Reel,
        *,
        steps: int,
        drawn: bool,
        episodes: int = 1,
        traced: bool = True,
    ) -> None:
        """If `drawn`, each step has a picture: the environment's own, or one of its numbers."""
        self._scene, self._reel, self._drawn = scene, reel, drawn
        self._most_steps, self._episodes, self._traced = steps, episodes, traced
        self.steps = 0
        self.returns: list[float] = []
        self.ended = False
        """Whether the last step ended its episode."""
        self._panel: InputPanel | None = None
        self._start_trace()

    def _start_trace(self) -> None:
        self._unread: list[Arrays] = []
        self._thoughts: list[Thoughts] = []
        self._frames: list[bytes] = []
        self._rewards: list[float] = []
        self._first_ended = False

    @property
    def is_full(self) -> bool:
        return self.steps >= self._most_steps

    def wants(self, episode: int, step: int) -> bool:
        wanted = episode < self._episodes and not self.is_full
        if wanted and not step:
            self.returns[episode:] = [0.0]  # an episode starts again if its worker was lost
            if not episode:
                self._start_trace()
        return wanted

    def see(self, pool: EnvPool, decision: Arrays) -> None:
        self._readout: Readout = self._scene.readout(pool)
        picture = self._scene.picture(pool, drawn=self._drawn)
        if self._traced and len(self.returns) == 1:
            self._unread.append(decision)
            if len(self._unread) == _STEPS_READ_AT_ONCE:
                self._read()
            if picture is not None and len(self._frames) == len(self._rewards):
                self._frames.append(encode_frame(picture))
        if picture is None and self._drawn:
            from coach.visualization.panels import InputPanel

            self._panel = self._panel or InputPanel(pool.env_spec)
            picture = self._panel.draw(decision, self._readout.inputs(decision))
        if picture is not None:
            self._reel(picture, self._scene.steps_per_second)

    def settle(self, reward: float, ended: bool) -> None:
        self.steps, self.ended = self.steps + 1, ended
        self.returns[-1] += reward
        if len(self.returns) == 1:
            self._rewards.append(reward)
            self._first_ended = ended

    def _read(self) -> None:
        if rows := self._unread:
            joined = {key: np.concatenate([row[key] for row in rows]) for key in rows[0]}
            self._thoughts.append(self._readout.read(joined))
            self._unread = []

    def write_trace(self, path: Path) -> None:
        self._read()
        episode = {
            "steps_per_second": self._scene.steps_per_second,
            "ended": self._first_ended,
            "rewards": self._rewards,
        }
        write_trace(path, episode | _joined(self._thoughts), self._frames)


def _joined(parts: list[Any]) -> Any:
    """One structure from several of the same form, with their arrays joined along time."""
    first = parts[0]
    if isinstance(first, np.ndarray):
        return np.concatenate(parts)
    if isinstance(first, dict):
        return {key: _joined([part[key] for part in parts]) for key in first}
    if isinstance(first, list):
        return [_joined(list(items)) for items in zip(*parts, strict=True)]
    return _joined(list(map(vars, parts))) if dataclasses.is_dataclass(first) else first
