"""`coach -lvl LEVEL`, with no preset."""

import json
import runpy
import shlex
import sys
from pathlib import Path

import pytest

import coach
from coach.cli.flags import parse
from coach.cli.preset_flags import keeping_command
from coach.cli.tools import compare, sweep
from coach.jobs.training_job import RunWatcher
from coach.studies.ranges import parse_ranges, with_values
from coach.studies.sweep_plan import SweepPlan

SOURCE = """
import gymnasium
import numpy as np

print("loading")


class Meter(gymnasium.Env):
    '''Pays `pay` for telling whether a reading is above 4,000. Chance earns 5 times that.'''

    observation_space = gymnasium.spaces.Box(0, 9000, (1,))
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, pay=1e-6, steps=10, size=1):
        self.pay, self.steps = pay, steps
        self.observation_space = gymnasium.spaces.Box(0, 9000, (size,))

    def draw(self):
        self.is_high = int(self.np_random.integers(2))
        return np.full(self.observation_space.shape, 3900 + 200 * self.is_high, np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return self.draw(), {}

    def step(self, action):
        reward = self.pay * (action == self.is_high)
        self.time += 1
        return self.draw(), reward, self.time == self.steps, False, {}

    def autopilot(self):
        return self.is_high
"""
LEVEL = ("-lvl", "meter.py:Meter")


@pytest.fixture(autouse=True)
def _meter(in_tmp):
    Path("meter.py").write_text(SOURCE)


def parameters(cli, *flags):
    result = cli(*flags, "--print_parameters", "--json")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


@pytest.mark.slow
def test_it_learns_from_large_inputs_and_tiny_rewards_evaluates_held_out_and_resumes(cli):
    changes = (
        "env.evaluation_arguments.steps=20; "
        "env.wrappers=[('gymnasium.wrappers:TimeLimit', {'max_episode_steps': 15})]"
    )
    result = cli(*LEVEL, "--steps", 1536, "--seed", 0, "-ep", "run", "-cp", changes)
    assert (result.returncode, "Warning" in result.stderr) == (0, False), result.stderr
    assert "Chosen for this environment: ClippedPPO" in result.stdout
    assert "--print_preset > preset.py" in result.stdout
    assert set(coach.load_history("run")["length"]) == {10}
    # An evaluation's episodes have 20 steps, which the wrapper cuts to 15.
    summary = json.loads(Path("run/summary.json").read_text())
    assert summary["evaluation_return"] == pytest.approx(15e-6)

    resumed = cli("--resume", "run", "--seconds", summary["seconds"] + 0.01, "--json")
    assert json.loads(resumed.stdout)["evaluation_return"] == pytest.approx(15e-6)
    assert "the rate stays at learning_rate" in resumed.stderr
    shadowed = cli("--evaluate", "-crd", "run", "-cp", "env.arguments.steps=3")
    assert "env.evaluation_arguments.steps replaces it" in shadowed.stderr
    policy, env = coach.load_policy("run"), coach.make_env("run", evaluation=True)
    assert policy.act(env.reset(seed=1)[0]) == env.unwrapped.is_high
    assert (env.unwrapped.steps, coach.make_env("run").unwrapped.steps) == (20, 10)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("size=2", "changes the observations: training has Box(0.0, 9000.0, (1,)"),
        ("stps=2", "With env.evaluation_arguments: env.arguments has 'stps'"),
    ],
)
def test_bad_evaluation_arguments_are_refused_before_training(cli, change, message):
    result = cli(*LEVEL, "-cp", f"env.evaluation_arguments.{change}")
    assert (result.returncode, message in result.stderr) == (2, True), result.stderr
    assert not Path("experiments").exists()


@pytest.mark.parametrize("agent", [(), ("-at", "rainbow")])
def test_the_printed_preset_is_the_one_that_would_train(cli, agent):
    flags = (*LEVEL, *agent, "-cp", "env.arguments.pay=1e7; agent.discount=0.9")
    Path("kept.py").write_text(cli(*flags, "--print_preset").stdout)
    kept = parameters(cli, "-p", "kept.py")
    assert kept == parameters(cli, *flags)
    assert (kept["env"]["reward_scaling"], kept["agent"]["discount"]) == (1e7, 0.9)


