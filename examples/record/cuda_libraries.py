"""Record real_cudnn.log and real_cublas.log: API logs of two training steps. Needs PyTorch and an NVIDIA GPU."""

import multiprocessing
import os
import tempfile
from pathlib import Path

from examples.record.saving import output_folder, save


def train(steps: int) -> None:
    import torch
    from torch import nn

    layers = [nn.Conv2d(8, 16, 3), nn.BatchNorm2d(16), nn.ReLU(), nn.Flatten()]
    # Planted: the last layer works in half precision on sizes that are not multiples of 8.
    layers += [nn.Linear(16 * 14 * 14, 128), nn.ReLU(), nn.Linear(128, 10, bias=False)]
    model = nn.Sequential(*layers).cuda()
    for _ in range(steps):
        with torch.autocast("cuda", torch.half):
            output = model(torch.randn(32, 8, 16, 16, device="cuda"))
        output.sum().backward()
    torch.cuda.synchronize()


def record(folder: Path, steps: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        cudnn, cublas, cublaslt = (Path(scratch, name) for name in ("cudnn", "cublas", "cublaslt"))
        os.environ.update(
            CUDNN_LOGLEVEL_DBG="3",
            CUDNN_LOGDEST_DBG=str(cudnn),
            CUBLAS_LOGINFO_DBG="1",
            CUBLAS_LOGDEST_DBG=str(cublas),
            CUBLASLT_LOG_LEVEL="5",
            CUBLASLT_LOG_FILE=str(cublaslt),
        )
        # The libraries read these settings as they load, and their logs are complete only once the process ends.
        process = multiprocessing.get_context("spawn").Process(target=train, args=(steps,))
        process.start()
        process.join()
        if process.exitcode:
            raise SystemExit(process.exitcode)
        save(cudnn.read_text(), folder / "real_cudnn.log")
        save("".join(log.read_text() for log in (cublas, cublaslt) if log.exists()), folder / "real_cublas.log")


if __name__ == "__main__":
    record(output_folder(), steps=2)
