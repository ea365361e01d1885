"""DI-engine's configs mean what they mean there."""

import math

import pytest

from coach.errors import InputError
from coach.importers.report import KeyFate
from tests.importers.helpers import check, di_engine, fates, imported


@pytest.mark.parametrize(
    ("kind", "policy", "expected"),
    [
        (
            "dqn",
            {"learn": {"update_per_collect": 5}, "collect": {"n_sample": 20}},
            {
                "env.level": "CartPole-v0",
                "agent.discount": 0.97,
                "agent.double_targets": True,
                "agent.dueling": True,
                "agent.dueling_units": 64,
                "agent.embedder_layers": [128, 128, 64],
                "num_heatup_steps": 0,
                # Every 100 updates, at 4 steps for each.
                "agent.num_steps_between_copying_online_weights_to_target": 400,
            },
        ),
        (
            "c51",
            {"priority": True, "priority_IS_weight": True},
            {"agent.dueling": False, "agent.head_layers": [64], "agent.importance_exponent": 0},
        ),
        ("qrdqn", {"nstep": 3}, {"agent.atoms": 32, "agent.n_step": 3}),
        (
            "rainbow",
            {"collect": {"n_sample": 10}},
            {"agent.noisy_layers": True, "agent.priority_exponent": 0.6, "schedule_steps": 10**6},
        ),
        (
            "a2c",
            {"collect": {"n_sample": 64}},
            {
                "agent.type": "A2CAgent",
                "agent.num_steps_between_gradient_updates": 16,
                "agent.discount": 0.9,
            },
        ),
        (
            "a2c",
            {"collect": {"n_sample": 128}},
            {
                "agent.optimization_epochs": 1,
                "agent.clip_likelihood_ratio_using_epsilon": None,
                "evaluate_every_x_training_iterations": 2000,
            },
        ),
        (
            "pg",
            {"collect": {"n_episode": 8}},
            {"agent.episodes_per_rollout": 8, "clip_gradients": 5},
        ),
        ("impala", {"collect": {"n_sample": 64}}, {"agent.use_vtrace": True}),
        ("ppg", {"collect": {"n_sample": 64}}, {"agent.rollouts_per_auxiliary_phase": 8}),
        (
            "ppo",
            {
                "collect": {"n_sample": 100},
                "learn": {"lr_scheduler": {"epoch_num": 30, "min_lr_lambda": 0.5}},
            },
            {"final_learning_rate": 1.5e-4, "schedule_steps": 3000},
        ),
    ],
)
def test_the_meaning_of(kind, policy, expected):
    check(di_engine(kind, **policy), expected)


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("ddpg", {"agent.num_critics": 1, "num_heatup_steps": 25_000}),
        ("td3", {"agent.policy_delay": 2, "agent.target_policy_noise": 0.2}),
        ("sac", {"agent.initial_entropy_temperature": 0.2, "agent.middleware_layers": [64, 64]}),
    ],
)
def test_the_meaning_with_continuous_actions(kind, expected):
    policy = {"collect": {"n_sample": 10}, "learn": {"ignore_done": True}}
    period = {"agent.num_steps_between_copying_online_weights_to_target": 10}
    check(di_engine(kind, "pendulum", **policy), expected | period)


def test_epsilon_decays_exponentially_from_the_first_step():
    # After a heat-up of one period, 1/e of the way from 0.95 to 0.1 is left.
    expected = {
        "exploration.epsilon_decays_exponentially": True,
        "exploration.epsilon_decay_steps": 10_000,
        "exploration.initial_epsilon": pytest.approx(0.1 + 0.85 / math.e, abs=1e-6),
    }
    check(di_engine("dqn", random_collect_size=10_000), expected)


def test_cloning():
    file = di_engine("bc", learn={"optimizer": "Adam", "weight_decay": None})
    check(file, {"agent.type": "BCAgent", "batch_size": 32})


def test_the_discount_counts_only_where_the_algorithm_reads_it():
    file = di_engine("dqn", learn={"discount_factor": 0.5})
    assert (
        fates(check(file, {"agent.discount": 0.97}))["policy.learn.discount_factor"] is KeyFate.DEAD
    )


