"""Where torch computes."""

import os
from functools import cache

import numpy as np
import torch

from ememe.errors import EmemeError


@cache
def device() -> torch.device:
    """CUDA where there is one, unless EMEME_DEVICE names another device."""
    name = os.environ.get("EMEME_DEVICE") or ("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError) as error:
        raise EmemeError(f"EMEME_DEVICE={name} cannot be used ({error}); try cpu or cuda") from None


def on_device(array: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(array).to(device(), torch.float32)


def on_host(tensor: torch.Tensor) -> np.ndarray:
    return tensor.cpu().numpy()
