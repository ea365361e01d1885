"""The agent's fields that only exist so that presets written for Coach 0.9 load."""

from coach.parameters.base import FieldGroup
from coach.parameters.kinds import Fraction, Natural


class LegacyFields(FieldGroup):
    """Accepted so that presets written for Coach 0.9 load."""

    agent: str = ""
    """No effect."""
    use_measurements: bool = False
    """No effect: add measurements to `input_types`."""
    add_a_normalized_timestep_to_the_observation: bool = False
    """No effect."""
    value_targets_mix_fraction: Fraction = 0.1
    """No effect: only LBFGS used it."""
    update_evaluation_agent_network_after_every_num_steps: Natural = 3000
    """No effect: evaluation uses the current weights."""
    num_playing_steps_between_two_training_steps: Natural | None = None
    """No effect, as in 0.9: set `num_consecutive_playing_steps`."""
    neon_support: bool = False
    """No effect."""
    tensorflow_support: bool = True
    """No effect."""
    shared_optimizer: bool = True
    """No effect: only the learner has optimizers."""
    share_statistics_between_workers: bool = True
    """No effect: only the learner keeps statistics."""
