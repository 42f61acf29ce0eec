"""A labelled training step, and PyTorch's profiler around a loop of steps."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn
from torch._C._profiler import _ExperimentalConfig
from torch.profiler import ProfilerActivity, profile, record_function, schedule

from examples.record.saving import save

WARMUP_STEPS = 3


def train_step(model: Callable[[Tensor], Tensor], optimizer: torch.optim.Optimizer, x: Tensor, y: Tensor) -> Tensor:
    with record_function("forward"):
        loss = nn.functional.cross_entropy(model(x), y)
    with record_function("backward"):
        loss.backward()
    with record_function("optimizer"):
        optimizer.step()
        optimizer.zero_grad()
    return loss


def record_steps(
    step: Callable[[int], object], path: Path, *, steps: int = 5, gpu: bool = False, stacks: bool = False
) -> None:
    """Call `step` with each step's number, and save a profile of those after the warm-up: ProfilerStep#3 onwards."""
    with tempfile.TemporaryDirectory() as folder:
        raw = Path(folder, "trace.json")
        with profile(
            activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA] if gpu else [ProfilerActivity.CPU],
            schedule=schedule(wait=WARMUP_STEPS - 1, warmup=1, active=steps, repeat=1),
            record_shapes=True,
            profile_memory=True,
            with_stack=stacks,
            experimental_config=_ExperimentalConfig(enable_cuda_sync_events=gpu),
            on_trace_ready=lambda profiler: profiler.export_chrome_trace(str(raw)),
        ) as profiler:
            for number in range(WARMUP_STEPS + steps):
                step(number)
                if gpu and number == WARMUP_STEPS - 1:
                    # Warm-up kernels still in the queue would be recorded without their launches.
                    torch.cuda.synchronize()
                profiler.step()
        save(raw.read_text(), path)
