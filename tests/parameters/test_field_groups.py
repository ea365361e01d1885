"""Groups only organise the shared fields, and a new algorithm adds fields to its own class."""

import json
import runpy
from collections import Counter
from pathlib import Path

import pytest

from coach import DQN, SAC, AgentParameters, GeneralParameters, InputError
from coach.parameters.base import as_json, defaults, field_groups
from coach.parameters.kinds import Fraction
from coach.parameters.stored import restore, store
from coach.parameters.validation import validate
from tests.toys import small_preset

ROOT = Path(__file__).parents[2]


class Conservative(SAC):
    """SAC with a penalty on the values of unseen actions."""

    conservative_weight: Fraction = 0.5
    """The weight of that penalty."""


def released_config(run):
    return json.loads((ROOT / "tests/formats/v1" / run / "config.json").read_text())


@pytest.mark.parametrize("cls", [AgentParameters, GeneralParameters])
def test_each_shared_field_is_in_exactly_one_group(cls):
    declared = Counter(name for group in field_groups(cls) for name in defaults(group))
    assert declared == dict.fromkeys(defaults(cls), 1)


def test_a_new_algorithms_field_exists_only_on_its_own_class():
    assert validate(small_preset("", Conservative)).agent.conservative_weight == 0.5
    with pytest.raises(InputError, match=r"agent\.conservative_weight is not a field"):
        validate(small_preset("", DQN, agent__conservative_weight=0.5))


def test_a_new_algorithms_field_is_validated():
    with pytest.raises(InputError, match="conservative_weight is 2, but must be a number from 0"):
        validate(small_preset("", Conservative, agent__conservative_weight=2))


def test_a_new_algorithms_field_is_stored():
    stored = json.dumps(store(small_preset("", Conservative, agent__conservative_weight=0.25)))
    assert validate(restore(json.loads(stored))).agent.conservative_weight == 0.25


def test_a_new_algorithms_field_is_documented():
    reference = runpy.run_path(str(ROOT / "docs/reference.py"))
    row = "| `conservative_weight` | `0.5` | The weight of that penalty. |"
    assert row in reference["section"](Conservative, 3)


@pytest.mark.parametrize("run", ["dqn", "ppo"])
def test_a_released_config_keeps_its_keys_and_values(run):
    config = released_config(run)
    now = as_json(validate(restore(config)))
    for name, value in config["preset"].items():
        if name in ("agent", "env", "exploration", "visualization"):
            assert {field: now[name][field] for field in value} == value
        else:
            assert now[name] == value


@pytest.mark.parametrize("normalizes", [False, True])
def test_a_released_run_goes_on_without_rescaling_its_value_head(normalizes):
    config = released_config("ppo")
    config["preset"]["agent"]["normalize_values"] = normalizes
    # Where nothing is normalised, the field keeps its default, and so draws no warning.
    assert restore(config).agent.rescale_value_head == (not normalizes)
