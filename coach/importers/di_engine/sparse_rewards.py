"""DI-engine's RND reward model, and its hindsight replay."""

from coach.importers.common_settings import LayerSizes
from coach.importers.translation import Translation

_RND, _HER = "reward_model.", "policy.other.her."


def read_rnd(t: Translation) -> None:
    if t.raw(key := "create_config.reward_model.type") != "rnd":
        return
    t.mapped(key, "a bonus for novelty")
    t.only(_RND + "intrinsic_reward_type", "add", "Coach adds the bonus to the reward")
    t.copy({
        _RND + "intrinsic_reward_weight": "agent.rnd_weight",
        _RND + "learning_rate": "agent.rnd_learning_rate",
    })  # fmt: skip
    t.unsupported(
        _RND + "intrinsic_reward_weight",
        "it becomes agent.rnd_weight, but weighs a standardised bonus, not one from 0 to 1",
    )
    sizes = t.get(key := _RND + "hidden_size_list", LayerSizes)
    t.set("agent.rnd_layers", sizes, key)
    t.mapped(_RND + "obs_shape", "the environment's own")
    if (key := _RND + "obs_norm") in t:
        t.only(key, True, "Coach standardises what RND sees")


def read_hindsight(t: Translation) -> None:
    if not t.under(_HER[:-1]):
        return
    t.copy({
        _HER + "her_strategy": "agent.hindsight_strategy",
        _HER + "her_replay_k": "agent.hindsight_goals",
    })  # fmt: skip
    t.depart("Hindsight needs a goal environment, as in gymnasium-robotics. Name it with -lvl.")
