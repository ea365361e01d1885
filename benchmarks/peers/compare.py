"""Coach beside its peers, on the same work: `make bench`. Run it on an idle machine.

Each library first tries its settings once each. Then the libraries take turns with their best
ones, and the medians are reported. All are held to AVX2 and float32. Coach has further rows with
`collect_while_learning`, and from pixels in bfloat16 where the processor has it.
"""

import argparse
import contextlib
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from workloads import LIKE_FOR_LIKE, WORKLOADS

HERE = Path(__file__).resolve().parent
COUNTS = ("parameters", "updates", "replay_bytes")
OVERLAPPED, BFLOAT16 = "Coach, collect_while_learning", "Coach, bfloat16"
SCRIPTS = dict.fromkeys(("Coach", OVERLAPPED, BFLOAT16), "run_coach.py")
SCRIPTS |= {"Sample Factory": "run_sample_factory.py", "RLtools": "run_rltools.py"}


def has_bfloat16():
    return not {"avx512_bf16", "amx_bf16"}.isdisjoint(Path("/proc/cpuinfo").read_text().split())


def libraries_of(work):
    variants = [] if work.has_pixels else [OVERLAPPED]
    if work.has_pixels and has_bfloat16():
        variants.append(BFLOAT16)
    return ["Coach", *variants, *work.peers]


def settings(library, work):
    """Pairs of threads and workers, the likeliest first. JAX chooses its own threads.

    With more than one worker, SB3 has a process for each environment.
    """
    cores = os.cpu_count()
    threads = [1] if library == "SBX" else [cores, 1] if work.has_pixels else [1, cores]
    workers = [min(cores, work.envs), 1] if work.has_pixels else [1]
    pairs = [(threads[0], workers[0]), (threads[0], workers[-1])]
    if not work.has_pixels:  # convolutions always gain from all cores
        pairs.append((threads[-1], workers[0]))
    return list(dict.fromkeys(pairs))


def measure(python, library, name, setting, patience=math.inf):
    """None if it takes longer than `patience`."""
    command = [
        python,
        HERE / SCRIPTS.get(library, "run_peer.py"),
        library,
        name,
        *map(str, setting),
    ]
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as log:
        start, peak = time.time(), 0
        variables = os.environ | ({} if library == BFLOAT16 else LIKE_FOR_LIKE)
        options = {"cwd": folder, "stderr": log, "env": variables}
        with psutil.Popen(command, stdout=subprocess.PIPE, **options) as process:
            while process.poll() is None:
                with contextlib.suppress(psutil.Error):
                    family = [process, *process.children(recursive=True)]
                    peak = max(peak, sum(each.memory_info().rss for each in family))
                    if time.time() - start > patience:
                        for each in family:
                            each.kill()
                        return None
                time.sleep(0.5)
            if process.returncode:
                log.seek(0)
                sys.exit(f"{log.read()}{library} failed on {name}.")
            result = json.loads(process.stdout.read().splitlines()[-1])
    times = {"first_step": result["first_step"] - start, "wall": time.time() - start}
    return result | times | {"memory": peak / 1e9}


def tune(python, library, name):
    """The best setting, and its run. One that takes a third longer than that is given up."""
    tried, patience = {}, math.inf
    for setting in settings(library, WORKLOADS[name]):
        if run := measure(python, library, name, setting, patience):
            tried[setting], patience = run, min(patience, run["wall"] * 4 / 3)
    return max(tried.items(), key=lambda pair: pair[1]["rate"])


def compare(name, pythons, rounds):
    runs, best = {}, {}
    libraries = [each for each in libraries_of(WORKLOADS[name]) if pythons[each]]
    for library in libraries:
        best[library], first = tune(pythons[library], library, name)
        runs[library] = [first]
    for _ in range(rounds - 1):
        for library in libraries:
            runs[library].append(measure(pythons[library], library, name, best[library]))

    def median(library, key):
        return statistics.median(run[key] for run in runs[library])

    for library in libraries:
        first, rate = runs[library][0], median(library, "rate")
        rates = sorted(run["rate"] for run in runs[library])
        print(
            f"| {name} | {library} | {best[library][0]}, {best[library][1]} | {rate:,.0f} "
            f"({rates[0]:,.0f} to {rates[-1]:,.0f}) | {median('Coach', 'rate') / rate:.2f}× | "
            f"{median(library, 'first_step'):.1f} s | {median(library, 'memory'):.2f} GB | "
            f"{' | '.join(str(first.get(key, '')) for key in COUNTS)} |"
        )
    shares = runs["Coach"][-1]["shares"].items()
    print("Coach's time:", ", ".join(f"{key} {share:.0%}" for key, share in shares), flush=True)
    counted = [each[0] for each in runs.values() if "updates" in each[0]]  # RLtools tells none
    return len({(run["parameters"], run["updates"]) for run in counted}) == 1


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", required=True, type=Path, help="the Python with the peers")
    parser.add_argument("--sample-factory", type=Path, help="the Python with that, if it exists")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", choices=WORKLOADS, action="append")
    flags = parser.parse_args()
    pythons = dict.fromkeys(("Coach", OVERLAPPED, BFLOAT16), sys.executable)
    pythons |= dict.fromkeys(("SB3", "SBX", "RLtools"), flags.peers.absolute())
    has_factory = flags.sample_factory and flags.sample_factory.exists()
    pythons["Sample Factory"] = flags.sample_factory.absolute() if has_factory else None
    if not has_factory:
        print("Sample Factory is not installed, and is left out.")
    print(
        "| Work | Library | Threads, workers | Steps/s | Coach's lead | First step | Memory | "
        "Parameters | Updates | Replay bytes |"
    )
    unequal = [name for name in flags.only or WORKLOADS if not compare(name, pythons, flags.rounds)]
    sys.exit(f"The parameter or update counts differ in {unequal}." if unequal else 0)


if __name__ == "__main__":
    main()
