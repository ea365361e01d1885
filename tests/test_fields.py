"""Every field takes effect: some real run reads it, or it is a known leftover and warns."""

import re
from pathlib import Path

import pytest

import coach
from coach import MiddlewareTypes, parameters, presets
from coach.backend import keras
from coach.console.console import Console
from coach.demonstrations import record
from coach.parameters.agent_fields.legacy import LegacyFields
from coach.parameters.base import defaults, fields_read
from coach.parameters.general import LegacyGeneralFields, RegressionTestFields
from coach.parameters.preset import PARTS, general_defaults, groups
from coach.parameters.usage import unread_field_warnings
from coach.parameters.validation import validate
from coach.training.builder import Builder
from coach.workers.seeds import SeedStream
from tests.agents.commanded import CONDITIONAL, Commanded
from tests.multi_agent.games import GeneratedParallel, Nim
from tests.toys import Aim, Lottery, small_preset

LEFTOVERS = {
    *defaults(LegacyGeneralFields),
    *(f"agent.{name}" for name in defaults(LegacyFields)),
    "env.continuous_to_bool_threshold",
    "exploration.average_episode_length_over_num_episodes",
    "visualization.print_summary",
    "visualization.record_video_every",
    "visualization.show_saliency_maps_every_num_episodes",
    "visualization.video_path",
}
USED_OUTSIDE_RUNS = {
    *defaults(RegressionTestFields),  # by coach --test
    "visualization.max_fps_for_human_control",  # by coach --play
    "framework",  # by validation, which refuses its only other value
}
SOON = {"num_heatup_steps": 4, "batch_size": 2}
DROPOUT = "ApproximatedThompsonSamplingUsingDropout"
RUNS = [
    (
        coach.ActorCritic,
        Aim,
        {
            "agent__policy_gradient_rescaler": "GAE",
            "agent__middleware_layers": [4, 4],
            "num_threads": 2,
        },
    ),
    (
        coach.PPG,
        "coach/Town-v0",
        {
            "agent__embedder_layers": [(2, 16, 16)],
            "env__observation_stack_size": 2,
            "agent__use_kl_regularization": True,
            "agent__normalize_values": True,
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
    (coach.TRPO, Aim, {"agent__num_consecutive_playing_steps": 100}),
    (coach.PQN, Lottery, {"agent__middleware_layers": [4]}),
    (coach.IQN, Lottery, SOON | {"agent__munchausen_targets": True, "num_heatup_steps": 28}),
    (coach.NEC, Lottery, SOON),
    (coach.DQN, "coach/BitFlip-v0", SOON | {"agent__hindsight_goals": 1, "agent__rnd_weight": 1}),
    (
        coach.DFP,
        Lottery,
        SOON | {"agent__use_accumulated_reward_as_measurement": True, "agent__goal_vector": [1]},
    ),
    (coach.DAgger, Commanded, SOON | CONDITIONAL),
    (coach.TD3, Aim, SOON | {"exploration__policy": "OUProcess", "exploration__final_sigma": 0}),
    (
        coach.TQC,
        Aim,
        SOON
        | {
            "agent__state_dependent_noise": True,
            "agent__critic_layers": [4],
            "agent__critic_normalization": "renorm",
        },
    ),
    (coach.SAC, Lottery, SOON),
    (
        coach.BC,
        Aim,
        {
            "agent__load_memory_from_file_path": "aim",
            "agent__middleware_type": MiddlewareTypes.LSTM,
            "exploration__evaluation_policy": "EGreedy",
        },
    ),
    (
        coach.BC,
        Commanded,
        {"agent__load_memory_from_file_path": "recorded_first", "agent__recording_steps": 40},
    ),
    (coach.IQL, Aim, {"agent__load_memory_from_file_path": "aim"}),
    (coach.CQL, Aim, {"agent__load_memory_from_file_path": "aim"}),
    (
        coach.TD3BC,
        Aim,
        {"agent__load_memory_from_file_path": "aim", "agent__collect_new_data": True} | SOON,
    ),
    (coach.ActorCritic, GeneratedParallel, {"env__arguments": {"blues": None}}),
    (coach.QMIX, "coach/TwoStep-v0", SOON),
    (coach.ActorCritic, Nim, {"self_play_copies": 1}),
    (coach.NAF, Aim, SOON | {"agent__embedder_layers": None}),
]


def every_field():
    classes = [getattr(parameters, name) for name in parameters.__all__]
    fields = set(defaults(parameters.GeneralParameters))
    for part, base in PARTS.items():
        for cls in classes:
            if issubclass(cls, base):
                names = defaults(cls).keys() - general_defaults(cls)
                fields |= {f"{part}.{name}" for name in names}
    return fields


@pytest.fixture(scope="module")
def fields_that_runs_read(tmp_path_factory):
    """Trains each of `RUNS` briefly, and opens each simulator."""
    validated = []

    def remember_preset(builder, preset, *others, build=Builder.__init__, **options):
        validated.append(preset)
        build(builder, preset, *others, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Builder, "__init__", remember_preset)
        patch.chdir(tmp_path_factory.mktemp("runs"))
        patch.delenv("CARLA_ROOT", raising=False)
        record(small_preset(Aim), "aim", lambda _: Aim.action_space.low, episodes=3)
        for agent, level, fields in RUNS:
            coach.train(small_preset(level, agent, max_evaluation_steps=2, **fields), steps=30)
        for name in ("Pong_A3C", "Doom_Basic_A3C", "Miner_A3C", "Carla_A3C"):
            Builder(validate(getattr(presets, name)()), Console()).pool(1, SeedStream()).close()
        patch.setenv("CARLA_ROOT", str(Path(__file__).parent / "carla"))
        Builder(validate(presets.Carla_A3C()), Console())
    return {
        prefix + name
        for preset in validated
        for prefix, group in groups(preset).items()
        for name in fields_read(group)
    }


@pytest.mark.slow
def test_some_run_reads_each_field(fields_that_runs_read):
    assert every_field() - fields_that_runs_read - LEFTOVERS - USED_OUTSIDE_RUNS == set()


@pytest.mark.slow
def test_no_run_reads_a_leftover(fields_that_runs_read):
    assert fields_that_runs_read & LEFTOVERS == set()


def test_the_reference_lists_the_leftovers():
    page = (Path(__file__).parents[1] / "docs/parameters.md").read_text()
    assert set(re.findall(r"`([\w.]+)`", page.partition("## Leftovers")[2])) == LEFTOVERS


@pytest.mark.parametrize("field", sorted(LEFTOVERS))
def test_a_leftover_warns_when_it_is_set(field):
    preset = presets.Carla_A3C()
    part, _, name = field.rpartition(".")
    setattr(getattr(preset, part) if part else preset, name, "changed")
    assert any(text.startswith(f"{field} is set") for text in unread_field_warnings(preset))
