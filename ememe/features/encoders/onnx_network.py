"""An encoder as ONNX files, and running it on ONNX Runtime."""

from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ememe.errors import EmemeError
from ememe.runtime import Session

GRAPH_FILE = "network.onnx"
WEIGHTS_FILE = "network.onnx.data"  # apart from the graph, whose format ends at 2 GB
INPUT = "samples"
OUTPUT = "moments"
STATES = "states"  # the second output

# The numbers of fields and types in onnx.proto.
_GRAPH = 7  # of a model
_INITIALIZERS = 5  # of a graph
_DIMS, _DATA_TYPE, _NAME, _EXTERNAL_DATA = 1, 2, 8, 13  # of a tensor
_KEY, _VALUE = 1, 2
_DTYPES = {1: np.float32, 3: np.int8, 7: np.int64}


class OnnxFiles(NamedTuple):
    """The contents of a network's two files."""

    graph: bytes
    weights: memoryview

    @classmethod
    def read(cls, folder: Path) -> OnnxFiles:
        return cls((folder / GRAPH_FILE).read_bytes(), np.memmap(folder / WEIGHTS_FILE, mode="r").data)

    def write(self, folder: Path) -> None:
        (folder / GRAPH_FILE).write_bytes(self.graph)
        (folder / WEIGHTS_FILE).write_bytes(self.weights)


class OnnxNetwork:
    def __init__(self, files: OnnxFiles, name: str) -> None:
        try:
            self._session = Session(files.graph, external_tensors(files))
        except Exception as error:  # its errors share no base class
            reason = str(error).strip().split("\n")[0]
            raise EmemeError(f"{name}: ONNX Runtime refuses the network ({reason}); export it again") from None

    def moments(self, samples: np.ndarray) -> np.ndarray:
        return self._session.run([OUTPUT], {INPUT: samples.astype(np.float32, copy=False)})[0]

    def frames(self, samples: np.ndarray) -> np.ndarray:
        return self._session.run([STATES], {INPUT: samples.astype(np.float32, copy=False)})[0]


def external_tensors(files: OnnxFiles) -> dict[str, np.ndarray]:
    """Return the graph's tensors that lie in the weights' file. The package onnx is too slow to import."""
    tensors = {}
    (graph,) = _fields(files.graph)[_GRAPH]
    for tensor in map(_fields, _fields(graph)[_INITIALIZERS]):
        place = {entry[_KEY][0]: entry[_VALUE][0] for entry in map(_fields, tensor[_EXTERNAL_DATA])}
        if place.get(b"location") == WEIGHTS_FILE.encode():
            kind, offset = _DTYPES[tensor[_DATA_TYPE][0]], int(place[b"offset"])
            tensors[tensor[_NAME][0].decode()] = np.ndarray(tensor[_DIMS], kind, files.weights, offset)
    return tensors


def _fields(message: bytes) -> dict[int, list[Any]]:
    """Return the values of a protobuf message by the numbers of their fields."""
    from google.protobuf.empty_pb2 import Empty
    from google.protobuf.unknown_fields import UnknownFieldSet

    fields = defaultdict(list)
    for field in UnknownFieldSet(Empty.FromString(message)):
        fields[field.field_number].append(field.data)
    return fields
