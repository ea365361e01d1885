"""Learning from a replay: what the off-policy and imitation agents share."""

import functools
import itertools
from collections.abc import Sequence

import numpy as np

from coach.agents.actor import Actor
from coach.agents.agent import Agent, BufferSizes
from coach.agents.feeder import Feeder
from coach.agents.prefetch import Prefetcher
from coach.agents.replay_schedule import ReplaySchedule
from coach.agents.targets import TARGET_STATE, WithTarget
from coach.backend import GPUS, Tensor, Tensors, tf
from coach.env_spec import FIRST, MASK, STATE, Array, Arrays, Demonstration, EnvironmentSpec, Steps
from coach.exploration.policies import random_actions
from coach.memories.batches import Batch, Batcher
from coach.memories.replay import Replay
from coach.memories.ring import Ring
from coach.networks.compiled import Compiled
from coach.networks.learner import Signals
from coach.parameters import Preset

_BYTES_IN_ONE_CALL = 32 << 20
_LEAST_PRIORITY = 1e-6
_MOST_UNOBSERVED = 32


class FromReplay(Agent):
    """Heats up, stores every step, and learns from batches drawn at random.

    A batch holds the network's inputs and the `'action'`; the `'reward'` and `'discount'` over
    `horizon` steps, and the inputs there, which `following(batch)` gives; and what `extras` adds.
    """

    schedule: ReplaySchedule
    imitates = False
    waits_for_episodes = False
    """Whether a step can be learned from only once `finish_episode` has seen its episode."""
    checkpoint_fields = {
        "unobserved": "_unobserved",
        "heatup_actor": "_heatup_actor",
        "feeder": "feeder",
        "prefetcher": "_prefetcher",
    }

    def __init__(self, preset: Preset, env_spec: EnvironmentSpec, envs: int, seed: int) -> None:
        super().__init__(preset, env_spec, envs, seed)
        self._prioritized = preset.agent.prioritized_replay
        self._exponent = preset.agent.priority_exponent if self._prioritized else 0
        self._errors = tf.Variable(tf.zeros(0), shape=(None,), trainable=False)
        self._unobserved: list[Arrays] = []
        self.feeder = Feeder(self, self.schedule, imitates=self.imitates)
        # An LSTM's batches are made with the network, which the update is changing.
        wanted = not self.network.state_size and preset.prefetch_batches
        self._prefetcher = Prefetcher(self._draw, is_on=bool(GPUS if wanted is None else wanted))
        self._heatup_actor: Actor | None = None
        if self.schedule.heats_up_by_network:
            self._heatup_actor = self.make_actor(envs, int(self.random.integers(2**31)))

    def make_schedule(self) -> ReplaySchedule:
        sizes = self.envs, self.network.state_size
        return ReplaySchedule(self.preset, self.env_spec, *sizes, waits=self.waits_for_episodes)

    # What an algorithm may define

    @property
    def horizon(self) -> int:
        return max(int(self.preset.agent.n_step), 1)

    def extras(self, replay: Replay, ids: Array) -> Arrays:
        """More [S] arrays for the loss, for these rows."""
        return {}

    def finish_episode(self, replay: Replay, ids: Array) -> None:
        """`ids` ends with the row of the last observation."""

    def weighted(self, batch: Tensors, losses: Tensor, errors: Tensor) -> Tensor:
        """The losses as prioritised replay needs them. The errors become the new priorities."""
        if not self._prioritized:
            return losses
        self._errors.scatter_update(tf.IndexedSlices(tf.abs(errors), batch["row"]))
        return batch["weight"] * losses

    # Playing

    def decide(self, envs: Array, observations: Arrays) -> Arrays:
        self.actor.exploration.steps = max(self.steps - self.schedule.heatup, 0)
        is_hot = self.steps >= self.schedule.heatup
        needs_network = self._heatup_actor or self.waits_for_episodes or self.network.state_size
        decision = self.actor.act(envs, observations) if is_hot or needs_network else observations
        if is_hot:
            return decision
        if self._heatup_actor:
            return decision | {"action": self._heatup_actor.choose(envs, decision)}
        legal = observations.get(MASK)
        return decision | {"action": random_actions(self.env_spec, len(envs), legal, self.random)}

    def observe(self, steps: Steps) -> None:
        super().observe(steps)
        if self.network.normalizes and self.preset.train:
            self._unobserved.append(steps.observations)
            if len(self._unobserved) == _MOST_UNOBSERVED:
                self._move_statistics()

    def _move_statistics(self) -> None:
        if seen := self._unobserved:
            self.network.observe({key: np.concatenate([e[key] for e in seen]) for key in seen[0]})
            seen.clear()

    def demonstrate(self, episodes: Sequence[Demonstration], lengths: Sequence[int]) -> None:
        self.feeder.fill(episodes, np.arange(len(episodes)))

    # Learning

    def learn(self) -> Signals | None:
        replay = self.schedule.replay
        while replay.finished:
            ids = replay.finished.pop(0)
            held = ids[ids >= replay.ring.oldest]
            if len(held := held[replay.is_intact(held)]) > 1:
                self.finish_episode(replay, held)
                replay.release(ids, since=held[0])
        self.notices += self.schedule.news()
        if not (updates := self.schedule.updates_due()):
            return None
        self._move_statistics()
        signals = None
        for done in range(0, updates, self._updates_in_one_call):
            signals = self._update(min(updates - done, self._updates_in_one_call)) or signals
        if not self.schedule.plays:
            self.steps += updates
            self.feeder.keep_up(updates * self.preset.batch_size)
        self.anneal()
        return signals

    @functools.cached_property
    def _updates_in_one_call(self) -> int:
        rows = self.sequences * (2 * self.schedule.sequence_length + self.schedule.burn_in)
        batch_bytes = rows * (self.env_spec.observation_bytes + 8 * self.network.state_size)
        return max(1, _BYTES_IN_ONE_CALL // batch_bytes)

    @functools.cached_property
    def sequences(self) -> int:
        """In each minibatch."""
        return -(-self.preset.batch_size // self.schedule.sequence_length)

    def _update(self, updates: int) -> Signals | None:
        if not (learned := self._prefetcher.use(updates, self._learn_from)):
            return None
        signals, starts, bounds = learned
        if self._prioritized:
            errors = np.maximum.reduceat(self._errors.numpy(), bounds[:-1])
            self.schedule.replay.ring.prioritize(
                starts, (errors + _LEAST_PRIORITY) ** self._exponent
            )
        return signals

    def _draw(self, updates: int) -> Arrays:
        """A batch, and under `'starts'` and `'bounds'` where its sequences lie."""
        replay, each = self.schedule.replay, self.sequences
        starts = replay.draw(updates * each, self.random, self.schedule.burn_in)
        if not starts.size:
            return {}
        batch = self.batch(replay, starts)
        if self._prioritized:
            weights = replay.ring.priorities(starts).reshape(updates, each) ** -self._beta()
            weights = np.repeat(weights / weights.max(axis=1, keepdims=True), np.diff(batch.bounds))
            batch.steps["weight"] = weights.astype(np.float32)
            batch.steps["row"] = np.arange(len(batch.ids), dtype=np.int32)
        return batch.steps | {"starts": starts, "bounds": batch.bounds}

    def _learn_from(self, steps: Arrays) -> tuple[Signals, Array, Array]:
        starts, bounds = steps.pop("starts"), steps.pop("bounds")
        edges = itertools.pairwise(bounds[:: self.sequences].tolist())
        if self._prioritized:
            self._errors.assign(np.zeros(bounds[-1], np.float32))
        signals = self.learner.update(self.loss, steps, [np.arange(*pair) for pair in edges])
        own = self.action_signals(steps["action"]) if self.schedule.plays else {}
        return signals | own, starts, bounds

    def _beta(self) -> float:
        agent = self.preset.agent
        return float(
            self.annealing.value(agent.importance_exponent, agent.final_importance_exponent)
        )

    def batch(self, replay: Replay, starts: Array) -> Batch:
        batch = self._batcher(replay, starts)
        batch.steps.update(self.extras(replay, batch.ids))
        return batch

    @functools.cached_property
    def _batcher(self) -> Batcher:
        unroll = Compiled(self._states_before) if self.network.state_size else None
        return Batcher(self.horizon, self.schedule.sequence_length, self.schedule.burn_in, unroll)

    def _states_before(self, inputs: Tensors) -> Tensors:
        after = {STATE: self.network(inputs)[STATE]}
        if isinstance(self, WithTarget):
            after[TARGET_STATE] = self.target_network(inputs)[STATE]
        first = inputs[FIRST][:, tf.newaxis]
        return {key: tf.where(first, inputs[STATE], tf.roll(x, 1, 0)) for key, x in after.items()}

    def buffer_sizes(self) -> BufferSizes:
        return BufferSizes(0, self.schedule.row_bytes, self.schedule.affordable)

    def warm_up(self) -> None:
        self.anneal()
        self.notices += self.schedule.news()
        if self._prioritized:  # to refuse a schedule without an end before the first step
            self._beta()
        saved = self.random.bit_generator.state
        steps = self.blank_batch()
        self.random.bit_generator.state = saved
        if self._prioritized:
            steps |= {"weight": np.ones(1, np.float32), "row": np.zeros(1, np.int32)}
        self.learner.compile(self.loss, steps)

    def blank_batch(self) -> Arrays:
        """One step of the right shapes."""
        blank, env = self.blank_rollout(), np.zeros(1, int)
        replay = Replay(self.env_spec, 1, Ring(2, grows=False, prioritized=False))
        replay.begin(env, blank.steps, {"action": blank.steps["action"]})
        fields = dict.fromkeys(("reward", "discount", "return"), blank.steps["reward"])
        replay.complete(env, fields, blank.final, np.ones(1, bool))
        return self.batch(replay, env).steps
