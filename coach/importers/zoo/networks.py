"""A Zoo entry's `policy` and `policy_kwargs`."""

import math
from typing import Annotated, Any

from coach.importers.common_settings import (
    ONE_STACK,
    TORCH_WEIGHTS,
    LayerSizes,
    activation_name,
    set_activation,
    use_rms_prop,
)
from coach.importers.documents import SourceDict
from coach.importers.levels import is_discrete
from coach.importers.translation import Translation
from coach.importers.zoo.defaults import OF_SDE
from coach.parameters import MiddlewareTypes
from coach.parameters.kinds import Count, Fraction, Range

_AT = "policy_kwargs."
_NATURE_CONVOLUTIONS = [(32, 8, 4), (64, 4, 2), (64, 3, 1)]


def actor_and_critic(t: Translation) -> None:
    """The network of PPO and A2C. Only a convolutional part is shared."""
    sees_images = _features(t, for_images=[])
    shared, own = _split_old_form(t)
    t.set("agent.middleware_layers", shared, _AT + "net_arch")
    t.set("agent.head_layers", own, *t.under(_AT + "net_arch"))
    shares = t.get(_AT + "share_features_extractor", bool)
    separate = "agent.use_separate_networks_per_head"
    t.set(separate, not (shared or (sees_images and shares)), _AT + "share_features_extractor")
    if t.get(key := _AT + "ortho_init", bool):
        t.set("agent.weight_initializer", "orthogonal", key)
    else:
        t.fix(TORCH_WEIGHTS)
        t.mapped(key, "agent.weight_initializer = 'uniform'")
    key = _AT + "log_std_init"
    if _uses_sde(t):
        if key in t:
            t.unsupported(key, "it scales gSDE; the std starts at 1")
    elif is_discrete(t):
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
    t.set("agent.middleware_layers", _one_for_both(t, "qf"), *t.under(_AT + "net_arch"))
    t.copy({_AT + "n_critics": "agent.num_critics"})
    t.fix(TORCH_WEIGHTS)
    if _uses_sde(t) and _AT + "log_std_init" in t:
        t.unsupported(_AT + "log_std_init", "it scales gSDE")
    t.dead(_AT + "log_std_init", "use_sde is off")


def optimizer(t: Translation, rms_prop: bool = False) -> None:
    """Adam, unless the entry names another, or `rms_prop` is the algorithm's own choice."""
    key, epsilon = _AT + "optimizer_class", _AT + "optimizer_kwargs.eps"
    name = getattr(t.raw(key), "last_name", t.raw(key))
    if rms_prop and key not in t:
        name, key, epsilon = "RMSprop", "use_rms_prop", "rms_prop_eps"
    if name == "Adam":
        t.mapped(key, "agent.optimizer_type = 'Adam'")
        t.copy({epsilon: "agent.adam_epsilon"})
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
    if kind not in ("Mlp", "Cnn", "MultiInput"):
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


def _split_old_form(t: Translation) -> tuple[Any, Any]:
    """The shared layers, and each head's own. `[128, dict(pi=…, vf=…)]` has both."""
    match t.raw(key := _AT + "net_arch"):
        case [*shared, SourceDict() as heads]:
            t.unpack(key, heads)
            return shared, _one_for_both(t, "vf")
    return [], _one_for_both(t, "vf")


def _one_for_both(t: Translation, critic: str) -> Any:
    key = _AT + "net_arch"
    if key in t or not t.under(key):
        return t.get(key, LayerSizes)
    of_actor, of_critic = (
        t.get(f"{key}.{part}", LayerSizes | None) or [] for part in ("pi", critic)
    )
    if of_actor != of_critic:
        t.unsupported(f"{key}.{critic}", "the critic gets the actor's layers")
    for other in set(t.under(key)) - {f"{key}.pi", f"{key}.{critic}"}:
        t.unsupported(other, f"this algorithm has `pi` and `{critic}`")
    return of_actor


def _uses_sde(t: Translation) -> bool:
    t.only("use_sde", False, "Coach has no gSDE, and draws its noise anew in each step")
    uses_sde: bool = t.get("use_sde", bool)
    for key in OF_SDE:
        if uses_sde and key in t:
            t.unsupported(key, "it belongs to gSDE")
        t.dead(key, "use_sde is off")
    return uses_sde
