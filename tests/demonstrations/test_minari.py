"""Datasets that Minari itself wrote are found by their id, and read in each of its storages."""

import json
import sys
from pathlib import Path

import minari
import numpy as np
import pytest
from gymnasium import spaces
from minari.data_collector import EpisodeBuffer
from minari.dataset.minari_storage import MinariStorage
from numpy.testing import assert_allclose, assert_array_equal

from coach import DQN, InputError
from coach.demonstrations.ensure import ensure_dataset
from coach.demonstrations.metadata import DatasetMetadata
from coach.demonstrations.reader import Demonstrations, has_masks
from coach.preprocessing.interface import Interface
from tests.toys import Counter, small_preset

ID = "toys/counter/first-v0"


@pytest.fixture(autouse=True)
def minari_folder(in_tmp, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(in_tmp / "minari"))


@pytest.fixture(params=["hdf5", "arrow", "parquet"])
def storage(request):
    if request.param != "hdf5":
        pytest.importorskip("pyarrow")
    return request.param


def write(storage, observation_space, action_space, observations, actions, infos=None):
    """Two equal episodes of two steps."""
    data = Path("minari", ID, "data").resolve()
    data.parent.mkdir(parents=True)
    store = MinariStorage.new(data, observation_space, action_space, data_format=storage)
    steps = {"rewards": [1.0, 2.0], "terminations": [False, True], "truncations": [False, False]}
    episode = EpisodeBuffer(observations=observations, actions=actions, infos=infos, **steps)
    store.update_episodes([episode, episode])
    store.update_metadata({"dataset_id": ID, "minari_version": minari.__version__})
    assert minari.load_dataset(ID).total_steps == 4
    return store


def read(observation_space, action_space):
    interface = Interface(observation_space, action_space, has_masks(ID), frozenset())
    return Demonstrations(ID, small_preset(Counter), interface)


def test_nested_spaces_jpegs_masks_and_probabilities(storage):
    picture = spaces.Box(0, 255, (32, 40, 3), np.uint8)
    pair = spaces.Tuple([spaces.Discrete(3), spaces.Box(0, 99, (2, 3))])
    both = spaces.Dict(picture=picture, pair=pair), spaces.Discrete(2)
    pictures = np.stack([np.full(picture.shape, shade, np.uint8) for shade in (0, 100, 200)])
    grids = np.arange(18, dtype=np.float32).reshape(3, 2, 3)
    masks = np.array([[0, 1], [1, 1], [1, 0]], np.int8)
    infos = {"action_mask": masks, "action_probability": np.array([1, 1, 0.25]), "x": [1, 2, 3]}
    write(storage, *both, {"picture": pictures, "pair": ([2, 0, 1], grids)}, [1, 0], infos)

    episode = read(*both)[1]
    frames = {key.rpartition("/")[2]: each for key, each in episode.frames.items()}
    assert_allclose(frames["picture"], pictures, atol=2)
    assert_array_equal(frames["pair.0"].argmax(1), [2, 0, 1])
    assert_array_equal(frames["pair.1"].reshape(grids.shape), grids)
    assert_array_equal(frames["action_mask"], masks)
    assert (episode.actions.tolist(), episode.rewards.tolist()) == ([[1], [0]], [1, 2])
    assert (episode.terminated.tolist(), episode.probabilities.tolist()) == ([0, 1], [1, 0.25])


def test_colour_becomes_grey_and_actions_are_clipped_with_a_notice(storage):
    actions = spaces.Box(-1, 1, (1,))
    red = np.zeros((3, 32, 32, 3), np.uint8) + np.array([200, 0, 0], np.uint8)
    taken = np.array([[1.05], [0.5]], np.float32)
    store = write(storage, spaces.Box(0, 255, red.shape[1:], np.uint8), actions, red, taken)
    wrappers = [{"kwargs": {"frame_skip": 2}}, {"kwargs": None}]
    spec = {"kwargs": {"frameskip": 4}, "additional_wrappers": wrappers}
    file = store.data_path / "metadata.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"env_spec": json.dumps(spec)}))

    dataset = read(spaces.Box(0, 255, (32, 32), np.uint8), actions)
    assert_allclose(*dataset[0].frames.values(), 0.299 * 200, atol=2)
    assert (dataset[0].actions.tolist(), dataset[0].probabilities) == ([[1], [0.5]], None)
    skip, clipped = dataset.notices
    assert "frame skip of 8, but env.frame_skip is 1" in skip and "2 values outside" in clipped


def test_a_run_finds_the_id_and_notices_a_change(storage):
    both = Counter.observation_space, Counter.action_space
    write(storage, *both, np.zeros((3, 1), np.float32), [0, 1])
    preset = small_preset(Counter, DQN, agent__load_memory_from_file_path=ID)
    folder = ensure_dataset(preset, print)
    assert folder == Path("minari", ID).resolve()

    metadata = DatasetMetadata.read(folder)
    before = metadata.checksum()
    file = folder / "data/main_data.hdf5" if storage == "hdf5" else metadata.arrow_file(1)
    file.write_bytes(file.read_bytes()[:-30])
    assert metadata.checksum() not in (before, None)
    with pytest.raises(InputError, match="is damaged"):
        read(*both)

    preset.agent.load_memory_from_file_path = "toys/counter/firts-v0"
    with pytest.raises(InputError, match=f"Did you mean '{ID}'.*minari download toys/counter/fi"):
        ensure_dataset(preset, print)


def test_without_pyarrow_the_extra_is_named(monkeypatch):
    pytest.importorskip("pyarrow")
    both = Counter.observation_space, Counter.action_space
    write("arrow", *both, np.zeros((3, 1), np.float32), [0, 1])
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(InputError, match=r"stored as arrow, which needs pyarrow.*\[arrow\]"):
        read(*both)


@pytest.mark.slow
def test_a_run_without_an_environment_learns_from_an_id_and_resumes(cli):
    pytest.importorskip("pyarrow")
    both = Counter.observation_space, Counter.action_space
    write("arrow", *both, np.zeros((3, 1), np.float32), [0, 1])
    fields = f"agent.load_memory_from_file_path='{ID}'; env.type='None'; evaluation_episodes=0"
    result = cli("-p", "CartPole_BC", "--steps", 2, "-ep", "run", "-cp", fields)
    assert result.returncode == 0, result.stderr
    assert json.loads(cli("--resume", "run", "--steps", 4, "--json").stdout)["updates"] == 4
    DatasetMetadata.read(Path("minari", ID)).arrow_file(1).write_bytes(b"")
    assert "has changed since the run began" in cli("--resume", "run", "--steps", 6).stderr
