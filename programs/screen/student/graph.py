"""Runs a student on a CPU, as an int8 ONNX Runtime graph.

The graph is built in memory at each start, which is quicker than importing torch and leaves nothing on disk. It reads
one window at a time, so it has no padding, and no score depends on what else is being checked.
"""

import os
from itertools import count
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from threadpoolctl import threadpool_limits

from programs.screen.student.layout import Hint, Logits, Mark, Tokens
from programs.screen.student.weights import OUTLIERS, Weights

_LARGEST_WEIGHT = 100
"""Of int8's 127: AVX2 adds pairs of products in 16 bits, and saturates when both are large."""
_LARGE = 100_000
_INPUTS = {
    "embeddings": TensorProto.FLOAT,
    "hints": TensorProto.FLOAT,
    **dict.fromkeys(["behind", "ahead", "skew_start", "skew_end", "skew_shape", "length"], TensorProto.INT64),
}


class CpuEngine:
    """Any number of threads may call it; each call uses one core."""

    def __init__(self, weights: Weights) -> None:
        # Otherwise the import itself stores a device id, and starts a thread that reports to Microsoft.
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime

        self._pretrained = weights.pretrained
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.enable_mem_pattern = False  # It would keep a plan for every length of window.
        onnxruntime.disable_telemetry_events()  # For a program that had imported it already.
        # A product's last bits depend on the number of threads, and int8 rounding would magnify them in every score.
        with threadpool_limits(1, "blas"):
            model = (graph := _Graph(weights)).build()
        values = [onnxruntime.OrtValue.ortvalue_from_numpy(array) for array in graph.large.values()]
        options.add_external_initializers(list(graph.large), values)
        self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])

    def __call__(self, tokens: Tokens) -> Logits:
        size = len(tokens.ids)
        offsets = np.arange(2 * size) - (size - 1)
        inputs = {
            "embeddings": self._pretrained.embed(tokens.ids),
            "hints": tokens.hints,
            "behind": self._position_rows(-offsets),
            "ahead": self._position_rows(offsets),
            "skew_start": np.array([size - 1]),
            "skew_end": np.array([size - 1 + size * (2 * size - 1)]),
            "skew_shape": np.array([0, size, 2 * size - 1]),
            "length": np.array([size]),
        }
        window, each = self._session.run(None, inputs)
        return Logits(window[0], each)

    def _position_rows(self, distances: np.ndarray) -> np.ndarray:
        """DeBERTa has an embedding for each near distance, and shares them logarithmically among far ones."""
        config = self._pretrained.config
        buckets, far = config["position_buckets"], config["max_position_embeddings"]
        near = buckets // 2
        shared = np.ceil(np.log(np.maximum(abs(distances), 1) / near) / np.log((far - 1) / near) * (near - 1)) + near
        bucket = np.where(abs(distances) <= near, distances, shared * np.sign(distances))
        return np.clip(bucket + buckets, 0, 2 * buckets - 1).astype(np.int64)


