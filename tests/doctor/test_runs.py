"""`coach doctor RUN`: each fault is planted in a real run, and healthy runs have none."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import coach
from coach.catalog import find_preset
from coach.doctor.return_levels import find_collapse, has_risen, training_levels
from coach.doctor.run_checks import examine_run
from coach.parameters.origins import flat_values
from coach.parameters.overrides import apply_overrides
from tests.doctor.patients import FullThrottle, Patient, Push, Trader
from tests.toys import Counter, Doors, Forever, small_preset

pytestmark = pytest.mark.slow


def shipped(name, fields=""):
    preset = find_preset(name)
    apply_overrides(preset, f"seed=0; evaluation_episodes=0; use_xla=False; {fields}")
    return preset


def quick_replay(level, agent, **fields):
    usual = {
        "num_heatup_steps": 100,
        "env__envs_per_worker": 8,
        "agent__num_consecutive_playing_steps": 32,
        "agent__num_consecutive_training_steps": 4,
    }
    return small_preset(level, agent, **usual | fields)


def findings_of(preset, steps, folder="run"):
    """The field that each kind of finding names."""
    coach.train(preset, steps=steps, experiment_path=folder)
    findings = examine_run(folder).findings
    for finding in findings:
        assert finding.field in flat_values(preset)
        assert finding.field in finding.fix
    return {finding.kind: finding.field for finding in findings}


@pytest.fixture(scope="module")
def collapsed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("collapsed") / "run"
    return folder, findings_of(shipped("CartPole_A2C", "learning_rate=0.5"), 3000, folder)


def test_entropy_collapse(collapsed):
    assert collapsed[1] == {"entropy-collapse": "agent.beta_entropy"}


def test_entropy_collapse_of_a_continuous_policy(in_tmp):
    preset = shipped("Pendulum_ClippedPPO", "agent.initial_policy_std=0.005")
    assert findings_of(preset, 2048)["entropy-collapse"] == "agent.initial_policy_std"


def test_a_policy_that_is_sure_because_it_has_learned_is_only_noted(in_tmp):
    preset = small_preset(Doors, coach.A2C, learning_rate=0.05, env__envs_per_worker=8)
    assert findings_of(preset, 4000) == {}
    assert "entropy is" in examine_run("run").notes[-2]


def test_exploding_kl(in_tmp):
    fields = "learning_rate=0.05; agent.clip_likelihood_ratio_using_epsilon=10"
    assert (
        findings_of(shipped("CartPole_ClippedPPO", fields), 2048)["exploding-kl"] == "learning_rate"
    )


@pytest.mark.parametrize(
    ("fields", "found"),
    [
        ({"agent__discount": 1}, {"exploding-values": "agent.discount"}),
        ({"agent__discount": 0.98}, {}),  # values near 50 are right, though episodes earn only 5
    ],
)
def test_values_that_add_up_for_ever(in_tmp, fields, found):
    usual = {"learning_rate": 0.3, "agent__num_steps_between_copying_online_weights_to_target": 1}
    assert findings_of(quick_replay(Forever, coach.DQN, **usual | fields), 3000) == found
    assert abs(coach.load_history("run", "signals")["mean_q"].iloc[-1]) > 25


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("CartPole_DQN", "learning_rate=5"),  # they explode, and fall back once the units are dead
        ("Pendulum_DDPG", "learning_rate=30; agent.rate_for_copying_weights_to_target=1"),
    ],
)
def test_exploding_values(in_tmp, name, fields):
    assert findings_of(shipped(name, fields), 3000)["exploding-values"] == "learning_rate"


def noise(share):
    return {f"exploration__{end}_noise_variance_percentage": share for end in ("initial", "final")}


@pytest.mark.parametrize(
    ("level", "fields", "found"),
    [
        (Push, {"learning_rate": 3}, "agent.action_bounds_penalty"),
        (Push, noise(30), "exploration.final_noise_variance_percentage"),
        (FullThrottle, {}, None),
    ],
)
def test_saturated_actions_are_a_fault_unless_they_pay(in_tmp, level, fields, found):
    findings = findings_of(quick_replay(level, coach.DDPG, **fields), 3000)
    assert findings.get("saturated-actions") == found
    assert "continuous actions lie at a bound" in str(examine_run("run"))


def test_a_std_that_saturates_the_actions(in_tmp):
    preset = shipped("Pendulum_ClippedPPO", "agent.initial_policy_std=50")
    assert findings_of(preset, 2048) == {"saturated-actions": "agent.policy_std_bounds"}


def test_a_critic_that_explains_nothing(in_tmp):
    preset = shipped("CartPole_ClippedPPO", "agent.loss_weights=[0, 1]")
    assert findings_of(preset, 20_000) == {"useless-critic": "agent.loss_weights"}


def test_time_lost_to_the_simulator(in_tmp):
    preset = small_preset(
        Counter, env__arguments={"sleep": 0.1}, train=False, evaluation_episodes=0
    )
    assert findings_of(preset, 15) == {"slow-simulator": "num_threads"}


def test_an_endless_episode(in_tmp):
    fields = {"max_evaluation_steps": 100, "evaluation_episodes": 0}
    preset = small_preset(
        Patient, coach.PolicyGradient, env__arguments={"fault": "endless"}, **fields
    )
    assert findings_of(preset, 100) == {"endless-episode": "env.arguments"}


@pytest.mark.parametrize(
    ("fields", "field", "words"),
    [
        ({"learning_rate": 1e30}, "learning_rate", "no longer finite"),
        ({"env__arguments": {"fault": "raise"}}, "env.level", "the toy broke"),
    ],
)
def test_a_run_that_failed(in_tmp, fields, field, words):
    with pytest.raises(coach.RunError, match=words):
        findings_of(small_preset(Counter, **fields), 100)
    (finding,) = [each for each in examine_run("run").findings if each.kind == "failed-run"]
    assert (finding.field, words in finding.symptom) == (field, True)


@pytest.mark.parametrize(("name", "steps"), [("CartPole_A2C", 12_000), ("Pendulum_SAC", 2000)])
def test_a_shipped_preset_has_no_fault_even_before_it_has_learned(cli, name, steps):
    assert findings_of(shipped(name), steps) == {}
    result = cli("doctor", "run")
    assert (result.returncode, result.stdout[-16:]) == (0, "No fault found.\n")


def test_chance_rarely_passes_for_a_rise():
    random = np.random.default_rng(0)
    noise = random.normal(size=(500, 90))
    assert sum(map(has_risen, noise)) < 15
    assert sum(map(has_risen, noise + np.linspace(0, 2, 90))) > 450


def test_chance_rarely_passes_for_a_collapse():
    def collapses(returns):
        return find_collapse(training_levels(returns), began_trained=False) is not None

    noise = np.random.default_rng(0).normal(size=(200, 400))
    assert sum(map(collapses, noise)) <= 2
    assert sum(map(collapses, noise + np.linspace(0, 5, 400))) == 0
    assert sum(map(collapses, noise + np.r_[np.linspace(0, 5, 350), np.zeros(50)])) > 190


def test_a_policy_that_has_settled_for_doing_nothing(in_tmp):
    """Its return rises, from the losses of random play to exactly 0."""
    unbounded = {"agent__squash_policy_mean": False, "agent__action_bounds_penalty": 0}
    preset = small_preset(Trader, coach.A2C, learning_rate=0.1, env__envs_per_worker=8, **unbounded)
    found = findings_of(preset, 4000)
    assert coach.load_history("run")["return"].iloc[-20:].tolist() == [0] * 20
    assert found.keys() >= {"zero-return", "saturated-actions", "input-scale"}
    assert "learned," not in str(examine_run("run"))


# The folder


def test_the_command_exits_with_1_and_loads_no_tensorflow(collapsed, python):
    script = (
        "import sys; from coach.cli.main import main; status = main(sys.argv[1:]);"
        "sys.exit(9 if 'tensorflow' in sys.modules else status)"
    )
    process = python("-c", script, "doctor", collapsed[0], "--json")
    output, text = process.communicate()
    assert process.returncode == 1
    assert [each["kind"] for each in json.loads(output)["findings"]] == ["entropy-collapse"]
    assert "FAULT entropy-collapse" in text


@pytest.fixture
def copied(collapsed, in_tmp):
    return shutil.copytree(collapsed[0], in_tmp / "copy")


def test_a_run_that_is_still_writing(copied):
    (copied / "summary.json").unlink()
    for name, half in {"signals.jsonl": '{"env_steps": 4000, "entr', "episodes.csv": "9,4"}.items():
        with (copied / name).open("a") as file:
            file.write(half)
    report = examine_run(copied)
    assert [finding.kind for finding in report.findings] == ["entropy-collapse"]
    assert "still going" in " ".join(report.notes)


@pytest.mark.parametrize(("value", "is_wild"), [(300, False), (1100, True), (-300, True)])
def test_a_value_gets_no_margin_where_no_return_has_its_sign(copied, value, is_wild):
    """Standardised rewards and a discount of 0.99 explain 200, and all returns are positive."""
    line = {"env_steps": 3000, "updates": 23, "mean_value": value}
    (copied / "signals.jsonl").write_text(json.dumps(line) + "\n")
    assert [each.kind for each in examine_run(copied).findings] == ["exploding-values"] * is_wild


def test_a_run_without_logs_says_that_nothing_was_judged(copied):
    for name in ("signals.jsonl", "episodes.csv", "evaluations.csv", "summary.json"):
        (copied / name).unlink()
    assert "no signals to judge" in str(examine_run(copied))


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("config.json", '"discount": 0.99', '"discount": "high"'),
        ("config.json", '"beta_entropy"', '"other"'),
        ("summary.json", '"phase_seconds": {', '"phase_seconds": {"other": [],'),
    ],
)
def test_a_damaged_run_is_refused(copied, name, old, new):
    (copied / name).write_text((copied / name).read_text().replace(old, new))
    with pytest.raises(coach.InputError, match="is damaged"):
        examine_run(copied)


def kinds(folder):
    return {finding.kind for finding in examine_run(folder).findings}


def log(folder, returns, evaluations=()):
    """Replace a run's episodes, of 10 steps each, and its evaluations: pairs of step and return."""
    lines = [f"{n},{10 * n},{total},10,{n},0\n" for n, total in enumerate(returns, 1)]
    (folder / "episodes.csv").write_text(
        "episode,env_steps,return,length,seconds,env\n" + "".join(lines)
    )
    lines = [f"1,{step},{total},0,5,1\n" for step, total in evaluations]
    (folder / "evaluations.csv").write_text(
        "evaluation,env_steps,return,std,episodes,updates\n" + "".join(lines)
    )


