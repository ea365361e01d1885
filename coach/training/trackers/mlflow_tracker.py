"""A run in MLflow."""

import json
import logging
import os
import re
import time
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from filelock import FileLock

from coach.training.trackers.tracker import PROJECT, TrackedRun, Tracker

_SQLITE = "sqlite:///"
_STATUS_OF_STOP_REASON = {"error": "FAILED", "interrupted": "KILLED"}
_LONGEST_VALUE = 6000


class MlflowTracker(Tracker):
    """Logs to `MLFLOW_TRACKING_URI`, or else to `mlflow.db` in the folder where the run began."""

    package = "mlflow"
    title = "MLflow"

    def __init__(self, run: TrackedRun, address: dict[str, str]) -> None:
        os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
        os.environ.setdefault("MLFLOW_DISABLE_AGENT_HINT", "true")
        import mlflow

        logging.getLogger("mlflow.store.db.utils").setLevel(logging.WARNING)
        self.address = {}
        uri = mlflow.get_tracking_uri()
        if not mlflow.is_tracking_uri_set():  # one that is set may hold a password
            earlier = address.get("store", "")
            if earlier.startswith(_SQLITE) and Path(earlier.removeprefix(_SQLITE)).is_file():
                uri = earlier
            self.address["store"] = uri
        with _lock_of_store(uri):
            self._client = mlflow.MlflowClient(uri)
            found = self._find_run(address.get("id")) or self._create_run(run)
        self._id = self.address["id"] = found.info.run_id
        self._client.update_run(self._id, status="RUNNING")
        self._log_parameters(run.parameters, found.data.params)

    def _find_run(self, run_id: str | None) -> Any:
        """The run with this id, unless it was deleted or is in another store."""
        from mlflow.exceptions import MlflowException

        if run_id is None:
            return None
        try:
            found = self._client.get_run(run_id)
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            return None
        return found if found.info.lifecycle_stage == "active" else None

    def _create_run(self, run: TrackedRun) -> Any:
        experiment = os.environ.get("MLFLOW_EXPERIMENT_ID") or self._experiment_id(
            os.environ.get("MLFLOW_EXPERIMENT_NAME") or PROJECT
        )
        return self._client.create_run(experiment, tags={"group": run.group}, run_name=run.name)

    def _experiment_id(self, name: str) -> Any:
        from mlflow.exceptions import MlflowException

        if self._client.get_experiment_by_name(name) is None:
            try:
                return self._client.create_experiment(name)
            except MlflowException as error:
                if error.error_code != "RESOURCE_ALREADY_EXISTS":  # by a run beside this one
                    raise
        return self._client.get_experiment_by_name(name).experiment_id

    def _log_parameters(self, parameters: dict[str, Any], logged: dict[str, str]) -> None:
        """MLflow never changes a parameter, so one that resuming has changed becomes a tag."""
        from mlflow.entities import Param, RunTag

        new, changed = [], []
        for field, value in parameters.items():
            name = _valid_name(field)
            text = (value if isinstance(value, str) else json.dumps(value))[:_LONGEST_VALUE]
            if name not in logged:
                new.append(Param(name, text))
            elif logged[name] != text:
                changed.append(RunTag(f"resumed.{name}", text))
        self._client.log_batch(self._id, params=new, tags=changed, synchronous=True)

    def log_metrics(self, step: int, metrics: dict[str, float]) -> None:
        from mlflow.entities import Metric

        now = int(time.time() * 1000)
        batch = [Metric(_valid_name(name), value, now, step) for name, value in metrics.items()]
        self._client.log_batch(self._id, batch, synchronous=True)

    def log_video(self, step: int, name: str, gif: Path) -> None:
        self._client.log_artifact(self._id, str(gif), "videos")

    def finish(self, stop_reason: str) -> None:
        self._client.set_tag(self._id, "stop_reason", stop_reason)
        self._client.set_terminated(self._id, _STATUS_OF_STOP_REASON.get(stop_reason, "FINISHED"))


def _lock_of_store(uri: str) -> AbstractContextManager[Any]:
    """Runs that start side by side must not both create the tables of a new SQLite file."""
    if uri.startswith(_SQLITE):
        return FileLock(f"{uri.removeprefix(_SQLITE).partition('?')[0]}.lock")
    return nullcontext()


def _valid_name(name: str) -> str:
    """MLflow takes only some characters, and refuses a name that is no plain relative path."""
    parts = re.sub(r"[^\w./ -]", "_", name).split("/")
    return "/".join(part if part.strip(".") else "_" for part in parts)
