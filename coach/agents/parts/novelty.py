"""Random network distillation, RND (Burda et al., 2018, arXiv:1810.12894)."""

import dataclasses
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from coach.backend import Tensor, Tensors, tf
from coach.env_spec import DESIRED_GOAL, Array, Arrays, Input, input_key, select
from coach.errors import BadValueError, InputError
from coach.learning.compiled_step import Metrics
from coach.learning.update_rules import make_update_rule
from coach.losses.novelty import distillation_loss
from coach.memories import ReplayBuffer
from coach.memories.fragments import Rollout
from coach.memories.rollout_buffers import RolloutBuffer, shuffled_minibatches
from coach.memories.sequences import ReplaySample
from coach.networks.embedders import Embedders
from coach.networks.layers import MLP, Composite, LayerFactory
from coach.networks.scaling import Normalizer
from coach.parameters import AgentParameters
from coach.state import State, Stateful

if TYPE_CHECKING:
    from coach.agents.agent import Agent

FEATURES = 32
"""The outputs of each of the two networks."""
REPLAYED_SHARE = 0.25
"""The share of a replay's sample that the predictor learns from. Of a rollout, it takes all."""
BATCH_SIZE = 64
BONUS_LIMIT = 5.0
"""In standard deviations."""
_LEAST_STD = 1e-3
"""As a share of the mean error, so that mere rounding earns no bonus."""
_BYTES_IN_A_PASS = 8 << 20


def make_bonus(agent: "Agent") -> "NoveltyBonus | NoBonus":
    """The bonus that the agent's `rnd_weight` asks for."""
    return NoveltyBonus(agent) if agent.params.rnd_weight else NoBonus()


class NoBonus:
    """Stands in for `NoveltyBonus`, and leaves rewards and checkpoints as they are."""

    def add_to(self, experience: Any) -> tuple[Any, Metrics]:
        return experience, {}

    def entries(self) -> State:
        return {}

    def restore_entries(self, agent_state: State) -> None:
        pass


class FeatureNetwork(Composite):
    """From standardised inputs to `FEATURES` numbers."""

    def __init__(self, inputs: dict[str, Input], agent: AgentParameters, seed: int) -> None:
        super().__init__(dtype="float32", autocast=False)
        make = LayerFactory(agent, "float32", seed)
        self.embedders = Embedders(inputs, agent, make)
        self.head = MLP(agent.rnd_layers, FEATURES, 1.0, make)

    def call(self, parts: list[Tensor]) -> Tensor:
        return self.head(self.embedders(parts))


