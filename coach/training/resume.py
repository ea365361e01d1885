"""Where a run starts: from nothing, from another run's weights, or from its own checkpoint."""

import copy
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Self

from coach.console.console import Console
from coach.console.heartbeat import phase
from coach.errors import CoachError, InputError
from coach.parameters import Preset
from coach.runs.archives import DamageError
from coach.runs.checkpoints import Checkpoint
from coach.runs.counters import Counters
from coach.runs.files import remove_partial_files
from coach.runs.reader import SavedRun
from coach.state import without_episodes
from coach.training.checkpointer import TrainingState
from coach.training.dataset import open_dataset

if TYPE_CHECKING:
    from coach.agents import Agent


class ResumeState:
    """Reads the checkpoint that a run starts from, if any, and later puts it into the run's parts.

    Args:
        resumed: the run that goes on, or None for a new one.
    """

    def __init__(self, preset: Preset, resumed: SavedRun | None, console: Console) -> None:
        self.counters = Counters()
        self._console = console
        self._checkpoint: Checkpoint | None = None
        self._source: SavedRun | None = None
        """The other run whose weights it starts from."""
        self.own_run: SavedRun | None = None
        """The run that goes on from its own checkpoint."""
        self._policy_name: str | None = None
        self.dataset_checksum: str | None = None
        self._why_no_replay = "checkpoint_replay was off"
        with phase("Reading the checkpoint"):
            if resumed:
                remove_partial_files(resumed.path)
                for change in resumed.file_changes(preset):
                    console.notice(change)
                if resumed.has_saved:
                    resumed.with_own_embedders(preset)
                    _require_same_frozen_parts(preset, resumed)
                    self.own_run = resumed
                    self._read_own_checkpoint(resumed.path)
                    return
                # It was killed as it began, so it starts again from where it did then.
                preset.checkpoint_restore_dir = resumed.initial_weights_folder
            if preset.checkpoint_restore_dir is not None:
                self._source = SavedRun(preset.checkpoint_restore_dir)
                self._source.with_own_embedders(preset)
                self._checkpoint = Checkpoint.read(self._source.path, "latest", warn=console.warn)

    def _read_own_checkpoint(self, run: Path) -> None:
        self._checkpoint = self._read_latest(run)
        self.counters = _counters(self._checkpoint, run)
        try:  # after a kill, the best checkpoint may be later than the latest
            best = _counters(Checkpoint.read(run, "best"), run)
            self.counters.best_score = best.best_score
            self.counters.best_metric = best.best_metric
        except InputError as error:
            self._console.warn(f"{error} The search for the best begins anew.")
            self.counters.best_score = None

    def _read_latest(self, run: Path) -> Checkpoint:
        """Read the newest whole checkpoint, or failing that, one without its replay.

        Checkpoints share most of a replay, so one bad block of it can spoil them all.
        """
        try:
            return Checkpoint.read(run, "latest", with_state=True, warn=self._console.warn)
        except DamageError as error:
            with suppress(DamageError):
                checkpoint = Checkpoint.read(
                    run, "latest", with_state=True, with_replay=False, warn=lambda _: None
                )
                self._console.warn(str(error))
                self._why_no_replay = "No checkpoint has its replay whole"
                return checkpoint
            raise InputError(
                f"{error} The run has no whole checkpoint to go on from. If its weights can still "
                "be read, -crd starts a new run from them."
            ) from error

    def open_dataset(self, preset: Preset) -> Path | None:
        """The folder of the preset's dataset, if it has one. A resumed run must keep its own."""
        if not preset.agent.load_memory_from_file_path:
            return None
        with phase("Preparing the dataset"):
            folder, self.dataset_checksum = open_dataset(preset, self.own_run, self._console)
        return folder

    def for_policy(self, name: str) -> Self:
        """Where one of a game's policies starts: from the checkpoint's policy of its name."""
        own = copy.copy(self)
        own._policy_name = name
        return own

    def load_weights(self, agent: "Agent") -> None:
        """Put the checkpoint's weights into the agent, and freeze the parts that are to stay."""
        from coach.training import fine_tuning

        preset, checkpoint = agent.preset, self._checkpoint
        if checkpoint:
            checkpoint = checkpoint.of_policy(self._policy_name)
        loaded = None
        is_partial = preset.restore_parts != "all"
        if is_partial and checkpoint is None:
            self._console.warn("restore_parts has no effect without -crd.")
        if is_partial and checkpoint and self._source:
            loaded = fine_tuning.load_parts(agent, self._source, checkpoint, self._console.say)
        elif checkpoint:
            try:
                checkpoint.load_into(agent.network)
            except InputError as error:
                if self._source is None:
                    raise
                hint = "To load only the parts that fit, set restore_parts to 'fitting'."
                raise InputError(f"{error} {hint}") from None
        if not preset.frozen_parts:
            return
        frozen = fine_tuning.freeze_parts(agent)
        self._console.say(f"Frozen: {', '.join(frozen)}.")
        if checkpoint is None:
            untrained = frozen
        else:
            untrained = [] if loaded is None else [name for name in frozen if name not in loaded]
        if untrained:
            self._console.warn(
                f"These parts are frozen at their initial weights, since no checkpoint gave them "
                f"any: {', '.join(untrained)}."
            )

    def load_other_networks(self, agent: "Agent") -> None:
        """When starting from another run: also take the networks beside the main one."""
        from coach.training.fine_tuning import fitting_networks

        if self._source is None or not agent.has_other_networks:
            return
        wanted = agent.preset.restore_parts
        if not isinstance(wanted, str):
            self._console.say("The agent's further networks are not named, and so start anew.")
            return
        source = Checkpoint.read(
            self._source.path, "latest", with_state=True, with_replay=False, warn=self._console.warn
        )
        state = source.of_policy(self._policy_name).state["agent"]
        if wanted == "fitting":
            state = fitting_networks(agent, state, self._console.say)
        agent.load_other_networks(state)

    def restore(self, training: TrainingState) -> None:
        """Restore all that a resumed run had saved.

        Call it last before training, since loading a dataset and compiling can change an agent.
        """
        checkpoint = self._checkpoint
        if checkpoint is None or self.own_run is None:
            return
        checkpoint.load_into(training.agent.network)
        if self.counters.steps:
            self._console.say(f"Resuming at {self.counters.unit.singular} {self.counters.steps:,}.")
        try:
            state = checkpoint.state
            if state["envs"] != training.collector.pool.size:
                self._console.say(
                    f"The run had {state['envs']} environments, so these begin new episodes."
                )
                state = without_episodes(state)
            if checkpoint.lacks_replay:
                self._console.notice(f"{self._why_no_replay}, so the replay starts empty.")
            with phase("Restoring the checkpoint"):
                training.restore(state)
            for name in training.callbacks.restore(state.get("callbacks", [])):
                self._console.warn(
                    f"The run goes on without its callback {name}. A resumed run has only those "
                    "in its preset's `callbacks`."
                )
        except CoachError:
            raise
        except (LookupError, ValueError, TypeError, AttributeError, ArithmeticError) as error:
            raise InputError(
                "The run was trained with another agent or optimizer, so it cannot go on with this "
                f"one ({type(error).__name__}: {error}). To start a new run from its weights, use "
                "-crd in place of --resume."
            ) from error
        self._checkpoint = None  # frees its memory


def _require_same_frozen_parts(preset: Preset, resumed: SavedRun) -> None:
    """The optimizers' saved state is for exactly the weights that the run trained."""
    before = resumed.config["preset"].get("frozen_parts", [])
    if before != preset.frozen_parts:
        raise InputError(
            f"The run has frozen_parts = {before}, and cannot go on with {preset.frozen_parts}. "
            "Start a new run from its weights, with -crd in place of --resume."
        )


def _counters(checkpoint: Checkpoint, run: Path) -> Counters:
    try:
        return Counters.from_json(checkpoint.counters)
    except ValueError as error:
        raise InputError(
            f"A checkpoint in {run} is not Coach's: its counters are not those of a run."
        ) from error
