"""Converting between the forms of a Beta distribution that is stretched to the range -1 to 1.

A policy gives its mean and std, as it does a Gaussian's. Each function takes arrays or tensors.
"""

from typing import Any

LEAST_CONCENTRATION = 1.01
"""With α and β above 1, a Beta has one peak, which lies between the bounds."""


def beta_moments(alpha: Any, beta: Any) -> tuple[Any, Any]:
    """The mean and the variance of the Beta with these concentrations."""
    total = alpha + beta
    return (alpha - beta) / total, 4 * alpha * beta / (total * total * (total + 1))


def beta_concentrations(mean: Any, std: Any) -> tuple[Any, Any]:
    """The α and β of the Beta with this mean and std."""
    total = (1 - mean) * (1 + mean) / (std * std) - 1
    return total * (1 + mean) / 2, total * (1 - mean) / 2


def beta_mode(mean: Any, std: Any) -> Any:
    """The likeliest value of the Beta with this mean and std."""
    alpha, beta = beta_concentrations(mean, std)
    return (alpha - beta) / (alpha + beta - 2)
