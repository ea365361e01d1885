"""Learning from one rollout several times, as PPO, TRPO and PQN do."""

from coach.agents.agent import Agent
from coach.learning.compiled_step import Metrics
from coach.memories import RolloutBatch
from coach.memories.fragments import Rollout


def run_epochs(agent: Agent, rollout: Rollout, batch: RolloutBatch, epochs: int) -> Metrics:
    """Call `train_step` on each minibatch of each epoch. Every epoch is shuffled anew.

    Args:
        batch: what the agent's `prepare` made of the rollout.
    """
    minibatches = [rows for _ in range(epochs) for rows in agent.memory.minibatches(rollout)]
    return agent.learner.update(agent.train_step, batch, minibatches).metrics
