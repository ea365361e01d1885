"""Classic control for the off-policy and imitation agents. Each takes under a minute."""

from coach.parameters import (
    BC,
    DDPG,
    DDQN,
    DFP,
    DQN,
    IQN,
    MMC,
    NAF,
    NEC,
    PAL,
    SAC,
    TD3,
    TQC,
    AdditiveNoiseExploration,
    AgentParameters,
    BootstrappedDQN,
    BootstrappedDQNExploration,
    CategoricalDQN,
    CrossQ,
    DuelingDQN,
    EGreedyExploration,
    EntropyExploration,
    ExplorationParameters,
    GymVectorObservation,
    NStepQ,
    Preset,
    QuantileRegressionDQN,
    Rainbow,
)


class _CartPoleValueBased(Preset):
    """CartPole, where an episode earns at most 500, with a small network."""

    def __init__(
        self,
        agent: type[AgentParameters],
        exploration: type[ExplorationParameters] = EGreedyExploration,
    ) -> None:
        Preset.__init__(self, agent, GymVectorObservation, exploration)
        self.env.level = "CartPole-v1"
        self.env.envs_per_worker = 8
        self.env.normalize_observation = True
        self.agent.embedder_layers = [64]
        self.agent.middleware_layers = [64]
        self.exploration.initial_epsilon = 1.0
        self.exploration.epsilon_decay_steps = 4000
        self.learning_rate = 0.002
        self.clip_gradients = 10

        self.test = True
        self.test_min_return_threshold = 475
        self.test_max_env_steps = 150_000
        self.evaluate_every_x_steps = 4000


class _CartPoleWithReplay(_CartPoleValueBased):
    def __init__(
        self,
        agent: type[AgentParameters],
        exploration: type[ExplorationParameters] = EGreedyExploration,
    ) -> None:
        super().__init__(agent, exploration)
        self.agent.num_transitions_in_experience_replay = 50_000
        self.agent.num_consecutive_playing_steps = 64
        self.agent.num_consecutive_training_steps = 16
        self.batch_size = 64
        if agent not in (NEC, DFP):  # these have no target network
            self.agent.num_steps_between_copying_online_weights_to_target = 128


class CartPole_DQN(_CartPoleWithReplay):
    """Balance a pole on a cart by deep Q-learning. An episode earns at most 500."""

    def __init__(self) -> None:
        super().__init__(DQN)


class CartPole_DDQN(_CartPoleWithReplay):
    """DQN on CartPole, with double targets."""

    def __init__(self) -> None:
        super().__init__(DDQN)


class CartPole_Dueling_DDQN(_CartPoleWithReplay):
    """DQN on CartPole, with double targets and a dueling head."""

    def __init__(self) -> None:
        super().__init__(DuelingDQN)
        self.agent.double_targets = True
        self.agent.middleware_layers = []
        self.agent.dueling_units = 64


class CartPole_Bootstrapped_DQN(_CartPoleWithReplay):
    """DQN on CartPole, with ten heads, which take turns to act and vote in evaluation."""

    def __init__(self) -> None:
        super().__init__(BootstrappedDQN, BootstrappedDQNExploration)
        self.exploration.bootstrapped_data_sharing_probability = 0.5


class CartPole_C51(_CartPoleWithReplay):
    """C51 on CartPole, with 21 atoms for returns from 0 to 100."""

    def __init__(self) -> None:
        super().__init__(CategoricalDQN)
        self.agent.v_min = 0
        self.agent.v_max = 100
        self.agent.atoms = 21


class CartPole_QRDQN(_CartPoleWithReplay):
    """QR-DQN on CartPole, with ten quantiles of the return."""

    def __init__(self) -> None:
        super().__init__(QuantileRegressionDQN)
        self.agent.atoms = 10
        self.agent.n_step = 3
        # Nothing bounds the quantiles, and on some seeds they diverge without these.
        self.agent.double_targets = True
        self.agent.num_steps_between_copying_online_weights_to_target = 512
        self.agent.adam_epsilon = 1.5e-4


class CartPole_IQN(_CartPoleWithReplay):
    """IQN on CartPole, with eight random quantiles of the return in each update."""

    agent: IQN

    def __init__(self) -> None:
        super().__init__(IQN)
        self.agent.middleware_layers = []
        self.agent.atoms = 8
        self.agent.quantile_cosines = 16
        self.agent.quantile_head_units = 64
        self.agent.n_step = 3
        self.agent.double_targets = True
        self.agent.num_steps_between_copying_online_weights_to_target = 512
        self.agent.adam_epsilon = 1.5e-4


