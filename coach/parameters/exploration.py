"""The fields of exploration, and the families of exploration policies that agents accept."""

from collections.abc import Iterator
from typing import Annotated, TypeAlias

from coach.parameters.base import Parameters, shipped_class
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
"""The policies for an agent that outputs a distribution over actions."""
SAMPLING_OR_NOISE = (*SAMPLING, "AdditiveNoise")
"""The policies for such an agent, if it also learns from actions that it did not sample."""
BY_VALUES = (
    "EGreedy",
    "Greedy",
    "Boltzmann",
    "Bootstrapped",
    "ApproximatedThompsonSamplingUsingDropout",
)
"""The policies for an agent that outputs a value for each action."""
BY_NOISE = ("AdditiveNoise", "OUProcess", "EGreedy", "Greedy")
"""The policies for an agent that outputs one continuous action."""
_SUGGESTED_CLASSES = {
    SAMPLING: "CategoricalExploration or EntropyExploration",
    SAMPLING_OR_NOISE: "EntropyExploration or AdditiveNoiseExploration",
    BY_VALUES: "EGreedyExploration",
    BY_NOISE: "AdditiveNoiseExploration or OUExploration",
}


def policy_mistakes(
    field: str, chosen: object, agent: str, usable: tuple[str, ...]
) -> Iterator[str]:
    """Yield a message if an agent cannot use the exploration policy that a preset names.

    Args:
        field: `'policy'` or `'evaluation_policy'`.
        chosen: that field's value.
        agent: the agent's name, for the message.
        usable: the `_explores_by` of the agent's parameter class.
    """
    names = list(usable)
    fix = ""
    if field == "evaluation_policy":
        for_any_agent = ["Greedy", "EGreedy"]
        names = for_any_agent + [name for name in usable if name not in for_any_agent]
    elif usable in _SUGGESTED_CLASSES:
        fix = f" Use {_SUGGESTED_CLASSES[usable]}."
    if chosen not in names:
        yield (
            f"exploration.{field} is {chosen!r}, but {agent} takes {', '.join(map(repr, names))} "
            f"or a subclass of coach.agents.Exploration.{fix}"
        )


class ExplorationParameters(Parameters):
    """How the agent chooses actions in training and in evaluation.

    Decays are linear, and count the environment steps after the heat-up.
    """

    policy: PolicyName | type = "EGreedy"
    """The exploration policy in training: a name, or an `Exploration` class."""
    evaluation_policy: PolicyName | type = "Greedy"
    """The policy in evaluation. `'Greedy'` takes the best or likeliest action, or for continuous
    actions the mean of the clipped action."""

    # ε-greedy

    initial_epsilon: Fraction = 0.5
    """ε, the probability of a random action, at the start."""
    final_epsilon: Fraction = 0.01
    """ε at the end of its decay."""
    epsilon_decay_steps: Natural = 50000
    """The length of ε's decay in steps."""
    epsilon_decays_exponentially: bool = False
    """Decay ε exponentially, with `epsilon_decay_steps` as the time constant."""
    evaluation_epsilon: Fraction = 0.05
    """ε with `evaluation_policy = 'EGreedy'`."""

    # Boltzmann

    initial_temperature: Positive = 100.0
    """The temperature T in Boltzmann exploration's softmax(Q/T), at the start."""
    final_temperature: Positive = 1.0
    """T at the end of its decay."""
    temperature_decay_steps: Natural = 50000
    """The length of T's decay in steps."""

    # Additive noise

    initial_noise_variance_percentage: NonNegative = 0.1
    """The **std** of additive Gaussian noise at the start, as a fraction of the action's range."""
    final_noise_variance_percentage: NonNegative = 0.1
    """That std at the end of its decay."""
    noise_variance_decay_steps: Natural = 1
    """The length of that decay in steps."""

    # Ornstein-Uhlenbeck noise

    mu: float = 0
    """The mean μ of the Ornstein-Uhlenbeck process x += θ(μ−x)dt + σ√dt·N(0, 1)."""
    theta: NonNegative = 0.15
    """θ, the strength of its pull towards the mean."""
    sigma: NonNegative = 0.3
    """σ, the scale of its noise, in the action's units."""
    final_sigma: NonNegative | None = None
    """σ at the end of its decay. `None` keeps it constant."""
    sigma_decay_steps: Natural = 50000
    """The length of σ's decay in steps."""
    dt: Positive = 0.01
    """Its time step."""

    # State-dependent noise

    noise_resampling_steps: Count | None = None
    """With `agent.state_dependent_noise`: the steps for which an environment keeps the weights of
    its noise. Each episode starts with new ones, and `None` keeps them to its end."""

    # Bootstrapped heads

    bootstrapped_data_sharing_probability: Fraction = 0.5
    """The probability that a head of bootstrapped DQN learns from a given transition."""
    architecture_num_q_heads: Count = 1
    """The number of those heads."""

    # Dropout

    dropout_discard_probability: Fraction = 0
    """With dropout exploration, the probability of dropping a feature while learning."""
    initial_keep_probability: Fraction = 0.0
    """The probability of keeping a feature while acting, at the start."""
    final_keep_probability: Fraction = 0.99
    """That probability at the end of its schedule."""
    keep_probability_decay_steps: Natural = 50000
    """The length of that schedule in steps."""

    # Kept so that presets written for Coach 0.9 load

    average_episode_length_over_num_episodes: Count = 20
    """No effect."""


class EGreedyExploration(ExplorationParameters):
    """ε-greedy: a random action with probability ε, and otherwise the best one."""

    noise_variance_decay_steps = 50000


class AdditiveNoiseExploration(ExplorationParameters):
    """Gaussian noise on continuous actions."""

    policy = "AdditiveNoise"
    noise_variance_decay_steps = 50000


class BootstrappedDQNExploration(ExplorationParameters):
    """For each episode, one of several Q heads is picked to act."""

    policy = "Bootstrapped"
    architecture_num_q_heads = 10
    bootstrapped_data_sharing_probability = 0.1


class OUExploration(ExplorationParameters):
    """Ornstein-Uhlenbeck noise on continuous actions, which is correlated in time."""

    policy = "OUProcess"


class EntropyExploration(ExplorationParameters):
    """Sample from the policy's Gaussian, whose std is learned. Discrete actions work too."""

    policy = "ContinuousEntropy"


class CategoricalExploration(ExplorationParameters):
    """Sample from the policy's categorical distribution. It works for continuous actions too."""

    policy = "Categorical"


def samples_instead(exploration: ExplorationParameters, usable: tuple[str, ...]) -> bool:
    """Whether the agent samples its own policy, although `exploration.policy` names another.

    Coach 0.9's presets give policy gradient agents `ExplorationParameters` or
    `AdditiveNoiseExploration`, and those agents sampled a Gaussian all the same.

    Args:
        usable: the `_explores_by` of the agent's parameter class.
    """
    named = shipped_class(type(exploration)), vars(exploration)["policy"]
    as_in_0_9 = (ExplorationParameters, "EGreedy"), (AdditiveNoiseExploration, "AdditiveNoise")
    return usable == SAMPLING and named in as_in_0_9
