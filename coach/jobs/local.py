"""The executor of this machine: as many jobs at once as its cores, memory and GPUs allow."""

from collections.abc import Iterable
from multiprocessing.connection import wait

from coach.gpus import NO_GPUS, Gpu, choose_gpus, visible_gpus
from coach.jobs.interface import Job, JobOutcome
from coach.jobs.job_process import BYTES_FOR_A_PROCESS, JobProcess, end_all
from coach.jobs.scheduling import JobQueue, closing_if_busy
from coach.processes.child import POLL_SECONDS
from coach.resources import machine_memory, usable_cores


class LocalExecutor:
    """Runs jobs in child processes. A process is reused unless it has failed or grown too large.

    Args:
        cores: how many to fill. By default all, as far as there is memory for their processes.
    """

    def __init__(self, cores: int | None = None) -> None:
        affordable = max(1, int(machine_memory() / BYTES_FOR_A_PROCESS))
        self._cores = cores or min(usable_cores(), affordable)
        self._gpus = visible_gpus()
        self._idle: list[JobProcess] = []
        self._busy: dict[JobProcess, Job] = {}
        self._gpus_in_use: dict[JobProcess, list[Gpu]] = {}

    def run(self, jobs: Iterable[Job]) -> None:
        queue = JobQueue(jobs, has_gpus=bool(self._gpus))
        with closing_if_busy(lambda: bool(self._busy), self.close) as interrupts:
            while not interrupts.received:
                self._start_jobs(queue)
                if not self._busy:
                    break
                self._handle_messages(queue)

    def _start_jobs(self, queue: JobQueue) -> None:
        """Start jobs until the next one does not fit."""
        while (free_cores := self._cores - sum(job.cores for job in self._busy.values())) > 0:
            job = queue.peek()
            if job is None or (job.cores > free_cores and self._busy):
                return
            gpus = self._gpus_for(job)
            if gpus is None:
                return
            work = queue.pop().begin()
            process = self._process_for(job, gpus)
            self._busy[process] = job
            self._gpus_in_use[process] = gpus
            process.start(work, job.timeout)

    def _gpus_for(self, job: Job) -> list[Gpu] | None:
        """The cards to give a job, or None if it must wait for others to end."""
        if job.chooses_own_gpus:
            # Its simulator checks the cards' free memory, which another one may be about to take.
            is_waiting = self._gpus and any(each.chooses_own_gpus for each in self._busy.values())
            return None if is_waiting else []
        in_use = [gpu for gpus in self._gpus_in_use.values() for gpu in gpus]
        # A run that asks for more cards than there are gets them all, and says what it lacks.
        return choose_gpus(min(job.gpus, len(self._gpus)), self._gpus, in_use)

    def _process_for(self, job: Job, gpus: list[Gpu]) -> JobProcess:
        """An idle process of the job's kind that sees these cards, or else a new one."""
        variables = {}
        if self._gpus and not job.chooses_own_gpus:
            # By UUID, since CUDA may number the cards in another order than nvidia-smi.
            variables["CUDA_VISIBLE_DEVICES"] = ",".join(gpu.uuid for gpu in gpus) or NO_GPUS
        for process in self._idle:
            if (process.kind, process.variables) == (job.kind, variables) and process.is_alive():
                self._idle.remove(process)
                return process
        self._end_spare_processes()
        return JobProcess(job.kind, variables)

    def _end_spare_processes(self) -> None:
        """Make room for a new process. Of the idle ones, only one without a GPU may stay."""
        has_room = len(self._busy) + 2 <= self._cores
        without_gpu = [each for each in self._idle if not each.may_hold_a_gpu()]
        kept = without_gpu[-1:] if has_room else []  # for the next GPU probe
        spare = [process for process in self._idle if process not in kept]
        self._idle = kept
        end_all(spare)

    def _handle_messages(self, queue: JobQueue) -> None:
        """Wait briefly, then deal with each process that has reported, ended or hung."""
        wait([process.fileno() for process in self._busy], POLL_SECONDS)
        for process, job in list(self._busy.items()):
            if outcome := process.poll(job.on_report):
                self._release(process, outcome)
                queue.finish(job, outcome)

    def _release(self, process: JobProcess, outcome: JobOutcome) -> None:
        del self._busy[process]
        del self._gpus_in_use[process]
        if process.is_reusable_after(outcome):
            self._idle.append(process)
        else:
            end_all([process])

    def close(self) -> None:
        processes = [*self._idle, *self._busy]
        self._idle = []
        self._busy = {}
        self._gpus_in_use = {}
        end_all(processes)
