"""A dataset that is damaged, or was made for something else, is refused with the reason."""

import io
import json
import pickle
import shutil
from pathlib import Path

import gymnasium
import h5py
import numpy as np
import pytest
from gymnasium import spaces
from PIL import Image

from coach import InputError, InputTypes
from coach.demonstrations import record
from coach.demonstrations.ensure import ensure_dataset
from tests.demonstrations.helpers import read
from tests.toys import Counter, Doors, Spaces, small_preset

METADATA, EPISODES = Path("set/data/metadata.json"), Path("set/data/main_data.hdf5")


@pytest.fixture
def preset(in_tmp):
    preset = small_preset(Counter)
    record(preset, "set", lambda observation: 1, episodes=2)
    return preset


def edit_metadata(**changes):
    fields = json.loads(METADATA.read_text()) | changes
    METADATA.write_text(json.dumps({key: each for key, each in fields.items() if each is not None}))


def replace_array(name, value):
    with h5py.File(EPISODES, "a") as file:
        del file[name]
        if value is not None:
            file[name] = value


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"total_episodes": 0, "total_steps": 0}, "is empty"),
        ({"total_episodes": 3}, "episode 2 is missing"),
        ({"total_episodes": "2"}, "total_episodes is '2', which is no count"),
        ({"total_steps": 11}, "has 10 steps, and claims 11"),
        ({"total_steps": None}, "lacks 'total_steps'"),
        ({"coach": {"format_version": 2}}, "format version 2.*Upgrade"),
        ({"coach": {"format_version": 1, "frame_skip": 4}}, "env.frame_skip = 4, not 1"),
        ({"data_format": "zarr"}, "stored as zarr"),
        ({"action_space": "{}"}, "metadata.json cannot be read"),
    ],
)
def test_wrong_metadata(preset, changes, message):
    edit_metadata(**changes)
    with pytest.raises(InputError, match=message):
        read("set", preset)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("observations", np.zeros((5, 1)), "episode 1 has 5 observations.*its first or its last"),
        ("observations", np.zeros((4, 1)), "damaged.*has 4 observations, where 5 steps need 6"),
        ("observations", np.zeros((6, 2)), r"shape \(2,\), not \(1,\)"),
        ("observations", [[0], [1], [np.nan], [3], [4], [5]], "NaN.*observations, at step 2"),
        ("rewards", [1, 1, 1, np.inf, 1], "infinity in its rewards, at step 3"),
        ("rewards", [], "has no steps"),
        ("actions", [0, 1, 2, 1, 0], r"action 2 is outside Discrete\(2\)"),
        ("actions", ["left"] * 5, "actions that are not numbers"),
        ("actions", None, "has no array actions"),
        ("terminations", [False], "has 1 terminations"),
        ("infos/driven_action", [0] * 5, "has 5 infos/driven_action"),
    ],
)
def test_wrong_arrays(preset, name, value, message):
    replace_array(f"episode_1/{name}", value)
    with pytest.raises(InputError, match=message):
        read("set", preset)


@pytest.mark.parametrize("file", [METADATA, EPISODES], ids=str)
@pytest.mark.parametrize("share", [0, 0.5, 0.99, None])
def test_a_truncated_or_missing_file(preset, file, share):
    data = file.read_bytes()
    file.unlink() if share is None else file.write_bytes(data[: int(share * len(data))])
    with pytest.raises(InputError, match=file.name):
        read("set", preset)


