"""Workers that fail, and values that must not be learned from."""

import json
import os
import signal
import sys
import time
from pathlib import Path

import gymnasium
import numpy as np
import psutil
import pytest

import coach
import coach.agents
import coach.presets
from coach import InputError, RunError
from coach.parameters.imports import FILE_MODULE_PREFIX
from coach.runs.checkpoints import Checkpoint
from coach.state import loaded
from coach.visualization.trace import read_trace
from tests.toys import Counter, FailsOnce, small_preset
from tests.training.resuming import outcome, resume

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("in_tmp")]


def is_finite(value):
    if isinstance(value, dict | list):
        return all(map(is_finite, value.values() if isinstance(value, dict) else value))
    return not isinstance(value, np.ndarray | float) or bool(np.isfinite(value).all())


def failed(message, preset, error=RunError, **options):
    """The last checkpoint of a run that fails so."""
    with pytest.raises(error, match=message):
        coach.train(preset, 60, experiment_path="run", **options)
    assert json.loads(Path("run/summary.json").read_text())["stop_reason"] == "error"
    saved = Checkpoint.read(Path("run"), "latest", with_state=True)
    assert is_finite([saved.weights, loaded(saved.state)])
    return saved


@pytest.mark.parametrize(
    ("how", "said", "agent", "seed"),
    [
        ("exit", "died (exit status 7)", coach.A2C, 0),
        ("hang", "hung", coach.DQN, 0),
        ("raise", "the toy broke", coach.ActorCritic, None),
        ("exit", "died", coach.PPO, None),
    ],
)
def test_a_worker_that_fails_is_named_and_restarted(how, said, agent, seed, capsys):
    before = set(psutil.Process().children())
    fields = {"env__arguments": {"how": how}, "worker_timeout_sec": 3 if how == "hang" else 60}
    preset = small_preset(FailsOnce, agent, seed=seed, num_heatup_steps=32, **fields)
    preset.agent.num_consecutive_playing_steps = 20
    run = coach.train(preset, 100, workers=2)
    errors = capsys.readouterr().err
    assert "Restarting a worker at step" in errors and said in errors
    restarts = run.summary["worker_restarts"]
    assert restarts == errors.count("Restarting a worker at step")
    assert restarts == 1 or how == "hang"  # a busy machine can make a sound worker late too
    assert run.summary["evaluation_return"] == 5
    assert run.summary["updates"] > 1
    assert {(row["return"], row["length"]) for row in outcome(run)[1]} == {("5.0", "5")}
    assert set(psutil.Process().children()) <= before


def test_a_lost_step_is_not_learned_from():
    fragments = []

    class Spy(coach.agents.ActorCriticAgent):
        def learn_from(self, rollout):
            key = "observation/observation"
            ends = rollout.final[key][:, 0].tolist()
            for rows, end in zip(rollout.rows(), ends, strict=True):
                fragments.append((*rollout.steps[key][rows, 0].tolist(), end))
            assert rollout.steps["discount"].all()  # the cut is bootstrapped from
            return super().learn_from(rollout)

    preset = small_preset(FailsOnce, agent__type=Spy, env__arguments={"how": "exit"})
    coach.train(preset, 40, workers=2)
    assert set(fragments) == {(0, 1, 2, 3, 4, 5), (0, 1, 2)}


def test_an_evaluation_plays_again_what_it_lost(capsys):
    preset = small_preset(FailsOnce, env__arguments={"how": "exit", "after": 0})
    assert coach.train(preset, 0, workers=2).summary["evaluation_return"] == 5
    assert "playing its evaluation episodes again" in capsys.readouterr().err


def test_one_that_keeps_failing_ends_the_run_with_its_traceback_and_a_checkpoint():
    preset = small_preset(Counter, env__arguments={"fault": "raise"}, max_worker_restarts=1)
    saved = failed(r"(?s)Worker 0 has failed 2 times.*toys\.py.*the toy broke", preset, workers=2)
    assert saved.counters["env_steps"] == 8
    preset.env.arguments = {}
    run = resume("run", preset, num_env_steps=28, num_threads=2)
    assert [row["length"] for row in outcome(run)[1]] == ["5"] * 4


@pytest.mark.parametrize(
    ("fault", "error", "message"),
    [
        ("nan reward", RunError, "At step 3: Environment 0 gave the reward nan"),
        ("nan observation", RunError, r"At step 3: Environment 0 gave nan as observation\[0\]"),
        ("shape", InputError, r"At step 3: The observation has the shape \(2,\)"),
    ],
)
@pytest.mark.parametrize("length", [3, 5])
def test_a_bad_value_is_named_before_it_reaches_a_checkpoint(fault, error, message, length):
    preset = small_preset(Counter, env__arguments={"fault": fault, "length": length})
    preset.env.normalize_observation = True
    assert failed(message, preset, error).counters["env_steps"] == 2


