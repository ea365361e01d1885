"""Each example learns, and those that add networks resume exactly and export."""

import json
from pathlib import Path

import gymnasium
import numpy as np
import pytest

import coach
from coach.catalog import find_preset
from coach.export import export_policy
from tests.training.resuming import unbroken_and_resumed

EXAMPLES = Path(__file__).parents[1] / "examples"
pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("in_tmp")]


def trained(cli, name):
    result = cli("-p", EXAMPLES / f"{name}.py", "--seed", 0, "--json")
    assert "Warning" not in result.stderr
    return json.loads(result.stdout)


def mean_return(policy, env, episodes):
    total = 0.0
    for seed in range(episodes):
        observation, _ = env.reset(seed=seed)
        policy.reset()
        is_done = False
        while not is_done:
            observation, reward, terminated, truncated, _ = env.step(policy.act(observation))
            total, is_done = total + reward, terminated or truncated
    return total / episodes


@pytest.mark.parametrize(
    ("name", "least"),
    # Chance earns about -20 as a courier, 22 on CartPole, and -1,200 on Pendulum.
    [
        ("custom_environment", -5),
        ("custom_embedder", 100),
        ("new_algorithm", 100),
        ("sac_with_value_network", -400),
    ],
)
def test_an_example_learns_and_its_loaded_policy_is_as_good(cli, name, least):
    summary = trained(cli, name)
    assert summary["evaluation_return"] > least
    level = find_preset(f"{EXAMPLES / name}.py").env.level
    env = gymnasium.make(level) if isinstance(level, str) else level()
    assert mean_return(coach.load_policy(summary["path"]), env, episodes=5) > least


def test_constrained_ppo_takes_the_low_risks_and_keeps_to_its_limit(cli):
    path = trained(cli, "constrained_ppo")["path"]
    policy, risks = coach.load_policy(path), np.linspace(0, 1, 101, dtype=np.float32)
    overtakes = np.array([policy.act([risk]) for risk in risks])
    # Without the limit it would always overtake, at a mean cost of 0.5.
    assert np.mean(overtakes * risks) == pytest.approx(0.125, abs=0.06)
    assert overtakes[:30].all() and not overtakes[70:].any()
    assert coach.load_history(path, "signals")["multiplier/value"].iloc[-1] > 1.3


@pytest.mark.parametrize(
    ("name", "steps", "stop"), [("constrained_ppo", 960, 496), ("sac_with_value_network", 480, 440)]
)
def test_an_example_with_further_networks_resumes_exactly_and_exports(name, steps, stop):
    preset = find_preset(f"{EXAMPLES / name}.py")
    preset.seed, preset.evaluation_episodes, preset.visualization.dump_gifs = 0, 1, False
    whole, resumed = unbroken_and_resumed(preset, steps, stop)
    assert resumed == whole
    run = max(Path("experiments").glob("*/*"))
    assert export_policy(run, "policy.onnx").agreement.score_difference < 1e-4
    assert len((EXAMPLES / f"{name}.py").read_text().splitlines()) < 100
