"""Agents small enough to follow by hand."""

import numpy as np

from coach import ActorCritic
from coach.env_spec import EnvironmentSpec, Input, Steps
from coach.networks.heads import ValueHead
from coach.parameters.validation import validate
from coach.training.builder import build_agent
from tests.toys import small_preset

KEY = "observation/observation"
ENV_SPEC = EnvironmentSpec(
    {"observation": Input((1,), "float32")}, discrete_sizes=(2,), is_bounded=()
)
CONTINUOUS = EnvironmentSpec(ENV_SPEC.inputs, (), (True,))


def linear_agent(agent=ActorCritic, envs=1, env_spec=ENV_SPEC, **fields):
    """γ is 0.5, rewards are raw, and the value of an observation is the observation."""
    fields = {"agent__standardize_rewards": False, "agent__discount": 0.5} | fields
    preset = validate(small_preset("", agent, agent__embedder_layers=[], **fields))
    built = build_agent(preset, env_spec, envs, seed=0)
    if isinstance(built.network.heads[0], ValueHead):
        built.network.heads[0].set_weights([np.float32([[1]]), np.float32([0])])
    return built


def step(agent, envs, seen, rewards, following, terminated=False, ended=False):
    envs = np.array(envs)
    flags = (np.broadcast_to(flag, envs.shape) for flag in (terminated, ended))
    agent.act(envs, {KEY: np.float32(seen)[:, None]})
    agent.observe(Steps(envs, {KEY: np.float32(following)[:, None]}, np.array(rewards), *flags))


def set_slopes(layer, slopes):
    """The layer's outputs become its input times these."""
    kernel = np.float32(slopes).reshape(layer.get_weights()[0].shape)
    layer.set_weights([kernel, np.zeros(kernel.shape[1])])


def q_agent(agent, online, target, **fields):
    built = linear_agent(agent, **fields)
    set_slopes(built.network.heads[0], online)
    set_slopes(built.target.network.heads[0], target)
    return built


def messages(agent):
    """The notices and warnings that the agent has for the user."""
    said = []
    agent.pass_on_messages(said.append, said.append)
    return said


def floats(**lists):
    return {key: np.float32(value) for key, value in lists.items()}
