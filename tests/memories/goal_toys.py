"""A goal environment with every habit that hindsight must cope with, and a replay that plays it."""

from contextlib import closing, contextmanager
from dataclasses import dataclass, field

import gymnasium
import numpy as np
from gymnasium import spaces

import coach
from coach.memories import MemoryContext, ReplayBuffer
from coach.memories.rewards import RewardScaler
from coach.parameters.validation import validate
from coach.workers.goals import GoalFunctions
from coach.workers.pool import EnvPool
from coach.workers.seeds import SeedStream
from coach.workers.worker import WorkerConfig
from tests.toys import small_preset

LEFT, STAY, RIGHT, CRASH = range(4)
GOAL_SPACES = {
    "vector": spaces.Box(-99, 99, (1,), np.float64),
    "table": spaces.Box(-99, 99, (2, 2), np.int64),
    "discrete": spaces.Discrete(199, start=-99),
    "multi": spaces.MultiDiscrete([199, 199], start=[-99, -99]),
}


@dataclass(frozen=True)
class Played:
    episode: object
    place: int
    """Where the step led."""
    goal: int
    crashed: bool
    cost: float


@dataclass
class Line(gymnasium.Env):
    """Walk from 0 to a goal on a line, in up to `length` steps.

    `CRASH` goes right, costs 5 and ends the episode, which `compute_reward` does not know. The
    observation is the index in `log` of the step that led to it.
    """

    goal: int | None = None
    length: int = 6
    ends_at_goal: bool = True
    tells_ends: bool = True
    """Whether its `compute_terminated` is more than a placeholder."""
    tolerance: int | None = None
    """With one, the reward is minus the distance, and success lies within this."""
    has_cost: bool = False
    """Whether `compute_reward` subtracts `info['cost']`."""
    takes_batches: bool = True
    space: str = "vector"
    log: list = field(default_factory=list)

    def __post_init__(self):
        goals = self.goals = GOAL_SPACES[self.space]
        self.observation_space = spaces.Dict(
            observation=spaces.Box(-1, np.inf, (1,)), achieved_goal=goals, desired_goal=goals
        )
        self.action_space = spaces.Discrete(4)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.time, self.episode = 0, 0, object()
        self.target = self.goal or int(self.np_random.choice([-2, 1, 2, 3]))
        return self.show(-1), {}

    def show(self, index):
        achieved, desired = (
            np.full(self.goals.shape, x, self.goals.dtype) for x in (self.place, self.target)
        )
        observation = np.float32([index])
        return {"observation": observation, "achieved_goal": achieved, "desired_goal": desired}

    def step(self, action):
        self.time += 1
        self.place += min(int(action), RIGHT) - 1
        is_success = abs(self.place - self.target) <= (self.tolerance or 0)
        crashed = action == CRASH and not is_success
        cost = 0.7 * action if self.has_cost else 0.0
        self.log.append(Played(self.episode, self.place, self.target, crashed, cost))
        reward, terminated = self.judge(self.log[-1], self.target)
        info = {"cost": cost, "is_success": is_success}
        return self.show(len(self.log) - 1), reward, terminated, self.time == self.length, info

    def judge(self, step, goal):
        """The reward and the termination that `step` gives under any goal."""
        distance = abs(step.place - goal)
        reward = -float(distance > 0) if self.tolerance is None else -distance
        ends = self.ends_at_goal and distance <= (self.tolerance or 0)
        return reward - step.cost - 5 * step.crashed, bool(ends or step.crashed)

    def distance(self, achieved, desired):
        assert achieved.dtype == desired.dtype == self.goals.dtype
        axes = tuple(range(-len(self.goals.shape), 0)) if self.takes_batches else None
        return np.abs(achieved - desired).max(axis=axes)

    def compute_reward(self, achieved, desired, info):
        distance = self.distance(achieved, desired)
        reward = -1.0 * (distance > 0) if self.tolerance is None else -distance
        return reward - info["cost"] if self.has_cost else reward

    def compute_terminated(self, achieved, desired, info):
        if not self.tells_ends:
            raise NotImplementedError
        return self.ends_at_goal and self.distance(achieved, desired) <= (self.tolerance or 0)


class Player:
    """A replay with hindsight, and the environments that fill it. γ is 0.5. No network is made."""

    def __init__(self, preset, pool):
        self.pool, self.said, self.normalized = pool, [], []
        self.random = np.random.default_rng(0)
        context = MemoryContext(
            preset=preset,
            env_spec=pool.env_spec,
            envs=pool.size,
            random=self.random,
            rewards=RewardScaler(preset, pool.size),
            state_size=0,
            is_on_gpu=False,
            normalizes=preset.env.normalize_observation,
            update_normalizers=self.normalized.append,
            unroll=None,
            annealed=lambda start, final: start,
            notify=self.said.append,
        )
        self.functions = GoalFunctions(pool, self.said.append)
        self.functions.check()
        self.replay = ReplayBuffer(context)
        self.replay.relabel_with(self.functions)

    def play(self, *actions, env=0):
        envs = np.array([env])
        for action in actions:
            row = np.float32([[action]])
            self.replay.begin(envs, self.pool.observations(envs) | {"action": row})
            self.pool.send(envs, row)
            steps = self.pool.receive()
            self.replay.complete(steps, steps.observations)

    def sample(self, updates=1):
        return self.replay.sample(updates, self.random)

    def outcomes(self):
        """Each (place reached, goal) in a large sample, with its reward and discount."""
        batch = self.sample(updates=40).steps
        places = batch.next_observations.part("achieved_goal")[:, -1]
        goals = batch.observations.part("desired_goal")[:, -1]
        rows = set(zip(places, goals, batch.rewards, batch.discounts, strict=True))
        found = {(place, goal): (reward, discount) for place, goal, reward, discount in rows}
        assert len(found) == len(rows)
        return found


@contextmanager
def player(level, envs=1, processes=0, **fields):
    fields = {"agent__hindsight_goals": 4, "agent__discount": 0.5} | fields
    preset = validate(small_preset(level, coach.DQN, **fields))
    keys = tuple(preset.agent.info_keys)
    config = WorkerConfig(preset.env, "nearest", 0, range(envs), info_keys=keys)
    with closing(EnvPool(config, SeedStream(), processes, 60, restarts=1)) as pool:
        yield Player(preset, pool)
