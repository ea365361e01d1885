"""When an RLlib experiment stops, and how it is evaluated."""

from coach import parameters
from coach.importers.translation import Translation
from coach.parameters.kinds import Count, Natural

_STOPS = {
    "stop.timesteps_total": "num_env_steps",
    "stop.time_total_s": "max_seconds",
    "stop.episodes_total": "num_episodes",
    "stop.evaluation/episode_reward_mean": "stop_at_return",
    "stop.episode_reward_mean": "stop_at_return",
}


def read_run(t: Translation) -> None:
    """After the algorithm, which says how many steps make an iteration."""
    t.copy({"seed": "seed", "gamma": "agent.discount"})
    for key, field in _STOPS.items():
        if t.raw(key) is not None:
            _stop_at_the_first(t, field, t.get(key, float), key)
    if not t.agent.collect_new_data and (steps := t.fields.get("num_env_steps")):  # of updates
        t.set("num_env_steps", steps // t.fields["batch_size"], "stop.timesteps_total")
    if t.raw("stop.episode_reward_mean") is not None:
        t.depart("The return at which to stop is judged by evaluation, not by training episodes.")

    keys = ["stop.training_iteration", "evaluation_interval"]
    iterations, interval = (t.get(key, Natural | None) for key in keys)
    if iterations is not None:
        _stop_at_the_first(t, "num_env_steps", iterations * _iteration(t), keys[0])
    if interval:
        t.set("evaluate_every_x_steps", interval * _iteration(t), keys[1])
    if t.raw("evaluation_duration_unit") == "episodes" and t.raw("evaluation_duration") != "auto":
        if interval or "evaluation_duration" in t:
            t.copy({"evaluation_duration": "evaluation_episodes"})
        t.mapped("evaluation_duration_unit", "as Coach counts")
    if issubclass(t.exploration, parameters.CategoricalExploration | parameters.EntropyExploration):
        samples = t.get(key := "evaluation_config.explore", bool)
        t.set("exploration.evaluation_policy", t.exploration.policy if samples else "Greedy", key)


def _stop_at_the_first(t: Translation, field: str, value: float, key: str) -> None:
    t.set(field, min(value, t.fields.get(field, value)), key)


def _iteration(t: Translation) -> int:
    """The steps in an iteration, which is at least one round of collecting and learning."""
    if not t.agent.collect_new_data:
        return 1
    steps = t.fields.get("agent.num_consecutive_playing_steps") or t.get("train_batch_size", Count)
    if issubclass(t.agent, parameters.ActorCritic):
        t.depart("An iteration counts as one batch, where RLlib's lasts some seconds.")
    rounds = -(-t.get("timesteps_per_iteration", Natural) // steps)
    return int(steps * max(rounds, 1))
