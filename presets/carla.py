"""Driving: the presets of Coach 0.9, and small versions of them for a CPU."""

from coach.parameters import (
    BC,
    DDPG,
    ActorCritic,
    Carla,
    ClippedPPO,
    DAgger,
    EmbedderComplexity,
    EntropyExploration,
    ExplorationParameters,
    MiddlewareTypes,
    OUExploration,
    Preset,
)


class Carla_A3C(Preset):
    """Learn to drive from a camera. Meant for `-n 8`."""

    _proof = "benchmarked"

    def __init__(self) -> None:
        Preset.__init__(self, ActorCritic, Carla, EntropyExploration)
        self.agent.embedder_complexity = EmbedderComplexity.Deep
        self.agent.middleware_type = MiddlewareTypes.FC
        self.agent.policy_gradient_rescaler = "GAE"
        self.agent.discount = 0.99
        self.agent.gae_lambda = 1
        self.agent.beta_entropy = 0.01
        self.agent.apply_gradients_every_x_episodes = 1
        self.agent.num_steps_between_gradient_updates = 30
        self.learning_rate = 0.0001
        self.clip_gradients = 40
        self.num_heatup_steps = 0

        self.test = True
        self.test_tier = "long"
        self.test_num_workers = 8
        self.test_min_return_threshold = 20_000
        self.test_max_env_steps = 200_000


class Carla_A3C_Small(Carla_A3C):
    """Learn to drive in minutes on a CPU, with a smaller camera and network. Meant for `-n 8`.

    Runs learn at different rates, and the return wavers. So this one stops when an evaluation,
    confirmed on fresh episodes, reaches 86% of the autopilot's return.
    """

    env: Carla
    _proof = "benchmarked"

    def __init__(self) -> None:
        super().__init__()
        self.env.server_width = 180
        self.env.server_height = 128
        self.env.desired_observation_width = 90
        self.env.desired_observation_height = 64
        self.agent.embedder_complexity = EmbedderComplexity.Shallow
        self.learning_rate = 0.0003
        self.final_learning_rate = 0.0001
        self.schedule_steps = 60_000
        self.stop_at_return = 24_500
        self.num_env_steps = 150_000
        self.evaluate_every_x_steps = 15_000
        self.evaluation_episodes = 8

        self.test_min_return_threshold = 22_800  # 80% of the autopilot's return
        self.test_max_env_steps = 150_000


class Carla_DDPG(Preset):
    """Learn to drive from a camera, off-policy."""

    _proof = "published recipe"

    def __init__(self) -> None:
        Preset.__init__(self, DDPG, Carla, OUExploration)
        self.agent.embedder_complexity = EmbedderComplexity.Deep
        self.agent.num_consecutive_training_steps = 5
        self.learning_rate = 0.0001
        self.num_heatup_steps = 1000


class Carla_DDPG_Small(Preset):
    """Learn to drive off-policy with a small network and fewer updates, for a CPU."""

    _proof = "benchmarked"

    def __init__(self) -> None:
        Preset.__init__(self, DDPG, Carla, OUExploration)
        self.env.envs_per_worker = 4
        self.env.desired_observation_width = 90
        self.env.desired_observation_height = 64
        self.env.reward_scaling = 100
        self.agent.share_embedders = True
        self.agent.middleware_layers = [256, 256]
        self.agent.weight_initializer = "orthogonal"
        self.agent.squash_policy_mean = False
        self.agent.action_bounds_penalty = 1.0
        self.agent.discount = 0.95
        self.agent.n_step = 3
        self.agent.num_transitions_in_experience_replay = 100_000
        self.agent.num_consecutive_playing_steps = 4
        self.agent.rate_for_copying_weights_to_target = 0.005
        self.agent.actor_learning_rate = 0.0001
        self.exploration.dt = 0.1
        self.exploration.theta = 3.0
        self.exploration.sigma = 0.5
        self.batch_size = 64
        self.learning_rate = 0.0003

        self.test = True
        self.test_tier = "long"
        self.test_min_return_threshold = 10_000
        self.test_max_env_steps = 100_000


class Carla_BC(Preset):
    """Learn to drive by imitating recorded demonstrations."""

    _proof = "benchmarked"

    def __init__(self) -> None:
        Preset.__init__(self, BC, Carla, ExplorationParameters)
        self.agent.embedder_complexity = EmbedderComplexity.Deep
        self.agent.load_memory_from_file_path = "datasets/carla_town1.p"
        self.learning_rate = 0.0005
        self.batch_size = 120
        self.num_heatup_steps = 0
        self.evaluation_episodes = 5
        self.evaluate_every_x_training_iterations = 5000

        self.test = True
        self.test_tier = "long"
        self.test_min_return_threshold = 22_800
        self.test_max_env_steps = 1000


