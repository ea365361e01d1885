"""Returns, advantages and losses as pure functions of tensors."""

from coach.losses.policy import clipped_ratio_loss, likelihood_ratio, policy_gradient_loss
from coach.losses.returns import discounted_sums, generalized_advantages, values_after
from coach.losses.value import regression_loss

__all__ = [
    "clipped_ratio_loss",
    "discounted_sums",
    "generalized_advantages",
    "likelihood_ratio",
    "policy_gradient_loss",
    "regression_loss",
    "values_after",
]
