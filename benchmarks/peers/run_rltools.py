"""SAC in RLtools, on gymnasium's own environment: `run_rltools.py RLtools WORKLOAD THREADS 1`.

Its C++ is built before the clock starts, and is cached after the first run.
"""

import os
import sys

from workloads import WORKLOADS, Clock


def main(library, name, threads, workers):
    os.environ["MKL_NUM_THREADS"] = threads
    import gymnasium
    import rltools

    work = WORKLOADS[name]

    def make_env():
        env = gymnasium.wrappers.RescaleAction(gymnasium.make(work.level), -1, 1)
        env.reset(seed=0)
        return env

    sizes = {"ACTOR_HIDDEN_DIM": work.width, "CRITIC_HIDDEN_DIM": work.width}
    sizes |= {"ACTOR_BATCH_SIZE": work.batch, "CRITIC_BATCH_SIZE": work.batch}
    sac = rltools.SAC(
        make_env,
        enable_evaluation=False,
        STEP_LIMIT=work.steps,
        N_WARMUP_STEPS=work.heatup,
        **sizes,
    )
    clock = Clock(work.warm)
    clock.start()
    state = sac.State(0)
    for step in range(1, work.steps + 1):
        state.step()
        clock.tick(step)
    clock.report()


if __name__ == "__main__":
    main(*sys.argv[1:])
