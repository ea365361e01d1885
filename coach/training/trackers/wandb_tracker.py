"""A run in Weights & Biases."""

import os
from pathlib import Path

from coach.training.trackers.tracker import PROJECT, SECONDS_TO_FINISH, TrackedRun, Tracker

_EXIT_CODE_OF_STOP_REASON = {"error": 1, "interrupted": 255}
_LONGEST_GROUP = 128


class WandbTracker(Tracker):
    """Logs as the `WANDB_` variables say. Its local files go into the run folder."""

    package = "wandb"
    title = "Weights & Biases"

    def __init__(self, run: TrackedRun, address: dict[str, str]) -> None:
        os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
        import wandb

        self._step_name = run.step_name
        self._run = wandb.init(
            id=address.get("id"),
            resume="allow" if "id" in address else None,
            entity=address.get("entity"),
            project=address.get("project") or os.environ.get("WANDB_PROJECT") or PROJECT,
            name=os.environ.get("WANDB_NAME") or run.name,
            group=os.environ.get("WANDB_RUN_GROUP") or run.group[-_LONGEST_GROUP:],
            dir=os.environ.get("WANDB_DIR") or run.folder,
            reinit="create_new",
            # Capturing the console would take over the streams on which the progress bar is drawn.
            settings=wandb.Settings(
                console="off", quiet=True, symlink=False, finish_timeout=SECONDS_TO_FINISH - 5
            ),
        )
        found = {"id": self._run.id, "entity": self._run.entity, "project": self._run.project}
        self.address = {key: value for key, value in found.items() if value}
        self._run.config.update(run.parameters, allow_val_change=True)
        # W&B's own step can never go back, as that of a run does when it resumes after a kill.
        self._run.define_metric("*", step_metric=run.step_name)

    def log_metrics(self, step: int, metrics: dict[str, float]) -> None:
        self._run.log({self._step_name: step} | metrics)

    def log_video(self, step: int, name: str, gif: Path) -> None:
        import wandb

        self._run.log(
            {self._step_name: step, f"videos/{name}": wandb.Video(str(gif), format="gif")}
        )

    def finish(self, stop_reason: str) -> None:
        self._run.summary["stop_reason"] = stop_reason
        self._run.finish(exit_code=_EXIT_CODE_OF_STOP_REASON.get(stop_reason, 0))
