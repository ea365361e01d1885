"""DI-engine's model templates, or a config's own model in their place."""

import math
from typing import Annotated

from coach import parameters
from coach.importers.common_settings import (
    ONE_STACK,
    LayerSizes,
    set_activation,
    set_head_layers,
    set_heads,
    set_own_layers,
)
from coach.importers.di_engine.own_model import OwnModel, convolutional
from coach.importers.translation import Translation
from coach.parameters import OutputTypes
from coach.parameters.kinds import Count, OneOf, Range

_AT = "policy.model."
_OWN = "__main__.model"
_Depth = Annotated[int, Range(0, 100)]
_LOG_STD_BOUNDS = (-20, 2)


def q_network(t: Translation, own: OwnModel | None, dueling: bool) -> None:
    if own := _used(t, own, outputs=1):
        dueling, keys = own.last == "DuelingHead", [_OWN]
    else:
        _encoder(t)
        keys = _single_head(t)
    t.set("agent.dueling", dueling, _AT + "dueling")
    if dueling and len(head := t.fields["agent.head_layers"]) != 1:
        t.unsupported(keys[0], "each of Coach's two towers has one hidden layer")
    if dueling and head:
        t.set("agent.dueling_units", head[-1], *keys)
        t.set("agent.head_layers", head[:-1])


def implicit_quantile_network(t: Translation, own: OwnModel | None) -> None:
    _refuse_own_model(t, own)
    _used(t, None, outputs=1)
    _encoder(t)
    keys = _single_head(t)
    if len(head := t.fields.pop("agent.head_layers")) != 1:
        t.unsupported(keys[0], "Coach has one hidden layer after the levels' embedding")
    if head:
        t.set("agent.quantile_head_units", head[0], *keys)
    t.copy({
        _AT + "num_quantiles": "agent.atoms",
        _AT + "quantile_embedding_size": "agent.quantile_cosines",
    })  # fmt: skip


def actor(t: Translation, own: OwnModel | None) -> None:
    """A policy without a critic."""
    if not (own := _used(t, own, outputs=1)):
        _encoder(t)
        _single_head(t)
    set_heads(t, _policy_head(t, own))


def actor_and_critic(
    t: Translation, own: OwnModel | None, *, heads_may_differ: bool = False
) -> None:
    if own := _used(t, own, outputs=2):
        t.set("agent.use_separate_networks_per_head", own.separate)
    else:
        _encoder(t)
        shares = t.get(_AT + "share_encoder", bool)
        t.set("agent.use_separate_networks_per_head", not shares, _AT + "share_encoder")
        of_actor, of_critic, keys = _two_heads(t, first=0)
        set_head_layers(t, of_actor, of_actor if heads_may_differ else of_critic, *keys)
    set_heads(t, OutputTypes.V, _policy_head(t, own))


def actor_and_q_networks(t: Translation, own: OwnModel | None) -> None:
    _refuse_own_model(t, own)
    _shapes(t)
    t.fix(ONE_STACK)
    set_activation(t, _AT + "activation")
    of_actor, of_critic, keys = _two_heads(t, first=1)
    set_own_layers(t, of_actor, of_critic, *keys)
    twin = t.get(_AT + "twin_critic", bool)
    t.set("agent.num_critics", 1 + twin, _AT + "twin_critic")
    t.only(_AT + "action_space", t.defaults[_AT + "action_space"], "this agent has another actor")
    t.only("policy.action_space", t.defaults["policy.action_space"], "this type has other actions")


def _refuse_own_model(t: Translation, own: OwnModel | None) -> None:
    if own:
        t.unsupported(_OWN, "Coach reads no own model here, and uses DI-engine's default")


def regressor(t: Translation, own: OwnModel | None) -> None:
    """The network that imitates continuous actions."""
    if _used(t, own, outputs=1):
        return
    set_activation(t, _AT + "activation")
    keys = _AT + "actor_head_hidden_size", _AT + "actor_head_layer_num"
    t.set("agent.embedder_layers", [t.get(keys[0], Count)] * (1 + t.get(keys[1], _Depth)), *keys)
    t.only(_AT + "action_space", "regression", "Coach regresses on the action")
    t.depart("The output has no tanh: actions are clipped to their bounds.")


def is_continuous(t: Translation) -> bool:
    return "continuous" in (t.raw("policy.action_space"), t.raw(_AT + "action_space"))


