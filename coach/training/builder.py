"""Building a run's parts from a validated preset. TensorFlow loads only with the agent."""

import importlib
import secrets
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from coach.console.console import Console
from coach.demonstrations.keyboard import is_played
from coach.env_spec import EnvironmentSpec
from coach.errors import InputError
from coach.parameters import Preset
from coach.parameters.base import shipped_class
from coach.parameters.exploration import policy_mistakes
from coach.preprocessing.observer import Measurements
from coach.registry import AGENTS
from coach.simulator import Simulator
from coach.training.callbacks import Callback
from coach.workers.cluster import CodeBundle, connect, worker_needs
from coach.workers.env_groups import find_simulator
from coach.workers.pool import EnvPool
from coach.workers.seeds import AGENT, TRAINING, SeedStream, derive_seed
from coach.workers.worker import WorkerConfig

if TYPE_CHECKING:
    from coach.agents import Agent
    from coach.workers.cluster.transport import Cluster


def check_parts(preset: Preset) -> Simulator:
    """Refuse an agent, exploration, simulator or level that cannot run, and start nothing."""
    agent = preset.agent
    if is_played(preset):
        raise InputError("A person plays this preset, and nothing learns. Use coach --play.")
    if isinstance(agent.type, str):
        AGENTS.locate(agent.type)
    if agent._explores_by and agent.type == shipped_class(type(agent)).type:  # type: ignore[attr-defined]
        for field in ("policy", "evaluation_policy"):
            if isinstance(chosen := vars(preset.exploration)[field], str):
                for mistake in policy_mistakes(field, chosen, str(agent.type), agent._explores_by):
                    raise InputError(mistake)
    return find_simulator(preset.env)


def load_tensorflow() -> None:
    importlib.import_module("coach.agents")


class Builder:
    """Makes a run's parts on request."""

    def __init__(
        self,
        preset: Preset,
        console: Console,
        seed: int | None = None,
        callbacks: Sequence[Callback] = (),
    ) -> None:
        """`seed` serves when the preset has none; failing both, one is drawn."""
        self.preset, self.console, self.callbacks = preset, console, callbacks
        seeds = (preset.seed, seed, secrets.randbits(31))
        self.seed = next(each for each in seeds if each is not None)
        self.simulator = check_parts(preset)
        self._cluster: Cluster | None = None
        if self.simulator.notice:
            console.notice(self.simulator.notice)

    def pool(
        self,
        envs: int,
        episodes: SeedStream,
        *,
        may_batch: bool = True,
        meanwhile: Callable[[], object] = lambda: None,
    ) -> EnvPool:
        """Start `envs` environments, on the preset's workers or as many as can be kept busy."""
        self.simulator.require(envs)
        preset, agent = self.preset, self.preset.agent
        measurements = Measurements.wanted_by(agent)
        job = WorkerConfig(
            preset.env,
            preset.rescaling_interpolation_type,
            self.seed,
            range(envs),
            measurements.added,
            measurements.with_return,
            may_batch,
            draws=episodes.stream != TRAINING or preset.visualization.render,
        )
        processes = min(preset.num_threads, envs)
        host = self._host(processes, trains=episodes.stream == TRAINING)
        if not host:
            self.simulator.require_locally(envs)
        if preset.num_threads == 1 and not self.simulator.needs_process and not host:
            return EnvPool(job, episodes, processes=0, timeout=0)
        timeout, restarts = preset.worker_timeout_sec, preset.max_worker_restarts
        return EnvPool(job, episodes, processes, timeout, meanwhile, restarts=restarts, host=host)

    def _host(self, workers: int, *, trains: bool) -> "Cluster | None":
        """Evaluation goes where training is. So that of a saved run stays on this machine."""
        preset, warn = self.preset, self.console.warn
        if not trains:
            return self._cluster and self._cluster.for_guests()
        if preset.cluster is None:
            for field in ("cluster_resources", "cluster_files"):
                if getattr(preset, field):
                    warn(f"{field} has no effect without --cluster.")
            return None
        bundle = CodeBundle.of(preset, self.simulator, warn)
        connect(preset.cluster)
        from coach.workers.cluster.transport import Cluster

        needs = worker_needs(preset, self.simulator)
        self._cluster = Cluster(bundle, needs, preset.worker_timeout_sec, warn)
        self._cluster.require(workers)
        return self._cluster

    def agent(self, env_spec: EnvironmentSpec, envs: int) -> "Agent":
        from coach import backend

        threads = self.preset.learner_threads
        if not backend.use_threads(threads) and threads:
            self.console.warn("learner_threads has no effect: TensorFlow is already running.")
        if self.preset.seed is not None:
            backend.make_repeatable()
        seed = derive_seed(self.seed, AGENT)
        backend.keras.utils.set_random_seed(seed)  # for layers of the user's own
        return build_agent(self.preset, env_spec, envs, seed)


def build_agent(preset: Preset, env_spec: EnvironmentSpec, envs: int, seed: int) -> "Agent":
    from coach.agents import Agent

    cls = AGENTS.load(preset.agent.type)
    if not issubclass(cls, Agent):
        raise InputError(f"agent.type is {cls.__name__}, which is no coach.agents.Agent.")
    return cls(preset, env_spec, envs, seed)