def ppo(after):
    return di_engine("ppo", collect={"n_sample": 64}, after=after)


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        (
            "serial_pipeline_onpolicy((main_config, create_config), 7, max_env_step=1e4)",
            (7, 10_000),
        ),
        (
            "for s in range(3, 6):\n serial_pipeline([main_config, create_config], seed=s)",
            (3, None),
        ),
        (
            "import argparse\n"
            "def train(args, steps=2 * 10**3):\n"
            "    serial_pipeline([main_config, create_config], args.seed, max_env_step=steps)\n"
            "if __name__ == '__main__':\n"
            "    parser = argparse.ArgumentParser()\n"
            "    parser.add_argument('-s', '--seed', type=int, default=5)\n"
            "    train(parser.parse_args())",
            (5, 2000),
        ),
    ],
)
def test_the_seed_and_the_budget_come_from_the_main_block(after, expected):
    check(ppo(after), dict(zip(("seed", "num_env_steps"), expected, strict=True)))


@pytest.mark.parametrize(
    "change",
    [
        "main_config.policy.collect.n_sample = 128",
        "main_config['policy']['collect']['n_sample'] *= 2",
        "main_config.policy.collect.update(n_sample=32 * main_config.env.collector_env_num)",
        "main_config = deep_merge_dicts(main_config, {'policy': {'collect': {'n_sample': 128}}})",
    ],
)
def test_later_changes_to_a_config_count(change):
    check(ppo(change), {"agent.num_consecutive_playing_steps": 128})


@pytest.mark.parametrize(
    ("after", "lacking"),
    [
        ("serial_pipeline_gail([main_config, create_config])", "serial_pipeline_gail(…)"),
        ("tweak(main_config.policy)", "tweak(…)"),
        ("if torch.cuda.is_available():\n main_config.policy.collect.n_sample = 1", "a statement"),
        ("main_config.policy.learn = dict(dual_clip=3)", "policy.learn.dual_clip"),
    ],
)
def test_what_cannot_be_followed_stops_the_run(after, lacking):
    check(ppo(after), {}, [lacking])


MODEL = """
class Net(nn.Module):
    def __init__(self, width=16):
        self.trunk = nn.Sequential(nn.Conv2d(4, 8, 5, stride=2), nn.ELU(), nn.Flatten(), {extra})
        self.actor, self.critic = (
            DiscreteHead(width, 2, activation=nn.ELU()),
            RegressionHead(width, 1, layer_num=1, activation=nn.ELU()),
        )

    def compute_actor_critic(self, x):
        x = F.elu(self.trunk(x.float()))
        return dict(logit=self.actor(x)["logit"], value=self.critic({into})["pred"].squeeze(-1))

serial_pipeline_onpolicy([main_config, create_config], model=Net(width=24))
"""


def test_a_plain_model_of_the_files_own_is_read():
    expected = {
        "agent.embedder_layers": [[8, 5, 2], 24],
        "agent.head_layers": [24],
        "agent.hidden_layers_activation_function": "elu",
        "agent.use_separate_networks_per_head": False,
    }
    check(ppo(MODEL.format(extra="nn.Linear(99, width)", into="x")), expected)


@pytest.mark.parametrize(
    ("extra", "into", "why"),
    [
        ("nn.LayerNorm(99)", "x", "no layer like the LayerNorm"),
        ("nn.Linear(99, width, bias=False)", "x", "further arguments"),
        ("nn.Linear(99, width)", "x + x", "not one layer after another"),
        ("nn.Linear(99, width)", "x.detach()", "no layer like the detach"),
    ],
)
def test_another_model_gives_way_to_the_default_and_that_is_said(extra, into, why):
    file = ppo(MODEL.format(extra=extra, into=into))
    result = check(file, {"agent.embedder_layers": [128, 128, 64]}, ["__main__.model"])
    (finding,) = result.report.of(KeyFate.UNSUPPORTED)
    assert why in finding.detail and "default model takes its place" in finding.detail


def test_another_algorithm_is_refused_with_the_nearest():
    with pytest.raises(InputError, match=r"line 2: .* no algorithm 'fqf'. The nearest is 'iqn'"):
        imported(di_engine("fqf"))
