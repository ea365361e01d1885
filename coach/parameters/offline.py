"""The parameter classes of the offline algorithms, which learn from a dataset's rewards."""

from collections.abc import Iterator
from typing import Annotated

from coach.parameters.base import FieldGroup
from coach.parameters.exploration import SAMPLING_OR_NOISE
from coach.parameters.kinds import NonNegative, Positive, Range
from coach.parameters.off_policy import SAC, TD3


class OfflineFields(FieldGroup):
    """What the offline algorithms share."""

    dataset_share: Annotated[float, Range(0.01, 0.99)] | None = 0.5
    """In fine-tuning, with `collect_new_data`: the share of each batch that comes from the dataset.
    The rest is the run's own experience. With `None`, the dataset just fills the replay."""


class IQL(OfflineFields, SAC):
    """Implicit Q-learning, for continuous or for discrete actions. Use `EntropyExploration`, or to
    fine-tune continuous actions, `AdditiveNoiseExploration`."""

    type = "IQLAgent"
    expectile: Annotated[float, Range(0.5, 0.999)] = 0.7
    """V(s) learns this expectile of the logged actions' values. 0.5 is their mean, and towards 1 it
    is the best one's."""
    advantage_sharpness: NonNegative = 3.0
    """β: each logged action is cloned with the weight exp(β × advantage). 0 is plain cloning. The
    advantages are in the units of the scaled rewards."""
    max_advantage_weight: Positive = 100.0
    """Those weights are capped at this."""

    collect_new_data = False
    learning_rate = 0.0003
    num_heatup_steps = 0
    evaluate_every_x_training_iterations = 5000

    _explores_by = SAMPLING_OR_NOISE
    _holds_out = True


class TD3BC(OfflineFields, TD3):
    """TD3 with a cloning term, for continuous actions. Use `AdditiveNoiseExploration`."""

    type = "TD3BCAgent"
    value_weight: NonNegative = 2.5
    """α: the weight of the normalised Q value against the cloning error. 0 is plain cloning."""

    collect_new_data = False
    learning_rate = 0.0003
    num_heatup_steps = 0
    evaluate_every_x_training_iterations = 5000

    _holds_out = True


class CQL(OfflineFields, SAC):
    """Conservative Q-learning, for continuous or for discrete actions. Use `EntropyExploration`."""

    type = "CQLAgent"
    conservative_weight: NonNegative = 5.0
    """The weight of the penalty on the values of actions that the dataset lacks. Higher stays
    closer to the logged policy."""
    conservative_samples: Annotated[int, Range(1, 1000)] = 10
    """With continuous actions, the penalty looks at so many from each of three sources: uniform,
    the policy here, and the policy in the next state."""

    collect_new_data = False
    learning_rate = 0.0003
    target_entropy_share = 0.3
    num_heatup_steps = 0
    evaluate_every_x_training_iterations = 5000

    _holds_out = True

    def _mistakes(self) -> Iterator[str]:
        yield from super()._mistakes()
        if self.state_dependent_noise:
            yield "CQL's penalty samples a plain Gaussian. Turn off agent.state_dependent_noise."
