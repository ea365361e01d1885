"""Finding out whether a run with `device='auto'` would use a GPU, before it is given one.

That depends on the size of its networks, and so on its environment's observations. The probe
therefore starts one environment and builds the agent, in a process that sees no GPU.
"""

import copy
import functools
from collections.abc import Callable
from contextlib import closing

import gymnasium
from gymnasium.envs.registration import EnvSpec

from coach.console.console import Console
from coach.game_spec import GameSpec
from coach.jobs.interface import Job, JobOutcome, ReportProgress, Work
from coach.parameters import Preset
from coach.processes import SECONDS_TO_START
from coach.training.builder import Builder
from coach.workers.seeds import SeedStream


class PresetJob(Job):
    """A job whose work needs a preset's environment, and so the user's files."""

    preset: Preset

    def registered_level(self) -> EnvSpec | None:
        """Gymnasium's entry for the level, which a script or a notebook may have registered."""
        level = self.preset.env.level
        return gymnasium.registry.get(level) if isinstance(level, str) else None

    def warn(self, text: str) -> None:
        """Tell the user of a problem with the job. By default it stays silent."""


class GpuProbe(PresetJob):
    """Calls `on_answer` with whether a run of `preset` would use a GPU if it had one."""

    def __init__(self, preset: Preset, on_answer: Callable[[bool], None]) -> None:
        self.preset = copy.deepcopy(preset)
        self.preset.num_threads = 1
        self.kind = preset.learner_threads  # so that the run can reuse the process
        self.timeout = preset.worker_timeout_sec + SECONDS_TO_START
        self._on_answer = on_answer

    def begin(self) -> Work:
        self.preset.cluster = None
        return functools.partial(_would_use_gpu, self.preset, self.registered_level())

    def end(self, outcome: JobOutcome) -> None:
        # After a failure the run gets its GPU, and reports the failure itself if it meets it.
        self._on_answer(outcome.failure is not None or outcome.result)


def _would_use_gpu(preset: Preset, spec: EnvSpec | None, report: ReportProgress) -> bool:
    from coach.agents.parts.building import is_faster_on_the_cpu

    if spec:
        gymnasium.registry[spec.id] = spec
    builder = Builder(preset, Console(quiet=True))
    with closing(builder.pool(1, SeedStream())) as pool:
        env_spec = pool.env_spec
    if isinstance(env_spec, GameSpec):
        env_spec = env_spec.groups[env_spec.largest_group].env_spec
    return not is_faster_on_the_cpu(builder.agent(env_spec, envs=1, trains=False))
