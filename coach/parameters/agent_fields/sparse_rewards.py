"""The fields of two aids for rare rewards: hindsight replay, and a bonus for novelty."""

from typing import Annotated

from coach.parameters.base import FieldGroup
from coach.parameters.kinds import Count, Natural, NonNegative, OneOf, Positive


class SparseRewardFields(FieldGroup):
    """Hindsight experience replay (HER) and random network distillation (RND)."""

    hindsight_goals: Natural = 0
    """Relabelled goals for each real one, for an agent with a replay on a goal environment. With
    k, a share k / (k + 1) of each batch gets a goal that its episode achieved. 0 is off."""
    hindsight_strategy: Annotated[str, OneOf("future", "final", "episode")] = "future"
    """Where that goal was achieved: after this or a later step (`'future'`), at the episode's end
    (`'final'`), or after any of its steps (`'episode'`)."""
    rnd_weight: NonNegative = 0
    """The weight of RND's bonus for novel observations. The bonus is standardised, and is added to
    the rewards after their own scaling. 0 is off."""
    final_rnd_weight: NonNegative | None = None
    """Move that weight linearly to this value over `schedule_steps`."""
    rnd_layers: list[Count] = [64, 64]
    """The dense layers of RND's two networks, after embedders like the agent's."""
    rnd_learning_rate: Positive = 0.001
    """The learning rate of RND's predictor. The higher it is, the sooner novelty wears off."""
