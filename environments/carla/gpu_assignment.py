"""Which GPU (graphics adapter) each launched server gets, and whether they all fit."""

from collections import Counter
from collections.abc import Sequence

from coach.errors import InputError
from coach.gpus import Gpu, installed_gpus, visible_gpus

GIGABYTE = 10**9


class GpuAssignment:
    """Gives the servers their GPUs in turn.

    Args:
        chosen: `env.server_gpus`. If it is empty, the cards that `CUDA_VISIBLE_DEVICES` allows.
    """

    def __init__(self, chosen: Sequence[int]) -> None:
        self._installed = installed_gpus()
        self._adapters = list(chosen)
        # Vulkan also counts built-in and software devices, so a lone card may not be number 0.
        # Left alone, the server finds it.
        if not chosen and len(self._installed) > 1:
            self._adapters = [gpu.index for gpu in visible_gpus()]
            if not self._adapters:
                raise InputError(
                    "CUDA_VISIBLE_DEVICES hides every GPU, and a CARLA server needs one. Unset "
                    "it, or name the servers' GPUs, as in -cp 'env.server_gpus=[0]'."
                )

    def adapter(self, server: int) -> int | None:
        """The `-graphicsadapter` of the server with this index, or None to let it choose."""
        if not self._adapters:
            return None
        return self._adapters[server % len(self._adapters)]

    def require_memory(self, count: int, gigabytes_each: float) -> None:
        """Raise `InputError` unless `count` servers fit into the memory that is free now."""
        servers_on: Counter[Gpu] = Counter()
        for server in range(count):
            card = self._card(server)
            if card is None or card.free_bytes is None:
                continue
            servers_on[card] += 1
            if servers_on[card] * gigabytes_each * GIGABYTE <= card.free_bytes:
                continue
            advice = f"Pass -n {server} with one environment for each worker, or" if server else ""
            raise InputError(
                f"The run needs {count} CARLA server(s), one for each environment, but {server} "
                f"would fit: each takes about {gigabytes_each:g} GB, and GPU {card.index} "
                f"({card.name}) has {card.free_bytes / GIGABYTE:.1f} GB free. "
                f"{advice or 'Free some memory, or'} choose other GPUs in env.server_gpus. If "
                "your servers need less, lower env.server_gpu_memory_gb. To drive in the embedded "
                "town, unset CARLA_ROOT."
            )

    def _card(self, server: int) -> Gpu | None:
        """The card that a server will use, as far as `nvidia-smi`'s numbers tell."""
        if len(self._installed) == 1:
            return self._installed[0]
        for card in self._installed:
            if card.index == self.adapter(server):
                return card
        return None
