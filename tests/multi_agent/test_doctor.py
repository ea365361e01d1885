"""`coach doctor` on games: each fault is planted in one, and healthy games have none."""

import json

import numpy as np
import pytest

import coach
from coach.doctor import preset_checks, random_play
from coach.doctor.game_checks import check_game
from coach.doctor.run_checks import examine_run
from coach.parameters.validation import validate
from coach.preprocessing.observer import Measurements
from tests.multi_agent.games import GeneratedParallel, GeneratedTurns, Nim, Signal
from tests.toys import small_preset


class FaultyNim(Nim):
    """Each move costs a little, so that rewards come before the end."""

    def __init__(self, fault=None):
        self.fault = fault
        self.possible_agents = list(Nim.possible_agents)

    def reset(self, seed=None, options=None):
        super().reset(None if self.fault == "unseeded" else seed)
        if self.fault == "one list":
            self.agents = self.possible_agents
        if self.fault == "mask name":
            self.infos = {agent: {"legal_moves": [0, 1]} for agent in self.agents}

    def observation_space(self, agent):
        space = super().observation_space(agent)
        return space["observation"] if self.fault == "mask name" else space

    def observe(self, agent):
        return self.stones if self.fault == "mask name" else super().observe(agent)

    def step(self, action):
        mover = self.agent_selection
        if action is None:
            self._was_dead_step(action)
            return
        if self.fault != "not cleared":
            self._cumulative_rewards[mover] = 0
        self.rewards = {agent: -0.25 * (agent == mover) for agent in self.agents}
        super().step(min(action, self.stones - 1))
        if self.stones and self.fault != "not accumulated":
            self._accumulate_rewards()
        if self.fault == "same mover":
            self.agent_selection = mover


class FaultySignal(Signal):
    def state(self):
        return np.full(1, np.nan) if self.fault == "state" else super().state()

    def step(self, actions):
        observations, rewards, terminations, truncations, infos = super().step(actions)
        if self.fault == "numbered":
            rewards = dict(enumerate(rewards.values()))
        elif self.fault == "all":
            terminations = {"__all__": not self.agents}
        elif self.fault == "unseen":
            del observations["speaker_0"]
        elif self.fault == "paid late":
            rewards["speaker_0"] = 1.0
            terminations["speaker_0"] = True
            self.agents = [agent for agent in self.agents if agent != "speaker_0"]
        elif self.fault == "rich":
            rewards["listener_0"] *= 1e5
        return observations, rewards, terminations, truncations, infos


class PaysTheDead(FaultySignal):
    def step(self, actions):
        return super().step({"speaker_0": 0} | actions)


def play(level, steps=60, **arguments):
    """Random play alone, which needs no networks."""
    preset = validate(small_preset(level, env__arguments=arguments))
    config = random_play.PlayConfig(
        preset.env, "bilinear", Measurements(False, False), 0, steps, 100, with_game_state=True
    )
    return random_play.play_randomly(config)


def faults_in(played):
    remarks = check_game(played, is_complete=True)
    return {each.kind: each.symptom for each in remarks if hasattr(each, "kind")}


def examine(preset):
    return preset_checks.examine_preset(
        preset, play=lambda plan, _: random_play.play_randomly(plan)
    )


@pytest.mark.parametrize(
    ("level", "fault", "kind", "words"),
    [
        (FaultyNim, "not cleared", "miscounted-reward", "last() gave 'player_"),
        (FaultyNim, "not accumulated", "miscounted-reward", "self.rewards gave it -0.25"),
        (FaultyNim, "same mover", "idle-agent", "player_1 never got to act"),
        (FaultyNim, "one list", "shared-agent-list", "'player_0' has gone"),
        (FaultyNim, "mask name", "unused-mask", "info has 'legal_moves'"),
        (FaultySignal, "numbered", "misnamed-agent", "rewards have the key 0"),
        (FaultySignal, "all", "misnamed-agent", "terminations have the key '__all__'"),
        (FaultySignal, "unseen", "missing-observation", "'speaker_0'"),
        (FaultySignal, "state", "not-finite", "state() had the value nan"),
        (PaysTheDead, "paid late", "miscounted-reward", "'speaker_0' after it had left"),
    ],
)
def test_a_planted_fault_is_found_alone(level, fault, kind, words):
    faults = faults_in(play(level, fault=fault))
    assert (list(faults), words in faults[kind]) == ([kind], True)


@pytest.mark.parametrize(
    ("level", "arguments"),
    [
        (FaultyNim, {}),
        (Signal, {}),
        (GeneratedTurns, {}),
        (GeneratedTurns, {"blues": None, "masks": "observation"}),
        (GeneratedParallel, {}),
        (GeneratedParallel, {"blues": None}),
        ("classic/tictactoe-v3", {}),
        ("classic/connect_four-v3", {}),
        ("mpe/simple_tag-v4", {}),
    ],
)
def test_a_healthy_game_has_no_fault(level, arguments):
    played = play(level, steps=150, **arguments)
    assert (played.failure, faults_in(played)) == (None, {})
    assert played.diverged_at is None


def test_a_game_that_ignores_its_seed_does_not_repeat():
    assert play(FaultyNim, fault="unseeded").diverged_at is not None


@pytest.mark.slow
def test_each_policy_is_checked_with_its_own_rewards_and_fields():
    fields = {"env__arguments": {"fault": "rich"}, "agent__standardize_rewards": False}
    preset = small_preset(FaultySignal, **fields)
    preset.policies = {"speaker": {"script": "random"}}
    (finding,) = examine(preset).findings
    assert (finding.kind, "100,000" in finding.symptom) == ("reward-scale", True)

    preset.policies = {"listener": {"exploration_type": "OUExploration"}, **preset.policies}
    (finding,) = examine(preset).findings
    assert (finding.kind, "policy 'listener'" in finding.symptom) == ("unfit-agent", True)


@pytest.mark.slow
def test_a_runs_policies_are_judged_by_their_own_logs(in_tmp):
    run = coach.train(small_preset(Signal), steps=40, experiment_path="run").path

    def diagnose(speaker, listener):
        rows = [
            f"{n},{2 * n},{(a + b) / 2},2,{n},0,{a},{b}\n"
            for n, (a, b) in enumerate(zip(speaker, listener, strict=True), 1)
        ]
        header = "episode,env_steps,return,length,seconds,env"
        header += ",info/return.speaker,info/return.listener\n"
        (run / "episodes.csv").write_text(header + "".join(rows))
        return [(each.kind, each.symptom.split("'")[1]) for each in examine_run(run).findings]

    (run / "evaluations.csv").unlink()
    metrics = {"speaker/loss": 1, "listener/loss": 1, "speaker/kl": 0.01, "listener/kl": 5}
    (run / "signals.jsonl").write_text(json.dumps({"env_steps": 9, "updates": 1} | metrics) + "\n")
    fall = np.repeat([0.1, 9, 0.1], 40) + np.tile([0, 0.1], 60)
    assert diagnose(fall, fall) == [
        ("return-collapse", "speaker"),
        ("return-collapse", "listener"),
        ("exploding-kl", "listener"),
    ]
    assert diagnose(fall, -fall) == [("exploding-kl", "listener")]  # its rival has caught up
