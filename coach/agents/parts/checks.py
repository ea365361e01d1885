"""Checks before the first step, so that no part of an agent silently stays untrained."""

from typing import TYPE_CHECKING

from coach.env_spec import EnvironmentSpec
from coach.errors import InputError
from coach.learning.devices import unusable_gpu_notice
from coach.learning.optimizer import MAIN
from coach.networks.network import Network

if TYPE_CHECKING:
    from coach.agents.agent import Agent


def require_heads(agent: "Agent") -> None:
    """Refuse `agent.output_types` that lack a head which the agent's loss needs."""
    names = agent.network.output_names
    if not set(agent.heads) <= set(names):
        raise InputError(
            f"{type(agent).__name__} needs the heads {' and '.join(agent.heads)}, but "
            f"agent.output_types gives {' and '.join(names) or 'none'}."
        )


def require_bounded_continuous_actions(agent_name: str, env_spec: EnvironmentSpec) -> None:
    """Refuse other actions, for an agent that climbs the gradient of an action's value."""
    if env_spec.discrete_sizes:
        raise InputError(
            f"{agent_name} follows the slope of a value, so its actions must be continuous, and "
            "this environment has discrete ones. Use ClippedPPO; or with no continuous part, DQN."
        )
    if not all(env_spec.is_bounded):
        raise InputError(
            f"{agent_name} would follow its value's slope without end, as the action space has an "
            "open side. Give the space both bounds, or use ClippedPPO."
        )


def check_hardware(agent: "Agent") -> None:
    """Report a GPU that lies idle, and what the preset asks of hardware that it does not get."""
    preset = agent.preset
    if notice := unusable_gpu_notice(preset):
        agent.warn(notice)
    if preset.num_gpus > len(agent.placement.devices):
        agent.warn("num_gpus has no effect, as these networks are faster on the CPU. See `device`.")
    if preset.precision == "bfloat16" and agent.network.precision != "bfloat16":
        agent.warn(
            f"precision is 'bfloat16', which this {agent.placement.kind} could only emulate, many "
            "times slower. The networks compute in float32."
        )


def check_all_is_trained(agent: "Agent") -> None:
    """After `train_step` has been traced: report each head, optimizer and target that it forgot."""
    optimizers = agent.learner.optimizers.values()
    for optimizer in optimizers:
        if optimizer.weights and not optimizer.reached:
            name = "main_optimizer" if optimizer.name == MAIN else f"optimizer {optimizer.name!r}"
            agent.warn(f"train_step never calls the {name}, so its weights are not trained.")
    if any(each.is_ever_read and not each.is_ever_updated for each in agent.learner.targets):
        agent.warn("train_step never calls update() of a target network, so that never moves.")
    if not isinstance(agent.network, Network):
        return

    reached = {weight for optimizer in optimizers for weight in optimizer.reached}
    for name, head in zip(agent.network.output_names, agent.network.heads, strict=True):
        weights = {id(weight) for weight in head.trainable_weights}
        if weights and weights.isdisjoint(reached):
            fault = f"The head {name!r} is never trained: the agent's loss returns none for it."
            if name not in (*agent.heads, "value"):
                raise InputError(f"{fault} Return one, or take it out of agent.output_types.")
            agent.warn(fault)