class _RouteImitation(Preset):
    """What the two imitators of the autopilot share: the task of routes, and their network.

    The network is that of conditional imitation learning (Codevilla et al., 2018 and 2019), at a
    size for a CPU.
    """

    env: Carla

    def __init__(self, agent: type[BC]) -> None:
        Preset.__init__(self, agent, Carla, ExplorationParameters)
        _set_up_driver(self)
        self.env.task = "routes"
        self.env.server_width = 96
        self.env.server_height = 48
        self.env.traffic = ["empty", "regular", "regular"]
        self.agent.embedder_layers = [(32, 4, 4), (48, 4, 2), (64, 3, 2), 128]
        self.agent.middleware_layers = [256]
        self.agent.head_layers = [64]
        self.agent.network_inputs = {"policy": ["observation", "speed"]}
        self.agent.branch_policy_by = "command"
        self.agent.balance_batches_by = "command"
        self.agent.predicted_input = "speed"
        self.agent.absolute_cloning_error = True
        self.agent.num_transitions_in_experience_replay = 0
        self.batch_size = 64
        self.learning_rate = 0.001
        self.final_learning_rate = 0.0


class Carla_CIL(_RouteImitation):
    """Follow commands through a town by camera, from a recording of the autopilot."""

    def __init__(self) -> None:
        super().__init__(BC)
        self.agent.load_memory_from_file_path = "datasets/carla_routes_town1"
        self.agent.recording_steps = 120_000
        self.agent.recording_noise = "triangles"
        self.agent.held_out_share = 0.03
        self.agent.num_consecutive_training_steps = 10
        self.num_env_steps = 30_000
        self.evaluate_every_x_training_iterations = 10_000

        self.test_min_return_threshold = 70
        self.test_max_env_steps = 30_000


class Carla_DAgger(_RouteImitation):
    """Follow commands by camera, with the autopilot's corrections to the learner's own driving."""

    agent: DAgger

    def __init__(self) -> None:
        super().__init__(DAgger)
        self.env.envs_per_worker = 8
        self.agent.num_consecutive_playing_steps = 64
        self.agent.num_consecutive_training_steps = 16
        self.agent.autopilot_share_decay_steps = 20_000
        self.num_heatup_steps = 5000
        self.num_env_steps = 200_000
        self.evaluate_every_x_steps = 50_000

        self.test_min_return_threshold = 80
        self.test_max_env_steps = 200_000


class Carla_BirdView_PPO(Preset):
    """Learn to follow routes through traffic from a bird's-eye view, by reward. Meant for `-n 2`.

    The Beta policy, the discounts and the cost of approaching a hazard too fast are after Roach
    (Zhang et al., 2021, arXiv:2108.08265).
    """

    env: Carla

    def __init__(self) -> None:
        Preset.__init__(self, ClippedPPO, Carla, EntropyExploration)
        _set_up_driver(self)
        self.env.task = "routes"
        self.env.inputs = ["birdview", "speed"]
        self.env.traffic = ["regular", "dense"]  # dense has more near misses to learn from
        self.env.danger_cost = 0.1
        self.env.envs_per_worker = 8
        self.agent.policy_distribution = "Beta"
        self.agent.embedder_layers = [(16, 4, 4), (32, 4, 2), (32, 3, 2), 128]
        self.agent.middleware_layers = [256]
        self.agent.head_layers = [64]
        self.agent.hidden_layers_activation_function = "relu"
        self.agent.use_separate_networks_per_head = False
        self.agent.step_until_collecting_full_episodes = False
        self.agent.num_consecutive_playing_steps = 2048
        self.agent.optimization_epochs = 4
        self.agent.gae_lambda = 0.9
        self.agent.standardize_rewards = True
        self.agent.l2_regularization = 0
        self.batch_size = 256
        self.learning_rate = 0.0005
        self.final_learning_rate = 0.0
        self.clip_gradients = 0.5
        self.num_env_steps = 1_000_000
        self.evaluate_every_x_steps = 250_000
        # A driver that stops just before the goal would still have a high driving score.
        self.evaluation_metric = "is_success"

        self.test_num_workers = 2
        self.test_min_return_threshold = 0.75
        self.test_max_env_steps = 1_000_000


def _set_up_driver(preset: Preset) -> None:
    """What all drivers of routes share: one picture in colour as it comes, and a long test."""
    preset.env.desired_observation_width = None
    preset.env.desired_observation_height = None
    preset.env.grayscale = False
    preset.env.observation_stack_size = 1
    preset.env.normalize_observation = True  # the speed
    preset.evaluation_episodes = 16
    preset.evaluation_metric = "driving_score"
    preset.test = True
    preset.test_tier = "long"
