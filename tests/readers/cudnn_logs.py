"""Writing small cuDNN logs."""

HANDLE = "GPU=1; Handle=0x5510; StreamId=0x5520"


def record(name, *lines, at=0, process=7, thread=7, letter="i", context="GPU=NULL; Handle=NULL; StreamId=NULL"):
    body = "".join(f"{letter}!     {line}\n" for line in lines)
    return (
        f"\n{letter.upper()}! CuDNN (v91002 21) function {name}() called:\n{body}"
        f"{letter}! Time: 2026-03-02T09:30:00.{at:06} (0d+0h+0m+0s since start)\n"
        f"{letter}! Process={process}; Thread={thread}; {context}.\n\n"
    )


def returned(name, status="SUCCESS (0)", **where):
    return record(name, f"status: type=cudnnStatus_t; val=CUDNN_STATUS_{status};", **where)


def group(name, kind, *lines):
    return [f"{name}: type={kind}:", *(f"    {line}" for line in lines)]


def tensor(name, dims, address=None, kind="Tensor"):
    lines = [
        "dataType: type=cudnnDataType_t; val=CUDNN_DATA_HALF (2);",
        f"dimA: type=int; val={dims};".replace(", ", ","),
    ]
    pointer = [f"{name}Data: location=dev; addr={address:#x};"] if address else []
    return group(f"{name}Desc", f"cudnn{kind}Descriptor_t", *lines) + pointer


def node_tensor(name, dims, uid):
    return group(
        f"{name}Desc",
        "CUDNN_BACKEND_TENSOR_DESCRIPTOR",
        "type: type=cudnnDataType_t; val=CUDNN_DATA_BFLOAT16 (9);",
        f"dimA: type=int; val={dims};".replace(", ", ","),
        f"uid: type=int64_t; val={uid};",
    )


def execute(nodes, uids):
    plan = group("opGraph", "CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR", *nodes)
    plan = group("engine", "CUDNN_BACKEND_ENGINE_DESCRIPTOR", *plan, "engine_id: type=int; val=5;")
    plan = group("engcfg", "CUDNN_BACKEND_ENGINECFG_DESCRIPTOR", *plan)
    plan = group("executionPlan", "CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR", *plan)
    addresses = [f"Uid={uid}: location=dev; addr={uid * 256:#x};" for uid in uids]
    pack = group("variantPack", "CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR", *addresses)
    return record("cudnnBackendExecute", *plan, *pack, context=HANDLE)


X, W, Y = [2, 4, 8, 8], [6, 2, 3, 3], [2, 6, 3, 3]  # two groups
CONVOLUTION_FLOPS = 2 * (2 * 6 * 3 * 3) * (2 * 3 * 3)
FORWARD = record(
    "cudnnConvolutionForward",
    "handle: type=cudnnHandle_t; streamId=0x5520;",
    *tensor("x", X, 0x7F00A0),
    *tensor("w", W, 0x7F00B0, "Filter"),
    *group("convDesc", "cudnnConvolutionDescriptor_t", "strideA: type=int; val=[2,1];", "groupCount: type=int; val=2;"),
    "algo: type=cudnnConvolutionFwdAlgo_t; val=CUDNN_CONVOLUTION_FWD_ALGO_GEMM (2);",
    "workSpace: location=dev; addr=0x7f00c0;",
    "workspaceSizeInBytes: type=size_t; val=4096;",
    "beta: type=CUDNN_DATA_FLOAT; val=0.000000;",
    *tensor("y", Y, 0x7F00D0),
    at=30,
    context=HANDLE,
)
ERROR = record(
    "cudnnConvolutionForward",
    "Info: Traceback contains 2 message(s)",
    '    Error: CUDNN_STATUS_BAD_PARAM; Reason: size != "2"',
    "    Error: CUDNN_STATUS_BAD_PARAM; Reason: check(p=0x12)",
    letter="e",
    at=40,
)
GRAPH = execute(
    group(
        "convForwardOp",
        "CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR",
        *node_tensor("x", X, 120),
        *node_tensor("w", W, 119),
        *group("convDesc", "CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR", "strideA: type=int; val=[2,2];"),
        *node_tensor("y", Y, 121),
        "beta: type=float; val=0;",
    ),
    [121, 120, 119],
)
LOG = record("cudnnCreate", at=1) + record("cudnnInit", at=2) + returned("cudnnCreate", at=9) + FORWARD + ERROR + GRAPH
