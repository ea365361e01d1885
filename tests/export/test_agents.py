"""Every agent, space and evaluation policy exports. Each export checks itself, and
test_check.py shows that the check can fail."""

import numpy as np
import pytest
from gymnasium import spaces

import coach
from coach.export import export_policy
from coach.preprocessing.observer import Measurements
from coach.preprocessing.spaces import pick
from tests.combinations import ACTIONS, OBSERVATIONS, Combination, make_preset
from tests.export.runs import SUFFIXES, open_file, random_run
from tests.toys import small_preset

pytestmark = pytest.mark.slow

ONNX, TFLITE, SAVED = SUFFIXES
VECTOR = OBSERVATIONS["vector"]

# An agent that is left out here acts by the same heads and actor as one that is in.
CASES = [
    ("ActorCritic", "nested", "mixed", True, True, ONNX, {}),
    ("ClippedPPO", "nested", "mixed", True, True, TFLITE, {"agent__squash_policy_mean": True}),
    ("PPG", "image", "box", False, False, SAVED, {"env__observation_stack_size": 2}),
    ("TRPO", "vector", "mixed", False, True, ONNX, {"agent__state_dependent_noise": True}),
    ("DuelingDQN", "discrete", "multi", True, True, SAVED, {}),
    ("BootstrappedDQN", "image", "multi", False, True, ONNX, {"agent__residual_stages": [2]}),
    ("BootstrappedDQN", "vector", "discrete", False, True, TFLITE, {}),
    ("Rainbow", "vector", "discrete", False, True, ONNX, {"env__normalize_observation": True}),
    ("Rainbow", "image", "multi", False, True, TFLITE, {"agent__residual_stages": [2]}),
    ("QuantileRegressionDQN", "discrete", "discrete", False, False, ONNX, {}),
    ("IQN", "vector", "multi", False, True, ONNX, {}),
    ("IQN", "vector", "discrete", False, False, TFLITE, {"agent__noisy_layers": True}),
    ("PQN", "vector", "discrete", False, True, ONNX, {}),
    ("DFP", "image", "discrete", False, False, ONNX, {"agent__pool_image_features": True}),
    ("DFP", "vector", "multi", False, True, TFLITE, {"env__normalize_observation": True}),
    ("NAF", "vector", "box", False, False, ONNX, {}),
    ("TD3", "vector", "box", True, False, TFLITE, {}),
    ("SAC", "vector", "multi", False, True, TFLITE, {"agent__simba_blocks": True}),
    ("TQC", "vector", "box", False, False, ONNX, {}),
    ("CrossQ", "vector", "box", False, False, ONNX, {"agent__state_dependent_noise": True}),
    ("BC", "vector", "mixed", False, True, TFLITE, {"agent__load_memory_from_file_path": "gone"}),
    ("IQL", "vector", "box", False, False, ONNX, {"agent__load_memory_from_file_path": "gone"}),
]


def exported(folder, combination, suffix, fields):
    preset = make_preset(combination)
    for name, value in fields.items():
        part, field = name.split("__")
        setattr(getattr(preset, part), field, value)
    seen = Measurements.wanted_by(preset.agent).widen(OBSERVATIONS[combination.observation], {})
    actions = ACTIONS[combination.action]
    run = random_run(folder / "run", preset, seen, actions, masked=combination.mask)
    return export_policy(run, folder / f"policy{suffix}")


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{Combination(*case[:5])}{case[5]}")
def test_each_kind_of_agent_exports(tmp_path, case):
    agreement = exported(tmp_path, Combination(*case[:5]), *case[5:]).agreement
    assert (agreement.ties, agreement.tolerance) == (0, 1e-3)
    assert agreement.score_difference < 1e-4


@pytest.mark.parametrize(
    ("agent", "action", "policy", "suffix", "draws"),
    [
        ("ActorCritic", "mixed", "Categorical", ONNX, 4),
        ("DQN", "multi", "EGreedy", ONNX, 19),
        ("ClippedPPO", "mixed", "EGreedy", TFLITE, 5),
        ("DQN", "discrete", "Boltzmann", TFLITE, 3),
        ("DDPG", "box", "AdditiveNoise", SAVED, 2),
    ],
)
def test_chance_in_evaluation_comes_in_as_noise(tmp_path, agent, action, policy, suffix, draws):
    combination = Combination(agent, "vector", action, False, action != "box")
    done = exported(tmp_path, combination, suffix, {"exploration__evaluation_policy": policy})
    assert done.signature.inputs["noise"].shape == (draws,)
    assert done.agreement.ties == 0


