"""The general fields: those that a preset sets on itself, for the run as a whole."""

from collections.abc import Iterator
from typing import Annotated, Any

from coach.parameters.base import FieldGroup
from coach.parameters.enums import Frameworks
from coach.parameters.kinds import Count, Fraction, Natural, NonNegative, OneOf, Positive, Range

MAX_WORKERS = 1024
MAX_COPIES = 100


class RunFields(FieldGroup):
    """The run and its workers."""

    train: bool = True
    """`False` acts without learning."""
    seed: Annotated[int, Range(0, 2**63 - 1)] | None = None
    """With a seed, a run repeats bit for bit on the same hardware and `learner_threads`."""
    num_threads: Annotated[int, Range(1, MAX_WORKERS)] = 1
    """The number of workers, which step the environments (`-n`)."""
    worker_timeout_sec: Positive = 300
    """Seconds that a worker process may spend on a step or a reset before it counts as hung."""
    max_worker_restarts: Natural = 3
    """How often a failed worker process is restarted, counted since it last finished an episode.
    One more failure ends the run."""
    rescaling_interpolation_type: Annotated[
        str, OneOf("bilinear", "nearest", "area", "bicubic", "lanczos")
    ] = "bilinear"
    """The interpolation that resizes images: `'bilinear'`, `'nearest'`, `'area'`, `'bicubic'` or
    `'lanczos'`."""
    callbacks: list[Any] = []
    """Callbacks that follow and steer the run, also in the command, a sweep or a resumed run. Each
    is a subclass of `coach.Callback`, an instance of one, or `'file.py:Class'`."""


class ComputeFields(FieldGroup):
    """Where and how the networks run."""

    device: Annotated[str, OneOf("auto", "cpu", "gpu")] = "auto"
    """`'cpu'`, `'gpu'` or `'auto'`. `'auto'` takes a GPU if there is one, except for small networks
    and `NEC`, which are faster on the CPU. `'gpu'` is refused where TensorFlow sees none."""
    num_gpus: Count = 1
    """The number of GPUs that share each minibatch, when the networks run on a GPU."""
    learner_threads: Count | None = None
    """CPU threads for each TensorFlow operation. `None` is one for each core."""
    precision: Annotated[str, OneOf("auto", "float32", "bfloat16")] = "auto"
    """`'float32'` or `'bfloat16'`, for the hidden layers of networks that see images. `'auto'` is
    bfloat16 on hardware that has it. Weights, heads and losses are always float32."""
    eager: bool = False
    """Compile nothing, so that `print`, `breakpoint()` and `.numpy()` see values (`--eager`).
    Training is then many times slower."""
    numpy_inference: bool = True
    """Run a small dense network in NumPy when acting, which is faster than calling TensorFlow."""
    use_xla: bool = True
    """Compile updates with XLA where that is faster: for a small network from its 2,000th update
    on, and on a GPU for any other from the start."""
    collect_while_learning: bool = False
    """Step the environments while the updates run on another core. The policy that acts is then
    one round of updates behind, which changes the algorithm a little. For dense networks."""
    prefetch_batches: bool | None = None
    """Sample the next replay batch during the current update, so that it lacks the newest round of
    steps. `None` does so on a GPU. Recurrent agents cannot prefetch."""
    framework: Frameworks = Frameworks.TensorFlow
    """TensorFlow is the only choice."""

    def _mistakes(self) -> Iterator[str]:
        yield from super()._mistakes()
        if self.framework != Frameworks.TensorFlow:
            yield "framework is Neon, which no longer exists: Coach runs on TensorFlow."
        if self.num_gpus > 1 and self.device == "cpu":
            yield f"num_gpus is {self.num_gpus}, but device is 'cpu'. Change one of the two."


