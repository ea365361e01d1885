"""How an agent departs from its best action while it trains."""

from collections.abc import Iterator
from typing import Annotated, TypeAlias

from coach.parameters.base import Parameters
from coach.parameters.kinds import Count, Fraction, Natural, NonNegative, OneOf, Positive

PolicyName: TypeAlias = Annotated[
    str,
    OneOf(
        "Greedy",
        "EGreedy",
        "Boltzmann",
        "Bootstrapped",
        "Categorical",
        "AdditiveNoise",
        "OUProcess",
        "ContinuousEntropy",
        "ApproximatedThompsonSamplingUsingDropout",
    ),
]
SAMPLING = ("Categorical", "ContinuousEntropy")
BY_VALUES = (
    "EGreedy",
    "Greedy",
    "Boltzmann",
    "Bootstrapped",
    "ApproximatedThompsonSamplingUsingDropout",
)
BY_NOISE = ("AdditiveNoise", "OUProcess", "EGreedy", "Greedy")
_CLASSES = {
    SAMPLING: "CategoricalExploration or EntropyExploration",
    BY_VALUES: "EGreedyExploration",
    BY_NOISE: "AdditiveNoiseExploration or OUExploration",
}


def policy_mistakes(
    field: str, chosen: object, agent: str, usable: tuple[str, ...]
) -> Iterator[str]:
    """Any agent can also be evaluated greedily, or ε-greedily."""
    names = usable if field == "policy" else tuple(dict.fromkeys(("Greedy", "EGreedy", *usable)))
    if chosen not in names:
        fix = f" Use {_CLASSES[usable]}." if field == "policy" and usable in _CLASSES else ""
        yield (
            f"exploration.{field} is {chosen!r}, but {agent} takes {', '.join(map(repr, names))} "
            f"or a subclass of coach.agents.Exploration.{fix}"
        )


class ExplorationParameters(Parameters):
    """Decays are linear in the environment steps after the heat-up."""

    policy: PolicyName | type = "EGreedy"
    """The policy in training: a name, or an `Exploration` class."""
    evaluation_policy: PolicyName | type = "Greedy"
    """The policy in evaluation. `'Greedy'` is the likeliest action, or the mean after clipping."""

    # ε-greedy

    initial_epsilon: Fraction = 0.5
    """The chance of a random action at first."""
    final_epsilon: Fraction = 0.01
    """The same at last."""
    epsilon_decay_steps: Natural = 50000
    """Steps from one to the other."""
    epsilon_decays_exponentially: bool = False
    """In those steps, ε's distance from its last value falls by a factor of e."""
    evaluation_epsilon: Fraction = 0.05
    """The chance with `evaluation_policy = 'EGreedy'`."""

    # Boltzmann

    initial_temperature: Positive = 100.0
    """T in softmax(Q/T) at first."""
    final_temperature: Positive = 1.0
    """The same at last."""
    temperature_decay_steps: Natural = 50000
    """Steps from one to the other."""

    # Additive noise

    initial_noise_variance_percentage: NonNegative = 0.1
    """The noise's **std** at first, as a fraction of the action's range."""
    final_noise_variance_percentage: NonNegative = 0.1
    """The same at last."""
    noise_variance_decay_steps: Natural = 1
    """Steps from one to the other."""

    # Ornstein-Uhlenbeck noise

    mu: float = 0
    """μ in x += θ(μ−x)dt + σ√dt·N(0, 1)."""
    theta: NonNegative = 0.15
    """The pull θ."""
    sigma: NonNegative = 0.3
    """The scale σ, in the action's units."""
    dt: Positive = 0.01
    """The time step."""

    # Bootstrapped heads

    bootstrapped_data_sharing_probability: Fraction = 0.5
    """The chance that a head learns from a transition."""
    architecture_num_q_heads: Count = 1
    """The number of heads."""

    # Dropout

    dropout_discard_probability: Fraction = 0
    """The chance that a feature is dropped while learning."""
    initial_keep_probability: Fraction = 0.0
    """The chance that a feature is kept while acting, at first."""
    final_keep_probability: Fraction = 0.99
    """The same at last."""
    keep_probability_decay_steps: Natural = 50000
    """Steps from one to the other."""

    # Kept so that presets written for Coach 0.9 load

    average_episode_length_over_num_episodes: Count = 20
    """No effect."""


class EGreedyExploration(ExplorationParameters):
    """A random action now and then."""

    noise_variance_decay_steps = 50000


class AdditiveNoiseExploration(ExplorationParameters):
    """Gaussian noise on continuous actions."""

    policy = "AdditiveNoise"
    noise_variance_decay_steps = 50000


class BootstrappedDQNExploration(ExplorationParameters):
    """One of several heads acts for a whole episode."""

    policy = "Bootstrapped"
    architecture_num_q_heads = 10
    bootstrapped_data_sharing_probability = 0.1


class OUExploration(ExplorationParameters):
    """Noise on continuous actions that is correlated in time."""

    policy = "OUProcess"


class EntropyExploration(ExplorationParameters):
    """Sample from the policy, which learns its own std. Discrete actions work too."""

    policy = "ContinuousEntropy"


class CategoricalExploration(ExplorationParameters):
    """Sample from the policy. Continuous actions work too."""

    policy = "Categorical"
