"""DI-engine's offline algorithms, which are its TD3 and SAC with further losses."""

from coach import parameters
from coach.importers import common_settings
from coach.importers.di_engine import off_policy
from coach.importers.di_engine.learner import COLLECT, LEARN
from coach.importers.di_engine.own_model import OwnModel
from coach.importers.translation import Translation

_FOR_PLAYING = (
    "policy.random_collect_size",
    "policy.other.replay_buffer",
    "policy.priority",
    "policy.priority_IS_weight",
    "create_config.replay_buffer",
    LEARN + "update_per_collect",
    COLLECT + "n_sample",
)
_LAGRANGE = (LEARN + "with_lagrange", LEARN + "lagrange_thresh")


def cql(t: Translation, own: OwnModel | None) -> None:
    _drop_playing(t)
    off_policy.sac(t, own)
    t.agent = parameters.CQL
    t.copy({
        LEARN + "min_q_weight": "agent.conservative_weight",
        LEARN + "num_actions": "agent.conservative_samples",
    })  # fmt: skip
    t.only(_LAGRANGE[0], False, "the penalty's weight stays as it is")
    t.dead(_LAGRANGE[1], "Coach has no Lagrange variant")
    t.only(LEARN + "with_q_entropy", False, "Coach's targets have no entropy")
    _from_dataset(t)


def iql(t: Translation, own: OwnModel | None) -> None:
    _drop_playing(t)
    for name in ("alpha", "auto_alpha", "num_actions", "min_q_weight"):
        t.drop(LEARN + name, "this algorithm's losses do not use it")
    for key in _LAGRANGE:
        t.drop(key, "this algorithm's losses do not use it")
    off_policy.sac(t, own)
    t.agent = parameters.IQL
    del t.fields["agent.initial_entropy_temperature"], t.fields["agent.learn_temperature"]
    t.copy({LEARN + "tau": "agent.expectile"})
    t.fix({"agent.advantage_sharpness": 1.0, "agent.max_advantage_weight": 1000.0})
    t.harmless(LEARN + "beta", "it multiplies the whole of the actor's loss, which Adam undoes")
    t.depart(
        "This is the paper's IQL: it has target critics, and its actor clones the dataset's "
        "actions from the first update. DI-engine's weighs the actor's own samples."
    )
    _from_dataset(t)


def td3_bc(t: Translation, own: OwnModel | None) -> None:
    _drop_playing(t)
    off_policy.td3(t, own)
    t.agent = parameters.TD3BC
    t.copy({LEARN + "alpha": "agent.value_weight"})
    t.set("clip_gradients", 1.0)
    if (key := LEARN + "normalize_states") in t:
        t.copy({key: "env.normalize_observation"})
    _from_dataset(t)


def _drop_playing(t: Translation) -> None:
    for key in _FOR_PLAYING:
        t.drop(key, "an offline run collects nothing, and samples its dataset evenly")


def _from_dataset(t: Translation) -> None:
    if LEARN + "train_epoch" in t:
        t.unsupported(LEARN + "train_epoch", "Coach counts updates: give --steps")
    keys = [key for key in (COLLECT + "data_path", LEARN + "data_path") if t.raw(key)]
    common_settings.learn_offline(t, *keys)


ALGORITHMS = {each.__name__: each for each in (cql, iql, td3_bc)}
