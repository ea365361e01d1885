"""What RLlib's algorithms share: schedules, the gradient's clip, and the model."""

from coach.importers.common_settings import ONE_STACK, LayerSizes, activation_name, set_activation
from coach.importers.levels import has_images, is_discrete, is_known
from coach.importers.translation import Translation
from coach.parameters import MiddlewareTypes, OutputTypes
from coach.parameters.kinds import Count, Natural, NonNegative

SchedulePoints = list[tuple[Natural, NonNegative]]
_Side = Count | tuple[Count, Count]
_FILTERS = {
    42: [(16, 4, 2), (32, 4, 2), (256, 11, 1)],
    64: [(32, 4, 2), (64, 4, 2), (128, 4, 2), (256, 4, 2)],
    84: [(16, 8, 4), (32, 4, 2), (256, 11, 1)],
}


def scheduled(t: Translation, key: str, field: str, final: str) -> None:
    """A number; or points of (step, value), under the key itself or under `KEY_schedule`."""
    source = key if isinstance(t.raw(key), list) else f"{key}_schedule"
    if not (points := t.get(source, SchedulePoints | None)):
        t.copy({key: field})
        return
    t.dead(key, f"{source} replaces it")
    t.set(field, points[0][1], source)
    if len(points) > 1:
        move_to(t, final, points[-1][1], points[-1][0], source)
    if len(points) > 2 or points[0][0]:
        t.unsupported(source, "Coach moves in a straight line from the first value to the last")


def move_to(t: Translation, final: str, value: float, steps: int, key: str) -> None:
    t.set(final, value, key)
    if t.fields.setdefault("schedule_steps", steps) != steps:
        t.unsupported(key, f"all of Coach's schedules end at {t.fields['schedule_steps']:,} steps")
    else:
        t.set("schedule_steps", steps, key)


def clip_gradients(t: Translation) -> None:
    t.copy({"grad_clip": "clip_gradients"})
    t.only("grad_clip_by", "global_norm", "Coach clips the global norm")


def plays(t: Translation) -> None:
    t.only("input", "sampler", "this agent learns from its own play")
    if not t.get("explore", bool):
        t.unsupported("explore", "Coach explores while it trains")
    t.mapped("explore", "as in Coach")


def read_model(t: Translation) -> None:
    """The layers below the heads."""
    if t.raw("model.custom_model"):
        t.unsupported("model.custom_model", "RLlib's default model takes its place")
    t.only("model.use_attention", False, "Coach has no attention")
    t.only("model.no_final_linear", False, "Coach's heads end in a linear layer")
    after = t.get("model.post_fcnet_hiddens", LayerSizes)
    if has_images(t) or (t.raw("model.conv_filters") and not is_known(t)):
        _convolutions(t)
        set_activation(t, key := "model.conv_activation")
        t.set("agent.middleware_layers", after, "model.post_fcnet_hiddens")
        t.depart("Convolutions have no padding, and the last, which covers its input, is dense.")
    else:
        t.fix(ONE_STACK | {"agent.weight_initializer": "normalized"})
        set_activation(t, key := "model.fcnet_activation")
        sizes = t.get("model.fcnet_hiddens", LayerSizes) + after
        t.set("agent.middleware_layers", sizes, "model.fcnet_hiddens", "model.post_fcnet_hiddens")
    if after and activation_name(t.raw("model.post_fcnet_activation")) != activation_name(
        t.raw(key)
    ):
        t.unsupported("model.post_fcnet_activation", "Coach has one activation for all layers")
    recurrent = t.get("model.use_lstm", bool)
    kind = MiddlewareTypes.LSTM if recurrent else MiddlewareTypes.FC
    t.set("agent.middleware_type", kind, "model.use_lstm")
    if recurrent:
        t.copy({"model.lstm_cell_size": "agent.lstm_units"})
        for name in ("action", "reward", "action_reward"):
            if t.raw(key := f"model.lstm_use_prev_{name}"):
                t.unsupported(key, "Coach's LSTM sees only observations")


def _convolutions(t: Translation) -> None:
    key = "model.conv_filters"
    filters = t.get(key, list[tuple[Count, _Side, _Side]] | None)
    side = t.fields.get("env.desired_observation_width", 64)
    if not (filters := filters or _FILTERS.get(side)):
        raise t.refuse("model.dim", f"for which RLlib has no default layers. Give {key}.")
    layers = [tuple(x[0] if isinstance(x, tuple) else x for x in each) for each in filters]
    if any(isinstance(x, tuple) and x[0] != x[1] for each in filters for x in each):
        t.unsupported(key, "Coach's kernels and strides are square")
    t.set("agent.embedder_layers", [*layers[:-1], layers[-1][0]], key)
    t.set("agent.weight_initializer", "glorot")


def policy_head(t: Translation) -> OutputTypes:
    """Its std depends on the state unless `free_log_std` is set."""
    t.fix({"agent.policy_output_gain": 0.01})
    if is_discrete(t):
        return OutputTypes.PPO
    is_free = t.get("model.free_log_std", bool)
    t.set("agent.policy_std_is_exponential", not is_free, "model.free_log_std")
    return OutputTypes.PPO if is_free else OutputTypes.Pi
