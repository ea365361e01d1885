"""Phasic policy gradient (Cobbe et al., 2020, arXiv:2009.04416)."""

import numpy as np

from coach.agents.on_policy.ppo import PPOAgent
from coach.backend import Tensors
from coach.env_spec import FIRST, STATE, EnvironmentSpec, input_key
from coach.learning.compiled_step import Metrics
from coach.losses.value import regression_loss
from coach.memories import RolloutBatch
from coach.memories.augmentation import augment
from coach.memories.fragments import Rollout
from coach.memories.rollout_archive import RolloutArchive
from coach.memories.rollout_buffers import ceil_divide, shuffled_minibatches
from coach.networks import Distribution, NetworkOutputs
from coach.parameters import PPG, Preset


class PPGAgent(PPOAgent):
    """PPO in which the critic does not train the shared layers.

    Every few rollouts, an auxiliary phase teaches those layers the values through a second V head,
    while a KL term holds the policy where it is.
    """

    params: PPG
    heads = ("policy", "value", "auxiliary_value")
    checkpoint_fields = {"phases": "_phases", "archive": "archive"}

    def __init__(self, preset: Preset, env_spec: EnvironmentSpec, envs: int, seed: int) -> None:
        super().__init__(preset, env_spec, envs, seed)
        params = self.params
        self._rollouts_per_phase = params.rollouts_per_auxiliary_phase
        self._max_phases = params.max_auxiliary_phases
        self._auxiliary_epochs = params.auxiliary_epochs
        self._auxiliary_batch_size = params.auxiliary_batch_size
        self._augmented_keys = [
            input_key(name)
            for name, part in env_spec.inputs.items()
            if len(part.shape) == 3 and part.dtype == "uint8" and params.augment_auxiliary_images
        ]
        self._phases = 0
        self.archive = RolloutArchive(env_spec)
        self.memory.archived_bytes_per_step = self._rollouts_per_phase * env_spec.frame_bytes

    def after_epochs(self, rollout: Rollout, batch: RolloutBatch) -> Metrics:
        """End the policy phase of one rollout: store it, and perhaps run an auxiliary phase."""
        if self._phases == self._max_phases:
            return {}
        self.archive.add(rollout, self._inputs_and_returns(batch))
        if self.archive.rollouts < self._rollouts_per_phase:
            return {}
        metrics = self._auxiliary_phase()
        self._phases += 1
        self.archive = RolloutArchive(self.env_spec)
        return {f"auxiliary_phase/{name}": value for name, value in metrics.items()}

    def _auxiliary_phase(self) -> Metrics:
        """Several epochs on the stored rollouts. The metrics are those of the last update."""
        count, size = len(self.archive), self._auxiliary_batch_size
        chunks = np.array_split(np.arange(count), ceil_divide(count, size))
        outputs = (self.recompute_outputs(self.archive[rows]) for rows in chunks)
        policies = np.concatenate([each["policy"] for each in outputs])
        for _ in range(self._auxiliary_epochs):
            for rows in shuffled_minibatches(count, size, self.memory.sequence_length, self.random):
                batch = RolloutBatch(self.archive[rows], policy=policies[rows])
                batch[FIRST] |= rows != np.roll(rows, 1) + 1
                for key in self._augmented_keys:
                    augment(batch[key], self.random)
                result = self.learner.update(self.auxiliary_step, batch, [np.arange(len(rows))])
        return result.metrics

    def auxiliary_step(self, batch: RolloutBatch) -> Tensors:
        """The `train_step` of the auxiliary phase."""
        return self.main_optimizer.minimize(
            lambda part: self.main_loss(part, self.auxiliary_loss), batch
        )

    def auxiliary_loss(self, batch: RolloutBatch, outputs: NetworkOutputs) -> Tensors:
        """The paper's joint loss, and the critic's own."""
        before = Distribution(self.env_spec, batch.old_policy)
        now = Distribution(self.env_spec, outputs.policy)
        huber = self.params.replace_mse_with_huber_loss
        return {
            "policy": self.params.policy_cloning_weight * before.kl(now),
            "value": regression_loss(outputs.value, batch.returns, huber),
            "auxiliary_value": regression_loss(outputs["auxiliary_value"], batch.returns, huber),
        }

    def rescale_values(self, factor: float) -> None:
        super().rescale_values(factor)
        self.archive.scale("return", factor)

    def compile_steps(self, batch: RolloutBatch) -> None:
        super().compile_steps(batch)
        auxiliary_batch = self._inputs_and_returns(batch) | {"policy": batch.old_policy}
        self.learner.compile(self.auxiliary_step, auxiliary_batch)

    def _inputs_and_returns(self, batch: RolloutBatch) -> RolloutBatch:
        keys = (*self.env_spec.blank_observations(0), STATE, FIRST, "return")
        return RolloutBatch({key: batch[key] for key in keys if key in batch})
