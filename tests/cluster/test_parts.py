"""What a cluster needs that works without one. Nothing here imports Ray."""

import importlib.util
import os
import pickle
import shutil
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st

from coach import InputError, presets
from coach.parameters.imports import import_file
from coach.parameters.validation import validate
from coach.workers.cluster import CodeBundle, bundle, worker_needs
from coach.workers.cluster.needs import room_for
from coach.workers.cluster.rows import RowCodec
from coach.workers.cluster.staging import StagingDir
from coach.workers.env_groups import find_simulator
from coach.workers.seeds import SeedStream
from coach.workers.shared_buffers import SharedBuffers
from coach.workers.worker import Worker, WorkerConfig
from tests.toys import Lottery, small_preset


class Noise(gymnasium.Env):
    action_space = spaces.Discrete(3)
    observation_space = spaces.Dict(
        picture=spaces.Box(0, 255, (4, 5, 3), np.uint8), speed=spaces.Box(-1, 1, (2,))
    )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(seed)
        return self.observation_space.sample(), {"action_mask": [1, 1, 1]}

    def step(self, action):
        terminated, cut, allowed = self.np_random.random(3) < (0.15, 0.15, 0.5)
        info = {"action_mask": [1, 1, int(allowed)]}
        return self.observation_space.sample(), float(action), terminated, cut, info


def two_sides(stack):
    """A worker with rows 2 to 4 and its end of the wire, and the learner's buffers and end."""
    preset = validate(small_preset(Noise, env__observation_stack_size=stack))
    worker, rows = Worker(), slice(2, 5)
    env_spec = worker.start(
        WorkerConfig(preset.env, "area", 0, range(2, 5)), SeedStream(), [0] * 3
    ).env_spec
    there, here = SharedBuffers(env_spec, 5), SharedBuffers(env_spec, 6)
    worker.attach(there)
    far, near = RowCodec(env_spec, there, rows), RowCodec(env_spec, here, rows)
    near.unpack_observations(far.pack_observations())
    return worker, there, far, here, near


@settings(max_examples=25)
@given(st.integers(1, 4), st.lists(st.sets(st.integers(2, 4), min_size=1), min_size=5, max_size=30))
def test_the_learners_rows_follow_the_workers(stack, turns):
    worker, there, far, here, near = two_sides(stack)
    for number, acting in enumerate(turns):
        here.acting[:] = [env in acting for env in range(6)]
        here.actions[:] = number % 2
        far.unpack_actions(near.pack_actions())
        worker.step()
        near.unpack_step(far.pack_step())
        assert (here.rewards[list(acting)] == number % 2).all()
        for name, theirs in vars(there).items():
            ours = getattr(here, name)
            pairs = [(ours[k], theirs[k]) for k in ours] if type(ours) is dict else [(ours, theirs)]
            for near_array, far_array in pairs:
                np.testing.assert_array_equal(near_array[2:5], far_array[2:5], name)
    assert not any(array[[0, 1, 5]].any() for array in here.observations.values())


def test_a_step_sends_only_the_newest_frame():
    _, there, far, _, _ = two_sides(stack=4)
    frame, reward_and_flags = 4 * 5 * 3 + 2 * 4 + 3, 8 + 2
    there.acting[:] = there.done[3] = True
    assert len(far.pack_step()) == (3 + 1) * frame + 3 * reward_and_flags


@pytest.mark.parametrize(
    ("needs", "nodes", "room"),
    [
        ({"CPU": 2}, [{"CPU": 3}, {"CPU": 3}], 2),
        ({"CPU": 1, "GPU": 1}, [{"CPU": 8}, {"CPU": 1, "GPU": 4}], 1),
        ({"GPU": 0.4}, [{"GPU": 2}], 4),
        ({"CPU": 0.1}, [{"CPU": 1}], 10),
        ({}, [{}], float("inf")),
    ],
)
def test_room(needs, nodes, room):
    assert room_for(needs, nodes) == room


