"""Reading a dataset's episodes, preprocessed as a run's agent would have seen them."""

import copy
import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, overload

import numpy as np
from gymnasium import spaces

from coach.console.formats import counted
from coach.demonstrations import layout
from coach.demonstrations.arrow import ArrowEpisodes
from coach.demonstrations.metadata import DatasetMetadata, damaged, reading
from coach.demonstrations.space_mismatch import find_mismatch, is_in_colour
from coach.demonstrations.stored_episode import StoredEpisode
from coach.env_spec import MASK, MEASUREMENTS, Array, Arrays, Demonstration
from coach.errors import InputError
from coach.parameters import Preset
from coach.preprocessing.interface import Interface
from coach.preprocessing.observer import Info, Measurements, Observer, ends_learning


class Demonstrations(Sequence[Demonstration]):
    """A dataset as a sequence of episodes. Each is read from disk when it is indexed.

    The constructor checks the dataset against the run, and the length of every array. The values
    are checked as they are read. Both checks raise `InputError`.
    """

    def __init__(self, path: layout.DatasetPath, preset: Preset, interface: Interface) -> None:
        self.path = layout.find_dataset(path)
        metadata = DatasetMetadata.read(self.path)
        self._metadata = metadata
        unstacked = copy.deepcopy(preset.env)
        unstacked.observation_stack_size = 1
        self._observer = Observer(interface, unstacked, preset.rescaling_interpolation_type)
        wanted = Measurements.wanted_by(preset.agent)
        self._measurements = wanted.unless_in(metadata.observation_space)

        self.notices: list[str] = []
        """What the user should know about the dataset."""
        self.lengths: list[int] = []
        """The steps of each episode."""
        # Minari's writer accepts actions beyond the bounds, which environments then clip.
        self._clips = not metadata.facts and isinstance(metadata.action_space, spaces.Box)
        clipped = 0
        storage = layout.EPISODES if metadata.storage == "hdf5" else "an episode"
        with _open_file(self.path, metadata, storage) as file:
            first = StoredEpisode(file, 0, self.path)
            self._require_match(first, preset, interface)
            self.has_probabilities = first.has(layout.PROBABILITY)
            """Whether the episodes have the behaviour's probabilities."""
            for number in range(metadata.episodes):
                episode = StoredEpisode(file, number, self.path)
                # These two calls check the arrays' lengths and shapes, and read no values.
                self._observations_and_infos(episode)
                actions = episode.members(layout.ACTIONS, episode.steps, metadata.action_space)
                if self._clips:
                    stored = np.array(list(actions))
                    clipped += int(np.sum(~np.isclose(self._clipped(stored), stored)))
                self.lengths.append(episode.steps)
        self.steps = sum(self.lengths)
        if self.steps != metadata.steps:
            raise damaged(self.path, f"it has {self.steps:,} steps, and claims {metadata.steps:,}")
        if clipped:
            self.notices.append(
                f"The actions of {self.path} have {counted(clipped, 'value')} outside "
                f"{metadata.action_space}. They are clipped to it."
            )

    def __len__(self) -> int:
        return len(self.lengths)

    @overload
    def __getitem__(self, index: int) -> Demonstration: ...
    @overload
    def __getitem__(self, index: slice) -> list[Demonstration]: ...
    def __getitem__(self, index: int | slice) -> Demonstration | list[Demonstration]:
        if isinstance(index, slice):
            return [self[number] for number in range(len(self))[index]]
        number = range(len(self))[index]
        with _open_file(self.path, self._metadata, f"episode {number}") as file:
            return self._read(StoredEpisode(file, number, self.path))

    def _require_match(self, first: StoredEpisode, preset: Preset, interface: Interface) -> None:
        """Refuse a dataset that does not match the run, and choose the `info` keys to read."""
        metadata = self._metadata
        skip = preset.env.frame_skip
        recorded = metadata.facts.get("frame_skip", skip)
        if recorded != skip:
            raise self._mismatch_error(
                f"it was recorded with env.frame_skip = {recorded}, not {skip}"
            )
        if metadata.env_frame_skip not in (None, skip):
            self.notices.append(
                f"The dataset {self.path} was made with a frame skip of {metadata.env_frame_skip}, "
                f"but env.frame_skip is {skip}."
            )
        if mismatch := find_mismatch("action", metadata.action_space, interface.action_space):
            raise self._mismatch_error(mismatch)
        info = {}
        if self._measurements.added and first.has(f"{layout.INFOS}/{MEASUREMENTS}"):
            info[MEASUREMENTS] = next(first.info(MEASUREMENTS))
        elif self._measurements.added and not self._measurements.with_return:
            raise self._mismatch_error("it has no measurements, which agent.input_types asks for")
        seen = self._measurements.widen(metadata.observation_space, info)
        mismatch = find_mismatch("observation", seen, interface.observation_space)
        if mismatch and not is_in_colour(seen, interface.observation_space):
            raise self._mismatch_error(mismatch)
        self._info_keys = list(info)
        if not self._observer.env_spec.masked:
            return
        if first.has(f"{layout.INFOS}/{MASK}"):
            self._info_keys.append(MASK)
        elif interface.mask_in_info:
            raise self._mismatch_error("it has no action masks, and the environment gives them")
        else:
            self.notices.append(
                f"The dataset {self.path} has no action masks, so every action counts as legal in "
                "its steps. The environment's masks are obeyed when the agent acts."
            )

    def _mismatch_error(self, mismatch: str) -> InputError:
        return InputError(
            f"The dataset {self.path} does not fit this preset: {mismatch}. Use the settings that "
            "it was recorded with, or record another with `coach record` or --play."
        )

    def _observations_and_infos(self, episode: StoredEpisode) -> Iterator[tuple[Any, Info]]:
        """An episode's raw observations with their `info`, checked now and read lazily."""
        space = self._metadata.observation_space
        observations = episode.members(layout.OBSERVATIONS, episode.steps + 1, space)
        for key in self._info_keys:
            if not episode.has(f"{layout.INFOS}/{key}"):
                raise episode.damaged(f"has no {layout.INFOS}/{key}")
        lives = [layout.LIFE_LOST] if episode.has(f"{layout.INFOS}/{layout.LIFE_LOST}") else []
        infos = {key: episode.info(key) for key in self._info_keys + lives}
        return ((each, {key: next(infos[key]) for key in infos}) for each in observations)

    def _read(self, episode: StoredEpisode) -> Demonstration:
        steps = episode.steps
        rewards = episode.scalars(layout.REWARDS, steps).astype(np.float64)
        terminated = episode.scalars(layout.TERMINATIONS, steps).astype(bool)
        frames = self._observer.env_spec.blank_observations(steps + 1)
        returns = itertools.accumulate(rewards.tolist(), initial=0.0)
        for row, (observation, info) in enumerate(self._observations_and_infos(episode)):
            seen = self._measurements.add(observation, info, next(returns))
            try:
                self._observer.advance(seen, info, row == steps, frames, row)
            except InputError as error:
                raise episode.damaged(f"is wrong at step {row} ({_clause(error)})") from None
            if row:
                terminated[row - 1] = ends_learning(terminated[row - 1], info)

        actions = self._actions(episode, layout.ACTIONS, frames, skip=0)
        driven = actions
        if episode.has(layout.DRIVEN):
            driven = self._actions(episode, layout.DRIVEN, frames, skip=1)
        probabilities = _probabilities(episode) if self.has_probabilities else None
        return Demonstration(frames, actions, driven, rewards, terminated, probabilities)

    def _clipped(self, actions: Array) -> Array:
        space = self._metadata.action_space
        assert isinstance(space, spaces.Box)
        return np.asarray(np.clip(actions, space.low, space.high))

    def _actions(self, episode: StoredEpisode, name: str, frames: Arrays, skip: int) -> Array:
        """Read and encode an array of actions, without its first `skip` rows of padding."""
        codec = self._observer.codec
        actions = list(episode.members(name, episode.steps + skip, self._metadata.action_space))
        if self._clips:
            actions = list(self._clipped(np.array(actions)))
        try:
            rows = codec.encode(actions[skip:])
        except InputError as error:
            raise episode.damaged(f"has wrong {name} ({_clause(error)})") from None
        if MASK in frames:
            # The flat mask holds the options of all discrete actions, one after another.
            offsets = np.cumsum((0, *codec.choices[:-1]))
            options = rows[:, : len(codec.choices)].astype(int) + offsets
            legal = np.take_along_axis(frames[MASK][:-1], options, axis=1).all(axis=1)
            if not legal.all():
                raise episode.damaged(
                    f"has an action that its mask forbids, at step {legal.argmin()}"
                )
        return rows


