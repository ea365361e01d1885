"""Procgen's generated games, which need the `procgen` extra. `-lvl` chooses another game."""

from coach.parameters import PPG, ActorCritic, CategoricalExploration, Preset, Procgen


class Miner_A3C(Preset):
    """Dig for diamonds and reach the exit, in a new cave each time. The best mean return is 13."""

    def __init__(self) -> None:
        Preset.__init__(self, ActorCritic, Procgen, CategoricalExploration)
        self.env.level = "miner"
        self.env.envs_per_worker = 16
        self.agent.hidden_layers_activation_function = "relu"
        self.agent.policy_gradient_rescaler = "GAE"
        self.agent.gae_lambda = 0.95
        self.agent.beta_entropy = 0.01
        self.agent.num_steps_between_gradient_updates = 32
        self.agent.apply_gradients_every_x_episodes = 8
        self.learning_rate = 0.0005
        self.clip_gradients = 0.5


class Miner_PPG(Preset):
    """The PPG of Dipamc77's entry in the 2020 Procgen competition. It needs a GPU and 12 GB.

    Its 112 environments are for one worker: with `-n 7`, add `-cp env.envs_per_worker=16`.
    Where it departs: a time limit is bootstrapped; mixed precision is bfloat16, in both phases;
    and an auxiliary epoch ends in a whole minibatch, where the original leaks its last gradient.
    Checkpoints are saved by the clock.
    """

    _proof = "published recipe"

    def __init__(self) -> None:
        Preset.__init__(self, PPG, Procgen, CategoricalExploration)
        self.env.level = "miner"
        self.env.envs_per_worker = 112
        self.env.observation_stack_size = 2

        self.agent.frame_differences = True
        self.agent.residual_stages = [32, 64, 64]
        self.agent.weight_initializer = "normalized"
        self.agent.hidden_gain = 1.4
        self.agent.policy_output_gain = 0.1
        self.agent.value_output_gain = 0.1

        self.agent.discount = 0.996
        self.agent.reward_std_discount = 0.99
        self.agent.reward_std_spans_episodes = True
        self.agent.num_consecutive_playing_steps = 112 * 256
        self.agent.max_pass_size = 1024
        self.agent.adam_epsilon = 1e-8
        self.batch_size = 3584
        self.learning_rate = 0.0005
        self.final_learning_rate = 0.0001
        self.schedule_steps = 8_000_000

        self.agent.max_auxiliary_phases = 16
        self.agent.auxiliary_batch_size = 3072
        self.agent.augment_auxiliary_images = True

        self.exploration.evaluation_policy = "Categorical"
        self.restore_best_weights = True
        self.num_env_steps = 8_000_000
        self.max_seconds = 7200


class Miner_PPG_Small(Preset):
    """PPG on miner with a small network, for a CPU."""

    _proof = "benchmarked"

    def __init__(self) -> None:
        Preset.__init__(self, PPG, Procgen, CategoricalExploration)
        self.env.level = "miner"
        self.env.envs_per_worker = 64
        # The cave is 10 cells wide. At this size, the first layer reads one cell at a time.
        self.env.desired_observation_width = 40
        self.env.desired_observation_height = 40
        self.rescaling_interpolation_type = "area"
        self.agent.embedder_layers = [(16, 4, 4), (32, 3, 1), (64, 3, 1)]
        self.agent.pool_image_features = True  # the miner is not in the middle of the picture
        self.agent.discount = 0.97
        self.agent.gae_lambda = 0.8
        self.agent.middleware_layers = [128]
        self.agent.center_pixels = True
        self.agent.input_rescaler = 64
        self.agent.num_consecutive_playing_steps = 2048
        self.agent.optimization_epochs = 2
        self.agent.rollouts_per_auxiliary_phase = 8
        self.agent.auxiliary_epochs = 1
        self.batch_size = 256
        self.learning_rate = 0.001
        self.clip_gradients = 0.5
        self.exploration.evaluation_policy = "Categorical"  # a greedy miner can get stuck
        self.evaluation_episodes = 64

        self.test = True
        self.test_tier = "long"
        self.test_min_return_threshold = 3.5  # random play earns 1.5
        self.test_max_env_steps = 2_000_000
        self.evaluate_every_x_steps = 100_000