class CartPole_Munchausen_DQN(_CartPoleWithReplay):
    """DQN on CartPole, with Munchausen targets."""

    def __init__(self) -> None:
        super().__init__(DQN)
        self.agent.munchausen_targets = True


class CartPole_Rainbow(_CartPoleWithReplay):
    """Rainbow on CartPole, with all of DQN's extensions."""

    def __init__(self) -> None:
        super().__init__(Rainbow)
        self.exploration = ExplorationParameters()
        self.exploration.policy = "Greedy"
        self.agent.v_min = 0
        self.agent.v_max = 100
        self.agent.atoms = 21
        self.agent.middleware_layers = []
        self.agent.dueling_units = 32


class CartPole_MMC(_CartPoleWithReplay):
    """Mixed Monte Carlo on CartPole: DQN with a share of the episode's return in its target."""

    def __init__(self) -> None:
        super().__init__(MMC)


class CartPole_PAL(_CartPoleWithReplay):
    """Advantage learning on CartPole, with a share of the episode's return in its target."""

    def __init__(self) -> None:
        super().__init__(PAL)


class CartPole_NStepQ(_CartPoleValueBased):
    """N-step Q-learning on CartPole, without a replay buffer."""

    def __init__(self) -> None:
        super().__init__(NStepQ)
        self.agent.num_steps_between_copying_online_weights_to_target = 256
        self.exploration.epsilon_decay_steps = 10_000


class CartPole_NEC(_CartPoleWithReplay):
    """Neural episodic control on CartPole."""

    def __init__(self) -> None:
        super().__init__(NEC)
        self.agent.embedder_layers = [16]
        self.agent.middleware_layers = []
        self.agent.hidden_layers_activation_function = "tanh"
        self.agent.dnd_size = 2000
        self.agent.number_of_knn = 10
        self.agent.num_consecutive_training_steps = 2
        self.learning_rate = 0.0005
        self.test_min_return_threshold = 400


class CartPole_DFP(_CartPoleWithReplay):
    """Direct future prediction on CartPole, with the return so far as its measurement."""

    def __init__(self) -> None:
        super().__init__(DFP)
        self.agent.use_accumulated_reward_as_measurement = True
        self.agent.goal_vector = [1.0]
        self.agent.num_predicted_steps_ahead = 7
        self.agent.measurement_scale = 20
        self.agent.middleware_layers = []
        self.agent.dueling_units = 64


class CartPole_SAC(Preset):
    """Soft actor-critic on CartPole, with a sum over its two actions in place of a sample."""

    def __init__(self) -> None:
        Preset.__init__(self, SAC, GymVectorObservation, EntropyExploration)
        self.env.level = "CartPole-v1"
        self.env.envs_per_worker = 8
        self.env.normalize_observation = True
        self.agent.middleware_layers = [64, 64]
        self.agent.n_step = 3
        self.agent.num_consecutive_playing_steps = 64
        self.agent.num_consecutive_training_steps = 16
        self.agent.rate_for_copying_weights_to_target = 0.01
        self.agent.initial_entropy_temperature = 0.2
        self.batch_size = 64
        self.learning_rate = 0.002

        self.test = True
        self.test_min_return_threshold = 475
        self.test_max_env_steps = 100_000
        self.evaluate_every_x_steps = 2000


class CartPole_BC(Preset):
    """Behavioural cloning on CartPole, of an autopilot that is first recorded into `datasets/`."""

    def __init__(self) -> None:
        Preset.__init__(self, BC, GymVectorObservation, ExplorationParameters)
        self.env.level = "coach.environments.piloted:PilotedCartPole"
        self.env.arguments = {"max_episode_steps": 500}
        self.agent.load_memory_from_file_path = "datasets/cartpole"
        self.agent.embedder_layers = [64]
        self.agent.middleware_layers = [64]
        self.batch_size = 64
        self.learning_rate = 0.002
        self.num_env_steps = 2000
        self.evaluate_every_x_training_iterations = 200

        self.test = True
        self.test_min_return_threshold = 475
        self.test_max_env_steps = 2000


