"""What `as_source` writes is a module that builds an equal preset."""

import inspect
import math
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coach import DQN, EGreedyExploration, GymVectorObservation, OutputTypes, Preset
from coach.catalog import find_preset, shipped_presets
from coach.errors import InputError
from coach.parameters.base import as_json
from coach.parameters.imports import import_object
from coach.parameters.source import as_source


def load(source):
    exec(source, module := {"__name__": "written"})
    return list(module.values())[-1]()


def blank():
    return Preset(DQN, GymVectorObservation, EGreedyExploration)


def test_only_what_differs_is_written():
    preset = blank()
    preset.env.level = "CartPole-v1"
    preset.agent.output_types = [OutputTypes.DuelingQ]
    preset.agent.discount = 0.99
    preset.num_env_steps = 50000

    assert as_source(preset, "CartPole-v1 dqn", "A pole.") == (
        "from coach import DQN, EGreedyExploration, GymVectorObservation, OutputTypes, Preset\n"
        "\n\n"
        "class CartPole_v1_dqn(Preset):\n"
        '    """A pole."""\n'
        "\n"
        "    def __init__(self) -> None:\n"
        "        Preset.__init__(self, DQN, GymVectorObservation, EGreedyExploration)\n"
        '        self.env.level = "CartPole-v1"\n'
        "\n"
        "        self.agent.output_types = [OutputTypes.DuelingQ]\n"
        "\n"
        "        self.num_env_steps = 50_000\n"
    )


@pytest.mark.parametrize("name", shipped_presets())
def test_a_shipped_preset_loads_back(name):
    preset = find_preset(name)
    assert as_json(load(as_source(preset, name, preset.__doc__))) == as_json(preset)


def test_a_users_own_fields_and_classes_load_back(tmp_path):
    (tmp_path / "mine.py").write_text("def swish(x): ...")

    class Curious(DQN):
        bonus = 0.5
        batch_size = 7

    class Mine(Preset):
        note = "a"

    preset = Mine(Curious, GymVectorObservation, EGreedyExploration)
    preset.note, preset.agent.bonus = "b", math.inf
    preset.agent.hidden_layers_activation_function = import_object(f"{tmp_path}/mine.py:swish")
    preset.env.arguments = {"kind": Counter, "size": (1,)}

    assert as_json(load(as_source(preset, "DQN", ""))) == as_json(preset)


def test_what_cannot_be_imported_is_refused_by_name():
    preset = blank()
    preset.env.level = lambda: None
    with pytest.raises(InputError, match=r"env\.level cannot be written .* no import path"):
        as_source(preset, "Mine", "")


SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text()
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(st.text(), inner)
)


@pytest.mark.slow
@settings(derandomize=True, max_examples=60, deadline=None)
@given(VALUES, st.text(), st.text("\"\\a'\0"))
def test_any_value_name_and_docstring_stay_data(value, name, docstring):
    preset = blank()
    preset.env.arguments = {"value": value}

    loaded = load(as_source(preset, name, docstring))

    assert loaded.env.arguments == {"value": value}
    assert inspect.cleandoc(type(loaded).__doc__ or "") == docstring