def test_a_loss_that_overflows_keeps_the_checkpoint_before():
    def huge():
        return gymnasium.wrappers.TransformReward(Counter(), lambda reward: 1e30)

    preset = small_preset(huge, agent__standardize_rewards=False)
    saved = failed("At step 5: The loss is no longer finite.*value_loss is inf", preset)
    assert saved.counters["env_steps"] == 0


def test_a_reward_that_float32_cannot_hold_is_named():
    def huge():
        return gymnasium.wrappers.TransformReward(Counter(), lambda reward: -1e39)

    failed(r"At step 1: Environment 0 gave the reward -1e\+39", small_preset(huge))


def test_weights_that_overflow_are_not_saved():
    class Overflow(coach.agents.ActorCriticAgent):
        def anneal(self):
            if self.steps == 60:
                self.network.set_weights([each + np.inf for each in self.network.get_weights()])

    failed("At step 60: The network's weights", small_preset(Counter, agent__type=Overflow))


def test_a_bad_value_in_an_evaluation_is_named():
    faults = iter([None, "nan reward", "nan reward"])
    preset = small_preset(lambda: Counter(fault=next(faults)))
    assert failed("In the evaluation at step 60: Environment 0", preset).counters["env_steps"] == 60


def test_a_film_survives_the_loss_of_its_worker():
    preset = small_preset(FailsOnce, env__arguments={"how": "exit", "after": 0}, evaluation_envs=1)
    preset.visualization.dump_gifs = True
    run = coach.train(preset, 0, workers=2)
    trace = read_trace(run.path / "evaluation.trace")
    assert len(trace["rewards"]) == len(trace["values"]) == 5  # the second try, and it alone
    assert run.summary["evaluation_return"] == 5


@pytest.mark.parametrize("entry", ["Own", "f'{__name__}:Own'", "'tests.toys:Counter'"])
def test_an_id_that_the_presets_file_registers_reaches_workers_and_a_resume(
    entry, cli, monkeypatch
):
    Path("own.py").write_text(
        "import gymnasium\nfrom coach import *\nfrom tests.toys import Counter, small_preset\n"
        "class Own(Counter): pass\n"
        f"gymnasium.register('Reg-v0', {entry}, kwargs={{'length': 7}})\n"
        "class Mine(Preset):\n"
        "    def __init__(self): vars(self).update(vars(small_preset('Reg-v0')))\n"
    )
    result = cli("-p", "own.py:Mine", "-n", 2, "--steps", 4, "-ep", "run", "--json")
    del gymnasium.registry["Reg-v0"]
    assert json.loads(result.stdout)["evaluation_return"] == 7 and "Warn" not in result.stderr
    if entry == "Own":
        for name in [name for name in sys.modules if name.startswith(FILE_MODULE_PREFIX)]:
            monkeypatch.delitem(sys.modules, name)  # as in a new process
        result = cli("--resume", "run", "--steps", 14, "--json")
        gymnasium.registry.pop("Reg-v0", None)
        assert json.loads(result.stdout)["train_return"] == 7


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_signalled_run_leaves_no_process_and_resumes_exactly(python, number):
    flags = ["-p", "CartPole_A3C", "-n", 2, "--seed", 3, "-s", 0.05, "-ep", "run"]
    process = python("-m", "coach", *flags, "-cp", "evaluation_episodes=0")  # it has no end
    while len(list(Path("run").glob("checkpoints/earlier-*"))) < 2:
        assert process.poll() is None, process.communicate()
        time.sleep(0.01)
    workers = psutil.Process(process.pid).children()
    os.kill(process.pid, number)
    output, _ = process.communicate()  # the workers hold its pipes too
    assert len(workers) == 2 and all(map(has_ended, workers))
    if number == signal.SIGTERM:
        assert (process.returncode, "coach --resume run" in output) == (130, True)
    steps = Checkpoint.read(Path("run"), "latest").counters["env_steps"] + 800
    run = resume("run", save_model_sec=None, num_env_steps=steps)
    preset = coach.presets.CartPole_A3C()
    preset.evaluation_episodes = 0
    assert outcome(run) == outcome(coach.train(preset, steps, workers=2, seed=3))


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE or process.wait(30) is None
    except psutil.NoSuchProcess:
        return True
