"""Generate the text logs in their runtimes' formats. Seeded, and needs none of the runtimes."""

from itertools import islice
from random import Random

from benchmarks.inputs import ccv, cublas, cudnn, exla, singa
from examples.record.saving import output_folder, save


def axon_log() -> str:
    loop = exla.Loop(Random(0))
    runs = [loop.run(epochs=4, steps=6, handler_ms=handler_ms, log_every=1) for handler_ms in (9, 240)]
    return "".join(entry for run in runs for entry in run)


def ccv_log() -> str:
    return ccv.Graph(Random(0), blocks=3).run(nan_command=13)


def singa_log() -> str:
    random = Random(0)
    return "".join(singa.iteration(random, number) for number in range(2)) + singa.crash(queued=12, finished=4)


if __name__ == "__main__":
    save(axon_log(), output_folder() / "axon.log")
    save(ccv_log(), output_folder() / "ccv.log")
    save("".join(islice(cublas.endless(Random(0)), 24)), output_folder() / "cublas.log")
    save("".join(islice(cudnn.endless(Random(0)), 32)), output_folder() / "cudnn.log")
    save(singa_log(), output_folder() / "singa.log")
