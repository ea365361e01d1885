"""Checks before the first step, so that no part of an agent silently stays untrained."""

from typing import TYPE_CHECKING

from coach.env_spec import EnvironmentSpec
from coach.errors import InputError
from coach.learning.devices import Placement, unusable_gpu_notice
from coach.learning.inference import MAX_NUMPY_PRODUCTS
from coach.learning.optimizer import MAIN
from coach.memories import Memory
from coach.networks.branches import BranchedHead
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
    _require_optional_heads(agent)


def _require_optional_heads(agent: "Agent") -> None:
    """Refuse the fields for branches and for a prediction, if the network has made neither."""
    name, network = type(agent).__name__, agent.network
    is_branched = any(isinstance(head, BranchedHead) for head in getattr(network, "heads", ()))
    if agent.params.branch_policy_by is not None and not is_branched:
        raise InputError(
            f"agent.branch_policy_by copies a policy head, and {name} has none. It works in the "
            "on-policy agents, BC and DAgger."
        )
    if agent.params.predicted_input is not None and not isinstance(network, Network):
        raise InputError(
            f"agent.predicted_input needs one network with heads, and {name} has an actor and "
            "critics of their own."
        )


def require_own_attributes(agent: "Agent") -> None:
    """Refuse a subclass that has used the name of one of Coach's attributes for something else."""
    attributes = {
        "params": agent.params is agent.preset.agent,
        "memory": isinstance(agent.memory, Memory),
        "placement": isinstance(agent.placement, Placement),
        "main_optimizer": agent.main_optimizer is agent.learner.optimizers[MAIN],
    }
    for name, is_intact in attributes.items():
        if not is_intact:
            raise InputError(
                f"{type(agent).__name__} sets self.{name}, which every agent needs for itself. "
                "Give your attribute another name."
            )


def require_bounded_continuous_actions(agent_name: str, env_spec: EnvironmentSpec) -> None:
    """Refuse other actions, for an agent that climbs the gradient of an action's value."""
    if env_spec.discrete_sizes:
        raise InputError(
            f"{agent_name} climbs a value's gradient, so its actions must be continuous, "
            "and this environment has discrete ones. Use ClippedPPO; or with no continuous part, "
            "SAC or DQN."
        )
    if not all(env_spec.is_bounded):
        raise InputError(
            f"{agent_name} would climb its value's gradient without end, as the action space "
            "has an open side. Give the space both bounds, or use ClippedPPO."
        )


def require_game(who: str, env_spec: EnvironmentSpec, fix: str) -> None:
    """Refuse a single-agent environment, since `who` trains on the state of a game."""
    if not env_spec.central_state_size:
        raise InputError(f"{who} needs a game of several agents, and this level has one. {fix}")


def check_hardware(agent: "Agent") -> None:
    """Report a GPU that lies idle, and what the preset asks of hardware that it does not get."""
    preset = agent.preset
    if notice := unusable_gpu_notice(preset):
        agent.warn_user(notice)
    if preset.num_gpus > len(agent.placement.devices):
        agent.warn_user(
            "num_gpus has no effect, as these networks are faster on the CPU. See `device`."
        )
    if preset.precision == "bfloat16" and agent.network.precision != "bfloat16":
        agent.warn_user(
            f"precision is 'bfloat16', which this {agent.placement.kind} could only emulate, many "
            "times slower. The networks compute in float32."
        )


def check_overlap(agent: "Agent") -> None:
    """Refuse `collect_while_learning` where acting or sampling would wait for the updates."""
    if agent.learner.overlap is None:
        return
    if not agent.is_online:
        reason = "this agent learns from a dataset, and collects nothing"
    elif agent.memory.is_prioritized:
        reason = "agent.prioritized_replay needs each update's errors before the next sample"
    elif agent.preset.restore_best_weights:
        reason = "restore_best_weights would credit returns to newer weights than earned them"
    elif agent.network.inference.program is None:
        reason = (
            "it acts on NumPy's copy of the weights. There is none for convolutions, "
            f"{MAX_NUMPY_PRODUCTS:,} weights or more, or layers that NumPy lacks, nor with eager "
            "or without numpy_inference"
        )
    else:
        return
    raise InputError(f"collect_while_learning cannot work here: {reason}. Set it to False.")


def check_all_is_trained(agent: "Agent") -> None:
    """After `train_step` has been traced: report each head, optimizer and target that it forgot."""
    optimizers = agent.learner.optimizers.values()
    for optimizer in optimizers:
        if optimizer.weights and not optimizer.reached:
            name = "main_optimizer" if optimizer.name == MAIN else f"optimizer {optimizer.name!r}"
            agent.warn_user(f"train_step never calls the {name}, so its weights are not trained.")
        if optimizer.stray_variables:
            names = ", ".join(sorted({each.name for each in optimizer.stray_variables}))
            agent.warn_user(
                f"A loss depends on variables that nothing trains: {names}. Give them, or their "
                "network, to make_optimizer; or make them with trainable=False."
            )
    if any(each.is_ever_read and not each.is_ever_updated for each in agent.learner.targets):
        agent.warn_user("train_step never calls update() of a target network, so that never moves.")
    if not isinstance(agent.network, Network):
        return

    reached = {weight for optimizer in optimizers for weight in optimizer.reached}
    predictor = agent.network.predictor
    if (
        predictor is not None
        and predictor.trainable_weights
        and reached.isdisjoint(map(id, predictor.trainable_weights))
    ):
        raise InputError(
            "agent.predicted_input is trained by main_loss, which train_step never calls."
        )
    for name, head in zip(agent.network.output_names, agent.network.heads, strict=True):
        weights = {id(weight) for weight in head.trainable_weights}
        if weights and weights.isdisjoint(reached):
            fault = f"The head {name!r} is never trained: the agent's loss returns none for it."
            if name not in (*agent.heads, "value"):
                raise InputError(f"{fault} Return one, or take it out of agent.output_types.")
            agent.warn_user(fault)
