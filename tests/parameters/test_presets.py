import http
import json
import threading

import pytest

import coach
from coach import (
    BC,
    ActorCritic,
    Carla,
    EmbedderComplexity,
    EntropyExploration,
    InputError,
    InputTypes,
    MiddlewareTypes,
    OutputTypes,
    Preset,
)
from coach.catalog import find_preset, shipped_presets
from coach.parameters.base import as_json
from coach.parameters.stored import restore, store
from coach.parameters.validation import validate
from coach.presets import Carla_A3C, Carla_BC, Carla_DDPG
from tests.toys import Counter, small_preset


def changes(preset):
    """The fields that differ from those of the classes that the preset names."""
    plain = as_json(Preset(type(preset.agent), type(preset.env), type(preset.exploration)))
    found = {}
    for name, value in as_json(preset).items():
        if isinstance(value, dict):
            found |= {f"{name}.{k}": v for k, v in value.items() if v != plain[name][k]}
        elif value != plain[name] and not name.startswith("test"):
            found[name] = value
    return found


def test_the_carla_presets_have_the_settings_of_coach():
    assert changes(Carla_A3C()) == {
        "agent.embedder_complexity": "Deep",
        "agent.policy_gradient_rescaler": "GAE",
        "agent.apply_gradients_every_x_episodes": 1,
        "agent.num_steps_between_gradient_updates": 30,
        "agent.gae_lambda": 1,
        "agent.beta_entropy": 0.01,
        "learning_rate": 0.0001,
        "num_heatup_steps": 0,
        "clip_gradients": 40,
    }
    assert changes(Carla_DDPG()) == {
        "agent.embedder_complexity": "Deep",
        "agent.num_consecutive_training_steps": 5,
        "learning_rate": 0.0001,
    }
    assert changes(Carla_BC()) == {
        "agent.embedder_complexity": "Deep",
        "agent.load_memory_from_file_path": "datasets/carla_town1.p",
        "learning_rate": 0.0005,
        "num_heatup_steps": 0,
        "batch_size": 120,
        "evaluate_every_x_training_iterations": 5000,
    }


def test_enum_members_are_integers_from_one():
    assert (InputTypes.Observation, InputTypes.TimedObservation) == (1, 5)
    assert (OutputTypes.V, OutputTypes.Pi, OutputTypes.QuantileRegressionQ) == (3, 4, 11)
    assert (MiddlewareTypes.LSTM, EmbedderComplexity.Deep) == (1, 2)


def test_changing_a_preset_changes_no_class_and_no_other_preset():
    changed, other = Carla_A3C(), Carla_A3C()
    changed.agent.loss_weights[0] = 9
    changed.agent.input_types["extra"] = InputTypes.Measurements
    changed.env.arguments["key"] = 1
    for untouched in (other.agent, ActorCritic):
        assert untouched.loss_weights == [0.5, 1.0]
        assert list(untouched.input_types) == ["observation"]
    assert other.env.arguments == Carla.arguments == {}


def test_an_agent_class_supplies_the_default_of_a_general_field():
    assert Preset(BC, Carla, EntropyExploration).evaluate_every_x_training_iterations == 50000
    assert Preset(ActorCritic, Carla, EntropyExploration).evaluate_every_x_training_iterations == 0


def test_the_presets_own_default_prevails_over_the_agents():
    class Mine(Preset):
        batch_size = 32

    assert Mine(coach.ClippedPPO, Carla, EntropyExploration).batch_size == 32


def test_arguments_are_stored_as_they_are():
    arguments = {"size": [(3, 4)], "status": http.HTTPStatus.OK, "limit": float("inf")}
    stored = json.dumps(store(small_preset("", env__arguments=arguments)), allow_nan=False)
    assert repr(restore(json.loads(stored)).env.arguments) == repr(arguments)


def test_a_function_or_a_live_object_can_be_a_field():
    def make():
        return Counter()

    class Mine(coach.GymVectorObservation):
        level = make
        arguments = {"lock": threading.Lock()}

    env = validate(Preset(ActorCritic, Mine, EntropyExploration)).env
    assert env.level is make
    assert env.arguments["lock"] is Mine.arguments["lock"]


@pytest.mark.parametrize("name", shipped_presets())
def test_a_shipped_preset_is_valid_and_survives_being_stored(name):
    preset = validate(find_preset(name))
    restored = validate(restore(store(preset)))
    assert store(restored) == store(preset)
    assert vars(restored.agent) == vars(preset.agent)
    assert type(preset).__doc__


def test_code_is_stored_by_its_import_path_or_asked_for():
    assert restore(store(small_preset(Counter))).env.level is Counter
    stored = store(small_preset(lambda: Counter()))
    with pytest.raises(InputError, match=r"env\.level cannot be rebuilt.*-p"):
        restore(stored)
    assert restore(stored, with_environment=False).agent.embedder_layers == [16]


def test_parts_in_the_wrong_order_are_named():
    with pytest.raises(InputError, match="agent must be a subclass of AgentParameters, not Carla"):
        Preset(Carla, ActorCritic, EntropyExploration)


@pytest.mark.slow
def test_importing_building_and_printing_load_no_tensorflow(python):
    script = (
        "import sys; from coach import *; from coach.cli.main import main;"
        "main(['-l']); main(['--print_parameters', '-p', 'Carla_A3C']);"
        "main(['-p', 'Carla_A3C', '-cp', 'x=1']);"
        "main(['-p', 'Carla_DDPG', '-ept', 'CategoricalExploration']);"
        "sys.exit(10 + ('tensorflow' in sys.modules))"
    )
    process = python("-c", script)
    process.communicate()
    assert process.returncode == 10