class _Graph:
    """DeBERTa-v3 (He et al., 2021) with the student's hints and heads. Each method returns a tensor's name."""

    def __init__(self, weights: Weights) -> None:
        self.weights, self.config = weights, weights.pretrained.config
        self.heads = self.config["num_attention_heads"]
        self.graph = helper.make_graph(
            [], "student", [helper.make_tensor_value_info(name, kind, None) for name, kind in _INPUTS.items()], []
        )
        self.names = map(str, count())
        self.large: dict[str, np.ndarray] = {}
        """Handed over beside the graph, which spares copying them into it and out again."""

    def build(self) -> bytes:
        pretrained, own, shape = self.weights.pretrained, self.weights.own, self.weights.shape
        positions = pretrained["encoder.rel_embeddings.weight"]
        positions -= positions.mean(-1, keepdims=True)
        positions /= np.sqrt(positions.var(-1, keepdims=True) + self.config["layer_norm_eps"])
        positions = positions * pretrained["encoder.LayerNorm.weight"] + pretrained["encoder.LayerNorm.bias"]
        states = self.norm("embeddings", "embeddings.LayerNorm")
        last = self.config["num_hidden_layers"] - 1
        for layer in range(last):
            if layer == shape.frozen:
                states = self.op("Add", states, self.op("Gemm", "hints", own["hints.weight"], transB=1))
            states = self.layer(states, f"encoder.layer.{layer}", positions)
        tokens = self.op("Gemm", states, own["tokens.weight"], own["tokens.bias"], transB=1)
        evenly = self.op("LpNormalization", self.op("Gather", "hints", np.array([Hint.OUTPUT]), axis=1), axis=0, p=1)
        by_doubt = self.op("Softmax", self.op("Gather", tokens, np.array([Mark.WRONG]), axis=1), axis=0)
        pooled = self.op("Gemm", self.op("Concat", evenly, by_doubt, axis=1), states, transA=1)
        window = self.op("Gemm", self.op("Flatten", pooled, axis=0), own["window.weight"], own["window.bias"], transB=1)
        first = self.layer(states, f"encoder.layer.{last}", positions, first_token=True)
        inferred = self.op("Gelu", self.op("Gemm", first, *self.weights.linear("pooler.dense"), transB=1))
        inferred = self.op("Gemm", inferred, *self.weights.linear("classifier"), transB=1)
        for logits in (self.op("Gemm", inferred, own["inference.weight"], window, transB=1), tokens):
            self.graph.output.append(helper.make_tensor_value_info(logits, TensorProto.FLOAT, None))
        sets = [helper.make_opsetid("", 20), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(self.graph, opset_imports=sets, ir_version=10).SerializeToString()

    def layer(self, states: str, name: str, positions: np.ndarray, first_token: bool = False) -> str:
        attended = self.attention(states, f"{name}.attention.self", positions)
        if first_token:
            states, attended = (self.op("Gather", each, np.array([0])) for each in (states, attended))
        attended = self.dense(attended, f"{name}.attention.output")
        states = self.norm(self.op("Add", states, attended), f"{name}.attention.output.LayerNorm")
        fed = self.dense(self.op("Gelu", self.dense(states, f"{name}.intermediate")), f"{name}.output")
        return self.norm(self.op("Add", states, fed), f"{name}.output.LayerNorm")

    def attention(self, states: str, name: str, positions: np.ndarray) -> str:
        width = self.config["hidden_size"] // self.heads
        query, key, value = (self.weights.linear(f"{name}.{part}_proj") for part in ("query", "key", "value"))
        query = query[0] / (3 * width) ** 0.5, query[1] / (3 * width) ** 0.5
        query_table, key_table = (
            (positions @ matrix.T + bias).reshape(-1, self.heads, width).transpose(1, 0, 2)
            for matrix, bias in (query, key)
        )
        matrix, bias = map(np.concatenate, zip(query, key, value, strict=True))
        projected = self.op("Reshape", self.int8(states, matrix, bias), np.array([0, 3, -1, width]))
        projected = self.op("Transpose", projected, perm=[1, 2, 0, 3])
        queries, keys, values = (self.op("Gather", projected, np.array(at)) for at in range(3))
        to_position = self.by_distance(queries, self.op("Gather", key_table, "behind", axis=1))
        from_position = self.by_distance(keys, self.op("Gather", query_table, "ahead", axis=1))
        scores = self.op("Add", self.dots(queries, keys), to_position)
        scores = self.op("Add", scores, self.op("Transpose", from_position, perm=[0, 2, 1]))
        mixed = self.op("MatMul", self.op("Softmax", scores), values)
        return self.op("Reshape", self.op("Transpose", mixed, perm=[1, 0, 2]), np.array([0, -1]))

    def by_distance(self, tokens: str, distances: str) -> str:
        """From a score for each token and distance to one for each pair of tokens, by shifting each row by one."""
        flat = self.op("Reshape", self.dots(tokens, distances), np.array([0, -1]))
        shifted = self.op("Reshape", self.op("Slice", flat, "skew_start", "skew_end", np.array([1])), "skew_shape")
        return self.op("Slice", shifted, np.array([0]), "length", np.array([2]))

    def dots(self, first: str, second: str) -> str:
        return self.op("FusedMatMul", first, second, transB=1, domain="com.microsoft")

    def dense(self, states: str, name: str) -> str:
        """A few input channels grow so large that the rest would round to nothing, so they stay in full precision.

        This is the decomposition of LLM.int8() (Dettmers et al., 2022).
        """
        matrix, bias = self.weights.linear(f"{name}.dense")
        outliers = self.weights.own[f"body.{name}.dense.{OUTLIERS}"].astype(np.int64)
        exact, rest = matrix[:, outliers], np.ones(matrix.shape[1], np.float32)
        matrix[:, outliers] = rest[outliers] = 0
        rounded = self.int8(self.op("Mul", states, rest), matrix, bias)
        return self.op("Gemm", self.op("Gather", states, outliers, axis=1), exact, rounded, transB=1)

    def int8(self, states: str, matrix: np.ndarray, bias: np.ndarray) -> str:
        scales = np.maximum(abs(matrix).max(1), 1e-12) / _LARGEST_WEIGHT
        matrix /= scales[:, None]
        rounded = np.rint(matrix, out=matrix).astype(np.int8).T
        return self.op("DynamicQuantizeMatMul", states, rounded, scales, "", bias, domain="com.microsoft")

    def norm(self, states: str, name: str) -> str:
        parameters = (self.weights.pretrained[f"{name}.{part}"] for part in ("weight", "bias"))
        return self.op("LayerNormalization", states, *parameters, epsilon=self.config["layer_norm_eps"])

    def op(self, kind: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        named = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        self.graph.node.append(helper.make_node(kind, named, [result := next(self.names)], **attributes))
        return result

    def constant(self, array: np.ndarray) -> str:
        name = next(self.names)
        if array.size < _LARGE:
            self.graph.initializer.append(numpy_helper.from_array(array, name))
        else:
            self.large[name] = np.ascontiguousarray(array)
            kind, place = helper.np_dtype_to_tensor_dtype(array.dtype), [{"key": "location", "value": "memory"}]
            self.graph.initializer.add(
                name=name, data_type=kind, dims=array.shape, data_location=TensorProto.EXTERNAL, external_data=place
            )
        return name
