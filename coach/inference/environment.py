"""Making the environment that a preset trains in, and that its policy acts on."""

import os
from typing import Any

import gymnasium

from coach.catalog import PresetLike, find_preset
from coach.parameters.environments import for_evaluation
from coach.parameters.validation import validate
from coach.runs.reader import SavedRun
from coach.workers.env_groups import find_simulator


def make_env(preset: PresetLike, *, evaluation: bool = False) -> gymnasium.Env[Any, Any]:
    """Make one environment of a preset or a run. The caller resets and closes it.

    It has `env.arguments` and `env.wrappers`, and none of Coach's preprocessing, so that a loaded
    policy can act on its observations. Repeating an action for `env.frame_skip` frames is left to
    the caller, except in Atari games and ViZDoom, which do that themselves. A game of
    several agents is returned as the PettingZoo environment that it is.

    Args:
        preset: a preset's name, class or instance, or a run's folder.
        evaluation: lay `env.evaluation_arguments` over `env.arguments`.

    Raises:
        InputError: if the preset, the run or the level is refused.
    """
    is_folder = isinstance(preset, str | os.PathLike) and os.path.isdir(preset)  # noqa: PTH112
    chosen = validate(SavedRun(preset).preset() if is_folder else find_preset(preset))  # type: ignore[arg-type]
    simulator = find_simulator(for_evaluation(chosen.env) if evaluation else chosen.env)
    simulator.require(1)
    return simulator.make_wrapped(0)
