import errno
import io
import json
import os
import zipfile
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from coach import InputError, RunError
from coach.memories import ring
from coach.memories.ring import Ring
from coach.runs.blocks import LEAST_BYTES
from coach.runs.checkpoints import Checkpoint
from coach.state import Stateful, loaded


def save(run, number, keep=3):
    state = {"same": np.ones(LEAST_BYTES), "own": np.full(LEAST_BYTES, number), "small": np.ones(9)}
    Checkpoint([np.full(3, number)], {"number": number}, state).write(run, "latest", keep)


def read(run, warnings=None):
    saved = Checkpoint.read(run, "latest", with_state=True, warn=(warnings or [].append))
    assert np.asarray(saved.state["own"])[0] == saved.weights[0][0] == saved.counters["number"]
    return saved.counters["number"]


def files(run):
    return {path for path in run.rglob("*") if path.is_file()}


def test_the_last_few_are_kept_and_share_what_has_not_changed(tmp_path):
    for number in range(2, 8):
        save(tmp_path, number)
    assert read(tmp_path) == 7
    assert len(list(tmp_path.glob("checkpoints/*.npz"))) == 3
    assert len(list(tmp_path.glob("checkpoints/blocks/*"))) == 4


@pytest.mark.parametrize("target", ["latest.npz", "block"])
@pytest.mark.parametrize("damage", ["flip", "cut", "empty"])
def test_a_damaged_one_is_named_and_the_one_before_is_used(tmp_path, target, damage):
    save(tmp_path, 2)
    before = files(tmp_path)
    save(tmp_path, 3)
    (path,) = (each for each in files(tmp_path) - before if not each.suffix)
    path = path if target == "block" else tmp_path / "checkpoints" / target
    data = bytearray(path.read_bytes())
    data[data.index(np.full(3, 3).tobytes())] ^= 1
    path.write_bytes({"flip": data, "cut": data[: len(data) // 2], "empty": b""}[damage])
    warnings = []
    assert read(tmp_path, warnings.append) == 2
    assert "latest.npz is damaged" in warnings[0] and "earlier-00000001.npz" in warnings[0]
    save(tmp_path, 3)  # as the resumed run would
    assert read(tmp_path) == 3


def test_with_none_whole_the_run_is_refused(tmp_path):
    save(tmp_path, 2, keep=1)
    (tmp_path / "checkpoints/latest.npz").write_bytes(b"PK")
    with pytest.raises(InputError, match="damaged"):
        read(tmp_path)


@pytest.mark.parametrize("writes", [0, 1])
def test_a_full_disk_leaves_the_last_one_whole(tmp_path, monkeypatch, writes):
    save(tmp_path, 2)
    before, left, sync = files(tmp_path), iter(range(writes)), os.fsync

    def fill_up(descriptor):
        if next(left, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        sync(descriptor)

    monkeypatch.setattr(os, "fsync", fill_up)
    with pytest.raises(RunError, match="No space left"):
        save(tmp_path, 3)
    assert (files(tmp_path), read(tmp_path)) == (before, 2)


def test_a_growing_replay_writes_only_its_new_frames(tmp_path, monkeypatch):
    monkeypatch.setattr(ring, "_BYTES_IN_A_PIECE", LEAST_BYTES)
    rows, random, written = Ring(1000, grows=False, prioritized=False), np.random.default_rng(0), []
    for count in (1500, 64, 64):
        for _ in range(count):
            rows.write(rows.append(1), {"frame": random.random((1, LEAST_BYTES // 8 // 32))})
        before = files(tmp_path)
        Checkpoint([], {}, rows.state()).write(tmp_path, "latest")
        written.append(len(files(tmp_path) - before))
    assert written[0] >= 30 and written[1:] == [2, 2]
    copy = Ring(1000, grows=False, prioritized=False)
    copy.restore(Checkpoint.read(tmp_path, "latest", with_state=True).state)
    ids = np.arange(rows.oldest, rows.end)
    np.testing.assert_array_equal(copy.read("frame", ids), rows.read("frame", ids))


LEAVES = st.one_of(
    *(st.none(), st.booleans(), st.integers(), st.floats(), st.text()),
    arrays.arrays(st.sampled_from(["f4", "f8", "i8", "u1", "?"]), arrays.array_shapes(min_dims=0)),
)
KEYS = st.text() | st.integers() | st.tuples(st.integers(), st.text()) | st.just("__array__")
TREES = st.recursive(LEAVES, lambda each: st.lists(each) | st.dictionaries(KEYS, each))


@pytest.mark.slow
@given(TREES)
@settings(max_examples=30)
def test_any_state_comes_back(tmp_path_factory, tree):
    run = tmp_path_factory.mktemp("run")
    Checkpoint([], {}, {"tree": tree}).write(run, "latest")
    np.testing.assert_equal(
        loaded(Checkpoint.read(run, "latest", with_state=True).state["tree"]), tree
    )


def test_what_a_user_keeps_comes_back_in_its_own_types(tmp_path):
    class Own(Stateful):
        kept = ("visits", "lists", "pair", "scale", "mixed", "streams")

        def __init__(self, seed):
            self.visits, self.lists = Counter({(seed, 2): seed}), defaultdict(list, {seed: [1]})
            self.pair, self.scale = (seed, 0.5), np.float32(seed / 3)
            self.mixed = [seed, np.random.default_rng(seed)]
            self.streams = {"noise": np.random.default_rng(seed), "draws": seed}

    saved, own = Own(1), Own(2)
    Checkpoint([], {}, saved.state()).write(tmp_path, "latest")
    own.restore(Checkpoint.read(tmp_path, "latest", with_state=True).state)
    for name in ("visits", "lists", "pair", "scale"):
        assert repr(getattr(own, name)) == repr(getattr(saved, name))
    assert (own.mixed[0], own.streams["draws"]) == (1, 1)
    assert own.mixed[1].random() == own.streams["noise"].random() == saved.mixed[1].random()


DEEP = json.loads("[" * 70 + "]" * 70)


@pytest.mark.parametrize("value", [{1, 2}, np.array([None]), DEEP], ids=["set", "objects", "deep"])
def test_what_could_not_be_read_is_not_written(tmp_path, value):
    with pytest.raises(InputError, match="A checkpoint cannot hold"):
        Checkpoint([], {}, {"value": value}).write(tmp_path, "latest")
    assert not files(tmp_path)


def npy(value):
    value = np.frombuffer(value.encode(), np.uint8) if isinstance(value, str) else value
    np.save(file := io.BytesIO(), value)
    return file.getvalue()


def block(name="0" * 32, dtype="<f8", shape=(1,)):
    return npy(json.dumps({"own": {"__block__": [name, dtype, shape]}}))


FORGED = {
    "nested": ("state", npy(json.dumps({"own": DEEP}))),
    "nested past the parser": ("state", npy("[" * 100_000)),
    "one array many times": ("state", npy(json.dumps({"own": [{"__array__": "arrays/0"}] * 2}))),
    "no dict": ("state", npy("7")),
    "a block outside": ("state", block("../../config.json")),
    "a block of objects": ("state", block(dtype="O")),
    "a block without end": ("state", block(shape=[10**15])),
    "pickle": ("weights/0", npy(np.array([print]))),
    "text": ("weights/0", npy(np.array(["a"]))),
    "nan": ("weights/0", npy(np.array([np.nan]))),
    "a vast shape": (
        "weights/0",
        npy(np.ones(3)).replace(b"(3,), }" + b" " * 15, b"(%d,), }" % 10**15),
    ),
    "no array": ("weights/0", b"hello"),
    "endless weights": ("header", npy('{"format_version": 1, "weights": 1000000000000}')),
    "compressed": (None, None),
}


@pytest.mark.parametrize("kind", FORGED)
def test_a_forged_one_is_damaged(tmp_path, kind):
    save(tmp_path, 2, keep=1)
    path, (key, data) = tmp_path / "checkpoints/latest.npz", FORGED[kind]
    (path.parent / "blocks" / ("0" * 32)).symlink_to("/dev/zero")
    with zipfile.ZipFile(path) as file:
        entries = {name: file.read(name) for name in file.namelist()}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_STORED if key else zipfile.ZIP_DEFLATED) as file:
        for name, whole in entries.items():
            file.writestr(name, data if name == f"{key}.npy" else whole)
    with pytest.raises(InputError, match="is damaged"):
        read(tmp_path)


def test_a_flipped_shape_is_caught_by_the_checksum(tmp_path):
    Checkpoint([np.ones(90_000)], {}).write(tmp_path, "latest")
    path = tmp_path / "checkpoints/latest.npz"
    path.write_bytes(path.read_bytes().replace(b"(90000,)", b"(10000,)"))
    with pytest.raises(InputError, match="Bad CRC"):
        Checkpoint.read(tmp_path, "latest")


@pytest.mark.parametrize("keep", [1, 3])
def test_a_reader_finds_the_latest_between_the_renames(tmp_path, monkeypatch, keep):
    save(tmp_path, 2, keep)
    replace, found = Path.replace, []

    def look_first(path, target):
        found.append((tmp_path / "checkpoints/latest.npz").exists() and read(tmp_path))
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", look_first)
    save(tmp_path, 3, keep)
    assert (found, read(tmp_path)) == ([2, 2], 3)


def test_it_rotates_without_links_and_leaves_other_files_alone(tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(os, "link", refuse)
    save(tmp_path, 2)
    (notes := tmp_path / "checkpoints/blocks/notes.txt").touch()
    save(tmp_path, 3)
    (tmp_path / "checkpoints/latest.npz").unlink()
    assert (read(tmp_path), notes.exists()) == (2, True)
