"""Hindsight experience replay (Andrychowicz et al., 2017, arXiv:1707.01495)."""

import numpy as np

from coach.env_spec import ACHIEVED_GOAL, DESIRED_GOAL, IS_SUCCESS, Array, Arrays, Steps
from coach.errors import InputError
from coach.memories.base import MemoryContext
from coach.memories.batches import NEXT
from coach.memories.goal_outcomes import ACHIEVED, DESIRED, HAS_FAILED, GoalOutcomes
from coach.memories.ring import Ring
from coach.memories.sequences import ReplaySample, n_step_sums


class Hindsight:
    """Gives sampled transitions a goal that their episode achieved, in place of the one it had.

    Args:
        horizon: the steps until a target bootstraps.
    """

    def __init__(self, context: MemoryContext, horizon: int) -> None:
        _require_fitting_preset(context)
        agent = context.preset.agent
        self.outcomes = GoalOutcomes(context)
        self._share = agent.hindsight_goals / (agent.hindsight_goals + 1)
        self._strategy = agent.hindsight_strategy
        self._horizon = horizon
        self._context = context

    def relabel(self, sample: ReplaySample, random: np.random.Generator) -> None:
        """In place: give a share of the transitions new goals, rewards and discounts."""
        rows = np.flatnonzero(random.random(len(sample.ids)) < self._share)
        if not rows.size:
            return
        ids, steps, ring = sample.ids[rows], sample.steps, sample.storage.ring
        goals = ring.read(ACHIEVED, self.goal_ids(ring, ids, random))
        stacks = np.tile(goals, self._context.env_spec.inputs[DESIRED_GOAL].stack)
        steps[DESIRED][rows] = stacks
        steps[NEXT + DESIRED][rows] = stacks

        # Each of a transition's n steps is judged by the new goal, and may now be the last.
        path = sample.storage.walk(ids, self._horizon)
        is_step = path[:, 1:] != path[:, :-1]
        goal_of_each = np.repeat(goals, is_step.sum(axis=1), axis=0)
        scaled, terminated = self.outcomes.under(goal_of_each, ring, path[:, :-1][is_step])
        rewards, discounts = np.zeros(is_step.shape), np.ones(is_step.shape)
        rewards[is_step] = self._context.rewards.standardized(scaled)
        discounts[is_step] = self._context.rewards.discounts(terminated)
        total, discount = n_step_sums(rewards, discounts, self._horizon)
        steps["reward"][rows] = total[:, 0]
        steps["discount"][rows] = discount[:, 0]

    def goal_ids(self, ring: Ring, ids: Array, random: np.random.Generator) -> Array:
        """For each of these steps, the row of its episode whose achieved goal is to be its goal."""
        last: Array = ids + ring.read("steps_left", ids)
        if self._strategy == "final":
            return last
        if self._strategy == "future":
            first = ids + 1
        else:  # the start of the oldest episode may have been overwritten
            first = np.maximum(ids - ring.read("time", ids) + 1, ring.oldest)
        return random.integers(first, last, endpoint=True)

    def step_fields(self, steps: Steps) -> Arrays:
        """What `GoalOutcomes` needs to know of these steps, beside their usual fields."""
        has_failed = np.zeros(len(steps.envs), bool)
        for env, info in steps.episode_infos.items():
            has_failed[steps.envs == env] = info.get(IS_SUCCESS) == 0
        return {HAS_FAILED: has_failed}

    def update_normalizers(self, observations: Arrays) -> None:
        """Have the statistics of the desired goal cover achieved goals too, as batches do."""
        relabelled = observations | {DESIRED: observations[ACHIEVED]}
        both = {key: np.concatenate([x, relabelled[key]]) for key, x in observations.items()}
        self._context.update_normalizers(both)


def _require_fitting_preset(context: MemoryContext) -> None:
    env, agent, inputs = context.preset.env, context.preset.agent, context.env_spec.inputs
    if not {ACHIEVED_GOAL, DESIRED_GOAL} <= inputs.keys():
        reason = (
            f"it needs a goal environment, which has the inputs {ACHIEVED_GOAL!r} and "
            f"{DESIRED_GOAL!r}, and this one has {', '.join(map(repr, inputs))}"
        )
    elif context.state_size:
        reason = "an LSTM's stored states have seen the real goal. Stack frames instead"
    elif env.frame_skip > 1:
        reason = "with env.frame_skip, a reward is a sum over frames whose goals are not stored"
    elif env.reward_clipping_min is not None or env.reward_clipping_max is not None:
        reason = (
            "a clipped reward no longer shows how much of it was for the goal. Clip in the "
            "environment's compute_reward instead"
        )
    elif vars(agent)["use_accumulated_reward_as_measurement"]:
        reason = "agent.use_accumulated_reward_as_measurement shows the return for the real goal"
    else:
        return
    raise InputError(f"agent.hindsight_goals cannot work here: {reason}.")
