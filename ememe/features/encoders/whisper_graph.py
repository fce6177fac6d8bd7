"""Building Whisper's encoder as an ONNX graph, from unpadded samples to the states of its layers and their moments.

A state has the shape (1, steps, width). Tests hold the result to transformers' own.
"""

import io
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, external_data_helper, helper, numpy_helper

from ememe.audio import HOP, RATE
from ememe.features.encoders.onnx_network import INPUT, OUTPUT, STATES, WEIGHTS_FILE, OnnxFiles
from ememe.features.encoders.spec import LONGEST_PIECE

RUNTIME_DOMAIN = "com.microsoft"  # of ONNX Runtime's own fused operations
_OPSET = 20
_IR_VERSION = 9
_ALIGNMENT = 64
_LARGEST_INLINE = 256  # bytes; shapes and axes must lie in the graph itself

Value = str  # the name of a tensor in the graph
Operand = Value | np.ndarray | float | list[int]


class Graph:
    """An ONNX graph that is written one operation at a time, with linear layers in float32 or int8."""

    def __init__(self, precision: str) -> None:
        self._precision = precision
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []
        self._weights = io.BytesIO()

    def op(self, kind: str, *operands: Operand, **attributes: Any) -> Value:
        """Add an operation with one result."""
        result = f"{kind}_{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, [self._value(each) for each in operands], [result], **attributes))
        return result

    def split(self, value: Value, parts: int, axis: int) -> list[Value]:
        results = [f"Split_{len(self._nodes)}_{part}" for part in range(parts)]
        self._nodes.append(helper.make_node("Split", [value], results, axis=axis, num_outputs=parts))
        return results

    def linear(self, value: Value, weight: np.ndarray, bias: np.ndarray) -> Value:
        """Add a linear layer. Its `weight` is (outputs, inputs), as in torch."""
        if self._precision == "float32":
            return self.op("Add", self.op("MatMul", value, weight.T), bias)
        integers, scales = quantize(weight)
        no_zero_point = ""
        return self.op("DynamicQuantizeMatMul", value, integers.T, scales, no_zero_point, bias, domain=RUNTIME_DOMAIN)

    def linear_after_gelu(self, value: Value, weight: np.ndarray, bias: np.ndarray) -> Value:
        """Add a linear layer whose input has a few huge steps.

        ONNX Runtime rounds a whole input on one scale, which would leave the other steps only a few levels. So in
        int8 each step is divided by its own peak first.
        """
        if self._precision == "float32":
            return self.linear(value, weight, bias)
        peaks = self.op("Max", self.op("ReduceMax", value, [-1]), 1.0)
        integers, scales = quantize(weight)
        scaled = self.op("Div", value, peaks)
        product = self.op("DynamicQuantizeMatMul", scaled, integers.T, scales, domain=RUNTIME_DOMAIN)
        return self.op("Add", self.op("Mul", product, peaks), bias)

    def attention(self, query: Value, key: Value, value: Value, heads: int) -> Value:
        return self.op("MultiHeadAttention", query, key, value, num_heads=heads, domain=RUNTIME_DOMAIN)

    def finish(self, shapes: dict[str, list[int | str]], results: dict[str, Value]) -> OnnxFiles:
        """Return the network that takes inputs of these `shapes` and gives `results` of three axes, by their names."""
        nodes = [*self._nodes, *(helper.make_node("Identity", [value], [name]) for name, value in results.items())]
        inputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name, shape in shapes.items()]
        outputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, [None] * 3) for name in results]
        model = helper.make_model(
            helper.make_graph(nodes, "encoder", inputs, outputs, self._constants),
            opset_imports=[helper.make_opsetid("", _OPSET), helper.make_opsetid(RUNTIME_DOMAIN, 1)],
            ir_version=_IR_VERSION,
        )
        return OnnxFiles(model.SerializeToString(), self._weights.getbuffer())

    def _value(self, operand: Operand) -> Value:
        if isinstance(operand, str):
            return operand
        array = np.asarray(operand, np.int64 if isinstance(operand, list) else None)
        if array.dtype == np.float64:
            array = array.astype(np.float32)
        name = f"constant_{len(self._constants)}"
        if array.nbytes <= _LARGEST_INLINE:
            self._constants.append(numpy_helper.from_array(array, name))
        else:
            self._constants.append(self._external_tensor(array, name))
        return name

    def _external_tensor(self, array: np.ndarray, name: str) -> TensorProto:
        self._weights.write(bytes(-self._weights.tell() % _ALIGNMENT))
        kind = helper.np_dtype_to_tensor_dtype(array.dtype)
        tensor = TensorProto(name=name, data_type=kind, dims=array.shape, raw_data=b"")
        external_data_helper.set_external_data(tensor, WEIGHTS_FILE, self._weights.tell(), array.nbytes)
        tensor.ClearField("raw_data")
        self._weights.write(array.tobytes())
        return tensor


