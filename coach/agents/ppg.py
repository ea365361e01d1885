"""Phasic policy gradient (Cobbe et al., 2020, arXiv:2009.04416)."""

import numpy as np

from coach.agents.ppo import ClippedPPOAgent
from coach.agents.schedules import shuffled
from coach.backend import Tensors
from coach.env_spec import FIRST, Arrays, EnvironmentSpec, input_key
from coach.losses.value import regression_loss
from coach.memories.archive import Archive
from coach.memories.augmentation import augment
from coach.memories.fragments import Rollout
from coach.networks.distributions import Distribution
from coach.networks.learner import Signals
from coach.parameters import Preset


class PPGAgent(ClippedPPOAgent):
    """PPO in which the critic does not train the shared layers. Every few rollouts, an auxiliary
    phase teaches them the values instead, while a KL term holds the policy where it is."""

    heads = ("policy", "value", "auxiliary_value")
    optional_heads = ()
    checkpoint_fields = {"phases": "_phases", "archive": "archive"}

    def __init__(self, preset: Preset, env_spec: EnvironmentSpec, envs: int, seed: int) -> None:
        super().__init__(preset, env_spec, envs, seed)
        agent = preset.agent
        self._rollouts = agent.rollouts_per_auxiliary_phase
        self._phases, self._most_phases = 0, agent.max_auxiliary_phases
        self._auxiliary_epochs, self._auxiliary_size = (
            agent.auxiliary_epochs,
            agent.auxiliary_batch_size,
        )
        self._augmented = [
            input_key(name)
            for name, part in env_spec.inputs.items()
            if len(part.shape) == 3 and part.dtype == "uint8" and agent.augment_auxiliary_images
        ]
        self.archive = Archive(env_spec)

    def bytes_needed(self) -> int:
        blank = self.env_spec.blank_observations(1)
        inputs = self.env_spec.inputs.items()
        frame = sum(blank[input_key(name)].nbytes // part.stack for name, part in inputs)
        return int(super().bytes_needed() + self._rollouts * self.schedule.steps * frame)

    def warm_up(self) -> None:
        super().warm_up()
        batch, _ = self.prepare(self.blank_rollout())
        self.learner.compile(self.auxiliary_loss, self._kept(batch) | {"policy": batch["policy"]})

    def _kept(self, batch: Arrays) -> Arrays:
        return {key: batch[key] for key in (*self.input_keys, FIRST, "return") if key in batch}

    def after_epochs(self, rollout: Rollout, batch: Arrays) -> Signals:
        if self._phases == self._most_phases:
            return {}
        self.archive.add(rollout, self._kept(batch))
        if self.archive.rollouts < self._rollouts:
            return {}
        signals = self._auxiliary_phase()
        self._phases += 1
        self.archive = Archive(self.env_spec)
        return {f"auxiliary_phase/{name}": value for name, value in signals.items()}

    def _auxiliary_phase(self) -> Signals:
        count, size = len(self.archive), self._auxiliary_size
        chunks = np.array_split(np.arange(count), -(-count // size))
        policies = np.concatenate([self.replay(self.archive[rows])["policy"] for rows in chunks])
        for _ in range(self._auxiliary_epochs):
            for rows in shuffled(count, size, self.schedule.sequence_length, self.random):
                batch = self.archive[rows] | {"policy": policies[rows]}
                batch[FIRST] |= rows != np.roll(rows, 1) + 1
                for key in self._augmented:
                    augment(batch[key], self.random)
                signals = self.learner.update(self.auxiliary_loss, batch, [np.arange(len(rows))])
        return signals

    def auxiliary_loss(self, batch: Tensors, outputs: Tensors) -> Tensors:
        agent = self.preset.agent
        before, now = (Distribution(self.env_spec, each["policy"]) for each in (batch, outputs))
        return {"policy": agent.policy_cloning_weight * before.kl(now)} | {
            head: regression_loss(outputs[head], batch["return"], agent.replace_mse_with_huber_loss)
            for head in ("value", "auxiliary_value")
        }
