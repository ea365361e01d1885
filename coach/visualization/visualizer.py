"""All that watches a run, as its `visualization` asks: the live window, and films."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from coach.runs.counters import Counters
from coach.training.builder import Builder
from coach.training.evaluation import Watcher
from coach.visualization.film import Film
from coach.visualization.gif import Gif
from coach.visualization.live import LiveView
from coach.visualization.scene import Scene

if TYPE_CHECKING:
    from coach.agents import Agent

GIF, TRACE, BEST_GIFS = "evaluation.gif", "evaluation.trace", "gifs"
FILMED_STEPS = 300


class Visualizer:
    def __init__(
        self, builder: Builder, agent: "Agent", folder: Path, *, paced: bool = False
    ) -> None:
        """If `paced`, the window shows evaluations in real time, and they wait for it."""
        shown = builder.preset.visualization
        self._films_last, self._films_best = shown.dump_gifs, shown.dump_best_gifs
        self._folder, self._console, self._scene = folder, builder.console, Scene(builder, agent)
        self._film: Film | None = None
        self._gif = Gif()
        self.live = LiveView.open(builder, agent, self._scene, paced=paced)

    def watchers(self, *, may_be_last: bool = False) -> list[Watcher]:
        """For the next evaluation."""
        self._film, self._gif = None, Gif()
        if self._films_best or (self._films_last and may_be_last):
            self._film = Film(
                self._scene,
                self._gif.add,
                steps=FILMED_STEPS,
                drawn=self._films_best,
                traced=may_be_last,
            )
        return [watcher for watcher in (self._film, self.live) if watcher]

    def note(self, mean: float, counters: Counters) -> None:
        """Take the return of an evaluation in training, before `counters` does."""
        if counters.best_return is None or mean > counters.best_return:
            self.keep_gif(f"{counters.unit.plural}_{counters.steps:09}", mean)

    def keep_gif(self, name: str, mean: float) -> None:
        if self._films_best and self._gif.frames:
            path = self._folder / BEST_GIFS / f"{name}_return_{mean:.6g}.gif"
            with suppress(OSError):  # writing the file reports it
                path.parent.mkdir(exist_ok=True)
            self._gif.write(path)
            self._console.say(f"Wrote {path}")

    def keep_last_film(self) -> None:
        if self._films_last and self._film:
            self._film.write_trace(self._folder / TRACE)
            if self._gif.frames:
                self._gif.write(self._folder / GIF)

    def close(self) -> None:
        if self.live:
            self.live.close()
