"""Small PettingZoo games."""

import itertools
from collections import defaultdict
from typing import ClassVar

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv, ParallelEnv


class Ledger:
    """What every life in some generated games was paid, and how it ended."""

    def __init__(self):
        self.numbers = itertools.count(1)
        self.paid = defaultdict(float)
        self.actions = defaultdict(int)
        self.terminated = {}
        """For each life that has ended, whether that was no mere truncation."""
        self.episodes = []
        """The lives of each finished episode, with their agents."""

    def __deepcopy__(self, memo):
        return self


class Generated:
    """Agents die, join and are paid at random. Each sees the number of its life, and its age.

    `red` agents have masks, in `info` or in the observation. `blue` ones have other spaces.
    """

    metadata: ClassVar = {}

    def __init__(self, reds=2, blues=1, death=0.2, birth=0.3, length=6, masks="info", ledger=None):
        self.names = [f"red_{i}" for i in range(reds)] + [f"blue_{i}" for i in range(blues or 0)]
        if blues is not None:
            self.possible_agents = self.names
        self.death, self.birth, self.length, self.masks = death, birth, length, masks
        self.ledger = ledger
        self.array = np.zeros(2, np.float32)

    def observation_space(self, agent):
        box = spaces.Box(0, np.inf, (2,))
        if self.masks == "observation" and agent.startswith("red"):
            return spaces.Dict({"observation": box, "action_mask": spaces.MultiBinary(3)})
        return box

    def action_space(self, agent):
        return spaces.Discrete(3, start=1) if agent.startswith("red") else spaces.Discrete(2)

    def begin(self, seed):
        self.random = np.random.default_rng(seed)
        self.book = self.ledger or Ledger()
        self.agents, self.lives, self.legal, self.time = [], {}, {}, 0
        self.episode = {}
        for name in self.names:
            if not self.agents or self.random.random() < 0.6:
                self.join(name)

    def join(self, name):
        if not hasattr(self, "possible_agents"):
            name = f"red_{len(self.episode) + 100}"
        self.agents.append(name)
        self.lives[name] = next(self.book.numbers)
        self.episode[self.lives[name]] = name
        self.legal[name] = self.random.permutation([1, 1, 0]).astype(np.int8)

    def maybe_join(self):
        absent = [name for name in self.names if name not in self.agents]
        has_room = len(self.agents) < len(self.names)
        if has_room and self.time < self.length and self.random.random() < self.birth:
            self.join(absent[0])

    def take(self, agent, action):
        assert self.action_space(agent).contains(action)
        assert agent.startswith("blue") or self.legal[agent][action - 1]
        self.book.actions[self.lives[agent]] += 1
        self.legal[agent] = self.random.permutation([1, 1, 0]).astype(np.int8)

    def pay(self, agent):
        reward = self.random.integers(-8, 9) / 4  # whose sums are exact
        self.book.paid[self.lives[agent]] += reward
        return reward

    def fate(self, agent):
        terminated = bool(self.random.random() < self.death)
        truncated = self.time >= self.length
        if terminated or truncated:
            self.book.terminated[self.lives[agent]] = terminated
        return terminated, truncated

    def see(self, agent, array):
        array[:] = self.lives[agent], self.book.actions[self.lives[agent]]
        if self.masks == "observation" and agent.startswith("red"):
            return {"observation": array, "action_mask": self.legal[agent]}
        return array

    def info(self, agent):
        is_masked = self.masks == "info"
        return (
            {"action_mask": self.legal[agent] if agent.startswith("red") else None}
            if is_masked
            else {}
        )


class GeneratedParallel(Generated, ParallelEnv):
    def reset(self, seed=None, options=None):
        self.begin(seed)
        return self.observations(), {agent: self.info(agent) for agent in self.agents}

    def observations(self):
        seen = {agent: self.see(agent, np.zeros(2, np.float32)) for agent in self.agents}
        return seen | {"common": "no agent"}

    def step(self, actions):
        assert set(actions) == set(self.agents)
        self.time += 1
        for agent, action in actions.items():
            self.take(agent, action)
        fates = {agent: self.fate(agent) for agent in self.agents}
        self.maybe_join()
        observations = self.observations()
        rewards = {agent: self.pay(agent) for agent in self.agents if self.random.random() < 0.8}
        infos = {agent: self.info(agent) for agent in self.agents}
        self.agents = [agent for agent in self.agents if not any(fates.get(agent, ()))]
        if not self.agents:
            self.book.episodes.append(self.episode)
        terminations = {agent: fate[0] for agent, fate in fates.items()}
        truncations = {agent: fate[1] for agent, fate in fates.items()}
        return observations, rewards, terminations, truncations, infos


