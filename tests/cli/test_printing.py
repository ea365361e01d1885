"""`--print_parameters` with `--changed` and `--origins`."""

import json
import pickle

import pytest

import coach
from coach.catalog import find_preset, shipped_presets
from coach.parameters.base import as_json
from coach.parameters.origins import changed_fields, flat_values, origins
from coach.parameters.validation import validate

FAMILY = """
from coach import *


class Careful(ClippedPPO):
    gae_lambda = 0.5
    patience = 3


def _slow(preset):
    preset.learning_rate = 1e-5


class Parent(Preset):
    clip_gradients = 2

    def __init__(self):
        Preset.__init__(self, Careful, GymVectorObservation, CategoricalExploration)
        self.env.level = "CartPole-v1"
        self.env.arguments = {"a": 1}
        self.agent.discount = 0.9
        self.agent.beta_entropy = 0.5


class Child(Parent):
    def __init__(self):
        super().__init__()
        _slow(self)
        self.agent.discount = 0.8
        self.agent.policy_gradient_rescaler = "gae"  # the default, in other letters
        self.env.arguments["b"] = 2
        self.agent.head_layers.append(8)
"""


@pytest.fixture
def printed(cli, in_tmp):
    (in_tmp / "family.py").write_text(FAMILY)

    def run(*flags):
        result = cli("--print_parameters", "-p", "family.py:Child", *flags)
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout

    return run


def test_changed_shows_what_differs_from_coachs_own_classes(printed):
    assert json.loads(printed("--changed", "--seed", 4)) == {
        "seed": 4,
        "learning_rate": 1e-5,
        "clip_gradients": 2,
        "agent": {
            "head_layers": [8],
            "discount": 0.8,
            "gae_lambda": 0.5,
            "beta_entropy": 0.5,
            "patience": 3,
        },
        "env": {"level": "CartPole-v1", "arguments": {"a": 1, "b": 2}},
        "exploration": {},
        "visualization": {},
    }


@pytest.mark.parametrize(
    ("field", "flags", "origin"),
    [
        ("evaluation_episodes", (), "GeneralParameters"),
        ("batch_size", (), "ClippedPPO"),
        ("batch_size", ("-at", "A2C"), "the agent that was replaced"),
        ("clip_gradients", (), "Parent"),
        ("learning_rate", (), "Child"),
        ("agent.optimization_epochs", (), "PPO"),
        ("agent.gae_lambda", (), "Careful"),
        ("agent.beta_entropy", (), "Parent"),
        ("agent.discount", (), "Child"),
        ("agent.discount", ("-at", "A2C"), "AgentParameters"),
        ("agent.discount", ("-cp", "agent.discount=0.8"), "-cp"),
        ("agent.head_layers", (), "AgentParameters, then changed in place"),
        ("env.arguments", (), "Parent, then changed in place"),
        ("env.level", ("-lvl", "Acrobot-v1"), "--level"),
        ("num_threads", ("-n", 2), "--num_workers"),
        ("seed", ("--seed", 1, "-cp", "seed=2"), "-cp"),
        ("visualization.tensorboard", ("-tb",), "--tensorboard"),
    ],
)
def test_origins_name_who_set_a_value_last(printed, field, flags, origin):
    entry = json.loads(printed("--origins", "--json", *flags))
    for key in field.split("."):
        entry = entry[key]
    assert entry["origin"] == origin


def test_both_flags_make_a_short_table(printed):
    lines = printed("--changed", "--origins").splitlines()
    assert len(lines) == 9
    assert lines[0] == "learning_rate       1e-05             Child"


def test_without_them_it_prints_what_a_run_stores(printed):
    assert printed() == f"{validate(find_preset('family.py:Child'))}\n"
    assert json.loads(printed("--json")) == as_json(validate(find_preset("family.py:Child")))


@pytest.mark.parametrize("flag", ["--changed", "--origins"])
def test_they_go_only_with_print_parameters(cli, flag):
    result = cli("-p", "CartPole_A3C", flag)
    assert result.returncode == 2
    assert f"{flag} goes only with --print_parameters" in result.stderr


@pytest.mark.slow
@pytest.mark.parametrize("name", shipped_presets())
def test_a_changed_field_of_a_shipped_preset_is_credited_to_one_of_its_classes(name):
    preset = find_preset(name)
    authors, own = origins(preset), {cls.__name__ for cls in type(preset).__mro__[:-4]}
    assert authors.keys() == flat_values(preset).keys()
    for field in changed_fields(preset):
        assert authors[field] in own or authors[field].endswith("changed in place"), field


def test_a_bare_preset_has_changed_nothing():
    preset = coach.Preset(coach.SAC, coach.GymVectorObservation, coach.EntropyExploration)
    assert changed_fields(preset) == set()


def test_the_record_survives_the_way_to_a_worker():
    preset = pickle.loads(pickle.dumps(find_preset("CartPole_A3C")))
    assert origins(preset)["agent.gae_lambda"] == "CartPole_A3C"
