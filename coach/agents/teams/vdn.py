"""Value-decomposition networks (Sunehag et al., 2017, arXiv:1706.05296)."""

import dataclasses

from coach.agents.parts.checks import require_game
from coach.agents.value_optimization import DiscreteValueAgent
from coach.backend import Tensor, Tensors, tf
from coach.env_spec import (
    CENTRAL_STATE,
    FIRST,
    MASK,
    NOISE,
    STATE,
    TARGET_STATE,
    Array,
    Arrays,
    EnvironmentSpec,
)
from coach.learning.compiled_step import Metrics
from coach.losses.value import regression_loss
from coach.memories import MemoryContext, Observations, Transitions
from coach.memories.batches import NEXT
from coach.memories.sequences import ReplaySample
from coach.memories.team_replay import ACTS, PRESENT, TeamReplay
from coach.parameters import VDN, Preset


class VDNAgent(DiscreteValueAgent):
    """Q-learning for a team, whose value is the sum of its agents' values.

    The K agents share one network, and each acts by that on its own observation. A transition is
    one step of the whole team, as `TeamReplay` describes.
    """

    params: VDN
    memory: TeamReplay

    def __init__(self, preset: Preset, env_spec: EnvironmentSpec, envs: int, seed: int) -> None:
        self.team_size = env_spec.team_size or 1
        super().__init__(preset, env_spec, envs, seed)
        self.target = self.make_target(self.network)
        """The target network."""

    def make_memory(self, context: MemoryContext) -> TeamReplay:
        unroll = self.graph_function(self._states_before)
        return TeamReplay(dataclasses.replace(context, unroll=unroll), self.team_size)

    def train_step(self, batch: Transitions) -> Tensors:
        """One gradient step on the team's TD error, and then the target network's update."""
        metrics = self.main_optimizer.minimize(self.team_loss, batch)
        self.target.update()
        return metrics

    def team_loss(self, batch: Transitions) -> tuple[Tensors, Tensors]:
        """The [B] regression of Q_team(s, a) on its target, and metrics."""
        actions = tf.reshape(batch.actions, [-1, self.team_size, self.env_spec.action_size])
        indices = tf.reduce_sum(tf.cast(actions, tf.int64) * self.joint_actions.strides, axis=-1)
        q = self._by_team(self.network(self._by_agent(batch.observations), training=True).q)
        taken = tf.where(batch[ACTS] > 0, tf.gather(q, indices, batch_dims=2), 0.0)
        values = self.mix(taken, batch[CENTRAL_STATE])
        targets = tf.stop_gradient(self.team_targets(batch))
        losses = regression_loss(values, targets, self.params.replace_mse_with_huber_loss)
        metrics = {"td_error": tf.abs(targets - values), "mean_q": values}
        return {"q": batch.weights * losses}, metrics

    def team_targets(self, batch: Transitions) -> Tensor:
        """The [B] targets r + γ Q⁻_team(s′, a′), where each agent takes its best legal action."""
        after = batch.next_observations
        inputs = self._by_agent(after)
        target_q = self.target(inputs).q
        scores = self.network(inputs).q if self.params.double_targets else target_q
        best = self._by_team(tf.gather(target_q, tf.argmax(scores, axis=-1), batch_dims=1))
        best = tf.where(after[PRESENT] > 0, best, 0.0)
        return batch.rewards + batch.discounts * self.target_mix(best, after[CENTRAL_STATE])

    def mix(self, values: Tensor, states: Tensor) -> Tensor:
        """The team's [B] values, from its agents' [B, K] values in [B, S] states of the game.

        An agent that is not in the game has the value 0.
        """
        return tf.reduce_sum(values, axis=-1)

    def target_mix(self, values: Tensor, states: Tensor) -> Tensor:
        """The same for the target network's values."""
        return self.mix(values, states)

    def prepare(self, experience: ReplaySample) -> tuple[Transitions, Metrics]:
        """Add the noise of noisy layers."""
        batch, rows = experience.steps, len(experience.ids)
        batch.update(self.learning_noise(rows))
        for key, noise in self.learning_noise(rows, for_target=True).items():
            batch[NEXT + key] = noise
        return batch, {}

    def estimate_values(self, decisions: Arrays) -> Array | None:
        """One agent's values only rank its actions. A return is known of the whole team alone."""
        return None

    def compile_training(self) -> None:
        require_game(type(self).__name__, self.env_spec, "For one agent, use DQN.")
        super().compile_training()

    # Between the B rows of teams, and the network's K * B rows: seat after seat, so that the
    # steps of an LSTM's sequence stay together.

    def _by_agent(self, team: Observations) -> Observations:
        size = self.team_size
        inputs = Observations()
        for key, values in team.items():
            if key in (ACTS, PRESENT, CENTRAL_STATE, FIRST):
                continue
            if key == NOISE:
                inputs[key] = tf.tile(values, [size, 1])
                continue
            if key in (MASK, STATE, TARGET_STATE):
                values = tf.reshape(values, [-1, size, values.shape[1] // size])
            inputs[key] = tf.concat(tf.unstack(values, size, axis=1), axis=0)
        if FIRST in team:  # an agent's sequence also starts where it joins
            was_absent = tf.roll(team[ACTS], 1, axis=0) == 0
            inputs[FIRST] = tf.reshape(tf.transpose(was_absent) | team[FIRST], [-1])
        return inputs

    def _by_team(self, values: Tensor) -> Tensor:
        """From [K * B, ...] to [B, K, ...]."""
        return tf.stack(tf.split(values, self.team_size), axis=1)

    def _states_before(self, team: Observations) -> Tensors:
        """The recurrent states before each step of some sequences: online, and the target's."""
        inputs = self._by_agent(team)
        is_first = inputs[FIRST][:, tf.newaxis]
        states = {}
        for key, after in (STATE, self.network(inputs)), (TARGET_STATE, self.target(inputs)):
            before = tf.where(is_first, inputs[STATE], tf.roll(after[STATE], 1, axis=0))
            states[key] = tf.concat(tf.split(before, self.team_size), axis=1)
        return states