class GeneratedTurns(Generated, AECEnv):
    """Turns come in any order, and everyone may be paid or die on anyone's turn."""

    def reset(self, seed=None, options=None):
        self.rewards, self._cumulative_rewards = {}, {}
        self.terminations, self.truncations, self.infos = {}, {}, {}
        self.begin(seed)
        self.agent_selection = self.agents[0]
        self._skip_agent_selection = None

    def join(self, name):
        super().join(name)
        name = self.agents[-1]
        self.rewards[name] = self._cumulative_rewards[name] = 0.0
        self.terminations[name] = self.truncations[name] = False
        self.infos[name] = self.info(name)

    def observe(self, agent):
        return self.see(agent, self.array)

    def step(self, action):
        mover = self.agent_selection
        if self.terminations[mover] or self.truncations[mover]:
            self._was_dead_step(action)
            if not self.agents:
                self.book.episodes.append(self.episode)
            return
        self.time += 1
        self.take(mover, action)
        self.infos[mover] = self.info(mover)
        self._cumulative_rewards[mover] = 0.0
        self.maybe_join()
        living = []
        for agent in self.agents:
            self.rewards[agent] = self.pay(agent)
            self.terminations[agent], self.truncations[agent] = fate = self.fate(agent)
            if not any(fate):
                living.append(agent)
        self._accumulate_rewards()
        self.agent_selection = str(self.random.choice(living or self.agents))
        self._deads_step_first()


class Signal(ParallelEnv):
    """The speaker sees a cue, and the listener must name it a step later. Chance earns 1/3."""

    metadata: ClassVar = {}
    possible_agents: ClassVar = ["speaker_0", "listener_0"]

    def __init__(self, fault=None):
        self.fault = fault

    def observation_space(self, agent):
        return spaces.Discrete(3) if agent == "speaker_0" else spaces.Box(0, 1, (3,))

    def action_space(self, agent):
        return spaces.Discrete(3)

    def reset(self, seed=None, options=None):
        self.agents = list(self.possible_agents)
        self.cue, self.time = int(np.random.default_rng(seed).integers(3)), 0
        observations = {"speaker_0": self.cue, "listener_0": np.zeros(3, np.float32)}
        return observations if self.fault == "old reset" else (observations, {})

    def state(self):
        return np.array([[self.cue, self.time]])

    def step(self, actions):
        self.time += 1
        heard = np.eye(3, dtype=np.float32)[actions["speaker_0"]]
        is_over = self.time == 2
        reward = float(is_over and actions["listener_0"] == self.cue)
        rewards = dict.fromkeys(self.agents, reward)
        terminations = dict.fromkeys(self.agents, is_over)
        infos = {agent: {"is_success": bool(reward)} for agent in self.agents}
        if is_over:
            self.agents = []
        match self.fault:
            case "nan":
                heard[1] = np.nan
            case "shape":
                heard = heard[:2]
            case "nan reward":
                rewards["listener_0"] = np.nan
            case "rewards":
                rewards["listener_0"] = [1, 2]
            case "one reward":
                rewards = reward
            case "stranger":
                self.agents = [*self.agents, "listener_1"]
        observations = {"speaker_0": self.cue, "listener_0": heard, "listener_1": heard}
        return observations, rewards, terminations, {}, infos


class Nim(AECEnv):
    """Take one or two stones, and win with the last. From 4, 5, 7 or 8, the first player can."""

    metadata: ClassVar = {}
    possible_agents: ClassVar = ["player_0", "player_1"]

    def observation_space(self, agent):
        return spaces.Dict(
            {"observation": spaces.Discrete(9), "action_mask": spaces.MultiBinary(2)}
        )

    def action_space(self, agent):
        return spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        self.stones = int(np.random.default_rng(seed).choice([4, 5, 7, 8]))
        self.agents = list(self.possible_agents)
        self.agent_selection = self.agents[0]
        self.rewards = dict.fromkeys(self.agents, 0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict.fromkeys(self.agents, False)
        self.infos = {agent: {} for agent in self.agents}

    def observe(self, agent):
        return {"observation": self.stones, "action_mask": np.int8(self.stones >= np.array([1, 2]))}

    def step(self, action):
        mover = self.agent_selection
        if self.terminations[mover]:
            self._was_dead_step(action)
            return
        self.stones -= action + 1
        assert self.stones >= 0
        if not self.stones:
            self.rewards = {agent: 1 if agent == mover else -1 for agent in self.agents}
            self.terminations = dict.fromkeys(self.agents, True)
            self._accumulate_rewards()
        self.agent_selection = self.agents[1 - self.agents.index(mover)]


def best_nim_move(observation, action_mask, random):
    """Leaves a multiple of three stones if it can, and otherwise plays at random."""
    rest = int(observation["observation"].argmax()) % 3
    return rest - 1 if rest else int(random.integers(2))
