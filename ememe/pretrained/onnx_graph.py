"""Writing an ONNX graph one operation at a time, with linear layers in float32 or int8."""

import io
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, external_data_helper, helper, numpy_helper

from ememe.pretrained.onnx_network import INPUT, WEIGHTS_FILE, OnnxFiles

RUNTIME_DOMAIN = "com.microsoft"  # of ONNX Runtime's own fused operations
_OPSET = 20
_IR_VERSION = 9
_ALIGNMENT = 64
_LARGEST_INLINE = 256  # bytes; shapes and axes must lie in the graph itself

Value = str  # the name of a tensor in the graph
Operand = Value | np.ndarray | float | list[int]


class Graph:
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

    def finish(self, results: dict[str, Value]) -> OnnxFiles:
        """Return the network that takes samples and gives `results`, each of three axes, by their names."""
        nodes = [*self._nodes, *(helper.make_node("Identity", [value], [name]) for name, value in results.items())]
        inputs = [helper.make_tensor_value_info(INPUT, TensorProto.FLOAT, ["length"])]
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
