"""Agents that train a policy directly."""

from abc import abstractmethod

import numpy as np

from coach.agents.agent import Agent, BufferSizes
from coach.agents.from_rollouts import FromRollouts
from coach.agents.schedules import OnPolicySchedule
from coach.backend import Tensor, Tensors
from coach.env_spec import STATE, Arrays, EnvironmentSpec
from coach.losses.policy import (
    clipped_ratio_loss,
    likelihood_ratio,
    out_of_bounds_loss,
    policy_gradient_loss,
)
from coach.losses.returns import standardized
from coach.memories.fragments import Rollout
from coach.networks.compiled import Compiled
from coach.networks.distributions import Distribution
from coach.networks.learner import Signals
from coach.parameters import Preset
from coach.resources import require_memory

REPLAY_CHUNK = 256
ROLLOUT_COPIES = 4
"""While open, closed, joined, and as a tensor."""


def paced(factor: float, kl: float, max_kl: float) -> float:
    """The learning rate's next factor, from 0.05 to 1. KL is noisy, so it moves slowly."""
    change = min(max((max_kl / max(kl, 1e-12)) ** 0.125, 0.8), 1.2)
    return min(max(factor * change, 0.05), 1.0)


class PolicyOptimizationAgent(FromRollouts, Agent):
    """Raises the probability of each action by its advantage, which a subclass estimates.

    A batch holds, for each step, the network's inputs and outputs as they were when acting
    (`'policy'`, `'value'`), the `'action'`, `'reward'` and `'discount'`, whether it is the
    `'last'` of its fragment, and whatever `targets` adds.
    """

    heads: tuple[str, ...] = ("policy",)

    def __init__(self, preset: Preset, env_spec: EnvironmentSpec, envs: int, seed: int) -> None:
        super().__init__(preset, env_spec, envs, seed)
        is_on_policy = isinstance(self.schedule, OnPolicySchedule)
        self._max_kl = preset.agent.max_policy_kl if is_on_policy else None
        self._targets = Compiled(self.targets)
        self.input_keys = [*env_spec.blank_observations(0), STATE]

    @abstractmethod
    def targets(self, steps: Tensors, final: Tensors) -> Tensors:
        """[S] arrays for the loss, with `'advantage'` among them, and scalars to log.

        `final` holds the network's inputs after the last step of each fragment.
        """

    def loss(self, batch: Tensors, outputs: Tensors) -> Tensors:
        agent = self.preset.agent
        policy = Distribution(self.env_spec, outputs["policy"])
        acting = Distribution(self.env_spec, batch["policy"])
        entropy = policy.entropy()
        beta = self.annealing.value(agent.beta_entropy, agent.final_beta_entropy)
        loss = self.surrogate(batch, policy, acting) - beta * entropy
        if any(self.env_spec.is_bounded) and agent.action_bounds_penalty:
            excess = out_of_bounds_loss(policy.mean, self.env_spec.is_bounded)
            loss += agent.action_bounds_penalty * excess
        return {"policy": loss, "entropy": entropy, "kl": acting.kl(policy)}

    def surrogate(self, batch: Tensors, policy: Distribution, acting: Distribution) -> Tensor:
        """[B] the loss whose gradient is the policy gradient. `acting` chose the actions."""
        log_probs = policy.log_prob(batch["action"])
        clip = self.preset.agent.policy_lag_clip
        if clip is None:
            return policy_gradient_loss(log_probs, batch["advantage"])
        ratios = likelihood_ratio(log_probs, acting.log_prob(batch["action"]))
        return clipped_ratio_loss(ratios, batch["advantage"], clip)

    def standardize(self, advantages: Tensor) -> Tensor:
        agent = self.preset.agent
        if not agent.standardize_advantages:
            return advantages
        return standardized(advantages, float(agent.min_advantage_std))

    def learn(self) -> Signals | None:
        signals = super().learn()
        if self._max_kl and signals and "kl" in signals:
            self.learner.rate_factor = paced(self.learner.rate_factor, signals["kl"], self._max_kl)
        return signals

    def prepare(self, rollout: Rollout) -> tuple[Arrays, Signals]:
        """The rollout's steps with their targets, and the scalars that `targets` gave."""
        batch = rollout.marked_steps()
        targets = self._targets(batch, rollout.final)
        scalars = {name: float(value) for name, value in targets.items() if not value.ndim}
        return batch | {name: value for name, value in targets.items() if value.ndim}, scalars

    def replay(self, steps: Arrays) -> Arrays:
        """What the heads now make of recorded steps, each from its recorded recurrent state."""
        keys = [key for key in self.input_keys if key in steps]
        chunks = [
            self.network.mirror({key: steps[key][at : at + REPLAY_CHUNK] for key in keys})
            for at in range(0, len(steps[keys[0]]), REPLAY_CHUNK)
        ]
        names = self.network.output_names
        return {name: np.concatenate([chunk[name] for chunk in chunks]) for name in names}

    def buffer_sizes(self) -> BufferSizes:
        return BufferSizes(rollout_bytes=self.bytes_needed())

    def bytes_needed(self) -> int:
        step = self.env_spec.observation_bytes + 4 * self.network.state_size
        return int(ROLLOUT_COPIES * self.schedule.steps * step)

    def warm_up(self) -> None:
        require_memory(self.bytes_needed(), "Collect fewer steps for each round of learning.")
        super().warm_up()
