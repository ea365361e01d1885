"""A Zoo entry's `replay_buffer_class` and its arguments: hindsight replay."""

from coach.importers.translation import Translation

_AT = "replay_buffer_kwargs."
_OF_HINDSIGHT = (
    "n_sampled_goal",
    "goal_selection_strategy",
    "online_sampling",
    "max_episode_length",
)


def read_old_hindsight(t: Translation) -> None:
    """In `her.yml`, hindsight is the algorithm, and its arguments stand beside the others."""
    t.rename({key: _AT + key for key in _OF_HINDSIGHT})
    t.defaults["replay_buffer_class"] = "HerReplayBuffer"


def uses_hindsight(t: Translation) -> bool:
    kind = t.raw("replay_buffer_class")
    return str(kind).rpartition(".")[2] == "HerReplayBuffer"


def read_replay(t: Translation) -> None:
    if (key := _AT + "handle_timeout_termination") in t:
        t.only(key, True, "Coach bootstraps at a time limit")
    if not uses_hindsight(t):
        return
    t.mapped("replay_buffer_class", "hindsight replay")
    t.copy({
        _AT + "n_sampled_goal": "agent.hindsight_goals",
        _AT + "goal_selection_strategy": "agent.hindsight_strategy",
    })  # fmt: skip
    if (key := _AT + "online_sampling") in t:
        t.only(key, True, "Coach relabels when it samples")
    t.harmless(_AT + "max_episode_length", "Coach's replay takes episodes of any length")
    t.harmless(_AT + "copy_info_dict", "if compute_reward reads `info`, Coach asks for info_keys")
    t.depart("Where success ends an episode, so does reaching a relabelled goal.")
