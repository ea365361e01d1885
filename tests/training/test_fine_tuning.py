"""Loading some parts of another run's network, and freezing parts."""

import dataclasses

import numpy as np
import pytest
from gymnasium import spaces

import coach
from coach import InputError
from coach.agents import PPOAgent
from coach.runs.checkpoints import Checkpoint
from tests.toys import Aim, Lottery, Spaces, small_preset

pytestmark = pytest.mark.slow
LAYERS = {"agent__middleware_layers": [8], "env__normalize_observation": True}
REPLAY = {"num_heatup_steps": 8, "batch_size": 4}
ROLLOUTS = {"agent__num_consecutive_playing_steps": 8, "batch_size": 4}


def three_actions():
    return Spaces(spaces.Box(0, 1, (1,)), spaces.Discrete(3))


def train(level, agent=coach.ActorCritic, steps=0, folder=None, callbacks=(), **fields):
    preset = small_preset(level, agent, evaluation_episodes=0, **LAYERS | fields)
    return coach.train(preset, steps=steps, experiment_path=folder, callbacks=callbacks)


def parts_of(run):
    saved = Checkpoint.read(run.path, "latest")
    return {
        name: b"".join(saved.weights[index].tobytes() for index in indices)
        for name, indices in saved.parts.items()
    }


def equal_parts(run, other):
    theirs = parts_of(other)
    return {name for name, weights in parts_of(run).items() if weights == theirs.get(name)}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return train(Lottery, steps=40, folder=tmp_path_factory.mktemp("source") / "run", seed=1)


@pytest.mark.parametrize("is_older", [False, True])
def test_the_parts_that_fit_are_loaded_and_named(source, in_tmp, capsys, monkeypatch, is_older):
    read = Checkpoint.read

    def read_without_names(*args, **options):
        return dataclasses.replace(read(*args, **options), parts=None)

    with monkeypatch.context() as patch:
        if is_older:
            patch.setattr(Checkpoint, "read", read_without_names)
        run = train(three_actions, checkpoint_restore_dir=source.path, restore_parts="fitting")
    loaded = ["embedder/observation/normalizer", "embedder/observation", "middleware", "value/head"]
    assert equal_parts(run, source) == set(loaded)
    said = " ".join(capsys.readouterr().out.split())
    assert f": {', '.join(loaded)}." in said
    assert "Not loaded: policy/head (it has the shape (8, 2) where (8, 3) is needed)." in said


def test_named_shared_layers_go_to_each_head_of_another_agent(source, in_tmp):
    fields = {"checkpoint_restore_dir": source.path, "restore_parts": ["middleware"]}
    ours, theirs = parts_of(train(Lottery, coach.ClippedPPO, **fields)), parts_of(source)
    taken = {name for name, weights in ours.items() if weights in theirs.values()}
    assert taken == {"policy/middleware", "value/middleware"}


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({}, "set restore_parts to 'fitting'"),
        ({"restore_parts": ["head"]}, r"selects 'policy/head', which cannot be .* \(8, 2\)"),
        (
            {"restore_parts": ["embeder"]},
            "parts are .*'middleware', 'value/head', 'policy/head'. Did you mean 'embedder'",
        ),
        ({"restore_parts": "fitting", "frozen_parts": ["trunk"]}, "frozen_parts has 'trunk'"),
        (
            {"restore_parts": "fitting", "frozen_parts": ["embedder", "middleware", "head"]},
            "nothing to train",
        ),
    ],
)
def test_refusals_come_before_the_run_folder(source, in_tmp, fields, words):
    with pytest.raises(InputError, match=words):
        train(three_actions, folder="run", checkpoint_restore_dir=source.path, **fields)
    assert not (in_tmp / "run").exists()


class WithFurtherNetworks(PPOAgent):
    def __init__(self, *args):
        super().__init__(*args)
        self.same = self.networks.value()
        self.wider = self.networks.value(outputs=self.env_spec.discrete_sizes[0])
        self.same.trainable = self.wider.trainable = False


def test_further_networks_are_loaded_where_they_fit(in_tmp, capsys):
    def further(run):
        return Checkpoint.read(run.path, "latest", with_state=True).state["agent"]["parts"]

    fields = {"agent__type": WithFurtherNetworks, "restore_parts": "fitting"}
    first = train(Lottery, coach.ClippedPPO, seed=1, **fields)
    assert "restore_parts has no effect without -crd" in capsys.readouterr().err
    second = train(three_actions, coach.ClippedPPO, checkpoint_restore_dir=first.path, **fields)
    assert "Also loaded: self.same.\nNot loaded: self.wider." in capsys.readouterr().out
    np.testing.assert_equal(further(second)["same"], further(first)["same"])


def test_parts_that_change_without_an_optimizer_cannot_be_frozen(in_tmp):
    with pytest.raises(InputError, match="holds the memories"):
        train(Lottery, coach.NEC, frozen_parts=["head"])
    with pytest.raises(InputError, match="normalize_values rescales"):
        train(Lottery, coach.ClippedPPO, frozen_parts=["value"], agent__normalize_values=True)


@pytest.mark.parametrize(
    ("agent", "level", "frozen", "fields"),
    [
        (coach.PPG, Lottery, "middleware", ROLLOUTS | {"agent__rollouts_per_auxiliary_phase": 1}),
        (
            coach.DQN,
            Lottery,
            "middleware",
            REPLAY
            | {"agent__middleware_normalization": "batch", "agent__optimizer_type": "RMSProp"},
        ),
        (coach.SAC, Aim, "policy", REPLAY),
        (coach.DDPG, Aim, "value", REPLAY | {"clip_gradients": 1}),
    ],
)
def test_frozen_weights_stay_the_same_and_the_others_move(
    in_tmp, capsys, agent, level, frozen, fields
):
    fields = fields | {"agent__l2_regularization": 0.1, "frozen_parts": [frozen]}
    first = {}

    class Start(coach.Callback):
        def on_episode(self, progress, episode_return, length):
            if not first:  # the latest checkpoint is still that of step 0
                first.update(parts_of(progress))

    later = train(level, agent, 24, callbacks=Start(), **fields)
    names = {name for name in parts_of(later) if frozen in name.split("/")}
    assert names
    assert {name for name, weights in parts_of(later).items() if weights == first[name]} == names
    assert "frozen at their initial weights" in capsys.readouterr().err
    state = Checkpoint.read(later.path, "latest", with_state=True)
    for target in state.state["agent"]["learner"]["targets"]:
        for index in (index for name in names for index in state.parts[name]):
            np.testing.assert_array_equal(target["weights"][index], state.weights[index])


def test_a_fine_tuned_run_resumes_exactly_and_exports(source, cli):
    fields = {
        "checkpoint_restore_dir": source.path,
        "restore_parts": "fitting",
        "frozen_parts": ["embedder"],
    }
    whole, cut = (train(three_actions, steps=steps, **fields) for steps in (56, 28))
    resumed = cli("--resume", cut.path, "--steps", 56)
    assert (resumed.returncode, resumed.stderr) == (0, "")
    assert parts_of(cut) == parts_of(whole)
    assert equal_parts(cut, source) == {"embedder/observation/normalizer", "embedder/observation"}
    assert cli("export", cut.path, "-o", "policy.tflite").returncode == 0
    thawed = cli("--resume", cut.path, "--steps", 70, "-cp", "frozen_parts=[]")
    assert thawed.returncode == 2
    assert "with -crd in place of --resume" in thawed.stderr
