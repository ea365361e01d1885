"""What the toolkits have in common, in Coach's terms."""

from collections.abc import Iterable
from typing import Any, NoReturn

from coach.errors import nearest
from coach.importers.documents import LineError, UnevaluatedCode, printable
from coach.importers.levels import family, has_images, is_discrete
from coach.importers.translation import Translation
from coach.parameters import OutputTypes
from coach.parameters.kinds import Count, Positive
from coach.parameters.source import class_name

LayerSizes = list[Count]

TORCH_WEIGHTS = {"agent.weight_initializer": "uniform", "agent.policy_output_gain": 1.0}
"""How PyTorch's layers start unless they are told otherwise."""
ONE_STACK: dict[str, Any] = {"agent.embedder_layers": []}
"""The input goes straight to `middleware_layers`, and in a critic so does the action."""
PLAIN_PPO = {"agent.step_until_collecting_full_episodes": False, "agent.l2_regularization": 0}
TIME_LIMITS = "Coach bootstraps at a time limit, which the original treats as a true end."

_ACTIVATIONS = ("relu", "tanh", "sigmoid", "elu", "selu")
_RELATIVES = {
    "iqn": "fqf",
    "ppo": "trpo appo ddppo happo mappo maml mbmpo ars es acktr ppo1 ppo2 coma",
    "dqn": "apex r2d2 r2d3 r2d2_gtrxl ngu sql sqn bdq dqfd qmix discrete_sac sac_discrete",
    "qrdqn": "iqn fqf cql_discrete discrete_cql",
    "sac": "tqc crossq rnnsac her dreamer dreamerv3",
    "ddpg": "d4pg apex_ddpg maddpg",
    "impala": "acer",
    "cql": "edac bcq iql",
    "bc": "marwil ibc dt crr",
}


def refuse_algorithm(name: str, line: int, supported: Iterable[str]) -> NoReturn:
    known = {each.lower(): each for each in supported}
    word = name.lower()[:100]
    relatives = [each for each, others in _RELATIVES.items() if word in others.split()]
    relatives += sorted((each for each in known if each in word), key=len, reverse=True)
    if "qrdqn" in relatives:
        relatives.append("dqn")
    if similar := nearest(word, known):
        relatives.append(similar)
    near = next((known[each] for each in relatives if each in known), None)
    hint = f" The nearest is {near!r}." if near else ""
    raise LineError(
        line,
        f"Coach has no algorithm {printable(name)!r}.{hint} It reads {', '.join(known.values())}.",
    )


def activation_name(value: Any) -> str | None:
    """Coach's name for `'relu'`, `nn.ReLU` or `nn.ReLU()`."""
    name = (value.last_name if isinstance(value, UnevaluatedCode) else str(value)).lower()
    return name if name in _ACTIVATIONS else "none" if name in ("linear", "none") else None


def set_activation(t: Translation, key: str) -> None:
    if name := activation_name(t.raw(key)):
        t.set("agent.hidden_layers_activation_function", name, key)
    else:
        t.unsupported(key, f"Coach has {', '.join(_ACTIVATIONS)}")


def textbook_actor_critic(t: Translation) -> None:
    """Turn off what Coach adds to A3C, A2C and REINFORCE."""
    t.fix({
        "agent.policy_lag_clip": None,
        "agent.max_policy_kl": None,
        "agent.standardize_rewards": False,
        "agent.standardize_advantages": False,
        "agent.adam_epsilon": 1e-8,
    })  # fmt: skip
    leave_pixels_uncentered(t)
    if not is_discrete(t):
        t.fix({
            "agent.policy_std_bounds": None,
            "agent.initial_policy_std": 1.0,
            "agent.action_bounds_penalty": 0,
            "agent.squash_policy_mean": False,
        })  # fmt: skip


def leave_pixels_uncentered(t: Translation) -> None:
    if has_images(t):
        t.set("agent.center_pixels", False)


def set_heads(t: Translation, *heads: OutputTypes) -> None:
    t.set("agent.output_types", list(heads))
    if len(heads) == 1:
        t.fix({"agent.loss_weights": [1.0], "agent.stop_gradients_from_head": [False]})


def set_head_layers(t: Translation, of_actor: list[int], of_critic: list[int], *keys: str) -> None:
    """The layers that an on-policy agent's actor and critic each have after the middleware."""
    if of_actor == of_critic:
        t.set("agent.head_layers", of_actor, *keys)
    elif t.fields["agent.use_separate_networks_per_head"]:  # `critic_layers` is its middleware
        middleware = t.fields["agent.middleware_layers"]
        t.set("agent.middleware_layers", middleware + of_actor, *keys)
        t.set("agent.critic_layers", middleware + of_critic, *keys)
    else:
        t.set("agent.head_layers", of_actor, *keys)
        t.set("agent.critic_layers", of_critic, *keys)


