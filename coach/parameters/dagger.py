"""The parameter class of DAgger."""

from coach.parameters.kinds import Fraction, Natural
from coach.parameters.off_policy import BC


class DAgger(BC):
    """Dataset aggregation: clone the environment's `autopilot()` in the states that the learner
    reaches. A dataset is optional, and `--steps` counts environment steps."""

    type = "DAggerAgent"
    collect_new_data = True
    num_transitions_in_experience_replay = 0
    num_consecutive_playing_steps = 32
    num_consecutive_training_steps = 8
    async_training = True

    initial_autopilot_share: Fraction = 1.0
    """β: the chance, in each step, that the autopilot's action is carried out and not the
    learner's. This is its value after the heat-up, in which the autopilot acts alone."""
    final_autopilot_share: Fraction = 0.0
    """β moves linearly to this value."""
    autopilot_share_decay_steps: Natural = 2000
    """The environment steps that this takes."""

    _asks_autopilot = True