def quantize(weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Round (outputs, inputs) to int8, and return the integers with a scale for each output.

    Processors without VNNI add the products of each two neighbouring inputs in 16 bits, and saturate. An input is at
    most 255, so the sum fits if two neighbouring weights add up to at most 128. That keeps nearly a bit more than
    the usual remedy, weights of 7 bits.
    """
    pairs = weight[:, :-1:2] + weight[:, 1::2]
    largest = np.maximum(np.abs(weight).max(axis=1), np.abs(pairs).max(axis=1, initial=0))
    scales = np.maximum(largest / 127, np.finfo(np.float32).tiny)
    return np.rint(weight / scales[:, None]).astype(np.int8), scales


# Whisper's encoder.

FFT_SIZE = 400
MOST_STEPS = LONGEST_PIECE // (2 * HOP)
_END = np.iinfo(np.int64).max  # for a slice that runs to the end

Weights = Mapping[str, np.ndarray]


def build_whisper(weights: Weights, config: dict[str, Any], depth: int, precision: str) -> OnnxFiles:
    """Build the first `depth` layers in int8 or float32.

    `weights` are float32, and named as in the state dict of transformers' WhisperEncoder.
    """
    graph = Graph(precision)
    states = [_embedding(graph, weights, _log_mel(graph, config["num_mel_bins"]))]
    for layer in range(depth):
        state = _attention(graph, weights, f"layers.{layer}", states[-1], config["encoder_attention_heads"])
        states.append(_feed_forward(graph, weights, f"layers.{layer}", state))
    if depth == config["encoder_layers"]:
        states[-1] = _layer_norm(graph, weights, "layer_norm", states[-1])
    results = {OUTPUT: _moments(graph, states), STATES: graph.op("Concat", *states, axis=0)}
    return graph.finish({INPUT: ["length"]}, results)


def _log_mel(graph: Graph, bands: int) -> Value:
    """Compute (1, frames, bands). The transform is a convolution, since ONNX Runtime's is slow for this size."""
    padding = [FFT_SIZE // 2, FFT_SIZE // 2 - HOP]  # frames are centred, and Whisper drops the last
    signal = graph.op("Reshape", graph.op("Pad", INPUT, padding, mode="reflect"), [1, 1, -1])
    spectrum = graph.op("Conv", signal, _fourier_kernels(), strides=[HOP])
    power = graph.op("Add", *graph.split(graph.op("Mul", spectrum, spectrum), parts=2, axis=1))
    mel = graph.op("MatMul", graph.op("Transpose", power, perm=[0, 2, 1]), mel_filters(bands))
    bels = graph.op("Div", graph.op("Log", graph.op("Max", mel, 1e-10)), math.log(10))
    floor = graph.op("Sub", graph.op("ReduceMax", bels, keepdims=0), 8.0)
    return graph.op("Div", graph.op("Add", graph.op("Max", bels, floor), 4.0), 4.0)


def _fourier_kernels() -> np.ndarray:
    """Return the cosines and then the sines of all bins, under a periodic Hann window: (2 * bins, 1, samples)."""
    angles = 2 * np.pi * np.outer(np.arange(FFT_SIZE // 2 + 1), np.arange(FFT_SIZE)) / FFT_SIZE
    window = np.hanning(FFT_SIZE + 1)[:-1]
    return (np.vstack([np.cos(angles), np.sin(angles)]) * window)[:, None]


def mel_filters(bands: int) -> np.ndarray:
    """Return (bins, bands) triangles of equal area on Slaney's scale, which is linear to 15 mel at 1 kHz."""
    log_step = math.log(6.4) / 27
    mels = np.linspace(0, 15 + math.log(RATE / 2 / 1000) / log_step, bands + 2)
    edges = np.where(mels < 15, mels * 1000 / 15, 1000 * np.exp((mels - 15) * log_step))
    frequencies = np.fft.rfftfreq(FFT_SIZE, 1 / RATE)
    filters = []
    for low, centre, high in zip(edges, edges[1:], edges[2:]):
        filters.append(np.interp(frequencies, [low, centre, high], [0, 2 / (high - low), 0]))
    return np.column_stack(filters)


def _embedding(graph: Graph, weights: Weights, log_mel: Value) -> Value:
    """Apply the two convolutions and add the positions. As linear layers over windows, they can run in int8."""
    windows = _windows(graph, log_mel, stride=1)
    state = graph.op("Gelu", graph.linear(windows, _flat_kernel(weights["conv1.weight"]), weights["conv1.bias"]))
    windows = _windows(graph, state, stride=2)
    state = graph.linear_after_gelu(windows, _flat_kernel(weights["conv2.weight"]), weights["conv2.bias"])
    state = graph.op("Gelu", state)
    steps = graph.op("Shape", state, start=1, end=2)
    positions = graph.op("Slice", weights["embed_positions.weight"][:MOST_STEPS], [0], steps)
    return graph.op("Add", state, positions)


def _windows(graph: Graph, state: Value, stride: int) -> Value:
    """Put the step before, the step itself and the one after side by side."""
    padded = graph.op("Pad", state, [0, 1, 0, 0, 1, 0])
    time_axis = [1]
    taps = []
    for start, stop in ((0, -2), (1, -1), (2, _END)):
        taps.append(graph.op("Slice", padded, [start], [stop], time_axis, [stride]))
    return graph.op("Concat", *taps, axis=2)


def _flat_kernel(kernel: np.ndarray) -> np.ndarray:
    """Turn (outputs, inputs, taps) into the matrix that fits `_windows`."""
    return kernel.transpose(0, 2, 1).reshape(len(kernel), -1)


def _attention(graph: Graph, weights: Weights, layer: str, state: Value, heads: int) -> Value:
    module = f"{layer}.self_attn"
    weight = np.vstack([weights[f"{module}.{projection}.weight"] for projection in ("q_proj", "k_proj", "v_proj")])
    query_bias = weights[f"{module}.q_proj.bias"]
    bias = np.concatenate([query_bias, np.zeros_like(query_bias), weights[f"{module}.v_proj.bias"]])
    normed = _layer_norm(graph, weights, f"{layer}.self_attn_layer_norm", state)
    query, key, value = graph.split(graph.linear(normed, weight, bias), parts=3, axis=2)
    attended = graph.attention(query, key, value, heads)
    merged = graph.linear(attended, weights[f"{module}.out_proj.weight"], weights[f"{module}.out_proj.bias"])
    return graph.op("Add", state, merged)


def _feed_forward(graph: Graph, weights: Weights, layer: str, state: Value) -> Value:
    normed = _layer_norm(graph, weights, f"{layer}.final_layer_norm", state)
    expanded = graph.op("Gelu", graph.linear(normed, weights[f"{layer}.fc1.weight"], weights[f"{layer}.fc1.bias"]))
    reduced = graph.linear_after_gelu(expanded, weights[f"{layer}.fc2.weight"], weights[f"{layer}.fc2.bias"])
    return graph.op("Add", state, reduced)


def _layer_norm(graph: Graph, weights: Weights, module: str, state: Value) -> Value:
    return graph.op("LayerNormalization", state, weights[f"{module}.weight"], weights[f"{module}.bias"])


def _moments(graph: Graph, states: list[Value]) -> Value:
    """Compute (states, 2, width).

    A mean is a product with a row of 1 / steps, since ReduceMean chooses its order of adding by the number of threads.
    """
    steps = graph.op("Shape", states[0], start=1, end=2)
    share = graph.op("Reciprocal", graph.op("CastLike", steps, 1.0))
    shares = graph.op("Expand", share, graph.op("Concat", [1, 1], steps, axis=0))
    moments = []
    for state in states:
        mean = graph.op("MatMul", shares, state)
        deviation = graph.op("Sub", state, mean)
        variance = graph.op("MatMul", shares, graph.op("Mul", deviation, deviation))
        moments.append(graph.op("Concat", mean, variance, axis=1))
    return graph.op("Concat", *moments, axis=0)
