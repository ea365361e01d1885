"""The GPU probe's child, with a card that fails as `PROBE_FAULT` says: `STAGE HOW`."""

import os
import resource
import signal
import sys

from coach.doctor.gpu_probe import serve


def run_stage(device, stage):
    failing_stage, how = os.environ["PROBE_FAULT"].split()
    if stage != failing_stage:
        return
    if how == "raises":
        raise RuntimeError("cuModuleLoadData failed with 'CUDA_ERROR_INVALID_PTX'\n[[node Relu]]")
    if how == "hangs":
        signal.pause()
    print("chatter\nLLVM ERROR: Unsupported target\nstack trace", file=sys.stderr, flush=True)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    os.abort()


if __name__ == "__main__":
    serve(run_stage)
