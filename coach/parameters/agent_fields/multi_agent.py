"""The fields that an agent reads as a policy in a game of several agents."""

from coach.parameters.base import FieldGroup


class MultiAgentFields(FieldGroup):
    """As a policy in a game of several agents."""

    observe_agent_id: bool = True
    """Where several named agents share the policy, add an input `which_agent`: a one-hot of the one
    that acts."""
