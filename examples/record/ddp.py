"""Record ddp/: four processes training one model over gloo on the loopback interface. Needs PyTorch."""

import os
import sys
import tempfile
import time
from pathlib import Path

import torch
from torch import distributed
from torch.nn.parallel import DistributedDataParallel
from torch.profiler import record_function

from examples.record.saving import output_folder
from examples.record.torch_steps import record_steps, train_step
from examples.record.train_cpu import batch, perceptron

RANKS = 4
LATE_RANK = 2


def record_rank(rank: int, rendezvous: str, folder: Path) -> None:
    torch.set_num_threads(1)
    distributed.init_process_group("gloo", init_method=rendezvous, rank=rank, world_size=RANKS)
    model, optimizer = perceptron()
    replica = DistributedDataParallel(model)
    x, y = batch(256)

    def step(_: int) -> None:
        with record_function("load_batch"):
            time.sleep(0.060 if rank == LATE_RANK else 0.001)  # Planted: one rank is late in every step.
        train_step(replica, optimizer, x, y)

    record_steps(step, folder / f"rank{rank}.json.gz")
    distributed.destroy_process_group()


if __name__ == "__main__":
    os.environ["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
    with tempfile.TemporaryDirectory() as scratch:
        torch.multiprocessing.spawn(record_rank, (Path(scratch, "store").as_uri(), output_folder() / "ddp"), RANKS)
