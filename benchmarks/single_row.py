"""What acting on one observation costs, beside two, and beside one without oneDNN.

    python benchmarks/single_row.py [--rounds 5]

Run it on an idle machine. It holds oneDNN to AVX2, in float32, and measures each setting in a
process of its own. The settings take turns, and the medians are reported.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time

import numpy as np

from coach.env_spec import EnvironmentSpec, Input
from coach.parameters.validation import validate
from coach.presets import Atari_DQN, Carla_A3C
from coach.training.builder import build_agent

NETWORKS = {
    "Nature, 84×84×4": (Atari_DQN, (84, 84, 4), ((6,), ())),
    "Deep, 128×180×4": (Carla_A3C, (128, 180, 4), ((), (True, True))),
}
CALLS = 100


def milliseconds(actor, env_spec, rows):
    envs, frames = np.arange(rows), env_spec.blank_observations(rows)
    for array in frames.values():
        array[:] = np.random.default_rng(0).integers(256, size=array.shape)
    times = []
    for _ in range(CALLS):
        start = time.perf_counter()
        actor.act(envs, frames)
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def measure():
    """For each network, the milliseconds for one row and for two."""
    results = {}
    for name, (cls, shape, actions) in NETWORKS.items():
        preset = cls()
        preset.precision, preset.device = "float32", "cpu"
        env_spec = EnvironmentSpec({"observation": Input(shape, "uint8", 4)}, *actions)
        actor = build_agent(validate(preset), env_spec, envs=2, seed=0).make_actor(2, seed=0)
        if os.environ["TF_ENABLE_ONEDNN_OPTS"] == "0":  # the plain graph, without any workaround
            actor.forward = plain_forward_pass(actor.forward)
        results[name] = [milliseconds(actor, env_spec, rows) for rows in (1, 2)]
    return results


def plain_forward_pass(inference):
    from coach.networks.convolution import plain_convolutions

    def forward(inputs):
        with plain_convolutions():
            return inference(inputs)

    return forward


def in_process(*, onednn):
    variables = {"ONEDNN_MAX_CPU_ISA": "AVX2", "TF_ENABLE_ONEDNN_OPTS": str(int(onednn))}
    command = [sys.executable, __file__, "--once"]
    return json.loads(subprocess.check_output(command, env=os.environ | variables))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--once", action="store_true", help=argparse.SUPPRESS)
    flags = parser.parse_args()
    if flags.once:
        print(json.dumps(measure()))
        return
    rounds = [(in_process(onednn=True), in_process(onednn=False)) for _ in range(flags.rounds)]
    for name in NETWORKS:
        one, two, off = np.median([[*on[name], off[name][0]] for on, off in rounds], axis=0)
        print(
            f"{name}: one row {one:.2f} ms, two rows {two:.2f} ms, one without oneDNN {off:.2f} ms"
            f" ({one / two:.2f}× and {one / off:.2f}×)"
        )


if __name__ == "__main__":
    main()
