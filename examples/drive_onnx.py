"""An exported policy drives the embedded town, and TensorFlow is never imported.

coach -p Carla_A3C_Small -n 8 -ep runs/drive
coach export runs/drive -o drive.onnx
python examples/drive_onnx.py drive.onnx
"""

import argparse
import os
import statistics
import sys
import time

import gymnasium
import numpy as np

import coach  # noqa: F401 - only for the town, which it registers

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # onnxruntime reads this as it is imported

import onnxruntime


def drive(session, env, seed):
    """One episode. The file takes the camera's picture as it comes, and keeps nothing itself."""
    picture, info = env.reset(seed=seed)
    state_size = next(each.shape[1] for each in session.get_inputs() if each.name == "state")
    state = np.zeros((1, state_size), np.float32)
    total, speeds, seconds, over = 0.0, [], [], False
    while not over:
        start = time.perf_counter()
        inputs = {"observation": picture[np.newaxis], "state": state}
        actions, state = session.run(["action", "next_state"], inputs)
        seconds.append(time.perf_counter() - start)
        picture, reward, crashed, out_of_time, info = env.step(actions[0])
        total, over = total + reward, crashed or out_of_time
        speeds.append(float(info["measurements"][0]))
    print(
        f"Seed {seed}: return {total:,.0f} in {len(speeds):,} steps at "
        f"{statistics.mean(speeds):.0f} km/h, {'a crash' if crashed else 'no crash'}, "
        f"{1000 * statistics.median(seconds):.1f} ms a decision"
    )
    return total


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file", help="what `coach export` wrote")
    parser.add_argument("--episodes", type=int, default=3)
    parser.add_argument("--level", default="town1")
    parser.add_argument("--seconds", type=float, default=100, help="the length of an episode")
    flags = parser.parse_args()

    session = onnxruntime.InferenceSession(flags.file)
    _, height, width, _ = next(
        each.shape for each in session.get_inputs() if each.name == "observation"
    )
    env = gymnasium.make(
        "coach/Town-v0",
        level=flags.level,
        episode_max_time=1000 * flags.seconds,
        server_width=width,  # the camera that the policy was trained with
        server_height=height,
    )
    returns = [drive(session, env, seed) for seed in range(flags.episodes)]
    print(f"Mean return: {statistics.mean(returns):,.1f}")
    print(f"TensorFlow was imported: {'tensorflow' in sys.modules}")


if __name__ == "__main__":
    main()
