"""Saving the replay buffer of a run's checkpoint as a dataset."""

import copy
from collections.abc import Iterator
from contextlib import closing

import numpy as np
from gymnasium import spaces

from coach.demonstrations import layout
from coach.demonstrations.summary import DatasetSummary, summarize
from coach.demonstrations.writer import DatasetWriter, require_vacant
from coach.env_spec import MASK, Array, Arrays, input_key
from coach.errors import InputError
from coach.memories.ring import Ring
from coach.parameters import Preset
from coach.preprocessing.interface import Interface
from coach.preprocessing.spaces import Path as LeafPath
from coach.preprocessing.spaces import leaves, pick
from coach.raw_frames import raw_frames
from coach.runs.checkpoints import Checkpoint
from coach.runs.folder import PathLike
from coach.runs.reader import SavedRun

_RECORD_INSTEAD = "To record its policy instead, use `coach record -crd RUN`."


def save_replay(run: PathLike, path: layout.DatasetPath) -> DatasetSummary:
    """Save the replay buffer of a run's latest checkpoint as a dataset.

    Args:
        run: the folder of a run of an off-policy agent, such as DQN or SAC.
        path: the dataset's folder, which must be new or empty.

    Returns:
        The dataset's path, size and spaces.

    Raises:
        InputError: if the run saved no replay buffer, or one of resized or greyed images.
        RunError: if the dataset cannot be written.
    """
    saved = SavedRun(run)
    folder = layout.dataset_folder(path)
    require_vacant(folder)
    preset = saved.preset(with_environment=False)
    interface = saved.interface()
    decoder = _Decoder(preset, interface)
    ring = _read_replay(saved)
    observations, actions = interface.observation_space, interface.action_space
    with closing(DatasetWriter(folder, observations, actions)) as writer:
        for ids in _episodes(ring):
            writer.add_episode(decoder.arrays(ring, ids))
        if not writer.lengths:
            raise InputError(f"The replay buffer of {saved.path} is empty.")
        facts = {"seed": saved.seed, "frame_skip": preset.env.frame_skip}
        if level := saved.settings.get("env.level"):
            facts["level"] = level
        writer.publish(f"{saved.preset_name}, replay buffer", facts)
    notices = []
    if (preset.env.reward_clipping_min, preset.env.reward_clipping_max) != (None, None):
        notices.append("The run clipped its rewards, so the dataset's are clipped too.")
    return summarize(folder, notices)


def _read_replay(run: SavedRun) -> Ring:
    checkpoint = Checkpoint.read(run.path, "latest", with_state=True)
    if checkpoint.lacks_replay:
        raise InputError(
            f"{run.path} did not save its replay buffer: checkpoint_replay was off. "
            + _RECORD_INSTEAD
        )
    replay = checkpoint.state["agent"]["schedule"].get("replay")
    if replay is None:
        raise InputError(f"The agent of {run.path} has no replay buffer. {_RECORD_INSTEAD}")
    oldest, end, _ = replay["ring"]["bounds"]
    ring = Ring(max(end - oldest, 1), grows=False, prioritized=False)
    ring.restore(replay["ring"])
    return ring


def _episodes(ring: Ring) -> Iterator[Array]:
    """The ids of each episode that has a step. The oldest ones may have lost their beginnings."""
    if "reward" not in ring:
        return
    ids = np.arange(ring.oldest, ring.end)
    previous = ring.read("previous", ids)
    following = ring.read("next", ids).tolist()
    for first in ids[(previous == ids) | (previous < ring.oldest)].tolist():
        episode = [first]
        while (row := following[episode[-1] - ring.oldest]) > episode[-1]:
            episode.append(row)
        if len(episode) > 1:
            yield np.array(episode)


class _Decoder:
    """Undoes the preprocessing of observations, actions and rewards."""

    def __init__(self, preset: Preset, interface: Interface) -> None:
        if not preset.agent.discount:
            raise InputError(
                "With agent.discount = 0, a replay buffer does not tell which episodes terminated. "
                + _RECORD_INSTEAD
            )
        env = copy.deepcopy(preset.env)
        env.observation_stack_size = 1
        interpolation = preset.rescaling_interpolation_type
        preprocessor, self._codec, env_spec = interface.translators(env, interpolation)
        self._reward_scaling = env.reward_scaling
        self._observation_parts = list(leaves(interface.observation_space, "observation"))
        self._action_parts = list(leaves(interface.action_space, "action"))

        # Preprocessing can be undone if that brings a random observation back.
        example = interface.observation_space.sample()
        frames = env_spec.blank_observations(1)
        preprocessor.start(example, frames, 0)
        for path, space in self._observation_parts:
            frame, raw = frames[_frame_key(path)], pick(example, path)
            has_other_size = isinstance(space, spaces.Box) and frame.size != raw.size
            if has_other_size or not np.allclose(raw_frames(frame, space), raw):
                raise InputError(
                    "This run's replay buffer holds images that were cropped, resized, greyed or "
                    f"transposed, and a dataset needs them raw. {_RECORD_INSTEAD}"
                )

    def arrays(self, ring: Ring, ids: Array) -> Arrays:
        """A dataset's arrays for the episode that has these rows."""
        steps = ids[:-1]
        stops = ring.read("discount", steps) == 0
        is_last = steps == steps[-1]
        arrays = {
            layout.REWARDS: ring.read("reward", steps).astype(np.float64) * self._reward_scaling,
            layout.TERMINATIONS: is_last & stops,
            layout.TRUNCATIONS: is_last & ~stops,
            f"{layout.INFOS}/{layout.LIFE_LOST}": np.append(False, stops & ~is_last),
        }
        for path, space in self._observation_parts:
            frames = ring.read(_frame_key(path), ids)
            arrays[layout.column_name(layout.OBSERVATIONS, path)] = raw_frames(frames, space)
        actions = self._codec.decode(ring.read("action", steps))
        for path, space in self._action_parts:
            values = [pick(action, path) for action in actions]
            arrays[layout.column_name(layout.ACTIONS, path)] = np.array(values, space.dtype)
        if MASK in ring:
            arrays[f"{layout.INFOS}/{MASK}"] = ring.read(MASK, ids)
        return arrays


def _frame_key(path: LeafPath) -> str:
    return input_key(".".join(map(str, path)) or "observation")
