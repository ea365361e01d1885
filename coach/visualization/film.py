"""Filming an evaluation: pictures for a video, and a trace of its first episode."""

from collections.abc import Callable
from pathlib import Path

from coach.env_spec import Array, Arrays
from coach.visualization.scene import Scene, StepLog
from coach.visualization.trace import encode_frame, write_trace
from coach.visualization.watcher import Ending
from coach.workers.pool import EnvPool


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
        self._trace = _EpisodeTrace(scene.new_step_log())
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
                self._trace = _EpisodeTrace(self._scene.new_step_log())
        return True

    @property
    def _is_tracing(self) -> bool:
        return self._with_trace and len(self.returns) == 1

    def before_step(self, pool: EnvPool, decision: Arrays) -> None:
        self._scene.before_step(pool, render=self._render)
        picture = self._scene.picture(pool, render=self._render)
        if self._is_tracing:
            self._trace.add_step(pool, decision, picture)
        if picture is None and self._render:
            picture = self._scene.observation_panel(pool, decision)
        if picture is not None:
            self._add_frame(picture, self._scene.steps_per_second)

    def after_step(self, reward: float, ending: Ending | None) -> None:
        self.steps += 1
        self.ended = ending is not None
        self.returns[-1] += reward
        picture = None
        if self._render and ending not in (None, "failure"):
            picture = self._scene.final_picture()
        if picture is not None:
            self._add_frame(picture, self._scene.steps_per_second)
        if self._is_tracing:
            self._trace.add_outcome(reward, ending, picture)

    def write_trace(self, path: Path) -> None:
        self._trace.write(path, self._scene.steps_per_second)


class _EpisodeTrace:
    """Gathers one episode: its pictures and rewards, and in `log` what its agents did."""

    def __init__(self, log: StepLog) -> None:
        self._log = log
        self._frames: list[bytes] = []
        self._rewards: list[float] = []
        self._ending: Ending | None = None

    def add_step(self, pool: EnvPool, decision: Arrays, picture: Array | None) -> None:
        self._log.add_decision(pool, decision)
        self._add_picture(picture)

    def add_outcome(self, reward: float, ending: Ending | None, picture: Array | None) -> None:
        self._log.add_outcome(ending)
        self._rewards.append(reward)
        self._ending = ending
        self._add_picture(picture)

    def _add_picture(self, picture: Array | None) -> None:
        has_every_frame = len(self._frames) == len(self._rewards)
        if picture is not None and has_every_frame:
            self._frames.append(encode_frame(picture))

    def write(self, path: Path, steps_per_second: float) -> None:
        episode = {
            "steps_per_second": steps_per_second,
            "ended": self._ending is not None,
            "ending": self._ending,
            "rewards": self._rewards,
        }
        write_trace(path, episode | self._log.entries(), self._frames)
