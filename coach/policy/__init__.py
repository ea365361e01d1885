"""An agent as a policy that takes raw observations: loaded from a run, or live in a callback."""

from coach.policy.policy import Policy

__all__ = ["Policy"]
