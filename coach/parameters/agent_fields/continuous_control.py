"""The fields of the off-policy actor-critics: DDPG, TD3 and the SAC family."""

from typing import Annotated

from coach.parameters.base import FieldGroup
from coach.parameters.kinds import Count, Fraction, NonNegative, Positive, Range


class ContinuousControlFields(FieldGroup):
    """DDPG, TD3 and the SAC family. Some fields say that they serve on-policy agents too."""

    num_critics: Count = 1
    """The number of critics. Targets use the lowest of their values."""
    share_embedders: bool = False
    """Share one set of embedders between the actor and the critics. Only the critics train it."""
    actor_learning_rate: Positive | None = None
    """The actor's learning rate. `None` is `learning_rate`. Schedules and decay scale both. In an
    on-policy actor-critic, it is the rate of the layers that only the policy has."""
    temperature_learning_rate: Positive | None = None
    """The learning rate of the temperature α. `None` is the actor's."""
    policy_delay: Count = 1
    """Updates of the critics for each update of the actor."""
    target_policy_noise: NonNegative = 0
    """The std of the noise that smooths the target's action, as a fraction of half its range."""
    target_policy_noise_clip: Positive = 0.5
    """That noise is clipped to ± this."""
    initial_entropy_temperature: Positive = 1.0
    """The initial α, which weights the entropy in `SAC`."""
    learn_temperature: bool = True
    """Tune α so that the policy's entropy stays at `target_entropy`."""
    target_entropy: float | None = None
    """The entropy to aim for, in nats, with actions scaled to [−1, 1]. `None` is −1 for each
    dimension of the action; for discrete actions, see `target_entropy_share`."""
    target_entropy_share: Fraction = 0.89
    """With discrete actions: the entropy to aim for, as a share of the most that the legal actions
    allow."""
    state_dependent_noise: bool = False
    """Explore by gSDE, in the `SAC` family and in on-policy agents: the noise on a continuous
    action is linear in the policy's last hidden layer, with random weights that are kept for
    `exploration.noise_resampling_steps`."""
    initial_noise_log_std: Annotated[float, Range(-20, 5)] = -2.0
    """With gSDE: the initial log std of each of those weights."""
    state_dependent_heatup: bool = False
    """With gSDE: explore by that noise in the heat-up too, in place of uniformly random actions."""
