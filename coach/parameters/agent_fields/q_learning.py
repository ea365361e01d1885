"""The fields of the algorithms that score each discrete action: DQN's family, DFP and NEC."""

from typing import Annotated

from coach.parameters.base import FieldGroup
from coach.parameters.kinds import Count, Fraction, NonNegative, Positive, Range


class QLearningFields(FieldGroup):
    """DQN and its variants."""

    double_targets: bool = False
    """Double DQN: the online network picks the next action, and the target network values it."""
    dueling: bool = False
    """Split the Q head into a stream for the state's value and one for the actions' advantages."""
    dueling_units: Count = 256
    """The size of the hidden layer in each of those streams, and in those of `DFP`."""
    noisy_layers: bool = False
    """Add learned noise to the Q head's weights (NoisyNet). Evaluation uses no noise."""
    munchausen_targets: bool = False
    """Munchausen DQN: add α τ log π(a given s) to each reward, for π = softmax(Q / τ), and
    bootstrap from π's soft value in place of the best action's."""
    munchausen_weight: Fraction = 0.9
    """That α. With 0 it is soft Q-learning."""
    munchausen_temperature: Positive = 0.03
    """That τ, in scaled rewards."""
    munchausen_clip: Positive = 1.0
    """τ log π is clipped at minus this."""
    atoms: Count = 51
    """The number of atoms in C51's distribution of returns, or of quantiles in that of QR-DQN, IQN
    or a critic of TQC."""
    v_min: float = -10.0
    """The return of C51's lowest atom."""
    v_max: float = 10.0
    """The return of C51's highest atom."""
    pal_alpha: Fraction = 0.9
    """`PAL` lowers each target by this share of the action gap, max Q − Q(s, a)."""
    persistent_advantage_learning: bool = False
    """Use the same action's gap in the next state instead, where that gap is smaller."""


class DFPFields(FieldGroup):
    """Direct future prediction."""

    num_predicted_steps_ahead: Annotated[int, Range(1, 12)] = 6
    """The number of time offsets at which measurements are predicted: 1, 2, 4 steps and so on."""
    goal_vector: list[float] = [1.0, 1.0]
    """The weight of each measurement in the goal."""
    future_measurements_weights: list[float] = [0.5, 0.5, 1.0]
    """The weights of the last offsets in the goal. Earlier offsets have none."""
    measurement_scale: Positive = 1.0
    """The predicted changes in the measurements are divided by this."""


class NECFields(FieldGroup):
    """Neural episodic control, and its differentiable neural dictionary (DND)."""

    dnd_size: Count = 500000
    """The dictionary's capacity for each action."""
    l2_norm_added_delta: Positive = 0.001
    """δ in the kernel 1 / (squared distance + δ)."""
    new_value_shift_coefficient: Fraction = 0.1
    """The step size with which a known key's value moves towards a new return."""
    number_of_knn: Count = 50
    """The number of nearest neighbours in a lookup."""
    DND_key_error_threshold: NonNegative = 0.01
    """Keys within this distance count as the same key."""
