"""Record onnxruntime.json: five inferences of a tiny image classifier on the CPU. Needs onnx and onnxruntime."""

import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from examples.record.saving import output_folder, save

IMAGES = (8, 3, 32, 32)


def classifier() -> bytes:
    random = np.random.default_rng(0)
    shapes = {"filters": (16, 3, 3, 3), "weights": (16 * 15 * 15, 10)}
    graph = helper.make_graph(
        [
            helper.make_node("Conv", ["images", "filters"], ["features"], "conv"),
            helper.make_node("Relu", ["features"], ["active"], "relu"),
            helper.make_node("MaxPool", ["active"], ["pooled"], "pool", kernel_shape=[2, 2], strides=[2, 2]),
            helper.make_node("Flatten", ["pooled"], ["flat"], "flatten"),
            helper.make_node("MatMul", ["flat", "weights"], ["logits"], "head"),
            helper.make_node("Softmax", ["logits"], ["classes"], "softmax"),
        ],
        "classifier",
        [helper.make_tensor_value_info("images", TensorProto.FLOAT, IMAGES)],
        [helper.make_tensor_value_info("classes", TensorProto.FLOAT, (IMAGES[0], 10))],
        [numpy_helper.from_array(random.random(shape, np.float32), name) for name, shape in shapes.items()],
    )
    return helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)]).SerializeToString()


def record(path: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        options = onnxruntime.SessionOptions()
        options.enable_profiling = True
        options.profile_file_prefix = str(Path(folder, "profile"))
        options.intra_op_num_threads = 1
        inference = onnxruntime.InferenceSession(classifier(), options, providers=["CPUExecutionProvider"])
        for _ in range(5):
            inference.run(None, {"images": np.ones(IMAGES, np.float32)})
        save(Path(inference.end_profiling()).read_text(), path)


if __name__ == "__main__":
    record(output_folder() / "onnxruntime.json")
