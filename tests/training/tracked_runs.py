"""A script for `test_trackers.py`. It trains with both trackers, and prints what they hold."""

import json
import socket
from pathlib import Path

import numpy as np

import coach
from coach.visualization import learning_curve
from tests.toys import Costly, small_preset
from tests.training.resuming import resume


class Filmed(Costly):
    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}

    def __init__(self, render_mode=None):
        super().__init__()
        self.render_mode = render_mode

    def render(self):
        return np.full((16, 16, 3), int(self.time[0]) * 40, np.uint8)

    def step(self, action):
        *rest, info = super().step(action)
        return *rest, info | {"€ per/../kWh": 3}


def in_mlflow():
    import mlflow

    client = mlflow.MlflowClient("sqlite:///mlflow.db")
    runs = client.search_runs([client.get_experiment_by_name("coach").experiment_id])
    return [
        {
            "name": run.info.run_name,
            "status": run.info.status,
            "params": run.data.params,
            "tags": run.data.tags,
            "metrics": {
                name: sorted(
                    (m.step, m.value) for m in client.get_metric_history(run.info.run_id, name)
                )
                for name in run.data.metrics
            },
            "videos": [file.path for file in client.list_artifacts(run.info.run_id, "videos")],
        }
        for run in runs
    ]


def in_wandb(file):
    """The records of an offline run. The file is a LevelDB log: chunks in blocks of 32 KiB."""
    from wandb.proto.wandb_internal_pb2 import Record

    data, at, pending = file.read_bytes(), 7, b""
    found = {"config": {}, "history": [], "videos": len(list(file.parent.rglob("*.gif")))}
    while at < len(data):
        if (left := -at % 32768) < 7:
            at += left
        size, kind = int.from_bytes(data[at + 4 : at + 6], "little"), data[at + 6]
        pending += data[at + 7 : at + 7 + size]
        at += 7 + size
        if kind in (1, 4):  # a whole record, or its last chunk
            record, pending = Record.FromString(pending), b""
            if record.HasField("run"):
                found["id"] = record.run.run_id
            found["config"] |= values(record.config.update)
            if record.HasField("history"):
                found["history"].append(values(record.history.item))
    return found


def values(items):
    return {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items}


def main():
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    learning_curve.draw_curve = lambda *_: None
    preset = small_preset(Filmed, env__envs_per_worker=20, evaluation_episodes=1)
    preset.visualization.dump_gifs = preset.visualization.dump_best_gifs = True
    preset.visualization.mlflow = preset.visualization.wandb = True
    coach.train(preset, 1000, experiment_path="runs/a")
    resume("runs/a", preset, num_env_steps=2000)
    result = {
        "mlflow": in_mlflow(),
        "wandb": [
            in_wandb(file) for file in sorted(Path("runs/a/wandb").glob("offline-*/*.wandb"))
        ],
    }

    class Saboteur(coach.Callback):
        def on_start(self, progress):
            Path("mlflow.db").write_bytes(b"no database" * 1000)

    preset.visualization.wandb = False
    result["sabotaged"] = coach.train(preset, 100, callbacks=Saboteur()).summary["stop_reason"]
    Path("result.json").write_text(json.dumps(result))


if __name__ == "__main__":
    main()
