"""Running a network on ONNX Runtime."""

import os
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ememe.errors import EmemeError

GRAPH_FILE = "network.onnx"
WEIGHTS_FILE = "network.onnx.data"  # apart from the graph, whose format ends at 2 GB
INPUT = "samples"
OUTPUT = "moments"
STATES = "states"  # the second output


class OnnxFiles(NamedTuple):
    """The contents of a network's two files."""

    graph: bytes
    weights: memoryview

    @classmethod
    def read(cls, folder: Path) -> "OnnxFiles":
        return cls((folder / GRAPH_FILE).read_bytes(), np.memmap(folder / WEIGHTS_FILE, mode="r").data)

    def write(self, folder: Path) -> None:
        (folder / GRAPH_FILE).write_bytes(self.graph)
        (folder / WEIGHTS_FILE).write_bytes(self.weights)


class OnnxNetwork:
    def __init__(self, files: OnnxFiles, name: str) -> None:
        # ONNX Runtime's official builds report to Microsoft unless this is set before they are loaded.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = _thread_count()
        options.enable_mem_pattern = False  # it would keep a plan for every length of input
        options.log_severity_level = 4  # errors are raised, and need not be printed too
        options.add_session_config_entry("session.force_spinning_stop", "1")  # threads sleep between units
        # A graph may name any file for its weights. It gets this one from memory, and no folder to look for others in.
        options.add_external_initializers_from_files_in_memory([WEIGHTS_FILE], [files.weights], [len(files.weights)])
        options.add_session_config_entry("session.model_external_initializers_file_folder_path", os.devnull)
        try:
            self._session = onnxruntime.InferenceSession(files.graph, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # its errors share no base class
            reason = str(error).strip().split("\n")[0]
            raise EmemeError(f"{name}: ONNX Runtime refuses the network ({reason}); export it again") from None

    def moments(self, samples: np.ndarray) -> np.ndarray:
        return self._session.run([OUTPUT], {INPUT: samples.astype(np.float32, copy=False)})[0]

    def frames(self, samples: np.ndarray) -> np.ndarray:
        return self._session.run([STATES], {INPUT: samples.astype(np.float32, copy=False)})[0]


def _thread_count() -> int:
    """Follow OMP_NUM_THREADS, as numpy and torch do, or else take the cores that this process may use."""
    wanted = os.environ.get("OMP_NUM_THREADS", "")
    if wanted.isdecimal() and int(wanted) > 0:
        return int(wanted)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return 0  # ONNX Runtime's own choice
