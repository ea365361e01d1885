"""Proximal policy optimisation (Schulman et al., 2017, arXiv:1707.06347)."""

import functools

from coach.agents.on_policy.actor_critic import ActorCriticAgent
from coach.agents.parts.epochs import run_epochs
from coach.backend import Tensor, Tensors, tf
from coach.env_spec import Array, Arrays, EnvironmentSpec
from coach.learning.compiled_step import Metrics
from coach.learning.minibatches import WHOLE
from coach.losses.policy import clipped_ratio_loss, kl_penalty, likelihood_ratio
from coach.losses.returns import episode_returns, sample_standardized, values_after
from coach.losses.value import clipped_regression_loss, explained_variance, regression_loss
from coach.memories import MemoryContext, Observations, RolloutBatch
from coach.memories.fragments import Rollout
from coach.memories.rollout_buffers import EpochBuffer, make_epoch_buffer
from coach.networks import Distribution, NetworkOutputs
from coach.networks.network import Network
from coach.parameters import PPO, Preset
from coach.statistics import RunningMoments

KL_COEFFICIENT_BOUNDS = (1e-4, 1e4)
"""From either, the coefficient can come back in a few dozen rollouts."""


class PPOAgent(ActorCriticAgent):
    """Several epochs on each rollout, which keep the policy near the one that collected it.

    The parameters of `ClippedPPO` do that by a clipped ratio, and those of `PPO` by a KL penalty.
    The two can be combined. The network is a `Network` with a policy head and a V head. Without
    a V head, actions are weighed by their episodes' returns.
    """

    params: PPO
    network: Network
    memory: EpochBuffer
    heads: tuple[str, ...] = ("policy",)
    checkpoint_fields = {
        "kl_coefficient": "kl_coefficient",
        "value_scale": "value_scale",
        "returns": "_return_moments",
    }

    def __init__(self, preset: Preset, env_spec: EnvironmentSpec, envs: int, seed: int) -> None:
        super().__init__(preset, env_spec, envs, seed)
        params = self.params
        self._epochs = params.optimization_epochs
        self._recomputes_advantages = self._has_critic and params.recompute_advantages
        self._normalizes_values = self._has_critic and params.normalize_values
        self._rescales_head = self._normalizes_values and params.rescale_value_head
        self._return_moments = RunningMoments()
        self.value_scale = tf.Variable(1.0, trainable=False)
        """The return that one unit of the critic's output stands for."""
        penalty = params.initial_kl_coefficient if params.use_kl_regularization else 0
        self.kl_coefficient = tf.Variable(float(penalty), trainable=False)
        if preset.collect_while_learning and params.use_kl_regularization:
            self.warn_user("collect_while_learning gains no time with an adaptive KL penalty.")

    @functools.cached_property
    def _has_critic(self) -> bool:
        return "value" in self.network.output_names

    def make_memory(self, context: MemoryContext) -> EpochBuffer:
        return make_epoch_buffer(context)

    def learn_from(self, experience: Rollout) -> Metrics:
        """The paper's algorithm 1, for one rollout. The metrics are those of the last epoch."""
        batch, metrics = self._prepare_normalized(experience)
        if self._recomputes_advantages:
            for _ in range(self._epochs - 1):
                run_epochs(self, experience, batch, 1)
                values = self.recompute_outputs(experience.steps)["value"]
                batch, metrics = self._prepare_normalized(experience.with_steps(value=values))
        elif self._epochs > 1:
            run_epochs(self, experience, batch, self._epochs - 1)
        metrics |= run_epochs(self, experience, batch, 1)

        if self.params.use_kl_regularization:
            metrics["kl_coefficient"] = self._adapt_kl_coefficient(metrics["kl"])
        return metrics | self.after_epochs(experience, batch)

    def targets(self, steps: RolloutBatch, final: Observations) -> Tensors:
        """Advantages by GAE (equation 11) or as the preset says, and the critic's returns."""
        if not self._has_critic:
            rescaler = self.params.policy_gradient_rescaler
            returns = episode_returns(steps.rewards, steps.discounts, steps.is_last, rescaler)
            return {"advantage": self.standardize(returns)}
        values = steps.old_values * self.value_scale
        final_values = self.state_values(final) * self.value_scale
        next_values = values_after(values, steps.is_last, final_values)
        advantages, returns = self.estimate_advantages(steps, values, next_values)
        return {
            "advantage": self.standardize(advantages),
            "return": returns / self.value_scale,
            "explained_variance": explained_variance(values, returns),
        }

    def state_values(self, observations: Observations) -> Tensor:
        """The critic's [B] values, in units of `value_scale`."""
        return self.network(observations).value

    def train_step(self, batch: RolloutBatch) -> Tensors:
        """One gradient step on `loss`, for the policy and the critic together."""
        if self.learner.splitter.splits:  # each part needs these of the whole minibatch
            batch[WHOLE + "advantage"] = batch.advantages
            if self.params.use_kl_regularization:
                batch[WHOLE + "kl"] = self.learner.for_all_rows(self._current_kl, batch)
        return self.main_optimizer.minimize(self.main_loss, batch)

    def loss(self, batch: RolloutBatch, outputs: NetworkOutputs) -> Tensors:
        """Equation 9: the surrogate, less an entropy bonus, and the critic's loss."""
        policy = Distribution(self.env_spec, outputs.policy)
        entropy = policy.entropy()
        surrogate = self.surrogate(batch, policy, self.policy_of_advantages(batch))
        terms = {
            "policy": surrogate - self.entropy_weight() * entropy + self.bounds_penalty(policy),
            "entropy": entropy,
            "kl": Distribution(self.env_spec, batch.old_policy).kl(policy),
        }
        if "value" in outputs:
            terms |= {"value": self.value_loss(batch, outputs.value), "mean_value": outputs.value}
        return terms

    def surrogate(self, batch: RolloutBatch, policy: Distribution, acting: Distribution) -> Tensor:
        """The clipped objective (equation 7), the KL penalty (equation 8), or both."""
        params, advantages = self.params, batch.advantages
        if params.standardize_minibatch_advantages:
            advantages = sample_standardized(advantages, batch.get(WHOLE + "advantage", advantages))
        ratios = likelihood_ratio(policy.log_prob(batch.actions), acting.log_prob(batch.actions))

        clip = params.clip_likelihood_ratio_using_epsilon
        if clip is None:
            loss = -ratios * advantages
        else:
            clip = self.annealing.value(clip, params.final_clip_epsilon)
            loss = clipped_ratio_loss(ratios, advantages, clip)
        if params.use_kl_regularization:
            loss += kl_penalty(
                acting.kl(policy),
                self.kl_coefficient,
                params.target_kl_divergence,
                params.high_kl_penalty_coefficient,
                whole_kl=batch.get(WHOLE + "kl"),
            )
        return loss

    def value_loss(self, batch: RolloutBatch, values: Tensor) -> Tensor:
        """The critic's [B] regression on the returns, clipped if the preset says so."""
        clip, huber = self.params.value_clip_range, self.params.replace_mse_with_huber_loss
        if clip is None:
            return regression_loss(values, batch.returns, huber)
        return clipped_regression_loss(values, batch.old_values, batch.returns, clip, huber)

    def after_epochs(self, rollout: Rollout, batch: RolloutBatch) -> Metrics:
        """For a subclass that has more to do with a rollout. The batch has it, in NumPy."""
        return {}

    def _current_kl(self, batch: RolloutBatch) -> Tensor:
        policy = Distribution(self.env_spec, self.network(batch).policy)
        return self.policy_of_advantages(batch).kl(policy)

    def _adapt_kl_coefficient(self, kl: float) -> float:
        """Section 4: raise the penalty if the policy moved too far, and lower it if too little."""
        coefficient = float(self.kl_coefficient)
        share = kl / self.params.target_kl_divergence
        if share > 1.3:
            coefficient *= 1.5
        elif share < 0.7:
            coefficient *= 1 / 1.5
        coefficient = min(max(coefficient, KL_COEFFICIENT_BOUNDS[0]), KL_COEFFICIENT_BOUNDS[1])
        self.kl_coefficient.assign(coefficient)
        return coefficient

    # With `normalize_values`, the critic predicts the return divided by its running std.

    def _prepare_normalized(self, rollout: Rollout) -> tuple[RolloutBatch, Metrics]:
        batch, metrics = self.prepare(rollout)
        if self._normalizes_values:
            old_scale = self.value_scale.numpy()
            self._return_moments.merge(batch.returns * old_scale)
            self.value_scale.assign(float(self._return_moments.std))
            if self._rescales_head:
                factor = float(old_scale / self.value_scale.numpy())
                self.rescale_values(factor)
                batch = batch | {key: batch[key] * factor for key in ("value", "return")}
        return batch, metrics

    def rescale_values(self, factor: float) -> None:
        """Multiply the critics' outputs, so that they keep their meaning in new units (PopArt)."""
        for name, head in zip(self.network.output_names, self.network.heads, strict=True):
            if name in ("value", "auxiliary_value") and hasattr(head, "rescale"):
                head.rescale(factor)
            elif name == "value":
                self.warn_user(
                    f"agent.rescale_value_head has no effect: {type(head).__name__} has no method "
                    "rescale(factor) that multiplies its output."
                )

    @property
    def return_scale(self) -> float:
        return super().return_scale * float(self.value_scale)

    def estimate_values(self, decisions: Arrays) -> Array | None:
        values = super().estimate_values(decisions)
        return None if values is None else values * float(self.value_scale)
