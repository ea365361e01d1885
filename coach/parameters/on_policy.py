"""The parameter classes of the policy-gradient algorithms."""

from collections.abc import Iterator
from typing import Annotated

from coach.parameters.agent_fields.policy_gradient import CRITIC_RESCALERS, EPISODE_RESCALERS
from coach.parameters.agents import AgentParameters
from coach.parameters.enums import OutputTypes
from coach.parameters.exploration import SAMPLING
from coach.parameters.kinds import NameOrClass, NonNegative, Positive, Range


class ActorCritic(AgentParameters):
    """Advantage actor-critic. With several workers this is A3C."""

    type: NameOrClass = "ActorCriticAgent"
    output_types = [OutputTypes.V, OutputTypes.Pi]
    loss_weights = [0.5, 1.0]
    stop_gradients_from_head = [False, False]
    num_episodes_in_experience_replay = 2
    hidden_layers_activation_function = "elu"
    num_steps_between_gradient_updates = 5000
    async_training = True

    # These let A3C learn from unscaled rewards. Each can be turned off.
    policy_lag_clip = 0.2
    standardize_rewards = True
    standardize_advantages = True
    min_advantage_std = 0.5
    max_policy_kl: Positive | None = 0.005
    policy_std_bounds = (0.1, 1.0)
    squash_policy_mean = False
    action_bounds_penalty = 1.0
    center_pixels = True
    weight_initializer = "orthogonal"
    policy_output_gain = 0.01
    adam_epsilon = 1e-5

    _has_replay = False
    _explores_by = SAMPLING

    def _mistakes(self) -> Iterator[str]:
        yield from super()._mistakes()
        yield from _rescaler_mistakes(self)


class A2C(ActorCritic):
    """Synchronous advantage actor-critic. Each update takes `num_steps_between_gradient_updates`
    steps from every environment."""

    type = "A2CAgent"
    num_steps_between_gradient_updates = 5
    async_training = False
    max_policy_kl = None


class PolicyGradient(AgentParameters):
    """REINFORCE: learn from the returns of whole episodes, without a critic."""

    type: NameOrClass = "PolicyGradientsAgent"
    output_types = [OutputTypes.Pi]
    num_episodes_in_experience_replay = 2
    policy_gradient_rescaler = "FUTURE_RETURN_NORMALIZED_BY_TIMESTEP"
    async_training = True

    policy_lag_clip = 0.2
    policy_std_bounds = (0.1, 1.0)
    policy_output_gain = 0.01

    _has_replay = False
    _explores_by = SAMPLING

    def _mistakes(self) -> Iterator[str]:
        yield from super()._mistakes()
        yield from _rescaler_mistakes(self)


class PPO(AgentParameters):
    """Proximal policy optimisation with an adaptive KL penalty."""

    type: NameOrClass = "PPOAgent"
    output_types = [OutputTypes.V, OutputTypes.PPO]
    loss_weights = [1.0, 1.0]
    stop_gradients_from_head = [False, False]
    use_separate_networks_per_head = True
    hidden_layers_activation_function = "tanh"
    num_episodes_in_experience_replay = 1000000
    add_a_normalized_timestep_to_the_observation = True
    estimate_value_using_gae = True
    step_until_collecting_full_episodes = True
    async_training = True

    optimization_epochs = 10
    standardize_advantages = True
    initial_policy_std = 1.0
    squash_policy_mean = False
    weight_initializer = "orthogonal"
    policy_output_gain = 0.01
    adam_epsilon = 1e-5

    central_critic: bool = False
    """In a game, the critic also sees the [game's state](teams.md#the-state) and which agent it
    values (MAPPO). It is then a network of its own, which only training needs."""

    _has_replay = False
    _explores_by = SAMPLING

    @property
    def _needs_state(self) -> bool:
        return self.central_critic

    def _mistakes(self) -> Iterator[str]:
        yield from super()._mistakes()
        yield from _rescaler_mistakes(self)
        critics = [head for head in self.output_types if head in (OutputTypes.V, OutputTypes.PPO_V)]
        if self.central_critic and len(critics) != 1:
            yield (
                "agent.central_critic takes the place of one OutputTypes.V in agent.output_types, "
                f"which has {len(critics)}. Use ClippedPPO or PPO with its usual heads."
            )
        clips = self.clip_likelihood_ratio_using_epsilon is not None
        if self.final_clip_epsilon is not None and not clips:
            yield "agent.final_clip_epsilon needs agent.clip_likelihood_ratio_using_epsilon."
        yield from _rollout_mistakes(self)
        if self.policy_gradient_rescaler == "FUTURE_RETURN_NORMALIZED_BY_TIMESTEP":
            yield "Only PolicyGradient has 'FUTURE_RETURN_NORMALIZED_BY_TIMESTEP'."
        if not _has_critic(self) and not self.step_until_collecting_full_episodes:
            yield (
                "Without a V head nothing can finish a cut episode's return: set "
                "agent.step_until_collecting_full_episodes = True."
            )


