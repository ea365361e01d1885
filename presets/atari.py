"""Atari 2600 games. `-lvl` chooses another game."""

from coach.parameters import (
    DQN,
    ActorCritic,
    Atari,
    CategoricalExploration,
    ClippedPPO,
    EGreedyExploration,
    ExplorationParameters,
    Preset,
    Rainbow,
)


class Pong_A3C(Preset):
    """Pong from pixels. A game's score runs from −21 to 21."""

    def __init__(self) -> None:
        Preset.__init__(self, ActorCritic, Atari, CategoricalExploration)
        self.env.level = "pong"
        self.env.envs_per_worker = 4
        self.rescaling_interpolation_type = "area"
        self.agent.hidden_layers_activation_function = "relu"
        self.agent.policy_gradient_rescaler = "GAE"
        self.agent.gae_lambda = 0.95
        self.agent.beta_entropy = 0.01
        self.agent.num_steps_between_gradient_updates = 32
        self.agent.apply_gradients_every_x_episodes = 4
        self.learning_rate = 0.00025
        self.clip_gradients = 0.5


class Atari_ClippedPPO(Preset):
    """PPO on Pong, or with -lvl any Atari game, after Schulman et al., 2017."""

    env: Atari
    _proof = "published recipe"

    def __init__(self) -> None:
        Preset.__init__(self, ClippedPPO, Atari, CategoricalExploration)
        self.env.level = "pong"
        self.env.envs_per_worker = 8
        self.env.fire_after_reset = True
        self.rescaling_interpolation_type = "area"
        self.agent.use_separate_networks_per_head = False
        self.agent.hidden_layers_activation_function = "relu"
        self.agent.step_until_collecting_full_episodes = False
        self.agent.num_consecutive_playing_steps = 1024
        self.agent.optimization_epochs = 4
        self.agent.clip_likelihood_ratio_using_epsilon = 0.1
        self.agent.l2_regularization = 0
        self.batch_size = 256
        self.clip_gradients = 0.5
        self.final_learning_rate = 0
        self.num_env_steps = 10_000_000


class Pong_ClippedPPO(Atari_ClippedPPO):
    """PPO wins at Pong on a CPU, with a small network and a high learning rate."""

    _proof = "benchmarked"

    def __init__(self) -> None:
        super().__init__()
        self.env.envs_per_worker = 16
        self.agent.embedder_layers = [(16, 8, 4), (32, 4, 2)]
        self.agent.middleware_layers = [256]
        self.agent.center_pixels = True
        self.agent.input_rescaler = 100
        self.agent.optimization_epochs = 3
        self.agent.clip_likelihood_ratio_using_epsilon = 0.2
        self.agent.standardize_rewards = True
        self.learning_rate = 0.001
        self.num_env_steps = 1_500_000
        self.evaluate_every_x_steps = 150_000

        self.test = True
        self.test_tier = "long"
        self.test_min_return_threshold = 0  # as good as the computer; random play earns -21
        self.test_max_env_steps = 1_500_000


class Qbert_PPO(Preset):
    """DI-engine's on-policy PPO on Qbert (`qbert_onppo_config.py`). It has no step budget.

    Where it departs: a time limit is bootstrapped; a rollout is exactly 16 × 200 steps, so none is
    dropped; the frame stack runs on through a lost life; nothing is evaluated before training; the
    hidden layers use bfloat16 where the hardware has it; checkpoints are saved by the clock; and
    the seed is yours to give (the original's is 0). Its 16 environments are for one worker: with
    `-n 4`, add `-cp env.envs_per_worker=4`.
    """

    env: Atari
    _proof = "published recipe"

    def __init__(self) -> None:
        Preset.__init__(self, ClippedPPO, Atari, CategoricalExploration)
        self.env.level = "QbertNoFrameskip-v4"
        self.env.envs_per_worker = 16
        self.env.fire_after_reset = True
        self.rescaling_interpolation_type = "area"

        self.agent.use_separate_networks_per_head = False
        self.agent.hidden_layers_activation_function = "relu"
        self.agent.embedder_layers = [(64, 8, 4), (64, 4, 2), (128, 3, 1), 128]
        self.agent.activate_embedder_output = False
        self.agent.middleware_layers = []
        self.agent.head_layers = [128]
        self.agent.convolution_initializer = "uniform"
        self.agent.hidden_gain = 1.0
        self.agent.policy_output_gain = 1.0

        self.agent.step_until_collecting_full_episodes = False
        self.agent.num_consecutive_playing_steps = 3200
        self.agent.recompute_advantages = True
        self.agent.standardize_advantages = False
        self.agent.standardize_minibatch_advantages = True
        self.agent.normalize_values = True
        self.agent.rescale_value_head = False
        self.agent.value_clip_range = 0.2
        self.agent.loss_weights = [0.25, 1.0]  # a weight of 0.5 on half the squared error
        self.agent.beta_entropy = 0.001
        self.agent.l2_regularization = 0
        self.agent.adam_epsilon = 1e-8
        self.batch_size = 320
        self.learning_rate = 0.0003
        self.clip_gradients = 0.5
        self.evaluation_episodes = 8
        self.evaluate_every_x_training_iterations = 5000


class Atari_DQN(Preset):
    """DQN on Pong, or with -lvl any Atari game, after Mnih et al., 2015, but with Adam."""

    env: Atari
    _proof = "published recipe"

    def __init__(self) -> None:
        Preset.__init__(self, DQN, Atari, EGreedyExploration)
        _set_atari_replay_fields(self)
        self.env.fire_after_reset = True
        self.agent.replace_mse_with_huber_loss = True
        self.agent.num_steps_between_copying_online_weights_to_target = 10_000
        self.exploration.initial_epsilon = 1.0
        self.exploration.epsilon_decay_steps = 1_000_000
        self.num_heatup_steps = 50_000
        self.learning_rate = 0.0001


class Atari_Rainbow(Preset):
    """Rainbow on Pong, or with -lvl any Atari game, after Hessel et al., 2018."""

    env: Atari
    _proof = "published recipe"

    def __init__(self) -> None:
        Preset.__init__(self, Rainbow, Atari, ExplorationParameters)
        _set_atari_replay_fields(self)
        self.env.fire_after_reset = True
        self.agent.middleware_layers = []
        self.agent.dueling_units = 512
        self.agent.final_importance_exponent = 1.0
        self.agent.num_steps_between_copying_online_weights_to_target = 8000
        self.agent.adam_epsilon = 1.5e-4
        self.exploration.policy = "Greedy"
        self.num_heatup_steps = 20_000
        self.learning_rate = 6.25e-5


def _set_atari_replay_fields(preset: Preset) -> None:
    """Set what DQN and Rainbow share."""
    preset.env.level = "pong"
    preset.env.envs_per_worker = 4
    preset.rescaling_interpolation_type = "area"
    preset.agent.num_transitions_in_experience_replay = 1_000_000
    preset.agent.num_consecutive_playing_steps = 4
    preset.exploration.evaluation_policy = "EGreedy"  # a greedy player can stall for ever
    preset.exploration.evaluation_epsilon = 0.001
    preset.clip_gradients = 10
    preset.num_env_steps = 10_000_000
