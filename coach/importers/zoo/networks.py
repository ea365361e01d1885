"""A Zoo entry's `policy` and `policy_kwargs`."""

import math
from typing import Annotated, Any

from coach.importers.common_settings import (
    ONE_STACK,
    TORCH_WEIGHTS,
    LayerSizes,
    activation_name,
    set_activation,
    set_head_layers,
    set_own_layers,
    use_rms_prop,
)
from coach.importers.documents import SourceDict
from coach.importers.levels import is_discrete
from coach.importers.translation import Translation
from coach.parameters import DDPG, MiddlewareTypes
from coach.parameters.kinds import Count, Fraction, NonNegative, Range

_AT = "policy_kwargs."
_SIMBA = "SimbaPolicy"
_NATURE_CONVOLUTIONS = [(32, 8, 4), (64, 4, 2), (64, 3, 1)]


def actor_and_critic(t: Translation) -> None:
    """The network of PPO, TRPO and A2C. Only a convolutional part is shared."""
    sees_images = _features(t, for_images=[])
    shared = _shared_layers(t)
    of_actor, of_critic = _own_layers(t, "vf")
    shares = t.get(key := _AT + "share_features_extractor", bool)
    is_separate = not (shared or (sees_images and shares))
    t.set("agent.use_separate_networks_per_head", is_separate, key)

    if of_actor != of_critic and "Lstm" in t.get("policy", str):
        t.unsupported(_AT + "net_arch.vf", "after an LSTM, the critic gets the actor's layers")
        of_critic = of_actor
    t.set("agent.middleware_layers", shared, _AT + "net_arch")
    set_head_layers(t, of_actor, of_critic, *t.under(_AT + "net_arch"))

    if t.get(key := _AT + "ortho_init", bool):
        t.set("agent.weight_initializer", "orthogonal", key)
    else:
        t.fix(TORCH_WEIGHTS)
        t.mapped(key, "agent.weight_initializer = 'uniform'")


def initial_std(t: Translation) -> None:
    """That of an on-policy agent without gSDE."""
    key = _AT + "log_std_init"
    if is_discrete(t):
        t.dead(key, "the actions are discrete")
    else:
        log_std = t.get(key, Annotated[float, Range(-20, 20)])
        t.set("agent.initial_policy_std", math.exp(log_std), key)


def add_lstm(t: Translation) -> None:
    t.set("agent.middleware_type", MiddlewareTypes.LSTM, "policy")
    t.copy({_AT + "lstm_hidden_size": "agent.lstm_units"})
    t.only(_AT + "n_lstm_layers", 1, "Coach has one layer of cells")
    keys = _AT + "shared_lstm", _AT + "enable_critic_lstm"
    shared, for_critic = (t.get(key, bool) for key in keys)
    t.set("agent.use_separate_networks_per_head", for_critic and not shared, *keys)
    if not (shared or for_critic):
        t.unsupported(keys[1], "the critic shares the actor's LSTM")
    run = min(t.get("n_steps", Count), t.fields["batch_size"])
    t.set("agent.sequence_length", run, "n_steps")


def q_network(t: Translation) -> None:
    _features(t, for_images=[])
    t.copy({_AT + "net_arch": "agent.middleware_layers"})
    t.set("agent.weight_initializer", "uniform")


def actor_and_q_networks(t: Translation) -> None:
    if _features(t, for_images=[256, 256]):
        t.copy({_AT + "share_features_extractor": "agent.share_embedders"})
        t.set("agent.center_pixels", False)
    t.dead(_AT + "share_features_extractor", "a vector has no features to share")
    set_own_layers(t, *_own_layers(t, "qf"), *t.under(_AT + "net_arch"))
    t.copy({_AT + "n_critics": "agent.num_critics"})
    t.fix(TORCH_WEIGHTS)

    # SBX's keys for DroQ and SimBa
    t.copy({_AT + "dropout_rate": "agent.critic_dropout"})
    normalizes = t.get(key := _AT + "layer_norm", bool)
    t.set("agent.critic_normalization", "layer" if normalizes else None, key)
    if t.get("policy", str) == _SIMBA:
        t.set("agent.simba_blocks", True, "policy")
        if _AT + "optimizer_class" not in t:
            t.depart("The optimizer is Adam, without the weight decay of SimbaPolicy's AdamW.")


