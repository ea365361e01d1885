"""What a game pays is what its policies' memories hold, whoever dies, joins or waits."""

from collections import defaultdict
from contextlib import closing
from statistics import fmean

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import coach
from coach.agents import Agent
from coach.console.console import Console
from coach.memories import ReplayBuffer
from coach.parameters.validation import validate
from coach.training.builder import Builder
from coach.training.games import build_game_agent
from coach.training.resume import ResumeState
from coach.workers.seeds import SeedStream
from tests.multi_agent.games import GeneratedParallel, GeneratedTurns, Ledger
from tests.toys import small_preset

SEEN = "observation/observation"
MEMORIES = {
    "rollouts": (coach.ClippedPPO, {"agent__step_until_collecting_full_episodes": False}),
    "episodes": (coach.ClippedPPO, {"agent__step_until_collecting_full_episodes": True}),
    "fragments": (coach.ActorCritic, {"agent__num_steps_between_gradient_updates": 2}),
    "replay": (coach.DQN, {"agent__num_transitions_in_experience_replay": 5000}),
}
games = st.fixed_dictionaries(
    {
        "reds": st.integers(1, 3),
        "blues": st.none() | st.integers(0, 2),  # None leaves possible_agents out
        "death": st.sampled_from([0.15, 0, 0.5]),
        "birth": st.sampled_from([0.5, 0, 1]),
        "length": st.sampled_from([9, 1, 50]),
        "masks": st.sampled_from(["info", "observation"]),
    }
)


def transitions_of(rollout):
    """(observation, next observation, reward, discount) of each step."""
    steps = rollout.steps
    return zip(
        steps[SEEN],
        rollout.next_inputs([SEEN])[SEEN],
        steps["reward"],
        steps["discount"],
        strict=True,
    )


def remaining_transitions(memory):
    if not isinstance(memory, ReplayBuffer):
        closed = memory.fragments.closed
        return [each for fragment in closed for each in transitions_of(fragment)]
    ring = memory.storage.ring
    ids = np.arange(ring.end)
    ids = ids[ring.read("offered", ids)]
    if not ids.size:
        return []
    seen, after = ring.read(SEEN, ids), ring.read(SEEN, ring.read("next", ids))
    return zip(seen, after, ring.read("reward", ids), ring.read("discount", ids), strict=True)


def play(preset, envs):
    """Returns all stored transitions, and the return and the info of each finished episode."""
    builder = Builder(validate(preset), Console(quiet=True))
    stored, episodes, returns = [], [], np.zeros(envs)
    with closing(builder.pool(envs, SeedStream())) as pool:
        agent = build_game_agent(builder, pool, ResumeState(builder.preset, None, builder.console))
        memories = [each.memory for each in agent.learners.values()]
        for _ in range(80):
            pool.send(pool.idle(), agent.act(pool.idle(), pool.observations(pool.idle())))
            steps = pool.receive()
            agent.observe(steps)
            returns += steps.rewards
            for env in np.flatnonzero(steps.done):
                episodes.append((returns[env], steps.episode_infos[env]))
                returns[env] = 0
            for memory in memories:
                if not isinstance(memory, ReplayBuffer):
                    stored += [each for taken in memory.take() for each in transitions_of(taken)]
    return stored + [
        each for memory in memories for each in remaining_transitions(memory)
    ], episodes


@pytest.mark.slow
@pytest.mark.parametrize("memory", MEMORIES)
@pytest.mark.parametrize("level", [GeneratedParallel, GeneratedTurns])
def test_each_agents_stored_rewards_add_up_to_the_games(level, memory, monkeypatch, capsys):
    monkeypatch.setattr(Agent, "compile_training", lambda self: None)  # nothing learns here

    @settings(max_examples=8)
    @given(games, st.integers(1, 3), st.integers(3, 12), st.integers(0, 1000))
    def check(arguments, envs, rollout, seed):
        ledger = Ledger()
        agent, fields = MEMORIES[memory]
        preset = small_preset(level, agent, seed=seed, env__max_agents=4, **fields)
        preset.env.arguments = arguments | {"ledger": ledger}
        preset.agent.num_consecutive_playing_steps = rollout
        preset.agent.standardize_rewards = False
        preset.agent.embedder_layers = []
        stored, episodes = play(preset, envs)

        lives = defaultdict(list)
        for (life, age), after, reward, discount in stored:
            assert after.tolist() == [life, age + 1]
            lives[life].append((age, float(reward), discount))
        assert ledger.terminated
        for life, terminated in ledger.terminated.items():
            if not ledger.actions[life]:  # it left before its first turn
                assert life not in lives
                continue
            ages, rewards, discounts = zip(*sorted(lives[life]), strict=True)
            assert sum(rewards) == ledger.paid[life]
            assert ages == tuple(range(ledger.actions[life]))
            assert (all(discounts[:-1]), discounts[-1] == 0) == (True, terminated)

        for (mean, info), agents in zip(episodes, ledger.episodes, strict=True):
            assert mean == pytest.approx(fmean(ledger.paid[life] for life in agents))
            by_policy = defaultdict(list)
            for life, name in agents.items():
                policy = "agent" if arguments["blues"] is None else name.partition("_")[0]
                by_policy[f"return.{policy}"].append(ledger.paid[life])
            assert info == {name: fmean(paid) for name, paid in by_policy.items()}

    check()
    assert "reward" not in capsys.readouterr().err
