"""The fields that most algorithms use: the optimizer, the rewards, and when to update."""

from collections.abc import Iterator
from typing import Annotated

from coach.parameters.base import FieldGroup
from coach.parameters.kinds import Count, Fraction, Natural, NonNegative, OneOf, Positive, Range


class OptimizerFields(FieldGroup):
    """The optimizer and the loss. The learning rate and the batch size are general fields."""

    optimizer_type: Annotated[str, OneOf("Adam", "RMSProp", "LBFGS")] | type = "Adam"
    """`'Adam'`, `'RMSProp'` or a Keras optimizer class."""
    adam_epsilon: Positive = 1e-8
    """Adam's ε."""
    adam_beta1: Annotated[float, Range(0, 0.999)] = 0.9
    """Adam's β₁, the decay of its mean gradient."""
    rmsprop_decay: Fraction = 0.9
    """The decay of RMSProp's mean squared gradient."""
    rmsprop_epsilon: Positive = 0.01
    """RMSProp's ε, which is added under the square root."""
    l2_regularization: NonNegative = 0
    """The weight of the penalty ½Σw², which covers weights but not biases."""
    replace_mse_with_huber_loss: bool = False
    """Use the Huber loss (δ = 1) in place of the squared error."""
    max_pass_size: Count | None = None
    """Accumulate gradients over passes of at most this many steps, to save memory. The update
    stays the same, unless a pass cuts an LSTM's sequence."""

    def _mistakes(self) -> Iterator[str]:
        yield from super()._mistakes()
        if self.optimizer_type == "LBFGS":
            yield "agent.optimizer_type 'LBFGS' cannot learn from minibatches. Use 'Adam'."


class RewardFields(FieldGroup):
    """The rewards and other signals that the agent learns from."""

    discount: Fraction = 0.99
    """The discount factor γ of each step."""
    standardize_rewards: bool = False
    """Divide rewards by the running standard deviation (std) of the discounted return."""
    reward_std_discount: Fraction | None = None
    """The discount factor of that return. `None` is `discount`."""
    reward_std_spans_episodes: bool = False
    """Do not reset that return when an episode ends."""
    info_keys: list[str] = []
    """Numeric entries of each step's `info` to put in the agent's batches, such as `'cost'`."""


class CollectionFields(FieldGroup):
    """How collecting experience and learning from it alternate."""

    async_training: bool = False
    """In a run without a seed, act for whichever workers are ready and do not wait for slow ones.
    A2C and PPO always do so, and then wait until each worker has its share of the rollout."""
    num_consecutive_playing_steps: Count = 1
    """Environment steps, counted over all environments, between two rounds of updates. For PPO
    this is the size of a rollout."""
    num_consecutive_training_steps: Count = 1
    """Updates in each round, for an agent with a replay buffer."""
    optimization_epochs: Count = 1
    """Passes over each rollout."""
    step_until_collecting_full_episodes: bool = False
    """Finish the running episodes before learning from a rollout."""
    episodes_per_rollout: Count | None = None
    """Make each rollout exactly this many episodes, however many steps they take. It needs
    `step_until_collecting_full_episodes`."""
    sequence_length: Count = 16
    """The longest sequence of consecutive steps that an LSTM trains on, when steps are shuffled or
    sampled."""
    burn_in_steps: Natural = 8
    """Steps before a replayed sequence that warm up the LSTM's state and are not trained on."""

    def _pauses_envs(self) -> bool:
        """Whether some environments may have to wait for others, as a native batch cannot."""
        return bool(vars(self)["step_until_collecting_full_episodes"])

    def _mistakes(self) -> Iterator[str]:
        yield from super()._mistakes()
        if self.episodes_per_rollout and not self.step_until_collecting_full_episodes:
            yield "agent.episodes_per_rollout needs agent.step_until_collecting_full_episodes."
