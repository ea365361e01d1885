"""`AgentParameters`: the base of every algorithm's parameter class."""

from collections.abc import Iterator

from coach.parameters.agent_fields.continuous_control import ContinuousControlFields
from coach.parameters.agent_fields.learning import CollectionFields, OptimizerFields, RewardFields
from coach.parameters.agent_fields.legacy import LegacyFields
from coach.parameters.agent_fields.multi_agent import MultiAgentFields
from coach.parameters.agent_fields.network import InitializationFields, NetworkFields
from coach.parameters.agent_fields.policy_gradient import (
    ContinuousPolicyFields,
    PolicyGradientFields,
    PPGFields,
    PPOFields,
)
from coach.parameters.agent_fields.q_learning import DFPFields, NECFields, QLearningFields
from coach.parameters.agent_fields.replay import DatasetFields, ReplayFields, TargetFields
from coach.parameters.agent_fields.sparse_rewards import SparseRewardFields
from coach.parameters.enums import OutputTypes
from coach.parameters.kinds import NameOrClass


# As in a dataclass, the fields of the last base come first.
class AgentParameters(
    LegacyFields,
    MultiAgentFields,
    SparseRewardFields,
    NECFields,
    DFPFields,
    ContinuousControlFields,
    QLearningFields,
    TargetFields,
    DatasetFields,
    ReplayFields,
    PPGFields,
    PPOFields,
    ContinuousPolicyFields,
    PolicyGradientFields,
    CollectionFields,
    RewardFields,
    OptimizerFields,
    InitializationFields,
    NetworkFields,
):
    """The fields that every agent class has. Each algorithm reads those that apply to it.

    An algorithm's subclass sets `type` to its agent (a registered name or an `Agent` class),
    changes defaults, and declares any fields of its own.
    """

    type: NameOrClass

    _has_replay = True
    """Whether the agent learns from a replay buffer."""
    _asks_autopilot = False
    """Whether the agent needs the autopilot's action beside each observation of training."""
    _holds_out = False
    """Whether it leaves `held_out_share` of a dataset out of training, even with an environment."""
    _explores_by: tuple[str, ...] = ()
    """The names of the exploration policies that the agent accepts. Empty if it never explores."""

    @property
    def _needs_state(self) -> bool:
        """Whether the workers must send a game's `state()` with each observation of training."""
        return False

    def _mistakes(self) -> Iterator[str]:
        yield from super()._mistakes()
        if self.load_memory_from_file_path is not None and not self._has_replay:
            yield "This agent has no replay for agent.load_memory_from_file_path to fill."
        if self.hindsight_goals and not self._has_replay:
            yield "This agent has no replay for agent.hindsight_goals to relabel. Use DQN or SAC."
        if self.balance_batches_by is not None and self.prioritized_replay:
            yield "agent.balance_batches_by and agent.prioritized_replay both sample. Choose one."
        if self.policy_distribution == "Beta" and not self._has_distribution():
            yield (
                "agent.policy_distribution 'Beta' needs a Pi or PPO head in agent.output_types, as "
                "the on-policy agents have and BC may have. Other heads give values or the action "
                "itself, and SAC learns through samples of a Gaussian."
            )
        if self.policy_distribution == "Beta" and self.state_dependent_noise:
            yield "agent.state_dependent_noise is Gaussian, and cannot go with 'Beta'. Choose one."

    def _has_distribution(self) -> bool:
        return any(
            head in (OutputTypes.Pi, OutputTypes.PPO)
            or getattr(head, "output_name", "") == "policy"
            for head in self.output_types
        )
