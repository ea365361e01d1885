"""Finding, stepping and refusing games, and the `policies` of a preset. Nothing here learns."""

import functools
from contextlib import closing, contextmanager

import numpy as np
import pettingzoo
import pytest
from pettingzoo.utils import BaseParallelWrapper, BaseWrapper

import coach
from coach.console.console import Console
from coach.errors import BadValueError
from coach.game_spec import ACTING, COMPLETED, GAME_STATE, LEFT, REWARDS, TERMINATED
from coach.multi_agent.plans import plan_policies
from coach.parameters.overrides import apply_overrides
from coach.parameters.validation import validate
from coach.preprocessing.game_interface import GameInterface
from coach.training.builder import Builder
from coach.workers.cluster.rows import RowCodec
from coach.workers.seeds import SeedStream
from coach.workers.shared_buffers import SharedBuffers
from tests.multi_agent.games import GeneratedParallel, Nim, Signal
from tests.toys import small_preset

FIRST = np.zeros(1, int)


@contextmanager
def pool_of(level, agent=coach.ActorCritic, **fields):
    builder = Builder(validate(small_preset(level, agent, **fields)), Console())
    with closing(builder.pool(1, SeedStream())) as pool:
        yield pool


def step(pool, *action):
    pool.send(FIRST, np.float32([action or np.zeros(pool.env_spec.action_size)]))
    return pool.receive()


def seats_by_policy(level, policies, **fields):
    with pool_of(level, **fields) as pool:
        plans = plan_policies(validate(small_preset(level, policies=policies)), pool.interface)
    return {plan.name: plan.seats for plan in plans}


@pytest.mark.parametrize(
    ("level", "policies"),
    [
        ("mpe/simple_spread-v4", {"agent": (0, 1, 2)}),
        ("mpe2.simple_speaker_listener_v4:env", {"speaker": (0,), "listener": (1,)}),
        ("classic/connect_four-v3", {"player": (0, 1)}),
        ("Foraging-2s-8x8-2p-2f-coop-v3", {"agent": (0, 1)}),
        (Nim(), {"player": (0, 1)}),
        (functools.partial(GeneratedParallel, blues=None), {"agent": tuple(range(16))}),
    ],
    ids=["parallel id", "function", "id", "foraging", "instance", "anonymous"],
)
def test_any_kind_of_level_gets_a_policy_for_each_kind_of_agent(level, policies):
    preset = validate(coach.preset_for(level))
    with closing(Builder(preset, Console()).pool(2, SeedStream())) as pool:
        assert {plan.name: plan.seats for plan in plan_policies(preset, pool.interface)} == policies
        stored = GameInterface.from_json(pool.interface.to_json())
    assert stored == pool.interface


def test_an_illegal_move_terminates_and_costs_only_the_mover():
    with pool_of("classic/tictactoe-v3") as pool:
        assert step(pool, 4, 0).observations[ACTING].tolist() == [[False, True]]
        last = step(pool, 0, 4)
    assert (last.done[0], last.rewards[0]) == (True, -0.5)
    assert last.observations[REWARDS].tolist() == [[0, -1]]
    assert last.observations[TERMINATED].all()
    assert last.observations[COMPLETED].all()


def test_foragings_time_limit_is_no_termination():
    with pool_of("Foraging-2s-8x8-2p-2f-coop-v3") as pool:
        steps = [step(pool) for _ in range(50)]
    assert [each.done[0] for each in steps] == [False] * 49 + [True]
    assert steps[-1].observations[LEFT].all()
    assert not steps[-1].observations[TERMINATED].any()


def test_foragings_start_depends_only_on_the_seed():
    with closing(coach.make_env(small_preset("Foraging-2s-8x8-2p-2f-coop-v3"))) as game:
        np.testing.assert_equal(game.reset(seed=0), game.reset(seed=0))


def test_the_state_is_sent_only_to_an_agent_that_needs_it():
    class Central(coach.ClippedPPO):
        _needs_state = True

    with pool_of(Signal) as pool:
        assert GAME_STATE not in pool.observations(FIRST)
    with pool_of(Nim, Central) as pool:  # which has none
        assert GAME_STATE not in pool.observations(FIRST)
    with pool_of(Signal, policies={"speaker": {"agent_type": Central}}) as pool:
        cue = pool.observations(FIRST)["observation/observation@0"].argmax()
        states = [step(pool).observations[GAME_STATE].tolist() for _ in range(2)]
    assert states == [[[cue, 1]], [[cue, 2]]]


def test_a_games_rows_cross_a_clusters_network_whole():
    with pool_of(Signal, env__observation_stack_size=2) as pool:
        here, there = pool._buffers, SharedBuffers(pool.env_spec, 1)
        sender, receiver = (RowCodec(pool.env_spec, each, slice(0, 1)) for each in (here, there))
        for _ in range(2):
            step(pool, 1, 2)
            here.acting[:] = there.acting[:] = True
            receiver.unpack_step(sender.pack_step())
            np.testing.assert_equal(there.observations, here.observations)
        np.testing.assert_equal(there.last_observations, here.last_observations)


