"""No field is dead weight: some real run reads it, or the docs list it as a leftover."""

import re
from pathlib import Path

import pytest

import coach
from coach import InputError, MiddlewareTypes, parameters, presets
from coach.backend import keras
from coach.cli import listing
from coach.console.console import Console
from coach.demonstrations import keyboard, record
from coach.parameters.base import defaults, fields_read
from coach.parameters.preset import PARTS, general_defaults, groups
from coach.parameters.usage import unread_field_warnings
from coach.regression import suite
from coach.training import run as runs
from coach.training.builder import Builder
from coach.workers.seeds import SeedStream
from tests.toys import Aim, Lottery, small_preset

PAGE = (Path(__file__).parents[1] / "docs" / "parameters.md").read_text()
LEFTOVERS = set(re.findall(r"`([\w.]+)`", PAGE.partition("## Leftovers")[2]))
SOON = {"num_heatup_steps": 4, "batch_size": 2}
DROPOUT = "ApproximatedThompsonSamplingUsingDropout"
RUNS = [
    (coach.ActorCritic, Aim, {"agent__policy_gradient_rescaler": "GAE", "num_threads": 2}),
    (
        coach.PPG,
        "coach/Town-v0",
        {
            "agent__embedder_layers": [(2, 16, 16)],
            "env__observation_stack_size": 2,
            "agent__use_kl_regularization": True,
            "agent__num_consecutive_playing_steps": 4,
            "learning_rate_decay_rate": 0.5,
            "learning_rate_decay_steps": 1,
            "final_learning_rate": 0,
        },
    ),
    (coach.ClippedPPO, Aim, {"agent__middleware_type": keras.layers.Identity}),
    (coach.NStepQ, Lottery, {"exploration__policy": "Boltzmann"}),
    (coach.Rainbow, Lottery, SOON | {"exploration__policy": DROPOUT}),
    (
        coach.PAL,
        Lottery,
        SOON
        | {
            "agent__num_output_head_copies": 2,
            "exploration__architecture_num_q_heads": 2,
            "exploration__policy": "Bootstrapped",
            "exploration__evaluation_policy": "EGreedy",
        },
    ),
    (coach.NEC, Lottery, SOON),
    (
        coach.DFP,
        Lottery,
        SOON | {"agent__use_accumulated_reward_as_measurement": True, "agent__goal_vector": [1]},
    ),
    (coach.TD3, Aim, SOON | {"exploration__policy": "OUProcess"}),
    (coach.SAC, Aim, SOON),
    (
        coach.BC,
        Aim,
        {
            "agent__load_memory_from_file_path": "aim",
            "agent__middleware_type": MiddlewareTypes.LSTM,
            "exploration__evaluation_policy": "EGreedy",
        },
    ),
    (coach.NAF, Aim, SOON | {"agent__embedder_layers": None}),
]


def every_field():
    classes = [getattr(parameters, name) for name in parameters.__all__]
    fields = set(defaults(parameters.GeneralParameters))
    for part, base in PARTS.items():
        for cls in filter(lambda cls: issubclass(cls, base), classes):
            fields |= {f"{part}.{name}" for name in defaults(cls).keys() - general_defaults(cls)}
    return fields


def test_every_field_is_read_or_is_a_listed_leftover(in_tmp, monkeypatch):
    used = []

    def validate(preset, original=runs.validate):
        used.append(original(preset))
        return used[-1]

    for module in (runs, suite, keyboard):
        monkeypatch.setattr(module, "validate", validate)
    monkeypatch.setattr(keyboard, "record", lambda *_, **__: None)  # it would open a window
    record(small_preset(Aim), "aim", lambda _: Aim.action_space.low, episodes=3)
    for agent, level, fields in RUNS:
        coach.train(small_preset(level, agent, max_evaluation_steps=2, **fields), steps=30)
    for name in ("Pong_A3C", "Doom_Basic_A3C", "Miner_A3C", "Carla_A3C"):
        Builder(validate(getattr(presets, name)()), Console()).pool(1, SeedStream()).close()
    monkeypatch.setenv("CARLA_ROOT", str(Path(__file__).parent / "carla"))
    Builder(validate(presets.Carla_A3C()), Console())
    suite.as_test(small_preset(Aim, test=True, test_min_return_threshold=1))
    assert listing._entry("", validate(presets.Carla_A3C()))["test_tier"]
    keyboard.play(small_preset(Lottery), "played")

    read = {
        prefix + name
        for preset in used
        for prefix, group in groups(preset).items()
        for name in fields_read(group)
    }
    assert sorted((every_field() - read) ^ LEFTOVERS) == ["framework"]
    with pytest.raises(InputError, match="Neon"):  # its only other value
        validate(small_preset(Aim, framework=coach.Frameworks.Neon))


@pytest.mark.parametrize("field", sorted(LEFTOVERS))
def test_a_leftover_warns_when_it_is_set(field):
    preset, (part, _, name) = presets.Carla_A3C(), field.rpartition(".")
    setattr(getattr(preset, part) if part else preset, name, "changed")
    assert any(text.startswith(f"{field} is set") for text in unread_field_warnings(preset))
