"""The settings of RL Baselines3 Zoo for gymnasium's small tasks, to compare with its scores.

`benchmarks/scores.py` trains them. Where the Zoo sets nothing, they use SB3's default.

The DQN family departs from the Zoo, whose settings reach its scores only on some seeds. The
learning rate decays to 0, so that the last weights settle, and each class marks what else differs.
"""

from coach.parameters import (
    DDPG,
    DQN,
    SAC,
    TD3,
    AdditiveNoiseExploration,
    AgentParameters,
    CategoricalExploration,
    ClippedPPO,
    EGreedyExploration,
    EntropyExploration,
    ExplorationParameters,
    GymVectorObservation,
    Preset,
    QuantileRegressionDQN,
)


class _Zoo(Preset):
    _proof = "benchmarked"

    def __init__(
        self,
        agent: type[AgentParameters],
        exploration: type[ExplorationParameters],
        level: str,
        steps: int,
    ) -> None:
        Preset.__init__(self, agent, GymVectorObservation, exploration)
        self.env.level = level
        self.agent.embedder_layers = []
        self.num_env_steps = steps


class _ZooPPO(_Zoo):
    def __init__(self, level: str, steps: int, envs: int, steps_per_env: int) -> None:
        super().__init__(ClippedPPO, CategoricalExploration, level, steps)
        self.env.envs_per_worker = envs
        self.agent.middleware_layers = [64, 64]
        self.agent.step_until_collecting_full_episodes = False
        self.agent.num_consecutive_playing_steps = envs * steps_per_env
        self.agent.standardize_advantages = False
        self.agent.standardize_minibatch_advantages = True
        self.agent.beta_entropy = 0
        self.agent.l2_regularization = 0
        self.learning_rate = 0.0003
        self.clip_gradients = 0.5

    def _normalize(self) -> None:
        """Normalise observations and rewards, as SB3's `VecNormalize` does."""
        self.env.normalize_observation = True
        self.agent.standardize_rewards = True


class CartPole_ClippedPPO_Zoo(_ZooPPO):
    """PPO on CartPole, with the settings of RL Zoo."""

    def __init__(self) -> None:
        super().__init__("CartPole-v1", 100_000, envs=8, steps_per_env=32)
        self.agent.optimization_epochs = 20
        self.agent.discount = 0.98
        self.agent.gae_lambda = 0.8
        self.agent.final_clip_epsilon = 0
        self.batch_size = 256
        self.learning_rate = 0.001
        self.final_learning_rate = 0


class Acrobot_ClippedPPO_Zoo(_ZooPPO):
    """PPO swings a double pendulum up, with the settings of RL Zoo. Each step costs 1."""

    def __init__(self) -> None:
        super().__init__("Acrobot-v1", 1_000_000, envs=16, steps_per_env=256)
        self._normalize()
        self.agent.optimization_epochs = 4
        self.agent.gae_lambda = 0.94


class BipedalWalker_ClippedPPO_Zoo(_ZooPPO):
    """PPO learns to walk, with the settings of RL Zoo. It needs the `box2d` extra."""

    def __init__(self) -> None:
        super().__init__("BipedalWalker-v3", 5_000_000, envs=32, steps_per_env=2048)
        self._normalize()
        self.exploration = EntropyExploration()
        self.agent.discount = 0.999
        self.agent.clip_likelihood_ratio_using_epsilon = 0.18


class _ZooDQN(_Zoo):
    def __init__(self, level: str, steps: int, agent: type[AgentParameters] = DQN) -> None:
        super().__init__(agent, EGreedyExploration, level, steps)
        self.agent.middleware_layers = [256, 256]
        self.agent.weight_initializer = "uniform"
        self.exploration.initial_epsilon = 1.0
        self.final_learning_rate = 0
        if agent is DQN:
            self.agent.replace_mse_with_huber_loss = True
            self.clip_gradients = 10

    def _decay_epsilon(self, final_epsilon: float, share_of_run: float) -> None:
        """Decay ε over this share of the run. Only the Zoo's decay includes the heat-up."""
        steps = round(share_of_run * (self.num_env_steps or 0))
        self.exploration.final_epsilon = final_epsilon
        self.exploration.epsilon_decay_steps = steps - self.num_heatup_steps


