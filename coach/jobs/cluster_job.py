"""A job with all that it takes to do it on another machine: its files and its resources."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from coach.demonstrations.layout import find_dataset
from coach.errors import InputError
from coach.gpus import MAX_JOBS_PER_GPU
from coach.jobs.gpu_probe import PresetJob
from coach.jobs.interface import Job, JobOutcome
from coach.jobs.job_process import BYTES_FOR_A_PROCESS
from coach.jobs.training_job import RunJob
from coach.parameters import Preset
from coach.runs.folder import Destination
from coach.training.builder import check_parts
from coach.workers.cluster import CodeBundle, Needs, worker_needs
from coach.workers.cluster.needs import describe_needs, room_for

Nodes = list[dict[str, float]]
"""The resources of each node."""


@dataclass(eq=False)
class ClusterJob:
    """A job that is ready to be sent to a node."""

    job: Job
    bundle: CodeBundle
    needs: Needs
    """What it reserves, all on one node: a run's workers are processes beside its learner."""
    cluster_share: float
    """The fraction of the whole cluster that this is."""
    pickled_work: bytes = b""
    """Empty until the job has begun."""
    folder: Path | None = None
    """The run's folder on this machine."""
    times_lost: int = 0

    @classmethod
    def of(cls, job: Job, nodes: Nodes) -> Self:
        """Pack a job, or raise `InputError` if no node could ever hold it."""
        bundle = CodeBundle()
        needs: Needs = {}
        if isinstance(job, PresetJob):
            bundle = _bundle_for(job)
            needs = _needs_of_workers(job.preset)
            _clear_cluster_fields(job.preset)
        needs = job_needs(job, needs, nodes)
        room = room_for(needs, nodes)
        if not room:
            advice = "Lower -n, or ask for less in cluster_resources."
            if job.gpus and "GPU" in needs:
                advice += " Its learner needs a GPU unless device is 'cpu'."
            raise InputError(
                f"A run and its workers need {describe_needs(needs)} on one node, and no node of "
                f"the cluster has that. {advice}"
            )
        return cls(job, bundle, needs, 1 / room)

    @property
    def kind(self) -> object:
        """An actor is reused only for jobs of the same kind."""
        return self.job.kind, self.needs, self.bundle.variables

    def begin(self) -> None:
        """Begin the job and pickle its work, unless an earlier attempt has done so."""
        if self.pickled_work:
            return
        work = self.job.begin()
        if isinstance(self.job, RunJob):
            self.folder = self.bundle.add_output_folder(self.job.folder)
        self.pickled_work = self.bundle.pack(work, runs_files=True)

    def save_files(self, outcome: JobOutcome, files: dict[Path, bytes]) -> JobOutcome:
        """Write the run's folder where a local run would have. Returns `outcome`, or a failure."""
        if not (self.folder and files):
            return outcome
        try:
            Destination.at(self.folder).create()
            for name, content in files.items():
                (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
                (self.folder / name).write_bytes(content)
        except (InputError, OSError) as error:
            return JobOutcome(failure=f"Its folder cannot be kept: {error}", output=outcome.output)
        return outcome


def job_needs(job: Job, needs_of_workers: Needs, nodes: Nodes) -> Needs:
    """What a job reserves: its workers' needs, and its learner's GPUs, cores and memory."""
    needs = dict(needs_of_workers)
    if job.gpus:
        share = 1 / MAX_JOBS_PER_GPU if job.gpus == 1 else job.gpus
        # The learner uses any cards that its workers have reserved, so the two are not added.
        with_gpus = needs | {"GPU": max(needs.get("GPU", 0), share)}
        is_optional = isinstance(job, PresetJob) and job.preset.device == "auto"
        if room_for(with_gpus, nodes) or not is_optional:
            needs = with_gpus
    # A job makes do with fewer cores and less memory than it would like, if no node has more.
    for name, wish in (("CPU", job.cores), ("memory", BYTES_FOR_A_PROCESS)):
        suitable = [node for node in nodes if room_for(needs, [node])]
        most = max((math.floor(node.get(name, 0)) for node in suitable), default=0)
        needs[name] = max(needs.get(name, 0), min(wish, most) or 1)
    return needs


def _bundle_for(job: PresetJob) -> CodeBundle:
    """The user's files, with the first weights and the dataset if the preset names them."""
    preset = job.preset
    folders = []
    if preset.checkpoint_restore_dir:
        folders.append(Path(preset.checkpoint_restore_dir))
    if preset.agent.load_memory_from_file_path:
        dataset = find_dataset(preset.agent.load_memory_from_file_path)
        preset.agent.load_memory_from_file_path = str(dataset)
        folders.append(dataset)
    return CodeBundle.of(preset, check_parts(preset), job.warn, folders)


def _needs_of_workers(preset: Preset) -> Needs:
    """What all of a run's workers need together."""
    each = worker_needs(preset, check_parts(preset))
    if "CPU" not in preset.cluster_resources:
        each.pop("CPU", None)  # `Job.cores` says how many, and the job can do with fewer
    needs = {}
    for name, amount in each.items():
        total = amount * preset.num_threads
        needs[name] = math.ceil(total) if total > 1 else total  # Ray has no 1.5 of a resource
    return needs


def _clear_cluster_fields(preset: Preset) -> None:
    """On its node, a run is an ordinary local run."""
    preset.cluster = None
    preset.cluster_resources = {}
    preset.cluster_files = []
