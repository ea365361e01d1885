"""Building a run's parts from a validated preset. TensorFlow loads only with the agent."""

import functools
import importlib
import secrets
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, cast

from coach.console.console import Console
from coach.console.formats import counted
from coach.console.heartbeat import phase
from coach.demonstrations.keyboard import is_played
from coach.demonstrations.reader import Demonstrations
from coach.env_spec import EnvironmentSpec
from coach.errors import InputError
from coach.parameters import Preset
from coach.parameters.base import shipped_class
from coach.parameters.environments import for_evaluation, has_environment
from coach.parameters.exploration import policy_mistakes, samples_instead
from coach.parameters.policies import needs_state
from coach.preprocessing.game_interface import GameInterface
from coach.preprocessing.interface import Interface
from coach.preprocessing.observer import Measurements
from coach.registry import AGENTS
from coach.simulator import Simulator
from coach.training.dataset import dataset_interface
from coach.training.evaluator import DEFAULT_MOST_ENVS, Evaluator, GameEvaluator, PolicyEvaluator
from coach.training.held_out_evaluator import HeldOutEvaluator
from coach.training.trainee import Trainee
from coach.visualization.agent_scene import AgentScene
from coach.visualization.game_scene import GameScene
from coach.visualization.live import LiveView
from coach.visualization.scene import Scene
from coach.visualization.visualizer import Visualizer
from coach.workers.cluster import CodeBundle, connect, worker_needs
from coach.workers.empty_pool import EmptyPool
from coach.workers.env_groups import find_simulator
from coach.workers.pool import EnvPool
from coach.workers.seeds import AGENT, TRAINING, SeedStream, derive_seed
from coach.workers.worker import WorkerConfig

if TYPE_CHECKING:
    from coach.agents import Agent
    from coach.workers.cluster.transport import Cluster


def check_parts(preset: Preset) -> Simulator:
    """Refuse an agent, exploration, simulator or level that cannot run, and start nothing."""
    if is_played(preset):
        raise InputError("A person plays this preset, and nothing learns. Use coach --play.")
    check_agent_parts(preset)
    if not has_environment(preset.env):
        _require_nothing_to_play(preset)
    simulator = find_simulator(preset.env)
    if vars(preset.env)["evaluation_arguments"]:
        try:
            find_simulator(for_evaluation(preset.env))
        except InputError as error:
            raise InputError(f"With env.evaluation_arguments: {error}") from error
    return simulator


def check_agent_parts(preset: Preset) -> None:
    """Refuse an unknown agent, and an exploration policy that it cannot use."""
    if isinstance(preset.agent.type, str):
        AGENTS.locate(preset.agent.type)
    _check_exploration(preset)


def _require_nothing_to_play(preset: Preset) -> None:
    """Refuse the fields that need an environment, and would otherwise count as read."""
    env, visualization = vars(preset.env), vars(preset.visualization)
    wanted = {
        "num_threads": vars(preset)["num_threads"] > 1,
        "env.envs_per_worker": env["envs_per_worker"] > 1,
        "env.evaluation_arguments": env["evaluation_arguments"],
        "agent.hindsight_goals": vars(preset.agent)["hindsight_goals"],
        "visualization.render": visualization["render"],
        "visualization.dump_best_gifs": visualization["dump_best_gifs"],
    }
    for field, is_wanted in wanted.items():
        if is_wanted:
            raise InputError(f"{field} needs an environment, and this preset has none. Remove it.")


def _check_exploration(preset: Preset) -> None:
    """Refuse a named policy that a shipped agent cannot use. Other agents check for themselves."""
    agent = preset.agent
    is_shipped = agent.type == getattr(shipped_class(type(agent)), "type", None)
    if not (is_shipped and agent._explores_by):
        return
    for field in ("policy", "evaluation_policy"):
        policy = vars(preset.exploration)[field]
        if field == "policy" and samples_instead(preset.exploration, agent._explores_by):
            continue
        if isinstance(policy, str):
            mistakes = list(policy_mistakes(field, policy, str(agent.type), agent._explores_by))
            if mistakes:
                raise InputError(mistakes[0])


def load_tensorflow() -> None:
    """Import TensorFlow and the agents, which takes several seconds the first time."""
    with phase("Loading TensorFlow"):
        importlib.import_module("coach.agents")


