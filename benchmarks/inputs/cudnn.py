"""Generate a cuDNN 9 API log: forward passes of a convolutional network over images of varying size."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from random import Random

_START = datetime(2026, 3, 2, 9, 30)
_HANDLE = "0x5581c2a4e6d0"
_STREAM = "0x5581c19b7f40"
_ALGORITHMS = (("IMPLICIT_GEMM", 0), ("IMPLICIT_PRECOMP_GEMM", 1), ("WINOGRAD_NONFUSED", 7))
_HANDLE_LINE = f"i!     handle: type=cudnnHandle_t; streamId={_STREAM};\n"
_ALPHA = "i!     alpha: type=CUDNN_DATA_FLOAT; val=1.000000;\n"
_BETA = "i!     beta: type=CUDNN_DATA_FLOAT; val=0.000000;\n"
_HALF = "dataType: type=cudnnDataType_t; val=CUDNN_DATA_HALF (2);"
_FLOAT = "dataType: type=cudnnDataType_t; val=CUDNN_DATA_FLOAT (0);"


def endless(random: Random) -> Iterator[str]:
    elapsed = timedelta()
    while True:
        for function, parameters in _forward_pass(random):
            elapsed += timedelta(microseconds=int(random.lognormvariate(3.8, 0.7)))
            hours, minutes, seconds = elapsed.seconds // 3600, elapsed.seconds // 60 % 60, elapsed.seconds % 60
            context = "GPU=NULL; Handle=NULL; StreamId=NULL"
            if parameters.startswith(_HANDLE_LINE):
                context = f"GPU=0; Handle={_HANDLE}; StreamId={_STREAM}"
            yield (
                f"\nI! CuDNN (v91002 21) function {function}() called:\n{parameters}"
                f"i! Time: {(_START + elapsed).isoformat(timespec='microseconds')} "
                f"({elapsed.days}d+{hours}h+{minutes}m+{seconds}s since start)\n"
                f"i! Process=4120; Thread=4120; {context}.\n\n"
            )


def _forward_pass(random: Random) -> Iterator[tuple[str, str]]:
    batch, side, channels = random.choice((8, 16, 32)), 32 * random.randint(4, 16), 3
    address = _allocate(random)
    for layer in range(16):
        filters, step = 32 << layer // 4, 2 if layer % 4 == 0 else 1
        x = _tensor("xDesc", batch, channels, side) + _pointer("xData", address)
        yield "cudnnSetTensorNdDescriptor", "".join(f"i!     {line}\n" for line in _layout(batch, channels, side))
        yield "cudnnSetStream", _HANDLE_LINE + f"i!     streamId: type=cudaStream_t; streamId={_STREAM};\n"
        side, address = side // step, _allocate(random)
        y = _tensor("yDesc", batch, filters, side) + _pointer("yData", address)
        w = _filter(filters, channels) + _pointer("wData", 0x7F4A00000000 + layer * 0x200000)
        yield "cudnnConvolutionForward", _HANDLE_LINE + _ALPHA + x + w + _convolution(random, step) + _BETA + y
        activation = _descriptor(
            "activationDesc",
            "Activation",
            "coef: type=double; val=0.000000;",
            "mode: type=cudnnActivationMode_t; val=CUDNN_ACTIVATION_RELU (1);",
            "reluNanOpt: type=cudnnNanPropagation_t; val=CUDNN_NOT_PROPAGATE_NAN (0);",
        )
        source = _tensor("srcDesc", batch, filters, side) + _pointer("srcData", address)
        target = _tensor("destDesc", batch, filters, side) + _pointer("destData", address)
        yield "cudnnActivationForward", _HANDLE_LINE + activation + _ALPHA + source + _BETA + target
        channels = filters


def _convolution(random: Random, step: int) -> str:
    algorithm, number = random.choice(_ALGORITHMS)
    return (
        _descriptor(
            "convDesc",
            "Convolution",
            "mode: type=cudnnConvolutionMode_t; val=CUDNN_CROSS_CORRELATION (1);",
            _FLOAT,
            "mathType: type=cudnnMathType_t; val=CUDNN_TENSOR_OP_MATH (1);",
            "reorderType: type=int; val=0;",
            "arrayLength: type=int; val=2;",
            "padA: type=int; val=[1,1];",
            f"strideA: type=int; val=[{step},{step}];",
            "dilationA: type=int; val=[1,1];",
            "groupCount: type=int; val=1;",
        )
        + f"i!     algo: type=cudnnConvolutionFwdAlgo_t; val=CUDNN_CONVOLUTION_FWD_ALGO_{algorithm} ({number});\n"
        + _pointer("workSpace", _allocate(random))
        + f"i!     workSpaceSizeInBytes: type=unsigned long long; val={number * random.randrange(4096) * 256};\n"
    )


def _filter(filters: int, channels: int) -> str:
    return _descriptor(
        "wDesc",
        "Filter",
        _HALF,
        "vect: type=int; val=0;",
        "nbDims: type=int; val=4;",
        f"dimA: type=int; val=[{filters},{channels},3,3];",
        "format: type=cudnnTensorFormat_t; val=CUDNN_TENSOR_NCHW (0);",
    )


def _tensor(name: str, batch: int, channels: int, side: int) -> str:
    return _descriptor(name, "Tensor", *_layout(batch, channels, side))


def _layout(batch: int, channels: int, side: int) -> tuple[str, ...]:
    return (
        _HALF,
        "nbDims: type=int; val=4;",
        f"dimA: type=int; val=[{batch},{channels},{side},{side}];",
        f"strideA: type=int; val=[{channels * side * side},{side * side},{side},1];",
    )


def _descriptor(name: str, kind: str, *fields: str) -> str:
    return f"i!     {name}: type=cudnn{kind}Descriptor_t:\n" + "".join(f"i!         {field}\n" for field in fields)


def _pointer(name: str, address: int) -> str:
    return f"i!     {name}: location=dev; addr={address:#x};\n"


def _allocate(random: Random) -> int:
    return 0x7F4000000000 + random.randrange(1 << 16) * 0x40000
