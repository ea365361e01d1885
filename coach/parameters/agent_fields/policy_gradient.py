"""The fields of the policy-gradient algorithms: REINFORCE, A3C, PPO and PPG."""

from collections.abc import Iterator
from typing import Annotated, TypeAlias

from coach.parameters.base import FieldGroup
from coach.parameters.kinds import Count, Fraction, Natural, NonNegative, OneOf, Positive

EPISODE_RESCALERS = (
    "TOTAL_RETURN",
    "FUTURE_RETURN",
    "FUTURE_RETURN_NORMALIZED_BY_EPISODE",
    "FUTURE_RETURN_NORMALIZED_BY_TIMESTEP",
)
"""The weights on log π that need only the returns of whole episodes."""
CRITIC_RESCALERS = ("A_VALUE", "GAE", "Q_VALUE", "TD_RESIDUAL", "DISCOUNTED_TD_RESIDUAL")
"""The weights on log π that need a value head."""
RescalerName: TypeAlias = Annotated[str, OneOf(*EPISODE_RESCALERS, *CRITIC_RESCALERS)]


class PolicyGradientFields(FieldGroup):
    """Advantages, the entropy bonus and fragments (short rollouts from one environment)."""

    policy_gradient_rescaler: RescalerName = "A_VALUE"
    """The advantage estimator: what multiplies log π in the policy gradient. `'A_VALUE'` is the
    n-step advantage and `'GAE'` generalised advantage estimation. [On-policy agents](on-policy.md)
    lists the others."""
    use_vtrace: bool = False
    """Estimate advantages and returns with IMPALA's V-trace, which corrects for policy lag."""
    gae_lambda: Fraction = 0.96
    """λ of `'GAE'`."""
    estimate_value_using_gae: bool = False
    """With `'GAE'`, train the critic on the λ-return (advantage plus value) in place of the n-step
    return."""
    num_steps_between_gradient_updates: Count = 20000
    """The longest fragment, in steps. A fragment also ends with its episode."""
    apply_gradients_every_x_episodes: Count = 5
    """The number of fragments in each update."""
    beta_entropy: NonNegative = 0
    """The weight of the entropy bonus."""
    final_beta_entropy: NonNegative | None = None
    """Move that weight linearly to this value over `schedule_steps`."""
    policy_lag_clip: Positive | None = None
    """Correct for the updates made between acting and learning, with a likelihood ratio that is
    clipped to 1 ± this. `None` is the plain policy gradient."""
    standardize_advantages: bool = False
    """Standardise the advantages over all the fragments of an update or rollout."""
    min_advantage_std: NonNegative = 0
    """The smallest divisor in that standardisation. It keeps tiny advantages, which are mostly the
    critic's noise, from being scaled up."""
    max_policy_kl: Positive | None = None
    """Lower the learning rate while the KL divergence between the acting and the learning policy
    is above this, in nats. It returns to `learning_rate` when the divergence falls."""


class ContinuousPolicyFields(FieldGroup):
    """The policy over continuous actions."""

    policy_distribution: Annotated[str, OneOf("Gaussian", "Beta")] = "Gaussian"
    """The distribution of each bounded value, in a `Pi` or `PPO` head. A `'Beta'` never leaves the
    bounds, and evaluation takes its mode. The other fields here shape only Gaussians."""
    policy_std_bounds: tuple[Positive, Positive] | None = None
    """The lowest and highest std of the policy, as fractions of half the action's range."""
    policy_std_is_exponential: bool = False
    """Make the `Pi` head output a log std, clipped to those bounds. Otherwise its std is a sigmoid
    between the bounds, or a softplus if there are none."""
    initial_policy_std: Positive = 0.5
    """The policy's initial std."""
    squash_policy_mean: bool = True
    """Pass the policy's mean through tanh. Otherwise it is linear."""
    action_bounds_penalty: NonNegative = 0
    """The weight of a penalty on the squared distance by which a linear mean exceeds the action's
    bounds."""

    def _mistakes(self) -> Iterator[str]:
        yield from super()._mistakes()
        if self.policy_std_bounds:
            low, high = self.policy_std_bounds
            if not low < self.initial_policy_std < high:
                yield (
                    f"agent.initial_policy_std ({self.initial_policy_std}) must lie strictly "
                    f"between the agent.policy_std_bounds ({low} and {high})."
                )


class PPOFields(FieldGroup):
    """Proximal policy optimisation."""

    clip_likelihood_ratio_using_epsilon: Positive | None = None
    """The clip range ε of the likelihood ratio. `None` turns clipping off."""
    final_clip_epsilon: NonNegative | None = None
    """Move the clip range linearly to this value over `schedule_steps`."""
    use_kl_regularization: bool = True
    """Add the adaptive KL penalty to the loss."""
    target_kl_divergence: Positive = 0.01
    """The KL divergence, in nats, that the penalty's weight is adapted to reach. In `TRPO`, it is
    the most that one step may move the policy."""
    initial_kl_coefficient: NonNegative = 1.0
    """The initial weight of the KL penalty."""
    high_kl_penalty_coefficient: NonNegative = 1000
    """The weight of a further penalty on KL divergence beyond twice the target."""
    value_clip_range: Positive | None = None
    """Clip the change in each value prediction to this range in the critic's loss."""
    normalize_values: bool = False
    """Train the critic on returns divided by their running std."""
    rescale_value_head: bool = True
    """With `normalize_values`, rescale the critic's last layer whenever that std changes, so that
    its predictions are preserved (PopArt; van Hasselt et al., 2016)."""
    recompute_advantages: bool = False
    """Recompute values and advantages before each epoch."""
    standardize_minibatch_advantages: bool = False
    """Standardise the advantages within each minibatch."""


class PPGFields(FieldGroup):
    """The auxiliary phase of phasic policy gradient."""

    rollouts_per_auxiliary_phase: Count = 16
    """Rollouts that are collected and stored between two auxiliary phases."""
    max_auxiliary_phases: Natural | None = None
    """The most auxiliary phases in a run. `None` is no limit."""
    auxiliary_epochs: Count = 6
    """Passes over the stored rollouts in each phase."""
    auxiliary_batch_size: Count = 256
    """Steps in each minibatch of the phase."""
    policy_cloning_weight: NonNegative = 1.0
    """The weight of the KL term that keeps the policy unchanged during the phase."""
    augment_auxiliary_images: bool = False
    """Augment the phase's images: shift a third of them, and cut a patch out of another third."""
