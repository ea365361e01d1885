"""MuJoCo's continuous control tasks, which need the `mujoco` extra."""

from coach.parameters import (
    SAC,
    TD3,
    ActorCritic,
    AdditiveNoiseExploration,
    ClippedPPO,
    CrossQ,
    EntropyExploration,
    GymVectorObservation,
    Preset,
)


class InvertedPendulum_A3C(Preset):
    """Balance a pole by pushing its cart with any force. An episode earns at most 1,000."""

    def __init__(self) -> None:
        Preset.__init__(self, ActorCritic, GymVectorObservation, EntropyExploration)
        self.env.level = "InvertedPendulum-v5"
        self.env.envs_per_worker = 8
        self.agent.embedder_layers = [64]
        self.agent.middleware_layers = [64]
        self.agent.hidden_layers_activation_function = "tanh"
        self.agent.use_separate_networks_per_head = True
        self.agent.policy_gradient_rescaler = "GAE"
        self.agent.gae_lambda = 0.95
        self.agent.initial_policy_std = 0.25
        self.agent.num_steps_between_gradient_updates = 32
        self.agent.apply_gradients_every_x_episodes = 2
        self.learning_rate = 0.001
        self.clip_gradients = 0.5

        self.test = True
        self.test_tier = "long"
        self.test_min_return_threshold = 950
        self.test_max_env_steps = 150_000
        self.test_num_workers = 2


class Mujoco_ClippedPPO(Preset):
    """PPO on Hopper, or with -lvl any MuJoCo task, after Schulman et al., 2017."""

    _proof = "published recipe"

    def __init__(self) -> None:
        Preset.__init__(self, ClippedPPO, GymVectorObservation, EntropyExploration)
        self.env.level = "Hopper-v5"
        self.env.envs_per_worker = 8
        self.env.normalize_observation = True
        self.agent.embedder_layers = [64]
        self.agent.middleware_layers = [64]
        self.agent.step_until_collecting_full_episodes = False
        self.agent.num_consecutive_playing_steps = 2048
        self.agent.standardize_rewards = True
        self.agent.beta_entropy = 0
        self.agent.l2_regularization = 0
        self.learning_rate = 0.0003
        self.final_learning_rate = 0
        self.clip_gradients = 0.5
        self.num_env_steps = 1_000_000


class Hopper_ClippedPPO(Mujoco_ClippedPPO):
    """PPO on Hopper, tuned so that it hops without falling."""

    _proof = "benchmarked"

    def __init__(self) -> None:
        super().__init__()
        # With little noise and a discount of 0.99, it trades safety for speed, and falls. From a
        # discount of 0.995 on, it is apt to stand still.
        self.agent.beta_entropy = 0.01
        self.agent.discount = 0.992
        self.num_env_steps = 600_000


class Mujoco_SAC(Preset):
    """SAC on HalfCheetah, or with -lvl any MuJoCo task, after Haarnoja et al., 2018."""

    _proof = "published recipe"

    def __init__(self) -> None:
        Preset.__init__(self, SAC, GymVectorObservation, EntropyExploration)
        self.env.level = "HalfCheetah-v5"
        self.num_heatup_steps = 10_000
        self.learning_rate = 0.0003
        self.num_env_steps = 1_000_000


class HalfCheetah_SAC(Mujoco_SAC):
    """SAC on HalfCheetah, with three updates for every eight steps."""

    _proof = "benchmarked"

    def __init__(self) -> None:
        super().__init__()
        self.env.envs_per_worker = 8
        self.agent.num_consecutive_playing_steps = 32
        self.agent.num_consecutive_training_steps = 12
        self.agent.rate_for_copying_weights_to_target = 0.01
        self.learning_rate = 0.001
        self.final_learning_rate = 0.0002


class HalfCheetah_CrossQ(Preset):
    """CrossQ on HalfCheetah, or with -lvl any MuJoCo task, after Bhatt et al., 2024.

    The paper's critics are 2,048 wide, which needs a GPU.
    """

    def __init__(self) -> None:
        Preset.__init__(self, CrossQ, GymVectorObservation, EntropyExploration)
        self.env.level = "HalfCheetah-v5"
        self.agent.critic_layers = [640, 640]
        self.num_heatup_steps = 5000
        self.num_env_steps = 100_000

        self.test = True
        self.test_tier = "long"
        self.test_min_return_threshold = 7000
        self.test_max_env_steps = 100_000


class Mujoco_TD3(Preset):
    """TD3 on HalfCheetah, or with -lvl any MuJoCo task, after Fujimoto et al., 2018."""

    _proof = "published recipe"

    def __init__(self) -> None:
        Preset.__init__(self, TD3, GymVectorObservation, AdditiveNoiseExploration)
        self.env.level = "HalfCheetah-v5"
        # The paper's std of 0.1 is a twentieth of the range from -1 to 1.
        self.exploration.initial_noise_variance_percentage = 0.05
        self.exploration.final_noise_variance_percentage = 0.05
        self.num_heatup_steps = 10_000
        self.learning_rate = 0.0003
        self.num_env_steps = 1_000_000
