"""Where networks compute."""

import importlib.util
import os
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ememe.errors import EmemeError, require_extra

if TYPE_CHECKING:
    import torch

_GPU_FILES = ("/dev/nvidiactl", "/usr/lib/wsl/lib/libcuda.so.1")  # of NVIDIA's driver, on Linux and under Windows


def expects_gpu() -> bool:
    """Tell whether torch is likely to compute on a GPU, without the seconds that importing it takes."""
    if name := os.environ.get("EMEME_DEVICE"):
        return name.partition(":")[0] != "cpu"
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return False
    return any(Path(name).exists() for name in _GPU_FILES) and importlib.util.find_spec("torch") is not None


def uses_gpu() -> bool:
    """Tell for certain. This imports torch only where a GPU is expected."""
    return expects_gpu() and device().type != "cpu"


@cache
def device() -> "torch.device":
    """Return CUDA where there is one, unless EMEME_DEVICE names another device."""
    require_extra("torch", "computing on a GPU")
    import torch

    name = os.environ.get("EMEME_DEVICE")
    if not name:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).split("\n")[0]
        raise EmemeError(f"EMEME_DEVICE={name} cannot be used ({reason}); try cpu or cuda") from None


def on_device(array: np.ndarray) -> "torch.Tensor":
    import torch

    return torch.from_numpy(array).to(device(), torch.float32)
