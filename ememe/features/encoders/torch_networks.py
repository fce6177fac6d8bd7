"""Encoders on torch, in float32 and made of transformers' layers: the wav2vec 2.0 family, and Whisper on a GPU."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn.functional import gelu

from ememe.audio import RATE
from ememe.pretrained import device, load_model, load_processor, on_device


class _TorchNetwork(ABC):
    """Pools or returns the hidden states that a subclass computes."""

    @torch.inference_mode()
    def moments(self, samples: np.ndarray) -> np.ndarray:
        return _moments(self._run(samples))

    @torch.inference_mode()
    def frames(self, samples: np.ndarray) -> np.ndarray:
        return torch.cat(self._run(samples)).cpu().numpy()

    @abstractmethod
    def _run(self, samples: np.ndarray) -> list[torch.Tensor]:
        """Return (1, steps, width), before the first layer and after each."""


class WaveformNetwork(_TorchNetwork):
    """The wav2vec 2.0 family.

    Hooks collect the states. The last of transformers' own `hidden_states` passes the closing layer norm of a model
    with `do_stable_layer_norm` in some versions and not in others; here it never does.
    """

    def __init__(self, folder: Path, files: Iterable[str], depth: int) -> None:
        self.model = load_model("AutoModel", folder, files, depth)
        self.extractor = load_processor("AutoFeatureExtractor", folder)
        self._states: list[torch.Tensor] = []
        self._lock = threading.Lock()  # the hooks of all threads fill the same list
        layers = self.model.encoder.layers
        layers[0].register_forward_pre_hook(lambda _layer, inputs: self._states.append(inputs[0]))
        for layer in layers:
            layer.register_forward_hook(lambda _layer, _inputs, output: self._states.append(_hidden_state(output)))

    def _run(self, samples: np.ndarray) -> list[torch.Tensor]:
        values = self.extractor(samples, sampling_rate=RATE, return_tensors="np").input_values
        with self._lock:
            try:
                self.model(on_device(values))
                return list(self._states)
            finally:
                self._states.clear()


class WhisperNetwork(_TorchNetwork):
    """Whisper's encoder on unpadded audio. Its modules are called in turn, since its `forward` insists on 30 s."""

    def __init__(self, weights: Mapping[str, np.ndarray], config: dict[str, Any], depth: int) -> None:
        from transformers import WhisperConfig, WhisperFeatureExtractor
        from transformers.models.whisper.modeling_whisper import WhisperEncoder

        self.extractor = WhisperFeatureExtractor(feature_size=config["num_mel_bins"])
        cut_config = WhisperConfig(**config)
        cut_config.encoder_layers = depth
        with torch.device("meta"):  # no time is spent on random weights
            self.encoder = WhisperEncoder(cut_config)
        if depth < config["encoder_layers"]:
            self.encoder.layer_norm = torch.nn.Identity()  # it was trained for the last layer alone
        self.encoder.load_state_dict({name: on_device(values) for name, values in weights.items()}, assign=True)
        self.encoder.eval()

    def _run(self, samples: np.ndarray) -> list[torch.Tensor]:
        extracted = self.extractor(
            samples, sampling_rate=RATE, padding="longest", return_tensors="np", device=str(device())
        )
        log_mel = on_device(extracted.input_features)
        state = gelu(self.encoder.conv2(gelu(self.encoder.conv1(log_mel)))).transpose(1, 2)
        states = [state + self.encoder.embed_positions.weight[: state.shape[1]]]
        for layer in self.encoder.layers:
            states.append(layer(states[-1], attention_mask=None))
        states[-1] = self.encoder.layer_norm(states[-1])
        return states


def _hidden_state(output: torch.Tensor | tuple[torch.Tensor, ...]) -> torch.Tensor:
    """Take the state from a layer's output, which WavLM wraps in a tuple."""
    return output[0] if isinstance(output, tuple) else output


def _moments(states: list[torch.Tensor]) -> np.ndarray:
    moments = []
    for (state,) in states:
        mean = state.mean(0)
        variance = (state - mean).square_().mean(0)  # several times faster than var_mean
        moments.append(torch.stack([mean, variance]))
    return torch.stack(moments).cpu().numpy()