class _CartPoleZooDQN(_ZooDQN):
    def __init__(self, agent: type[AgentParameters]) -> None:
        super().__init__("CartPole-v1", 50_000, agent)
        self.agent.num_transitions_in_experience_replay = 100_000
        self.agent.num_steps_between_copying_online_weights_to_target = 10
        self.agent.num_consecutive_playing_steps = 256
        self.agent.num_consecutive_training_steps = 128
        self.batch_size = 64
        self.learning_rate = 0.0023
        self._decay_epsilon(0.04, 0.16)


class CartPole_DQN_Zoo(_CartPoleZooDQN):
    """DQN on CartPole, after the settings of RL Zoo."""

    def __init__(self) -> None:
        super().__init__(DQN)
        # Departures: the rare terminal steps get larger gradients, and a longer horizon.
        self.agent.replace_mse_with_huber_loss = False
        self.agent.n_step = 3
        self.agent.discount = 0.995


class CartPole_QRDQN_Zoo(_CartPoleZooDQN):
    """Quantile regression on CartPole, after the settings of RL Zoo."""

    def __init__(self) -> None:
        super().__init__(QuantileRegressionDQN)
        self.agent.atoms = 10
        self.agent.adam_epsilon = 0.01 / self.batch_size


class Acrobot_DQN_Zoo(_ZooDQN):
    """DQN swings a double pendulum up, after the settings of RL Zoo. Each step costs 1."""

    def __init__(self) -> None:
        super().__init__("Acrobot-v1", 100_000)
        self.agent.num_transitions_in_experience_replay = 50_000
        self.agent.num_steps_between_copying_online_weights_to_target = 250
        self.batch_size = 128
        self.num_heatup_steps = 0
        self._decay_epsilon(0.1, 0.12)
        # Departures: half as many updates, but larger ones, and returns over three steps.
        self.agent.num_consecutive_playing_steps = 16
        self.agent.num_consecutive_training_steps = 8
        self.agent.n_step = 3
        self.learning_rate = 0.001


class MountainCar_DQN_Zoo(_ZooDQN):
    """DQN rocks a car up a hill, after the settings of RL Zoo. Each step costs 1."""

    def __init__(self) -> None:
        super().__init__("MountainCar-v0", 120_000)
        self.agent.discount = 0.98
        self.agent.num_transitions_in_experience_replay = 10_000
        self.agent.num_steps_between_copying_online_weights_to_target = 600
        self.agent.num_consecutive_playing_steps = 16
        self.agent.num_consecutive_training_steps = 8
        self.batch_size = 128
        self.learning_rate = 0.004
        self._decay_epsilon(0.07, 0.2)
        # Departures: with one-step targets, the first successes are often forgotten.
        self.agent.n_step = 4
        self.num_env_steps = 80_000


class _ZooPendulum(_Zoo):
    def __init__(
        self, agent: type[AgentParameters], exploration: type[ExplorationParameters]
    ) -> None:
        super().__init__(agent, exploration, "Pendulum-v1", 20_000)
        self.agent.weight_initializer = "uniform"
        self.agent.policy_output_gain = 1.0
        self.agent.rate_for_copying_weights_to_target = 0.005
        self.batch_size = 256
        self.learning_rate = 0.001


class _ZooNoisyPendulum(_ZooPendulum):
    def __init__(self, agent: type[AgentParameters]) -> None:
        super().__init__(agent, AdditiveNoiseExploration)
        self.agent.middleware_layers = [400, 300]
        self.agent.discount = 0.98
        self.agent.num_transitions_in_experience_replay = 200_000
        # The Zoo's std of 0.1 is a twentieth of the range from -1 to 1.
        self.exploration.initial_noise_variance_percentage = 0.05
        self.exploration.final_noise_variance_percentage = 0.05
        self.num_heatup_steps = 10_000


class Pendulum_DDPG_Zoo(_ZooNoisyPendulum):
    """DDPG on Pendulum, with the settings of RL Zoo."""

    def __init__(self) -> None:
        super().__init__(DDPG)


class Pendulum_TD3_Zoo(_ZooNoisyPendulum):
    """TD3 on Pendulum, with the settings of RL Zoo."""

    def __init__(self) -> None:
        super().__init__(TD3)


class Pendulum_SAC_Zoo(_ZooPendulum):
    """SAC on Pendulum, with the settings of RL Zoo."""

    def __init__(self) -> None:
        super().__init__(SAC, EntropyExploration)
        self.num_heatup_steps = 100