def test_the_simulator_says_what_it_needs_and_the_preset_overrides(monkeypatch):
    pytest.importorskip("carla")
    preset = presets.Carla_A3C()
    preset.env.envs_per_worker = 2

    def needs():
        return worker_needs(preset, find_simulator(preset.env))

    assert needs() == {"CPU": 1}
    monkeypatch.setenv("CARLA_ROOT", str(Path(__file__).parents[1] / "carla"))
    assert needs() == {"CPU": 1, "GPU": 2}
    preset.cluster_resources = {"GPU": 0.5, "CPU": 0, "licence": 1}
    assert needs() == {"GPU": 0.5, "licence": 1}
    preset.cluster_resources, preset.env.servers = {}, ["10.77.0.9:2000"]
    assert needs() == {"CPU": 1}


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("cluster=' '", "cluster is empty"),
        ("cluster_resources={'gpu': 1}", "which Ray calls 'GPU'"),
        ("cluster_resources={'GPU': 1.5}", "or a whole number"),
        ("cluster_resources={'GPU': -1}", "cluster_resources"),
        ("cluster='auto'; cluster_files=['nothing.txt']", "'nothing.txt', which does not exist"),
        ("cluster='auto'", "needs the 'ray' extra"),
    ],
)
def test_refusals(cli, monkeypatch, overrides, message):
    monkeypatch.setitem(sys.modules, "ray", None)
    assert importlib.util.find_spec("ray") is None
    result = cli("-p", "CartPole_A3C", "-cp", overrides)
    assert result.returncode == 2
    assert message in result.stderr


@pytest.mark.slow
def test_a_field_for_clusters_warns_without_one(cli):
    overrides = "cluster_files=['.']; evaluation_episodes=0"
    result = cli("-p", "CartPole_A3C", "--steps", 0, "-cp", overrides)
    assert result.stderr == "Warning: cluster_files has no effect without --cluster.\n"


def write(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(f"# {name}\n")


def bundle_of(preset, warn=pytest.fail):
    return CodeBundle.of(preset, find_simulator(small_preset(Lottery).env), warn)


def test_what_travels(in_tmp):
    travels = {"code/env.py", "code/helper.py", "a.txt", "b:c.txt", "data/deep/c.bin"}
    write(*travels, "code/notes.txt", "code/old/x.py", "unnamed/d.txt", "data/.git/HEAD")
    import_file("code/env.py")
    arguments = {"a": ["a.txt", {"b": in_tmp / "b:c.txt"}], "c": "unnamed", "d": "\0" + "x" * 9999}
    files = bundle_of(small_preset(Lottery, env__arguments=arguments, cluster_files=["data"])).files
    assert {str(p.relative_to(in_tmp)) for p in files if p.is_relative_to(in_tmp)} == travels
    assert not any("coach/workers" in str(path) or "site-packages" in str(path) for path in files)


def test_a_huge_file_stays_behind_and_is_named(in_tmp):
    with Path("huge").open("wb") as file:
        file.truncate(bundle.MAX_BYTES + 1)
    warnings = []
    packed = bundle_of(small_preset(Lottery, env__arguments={"a": "huge"}), warnings.append)
    assert not packed.holds(in_tmp / "huge")
    assert [f"{in_tmp}/huge, which is too much" in text for text in warnings] == [True]
    with pytest.raises(InputError, match="too much to send"):
        bundle_of(small_preset(Lottery, cluster_files=["huge"]))


@pytest.fixture
def staging(in_tmp, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setenv("CARLA_ROOT", "/the/nodes/own")
    staging = StagingDir()
    yield staging
    staging._janitor.dismiss()
    shutil.rmtree(staging.root)


def test_paths_lead_to_the_copies(in_tmp, monkeypatch, staging):
    write("up.txt", "work/env.py", "work/data/a.txt")
    monkeypatch.chdir("work")
    monkeypatch.setenv("HOME", str(in_tmp))
    names = ["../up.txt", "~/up.txt", in_tmp / "up.txt", f"{in_tmp}/work/data/a.txt"]
    packed = bundle_of(small_preset(Lottery, env__arguments={"a": names}, cluster_files=["."]))
    others = [f"{in_tmp}/work/env.py:Env", str(in_tmp), "/"]
    message = pickle.dumps(staging.relocate(packed.pack((names, others))))
    staging.unpack(packed)
    for name in ("up.txt", "work/data/a.txt"):
        (in_tmp / name).unlink()

    names, moved = pickle.loads(message)
    assert [Path(name).read_text()[-7:-1] for name in names] == ["up.txt"] * 3 + ["/a.txt"]
    assert isinstance(names[2], Path)
    assert moved == [staging.root + others[0], *others[1:]]


@pytest.mark.parametrize(("drivers", "nodes"), [(None, None), ("/the/drivers", "/the/nodes/own")])
def test_the_driver_chooses_between_carla_and_the_town(staging, drivers, nodes):
    staging.unpack(CodeBundle(variables={"CARLA_ROOT": drivers}))
    assert os.environ.get("CARLA_ROOT") == nodes


def test_another_version_of_coach_is_refused(staging):
    with pytest.raises(InputError, match=r"and the driver 0\.0\.1"):
        staging.unpack(CodeBundle(version="0.0.1"))