def test_the_description_of_the_network_includes_an_lstm(cli):
    printed = cli(*LEVEL, "-cp", "agent.middleware_type=MiddlewareTypes.LSTM", "--print_preset")
    assert "[64, 64], then an LSTM of 256;" in " ".join(printed.stdout.split())


def test_flags_overrule_the_choices_and_shape_the_rest(cli):
    assert parameters(cli, *LEVEL, "-n", 4)["env"]["envs_per_worker"] == 2
    changed = parameters(cli, *LEVEL, "-cp", "env.envs_per_worker=5", "--seconds", 9)
    assert changed["agent"]["num_consecutive_playing_steps"] % 5 == 0
    assert (changed["num_env_steps"], changed["final_learning_rate"]) == (None, None)


def test_all_three_classes_still_make_a_plain_preset(cli):
    parts = ("-at", "ClippedPPO", "-et", "GymVectorObservation", "-ept", "CategoricalExploration")
    assert not parameters(cli, *LEVEL, *parts)["env"]["normalize_observation"]


@pytest.mark.slow
def test_a_run_of_a_scripts_class_opens_in_that_script_and_elsewhere_with_a_level(cli, monkeypatch):
    meter = runpy.run_path("meter.py", run_name="__main__")["Meter"]
    with monkeypatch.context() as script:
        script.setattr(sys.modules["__main__"], "Meter", meter, raising=False)
        run = coach.train(coach.preset_for(meter), steps=8, experiment_path="run")
        assert type(coach.make_env(run.path).unwrapped) is meter
        scores = coach.evaluate(run)
    with pytest.raises(coach.InputError, match=r"env\.level cannot be rebuilt.*-lvl"):
        coach.evaluate(run)
    assert coach.evaluate(run, level="meter.py:Meter") == scores
    resumed = cli("--resume", "run", *LEVEL, "--steps", 16, "--json")
    assert json.loads(resumed.stdout)["env_steps"] == 16, resumed.stderr


def test_an_environment_in_place_of_a_preset_is_told_apart():
    meter = runpy.run_path("meter.py")["Meter"]
    for level in ("CartPole-v1", "meter.py:Meter", meter, meter()):
        with pytest.raises(coach.InputError, match=r"but an environment.*coach\.preset_for"):
            coach.train(level)


@pytest.mark.parametrize(("value", "quote"), [("'test'", '"'), ("'$HOME'", "'"), ('"test"', "'")])
def test_the_command_that_keeps_the_choices_is_quoted_as_it_would_be_typed(value, quote):
    words = [*LEVEL, "-cp", f"env.arguments.split={value}"]
    command = keeping_command(parse(words))
    assert shlex.split(command)[1:5] == words
    assert f"-cp {quote}env" in command


def test_record_takes_a_level(cli):
    result = cli("record", *LEVEL, "--episodes", 1, "--seed", 0, "--json")
    assert json.loads(result.stdout)["returns"] == [pytest.approx(1e-5)]


def test_compare_takes_agents_or_nothing_for_its_sides():
    flags = parse(["compare", "DQN", *LEVEL, "-at", "A2C", "-cpb", "env.arguments.pay=1e7"])
    a, b = (compare._read_side(side, flags, RunWatcher()) for side in "ab")
    assert (type(a.agent), a.env.reward_scaling) == (coach.DQN, 1e-6)
    assert (type(b.agent), b.env.reward_scaling) == (coach.A2C, 1e7)


def test_a_sweep_keeps_its_level_and_agent_and_searches_one_argument(in_tmp):
    search = "env.arguments.steps=uniform(2, 9); env.arguments.pay=log(1, 10)"
    flags = ["sweep", *LEVEL, "-at", "DQN", "-cp", "env.arguments.pay=1.0", "--search", search]
    sweep._new_plan(parse(flags)).write(in_tmp)
    preset = sweep._load_preset(SweepPlan.read(in_tmp))
    assert type(preset.agent) is coach.DQN
    ranges = parse_ranges([search], preset)
    assert [each.is_integer for each in ranges.values()] == [True, False]
    assert with_values(preset, {"env.arguments.steps": "3"}).env.arguments == {"pay": 1, "steps": 3}
