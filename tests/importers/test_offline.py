"""The offline algorithms of DI-engine and RLlib."""

import pytest

from coach.importers.report import KeyFate
from tests.importers.helpers import check, di_engine, fates, rllib

pytestmark = pytest.mark.usefixtures("in_tmp")
OFFLINE = {
    "agent.collect_new_data": False,
    "agent.load_memory_from_file_path": "datasets/pendulum",
    "agent.held_out_share": 0,
    "agent.num_consecutive_training_steps": 1,
    "num_heatup_steps": 0,
    "env.envs_per_worker": 1,
}


@pytest.mark.parametrize(
    ("kind", "learn", "expected", "lacking"),
    [
        (
            "cql",
            {"min_q_weight": 4, "with_lagrange": True},
            {"agent.type": "CQLAgent", "agent.conservative_weight": 4},
            ["policy.learn.with_lagrange"],
        ),
        (
            "iql",
            {"tau": 0.9, "beta": 0.05, "train_epoch": 3},
            {"agent.type": "IQLAgent", "agent.expectile": 0.9, "agent.advantage_sharpness": 1},
            ["policy.learn.train_epoch"],
        ),
        (
            "td3_bc",
            {"alpha": 2, "normalize_states": True},
            {"agent.value_weight": 2, "agent.policy_delay": 2, "env.normalize_observation": True},
            [],
        ),
    ],
)
def test_di_engines_offline_policies_collect_nothing(kind, learn, expected, lacking):
    learn = learn | {"update_per_collect": 5}
    file = di_engine(kind, "pendulum", learn=learn, random_collect_size=99)
    found = fates(check(file, OFFLINE | expected, lacking))
    assert found["policy.random_collect_size"] is KeyFate.DEAD
    assert found["policy.learn.update_per_collect"] is KeyFate.DEAD


def test_rllibs_cql_counts_the_steps_that_it_learns_from():
    config = {"train_batch_size": 100, "target_network_update_freq": 250, "min_q_weight": 2}
    file = rllib("CQL", "Pendulum-v1", {"timesteps_total": 5000}, input="logs.json", **config)
    expected = {
        "agent.type": "CQLAgent",
        "agent.conservative_weight": 2,
        "agent.num_steps_between_copying_online_weights_to_target": 3,
        "num_env_steps": 50,
    }
    check(file, OFFLINE | expected, lacking=["input", "bc_iters"])
