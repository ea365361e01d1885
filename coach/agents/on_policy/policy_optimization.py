"""The base of agents that train a policy directly, and their policy gradient."""

from abc import abstractmethod

import numpy as np

from coach.agents.agent import Agent
from coach.backend import Tensor, Tensors
from coach.env_spec import STATE, Arrays, EnvironmentSpec
from coach.exploration.policies import Exploration, Sampling
from coach.exploration.state_dependent import StateDependentSampling
from coach.learning.compiled_step import Metrics
from coach.losses.policy import (
    clipped_ratio_loss,
    likelihood_ratio,
    out_of_bounds_loss,
    policy_gradient_loss,
)
from coach.losses.returns import standardized
from coach.memories import Memory, MemoryContext, Observations, RolloutBatch
from coach.memories.fragments import Rollout
from coach.memories.rollout_buffers import FragmentBuffer
from coach.networks import Distribution, NetworkOutputs
from coach.parameters import Preset

ROWS_PER_FORWARD_PASS = 256


class PolicyOptimizationAgent(Agent):
    """Raises the probability of each action by its advantage, which a subclass estimates.

    `targets` runs once on each rollout. Then `train_step` takes one step on `loss` for each of its
    minibatches.
    """

    heads: tuple[str, ...] = ("policy",)

    def __init__(self, preset: Preset, env_spec: EnvironmentSpec, envs: int, seed: int) -> None:
        super().__init__(preset, env_spec, envs, seed)
        self._max_kl = self.params.max_policy_kl if self.memory.is_on_policy else None
        self._compiled_targets = self.graph_function(self.targets)

    def make_memory(self, context: MemoryContext) -> Memory:
        return FragmentBuffer(context)

    def exploration_class(self, *, training: bool) -> type[Exploration]:
        """In training, a policy with state-dependent noise is sampled through that noise."""
        cls = super().exploration_class(training=training)
        if training and cls is Sampling and self.network.has_state_dependent_noise:
            return StateDependentSampling
        return cls

    @abstractmethod
    def targets(self, steps: RolloutBatch, final: Observations) -> Tensors:
        """Compute what the loss needs from a whole rollout. It is traced, as `train_step` is.

        Args:
            steps: the rollout's S steps, as F fragments laid end to end.
            final: [F, ...] the network's inputs after the last step of each fragment.

        Returns:
            [S] tensors that join the batch, with `'advantage'` among them; and scalars to log.
        """

    def loss(self, batch: RolloutBatch, outputs: NetworkOutputs) -> Tensors:
        """The surrogate loss, less an entropy bonus."""
        policy = Distribution(self.env_spec, outputs.policy)
        entropy = policy.entropy()
        loss = self.surrogate(batch, policy, self.policy_of_advantages(batch))
        loss = loss - self.entropy_weight() * entropy + self.bounds_penalty(policy)
        kl = Distribution(self.env_spec, batch.old_policy).kl(policy)
        return {"policy": loss, "entropy": entropy, "kl": kl}

    def surrogate(self, batch: RolloutBatch, policy: Distribution, acting: Distribution) -> Tensor:
        """The [B] loss whose gradient is the policy gradient.

        Args:
            policy: the current one, which is trained.
            acting: the earlier one that the advantages belong to.
        """
        log_probs = policy.log_prob(batch.actions)
        if self.params.policy_lag_clip is None:
            return policy_gradient_loss(log_probs, batch.advantages)
        # Other updates have moved the policy since it acted.
        ratios = likelihood_ratio(log_probs, acting.log_prob(batch.actions))
        return clipped_ratio_loss(ratios, batch.advantages, self.params.policy_lag_clip)

    def policy_of_advantages(self, batch: RolloutBatch) -> Distribution:
        """The policy that acted; or with V-trace, the later one that it has corrected for."""
        return Distribution(self.env_spec, batch.get("current_policy", batch.old_policy))

    def entropy_weight(self) -> Tensor:
        return self.annealing.value(self.params.beta_entropy, self.params.final_beta_entropy)

    def bounds_penalty(self, policy: Distribution) -> Tensor:
        """The [B] penalty on continuous means that lie beyond their bounds, or 0."""
        is_bounded = self.env_spec.is_bounded
        if not any(is_bounded) or not self.params.action_bounds_penalty:
            return 0.0
        return self.params.action_bounds_penalty * out_of_bounds_loss(policy.mean, is_bounded)

    def standardize(self, advantages: Tensor) -> Tensor:
        """Standardise a rollout's advantages, if the preset asks for that."""
        if not self.params.standardize_advantages:
            return advantages
        return standardized(advantages, float(self.params.min_advantage_std))

    def prepare(self, experience: Rollout) -> tuple[RolloutBatch, Metrics]:
        """The rollout's steps with their `targets`, and the scalars among those."""
        batch = experience.as_batch()
        targets = self._compiled_targets(batch, Observations(experience.final))
        metrics = {name: float(value) for name, value in targets.items() if not value.ndim}
        return batch | {name: value for name, value in targets.items() if value.ndim}, metrics

    def learn(self) -> Metrics | None:
        metrics = super().learn()
        if self._max_kl and metrics and "kl" in metrics:
            factor = self.learner.rate_factor
            self.learner.rate_factor = next_rate_factor(factor, metrics["kl"], self._max_kl)
        return metrics

    def recompute_outputs(self, steps: Arrays) -> Arrays:
        """The heads' current outputs for recorded steps, each from its recorded recurrent state."""
        keys = [key for key in (*self.env_spec.blank_observations(0), STATE) if key in steps]
        chunks = []
        for start in range(0, len(steps[keys[0]]), ROWS_PER_FORWARD_PASS):
            rows = slice(start, start + ROWS_PER_FORWARD_PASS)
            chunks.append(self.network.inference({key: steps[key][rows] for key in keys}))
        names = [name for name in self.network.output_names if name in chunks[0]]
        return {name: np.concatenate([chunk[name] for chunk in chunks]) for name in names}


def next_rate_factor(factor: float, kl: float, max_kl: float) -> float:
    """The learning rate's next factor, from 0.05 to 1. KL is noisy, so it moves slowly."""
    change = (max_kl / max(kl, 1e-12)) ** 0.125
    change = min(max(change, 0.8), 1.2)
    return min(max(factor * change, 0.05), 1.0)
