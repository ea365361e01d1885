"""Gymnasium's small control tasks, which learn in seconds."""

from coach.parameters import (
    A2C,
    PPG,
    PPO,
    PQN,
    TRPO,
    ActorCritic,
    AgentParameters,
    CategoricalExploration,
    ClippedPPO,
    EGreedyExploration,
    EntropyExploration,
    GymVectorObservation,
    PolicyGradient,
    Preset,
)


class _CartPole(Preset):
    """CartPole, where an episode earns at most 500, with a small network."""

    def __init__(self, agent: type[AgentParameters]) -> None:
        Preset.__init__(self, agent, GymVectorObservation, CategoricalExploration)
        self.env.level = "CartPole-v1"
        self.env.envs_per_worker = 8
        self.agent.embedder_layers = [64]
        self.agent.middleware_layers = [64]
        self.agent.hidden_layers_activation_function = "tanh"
        self.learning_rate = 0.001
        self.clip_gradients = 0.5

        self.test = True
        self.test_min_return_threshold = 475
        self.test_max_env_steps = 150_000


class CartPole_A3C(_CartPole):
    """Balance a pole on a cart. An episode earns at most 500."""

    def __init__(self) -> None:
        super().__init__(ActorCritic)
        self.agent.use_separate_networks_per_head = True
        self.agent.policy_gradient_rescaler = "GAE"
        self.agent.gae_lambda = 0.95
        self.agent.beta_entropy = 0.001
        self.agent.num_steps_between_gradient_updates = 32
        self.agent.apply_gradients_every_x_episodes = 1


class CartPole_A2C(_CartPole):
    """A2C on CartPole, with one update from all environments together."""

    def __init__(self) -> None:
        super().__init__(A2C)
        self.agent.use_separate_networks_per_head = True
        self.agent.num_steps_between_gradient_updates = 16
        self.learning_rate = 0.002


class CartPole_PG(_CartPole):
    """REINFORCE on CartPole, without a critic."""

    def __init__(self) -> None:
        super().__init__(PolicyGradient)
        self.agent.apply_gradients_every_x_episodes = 2
        self.learning_rate = 0.003


class CartPole_PPO(_CartPole):
    """PPO on CartPole, with its KL penalty."""

    def __init__(self) -> None:
        super().__init__(PPO)
        self.agent.policy_gradient_rescaler = "GAE"
        self.agent.discount = 0.98
        self.agent.gae_lambda = 0.8
        self.agent.step_until_collecting_full_episodes = False
        self.agent.num_consecutive_playing_steps = 512
        self.batch_size = 256


class CartPole_ClippedPPO(_CartPole):
    """PPO on CartPole, with its clipped ratio."""

    def __init__(self) -> None:
        super().__init__(ClippedPPO)
        _use_plain_ppo(self, rollout=512, batch=256)
        self.agent.discount = 0.98
        self.agent.gae_lambda = 0.8


class CartPole_PPG(_CartPole):
    """Phasic policy gradient on CartPole."""

    def __init__(self) -> None:
        super().__init__(PPG)
        self.agent.num_consecutive_playing_steps = 256
        self.agent.optimization_epochs = 2
        self.agent.rollouts_per_auxiliary_phase = 8
        self.agent.auxiliary_epochs = 4
        self.agent.discount = 0.98


class CartPole_TRPO(_CartPole):
    """Trust region policy optimisation on CartPole."""

    agent: TRPO

    def __init__(self) -> None:
        super().__init__(TRPO)
        self.agent.num_consecutive_playing_steps = 1024
        self.agent.optimization_epochs = 5
        self.agent.conjugate_gradient_steps = 10
        self.agent.conjugate_gradient_damping = 0.01
        self.agent.standardize_rewards = True
        self.batch_size = 256
        self.learning_rate = 0.003


class CartPole_PQN(Preset):
    """PQN on CartPole: Q-learning from many environments, without a replay or a target network."""

    agent: PQN

    def __init__(self) -> None:
        Preset.__init__(self, PQN, GymVectorObservation, EGreedyExploration)
        self.env.level = "CartPole-v1"
        self.env.envs_per_worker = 32
        self.env.normalize_observation = True
        self.env.reward_scaling = 10
        self.agent.embedder_layers = []
        self.agent.middleware_layers = [64, 64]
        self.agent.num_consecutive_playing_steps = 1024
        self.agent.q_lambda = 0.95
        self.exploration.initial_epsilon = 1.0
        self.exploration.final_epsilon = 0.2
        self.exploration.epsilon_decay_steps = 30_000
        self.batch_size = 256
        self.learning_rate = 0.001
        self.final_learning_rate = 0
        self.clip_gradients = 10
        self.num_env_steps = 500_000

        self.test = True
        self.test_min_return_threshold = 475
        self.test_max_env_steps = 300_000


class Pendulum_ClippedPPO(Preset):
    """Swing a pendulum up and hold it. Good policies earn about -150, and random play -1,200."""

    def __init__(self) -> None:
        Preset.__init__(self, ClippedPPO, GymVectorObservation, EntropyExploration)
        _use_plain_ppo(self, rollout=2048, batch=128)
        self.env.level = "Pendulum-v1"
        self.env.envs_per_worker = 16
        self.agent.embedder_layers = [64]
        self.agent.middleware_layers = [64]
        self.agent.discount = 0.9
        self.agent.standardize_rewards = True
        self.agent.initial_policy_std = 0.6
        self.learning_rate = 0.002
        self.final_learning_rate = 0.0002  # at a constant rate, a good policy wavers
        self.schedule_steps = 60_000
        self.clip_gradients = 0.5

        self.test = True
        self.test_min_return_threshold = -220
        self.test_max_env_steps = 120_000


def _use_plain_ppo(preset: Preset, rollout: int, batch: int) -> None:
    """Use rollouts of a fixed length, without the L2 penalty and entropy bonus of `ClippedPPO`."""
    preset.agent.step_until_collecting_full_episodes = False
    preset.agent.num_consecutive_playing_steps = rollout
    preset.agent.l2_regularization = 0
    preset.agent.beta_entropy = 0
    preset.batch_size = batch