def test_normal_noise_samples_the_policy_and_none_gives_its_best_action(tmp_path):
    preset = small_preset("unused", exploration__evaluation_policy="Categorical")
    run = random_run(tmp_path / "run", preset, VECTOR, spaces.Discrete(3), spread=1.5)
    policy = open_file(export_policy(run, tmp_path / "policy.onnx").path)
    noise = np.random.default_rng(0).standard_normal((40_000, 3), np.float32)
    noise[0] = 0
    outputs = policy(observation=np.full((len(noise), 3), 0.5), noise=noise)
    odds = np.exp(outputs["scores"][0])
    assert odds.max() > 2 * odds.min()
    shares = np.bincount(outputs["action"]) / len(noise)
    np.testing.assert_allclose(shares, odds / odds.sum(), atol=0.01)
    assert outputs["action"][0] == odds.argmax()
    assert "noise" not in export_policy(run, tmp_path / "greedy", greedy=True).signature.inputs


def test_nec_takes_its_dictionaries_along_and_one_may_be_empty(tmp_path):
    """The mask never allows the middle action."""
    preset = make_preset(Combination("NEC", "vector", "discrete", False, True))
    preset.stop_at_return, preset.evaluation_episodes = None, 0
    run = coach.train(preset, steps=256, experiment_path=tmp_path / "run").path
    for suffix in SUFFIXES:
        policy = open_file(export_policy(run, tmp_path / f"policy{suffix}").path)
        for cue, best in ((-1.0, -1), (1.0, 1)):
            outputs = policy(observation=np.full((1, 3), cue), action_mask=np.ones((1, 3), bool))
            assert (outputs["action"][0], outputs["scores"][0, 1]) == (best, 0)


ODD_OBSERVATIONS = spaces.Dict(
    {
        "Front Camera": spaces.Box(0, 255, (2, 3, 9, 12), np.uint8),
        "front camera": spaces.Box(0, 255, (7, 9), np.int32),
        "heights": spaces.Box(-5, 5, (8, 6, 3)),
        "labels": spaces.Box(0, 255, (9, 8, 1), np.uint8),
        "ram": spaces.Box(0, 255, (4,), np.uint8),
        "scalars": spaces.Tuple(
            [spaces.Box(-np.inf, np.inf, (), np.float64), spaces.Discrete(3, start=-7)]
        ),
        "bits": spaces.Box(0, 1, (2,), bool),
        "counts": spaces.MultiDiscrete([[2, 3], [4, 1]], np.int16, start=[[5, 0], [-2, 9]]),
        "half": spaces.Box(-1, 1, (2,), np.float16),
    }
)
ODD_ACTIONS = spaces.Dict(
    mask=spaces.MultiBinary([2, 1]),
    grid=spaces.Box(-0.1, 0.1, (2, 2), np.float64),
    open=spaces.Box(np.float32([-np.inf, 3, -np.inf]), np.float32([np.inf, np.inf, -2])),
    fixed=spaces.Box(7, 7, ()),
    whole=spaces.Tuple(
        [spaces.Box(0, 255, (2,), np.uint8), spaces.Box(10**12, 10**12 + 5, (2,), np.int64)]
    ),
    gear=spaces.Discrete(4, start=10**10),
    far=spaces.Box(1000, 1000.01, (2,)),
)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_odd_spaces_give_members_of_the_action_space(tmp_path, suffix):
    preset = small_preset("unused", coach.ClippedPPO, env__grayscale=True)
    preset.env.desired_observation_width, preset.env.desired_observation_height = 4, 5
    preset.agent.embedder_layers, preset.agent.initial_policy_std = [3], 0.05
    run = random_run(
        tmp_path / "run", preset, ODD_OBSERVATIONS, ODD_ACTIONS, labels=["labels"], spread=1
    )
    done = export_policy(run, tmp_path / f"policy{suffix}")
    assert {"observation_front_camera", "observation_front_camera_"} < done.signature.inputs.keys()
    assert done.signature.outputs["action_mask_"].keys == ("mask",)

    ODD_OBSERVATIONS.seed(0)
    seen = ODD_OBSERVATIONS.sample()
    inputs = {
        name: np.array([pick(seen, port.keys)], port.dtype)
        for name, port in done.signature.inputs.items()
    }
    outputs, live = open_file(done.path)(**inputs), coach.load_policy(run).act(seen)
    for name, port in done.signature.outputs.items():
        if port.keys:
            assert pick(ODD_ACTIONS, port.keys).contains(np.asarray(outputs[name][0])), name
            np.testing.assert_allclose(outputs[name][0] - 1.0 * pick(live, port.keys), 0, atol=1e-4)
