"""The rate that this machine could reach on each workload, if nothing else took time.

    python benchmarks/peers/limits.py

That is the simulator with its preprocessing, shared among the cores where there are several
environments, plus the network's products at the machine's peak for large matrices.
"""

import os
import time
from contextlib import closing

import numpy as np
from run_coach import make_preset
from workloads import WORKLOADS

from coach.backend import has_bfloat16, keras, tf
from coach.console.console import Console
from coach.exploration.policies import random_actions
from coach.parameters.validation import validate
from coach.training.builder import Builder
from coach.workers.seeds import SeedStream


def seconds_for(call, during=1.0):
    """The fastest of five stretches."""
    best = np.inf
    for _ in range(5):
        start, count = time.perf_counter(), 0
        while (taken := time.perf_counter() - start) < during / 5:
            call()
            count += 1
        best = min(best, taken / count)
    return best


def peak(dtype):
    """Multiply-adds a second."""
    x = tf.ones((2048, 2048), dtype)
    product = tf.function(lambda a: a @ a)
    product(x)
    return 2048**3 / seconds_for(lambda: product(x), 2)


def forward_products(agent):
    """Multiply-adds for one row through all layers, and through the first convolution."""
    products, first = 0, 0
    for layer in agent.network._flatten_layers():
        if isinstance(layer, keras.layers.Dense | keras.layers.Conv2D):
            shape = layer._build_shapes_dict["input_shape"]
            places = np.prod(layer.compute_output_shape(shape)[1:-1])
            products += (own := int(places * np.prod(layer.kernel.shape)))
            first = own if shape[1] == 84 else first
    return products, first


def passes(work):
    """Forward passes for each step. A backward pass is two, but one in the first layer."""
    if work.algorithm == "PPO":
        return 1 + 3 * work.epochs, work.epochs
    rows = work.batch / work.rollout
    if work.algorithm == "DQN":
        return 1 + 4 * rows, rows
    return (1 + 16 * rows) / 3, 0  # SAC: 16 passes through one of its three towers


def limit(name, peaks):
    work = WORKLOADS[name]
    builder, random = (
        Builder(validate(make_preset(work, None, 1)), Console()),
        np.random.default_rng(0),
    )
    with closing(builder.pool(work.envs, SeedStream())) as pool:
        actions = [random_actions(pool.env_spec, work.envs, None, random) for _ in range(100)]

        def play():
            for each in actions:
                pool.send(pool.idle(), each)
                pool.receive()

        cores = min(os.cpu_count(), work.envs) if work.has_pixels else 1
        simulating = seconds_for(play, 2) / len(actions) / work.envs / cores
        agent = builder.agent(pool.env_spec, work.envs)
    (whole, first), (forward, spared) = forward_products(agent), passes(work)
    computing = (forward * whole - spared * first) / peaks[agent.network.precision]
    return simulating, computing


if __name__ == "__main__":
    peaks = {dtype: peak(dtype) for dtype in ("float32", "bfloat16")[: 1 + has_bfloat16()]}
    print(", ".join(f"{dtype} {2 * each / 1e9:.0f} GFLOPS" for dtype, each in peaks.items()))
    print("| Work | Simulator, µs a step | Products, µs a step | Limit, steps/s |\n|-|-|-|-|")
    for name in WORKLOADS:
        parts = limit(name, peaks)
        print(
            "",
            name,
            *(f"{1e6 * each:,.1f}" for each in parts),
            f"{1 / sum(parts):,.0f}",
            "",
            sep=" | ",
        )
