"""ViZDoom scenarios. `-lvl` chooses another."""

from coach.parameters import (
    BC,
    DFP,
    DQN,
    ActorCritic,
    CategoricalExploration,
    ClippedPPO,
    Doom,
    EGreedyExploration,
    ExplorationParameters,
    Preset,
)


class Doom_Basic_A3C(Preset):
    """Line up with a monster and shoot it. Each tic costs 1, a miss 5, and the kill earns 101."""

    _proof = "benchmarked"

    def __init__(self) -> None:
        Preset.__init__(self, ActorCritic, Doom, CategoricalExploration)
        self.env.level = "basic"
        self.env.envs_per_worker = 4

        _use_small_colour_network(self)

        # Misses come long before the first kills, and can teach the agent never to shoot. So a
        # miss costs the learner 1, and small advantages stay small beside the entropy bonus.
        self.env.reward_scaling = 100
        self.env.reward_clipping_min = -0.05
        self.agent.standardize_rewards = False
        self.agent.standardize_advantages = False
        self.agent.beta_entropy = 0.02

        self.agent.hidden_layers_activation_function = "relu"
        self.agent.discount = 0.95
        self.agent.policy_gradient_rescaler = "GAE"
        self.agent.gae_lambda = 0.9
        self.agent.num_steps_between_gradient_updates = 16
        self.agent.apply_gradients_every_x_episodes = 2
        self.learning_rate = 0.0005
        self.final_learning_rate = 0
        self.clip_gradients = 0.5
        self.num_env_steps = 150_000

        self.test = True
        self.test_tier = "long"
        self.test_min_return_threshold = 70
        self.test_max_env_steps = 150_000
        self.test_num_workers = 2


class Doom_ClippedPPO(Preset):
    """PPO on the basic scenario, or with -lvl any other."""

    def __init__(self) -> None:
        Preset.__init__(self, ClippedPPO, Doom, CategoricalExploration)
        self.env.envs_per_worker = 8
        self.env.grayscale = False
        self.agent.embedder_layers = [(16, 8, 4), (32, 4, 2)]
        self.agent.middleware_layers = [128]
        self.agent.use_separate_networks_per_head = False
        self.agent.hidden_layers_activation_function = "relu"
        self.agent.step_until_collecting_full_episodes = False
        self.agent.num_consecutive_playing_steps = 1024
        self.agent.optimization_epochs = 4
        self.agent.standardize_rewards = True
        self.agent.l2_regularization = 0
        self.batch_size = 128
        self.clip_gradients = 0.5
        self.evaluation_envs = 2

        self.test = True
        self.test_tier = "long"
        self.test_min_return_threshold = 70
        self.test_max_env_steps = 200_000


class Doom_Basic_DQN(Preset):
    """DQN on the basic scenario."""

    _proof = "benchmarked"

    def __init__(self) -> None:
        Preset.__init__(self, DQN, Doom, EGreedyExploration)
        _use_small_colour_network(self)
        self.env.envs_per_worker = 4
        self.env.reward_scaling = 100
        self.agent.discount = 0.95
        self.agent.num_transitions_in_experience_replay = 20_000
        self.agent.num_consecutive_playing_steps = 4
        self.agent.num_steps_between_copying_online_weights_to_target = 400
        self.exploration.initial_epsilon = 1.0
        self.exploration.epsilon_decay_steps = 10_000
        self.learning_rate = 0.0005
        self.final_learning_rate = 0
        self.num_env_steps = 40_000

        self.test = True
        self.test_tier = "long"
        self.test_min_return_threshold = 70
        self.test_max_env_steps = 40_000


class Doom_Basic_BC(Preset):
    """Behavioural cloning on the basic scenario, from `--play` or `coach record`."""

    _proof = "benchmarked"

    def __init__(self) -> None:
        Preset.__init__(self, BC, Doom, ExplorationParameters)
        _use_small_colour_network(self)
        self.agent.load_memory_from_file_path = "datasets/doom_basic"
        self.agent.num_episodes_in_experience_replay = 10_000
        self.batch_size = 120
        self.learning_rate = 0.0005
        self.num_env_steps = 1000
        self.evaluate_every_x_training_iterations = 500


class Doom_Health_DFP(Preset):
    """Stay alive on an acid floor by picking up medikits. Lasting to the end earns 2,100."""

    _proof = "benchmarked"

    def __init__(self) -> None:
        Preset.__init__(self, DFP, Doom, EGreedyExploration)
        _use_small_colour_network(self)
        self.env.level = "health_gathering"
        self.env.envs_per_worker = 4
        self.env.normalize_observation = True
        self.agent.goal_vector = [1.0]
        self.agent.measurement_scale = 30
        self.agent.dueling_units = 128
        self.agent.num_transitions_in_experience_replay = 20_000
        self.agent.num_consecutive_playing_steps = 16
        self.exploration.initial_epsilon = 1.0
        self.exploration.final_epsilon = 0.05
        self.exploration.epsilon_decay_steps = 40_000
        self.batch_size = 64
        self.learning_rate = 0.0005
        self.final_learning_rate = 0
        self.num_env_steps = 120_000
        self.evaluation_episodes = 10

        self.test = True
        self.test_tier = "long"
        self.test_min_return_threshold = 2000  # a lucky untrained network earns over 1,200
        self.test_max_env_steps = 120_000


def _use_small_colour_network(preset: Preset) -> None:
    """Use a small network on one colour frame. In grey, a monster is as dark as the wall."""
    preset.env.grayscale = False
    preset.env.observation_stack_size = 1
    preset.agent.center_pixels = False
    preset.agent.input_rescaler = 100
    preset.agent.embedder_layers = [(16, 8, 4), (32, 4, 2)]
    preset.agent.middleware_layers = [128]
    preset.evaluation_episodes = 20
    preset.evaluation_envs = 2