class ClippedPPO(PPO):
    """Proximal policy optimisation with a clipped ratio. Remove its V head to have no critic."""

    type = "ClippedPPOAgent"
    loss_weights = [0.5, 1.0]
    policy_gradient_rescaler = "GAE"
    gae_lambda = 0.95
    l2_regularization = 1e-3
    clip_likelihood_ratio_using_epsilon = 0.2
    use_kl_regularization = False
    beta_entropy = 0.01
    add_a_normalized_timestep_to_the_observation = False
    async_training = False
    batch_size = 64


class PPG(ClippedPPO):
    """Phasic policy gradient. The second V head is the auxiliary one."""

    type = "PPGAgent"
    output_types = [OutputTypes.V, OutputTypes.PPO, OutputTypes.V]
    loss_weights = [0.5, 1.0, 0.5]
    stop_gradients_from_head = [True, False, False]
    use_separate_networks_per_head = False
    hidden_layers_activation_function = "relu"
    l2_regularization = 0
    step_until_collecting_full_episodes = False
    num_consecutive_playing_steps = 2048
    optimization_epochs = 1
    standardize_rewards = True


class TRPO(AgentParameters):
    """Trust region policy optimisation. `target_kl_divergence` sets the size of the policy's step.
    The learning rate, the optimizer, `batch_size` and `optimization_epochs` are the critic's."""

    type: NameOrClass = "TRPOAgent"
    output_types = [OutputTypes.V, OutputTypes.PPO]
    loss_weights = [1.0, 1.0]
    stop_gradients_from_head = [False, False]
    use_separate_networks_per_head = True
    hidden_layers_activation_function = "tanh"
    num_consecutive_playing_steps = 2048
    optimization_epochs = 10
    batch_size = 128

    policy_gradient_rescaler = "GAE"
    gae_lambda = 0.95
    estimate_value_using_gae = True
    standardize_advantages = True
    initial_policy_std = 1.0
    squash_policy_mean = False
    weight_initializer = "orthogonal"
    policy_output_gain = 0.01
    adam_epsilon = 1e-5

    conjugate_gradient_steps: Annotated[int, Range(1, 1000)] = 15
    """The most iterations that solve for the natural gradient. Each is a pass over the rollout."""
    conjugate_gradient_damping: NonNegative = 0.1
    """Added to the Fisher matrix's diagonal. More makes the step shorter, and more like the plain
    gradient."""
    line_search_steps: Annotated[int, Range(1, 1000)] = 10
    """How many lengths of the step are tried. If none will do, the policy stays as it is."""
    line_search_factor: Annotated[float, Range(0, 1, exclusive=True)] = 0.8
    """Each of those lengths is this share of the one before."""

    _has_replay = False
    _explores_by = SAMPLING

    def _mistakes(self) -> Iterator[str]:
        yield from super()._mistakes()
        yield from _rescaler_mistakes(self)
        yield from _rollout_mistakes(self)
        if self.max_policy_kl is not None:
            yield "TRPO's limit is agent.target_kl_divergence. Leave agent.max_policy_kl at None."
        if self.middleware_normalization in ("batch", "renorm"):
            yield (
                f"With agent.middleware_normalization {self.middleware_normalization!r}, running "
                "statistics would move TRPO's policy beyond its limit on the KL. Use 'layer', or "
                "agent.critic_normalization."
            )


def _has_critic(agent: AgentParameters) -> bool:
    return any(
        head in (OutputTypes.V, OutputTypes.PPO_V) or getattr(head, "output_name", "") == "value"
        for head in agent.output_types
    )


def _rollout_mistakes(agent: AgentParameters) -> Iterator[str]:
    if not agent.step_until_collecting_full_episodes and agent.num_consecutive_playing_steps == 1:
        yield "A rollout of 1 step is too short: set agent.num_consecutive_playing_steps."


def _rescaler_mistakes(agent: AgentParameters) -> Iterator[str]:
    if not isinstance(vars(agent)["type"], str):
        return  # the user's own agent may mean something else by it
    has_critic = _has_critic(agent)
    fitting = CRITIC_RESCALERS if has_critic else EPISODE_RESCALERS
    if agent.use_vtrace and agent.policy_gradient_rescaler not in ("A_VALUE", "GAE"):
        yield "agent.use_vtrace goes with the rescalers 'A_VALUE' and 'GAE'."
    if agent.policy_gradient_rescaler not in fitting:
        yield (
            f"agent.policy_gradient_rescaler is {agent.policy_gradient_rescaler!r}, but an agent "
            f"{'with' if has_critic else 'without'} a V head takes {', '.join(map(repr, fitting))}."
        )
