"""Loading the policy of a saved run."""

import dataclasses
from pathlib import Path

import numpy as np

from coach.catalog import PresetLike, find_preset
from coach.errors import InputError
from coach.parameters import Preset
from coach.parameters.policies import learns, policy_preset
from coach.parameters.validation import validate
from coach.policy import Policy
from coach.runs.checkpoints import Checkpoint
from coach.runs.folder import PathLike
from coach.runs.reader import SavedRun
from coach.statistics import RunningMoments
from coach.training.builder import build_agent

__all__ = ["Policy", "load_policy"]


def load_policy(
    run_folder: PathLike,
    checkpoint: str = "latest",
    *,
    agent: str | None = None,
    preset: PresetLike | None = None,
    seed: int = 0,
    per_thread: bool = True,
) -> Policy:
    """Load the policy of a saved run. It needs neither the simulator nor the preset's file.

    Args:
        run_folder: the folder that training named.
        checkpoint: `'latest'`, or `'best'` for the weights that evaluated highest.
        agent: for a game of several agents, the name of the one that the policy is to play.
        preset: needed only when the run used a class of yours that cannot be imported again.
        seed: of the actions that it samples.
        per_thread: each thread that calls `reset` gets episodes of its own. With `False`, all
            threads share them, as the handlers of a server for one robot should.
    """
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError(f"seed must be a whole number of 0 or more, not {seed!r}.")
    saved = SavedRun(run_folder).for_agent(agent)
    weights = Checkpoint.read(saved.path, checkpoint).of_policy(saved.policy_name)
    chosen = saved.with_own_embedders(preset_of_policy(saved, preset))
    scale = _return_scale(chosen, weights, saved.path)

    # A mask that the caller passes is obeyed even by a policy that was trained without any.
    trained = saved.interface()
    interface = dataclasses.replace(trained, masked=True, obeys_mask_entry=trained.masked)
    _, _, env_spec = interface.translators(chosen.env, chosen.rescaling_interpolation_type)
    built = build_agent(chosen, env_spec, envs=1, seed=0)
    weights.load_into(built.network)
    factor = None if scale is None else scale / built.return_scale
    return Policy(built, interface, seed=seed, per_thread=per_thread, value_factor=factor)


def preset_of_policy(saved: SavedRun, given: PresetLike | None) -> Preset:
    """The validated preset of a run's one policy: as stored, or from the preset that is given."""
    if given is not None:
        preset = validate(find_preset(given))
        if saved.policy_name is None:
            return preset
        if learns(preset.policies.get(saved.policy_name, {})):
            return validate(policy_preset(preset, saved.policy_name))
    return validate(saved.preset(with_environment=False))


def _return_scale(preset: Preset, weights: Checkpoint, run: Path) -> float | None:
    """The agent's `return_scale` when it was saved, or None if that is lost.

    An older run has it only in the state of its latest checkpoint.
    """
    fields = vars(preset.agent)
    if weights.return_scale is not None:
        return weights.return_scale
    if not (fields["standardize_rewards"] or fields["normalize_values"]):
        return 1.0
    try:
        latest = Checkpoint.read(
            run, "latest", with_state=True, with_replay=False, warn=lambda _: None
        )
        agent = latest.state["agent"]
        moments = RunningMoments()
        moments.restore(agent["rewards"]["moments"])
        std = float(moments.std) if fields["standardize_rewards"] else 1.0
        scale = std * float(np.asarray(agent.get("value_scale", 1.0)))
    except (InputError, LookupError, TypeError, ValueError):  # acting needs none of it
        return None
    return scale if latest.counters["updates"] == weights.counters["updates"] else None
