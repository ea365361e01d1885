"""Proximal policy optimisation (Schulman et al., 2017, arXiv:1707.06347)."""

import itertools

from coach.agents.actor_critic import ActorCriticAgent
from coach.agents.policy_optimization import PolicyOptimizationAgent
from coach.agents.schedules import EpisodeSchedule, EpochSchedule
from coach.backend import Tensor, Tensors, tf
from coach.env_spec import Arrays, EnvironmentSpec
from coach.losses.policy import clipped_ratio_loss, kl_penalty, likelihood_ratio
from coach.losses.returns import episode_returns, sample_standardized
from coach.losses.value import clipped_regression_loss
from coach.memories.fragments import Rollout
from coach.networks.descent import whole
from coach.networks.distributions import Distribution
from coach.networks.learner import Signals
from coach.parameters import Preset
from coach.statistics import RunningMoments


class PPOAgent(ActorCriticAgent):
    """Several epochs on each rollout, held near the policy that collected it by a KL penalty, by
    a clipped ratio, or by both. Without a V head, it weighs actions by their episodes' returns."""

    heads: tuple[str, ...] = ("policy",)
    optional_heads: tuple[str, ...] = ("value",)
    schedule: EpochSchedule
    checkpoint_fields = {
        "kl_coefficient": "kl_coefficient",
        "value_scale": "value_scale",
        "returns": "_returns",
    }

    def __init__(self, preset: Preset, env_spec: EnvironmentSpec, envs: int, seed: int) -> None:
        super().__init__(preset, env_spec, envs, seed)
        agent = preset.agent
        self._epochs = agent.optimization_epochs
        self._has_critic = "value" in self.network.output_names
        self._recomputes = self._has_critic and agent.recompute_advantages
        self._normalizes = self._has_critic and agent.normalize_values
        self._returns = RunningMoments()
        self.value_scale = tf.Variable(1.0, trainable=False)
        penalty = agent.initial_kl_coefficient if agent.use_kl_regularization else 0
        self.kl_coefficient = tf.Variable(float(penalty), trainable=False)

    def make_schedule(self) -> EpochSchedule:
        waits = self.preset.agent.step_until_collecting_full_episodes
        return (EpisodeSchedule if waits else EpochSchedule)(self.preset, self.envs)

    def learn_from(self, rollout: Rollout) -> Signals:
        """The signals are those of the last epoch. Those before it make one call if they can."""
        rounds = [1] * self._epochs if self._recomputes else [self._epochs - 1, 1]
        for index, epochs in enumerate(filter(None, rounds)):
            if index and self._recomputes:
                rollout = rollout.with_steps(value=self.replay(rollout.steps)["value"])
            if not index or self._recomputes:
                batch, signals = self.prepare(rollout)
                if self._normalizes:
                    self._returns.merge(batch["return"] * self.value_scale.numpy())
                    self.value_scale.assign(float(self._returns.std))
            each = [self.schedule.minibatches(rollout, self.random) for _ in range(epochs)]
            signals |= self.learner.update(self.loss, batch, list(itertools.chain(*each)))
        if self.preset.agent.use_kl_regularization:
            share = signals["kl"] / self.preset.agent.target_kl_divergence
            change = 1.5 if share > 1.3 else 1 / 1.5 if share < 0.7 else 1.0
            # Bounded, so that it can come back in a few dozen rollouts.
            signals["kl_coefficient"] = min(max(change * float(self.kl_coefficient), 1e-4), 1e4)
            self.kl_coefficient.assign(signals["kl_coefficient"])
        return signals | self.after_epochs(rollout, batch)

    def after_epochs(self, rollout: Rollout, batch: Arrays) -> Signals:
        """For a subclass that has more to do with the rollout and its targets."""
        return {}

    def targets(self, steps: Tensors, final: Tensors) -> Tensors:
        if self._has_critic:
            return super().targets(steps, final)
        rescaler = self.preset.agent.policy_gradient_rescaler
        returns = episode_returns(steps["reward"], steps["discount"], steps["last"], rescaler)
        return {"advantage": self.standardize(returns)}

    def loss(self, batch: Tensors, outputs: Tensors) -> Tensors:
        if self._has_critic:
            return super().loss(batch, outputs)
        return PolicyOptimizationAgent.loss(self, batch, outputs)

    def surrogate(self, batch: Tensors, policy: Distribution, acting: Distribution) -> Tensor:
        agent, actions, advantages = self.preset.agent, batch["action"], batch["advantage"]
        if agent.standardize_minibatch_advantages:
            advantages = sample_standardized(advantages, whole(batch, "advantage"))
        ratios = likelihood_ratio(policy.log_prob(actions), acting.log_prob(actions))
        if (clip := agent.clip_likelihood_ratio_using_epsilon) is None:
            loss = -ratios * advantages
        else:
            clip = self.annealing.value(clip, agent.final_clip_epsilon)
            loss = clipped_ratio_loss(ratios, advantages, clip)
        if agent.use_kl_regularization:
            limits = agent.target_kl_divergence, agent.high_kl_penalty_coefficient
            loss += kl_penalty(acting.kl(policy), self.kl_coefficient, *limits)
        return loss

    def value_loss(self, batch: Tensors, values: Tensor) -> Tensor:
        agent = self.preset.agent
        if agent.value_clip_range is None:
            return super().value_loss(batch, values)
        clip, huber = agent.value_clip_range, agent.replace_mse_with_huber_loss
        return clipped_regression_loss(values, batch["value"], batch["return"], clip, huber)


class ClippedPPOAgent(PPOAgent):
    """The same agent: the parameters of `ClippedPPO` choose the clip in place of the penalty."""
