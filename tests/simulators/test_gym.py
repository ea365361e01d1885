import re
import subprocess
import sys
import warnings

import gymnasium
import pytest
from gymnasium.utils.env_checker import check_env

from coach.errors import InputError
from coach.parameters import Atari, GymVectorObservation

OWN_ENV = """
import gymnasium

class Corridor(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, length, doors=None):
        if length < 1:
            raise ValueError("too short")
        self.length, self.doors = length, doors

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, 1.0, False, False, {}

gymnasium.register("Corridor{tag}-v0", Corridor, kwargs={"length": 7})
"""


@pytest.fixture
def own_file(tmp_path, monkeypatch):
    name = re.sub(r"\W", "", tmp_path.name)
    file = tmp_path / f"{name}.py"
    file.write_text(OWN_ENV.replace("{tag}", name))
    monkeypatch.syspath_prepend(tmp_path)
    yield file
    gymnasium.registry.pop(f"Corridor{name}-v0", None)


def run_python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)


@pytest.mark.filterwarnings("ignore:.*(infinity|symmetric and normalized|builtin type)")
@pytest.mark.parametrize(
    ("level", "library"),
    [
        ("CartPole-v1", "gymnasium"),
        ("InvertedPendulum-v5", "mujoco"),
        ("Hopper-v5", "mujoco"),
        ("LunarLander-v3", "Box2D"),
        ("BipedalWalker-v3", "Box2D"),
    ],
)
def test_an_id_plays_as_in_gymnasium_and_repeats_from_a_seed(make, play, level, library):
    pytest.importorskip(library)
    env = make(GymVectorObservation, level)
    check_env(env.unwrapped, skip_render_check=True)
    play(env, seed=2, steps=30)
    assert play(env, seed=1, steps=100) == play(gymnasium.make(level), seed=1, steps=100)


def test_an_id_without_a_version_means_the_latest(make):
    assert make(GymVectorObservation, "CartPole").spec.id == "CartPole-v1"


def test_an_old_id_raises_no_warning(make):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert make(GymVectorObservation, "CartPole-v0").spec.max_episode_steps == 200
    assert not caught


@pytest.mark.parametrize("form", ["{file}:Corridor", "{module}:Corridor"])
def test_a_class_gets_its_arguments_and_a_time_limit(make, play, own_file, form):
    level = form.format(file=own_file, module=own_file.stem)
    env = make(GymVectorObservation, level, arguments={"length": 3, "max_episode_steps": 5})
    assert env.unwrapped.length == 3
    assert len(play(env, seed=0, steps=99)) == 1 + 5


@pytest.mark.parametrize("form", ["{module}:Corridor{module}-v0", "{file}:Corridor{module}"])
def test_an_import_may_register_the_id(make, own_file, form):
    level = form.format(file=own_file, module=own_file.stem)
    assert make(GymVectorObservation, level).unwrapped.length == 7


def test_a_callable_gets_its_arguments(make):
    env = make(
        GymVectorObservation, lambda g: gymnasium.make("Pendulum-v1", g=g), arguments={"g": 2.0}
    )
    assert env.unwrapped.g == 2.0


def test_environments_share_no_argument(simulator, own_file):
    built = simulator(
        GymVectorObservation, f"{own_file}:Corridor", arguments={"length": 1, "doors": []}
    )
    built.make(0).doors.append("open")
    assert built.make(1).doors == []


@pytest.mark.parametrize(
    ("level", "arguments", "message"),
    [
        ("CartPol-v1", {}, "Did you mean 'CartPole-v1'"),
        ("cartpole-v1", {}, "Did you mean 'CartPole-v1'"),
        ("CartPole-v9", {}, "does not exist. Use CartPole-v1"),
        ("brekout", {}, "Did you mean 'breakout'"),
        ("ALE/Pong-v4", {}, "Did you mean 'ALE/Pong-v5'"),
        ("basic", {}, "Set env.level"),
        ("", {}, "Set env.level"),
        ("no_such_module:Thing-v0", {}, "Cannot import 'no_such_module'"),
        ("os:sep", {}, "must name a gymnasium.Env class"),
        ("os:getcwd", {}, "needs one gymnasium.Env"),
        ("GymV26Environment-v0", {}, "shimmy"),
        ("Pendulum-v1", {"gg": 2}, "Did you mean 'g'"),
        ("FrozenLake-v1", {"map_name": "3x3"}, "env.arguments = {'map_name': '3x3'}"),
        ("{file}", {}, "Name the environment's class"),
        ("{file}:Coridor", {}, "Did you mean 'Corridor'"),
        ("{file}:Corridor", {}, "needs 'length'"),
        ("{file}:Corridor", {"length": 0}, "too short"),
    ],
)
def test_a_mistake_is_explained(make, own_file, level, arguments, message):
    with pytest.raises(InputError, match=re.escape(message)):
        make(GymVectorObservation, level.format(file=own_file), arguments=arguments)


def test_a_callable_that_skips_atari_frames_is_not_skipped_again(make):
    with pytest.raises(InputError, match="skip them again"):
        make(Atari, lambda: gymnasium.make("ale_py:ALE/Pong-v5"))


def test_a_missing_extra_is_named_with_its_command():
    output = run_python("""
import sys
sys.modules.update(mujoco=None, Box2D=None, envpool=None)  # as if they were not installed
from coach.errors import InputError
from coach.parameters import GymVectorObservation as Gym, Procgen
from coach.registry import SIMULATORS

for kind, level in [(Gym, "Ant-v5"), (Gym, "LunarLander-v3"), (Procgen, "maze")]:
    parameters = kind()
    parameters.level = level
    try:
        SIMULATORS.load(parameters.type)(parameters)
    except InputError as error:
        print(error)
""").stdout
    for command in ('"gymnasium[mujoco]"', '"gymnasium[box2d]"', "envpool", '".[procgen]"'):
        assert f"pip install {command}" in output


@pytest.mark.slow
def test_only_the_simulator_in_use_is_imported_and_it_is_silent():
    done = run_python("""
import sys
from coach.environments.gym import GymSimulator
from coach.parameters import GymVectorObservation

parameters = GymVectorObservation()
parameters.level = "CartPole-v0"
GymSimulator(parameters).make(0).reset()
assert not {"ale_py", "vizdoom", "envpool", "mujoco", "Box2D", "tensorflow"} & set(sys.modules)
parameters.level = "pong"
GymSimulator(parameters).make(0).reset()
""")
    assert done.stdout + done.stderr == ""
