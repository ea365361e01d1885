"""The parameter classes of the off-policy and imitation algorithms."""

from collections.abc import Iterator

from coach.parameters.agents import AgentParameters
from coach.parameters.enums import InputTypes, OutputTypes
from coach.parameters.exploration import BY_NOISE, BY_VALUES, SAMPLING
from coach.parameters.kinds import NameOrClass, Natural


class DQN(AgentParameters):
    """Deep Q-learning. `double_targets`, `dueling`, `n_step`, `prioritized_replay` and
    `noisy_layers` combine freely, here and in its variants."""

    type: NameOrClass = "DQNAgent"
    neon_support = True
    async_training = True

    _explores_by = BY_VALUES


class DDQN(DQN):
    """Double DQN."""

    type = "DDQNAgent"
    num_steps_between_copying_online_weights_to_target = 30000


class DuelingDQN(DQN):
    """DQN with separate streams for the state's value and the actions' advantages."""

    output_types = [OutputTypes.DuelingQ]


class BootstrappedDQN(DQN):
    """Several Q heads, each with its own share of the data. Use `BootstrappedDQNExploration`."""

    type = "BootstrappedDQNAgent"
    num_output_head_copies = 10


class CategoricalDQN(DQN):
    """C51: learns the probabilities of `atoms` returns from `v_min` to `v_max`."""

    type = "CategoricalDQNAgent"
    output_types = [OutputTypes.CategoricalQ]
    neon_support = False

    def _mistakes(self) -> Iterator[str]:
        yield from super()._mistakes()
        if self.v_min >= self.v_max or self.atoms < 2:
            yield "CategoricalDQN needs agent.v_min below agent.v_max, and 2 or more agent.atoms."


class QuantileRegressionDQN(DQN):
    """QR-DQN: learns `atoms` quantiles of the return."""

    type = "QuantileRegressionDQNAgent"
    output_types = [OutputTypes.QuantileRegressionQ]


class Rainbow(CategoricalDQN):
    """C51 with all of DQN's extensions. Its noisy layers do the exploring, so set
    `exploration.policy = 'Greedy'`."""

    type = "RainbowAgent"
    double_targets = True
    dueling = True
    n_step = 3
    prioritized_replay = True
    noisy_layers = True


class NStepQ(AgentParameters):
    """N-step Q-learning from short rollouts, as in A3C, without a replay buffer."""

    type: NameOrClass = "NStepQAgent"
    num_episodes_in_experience_replay = 2
    apply_gradients_every_x_episodes = 1
    num_steps_between_gradient_updates = 20
    hidden_layers_activation_function = "elu"
    async_training = True

    _has_replay = False
    _explores_by = BY_VALUES


class MMC(AgentParameters):
    """Mixed Monte Carlo: double DQN with a share of the episode's return in its target."""

    type: NameOrClass = "MixedMonteCarloAgent"
    neon_support = True

    _explores_by = BY_VALUES


class PAL(MMC):
    """Persistent advantage learning: `MMC` with wider gaps between the actions' values."""

    type = "PALAgent"


class NEC(AgentParameters):
    """Neural episodic control. The middleware's output is the key of its dictionary."""

    type: NameOrClass = "NECAgent"
    output_types = [OutputTypes.DNDQ]
    n_step = 100
    bootstrap_total_return_from_old_policy = True
    DND_key_error_threshold = 0
    input_rescaler = 1.0
    num_consecutive_playing_steps = 4

    _explores_by = BY_VALUES


class DFP(AgentParameters):
    """Direct future prediction: learns from measurements, not from rewards."""

    type: NameOrClass = "DFPAgent"
    input_types = {
        "observation": InputTypes.Observation,
        "measurements": InputTypes.Measurements,
        "goal": InputTypes.GoalVector,
    }
    output_types = [OutputTypes.MeasurementsPrediction]
    use_measurements = True
    async_training = True

    _explores_by = BY_VALUES

    def _mistakes(self) -> Iterator[str]:
        yield from super()._mistakes()
        if not 0 < len(self.future_measurements_weights) <= self.num_predicted_steps_ahead:
            yield (
                "agent.future_measurements_weights needs from 1 to "
                f"{self.num_predicted_steps_ahead} weights: agent.num_predicted_steps_ahead."
            )


