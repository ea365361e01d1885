"""Whole runs with hindsight replay and with the bonus for novelty."""

import numpy as np
import pytest

import coach
from coach import MiddlewareTypes
from coach.agents import agent as agent_module
from coach.demonstrations import record
from coach.export import export_policy
from coach.parameters.validation import validate
from tests import part_combinations
from tests.combinations import PASS, Combination
from tests.memories.goal_toys import Line
from tests.toys import Counter, small_preset
from tests.training.resuming import outcome, resume

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("in_tmp")]


@pytest.mark.parametrize(
    ("part", "combination"),
    [
        ("hindsight", Combination("DQN", "discrete", "multi", lstm=False, mask=True)),
        ("RND", Combination("A2C", "image", "mixed", lstm=False, mask=True)),
    ],
    ids=str,
)
def test_a_combination_learns(part, combination, tmp_path):
    assert part_combinations.reward_per_step(part, combination, tmp_path) >= PASS


def from_replay(level, **fields):
    soon = {"num_heatup_steps": 12, "batch_size": 8, "agent__num_consecutive_playing_steps": 4}
    return small_preset(level, coach.DQN, evaluation_episodes=0, **soon | fields)


def stateless_line():
    """Its observations do not depend on earlier episodes, as a resumed run needs."""
    env = Line(tolerance=1, tells_ends=False, has_cost=True, length=9)
    env.show = lambda index: Line.show(env, 0)
    return env


def test_hindsight_and_the_bonus_resume_exactly_on_workers(capfd):
    preset = from_replay(
        stateless_line,
        schedule_steps=160,
        env__envs_per_worker=4,
        env__normalize_observation=True,
        env__observation_stack_size=2,
        agent__hindsight_goals=4,
        agent__info_keys=["cost"],
        agent__n_step=2,
        agent__prioritized_replay=True,
        agent__num_transitions_in_experience_replay=60,
        agent__rnd_weight=0.1,
        agent__final_rnd_weight=0,
        agent__rnd_layers=[4],
    )
    whole, first_part = coach.train(preset, 160), coach.train(preset, 84)
    preset.env.envs_per_worker = 2
    resumed = resume(first_part.path, preset, num_env_steps=160, num_threads=2)
    assert outcome(resumed) == outcome(whole)
    assert whole.summary["updates"] > 30
    assert "Warning" not in "".join(capfd.readouterr())


def test_the_bonus_reaches_the_agent_but_not_the_return_and_a_policy_does_without_it(monkeypatch):
    rewards = []

    class Watching(coach.agents.A2CAgent):
        def learn_from(self, experience):
            rewards.extend(experience.steps["reward"])
            return super().learn_from(experience)

    preset = small_preset(Counter, coach.A2C, agent__rnd_weight=1, agent__standardize_rewards=False)
    preset.agent.type = Watching
    run = coach.train(preset, steps=20)
    assert np.mean(rewards) == pytest.approx(1) and np.std(rewards) > 0.1
    assert set(run.history()["return"]) == {5}
    assert {"rnd/error", "rnd/bonus"} <= set(run.history("signals"))

    monkeypatch.setattr(agent_module, "make_bonus", None)
    assert coach.load_policy(run, preset=preset).act(np.float32([1])) in (0, 1)
    export_policy(run, "policy.onnx", preset=preset)


def test_a_dataset_is_relabelled_too():
    goals = set()

    class Watching(coach.agents.DQNAgent):
        def learn_from(self, experience):
            goals.update(experience.steps.observations.part("desired_goal").ravel())
            return super().learn_from(experience)

    preset = from_replay(lambda: Line(9, length=2), agent__hindsight_goals=4, eager=True)
    record(preset, "walks", lambda _: 2, episodes=2)
    preset.agent.type, preset.agent.load_memory_from_file_path = Watching, "walks"
    preset.agent.collect_new_data = False
    coach.train(preset, steps=5)
    assert goals == {1, 2, 9}


@pytest.mark.parametrize(
    ("agent", "fields", "message"),
    [
        (coach.A2C, {"agent__hindsight_goals": 4}, "has no replay for agent.hindsight_goals"),
        (coach.MMC, {"agent__hindsight_goals": 4}, "stored returns, measurements or actions"),
        (
            coach.DQN,
            {"agent__hindsight_goals": 4, "agent__middleware_type": MiddlewareTypes.LSTM},
            "have seen the real goal",
        ),
        (coach.MMC, {"agent__rnd_weight": 1}, "would lack the bonus"),
    ],
)
def test_an_agent_that_cannot_use_a_part_is_refused(agent, fields, message):
    with pytest.raises(coach.InputError, match=message):
        coach.train(small_preset(Line, agent, **fields), steps=10)


@pytest.mark.parametrize(
    ("level", "agent", "chosen", "goals"),
    [
        ("coach/BitFlip-v0", None, coach.DQN, 4),
        ("coach/Reach-v0", None, coach.SAC, 4),
        ("coach/Reach-v0", "TD3", coach.TD3, 4),
        ("coach/Reach-v0", "ClippedPPO", coach.ClippedPPO, 0),
        ("coach/BitFlip-v0", "NEC", coach.NEC, 0),
    ],
)
def test_a_goal_environment_gets_hindsight(level, agent, chosen, goals):
    params = validate(coach.preset_for(level, agent)).agent
    assert (type(params), params.hindsight_goals) == (chosen, goals)


def test_the_info_that_compute_reward_needs_is_found_and_one_that_fails_is_reported(capsys):
    assert coach.preset_for(Line, arguments={"has_cost": True}).agent.info_keys == ["cost"]
    broken = type("Broken", (Line,), {"compute_reward": lambda *_: 1 / 0})
    assert type(coach.preset_for(broken).agent) is coach.ClippedPPO
    assert "Hindsight replay is left off" in capsys.readouterr().err