class ClusterFields(FieldGroup):
    """Workers on other machines."""

    cluster: str | None = None
    """The `host:port` of a Ray cluster's head, or `'auto'` (`--cluster`). The workers then run on
    its nodes."""
    cluster_resources: dict[str, NonNegative] = {}
    """The Ray resources that each worker reserves, such as `{'GPU': 0.5}`. Each entry replaces the
    default for that resource: one `'CPU'`, and whatever the simulator asks for."""
    cluster_files: list[str] = []
    """Further files and folders to send to the nodes. Your Python files and the files that `env`
    names are always sent."""

    def _mistakes(self) -> Iterator[str]:
        yield from super()._mistakes()
        if self.cluster is not None and not self.cluster.strip():
            yield "cluster is empty. Give the head's host:port, or None for this machine alone."
        for name, amount in self.cluster_resources.items():
            if name.upper() in ("CPU", "GPU") and not name.isupper():
                yield f"cluster_resources has {name!r}, which Ray calls {name.upper()!r}."
            is_too_small = 0 < amount < 0.0001
            is_fraction_above_one = amount > 1 and amount != int(amount)
            if is_too_small or is_fraction_above_one:
                yield (
                    f"cluster_resources has {amount} for {name!r}, but Ray takes a share from "
                    "0.0001 to 1, or a whole number."
                )


class StoppingFields(FieldGroup):
    """When to stop. The first limit that is reached ends the run."""

    num_env_steps: Natural | None = None
    """Environment steps, counted over all environments (`--steps`). For an offline agent it counts
    updates."""
    num_episodes: Count | None = None
    """Training episodes, counted over all environments."""
    max_seconds: Positive | None = None
    """Seconds of training, not counting start-up and evaluation (`--seconds`)."""
    num_training_iterations: Natural = 10000000000
    """Updates (optimizer steps)."""
    stop_at_return: float | None = None
    """Stop when an evaluation reaches this mean return, and a second one with three times as many
    new episodes confirms it. If no evaluation period is set, Coach evaluates every 10,000 steps,
    or ten times in a shorter run."""


class TrainingFields(FieldGroup):
    """The learning rate, the minibatch and the heat-up (warm-up)."""

    learning_rate: Positive = 0.00025
    """The optimizer's step size."""
    final_learning_rate: NonNegative | None = None
    """Move the learning rate linearly to this value over `schedule_steps`."""
    schedule_steps: Count | None = None
    """The length of the linear schedules of `final_learning_rate` and the agent's `final_` fields,
    in environment steps. `None` is the run's budget."""
    learning_rate_decay_rate: Fraction = 0
    """Multiply the learning rate by this every `learning_rate_decay_steps`. 0 turns decay off."""
    learning_rate_decay_steps: Natural = 0
    """Updates between two such decays."""
    clip_gradients: NonNegative | None = None
    """Clip the gradient's global norm to this. `None` or 0 turns clipping off."""
    batch_size: Count = 32
    """Steps in a minibatch. `PolicyGradient` and `ActorCritic` use whole fragments instead."""
    num_heatup_steps: Natural = 1000
    """Steps with random actions that fill the replay buffer before learning starts. On-policy
    agents take none."""
    heatup_using_network_decisions: bool = False
    """Use the evaluation policy in place of random actions during the heat-up."""

    def _mistakes(self) -> Iterator[str]:
        yield from super()._mistakes()
        if self.learning_rate_decay_rate and not self.learning_rate_decay_steps:
            yield "learning_rate_decay_rate needs learning_rate_decay_steps above 0."


class EvaluationFields(FieldGroup):
    """Evaluation during and after training."""

    evaluation_episodes: Natural = 5
    """Episodes in each evaluation, including the final one. 0 turns evaluation off."""
    evaluation_envs: Count | None = None
    """Environments that evaluate in parallel. `None` is one for each episode, up to 8."""
    evaluate_every_x_steps: Natural = 0
    """Environment steps between evaluations; 0 is off."""
    evaluate_every_x_episodes: Natural = 1000000
    """Training episodes between evaluations; 0 is off."""
    evaluate_every_x_training_iterations: Natural = 0
    """Updates between evaluations; 0 is off."""
    max_evaluation_steps: Count = 30000
    """Truncate an evaluation episode after this many steps. The output says when that happens."""
    evaluation_metric: str = "return"
    """What an evaluation is judged by (`--metric`): `'return'`, or a number or flag in the `info`
    of an episode's last step, such as `'is_success'`. With `'min:'` in front, as in `'min:cost'`,
    lower is better. It chooses the best checkpoint and the winner of a comparison or sweep, and
    `stop_at_return` and `test_min_return_threshold` are values of it."""

    def _mistakes(self) -> Iterator[str]:
        yield from super()._mistakes()
        if self.evaluation_metric.strip() in ("", "min:", "max:", "info/"):
            yield "evaluation_metric names nothing. Give 'return', or a name in `info`."