class Bonus(BaseParallelWrapper):
    """Pays the speaker extra, and with `leaves` takes it out after a step, with no word of that."""

    def __init__(self, env, amount, leaves=False):
        super().__init__(env)
        self.amount, self.leaves = amount, leaves

    def step(self, actions):
        observations, rewards, *rest = super().step({"speaker_0": 0} | actions)
        if self.leaves:
            self.env.agents = self.env.agents[1:]
            del observations["speaker_0"]
        return observations, rewards | {"speaker_0": self.amount}, *rest


def test_wrappers_and_calls_reach_the_game():
    with pool_of(Signal, env__wrappers=[(Bonus, {"amount": 3})]) as pool:
        assert step(pool).observations[REWARDS].tolist() == [[3, 0]]
        assert pool.call_envs("state")[0][0, 1] == 1
    assert isinstance(coach.make_env(small_preset(Signal)), pettingzoo.ParallelEnv)


def test_an_agent_that_vanishes_is_terminated_and_its_later_rewards_are_reported(capsys):
    with pool_of(Signal, env__wrappers=[(Bonus, {"amount": 3, "leaves": True})]) as pool:
        assert step(pool).observations[TERMINATED].tolist() == [[True, False]]
        assert step(pool).observations[REWARDS][0, 0] == 0
    assert "reward to 'speaker_0' after it had left" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("nan", r"gave nan as observation\[1\] of 'listener_0'"),
        ("nan reward", "gave the reward nan"),
        ("shape", r"agent 'listener_0': The observation has the shape \(2,\)"),
        ("rewards", r"agent 'listener_0': step gave \[1, 2\] as reward"),
        ("one reward", "each a dict by agent"),
        ("old reset", r"reset must return \(observations, infos\)"),
        ("stranger", "'listener_1', which is not among its possible_agents"),
    ],
)
def test_a_faulty_game_is_explained(fault, message):
    with (
        pytest.raises((coach.InputError, BadValueError), match=message),
        pool_of(Signal, env__arguments={"fault": fault}) as pool,
    ):
        step(pool)


class Lingering(BaseWrapper):
    def step(self, action):
        if action is not None:
            super().step(action)


def test_a_dead_agent_that_stays_is_refused_and_not_waited_for():
    with pool_of(Nim, env__wrappers=[Lingering]) as pool, pytest.raises(coach.InputError) as error:
        [step(pool) for _ in range(8)]
    assert "_was_dead_step" in str(error.value)


class Seedless(Signal):
    def reset(self):
        return super().reset()


class Agentless(Signal):
    def reset(self, seed=None, options=None):
        return {}, {}


class ForRLlib(Signal):
    def step(self, actions):
        observations, rewards, _, _, infos = super().step(actions)
        return observations, rewards, {"__all__": True}, {}, infos


class Unprepared(Nim):
    def reset(self, seed=None, options=None):
        super().reset(seed)
        del self.infos, self._cumulative_rewards


class Numbered(Nim):
    def reset(self, seed=None, options=None):
        super().reset(seed)
        self.agent_selection = 0


@pytest.mark.parametrize(
    ("level", "message"),
    [
        (Seedless, r"does not fit PettingZoo .* reset\(self, seed=None, options=None\)"),
        (Agentless, "reset does not set self.agents,"),
        (ForRLlib, "'__all__'.* Set each agent's own termination"),
        (Unprepared, "reset does not set self._cumulative_rewards, self.infos,"),
        (Numbered, r"agent_selection is 0, but must be one of its agents, \['player_0'"),
    ],
)
def test_a_game_that_misses_the_interface_is_told_how(level, message):
    with pytest.raises(coach.InputError, match=message), pool_of(level) as pool:
        step(pool)


class NeverAddsUp(Nim):
    def _accumulate_rewards(self):
        pass


class NeverStartsAnew(Nim):
    def step(self, action):
        self.rewards = dict.fromkeys(self.agents, 1)
        self._accumulate_rewards()
        super().step(action)


class PaysTheAbsent(GeneratedParallel):
    def begin(self, seed):
        super().begin(seed)
        self.agents, self.birth = ["red_0"], 0

    def take(self, agent, action):
        pass

    def step(self, actions):
        observations, rewards, *rest = super().step(actions)
        return observations, rewards | {"blue_0": 1, "common": 1}, *rest


