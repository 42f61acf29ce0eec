"""Generate a cuBLAS API log with cuBLASLt lines mixed in: a transformer's products at varying sequence lengths."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from random import Random

_START = datetime(2026, 3, 2, 9, 30)
_WEIGHT_SHAPES = ((3072, 1024), (1024, 1024), (4096, 1024), (1024, 4096))
_HANDLE = 0x5581C2A4E6D0
_STREAM = 0x5581C19B7F40
_SET_STREAM = "cublasSetStream_v2(cublasHandle_t, cudaStream_t)"
_GEMM = (
    "cublasGemmEx(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int, const void*, const void*, "
    "cudaDataType_t, int, const void*, cudaDataType_t, int, const void*, void*, cudaDataType_t, int, "
    "cublasComputeType_t, cublasGemmAlgo_t)"
)


def endless(random: Random) -> Iterator[str]:
    elapsed = 0.0
    while True:
        tokens = 8 * random.randint(16, 512)
        b = _allocate(random)
        for index, (m, k) in enumerate(_WEIGHT_SHAPES * 12):
            elapsed += random.expovariate(500)
            a, c = 0x7F4A00000000 + index * 0x800000, _allocate(random)
            yield _record(_SET_STREAM, [("streamId", "SOME TYPE", _pointer(_STREAM))], int(elapsed))
            if index % 4 == 2:
                yield _lt_matmul(random, m, tokens, k, (a, b, c), int(elapsed))
            else:
                yield _record(_GEMM, _gemm_parameters(m, tokens, k, (a, b, c)), int(elapsed))
            b = c


def _gemm_parameters(m: int, n: int, k: int, addresses: tuple[int, int, int]) -> list[tuple[str, str, object]]:
    a, b, c = (
        [
            (name, "void", _pointer(address)),
            (f"{name}type", "cudaDataType_t", "CUDA_R_16BF(14)"),
            (f"ld{name.lower()}", "int", leading),
        ]
        for name, address, leading in zip("ABC", addresses, (k, k, m), strict=True)
    )
    return [
        ("transa", "cublasOperation_t", "CUBLAS_OP_T(1)"),
        ("transb", "cublasOperation_t", "CUBLAS_OP_N(0)"),
        ("m", "int", m),
        ("n", "int", n),
        ("k", "int", k),
        ("alpha", "void", _pointer(0x7FFC51E0A3BC)),
        *a,
        *b,
        ("beta", "void", _pointer(0x7FFC51E0A3B8)),
        *c,
        ("computeType", "cublasComputeType_t", "CUBLAS_COMPUTE_32F(68)"),
        ("algo", "SOME TYPE", "CUBLAS_GEMM_DEFAULT_TENSOR_OP(99)"),
    ]


def _record(signature: str, parameters: list[tuple[str, str, object]], seconds: int) -> str:
    return (
        f"I! cuBLAS (v12.9.1) function cublasStatus_t {signature} called:\n"
        f"i!  handle: type=cublasHandle_t; val={_pointer(_HANDLE)}\n"
        + "".join(f"i!  {name}: type={kind}; val={value}\n" for name, kind, value in parameters)
        + f"i! Time: {(_START + timedelta(seconds=seconds)).isoformat()} "
        f"elapsed from start {seconds / 60:f} minutes or {seconds:f} seconds\n"
        f"i!Process=4120; Thread=139872204515136; GPU=0; Handle={_pointer(_HANDLE)}; "
        f"StreamId={_pointer(_STREAM)}; MathMode=CUBLAS_DEFAULT_MATH\n"
        "i! COMPILED WITH: GNU GCC/G++ / 11.4.0\n"
    )


def _lt_matmul(random: Random, m: int, n: int, k: int, addresses: tuple[int, int, int], seconds: int) -> str:
    a, b, c = addresses
    matrices = " ".join(
        f"{name}={address:#X} {name}desc=[type=R_16BF rows={rows} cols={columns} ld={rows}]"
        for name, address, rows, columns in (("A", a, k, m), ("B", b, k, n), ("C", c, m, n), ("D", c, m, n))
    )
    tile = random.choice(("64x64", "128x64", "128x128", "256x128"))
    return (
        f"[{_START + timedelta(seconds=seconds)}][cublasLt][4120][Trace][cublasLtMatmul] {matrices} "
        "computeDesc=[computeType=COMPUTE_32F scaleType=R_32F transa=OP_T] "
        f"algo=[algoId={random.choice((21, 66))} tile=MATMUL_TILE_{tile} stages=MATMUL_STAGES_64xAUTO] "
        f"workSpace=0X7F4C00000000 workSpaceSizeInBytes=1048576 beta=0 outOfPlace=0 stream={_STREAM:#X}\n"
    )


def _pointer(address: int) -> str:
    return f"POINTER (IN HEX:0x{address:#x})"


def _allocate(random: Random) -> int:
    return 0x7F4000000000 + random.randrange(1 << 14) * 0x200000