def has_masks(path: layout.DatasetPath) -> bool:
    """Whether a dataset stores action masks beside its observations."""
    folder = layout.find_dataset(path)
    with _open_file(folder, DatasetMetadata.read(folder), "episode 0") as file:
        return StoredEpisode(file, 0, folder).has(f"{layout.INFOS}/{MASK}")


@contextmanager
def _open_file(folder: Path, metadata: DatasetMetadata, part: str) -> Iterator[Any]:
    """Open the episodes. Any failure in the block is reported as damage to `part`."""
    import h5py

    path = metadata.data / layout.EPISODES
    with reading(folder, part):
        if metadata.storage != "hdf5":
            yield ArrowEpisodes(folder, metadata)
            return
        if not path.is_file():
            raise damaged(folder, f"{layout.EPISODES} is missing")
        with h5py.File(path, "r", locking=False) as file:
            yield file


def _probabilities(episode: StoredEpisode) -> Array:
    values = episode.scalars(layout.PROBABILITY, episode.steps + 1)[1:].astype(np.float64)
    if values.min() <= 0:
        raise episode.damaged(f"has an action of probability 0 or less, at step {values.argmin()}")
    return values


def _clause(error: InputError) -> str:
    """An error's first sentence, without the advice to an environment's author."""
    sentence = str(error).removesuffix(".").split(". End ")[0]
    return sentence[0].lower() + sentence[1:]