def _used(t: Translation, own: OwnModel | None, outputs: int) -> OwnModel | None:
    """The file's own model, if there is one, and Coach can build it."""
    _shapes(t)
    t.set("agent.middleware_layers", [])
    if own is None:
        return None
    if own.obstacle or own.outputs != outputs:
        obstacle = own.obstacle or "its outputs do not fit this algorithm"
        t.unsupported(_OWN, f"{obstacle}; DI-engine's default model takes its place")
        return None
    t.set("agent.embedder_layers", own.embedder, _OWN)
    t.set("agent.head_layers", own.head, _OWN)
    t.set("agent.hidden_layers_activation_function", own.activation, _OWN)
    t.set("agent.activate_embedder_output", not own.ends_linear)
    for key in t.under(_AT[:-1]):
        t.dead(key, f"{own.name} takes the place of the default model, but for what it is handed")
    return own


def _shapes(t: Translation) -> None:
    for key in ("obs_shape", "action_shape"):
        t.mapped(_AT + key, "the environment's own")
    t.only(_AT + "norm_type", None, "Coach's layers are not normalised")
    t.only(_AT + "dropout", None, "Coach's layers have no dropout")
    t.only("policy.multi_agent", False, "Coach has one agent")


def _encoder(t: Translation) -> None:
    set_activation(t, _AT + "activation")
    sizes = t.get(key := _AT + "encoder_hidden_size_list", LayerSizes)
    shape = t.get(_AT + "obs_shape", Count | LayerSizes | None)
    sees_images = isinstance(shape, list) and len(shape) == 3
    if len(sizes) < (least := 3 if sees_images else 1):
        raise t.refuse(key, f"but needs {least} or more sizes.")
    if t.get(residual := _AT + "impala_cnn_encoder", bool):
        t.set("agent.residual_stages", sizes, key, residual)
        t.set("agent.middleware_layers", sizes[-1:], key)
        return
    t.mapped(residual, "agent.residual_stages = None")
    t.set("agent.embedder_layers", convolutional(sizes) if sees_images else sizes, key)
    t.set("agent.activate_embedder_output", not sees_images)
    if sees_images and len(sizes) > 4:
        t.unsupported(key, "the residual blocks after the third size are left out")


def _single_head(t: Translation) -> list[str]:
    keys = [_AT + "head_layer_num", _AT + "head_hidden_size"]
    width = t.get(keys[1], Count | None) or t.get(_AT + "encoder_hidden_size_list", LayerSizes)[-1]
    t.set("agent.head_layers", [width] * t.get(keys[0], _Depth), *keys)
    return keys


def _two_heads(t: Translation, first: int) -> tuple[list[int], list[int], list[str]]:
    """The actor's layers, the critic's, and their keys. `first` counts those before the head."""
    layers, keys = [], []
    for part in ("actor", "critic"):
        width, depth = f"{_AT}{part}_head_hidden_size", f"{_AT}{part}_head_layer_num"
        layers.append([t.get(width, Count)] * (first + t.get(depth, _Depth)))
        keys += [width, depth]
    return layers[0], layers[1], keys


def _policy_head(t: Translation, own: OwnModel | None) -> OutputTypes:
    for key in ("policy.action_space", _AT + "action_space"):
        if t.raw(key) is not None:
            t.get(key, Annotated[str, OneOf("discrete", "continuous")])
        t.mapped(key, "the environment's own")
    keys = [_OWN] * 2 if own else [_AT + "sigma_type", _AT + "bound_type"]
    if not is_continuous(t):
        for key in keys:
            t.dead(key, "the actions are discrete")
        return OutputTypes.PPO
    t.exploration = parameters.EntropyExploration
    spread, bound = map(own.options.get, ("sigma_type", "bound_type")) if own else map(t.raw, keys)
    t.set("agent.squash_policy_mean", bound == "tanh", *keys[1:] * (not own))
    if spread == "conditioned":
        t.set("agent.policy_std_is_exponential", True, keys[0])
        t.set("agent.policy_std_bounds", tuple(map(math.exp, _LOG_STD_BOUNDS)))
        return OutputTypes.Pi
    if spread != "independent":
        t.unsupported(keys[0], "the std is learned, and the same in every state")
    t.mapped(keys[0], "the std is the same in every state")
    return OutputTypes.PPO
