"""The live window and the films of a run, as its preset's `visualization` asks for them."""

from contextlib import suppress
from pathlib import Path

from coach.console.console import Console
from coach.console.heartbeat import phase
from coach.parameters import VisualizationParameters
from coach.visualization.film import Film
from coach.visualization.gif import Gif
from coach.visualization.live import LiveView
from coach.visualization.scene import Scene
from coach.visualization.watcher import EpisodeWatcher

GIF = "evaluation.gif"
TRACE = "evaluation.trace"
BEST_GIFS = "gifs"
FILMED_STEPS = 300


class Visualizer:
    """Films evaluations, and writes the films that turn out to be wanted into `folder`."""

    def __init__(
        self,
        options: VisualizationParameters,
        scene: Scene,
        live_view: LiveView | None,
        folder: Path,
        console: Console,
    ) -> None:
        self.live_view = live_view
        self._films_final = options.dump_gifs
        self._films_best = options.dump_best_gifs
        self._scene = scene
        self._folder = folder
        self._console = console
        self._film: Film | None = None
        self._gif = Gif()

    def watchers(self, *, may_be_final: bool = False) -> list[EpisodeWatcher]:
        """Begin a new film if one is wanted, and return all that follow the next evaluation."""
        watchers: list[EpisodeWatcher] = []
        self._film = None
        self._gif = Gif()
        if self._films_best or (self._films_final and may_be_final):
            self._film = Film(
                self._scene,
                self._gif.add,
                steps=FILMED_STEPS,
                render=self._films_best,
                with_trace=may_be_final,
            )
            watchers.append(self._film)
        if self.live_view:
            watchers.append(self.live_view)
        return watchers

    def write_best_gif(self, name: str, mean_return: float) -> None:
        """Keep the last evaluation's GIF in `gifs/`, if `dump_best_gifs` is on."""
        if self._films_best and self._gif.frames:
            path = self._folder / BEST_GIFS / f"{name}_return_{mean_return:.6g}.gif"
            with suppress(OSError):  # writing the file reports it
                path.parent.mkdir(exist_ok=True)
            self._gif.write(path)
            self._console.say(f"Wrote {path}")

    def write_final_film(self) -> None:
        """Write the last evaluation's trace, and its GIF if it has pictures."""
        if self._films_final and self._film:
            with phase("Writing the trace"):
                self._film.write_trace(self._folder / TRACE)
            if self._gif.frames:
                self._gif.write(self._folder / GIF)

    def close(self) -> None:
        if self.live_view:
            self.live_view.close()
