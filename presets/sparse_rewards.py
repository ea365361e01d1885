"""Tasks whose reward is too rare to be found by chance, with hindsight or a bonus for novelty."""

from coach.parameters import (
    DQN,
    SAC,
    CategoricalExploration,
    ClippedPPO,
    EGreedyExploration,
    EntropyExploration,
    GymVectorObservation,
    Preset,
)


class BitFlip_DQN_HER(Preset):
    """Match 20 bits, by DQN with hindsight replay. Perfect play earns about -9, and failure -20."""

    def __init__(self) -> None:
        Preset.__init__(self, DQN, GymVectorObservation, EGreedyExploration)
        self.env.level = "coach/BitFlip-v0"
        self.env.envs_per_worker = 16
        self.env.normalize_observation = True
        self.agent.hindsight_goals = 4
        self.agent.embedder_layers = []
        self.agent.middleware_layers = [256]
        self.agent.discount = 0.9
        self.agent.num_transitions_in_experience_replay = 100_000
        self.agent.num_consecutive_playing_steps = 128
        self.agent.num_consecutive_training_steps = 16
        self.agent.num_steps_between_copying_online_weights_to_target = 512
        self.exploration.initial_epsilon = 0.2
        self.exploration.final_epsilon = 0.2
        self.batch_size = 128
        self.learning_rate = 0.002
        self.num_env_steps = 60_000
        self.evaluation_episodes = 100
        self.evaluate_every_x_steps = 8192

        self.test = True
        self.test_min_return_threshold = -10
        self.test_max_env_steps = 60_000


class Reach_SAC_HER(Preset):
    """Move a point to a goal, by SAC with hindsight replay. Perfect play earns about -5."""

    def __init__(self) -> None:
        Preset.__init__(self, SAC, GymVectorObservation, EntropyExploration)
        self.env.level = "coach/Reach-v0"
        self.env.envs_per_worker = 8
        self.env.normalize_observation = True
        self.agent.hindsight_goals = 4
        self.agent.middleware_layers = [64, 64]
        self.agent.discount = 0.9
        self.agent.initial_entropy_temperature = 0.05
        self.agent.num_consecutive_playing_steps = 32
        self.agent.num_consecutive_training_steps = 8
        self.agent.rate_for_copying_weights_to_target = 0.01
        self.batch_size = 128
        self.learning_rate = 0.003
        self.num_env_steps = 10_000
        self.evaluation_episodes = 20
        self.evaluate_every_x_steps = 2000

        self.test = True
        self.test_min_return_threshold = -7
        self.test_max_env_steps = 10_000


class _PPOWithBonus(Preset):
    """PPO with a bonus for novelty that fades over the run."""

    def __init__(self) -> None:
        Preset.__init__(self, ClippedPPO, GymVectorObservation, CategoricalExploration)
        self.env.envs_per_worker = 16
        self.agent.rnd_weight = 0.03
        self.agent.final_rnd_weight = 0
        self.agent.embedder_layers = []
        self.agent.middleware_layers = [64, 64]
        self.agent.gae_lambda = 0.9
        self.agent.standardize_rewards = True
        self.agent.step_until_collecting_full_episodes = False
        self.agent.num_consecutive_playing_steps = 1024
        self.agent.optimization_epochs = 4
        self.agent.l2_regularization = 0
        self.batch_size = 256
        self.learning_rate = 0.002
        self.clip_gradients = 0.5
        self.num_env_steps = 100_000
        self.evaluate_every_x_steps = 4096

        self.test = True
        self.test_max_env_steps = 100_000


class MountainCar_RND(_PPOWithBonus):
    """Rock a car out of a valley, by PPO with a bonus for novelty. Failure earns -200."""

    def __init__(self) -> None:
        super().__init__()
        self.env.level = "MountainCar-v0"
        self.env.normalize_observation = True
        self.test_min_return_threshold = -130


class Maze_RND(_PPOWithBonus):
    """Find a maze's exit, which pays 1, by PPO with a bonus for novelty. PPO alone never does."""

    def __init__(self) -> None:
        super().__init__()
        self.env.level = "coach/Maze-v0"
        self.agent.discount = 0.97
        self.test_min_return_threshold = 1
