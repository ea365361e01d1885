"""What a trace says that the agent thought."""

from contextlib import closing

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import coach
from coach.console.console import Console
from coach.env_spec import FORBIDDEN, input_key
from coach.parameters.validation import validate
from coach.training.builder import Builder
from coach.visualization import agent_scene, film
from coach.visualization.readout import Readout
from coach.visualization.trace import read_trace
from coach.workers.seeds import SeedStream
from tests.combinations import ACTIONS, AGENTS, CONTINUOUS, DISCRETE, OFFLINE
from tests.toys import Spaces, small_preset


def untrained(name, actions, **fields):
    """An agent, and an evaluator whose episodes have seven steps."""
    if name == "DFP":
        fields |= {"agent__use_accumulated_reward_as_measurement": True, "agent__goal_vector": [1]}
    if name in ("BC", *OFFLINE):
        fields |= {"agent__load_memory_from_file_path": "unread"}
    if name in ("PQN", "CrossQ"):  # they normalise their hidden layers
        fields |= {"agent__middleware_layers": [4]}
    numbers = spaces.Box(-1, 1, (2,))
    preset = small_preset(lambda: Spaces(numbers, actions), getattr(coach, name), **fields)
    builder = Builder(validate(preset), Console())
    evaluator = builder.evaluator()
    return builder, builder.agent(evaluator.open(SeedStream()).env_spec, envs=1), evaluator


def read(name, actions, decision, names=(), **fields):
    _, agent, evaluator = untrained(name, actions, **fields)
    evaluator.close()
    rows = {key: np.float32([row]) for key, row in decision.items()}
    return Readout(agent, actions, names).read(agent.env_spec.blank_observations(1) | rows)


@pytest.mark.slow
@pytest.mark.parametrize("name", AGENTS)
def test_every_agent_can_be_traced(name, tmp_path, monkeypatch):
    monkeypatch.setattr(agent_scene, "_STEPS_READ_AT_ONCE", 3)
    kind = "multi" if name in DISCRETE else "box" if name in CONTINUOUS + OFFLINE else "mixed"
    builder, agent, evaluator = untrained(name, ACTIONS[kind])
    watcher = film.Film(builder.scene(agent), print, steps=100, render=False)
    with closing(evaluator):
        evaluator.evaluate(agent, 1, [watcher])  # a take that the next one replaces
        returns = evaluator.evaluate(agent, 0, [watcher]).returns
    watcher.write_trace(tmp_path / "a.trace")
    trace = read_trace(tmp_path / "a.trace")

    assert sum(trace["rewards"]) == pytest.approx(returns[0], abs=1e-4)
    if name in ("PolicyGradient", "BC"):
        assert trace["values"] is None
    else:
        assert np.isfinite(trace["values"]).tolist() == [True] * 7
    parts = len(trace["choices"]), len(trace["controls"])
    assert parts == {"multi": (3, 0), "box": (0, 2), "mixed": (1, 1)}[kind]
    for choice in trace["choices"]:
        assert np.shape(choice["scores"]) == (7, len(choice["options"]))
        if name in DISCRETE:
            assert np.max(choice["scores"], axis=1).tolist() == trace["values"]
        else:
            assert np.sum(choice["scores"], axis=1) == pytest.approx(1, abs=1e-4)
    for control in trace["controls"]:
        low, high = control["bounds"]
        assert [low <= value <= high for value in control["taken"]] == [True] * 7


def test_a_policy_becomes_probabilities_and_values_in_the_environments_units():
    actions = spaces.Dict(gear=spaces.Discrete(3, start=-1), wheel=spaces.Box(10, 30, ()))
    decision = {
        "policy": [0, FORBIDDEN, np.log(3), 0.5, 0.75],
        "value": 2,
        "action": [2, 0.25],
        input_key("observation"): [1, 2, 3, 4],
    }
    fields = {"env__reward_scaling": 100, "env__observation_stack_size": 2}
    thoughts = read("PPO", actions, decision, agent__standardize_rewards=False, **fields)
    (gear,), (wheel,) = thoughts.choices, thoughts.controls
    assert (thoughts.values.tolist(), thoughts.rescaled) == ([200], False)
    assert (gear.name, gear.options, gear.taken.tolist()) == ("gear", ["-1", "0", "1"], [2])
    np.testing.assert_allclose(gear.scores, [[0.25, np.nan, 0.75]], rtol=1e-6)
    assert (wheel.name, wheel.bounds, wheel.taken.tolist()) == ("wheel", (10, 30), [22.5])
    assert wheel.spread.tolist() == [[17.5, 30]]  # 25 ± 7.5, as far as the bound allows
    assert thoughts.inputs == {"observation[0]": [3], "observation[1]": [4]}


def test_an_option_is_worth_the_best_whole_action_that_has_it():
    decision = {"q": [1, 5, 2, FORBIDDEN, FORBIDDEN, FORBIDDEN], "action": [0, 1]}
    thoughts = read("DQN", spaces.MultiDiscrete([2, 3]), decision, env__reward_clipping_max=1)
    np.testing.assert_array_equal(thoughts.choices[0].scores, [[5, np.nan]])
    np.testing.assert_array_equal(thoughts.choices[1].scores, [[1, 5, 2]])
    assert (thoughts.values.tolist(), thoughts.rescaled) == ([5], True)


def test_options_have_the_environments_names_and_a_squashed_spread_is_squashed():
    named = read("DQN", spaces.Discrete(2), {"q": [0, 1], "action": [1]}, ["NOOP", "FIRE"])
    assert named.choices[0].options == ["NOOP", "FIRE"]
    squashed = read("SAC", spaces.Box(-2, 2, (1,)), {"policy": [0, 1], "action": [0]})
    np.testing.assert_allclose(squashed.controls[0].spread, 2 * np.tanh([[-1, 1]]), rtol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize(("milliseconds", "ending"), [(300, "time limit"), (100_000, "crash")])
def test_a_drive_has_named_controls_and_says_how_it_ended(milliseconds, ending, tmp_path):
    class Swerve(gymnasium.ActionWrapper):
        def action(self, action):
            return np.float32([1, 0.3])

    def town():
        size = {"server_height": 8, "server_width": 8}
        return Swerve(gymnasium.make("coach/Town-v0", episode_max_time=milliseconds, **size))

    preset = small_preset(town, coach.A2C, evaluation_episodes=1, agent__embedder_layers=[])
    builder = Builder(validate(preset), Console())
    with closing(builder.evaluator()) as evaluator:
        agent = builder.agent(evaluator.open(SeedStream()).env_spec, envs=1)
        watcher = film.Film(builder.scene(agent), lambda *_: None, steps=1000, render=False)
        evaluator.evaluate(agent, 0, [watcher])
    watcher.write_trace(tmp_path / "a.trace")
    trace = read_trace(tmp_path / "a.trace")
    assert [control["name"] for control in trace["controls"]] == ["throttle", "steer"]
    assert (trace["ended"], trace["ending"]) == (True, ending)