class NoveltyBonus(Stateful):
    """Adds to each reward a bonus for how unfamiliar the next observation is.

    A predictor learns to give the outputs of a fixed, random target network. Its error stays high
    for observations that it has seldom seen. The bonus is that error, standardised over the rollout
    or sample. With its mean at 0, it pays neither for staying alive nor for ending an episode.
    """

    checkpoint_fields = {
        "normalizers": "normalizers",
        "target": "target",
        "predictor": "predictor",
        "optimizer": "_optimizer_state",
        "random": "_random",
    }

    def __init__(self, agent: "Agent") -> None:
        _require_fitting_memory(agent)
        params, env_spec = agent.params, agent.env_spec
        self._weight, self._final_weight = params.rnd_weight, params.final_rnd_weight
        self._annealing = agent.annealing
        self._annealing.value(self._weight, self._final_weight)  # refuses a schedule without an end
        self._rate = params.rnd_learning_rate
        self._placement = agent.placement
        self._rows_in_a_pass = max(_BYTES_IN_A_PASS // env_spec.observation_bytes, 1)
        self._random = np.random.default_rng(agent.random.integers(2**31))

        # A new goal is nothing that the agent has discovered.
        inputs = {name: part for name, part in env_spec.inputs.items() if name != DESIRED_GOAL}
        self._keys = [input_key(name) for name in inputs]
        seeds = self._random.integers(2**31, size=2).tolist()
        with self._placement.scope():
            self.normalizers = [Normalizer(part.shape) for part in inputs.values()]
            self.target = FeatureNetwork(inputs, params, seeds[0])
            self.predictor = FeatureNetwork(inputs, params, seeds[1])
            blank = self._own_inputs(env_spec.blank_observations(1))
            self._errors({key: tf.constant(x) for key, x in blank.items()})  # makes the weights
            self._rule = make_update_rule(self.predictor.trainable_weights, agent.preset)
        self._compiled_errors = agent.graph_function(self._errors)
        self._compiled_step = agent.graph_function(self._train_step)

    def add_to(self, experience: Rollout | ReplaySample) -> tuple[Rollout | ReplaySample, Metrics]:
        """Return the experience with the bonus in its rewards, and metrics. Then learn from it."""
        if isinstance(experience, Rollout):
            observations, share = experience.next_inputs(self._keys), 1.0
        else:
            observations = self._own_inputs(experience.steps.next_observations)
            share = REPLAYED_SHARE
        errors = self.measure(observations)
        standardized = (errors - errors.mean()) / (
            errors.std() + _LEAST_STD * errors.mean() + 1e-12
        )
        weight = self._annealing.value(self._weight, self._final_weight)
        bonuses = weight * standardized.clip(-BONUS_LIMIT, BONUS_LIMIT)
        self.train(observations, share)

        rewards = (experience.steps["reward"] + bonuses).astype(np.float32)
        steps: Any = experience.steps | {"reward": rewards}  # a sample's stay `Transitions`
        metrics = {"rnd/error": float(errors.mean()), "rnd/bonus": float(np.abs(bonuses).mean())}
        return dataclasses.replace(experience, steps=steps), metrics

    def measure(self, observations: Arrays) -> Array:
        """Add these observations to the inputs' statistics, and return the [B] errors on them."""
        count, size = len(observations[self._keys[0]]), self._rows_in_a_pass
        passes = [select(observations, slice(at, at + size)) for at in range(0, count, size)]
        with self._placement.scope():
            for each in passes:
                for key, normalizer in zip(self._keys, self.normalizers, strict=True):
                    normalizer.observe(each[key])
        errors = np.concatenate([self._compiled_errors(each) for each in passes])
        if not np.isfinite(errors).all():
            raise BadValueError("RND's error is no longer finite. Lower agent.rnd_learning_rate.")
        return errors

    def train(self, observations: Arrays, share: float = 1.0) -> None:
        """Update the predictor on a random share of these observations."""
        minibatches = shuffled_minibatches(
            len(observations[self._keys[0]]), BATCH_SIZE, 1, self._random
        )
        for rows in minibatches[: math.ceil(share * len(minibatches))]:
            self._compiled_step(select(observations, rows))

    def entries(self) -> State:
        """What it adds to its agent's state in a checkpoint."""
        return {"rnd": self.state()}

    def restore_entries(self, agent_state: State) -> None:
        """Restore the bonus from its agent's checkpoint. It starts anew if that has no bonus."""
        if "rnd" in agent_state:
            self.restore(agent_state["rnd"])

    def _errors(self, observations: Tensors) -> Tensor:
        parts = [
            normalizer(tf.cast(observations[key], tf.float32))
            for key, normalizer in zip(self._keys, self.normalizers, strict=True)
        ]
        return distillation_loss(self.predictor(parts), self.target(parts))

    def _train_step(self, observations: Tensors) -> Tensor:
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(self._errors(observations))
        gradients = tape.gradient(
            loss,
            [weight.value for weight in self.predictor.trainable_weights],
            unconnected_gradients="zero",
        )
        dense = [tf.convert_to_tensor(gradient) for gradient in gradients]
        self._rule.apply(self._rule.join(dense), tf.constant(float(self._rate)))
        return loss

    def _own_inputs(self, inputs: Arrays) -> Arrays:
        return {key: inputs[key] for key in self._keys}

    @property
    def _optimizer_state(self) -> list[Array]:
        return self._rule.get_state()

    @_optimizer_state.setter
    def _optimizer_state(self, state: list[Array]) -> None:
        self._rule.set_state(state)


def _require_fitting_memory(agent: "Agent") -> None:
    memory = agent.memory
    has_replay = isinstance(memory, ReplayBuffer) and memory.bootstraps_from_rewards
    if not memory.is_online:
        reason = "this agent learns from a dataset, and has nothing to explore"
    elif not has_replay and not isinstance(memory, RolloutBuffer):
        reason = (
            "this agent learns from stored returns or measurements, which would lack the bonus. "
            "Use ClippedPPO, DQN or SAC"
        )
    else:
        return
    raise InputError(f"agent.rnd_weight cannot work here: {reason}.")
