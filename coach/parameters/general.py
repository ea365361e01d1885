"""The fields of a run as a whole."""

from collections.abc import Iterator
from typing import Annotated, Any

from coach.parameters.base import Parameters
from coach.parameters.enums import Frameworks
from coach.parameters.kinds import Count, Fraction, Natural, NonNegative, OneOf, Positive, Range

MAX_WORKERS = 1024


class GeneralParameters(Parameters):
    """The fields that a preset sets on itself."""

    # The run

    train: bool = True
    """`False` plays without learning."""
    seed: Annotated[int, Range(0, 2**63 - 1)] | None = None
    """Makes the run repeat bit for bit, on the same hardware and `learner_threads`."""
    num_threads: Annotated[int, Range(1, MAX_WORKERS)] = 1
    """Workers; what `-n` sets."""
    worker_timeout_sec: Positive = 300
    """How long a worker process may take over a step or a reset before it counts as hung."""
    max_worker_restarts: Natural = 3
    """How often a worker process that fails is restarted, counted since it last finished an
    episode. One failure more ends the run."""
    learner_threads: Count | None = None
    """The threads of each TensorFlow operation. `None` is all cores."""
    precision: Annotated[str, OneOf("auto", "float32", "bfloat16")] = "auto"
    """The arithmetic in networks that see images. `'auto'` is bfloat16 on hardware that has it.
    Weights, heads and losses are always float32."""
    device: Annotated[str, OneOf("auto", "cpu", "gpu")] = "auto"
    """Where the networks run. `'auto'` takes a GPU if there is one, except for small networks and
    `NEC`, which are faster on the CPU. `'gpu'` is refused where TensorFlow sees none."""
    num_gpus: Count = 1
    """How many GPUs share each minibatch, where the networks run on a GPU."""
    eager: bool = False
    """Compile nothing, so that `print`, `breakpoint()` and `.numpy()` see values; what `--eager`
    sets. Training is then many times slower."""
    numpy_inference: bool = True
    """Let a small dense network act through NumPy, which is faster than a call to TensorFlow."""
    use_xla: bool = True
    """Train through XLA where that is faster: a small network from its 2,000th update on, and on a
    GPU any other from the start."""
    prefetch_batches: bool | None = None
    """Draw a replay's next batch during the update before, so from a replay that is one round
    older. `None` does so on a GPU. A recurrent agent cannot."""
    framework: Frameworks = Frameworks.TensorFlow
    """Only TensorFlow."""
    rescaling_interpolation_type: Annotated[
        str, OneOf("bilinear", "nearest", "area", "bicubic", "lanczos")
    ] = "bilinear"
    """The filter that resizes images."""

    # Many machines

    cluster: str | None = None
    """The `host:port` of a Ray cluster's head, or `'auto'`; what `--cluster` sets. The workers then
    run on its nodes."""
    cluster_resources: dict[str, NonNegative] = {}
    """What each worker reserves there, such as `{'GPU': 0.5}`. It overrides, name by name, one
    `'CPU'` and what the simulator asks for."""
    cluster_files: list[str] = []
    """Files and folders to send to the nodes, beyond the user's Python files and those that `env`
    names."""

    # Stopping: the first rule that is met ends the run

    num_env_steps: Natural | None = None
    """Steps over all environments, or updates if the agent does not play; what `--steps` sets."""
    num_episodes: Count | None = None
    """Training episodes over all environments."""
    max_seconds: Positive | None = None
    """Seconds of training, without start-up and evaluation; what `--seconds` sets."""
    num_training_iterations: Natural = 10000000000
    """Updates."""
    stop_at_return: float | None = None
    """An evaluation return to reach, and again on three times as many fresh episodes. With no
    evaluation period set, Coach evaluates every 10,000 steps, or ten times in a smaller budget."""

    # Optimising

    learning_rate: Positive = 0.00025
    """The optimizer's step size."""
    final_learning_rate: NonNegative | None = None
    """Where it ends, moving linearly over `schedule_steps`."""
    schedule_steps: Count | None = None
    """The environment steps over which `final_` fields are reached; `None` is the run's budget."""
    learning_rate_decay_rate: Fraction = 0
    """The factor by which it falls at each stair; 0 is off."""
    learning_rate_decay_steps: Natural = 0
    """Updates in each stair."""
    clip_gradients: NonNegative | None = None
    """A limit on the gradient's global norm; `None` or 0 is off."""
    batch_size: Count = 32
    """Steps in a minibatch. `PolicyGradient` and `ActorCritic` learn from whole fragments."""
    num_heatup_steps: Natural = 1000
    """Random steps that first fill a replay. On-policy agents take none."""
    heatup_using_network_decisions: bool = False
    """Heat up with the evaluation policy's actions."""

    # Evaluating

    evaluation_episodes: Natural = 5
    """Episodes in each evaluation, the final one too; 0 is none."""
    evaluation_envs: Count | None = None
    """Environments that evaluate side by side. `None` is one for each episode, up to 8."""
    evaluate_every_x_steps: Natural = 0
    """The evaluation period in environment steps; 0 is off."""
    evaluate_every_x_episodes: Natural = 1000000
    """The same in training episodes."""
    evaluate_every_x_training_iterations: Natural = 0
    """The same in updates."""
    max_evaluation_steps: Count = 30000
    """An evaluation episode is cut after this many steps, and the output says so."""

    # Checkpoints

    save_model_sec: Positive | None = None
    """Seconds between checkpoints; `None` is 600. A run also saves when it ends."""
    checkpoints_to_keep: Count = 3
    """The latest and those before it, to fall back on. The best is kept beside them."""
    checkpoint_replay: bool = True
    """`False` saves disk: a resumed run then starts with an empty replay, and heats up again."""
    checkpoint_restore_dir: str | None = None
    """Start from the latest weights of the run in this folder."""

    restore_best_weights: bool = False
    """End with the weights whose last 100 training episodes had the best mean return."""

    # The regression test

    test: bool = False
    """Include the preset in `coach --test`."""
    test_tier: Annotated[str, OneOf("quick", "long")] = "quick"
    """The tier that it belongs to."""
    test_min_return_threshold: float = 0
    """The raw evaluation return to reach."""
    test_max_env_steps: Count | None = None
    """The budget in environment steps."""
    test_max_step_threshold: Count = 1
    """The budget in **episodes**, when there is none in steps."""
    test_num_workers: Annotated[int, Range(1, MAX_WORKERS)] = 1
    """Workers in the test."""

    # Kept so that presets written for Coach 0.9 load

    threads: Count = 1
    """Without effect: see `num_threads` and `learner_threads`."""
    sess: Any = None
    """Without effect."""
    synchronize_over_num_threads: Count = 1
    """Without effect."""
    distributed: bool = False
    """Without effect."""
    memory: Annotated[str, OneOf("EpisodicExperienceReplay")] = "EpisodicExperienceReplay"
    """Without effect."""
    architecture: str = "GeneralTensorFlowNetwork"
    """Without effect."""
    kl_divergence_constraint: float = 100000
    """Without effect."""
    save_model_dir: str | None = None
    """Without effect: checkpoints go into the run folder, which `-ep` chooses."""
    checkpoints_path: str = ""
    """Without effect."""
    current_episode: Natural = 0
    """Without effect."""

    def _mistakes(self) -> Iterator[str]:
        if self.framework != Frameworks.TensorFlow:
            yield "framework is Neon, which no longer exists: Coach runs on TensorFlow."
        if self.learning_rate_decay_rate and not self.learning_rate_decay_steps:
            yield "learning_rate_decay_rate needs learning_rate_decay_steps above 0."
        if self.cluster is not None and not self.cluster.strip():
            yield "cluster is empty. Give the head's host:port, or None for this machine alone."
        for name, amount in self.cluster_resources.items():
            if name.upper() in ("CPU", "GPU") and not name.isupper():
                yield f"cluster_resources has {name!r}, which Ray calls {name.upper()!r}."
            if 0 < amount < 0.0001 or (amount > 1 and amount % 1):
                yield (
                    f"cluster_resources has {amount} for {name!r}, but Ray takes a share from "
                    "0.0001 to 1, or a whole number."
                )
        if self.stop_at_return is not None and not self.evaluation_episodes:
            yield "stop_at_return is judged by evaluation, so evaluation_episodes must be above 0."