class Builder:
    """Makes the environments, the agent, the evaluator and the visualizer of a preset.

    Args:
        seed: the run's seed if the preset has none. Without either, one is drawn.
    """

    def __init__(self, preset: Preset, console: Console, seed: int | None = None) -> None:
        self.preset = preset
        self.console = console
        if preset.seed is not None:
            seed = preset.seed
        self.seed = secrets.randbits(31) if seed is None else seed
        self.simulator = check_parts(preset)
        self._cluster: Cluster | None = None
        self._saved_interface: Interface | None = None
        self._training_pool: EnvPool | None = None
        self._notices_given: set[str] = set()
        self._topics_warned_of: set[str] = set()
        if self.simulator.notice:
            console.notice(self.simulator.notice)
        if samples_instead(preset.exploration, preset.agent._explores_by):
            policy = vars(preset.exploration)["policy"]
            console.notice(f"This agent samples its own policy, in place of {policy!r}.")

    def follow_saved_run(self, interface: Interface) -> None:
        """Treat the environments as a saved run with this interface did.

        If it had no masks, its memory has no place for any, and its policy never learned with
        them. If it has learned behind a wrapper with running statistics, that gets only a warning.
        """
        self._saved_interface = interface

    @property
    def is_game(self) -> bool:
        """Whether the training environments, or else the saved run's, have several agents."""
        pool = self._training_pool
        return isinstance(pool.interface if pool else self._saved_interface, GameInterface)

    def pool(
        self,
        envs: int,
        episodes: SeedStream,
        *,
        may_batch: bool = True,
        meanwhile: Callable[[], object] = lambda: None,
    ) -> EnvPool:
        """Start `envs` environments, on the preset's workers or as many as can be kept busy.

        Args:
            episodes: the episodes that they begin with.
            may_batch: let the simulator step several of them as one native batch.
            meanwhile: called while worker processes start.
        """
        preset = self.preset
        is_training = episodes.stream == TRAINING
        if is_training and not has_environment(preset.env):
            return self._empty_pool()
        self.simulator.require(envs)
        measurements = Measurements.wanted_by(preset.agent)
        saved = self._saved_interface
        config = WorkerConfig(
            preset.env if is_training else for_evaluation(preset.env),
            preset.rescaling_interpolation_type,
            self.seed,
            range(envs),
            measurements.added,
            measurements.with_return,
            may_batch,
            draws=not is_training or preset.visualization.render,
            info_keys=tuple(preset.agent.info_keys) if is_training else (),
            finds_masks=saved is None or saved.masked,
            refuses_statistics=saved is None,
            asks_autopilot=is_training and preset.agent._asks_autopilot,
            with_game_state=is_training and needs_state(preset),
        )
        processes = min(preset.num_threads, envs)
        with phase(f"Starting {counted(envs, 'environment')}"):
            host = self._training_cluster(processes) if is_training else self._evaluation_cluster()
            if not host:
                self.simulator.require_locally(envs)
            if preset.num_threads == 1 and not self.simulator.needs_process and not host:
                processes = 0
            pool = EnvPool(
                config,
                episodes,
                processes,
                preset.worker_timeout_sec,
                meanwhile,
                restarts=preset.max_worker_restarts,
                host=host,
                warn=self._warn_once,
            )
        if is_training:
            self._training_pool = pool
        for notice in pool.notices:
            if notice not in self._notices_given:
                self._notices_given.add(notice)
                self.console.notice(notice)
        return pool

    def _warn_once(self, topic: str, warning: str) -> None:
        """Training and evaluation find the same faults, though perhaps with other values."""
        if topic not in self._topics_warned_of:
            self._topics_warned_of.add(topic)
            self.console.warn(warning)

    def _empty_pool(self) -> EnvPool:
        """What a run without an environment has in their place: the spaces of its dataset."""
        preset = self.preset
        interface = dataset_interface(preset)
        _, _, env_spec = interface.translators(preset.env, preset.rescaling_interpolation_type)
        return EmptyPool(interface, env_spec)

    def _training_cluster(self, workers: int) -> "Cluster | None":
        """Connect to the preset's Ray cluster, if it names one."""
        preset = self.preset
        warn = self.console.warn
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

    def _evaluation_cluster(self) -> "Cluster | None":
        """The cluster that training is on, if any. A saved run is evaluated on this machine."""
        return self._cluster.for_guests() if self._cluster else None

    def evaluator(
        self, *, borrowed: EnvPool | None = None, may_batch: bool = True
    ) -> PolicyEvaluator:
        """An evaluator that plays in `borrowed`, or else starts environments when it needs them."""
        preset = self.preset
        if borrowed:
            envs = borrowed.size
        else:
            default = preset.num_threads if self.simulator.costly else DEFAULT_MOST_ENVS
            envs = min(preset.evaluation_envs or default, preset.evaluation_episodes)
        start_pool = functools.partial(self.pool, may_batch=may_batch)
        fallback = None if vars(preset.env)["evaluation_arguments"] else self._training_pool
        cls = GameEvaluator if self.is_game else PolicyEvaluator
        return cls(preset, self.seed, self.console, envs, start_pool, borrowed, fallback)

    def training_evaluator(
        self, agent: Trainee, dataset: Demonstrations | None = None
    ) -> Evaluator:
        """What judges the agent as it trains: episodes, or without an environment its dataset."""
        if dataset and not has_environment(self.preset.env):
            return HeldOutEvaluator(cast("Agent", agent), dataset, self.console)
        return self.evaluator(borrowed=self._training_pool if self.simulator.costly else None)

    def scene(self, agent: Trainee) -> Scene:
        """The source of pictures for films and the live window."""
        if self.is_game:
            return GameScene(self.console.warn)
        simulator_skips = "frame_skip" in self.simulator.applies
        frame_skip = 1 if simulator_skips else vars(self.preset.env)["frame_skip"]
        return AgentScene(cast("Agent", agent), frame_skip, self.console.warn)

    def visualizer(self, agent: Trainee, folder: Path, *, real_time: bool = False) -> Visualizer:
        """The films and the live window that the preset asks for.

        Args:
            folder: where films go.
            real_time: the window slows evaluations down to the environment's own pace.
        """
        scene = self.scene(agent)
        live_view = LiveView.open(self.preset, scene, self.console.warn, real_time=real_time)
        return Visualizer(self.preset.visualization, scene, live_view, folder, self.console)

    def agent(
        self,
        env_spec: EnvironmentSpec,
        envs: int,
        *,
        trains: bool = True,
        preset: Preset | None = None,
        seed: int | None = None,
    ) -> "Agent":
        """The agent, with TensorFlow set up for it. Only one that `trains` insists on its GPUs.

        Args:
            preset: that of one of a game's policies, in place of the run's.
            seed: that policy's.
        """
        from coach.backend import keras
        from coach.learning import devices

        threads = self.preset.learner_threads
        if not devices.use_threads(threads) and threads:
            self.console.warn("learner_threads has no effect: TensorFlow is already running.")
        devices.hide_unused_gpus(self.preset)
        if trains:
            devices.require_gpus(self.preset)
        preset = preset or self.preset
        if seed is None:
            seed = derive_seed(self.seed, AGENT)
        keras.utils.set_random_seed(seed)  # for layers of the user's own
        agent = build_agent(preset, env_spec, envs, seed)
        devices.configure_gpu(self.preset, is_used=agent.placement.is_gpu)
        if trains:
            for warning in agent.network.coverage_warnings(env_spec, preset.agent):
                agent.warn_user(warning)
            if (divisor := agent.rewards.divisor) != 1:
                agent.notices.append(f"The agent learns from rewards divided by {divisor:g}.")
        return agent


def build_agent(preset: Preset, env_spec: EnvironmentSpec, envs: int, seed: int) -> "Agent":
    """The preset's agent, on a GPU if the preset wants one and there is one."""
    from coach.agents import Agent
    from coach.agents.parts.building import make_agent
    from coach.learning.devices import use_threads

    cls = AGENTS.load(preset.agent.type)
    if not issubclass(cls, Agent):
        raise InputError(f"agent.type is {cls.__name__}, which is no coach.agents.Agent.")
    use_threads(None)
    return make_agent(cls, preset, env_spec, envs, seed)