class _Pendulum(Preset):
    """Swing a pendulum up and hold it. Good policies earn about -150, and random play -1,200."""

    def __init__(
        self, agent: type[AgentParameters], exploration: type[ExplorationParameters]
    ) -> None:
        Preset.__init__(self, agent, GymVectorObservation, exploration)
        self.env.level = "Pendulum-v1"
        self.env.envs_per_worker = 8
        self.env.reward_scaling = 10
        self.agent.embedder_layers = []
        self.agent.middleware_layers = [64, 64]
        self.agent.discount = 0.98
        self.agent.num_consecutive_playing_steps = 16
        self.agent.num_consecutive_training_steps = 8
        if agent is not CrossQ:  # it has no target network
            self.agent.rate_for_copying_weights_to_target = 0.01
        self.batch_size = 128
        self.learning_rate = 0.002

        self.test = True
        self.test_min_return_threshold = -200
        self.test_max_env_steps = 20_000
        self.evaluate_every_x_steps = 2000


class Pendulum_DDPG(_Pendulum):
    """Swing a pendulum up and hold it. Good policies earn about -150, and random play -1,200."""

    def __init__(self) -> None:
        super().__init__(DDPG, AdditiveNoiseExploration)


class Pendulum_TD3(_Pendulum):
    """TD3 on Pendulum, with two critics and delayed policy updates."""

    def __init__(self) -> None:
        super().__init__(TD3, AdditiveNoiseExploration)
        self.agent.rate_for_copying_weights_to_target = 0.02


class Pendulum_SAC(_Pendulum):
    """Soft actor-critic on Pendulum."""

    def __init__(self) -> None:
        super().__init__(SAC, EntropyExploration)
        self.agent.initial_entropy_temperature = 0.02


class Pendulum_TQC(_Pendulum):
    """TQC on Pendulum. Two critics learn ten quantiles each, and targets drop the highest two."""

    agent: TQC

    def __init__(self) -> None:
        super().__init__(TQC, EntropyExploration)
        self.agent.initial_entropy_temperature = 0.02
        self.agent.atoms = 10
        self.agent.dropped_quantiles = 1
        self.agent.n_step = 3
        self.agent.num_consecutive_training_steps = 4


class Pendulum_CrossQ(_Pendulum):
    """CrossQ on Pendulum: SAC with batch renormalisation, and no target network."""

    def __init__(self) -> None:
        super().__init__(CrossQ, EntropyExploration)
        self.agent.initial_entropy_temperature = 0.02
        self.agent.critic_layers = [64, 64]
        self.agent.n_step = 3
        self.agent.policy_delay = 1


class Pendulum_NAF(_Pendulum):
    """NAF on Pendulum: Q-learning with a quadratic advantage."""

    def __init__(self) -> None:
        super().__init__(NAF, AdditiveNoiseExploration)
        self.agent.optimizer_type = "Adam"
        self.agent.hidden_layers_activation_function = "relu"
        self.clip_gradients = 1


class MountainCarContinuous_SAC(Preset):
    """Rock a car up a hill, for 100 less its fuel, by SAC with state-dependent noise (gSDE).

    Noise that is drawn anew in each step mostly cancels out, and leaves the car in the valley.
    """

    def __init__(self) -> None:
        Preset.__init__(self, SAC, GymVectorObservation, EntropyExploration)
        self.env.level = "MountainCarContinuous-v0"
        self.env.envs_per_worker = 8
        self.env.normalize_observation = True
        self.agent.state_dependent_noise = True
        # Until it has reached the goal, the car learns only to save fuel. So it first explores
        # with strong noise, and without learning.
        self.agent.state_dependent_heatup = True
        self.num_heatup_steps = 4000
        self.agent.initial_noise_log_std = 0.5
        self.exploration.noise_resampling_steps = 32
        self.agent.middleware_layers = [64, 64]
        self.agent.n_step = 5
        self.agent.num_consecutive_playing_steps = 64
        self.agent.num_consecutive_training_steps = 16
        self.agent.rate_for_copying_weights_to_target = 0.01
        self.agent.initial_entropy_temperature = 0.1
        self.agent.learn_temperature = False
        self.batch_size = 128
        self.learning_rate = 0.001

        self.test = True
        self.test_min_return_threshold = 90
        self.test_max_env_steps = 50_000
        self.evaluate_every_x_steps = 6000