class CheckpointFields(FieldGroup):
    """Saving and restoring."""

    save_model_sec: Positive | None = None
    """Seconds between checkpoints. `None` is 600. A run also saves when it ends."""
    checkpoints_to_keep: Count = 3
    """How many of the newest checkpoints to keep. The best one is kept as well."""
    checkpoint_replay: bool = True
    """Save the replay buffer in checkpoints. With `False` they are smaller, but a resumed run
    starts with an empty buffer and heats up again."""
    checkpoint_restore_dir: str | None = None
    """Start from the latest weights of the run in this folder."""
    restore_parts: Annotated[str, OneOf("all", "fitting")] | list[str] = "all"
    """What to take from those weights: `'all'`, which must then fit; `'fitting'`, for each part of
    the network that fits; or a list of parts, named as in `frozen_parts`."""
    frozen_parts: list[str] = []
    """Parts of the network that training leaves unchanged, such as `'embedder'`, `'middleware'` or
    `'policy/head'`. A wrong name lists the right ones."""
    restore_best_weights: bool = False
    """At the end, restore the weights that had the best mean return over 100 training episodes."""


class PolicyFields(FieldGroup):
    """The policies in a game of several agents."""

    policies: dict[str, dict[str, Any]] = {}
    """By name: a policy's `'agents'`, and either its own settings, or the `'run'` or `'script'`
    that plays them. Agents that no entry names share a policy with those of equal spaces."""


class SelfPlayFields(FieldGroup):
    """Self-play in a game of several agents."""

    self_play_copies: Annotated[int, Range(0, MAX_COPIES)] = 0
    """Train against a pool of so many earlier copies of the learner. 0 keeps no pool."""
    steps_between_copies: Count = 20_000
    """The game's steps between two copies. Each replaces the oldest in a full pool."""
    share_against_copies: Fraction = 0.5
    """The share of episodes in which the learner has one side, and a copy the others. In the rest
    it plays every side, and learns from all."""
    evaluation_opponents: dict[str, dict[str, Any]] = {}
    """By name: the `'script'` or `'run'` of each fixed opponent that evaluations meet from every
    side. With `self_play_copies`, the default is random play."""


class RegressionTestFields(FieldGroup):
    """The preset's regression test, which trains it until it reaches a return."""

    test: bool = False
    """Include the preset in `coach --test`."""
    test_tier: Annotated[str, OneOf("quick", "long")] = "quick"
    """The test's tier: `'quick'` or `'long'`."""
    test_min_return_threshold: float = 0
    """The raw evaluation return that passes the test."""
    test_max_env_steps: Count | None = None
    """The test's budget in environment steps."""
    test_max_step_threshold: Count = 1
    """The test's budget in **episodes**, used when `test_max_env_steps` is `None`."""
    test_num_workers: Annotated[int, Range(1, MAX_WORKERS)] = 1
    """The number of workers in the test."""


class LegacyGeneralFields(FieldGroup):
    """Accepted so that presets written for Coach 0.9 load."""

    threads: Count = 1
    """No effect: see `num_threads` and `learner_threads`."""
    sess: Any = None
    """No effect."""
    synchronize_over_num_threads: Count = 1
    """No effect."""
    distributed: bool = False
    """No effect."""
    memory: Annotated[str, OneOf("EpisodicExperienceReplay")] = "EpisodicExperienceReplay"
    """No effect."""
    architecture: str = "GeneralTensorFlowNetwork"
    """No effect."""
    kl_divergence_constraint: float = 100000
    """No effect."""
    save_model_dir: str | None = None
    """No effect: checkpoints go into the run folder, which `-ep` chooses."""
    checkpoints_path: str = ""
    """No effect."""
    current_episode: Natural = 0
    """No effect."""


# As in a dataclass, the fields of the last base come first.
class GeneralParameters(
    LegacyGeneralFields,
    RegressionTestFields,
    SelfPlayFields,
    PolicyFields,
    CheckpointFields,
    EvaluationFields,
    TrainingFields,
    StoppingFields,
    ClusterFields,
    ComputeFields,
    RunFields,
):
    """The fields that a preset sets on itself."""

    def _mistakes(self) -> Iterator[str]:
        yield from super()._mistakes()
        if self.stop_at_return is not None and not self.evaluation_episodes:
            yield "stop_at_return is judged by evaluation, so evaluation_episodes must be above 0."
