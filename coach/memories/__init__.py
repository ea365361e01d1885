"""Where an agent keeps its experience, and the batches that it learns from. No TensorFlow."""

from coach.memories.base import Memory, MemoryContext
from coach.memories.batches import Batch, Observations, RolloutBatch, Transitions
from coach.memories.replay_buffer import ReplayBuffer

__all__ = [
    "Batch",
    "Memory",
    "MemoryContext",
    "Observations",
    "ReplayBuffer",
    "RolloutBatch",
    "Transitions",
]