def batch_renormalization(t: Translation) -> None:
    """CrossQ's."""
    t.only(_AT + "batch_norm", True, "Coach's CrossQ always renormalises")
    t.only(_AT + "batch_norm_momentum", 0.01, "Coach's is 0.01")
    t.only(_AT + "batch_norm_eps", 0.001, "Coach's is 0.001")
    t.copy({_AT + "renorm_warmup_steps": "agent.renormalization_warmup"})


def optimizer(t: Translation, rms_prop: bool = False) -> None:
    """Adam, unless the entry names another, or `rms_prop` is the algorithm's own choice."""
    key, epsilon = _AT + "optimizer_class", _AT + "optimizer_kwargs.eps"
    name = getattr(t.raw(key), "last_name", t.raw(key))
    if rms_prop and key not in t:
        name, key, epsilon = "RMSprop", "use_rms_prop", "rms_prop_eps"
    if name == "Adam":
        t.mapped(key, "agent.optimizer_type = 'Adam'")
        t.copy({epsilon: "agent.adam_epsilon"})
        first, second = t.get(key := _AT + "optimizer_kwargs.betas", tuple[Fraction, NonNegative])
        t.set("agent.adam_beta1", first, key)
        if second != 0.999:
            t.unsupported(key, "Coach's β₂ is 0.999")
    elif name in ("RMSprop", "RMSpropTFLike"):
        t.defaults[_AT + "optimizer_kwargs.eps"] = 1e-8 if name == "RMSprop" else 1e-10
        decay = _AT + "optimizer_kwargs.alpha"
        values = t.get(decay, Fraction), t.get(epsilon, Fraction)
        use_rms_prop(t, *values, key, decay, epsilon, under_the_root=name != "RMSprop")
    else:
        t.unsupported(key, "Adam takes its place")
    t.only(_AT + "optimizer_kwargs.weight_decay", 0, "Coach's penalty leaves biases out")


def _features(t: Translation, for_images: list[int]) -> bool:
    """Whether the policy sees images, for which `net_arch` has another default."""
    policy = t.get("policy", str)
    kind = policy.removesuffix("Policy").removesuffix("Lstm")
    set_activation(t, key := _AT + "activation_fn")
    t.only(_AT + "normalize_images", True, "Coach divides pixels by 255")
    takes_simba = policy == _SIMBA and issubclass(t.agent, DDPG)
    if kind not in ("Mlp", "Cnn", "MultiInput") and not takes_simba:
        t.unsupported("policy", "MlpPolicy takes its place")
    if kind != "Cnn":
        t.fix(ONE_STACK)
        t.mapped("policy", "dense layers")
        if kind == "MultiInput":
            t.depart("Each part of the observation is read as a vector, even an image.")
        return False
    width = _AT + "features_extractor_kwargs.features_dim"
    t.set("agent.embedder_layers", [*_NATURE_CONVOLUTIONS, t.get(width, Count)], "policy", width)
    t.defaults[_AT + "net_arch"] = for_images
    if t.under(_AT + "net_arch") and activation_name(t.raw(key)) != "relu":
        t.unsupported(key, "Coach has one activation, and the convolutions need ReLU")
    t.set("agent.hidden_layers_activation_function", "relu")
    return True


def _shared_layers(t: Translation) -> Any:
    """Those of the old form `[128, dict(pi=…, vf=…)]`, whose dict then takes its place."""
    match t.raw(key := _AT + "net_arch"):
        case [*shared, SourceDict() as heads]:
            t.unpack(key, heads)
            return shared
    return []


def _own_layers(t: Translation, critic: str) -> tuple[Any, Any]:
    """The actor's layers and the critic's. `critic` is the key of the latter in a dict."""
    key = _AT + "net_arch"
    if key in t or not t.under(key):
        layers = t.get(key, LayerSizes)
        if key not in t and f"{key}.{critic}" in t.defaults:
            return layers, t.get(f"{key}.{critic}", LayerSizes)
        return layers, layers
    for other in set(t.under(key)) - {f"{key}.pi", f"{key}.{critic}"}:
        t.unsupported(other, f"this algorithm has `pi` and `{critic}`")
    of_actor, of_critic = (
        t.get(f"{key}.{part}", LayerSizes | None) or [] for part in ("pi", critic)
    )
    return of_actor, of_critic
