"""Record real_train_gpu, real_train_gpu_slower and real_train_gpu_healthy. Needs PyTorch and an NVIDIA GPU."""

from pathlib import Path

import torch
from torch import Tensor, nn

from examples.record.saving import output_folder
from examples.record.torch_steps import record_steps, train_step

BATCH = 64
WIDTH = 64
HEADS = 2
CLASSES = 16


class Classifier(nn.Module):
    """A convolution, self-attention over its output pixels, and a linear layer."""

    def __init__(self, kernel_size: int) -> None:
        super().__init__()
        self.conv = nn.Conv2d(32, WIDTH, kernel_size, stride=2, padding=kernel_size // 2)
        self.qkv = nn.Linear(WIDTH, 3 * WIDTH)
        self.head = nn.Linear(WIDTH, CLASSES)

    def forward(self, images: Tensor) -> Tensor:
        pixels = self.conv(images).relu().flatten(2).transpose(1, 2)
        q, k, v = self.qkv(pixels).unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        attended = nn.functional.scaled_dot_product_attention(q, k, v)
        return self.head(attended.mean(2).flatten(1))


def record_faulty(path: Path, kernel_size: int) -> None:
    model = Classifier(kernel_size).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    host_images = torch.randn(BATCH, 32, 64, 64).pin_memory()
    labels = torch.randint(CLASSES, (BATCH,), device="cuda")
    left = torch.randn(1001, 1023, device="cuda", dtype=torch.half)
    right = torch.randn(1023, 1003, device="cuda", dtype=torch.half)
    copy_stream = torch.cuda.Stream()

    def step(_: int) -> None:
        with torch.cuda.stream(copy_stream):
            images = host_images.to("cuda", non_blocking=True)
        torch.cuda.current_stream().wait_stream(copy_stream)
        loss = train_step(model, optimizer, images, labels)
        torch.mm(left, right)  # Planted: half precision, and no size is a multiple of 8.
        loss.item()  # Planted: the host waits for the device in every step.

    record_steps(step, path, gpu=True)


def record_healthy(path: Path) -> None:
    size = 8192
    with torch.device("cuda"):
        model = nn.Sequential(nn.Linear(size, size), nn.GELU(), nn.Linear(size, size)).bfloat16()
        x, y = torch.randn(2 * size, size).bfloat16(), torch.randint(size, (2 * size,))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    record_steps(lambda _: train_step(model, optimizer, x, y), path, gpu=True)


if __name__ == "__main__":
    torch.manual_seed(0)
    record_faulty(output_folder() / "real_train_gpu.json.gz", kernel_size=3)
    record_faulty(output_folder() / "real_train_gpu_slower.json.gz", kernel_size=15)
    record_healthy(output_folder() / "real_train_gpu_healthy.json.gz")
