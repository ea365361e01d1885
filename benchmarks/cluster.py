"""What a step on Ray costs, and what the loss of a node does. Run it as root.

    python benchmarks/cluster.py costs Carla_A3C
    python benchmarks/cluster.py loss

The nodes are network namespaces on this machine, with no way out.
"""

import argparse
import json
import sys
import time
from contextlib import closing
from pathlib import Path
from statistics import fmean

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

import coach
from coach.catalog import find_preset
from coach.console.console import Console
from coach.parameters.validation import validate
from coach.training.builder import Builder
from coach.workers.seeds import SeedStream
from tests.cluster.machines import HEAD, Machines, obstacle

WORKERS = 4
STEPS = 400


def bytes_on_the_wire():
    line = next(line for line in Path("/proc/net/dev").read_text().splitlines() if "wire" in line)
    counts = line.partition(":")[2].split()
    return int(counts[0]) + int(counts[8])


def step_costs(name, cluster, envs=1):
    """One worker's round trip, and what each environment's step costs when all are at work."""
    preset = find_preset(name)
    preset.cluster, preset.num_threads, preset.env.envs_per_worker = cluster, WORKERS, envs
    preset.seed, random = 0, np.random.default_rng(0)
    builder, steps = Builder(validate(preset), Console()), STEPS // envs
    with closing(builder.pool(WORKERS * envs, SeedStream())) as pool:
        highs = [*pool.env_spec.discrete_sizes, *[1] * len(pool.env_spec.is_bounded)]

        def step(envs):
            start, actions = time.perf_counter(), random.random((len(envs), len(highs))) * highs
            pool.send(envs, actions // 1 if pool.env_spec.discrete_sizes else actions)
            pool.receive()
            return time.perf_counter() - start

        for _ in range(steps // 8):
            step(pool.idle())
        latency = np.median([step(np.arange(envs)) for _ in range(steps)])
        before = np.array([time.process_time(), bytes_on_the_wire()])
        for _ in range(steps):
            step(pool.idle())
        cpu, wire = ([time.process_time(), bytes_on_the_wire()] - before) / (steps * pool.size)
    return {"round_trip_ms": 1000 * latency, "driver_cpu_ms": 1000 * cpu, "wire_bytes": wire}


def learner_ms(name):
    """What acting, storing and learning take for each step, with 16 environments."""
    preset = find_preset(name)
    preset.env.envs_per_worker, preset.evaluation_episodes = 16, 0
    summary = coach.train(preset, seconds=6, workers=1, seed=0).summary
    seconds = sum(summary["phase_seconds"][phase] for phase in ("acting", "storing", "learning"))
    return 1000 * seconds / summary["env_steps"]


def on_the_head(name):
    costs = {"processes": step_costs(name, None), "ray": step_costs(name, HEAD)}
    costs["ray_with_8_envs"] = step_costs(name, HEAD, 8)
    print(json.dumps(costs | {"learner_ms": learner_ms(name)}))


def costs(machines, name):
    head = machines.start_head(cpus=0)
    machines.start_node(cpus=WORKERS)
    del head.variables["TF_NUM_INTRAOP_THREADS"]
    output = head.do(sys.executable, Path(__file__).absolute(), "on_the_head", name)
    return json.loads(output.splitlines()[-1])


def loss(machines, steps=60_000):
    """Half of the workers are on a node whose cable is pulled. Ray's time-outs are its own."""
    head, run = machines.start_head(cpus=WORKERS // 2), machines.user / "run"
    node = machines.start_node(cpus=WORKERS // 2)
    command = ["coach", "-p", "CartPole_A3C", "-n", WORKERS, "--cluster", HEAD, "--seed", 0]
    with head.start(*command, "--steps", steps, "-ep", run, "-cp", "evaluation_episodes=20") as job:
        while not episodes(run) or episodes(run)[-1]["env_steps"] < steps / 6:
            assert job.poll() is None, job.stderr.read()
            time.sleep(0.2)
        node.unplug()
        print(job.communicate()[1], file=sys.stderr)
    rows, summary = episodes(run), json.loads((run / "summary.json").read_text())
    gaps = np.diff([row["seconds"] for row in rows])
    before = rows[: gaps.argmax() + 1]
    return {
        "exit_status": job.returncode,
        "lost_near_step": before[-1]["env_steps"],
        "return_then": fmean(row["return"] for row in before[-20:]),
        "longest_pause_seconds": gaps.max(),
        **{name: summary[name] for name in ("worker_restarts", "env_steps", "evaluation_return")},
    }


def episodes(run):
    file = run / "episodes.csv"
    lines = [line.split(",") for line in file.read_text().split("\n")[:-1]] if file.exists() else []
    return [dict(zip(lines[0], map(float, line), strict=True)) for line in lines[1:]]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("what", choices=("costs", "loss", "on_the_head"), metavar="costs|loss")
    parser.add_argument("preset", nargs="?", default="Carla_A3C")
    flags = parser.parse_args()
    if flags.what == "on_the_head":
        on_the_head(flags.preset)
    elif reason := obstacle():
        sys.exit(f"Ray is started only inside namespaces, and {reason}.")
    else:
        with Machines() as machines:
            figures = costs(machines, flags.preset) if flags.what == "costs" else loss(machines)
        print(json.dumps(figures, indent=2))
