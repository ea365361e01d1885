"""Cooperative games: PPO with a central critic (MAPPO), VDN and QMIX."""

from coach.parameters import (
    QMIX,
    VDN,
    CategoricalExploration,
    ClippedPPO,
    EGreedyExploration,
    GymVectorObservation,
    MiddlewareTypes,
    Preset,
)


class _MAPPO(Preset):
    """After Yu et al., 2022 (arXiv:2103.01955), with minibatches, and without their GRU."""

    agent: ClippedPPO

    def __init__(self) -> None:
        Preset.__init__(self, ClippedPPO, GymVectorObservation, CategoricalExploration)
        self.env.envs_per_worker = 32
        self.env.normalize_observation = True
        self.agent.central_critic = True
        self.agent.embedder_layers = []
        self.agent.middleware_layers = [64, 64]
        self.agent.hidden_layers_activation_function = "relu"
        self.agent.standardize_rewards = True
        self.agent.step_until_collecting_full_episodes = False
        self.agent.optimization_epochs = 5
        self.agent.l2_regularization = 0
        self.learning_rate = 0.002
        self.final_learning_rate = 0
        self.clip_gradients = 0.5
        self.test = True


class SpeakerListener_MAPPO(_MAPPO):
    """A speaker names the landmark that a listener must reach, by MAPPO. Deaf, it earns -17."""

    def __init__(self) -> None:
        super().__init__()
        self.env.level = "mpe/simple_speaker_listener-v4"
        self.agent.discount = 0.9
        self.agent.gae_lambda = 0.8
        self.agent.num_consecutive_playing_steps = 1600
        self.batch_size = 400
        self.num_env_steps = 400_000
        self.evaluation_episodes = 200
        self.evaluate_every_x_steps = 100_000

        self.test_tier = "long"
        self.test_min_return_threshold = -11
        self.test_max_env_steps = 400_000


class Spread_MAPPO(_MAPPO):
    """Three agents cover three landmarks without colliding, by MAPPO. Random play earns -27."""

    def __init__(self) -> None:
        super().__init__()
        self.env.level = "mpe/simple_spread-v4"
        self.agent.middleware_layers = [128, 128]
        self.agent.discount = 0.9
        self.agent.gae_lambda = 0.5
        self.agent.num_consecutive_playing_steps = 4800
        self.batch_size = 600
        self.learning_rate = 0.0015
        self.num_env_steps = 2_000_000
        self.evaluation_episodes = 200
        self.evaluate_every_x_steps = 200_000

        self.test_tier = "long"
        self.test_min_return_threshold = -12
        self.test_max_env_steps = 2_000_000


class Chorus_MAPPO(_MAPPO):
    """Four agents each repeat a note for one shared reward, by MAPPO. Perfect play earns 5."""

    def __init__(self) -> None:
        super().__init__()
        self.env.level = "coach/Chorus-v0"
        self.env.envs_per_worker = 8
        self.agent.middleware_layers = [32]
        self.agent.discount = 0.5
        self.agent.num_consecutive_playing_steps = 640
        self.batch_size = 160
        self.num_env_steps = 8000
        self.evaluation_episodes = 20
        self.evaluate_every_x_steps = 800

        self.test_min_return_threshold = 5
        self.test_max_env_steps = 8000


class Foraging_QMIX(Preset):
    """Two agents that see little must load food together, by QMIX. Each earns at most 0.5."""

    def __init__(self) -> None:
        Preset.__init__(self, QMIX, GymVectorObservation, EGreedyExploration)
        self.env.level = "Foraging-2s-8x8-2p-2f-coop-v3"
        self.env.envs_per_worker = 32
        self.env.normalize_observation = True
        self.agent.embedder_layers = []
        self.agent.middleware_layers = [64]
        self.agent.middleware_type = MiddlewareTypes.LSTM  # to remember where they have looked
        self.agent.lstm_units = 64
        self.agent.sequence_length = 50  # a whole episode
        self.agent.burn_in_steps = 0
        self.agent.standardize_rewards = True
        self.agent.prioritized_replay = True
        self.agent.discount = 0.95
        self.agent.n_step = 3
        self.agent.num_transitions_in_experience_replay = 250_000
        self.agent.num_consecutive_playing_steps = 128
        self.agent.num_consecutive_training_steps = 2
        self.agent.num_steps_between_copying_online_weights_to_target = 128
        self.agent.rate_for_copying_weights_to_target = 0.05
        self.exploration.initial_epsilon = 1.0
        self.exploration.final_epsilon = 0.05
        self.exploration.epsilon_decay_steps = 100_000
        self.num_heatup_steps = 10_000
        self.batch_size = 800
        self.learning_rate = 0.001
        self.final_learning_rate = 0.00005
        self.clip_gradients = 10
        self.num_env_steps = 2_000_000
        self.evaluation_episodes = 200
        self.evaluate_every_x_steps = 100_000

        self.test = True
        self.test_tier = "long"
        self.test_min_return_threshold = 0.475  # the team then has 95% of the food
        self.test_max_env_steps = 2_000_000


class _SmallTeam(Preset):
    """Q-learning from random play alone, so that every joint action is tried equally often."""

    def __init__(self, agent: type[VDN]) -> None:
        Preset.__init__(self, agent, GymVectorObservation, EGreedyExploration)
        self.env.envs_per_worker = 8
        self.agent.embedder_layers = []
        self.agent.middleware_layers = [32]
        self.agent.num_transitions_in_experience_replay = 10_000
        self.agent.num_consecutive_playing_steps = 32
        self.agent.num_consecutive_training_steps = 8
        self.agent.num_steps_between_copying_online_weights_to_target = 128
        self.exploration.initial_epsilon = 1.0
        self.exploration.final_epsilon = 1.0
        self.num_heatup_steps = 256
        self.batch_size = 64
        self.learning_rate = 0.005
        self.num_env_steps = 10_000
        self.evaluation_episodes = 40
        self.evaluate_every_x_steps = 1000

        self.test = True
        self.test_max_env_steps = 10_000


class Chorus_VDN(_SmallTeam):
    """Four agents each repeat a note for one shared reward, by VDN. Perfect play earns 5."""

    def __init__(self) -> None:
        super().__init__(VDN)
        self.env.level = "coach/Chorus-v0"
        self.agent.discount = 0.5
        self.test_min_return_threshold = 5


class TwoStep_QMIX(_SmallTeam):
    """QMIX's two-step game. The best joint action pays 8, and VDN's sum values it at 6.5."""

    def __init__(self) -> None:
        super().__init__(QMIX)
        self.env.level = "coach/TwoStep-v0"
        self.agent.middleware_layers = [128]  # a narrow one can settle for the safe 7
        self.learning_rate = 0.002
        self.test_min_return_threshold = 8
