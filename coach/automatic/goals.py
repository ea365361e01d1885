"""The choices for a goal environment: an agent with a replay, and hindsight."""

import math

from coach import parameters
from coach.automatic.fields import choose
from coach.automatic.probe import EnvironmentFacts
from coach.joint_actions import MAX_JOINT_ACTIONS
from coach.parameters import AgentParameters, MiddlewareTypes, Preset


def agent_for_goals(facts: EnvironmentFacts) -> type[AgentParameters] | None:
    """DQN or SAC, if this is a goal environment and one of them takes its actions."""
    spec = facts.spec
    if facts.goal_info_keys is None:
        return None
    if not spec.discrete_sizes and all(spec.is_bounded):
        return parameters.SAC
    if not spec.is_bounded and math.prod(spec.discrete_sizes) <= MAX_JOINT_ACTIONS:
        return parameters.DQN
    return None


def choose_hindsight(preset: Preset, facts: EnvironmentFacts) -> None:
    """Turn hindsight replay on, if the environment has goals and the agent can relabel them."""
    agent = preset.agent
    if facts.goal_info_keys is None or not _can_relabel(preset):
        return
    choose(agent, hindsight_goals=4, discount=0.95)
    if facts.goal_info_keys:
        choose(agent, info_keys=facts.goal_info_keys)
    if isinstance(agent, parameters.DQN):
        # The later actions of an n-step return were chosen for the real goal.
        choose(agent, n_step=1)


def _can_relabel(preset: Preset) -> bool:
    agent, env = vars(preset.agent), vars(preset.env)
    is_clipped = env["reward_clipping_min"] is not None or env["reward_clipping_max"] is not None
    return (
        isinstance(preset.agent, parameters.DQN | parameters.DDPG | parameters.NAF)
        and agent["middleware_type"] != MiddlewareTypes.LSTM
        and env["frame_skip"] == 1
        and not is_clipped
    )
