"""Judging a policy from logged episodes, without a simulator: off-policy evaluation in NumPy."""

from coach.judging.judge import Judge
from coach.judging.judgement import Judgement, ReturnEstimate

__all__ = ["Judge", "Judgement", "ReturnEstimate"]