def test_one_flipped_bit(preset):
    with h5py.File(EPISODES) as file:
        chunk = file["episode_1/observations"].id.get_chunk_info(0)
    data = bytearray(EPISODES.read_bytes())
    data[chunk.byte_offset + chunk.size // 2] ^= 1
    EPISODES.write_bytes(data)
    with pytest.raises(InputError, match="damaged: episode 1 cannot be read"):
        read("set", preset)


@pytest.mark.parametrize(
    ("observations", "actions", "message"),
    [
        (spaces.Box(0, 9, (2,)), spaces.Discrete(2), r"observations are Box.*\(1,\).*\(2,\)"),
        (spaces.Dict(a=Counter.observation_space), spaces.Discrete(2), "observations are Box"),
        (Counter.observation_space, spaces.Discrete(3), r"Discrete\(2\).*Discrete\(3\)"),
        (Counter.observation_space, spaces.Box(0, 1), r"actions are Discrete\(2\).*Box"),
    ],
)
def test_other_spaces(preset, observations, actions, message):
    with pytest.raises(InputError, match=f"does not fit this preset.*{message}"):
        read("set", small_preset(lambda: Spaces(observations, actions)))


def test_missing_measurements(preset):
    preset.agent.input_types["measurements"] = InputTypes.Measurements
    assert read("set", preset)[0].frames["observation/measurements"][-1] == 50
    replace_array("episode_1/infos/measurements", None)
    with pytest.raises(InputError, match="episode 1 has no infos/measurements"):
        read("set", preset)
    replace_array("episode_0/infos/measurements", None)
    with pytest.raises(InputError, match=r"no measurements, which agent\.input_types asks for"):
        read("set", preset)


@pytest.mark.parametrize(
    ("masks", "message"),
    [
        (None, "has no action masks"),
        ([[0, 1, 1, 1]] * 2, "mask forbids, at step 0"),
        ([[0, 0, 0, 0]] * 2, r"step 0 \(the action mask allows no action\)"),
        ([[1, 1]] * 2, "mask has 2 entries"),
    ],
)
def test_wrong_masks(in_tmp, masks, message):
    class Open(Doors):
        def reset(self, **options):
            self.open = np.ones(4, np.int8)
            return 0, {"action_mask": self.open}

    record(small_preset(Open), "set", lambda observation: 1, episodes=1)
    replace_array("episode_0/infos/action_mask", masks)
    with pytest.raises(InputError, match=message):
        read("set", small_preset(Open))


def test_a_dataset_cannot_name_code_to_run(preset, monkeypatch):
    Path("planted.py").write_text("open('ran', 'w').close()\nfrom tests.toys import Counter\n")
    monkeypatch.syspath_prepend(".")
    edit_metadata(env_spec=gymnasium.envs.registration.EnvSpec("A-v0", "planted:Counter").to_json())
    assert len(read("set", preset)) == 2
    edit_metadata(action_space=None)
    with pytest.raises(InputError, match="does not state its action_space"):
        read("set", preset)
    assert not Path("ran").exists()


def test_pictures_are_decoded_only_as_jpeg(in_tmp):
    preset = small_preset(
        lambda: Spaces(spaces.Box(0, 255, (32, 32), np.uint8), spaces.Discrete(1))
    )
    record(preset, "set", lambda observation: 0, steps=1)
    Image.new("L", (32, 32)).save(png := io.BytesIO(), "PNG")
    replace_array("episode_0/observations", np.uint8([list(png.getvalue())] * 2))
    with pytest.raises(InputError, match="episode 0 cannot be read"):
        read("set", preset)


def test_arrays_in_other_files_are_refused(preset):
    shutil.copy(EPISODES, "other.hdf5")
    link = h5py.ExternalLink(str(Path("other.hdf5").resolve()), "episode_0/actions")
    replace_array("episode_1/actions", link)
    with pytest.raises(InputError, match="keeps its actions in another file"):
        read("set", preset)


def test_a_pickle_is_never_loaded(preset):
    class Planted:
        def __reduce__(self):
            return open, ("ran", "w")

    preset.agent.load_memory_from_file_path = "set.p"
    assert ensure_dataset(preset, print) == Path("set")
    Path("set.p").write_bytes(pickle.dumps(Planted()))
    with pytest.raises(InputError, match=r"set\.p is a pickle"):
        ensure_dataset(preset, print)
    assert not Path("ran").exists()
