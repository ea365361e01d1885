"""One parameter class for each algorithm."""

from collections.abc import Iterator

from coach.parameters.agents import AgentParameters
from coach.parameters.enums import InputTypes, OutputTypes
from coach.parameters.environments import NameOrClass


class ActorCritic(AgentParameters):
    """Advantage actor-critic. With several workers this is A3C."""

    type: NameOrClass = "ActorCriticAgent"
    """The agent: a registered name, or an `Agent` class."""
    output_types = [OutputTypes.V, OutputTypes.Pi]
    loss_weights = [0.5, 1.0]
    stop_gradients_from_head = [False, False]
    num_episodes_in_experience_replay = 2
    hidden_layers_activation_function = "elu"
    num_steps_between_gradient_updates = 5000
    async_training = True

    # What lets A3C learn from unscaled rewards. Each can be turned off.
    policy_lag_clip = 0.2
    standardize_rewards = True
    standardize_advantages = True
    min_advantage_std = 0.5
    max_policy_kl = 0.005
    policy_std_bounds = (0.1, 1.0)
    squash_policy_mean = False
    action_bounds_penalty = 1.0
    center_pixels = True
    weight_initializer = "orthogonal"
    policy_output_gain = 0.01
    adam_epsilon = 1e-5

    def _mistakes(self) -> Iterator[str]:
        yield from super()._mistakes()
        rescaler = self.policy_gradient_rescaler
        if self.type == ActorCritic.type and rescaler not in ("A_VALUE", "GAE"):
            yield f"agent.policy_gradient_rescaler is {rescaler!r}: use 'A_VALUE' or 'GAE'."


class PolicyGradient(AgentParameters):
    """REINFORCE."""

    type: NameOrClass = "PolicyGradientsAgent"
    """The agent: a registered name, or an `Agent` class."""
    output_types = [OutputTypes.Pi]
    num_episodes_in_experience_replay = 2
    policy_gradient_rescaler = "FUTURE_RETURN_NORMALIZED_BY_TIMESTEP"
    async_training = True


class DDPG(AgentParameters):
    """Deep deterministic policy gradient."""

    type: NameOrClass = "DDPGAgent"
    """The agent: a registered name, or an `Agent` class."""
    input_types = {"observation": InputTypes.Observation, "action": InputTypes.Action}
    output_types = [OutputTypes.V]
    num_episodes_in_experience_replay = 10000
    num_steps_between_copying_online_weights_to_target = 1
    rate_for_copying_weights_to_target = 0.001
    async_training = True


class BC(AgentParameters):
    """Behavioural cloning."""

    type: NameOrClass = "BCAgent"
    """The agent: a registered name, or an `Agent` class."""
    collect_new_data = False
    evaluate_every_x_training_iterations = 50000
