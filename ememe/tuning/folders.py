"""Writing an encoder's weights as a model's folder, which `hf:FOLDER` reads and runs in int8."""

from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import save

from ememe.files import write_json


def write_whisper(folder: Path, config: dict[str, Any], weights: dict[str, np.ndarray]) -> None:
    write_json(folder / "config.json", config)
    (folder / "model.safetensors").write_bytes(save({f"encoder.{name}": values for name, values in weights.items()}))