class NAF(AgentParameters):
    """Normalised advantage functions: Q-learning for continuous actions."""

    type: NameOrClass = "NAFAgent"
    output_types = [OutputTypes.NAF]
    hidden_layers_activation_function = "tanh"
    num_consecutive_training_steps = 5
    num_steps_between_copying_online_weights_to_target = 1
    rate_for_copying_weights_to_target = 0.001
    optimizer_type = "RMSProp"
    async_training = True

    policy_output_gain = 0.01

    _explores_by = BY_NOISE


class DDPG(AgentParameters):
    """Deep deterministic policy gradient."""

    type: NameOrClass = "DDPGAgent"
    input_types = {"observation": InputTypes.Observation, "action": InputTypes.Action}
    output_types = [OutputTypes.V]
    num_episodes_in_experience_replay = 10000
    num_steps_between_copying_online_weights_to_target = 1
    rate_for_copying_weights_to_target = 0.001
    async_training = True

    policy_output_gain = 0.01
    center_pixels = True

    _explores_by: tuple[str, ...] = BY_NOISE

    def _mistakes(self) -> Iterator[str]:
        yield from super()._mistakes()
        if not self.squash_policy_mean and not self.action_bounds_penalty:
            yield "Without agent.squash_policy_mean, set agent.action_bounds_penalty above 0."


class DDDPG(DDPG):
    """Coach 0.9's distributed DDPG, which copies its target networks whole every 10 steps."""

    num_steps_between_copying_online_weights_to_target = 10
    rate_for_copying_weights_to_target = 1.0


class TD3(DDPG):
    """Twin delayed DDPG."""

    type = "TD3Agent"
    embedder_layers = []
    middleware_layers = [256, 256]
    num_transitions_in_experience_replay = 1_000_000
    num_critics = 2
    policy_delay = 2
    target_policy_noise = 0.2
    num_steps_between_copying_online_weights_to_target = 2
    rate_for_copying_weights_to_target = 0.005
    batch_size = 256


class SAC(DDPG):
    """Soft actor-critic, for continuous or for discrete actions. Use `EntropyExploration`."""

    type = "SACAgent"
    embedder_layers = []
    middleware_layers = [256, 256]
    num_transitions_in_experience_replay = 1_000_000
    num_critics = 2
    rate_for_copying_weights_to_target = 0.005
    initial_noise_log_std = -3.0
    batch_size = 256

    _explores_by: tuple[str, ...] = SAMPLING


class TQC(SAC):
    """Truncated quantile critics: SAC whose critics each learn `atoms` quantiles of the return."""

    type = "TQCAgent"
    atoms = 25
    dropped_quantiles: Natural = 2
    """For each critic, so many of the highest of all the critics' quantiles are left out of the
    target. Raise it if `mean_q` overestimates the return."""

    def _mistakes(self) -> Iterator[str]:
        yield from super()._mistakes()
        if self.dropped_quantiles >= self.atoms:
            yield (
                f"agent.dropped_quantiles ({self.dropped_quantiles}) leaves none of the "
                f"{self.atoms} agent.atoms. Drop fewer."
            )


class CrossQ(SAC):
    """SAC with batch renormalisation and wide critics, in place of a target network."""

    type = "CrossQAgent"
    critic_layers = [1024, 1024]
    middleware_normalization = "renorm"
    policy_delay = 3
    adam_beta1 = 0.5
    learning_rate = 0.001


class BC(AgentParameters):
    """Behavioural cloning. `--steps` counts its updates."""

    type: NameOrClass = "BCAgent"
    collect_new_data = False
    evaluate_every_x_training_iterations = 50000

    center_pixels = True
    weight_initializer = "orthogonal"
    policy_output_gain = 0.01

    _holds_out = True

    def _mistakes(self) -> Iterator[str]:
        yield from super()._mistakes()
        if self.collect_new_data and not self._asks_autopilot:
            yield "BC would only imitate itself with agent.collect_new_data. Set it to False."
        if self._asks_autopilot and not self.collect_new_data:
            yield "DAgger without agent.collect_new_data is BC. Use that."


class Human(AgentParameters):
    """Keyboard play (`--play`). It records a dataset, and learns nothing."""

    type: NameOrClass = "HumanAgent"
    num_episodes_in_experience_replay = 10000000
