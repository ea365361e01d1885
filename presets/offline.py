"""Offline RL on classic control. The first run records its dataset into `datasets/`."""

from coach.parameters import (
    CQL,
    IQL,
    TD3BC,
    AdditiveNoiseExploration,
    AgentParameters,
    EntropyExploration,
    ExplorationParameters,
    GymVectorObservation,
    Preset,
)


class _FromLogs(Preset):
    """A small network that learns from a dataset. The environment only records and evaluates."""

    def __init__(
        self, agent: type[AgentParameters], exploration: type[ExplorationParameters]
    ) -> None:
        Preset.__init__(self, agent, GymVectorObservation, exploration)
        self.env.normalize_observation = True
        self.agent.middleware_layers = [64, 64]
        self.agent.num_consecutive_training_steps = 10
        self.agent.rate_for_copying_weights_to_target = 0.02
        self.batch_size = 128
        self.learning_rate = 0.002
        self.evaluate_every_x_training_iterations = 500
        self.test = True


class _PendulumFromLogs(_FromLogs):
    """Pendulum, from 50 episodes of a pilot that pays attention half of the time."""

    def __init__(
        self, agent: type[AgentParameters], exploration: type[ExplorationParameters]
    ) -> None:
        super().__init__(agent, exploration)
        self.env.level = "coach.environments.piloted:PilotedPendulum"
        self.env.arguments = {"max_episode_steps": 200}
        self.env.reward_scaling = 10
        self.agent.load_memory_from_file_path = "datasets/pendulum"
        self.agent.recording_steps = 10_000
        self.agent.discount = 0.98
        self.num_env_steps = 3000

        self.test_min_return_threshold = -200
        self.test_max_env_steps = 6000


class Pendulum_IQL(_PendulumFromLogs):
    """IQL on Pendulum, from the logs of a pilot that pays attention half of the time."""

    agent: IQL

    def __init__(self) -> None:
        super().__init__(IQL, EntropyExploration)
        self.agent.advantage_sharpness = 30.0


class Pendulum_TD3BC(_PendulumFromLogs):
    """TD3+BC on Pendulum, from the logs of a pilot that pays attention half of the time."""

    agent: TD3BC

    def __init__(self) -> None:
        super().__init__(TD3BC, AdditiveNoiseExploration)
        self.agent.rate_for_copying_weights_to_target = 0.04
        self.agent.value_weight = 100.0


class Pendulum_CQL(_PendulumFromLogs):
    """CQL on Pendulum, from the logs of a pilot that pays attention half of the time."""

    agent: CQL

    def __init__(self) -> None:
        super().__init__(CQL, EntropyExploration)
        self.agent.conservative_weight = 0.05
        self.agent.conservative_samples = 2
        self.agent.initial_entropy_temperature = 0.02


class CartPole_CQL(_FromLogs):
    """CQL for discrete actions on CartPole, from 5,000 steps of a noisy autopilot."""

    def __init__(self) -> None:
        super().__init__(CQL, EntropyExploration)
        self.env.level = "coach.environments.piloted:PilotedCartPole"
        self.env.arguments = {"max_episode_steps": 500}
        self.agent.load_memory_from_file_path = "datasets/cartpole_short"
        self.agent.recording_steps = 5000
        self.evaluate_every_x_training_iterations = 200
        self.num_env_steps = 2000

        self.test_min_return_threshold = 475
        self.test_max_env_steps = 4000