def set_own_layers(t: Translation, of_actor: list[int], of_critic: list[int], *keys: str) -> None:
    """All the dense layers of an off-policy agent's actor, and of each of its critics."""
    t.set("agent.middleware_layers", of_actor, *keys)
    if of_critic != of_actor or t.agent.critic_layers is not None:
        t.set("agent.critic_layers", of_critic, *keys)


def set_target_update(t: Translation, updates: int, rate: float, *keys: str) -> None:
    """Move the target network by `rate` after every so many updates. Coach counts in steps."""
    per_round = t.fields["agent.num_consecutive_training_steps"]
    exact = updates * t.fields["agent.num_consecutive_playing_steps"] / per_round
    steps = max(round(exact), 1)
    t.set("agent.num_steps_between_copying_online_weights_to_target", steps, *keys)
    if steps != exact and rate < 1:
        rate = float(f"{1 - (1 - rate) ** (steps / exact):.6g}")
    t.set("agent.rate_for_copying_weights_to_target", rate, *keys)
    if updates < per_round:
        t.depart("The target network moves as far in all, but only between rounds of updates.")


def decay_epsilon(t: Translation, first: float, last: float, steps: float, *keys: str) -> None:
    """A linear decay from the run's first step. Coach's starts after the heat-up."""
    heatup = t.fields["num_heatup_steps"]
    passed = min(heatup / steps, 1) if steps else 1
    t.set("exploration.initial_epsilon", round(first + (last - first) * passed, 6), *keys)
    t.set("exploration.final_epsilon", last, *keys)
    t.set("exploration.epsilon_decay_steps", max(round(steps) - heatup, 0), *keys)


def add_noise(t: Translation, std: float, *keys: str) -> None:
    """Gaussian noise on actions that run from −1 to 1. Coach's is a share of the whole range."""
    t.set("exploration.initial_noise_variance_percentage", std / 2, *keys)
    t.set("exploration.final_noise_variance_percentage", std / 2)


def set_n_step(t: Translation, key: str) -> None:
    steps = t.get(key, Count)
    t.set("agent.n_step", steps if steps > 1 else -1, key)


def set_rates(t: Translation, critic: str, actor: str) -> None:
    t.copy({critic: "learning_rate"})
    rate = t.get(actor, Positive)
    t.set("agent.actor_learning_rate", None if rate == t.fields["learning_rate"] else rate, actor)


def set_temperature_rate(t: Translation, key: str) -> None:
    """Call it after `set_rates`."""
    of_actor = t.fields["agent.actor_learning_rate"] or t.fields["learning_rate"]
    rate = t.get(key, Positive)
    t.set("agent.temperature_learning_rate", None if rate == of_actor else rate, key)


def use_dataset(t: Translation, *keys: str) -> None:
    """The other toolkit's recordings are in its own format, often a pickle, and are not read."""
    folder = f"datasets/{class_name(family(t.fields['env.level'])).lower()}"
    t.set("agent.load_memory_from_file_path", folder)
    for key in keys:
        if t.under(key):
            t.unsupported(key, f"Coach reads only its own datasets, here {folder}")
    t.depart(f"It learns from {folder}, which `coach record` or `coach --play` makes.")


def learn_offline(t: Translation, *keys: str) -> None:
    """Turn a replay agent's settings into those of learning from the whole of a dataset."""
    use_dataset(t, *keys)
    t.set("agent.held_out_share", 0)
    for field in (
        "env.envs_per_worker",
        "num_heatup_steps",
        "agent.num_consecutive_playing_steps",
        "agent.num_transitions_in_experience_replay",
    ):
        t.fields.pop(field, None)


def use_rms_prop(
    t: Translation, decay: float, epsilon: float, *keys: str, under_the_root: bool = False
) -> None:
    """PyTorch adds ε to the root of the mean square. TensorFlow and Coach add it underneath."""
    t.fields.pop("agent.adam_epsilon", None)
    t.set("agent.optimizer_type", "RMSProp", *keys)
    t.set("agent.rmsprop_decay", decay, *keys)
    t.set("agent.rmsprop_epsilon", epsilon if under_the_root else float(f"{epsilon**2:.6g}"), *keys)
    if under_the_root:
        t.depart("RMSProp's mean square starts at 0, not at 1.")
