"""A file that differs from the live policy is caught, and nothing of it is left."""

import dataclasses
import json

import numpy as np
import pytest
from gymnasium import spaces

import coach
from coach.export import (
    actions,
    exploration,
    export_policy,
    graph,
    images,
    normal,
    observations,
    runtimes,
)
from coach.export.check import ScoreTolerance, check_export
from coach.export.formats import ONNX
from tests.export.runs import open_file, random_run
from tests.toys import small_preset

pytestmark = pytest.mark.slow

PICTURES = spaces.Box(0, 255, (22, 30, 3), np.uint8)
ACTIONS = spaces.Dict(gear=spaces.Discrete(4, start=1), wheel=spaces.Box(-30, 10, (2,)))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Resized, grey, stacked, recurrent, masked and scaled."""
    preset = small_preset("unused", env__grayscale=True, env__observation_stack_size=3)
    preset.env.desired_observation_width, preset.env.desired_observation_height = 11, 8
    preset.agent.middleware_type, preset.agent.lstm_units = coach.MiddlewareTypes.LSTM, 8
    folder = tmp_path_factory.mktemp("check") / "run"
    return random_run(folder, preset, PICTURES, ACTIONS, masked=True, spread=1)


def test_a_sound_file_follows_load_policy_and_describes_itself(run, tmp_path):
    """With a loop of its own, which shares no code with the export's check."""
    import onnx

    path = export_policy(run, tmp_path / "policy.onnx").path
    facts = {each.key: each.value for each in onnx.load(path).metadata_props}["coach"]
    ports = {port["name"]: port["shape"] for port in json.loads(facts)["inputs"]}
    assert json.loads(facts)["format_version"] == 1
    # A flag, two earlier frames, and the LSTM's two vectors.
    assert ports == {"observation": [22, 30, 3], "action_mask": [4], "state": [1 + 2 * 88 + 16]}

    file, live, random = open_file(path), coach.load_policy(run), np.random.default_rng(5)
    gears = set()
    for step in range(40):
        if step % 10 == 0:
            live.reset()
            state = np.zeros((1, *ports["state"]), np.float32)
        picture = random.integers(256, size=PICTURES.shape, dtype=np.uint8)
        mask = random.permutation([True, True, False, False])
        outputs = file(observation=picture[None], action_mask=mask[None], state=state)
        wanted, state = live.act(picture, mask), outputs["next_state"]
        assert outputs["action_gear"][0] == wanted["gear"]
        np.testing.assert_allclose(outputs["action_wheel"][0], wanted["wheel"], atol=1e-4)
        gears.add(wanted["gear"])
    assert len(gears) > 2


def wrapped(owner, name, change):
    real = getattr(owner, name)
    return owner, name, lambda *arguments, **options: change(real, *arguments, **options)


FAULTS = {
    "BGR": (images, "_GREY_WEIGHTS", images._GREY_WEIGHTS[::-1]),
    "another filter": wrapped(
        images, "_filter_weights", lambda real, old, new, _, **rest: real(old, new, "area", **rest)
    ),
    "an unfilled first stack": wrapped(
        observations.ObservationGraph, "__call__", lambda real, *given: real(*given[:3], True)
    ),
    "a forgetful LSTM": wrapped(
        graph.PolicyGraph,
        "_step",
        lambda real, *given: real(*given[:-1], given[-1] * (np.arange(193) < 177)),
    ),
    "an ignored mask": wrapped(
        graph.PolicyGraph,
        "_step",
        lambda real, self, picture, mask, state: real(self, picture, mask | True, state),
    ),
    "the unclipped mean": (normal, "clipped_mean", lambda means, stds: means),
    "1% too much steering": wrapped(
        actions, "_scale_to_box", lambda real, box, x: real(box, 1.01 * x)
    ),
    "a favoured gear": wrapped(
        exploration.ExplorationGraph,
        "best",
        lambda real, self, scores, values: real(self, scores + np.eye(8, dtype="f")[0], values),
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_fails_the_export(run, tmp_path, monkeypatch, fault):
    monkeypatch.setattr(*FAULTS[fault])
    with pytest.raises(coach.RunError, match=r"The (scores|actions) differ in step \d+ "):
        export_policy(run, tmp_path / "new" / "policy.tflite")
    assert list(tmp_path.iterdir()) == []


def test_the_check_runs_the_written_file_and_a_failure_keeps_the_old_one(run, cli, monkeypatch):
    import onnx

    def write_and_spoil(function, signature, path):
        runtimes._write_onnx(function, signature, path)
        model = onnx.load(path)
        next(node for node in model.graph.node if node.op_type == "Tanh").op_type = "Softsign"
        onnx.save(model, path)

    spoiling = dataclasses.replace(runtimes.RUNTIMES[ONNX], _write=write_and_spoil)
    monkeypatch.setitem(runtimes.RUNTIMES, ONNX, spoiling)
    (old := run.parent / "old.onnx").write_text("the last good one")
    result = cli("export", run, "-o", old, "--force")
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.startswith("Error: The file does not act as the policy does")
    assert old.read_text() == "the last good one"
    assert sorted(path.name for path in run.parent.iterdir()) == ["old.onnx", "run"]


def test_rounding_may_tip_a_tie_but_the_action_must_follow_the_files_own_scores(tmp_path):
    preset = small_preset("unused", agent__policy_output_gain=1e-12)
    run = random_run(tmp_path / "run", preset, spaces.Discrete(1), spaces.Discrete(2), spread=0)
    signature = export_policy(run, tmp_path / "policy").signature
    other = 1 - coach.load_policy(run).act(0)

    def ties(lead):
        def model(inputs):
            actions = np.full(len(inputs["observation"]), other)
            return {"action": actions, "scores": lead * np.eye(2, dtype="f")[actions]}

        return check_export(model, coach.load_policy(run), signature, ScoreTolerance()).ties

    assert ties(1e-7) == 36
    for lead, fault in ((-1e-7, "actions"), (1e-3, "scores"), (np.nan, "scores")):
        with pytest.raises(coach.RunError, match=f"The {fault} differ"):
            ties(lead)


def test_a_filter_that_rounds_otherwise_gets_the_wider_tolerance(tmp_path):
    preset = small_preset("unused", rescaling_interpolation_type="lanczos")
    preset.env.desired_observation_width, preset.env.desired_observation_height = 13, 9
    run = random_run(tmp_path / "run", preset, PICTURES, ACTIONS)
    assert export_policy(run, tmp_path / "policy").agreement.tolerance == 0.02


def test_too_many_weights_are_refused(run, tmp_path, monkeypatch):
    monkeypatch.setattr(graph, "MAX_BYTES", 1000)
    with pytest.raises(coach.InputError, match="Train a smaller one"):
        export_policy(run, tmp_path / "policy.onnx")
