"""Running a graph on ONNX Runtime, for the encoders and the speech detector, and what this machine has room for."""

import os
from contextlib import suppress
from pathlib import Path

import numpy as np

from ememe.pretrained import gpu_memories

JOB_BYTES = 500e6  # that a job holds, whatever its work
GPU_BYTES = 5e9  # for a job: CUDA's own share, and the largest Whisper's encoder at work


class Session:
    """A graph that runs on the CPU. Its external tensors are `weights`, by name: it can open no file."""

    def __init__(self, graph: bytes, weights: dict[str, np.ndarray], threads: int | None = None) -> None:
        # ONNX Runtime's official builds report to Microsoft unless this is set before they are loaded.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads or thread_count()
        options.enable_mem_pattern = False  # it would keep a plan for every length of input
        options.log_severity_level = 4  # errors are raised, and need not be printed too
        options.add_session_config_entry("session.force_spinning_stop", "1")  # threads sleep between units
        # ONNX Runtime borrows the memory of these values, so they must live as long as the session.
        self._weights = [onnxruntime.OrtValue.ortvalue_from_numpy(array) for array in weights.values()]
        options.add_external_initializers(list(weights), self._weights)
        # A tensor may name any file under the key "location", and ONNX Runtime would read it. The key
        # "checksum" has the same length, so the message stays valid, and is ignored.
        graph = graph.replace(b"location", b"checksum")
        self._session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])

    def run(self, outputs: list[str], inputs: dict[str, np.ndarray]) -> list[np.ndarray]:
        return self._session.run(outputs, inputs)


def thread_count() -> int:
    """Follow OMP_NUM_THREADS, as numpy and torch do, or else take the cores that this process may use."""
    wanted = os.environ.get("OMP_NUM_THREADS", "")
    if wanted.isdecimal() and int(wanted) > 0:
        return int(wanted)
    return usable_cores()


def usable_cores() -> int:
    return os.process_cpu_count() or 1


def local_job_count(asked: int, worthwhile: int, memory: float, takes_gpu: bool) -> int:
    """Choose how many jobs run here, if each holds `memory` bytes more than any does. 0 asks for no number."""
    count: float = asked or min(usable_cores(), worthwhile)
    if not asked and takes_gpu and (gpus := gpu_memories()):
        count = min(count, len(gpus) * max(1, min(gpus) // GPU_BYTES))  # each job loads a network of its own
    return max(1, int(min(count, free_memory() / (JOB_BYTES + memory))))


def free_memory() -> float:
    import psutil

    limits = [psutil.virtual_memory().available]
    with suppress(OSError, ValueError):
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return min(limits)
