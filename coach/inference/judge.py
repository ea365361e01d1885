"""`coach.judge`: what a dataset says that a policy would earn."""

import dataclasses
import os
from pathlib import Path

import numpy as np

from coach.catalog import PresetLike
from coach.console.formats import counted
from coach.console.heartbeat import phase
from coach.demonstrations import layout
from coach.demonstrations.metadata import DatasetMetadata
from coach.demonstrations.reader import Demonstrations, has_masks
from coach.env_spec import Array
from coach.errors import InputError
from coach.inference.policy import load_policy
from coach.judging import Judge, Judgement
from coach.judging.judge import MAX_STEPS, check_options
from coach.memories.dataset_split import split_episodes
from coach.parameters import Preset
from coach.policy import Policy
from coach.runs.folder import PathLike
from coach.runs.reader import SavedRun


def judge(
    policy: Policy | PathLike,
    dataset: PathLike | None = None,
    *,
    checkpoint: str | None = None,
    horizon: int | None = None,
    discount: float = 1.0,
    all_episodes: bool = False,
    max_steps: int = MAX_STEPS,
    preset: PresetLike | None = None,
) -> Judgement:
    """Estimate a policy's return from logged episodes, without a simulator. It writes no file.

    Args:
        policy: a run folder, or a `Policy`. It acts as in evaluation.
        dataset: a dataset's folder or Minari id. By default it is the run's own, of which only the
            held-out episodes are used.
        checkpoint: of a run folder: `'latest'`, the default, or `'best'`.
        horizon: the most steps that a return counts. By default those of the longest episode.
        discount: of the returns. It has nothing to do with `agent.discount`.
        all_episodes: also use the episodes that the run learned from.
        max_steps: of more steps than these, a fixed random sample of the episodes is read.
        preset: needed only when the run used a class of yours that cannot be imported again.

    Raises:
        InputError: if the run, the dataset or an argument is refused.
    """
    check_options(horizon, discount, max_steps)
    loaded = _as_policy(policy, checkpoint, preset)
    agent, interface = loaded._agent, loaded._interface
    folder = _dataset_folder(dataset, agent.preset)
    run = None if isinstance(policy, Policy) else SavedRun(policy)
    checksum = run.config.get("dataset_checksum") if run else None
    if not interface.obeys_mask_entry:  # trained without masks, it still obeys any that it is given
        interface = dataclasses.replace(interface, masked=has_masks(folder))
    with phase("Reading the dataset"):
        episodes = Demonstrations(folder, agent.preset, interface)
        chosen, note, warnings = _choose_episodes(episodes, agent.preset, checksum, all_episodes)
        by_logs = Judge(
            episodes,
            agent.env_spec,
            chosen,
            horizon=horizon,
            discount=discount,
            max_steps=max_steps,
        )
    with phase("Estimating the return"):
        result = by_logs.report(agent)
    return dataclasses.replace(
        result,
        notes=(note, *episodes.notices, *result.notes),
        warnings=(*warnings, *result.warnings),
    )


def _as_policy(policy: object, checkpoint: str | None, preset: PresetLike | None) -> Policy:
    if isinstance(policy, str | os.PathLike):
        return load_policy(policy, "latest" if checkpoint is None else checkpoint, preset=preset)
    if not isinstance(policy, Policy):
        raise InputError(
            f"judge needs a run folder or a coach.Policy, not a {type(policy).__name__}."
        )
    if checkpoint is not None or preset is not None:
        raise InputError("checkpoint and preset are for a run folder. Give them to load_policy.")
    return policy


def _dataset_folder(dataset: object, preset: Preset) -> Path:
    name = preset.agent.load_memory_from_file_path if dataset is None else dataset
    if name is None:
        raise InputError(
            "This run did not learn from a dataset, so name the one to judge it by: "
            "coach judge RUN DATASET. To play episodes in its simulator, use --evaluate."
        )
    if not isinstance(name, str | os.PathLike):
        raise InputError(f"dataset must be a folder or a Minari id, not a {type(name).__name__}.")
    return layout.find_dataset(name)


def _choose_episodes(
    episodes: Demonstrations, preset: Preset, checksum: str | None, all_episodes: bool
) -> tuple[Array, str, list[str]]:
    """The episodes to use, a note that says which they are, and any warning.

    Args:
        checksum: of the dataset that the run learned from. Without it, only the path tells.
    """
    count = len(episodes)
    own = preset.agent.load_memory_from_file_path
    has_own_path = own is not None and layout.find_dataset(own).resolve() == episodes.path.resolve()
    is_own = has_own_path
    if checksum:
        is_own = checksum == DatasetMetadata.read(episodes.path).checksum()
    _, held_out = split_episodes(preset, count)
    if is_own and held_out.size and not all_episodes:
        held = counted(len(held_out), "episode")
        return held_out, f"Data: the {held} of {episodes.path} that the run held out.", []
    warnings = []
    if is_own:
        warnings.append(
            "The run learned from these episodes, so the estimates may flatter a policy that has "
            "memorised them. Judge it by others too."
        )
    elif has_own_path:
        warnings.append(
            "The dataset has changed since the run learned from it, so which episodes were held "
            "out is unknown. Any that it learned from may flatter the policy."
        )
    return np.arange(count), f"Data: all {counted(count, 'episode')} of {episodes.path}.", warnings
