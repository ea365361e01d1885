"""Where a run starts: from nothing, from another run's weights, or from its own checkpoint."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from coach.console.console import Console
from coach.errors import CoachError, InputError
from coach.parameters import Preset
from coach.runs.archives import DamageError
from coach.runs.checkpoints import Checkpoint
from coach.runs.counters import Counters
from coach.runs.files import remove_partial_files
from coach.runs.reader import SavedRun
from coach.state import State, without_episodes
from coach.training.collector import unplayed_episodes
from coach.training.loop import Trainer
from coach.workers.seeds import SeedStream

if TYPE_CHECKING:
    from coach.agents import Agent


class Start:
    def __init__(self, preset: Preset, resumed: SavedRun | None, console: Console) -> None:
        self._console, self._resumes = console, False
        self.envs = preset.num_threads * preset.env.envs_per_worker
        self.counters, self.episodes = Counters(), SeedStream()
        self._checkpoint: Checkpoint | None = None
        self._why_no_replay = "checkpoint_replay was off"
        if resumed:
            remove_partial_files(resumed.path)
            if resumed.has_saved:
                self._take_up(resumed.path)
                return
            preset.checkpoint_restore_dir = (
                resumed.initial_weights_folder
            )  # it was killed as it began
        if (source := preset.checkpoint_restore_dir) is not None:
            self._checkpoint = Checkpoint.read(SavedRun(source).path, "latest", warn=console.warn)

    def _take_up(self, run: Path) -> None:
        self._resumes, self._checkpoint = True, self._read(run)
        self.counters = _counters(self._checkpoint, run)
        self.episodes = unplayed_episodes(self.counters)
        try:  # after a kill, the best checkpoint may be the later one
            self.counters.best_return = _counters(Checkpoint.read(run, "best"), run).best_return
        except InputError as error:
            self._console.warn(f"{error} The search for the best begins anew.")
            self.counters.best_return = None

    def _read(self, run: Path) -> Checkpoint:
        """Checkpoints share most of a replay, so one bad block of it can spoil them all."""
        try:
            return Checkpoint.read(run, "latest", with_state=True, warn=self._console.warn)
        except DamageError as error:
            with suppress(DamageError):
                saved = Checkpoint.read(
                    run, "latest", with_state=True, warn=lambda _: None, prune=_drop_replay
                )
                self._console.warn(str(error))
                self._why_no_replay = "No checkpoint has its replay whole"
                return saved
            raise InputError(
                f"{error} The run has no whole checkpoint to go on from. If its weights can still "
                "be read, -crd starts a new run from them."
            ) from error

    def load_weights(self, agent: "Agent") -> None:
        if self._checkpoint:
            self._checkpoint.load_into(agent.network)

    def restore(self, trainer: Trainer, agent: "Agent") -> None:
        """Last of all, since reading a dataset and warming up leave their marks on an agent."""
        if not (self._resumes and self._checkpoint):
            return
        self.load_weights(agent)
        state, counters, say = self._checkpoint.state, self.counters, self._console.say
        if counters.steps:
            say(f"Resuming at {counters.unit.singular} {counters.steps:,}.")
        try:
            if state["envs"] != self.envs:
                say(f"The run had {state['envs']} environments, so these begin new episodes.")
                state = without_episodes(state)
            if state["agent"]["schedule"].get("replay", True) is None:
                self._console.notice(f"{self._why_no_replay}, so the replay starts empty.")
            trainer.restore(state)
        except CoachError:
            raise
        except (LookupError, ValueError, TypeError, AttributeError, ArithmeticError) as error:
            raise InputError(
                "The run was trained with another agent or optimizer, so it cannot go on with this "
                f"one ({type(error).__name__}: {error}). To start a new run from its weights, use "
                "-crd in place of --resume."
            ) from error
        self._checkpoint = None  # its memory is needed no longer


def _drop_replay(state: State) -> None:
    if "replay" in state["agent"]["schedule"]:
        state["agent"]["schedule"] = {"replay": None}


def _counters(checkpoint: Checkpoint, run: Path) -> Counters:
    with suppress(ValueError):
        return Counters.from_json(checkpoint.counters)
    raise InputError(f"A checkpoint in {run} is not Coach's: its counters are not those of a run.")
