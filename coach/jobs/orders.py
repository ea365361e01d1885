"""What must be known of a job to do it on another machine."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from coach.demonstrations.layout import dataset_folder
from coach.errors import InputError
from coach.jobs.interface import Job, JobOutcome
from coach.jobs.local import BYTES_FOR_A_PROCESS
from coach.jobs.training_job import RunJob
from coach.runs.folder import Destination
from coach.training.builder import check_parts
from coach.workers.cluster import CodeBundle, Needs, worker_needs
from coach.workers.cluster.needs import in_words, room_for


@dataclass(eq=False)
class Order:
    job: Job
    bundle: CodeBundle
    needs: Needs
    """Of one node: a run's workers are processes beside its learner."""
    share: float
    """Of the whole cluster."""
    work: bytes = b""
    """Packed, once the job has begun."""
    folder: Path | None = None
    losses: int = 0

    @classmethod
    def of(cls, job: Job, nodes: list[dict[str, float]]) -> Self:
        bundle, needs = _of_a_run(job) if isinstance(job, RunJob) else (CodeBundle(), {})
        for name, wish in (("CPU", job.cores), ("memory", BYTES_FOR_A_PROCESS)):
            most = max((node.get(name, 0) for node in nodes if room_for(needs, [node])), default=0)
            needs[name] = max(needs.get(name, 0), min(wish, math.floor(most)) or 1)
        if not (room := room_for(needs, nodes)):
            raise InputError(
                f"A run and its workers need {in_words(needs)} on one node, and no node of the "
                "cluster has that. Lower -n, or ask for less in cluster_resources."
            )
        return cls(job, bundle, needs, 1 / room)

    @property
    def kind(self) -> object:
        """An actor serves one order after another, but only of one kind."""
        return self.job.kind, self.needs, self.bundle.variables

    def begin(self) -> None:
        work = self.job.begin()
        if isinstance(self.job, RunJob):
            self.folder = self.bundle.add_empty(self.job.folder)
        self.work = self.bundle.pack(work, runs_files=True)

    def keep(self, outcome: JobOutcome, files: dict[Path, bytes]) -> JobOutcome:
        """Put the run's folder where it would be had it run here."""
        try:
            if self.folder and files:
                Destination.at(self.folder).create()
                for name, content in files.items():
                    (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
                    (self.folder / name).write_bytes(content)
        except (InputError, OSError) as error:
            return JobOutcome(failure=f"Its folder cannot be kept: {error}", output=outcome.output)
        return outcome


def _of_a_run(job: RunJob) -> tuple[CodeBundle, Needs]:
    preset, simulator = job.preset, check_parts(job.preset)
    folders = [Path(name) for name in [preset.checkpoint_restore_dir] if name]
    if name := preset.agent.load_memory_from_file_path:
        folders.append(dataset_folder(name))
        preset.agent.load_memory_from_file_path = str(folders[-1])
    bundle = CodeBundle.of(
        preset, simulator, lambda text: job.watcher.note(f"Warning: {text}"), folders
    )
    each = worker_needs(preset, simulator)
    if "CPU" not in preset.cluster_resources:
        each.pop("CPU", None)  # the job says how many it would like, and can do with fewer
    preset.cluster, preset.cluster_resources, preset.cluster_files = None, {}, []
    totals = {name: amount * preset.num_threads for name, amount in each.items()}
    return bundle, {name: math.ceil(all_) if all_ > 1 else all_ for name, all_ in totals.items()}
