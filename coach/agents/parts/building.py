"""Making an agent on the device that suits it."""

from coach.agents.agent import Agent
from coach.agents.off_policy.ddpg import DDPGAgent
from coach.agents.off_policy.discrete_sac import DiscreteSACAgent
from coach.agents.off_policy.sac import SACAgent
from coach.agents.off_policy.td3 import TD3Agent
from coach.agents.offline.cql import CQLAgent, DiscreteCQLAgent
from coach.agents.offline.iql import IQLAgent
from coach.agents.on_policy.ppo import PPOAgent
from coach.agents.parts.checks import require_own_attributes
from coach.agents.teams.mappo import MAPPOAgent
from coach.backend import tf
from coach.compat import with_td3_fields
from coach.env_spec import EnvironmentSpec
from coach.errors import InputError
from coach.learning import devices
from coach.learning.xla import are_small
from coach.parameters import PPO, AgentParameters, Preset


def make_agent(
    cls: type[Agent], preset: Preset, env_spec: EnvironmentSpec, envs: int, seed: int
) -> Agent:
    """An agent of this class, on the device that `preset.device` asks for, or else on the CPU."""
    cls = choose_variant(cls, preset.agent, env_spec)

    def make_on(device: str) -> Agent:
        with tf.device(device):
            agent = cls(preset, env_spec, envs, seed)
        require_own_attributes(agent)
        return agent

    cpu, gpu = devices.cpu_and_gpu(preset)
    if gpu is None or preset.device == "auto":
        agent = make_on(cpu)
        if gpu is None or is_faster_on_the_cpu(agent):
            return agent
    return make_on(gpu)  # weights cannot move, so an agent that 'auto' has judged is made anew


def choose_variant(
    cls: type[Agent], params: AgentParameters, env_spec: EnvironmentSpec
) -> type[Agent]:
    """The class that runs `agent.type`. Some algorithms have a variant for a field or a space."""
    if isinstance(params, PPO) and params.central_critic:
        return _with_central_critic(cls)
    if cls is SACAgent and not env_spec.is_bounded:
        return DiscreteSACAgent
    if cls is CQLAgent and not env_spec.is_bounded:
        return DiscreteCQLAgent
    if issubclass(cls, DDPGAgent) and not issubclass(cls, SACAgent | TD3Agent | IQLAgent):
        cls = with_td3_fields(cls, TD3Agent, params)
    return cls


def _with_central_critic(cls: type[Agent]) -> type[Agent]:
    if cls is PPOAgent:
        return MAPPOAgent
    if not issubclass(cls, MAPPOAgent):
        raise InputError(
            "agent.central_critic needs PPO's agent or a subclass of MAPPOAgent, and "
            f"agent.type is {cls.__name__}."
        )
    return cls


def is_faster_on_the_cpu(agent: Agent) -> bool:
    """Whether `device = 'auto'` keeps it off a GPU.

    Small layers cost less than a GPU's launches, and NEC's tables would cross in each update.
    """
    return are_small(agent.trainable_weights()) or bool(agent.network.tables)