RISE = np.linspace(20, 500, 200).tolist()


@pytest.mark.parametrize(
    ("returns", "evaluations", "fault"),
    [
        (RISE + [40] * 100, [], "return-collapse"),  # still above where it began
        (RISE + [40] * 100, [(2000, 500)], "return-collapse"),  # the goal was reached long ago
        (RISE + [500] * 100, [(3000, 9)], "return-collapse"),  # in the last update
        ([-50] * 100 + [0] * 200, [], "zero-return"),
        ([-50] * 100 + [-1] * 200, [(3000, 0)], "zero-return"),  # only exploration costs anything
        (RISE + [40] * 100, [(3000, 500)], None),  # only exploration fails
        (RISE + [480] * 100, [], None),
    ],
)
def test_a_run_is_judged_by_how_it_ends(copied, returns, evaluations, fault):
    log(copied, returns, evaluations)
    assert kinds(copied) == ({fault, "entropy-collapse"} if fault else set())
    assert ("has reached its goal" in str(examine_run(copied))) == (fault is None)


def cut_short(path):
    path.write_bytes(path.read_bytes()[:-100])


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize("version", ["v1", "v2"])
@pytest.mark.parametrize(
    ("pattern", "harm", "fault"),
    [
        ("*.npz", Path.unlink, "missing-checkpoint"),
        ("latest.npz", Path.unlink, "missing-checkpoint"),
        ("best.npz", Path.unlink, "missing-checkpoint"),
        ("latest.npz", cut_short, "damaged-checkpoint"),
        ("best.npz", flip_a_bit, "damaged-checkpoint"),
        ("blocks/*", Path.unlink, "damaged-checkpoint"),
        ("blocks/*", flip_a_bit, "damaged-checkpoint"),
    ],
)
def test_a_lost_checkpoint_is_a_fault_and_no_file_is_touched(in_tmp, version, pattern, harm, fault):
    run = shutil.copytree(Path(__file__).parents[1] / "formats" / version / "dqn", in_tmp / "run")
    assert kinds(run) == set()
    for path in (run / "checkpoints").glob(pattern):
        harm(path)
    files = sorted(run.rglob("*"))
    assert kinds(run) == {fault}
    assert sorted(run.rglob("*")) == files


def test_an_earlier_checkpoint_is_offered_but_does_not_pass_for_the_last(copied):
    latest = copied / "checkpoints/latest.npz"
    latest.unlink()
    assert "coach --resume" in examine_run(copied).findings[0].fix
    next(latest.parent.glob("earlier-*.npz")).rename(latest)
    assert "its latest checkpoint is of 0" in examine_run(copied).findings[0].symptom
