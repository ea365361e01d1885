"""The three reference experiments, in their own formats, are the shipped presets."""

import pytest
import yaml

from coach.catalog import find_preset
from coach.importers.report import KeyFate
from coach.parameters.validation import validate
from tests.importers.helpers import FILES, fates, fields, imported


@pytest.mark.parametrize(
    ("file", "shipped", "seed"),
    [
        ("qbert_config.py", "Qbert_PPO", 0),
        ("walker_config.py", "BipedalWalker_PPOPG", 1),
        ("miner.yaml", "Miner_PPG", None),
    ],
)
def test_it_imports_to_the_shipped_preset_with_the_files_seed(file, shipped, seed):
    expected = fields(validate(find_preset(shipped))) | {"seed": seed}
    ours = {name for name in expected if name.startswith("test")}

    found = fields(find_preset(FILES / file))

    assert {k: found[k] for k in found.keys() - ours} == {
        k: expected[k] for k in found.keys() - ours
    }


@pytest.mark.parametrize(
    ("file", "dead"),
    [
        ("qbert_config.py", "policy.learn.update_per_collect env.stop_value"),
        ("walker_config.py", "env.env_id env.stop_value policy.learn.adv_norm"),
        (
            "miner.yaml",
            "vf_clip_param grad_clip vf_share_layers aux_lr value_lr same_lr_everywhere "
            "final_entropy_coeff normalize_actions clip_actions preprocessor_pref",
        ),
    ],
)
def test_its_dead_keys_are_reported_as_such(file, dead):
    found = fates(imported(FILES / file))
    assert {key: found[key] for key in dead.split()} == dict.fromkeys(dead.split(), KeyFate.DEAD)


def test_every_key_is_named_when_it_trains(capsys):
    def leaves(table):
        return [x for k, v in table.items() for x in (leaves(v) if isinstance(v, dict) else [k])]

    find_preset(FILES / "miner.yaml")

    said = capsys.readouterr().err.replace(".", " ").replace(",", " ").split()
    assert set(leaves(yaml.safe_load((FILES / "miner.yaml").read_text()))) <= set(said)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "smaller"),
    [
        (
            "qbert_config.py",
            "env.envs_per_worker=2; agent.num_consecutive_playing_steps=16; batch_size=16; "
            "agent.optimization_epochs=1",
        ),
        (
            "walker_config.py",
            "env.arguments={'max_episode_steps': 4}; agent.episodes_per_rollout=8",
        ),
        (
            "miner.yaml",
            "env.envs_per_worker=2; agent.num_consecutive_playing_steps=16; batch_size=16; "
            "agent.residual_stages=[4]; agent.middleware_layers=[8]; agent.auxiliary_batch_size=16",
        ),
    ],
)
def test_it_trains_without_being_accepted(file, smaller, cli):
    result = cli(
        "-p", FILES / file, "--steps", 32, "-cp", f"{smaller}; evaluation_episodes=0", "--json"
    )
    assert result.returncode == 0, result.stderr
    assert yaml.safe_load(result.stdout)["updates"] > 0