@pytest.mark.parametrize(
    ("level", "warning"),
    [
        (NeverAddsUp, "self._accumulate_rewards()"),
        (NeverStartsAnew, "set the mover's self._cumulative_rewards to 0"),
        (PaysTheAbsent, "reward to 'blue_0' before it had joined"),
        (Nim, None),
        ("classic/tictactoe-v3", None),
        ("mpe2.simple_speaker_listener_v4:env", None),
    ],
)
def test_rewards_that_go_astray_are_reported_once(level, warning, capsys):
    with pool_of(level) as pool:
        for _ in range(60):
            step(pool)
    assert [warning in line for line in capsys.readouterr().err.splitlines()] == (
        [True] if warning else []
    )


@pytest.mark.slow
def test_further_workers_and_the_evaluation_do_not_repeat_a_warning(capsys):
    """The stones differ from seed to seed, and so does the loser, whom this warning names."""
    preset = validate(small_preset(NeverAddsUp, num_threads=2))
    builder = Builder(preset, Console(quiet=True))
    for envs, seed in (2, 0), (1, 1), (1, 2), (1, 3):
        builder.seed = seed
        preset.num_threads = envs
        with closing(builder.pool(envs, SeedStream())) as pool:
            for _ in range(60):
                pool.send(pool.idle(), np.zeros((envs, pool.env_spec.action_size), np.float32))
                pool.receive()
    assert capsys.readouterr().err.count("Warning") == 1


class MaskedOnSight(Nim):
    def observation_space(self, agent):
        return super().observation_space(agent)["observation"]

    def observe(self, agent):
        self.infos[agent] = {"action_mask": super().observe(agent)["action_mask"]}
        return self.stones


def test_a_mask_may_come_into_info_only_when_its_agent_observes():
    with pool_of(MaskedOnSight) as pool:
        assert pool.env_spec.masked


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"env__frame_skip": 2}, "env.frame_skip must be 1"),
        ({"env__arguments": {"max_episode_steps": 5}}, "must truncate its agents itself"),
        ({"env__arguments": {"reds": 9, "blues": None}, "env__max_agents": 1}, "env.max_agents"),
        ({"env__wrappers": [lambda env: None]}, "the wrapped PettingZoo environment"),
        ({"env__level": "classic/conect_four-v3"}, "Did you mean 'classic/connect_four-v3'"),
        ({"collect_while_learning": True}, "collect_while_learning does not work in a game"),
        ({"agent__info_keys": ["cost"]}, "info_keys does not work in a game"),
        ({"policies": {"red": {"agent_type": "DFP"}}}, "policy 'red'.*measurements"),
        ({"policies": {"red": {"agent_type": "DAgger"}}}, "policy 'red'.*autopilot"),
        ({"policies": {"red": {"agent_type": "SAC", "agent": {"hindsight_goals": 1}}}}, "goal"),
        ({"policies": {"red": {"exploration_type": "OUExploration"}}}, "policy 'red'.*OUProcess"),
        ({"policies": {"rde": {}}}, "no such agent. Did you mean 'red'"),
        ({"policies": {"all": {"agents": "*"}}}, "'red_0' and 'blue_0', whose spaces differ"),
        ({"policies": {"red": {}, "red_1": {}}}, "'red' and 'red_1' both have 'red_1'"),
        ({"policies": {"red": {"run": "nowhere"}}}, "nowhere is not a run folder"),
        (
            {"policies": {"red": {"script": "random"}, "blue": {"script": "random"}}},
            "nothing learns",
        ),
    ],
)
def test_what_cannot_train_is_refused_before_a_folder_is_made(fields, message, in_tmp):
    with pytest.raises(coach.InputError, match=message):
        coach.train(small_preset(GeneratedParallel, **fields), steps=10)
    assert not list(in_tmp.iterdir())


def test_the_agents_that_no_entry_names_still_share_a_policy():
    policies = {"odd": {"agents": ["red_1", "red_3"]}, "blue_1": {}}
    found = seats_by_policy(GeneratedParallel, policies, env__arguments={"reds": 4, "blues": 2})
    assert found == {"red": (0, 2), "odd": (1, 3), "blue": (4,), "blue_1": (5,)}


def test_all_mistakes_in_policies_are_reported_at_once():
    preset = small_preset(Signal, learning_rate=-1)
    preset.policies = {
        "a": {"lerning_rate": 1, "agent": coach.DQN, "env": {"level": "x"}},
        "b": {"agent_type": "DQM"},
        "c": {"run": "x", "batch_size": 3},
    }
    apply_overrides(preset, "policies.d.agent.discont=0.9; policies.d.batch_size=0")
    with pytest.raises(coach.InputError) as error:
        validate(preset)
    expected = [
        "learning_rate is -1",
        "Did you mean 'learning_rate'",
        "A class goes into agent_type",
        "policies.a.env has 'level'",
        "Did you mean 'DQN'",
        "policies.c has 'batch_size'",
        "In policies.d: batch_size is 0",
        "Did you mean agent.discount",
    ]
    lines = str(error.value).splitlines()[1:]
    assert [part in line for part, line in zip(expected, lines, strict=True)] == [True] * 8
