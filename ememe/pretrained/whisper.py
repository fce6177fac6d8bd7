"""Whisper's encoder on unpadded audio.

transformers insists on 30 s of input and takes seconds to import, so the forward pass is spelled out here.
A test holds it to transformers' result.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from torch.nn import functional
from torchaudio.functional import melscale_fbanks

from ememe.audio import HOP, RATE
from ememe.errors import EmemeError
from ememe.pretrained.device import device, on_device
from ememe.pretrained.hub import weight_files

FFT_SIZE = 400


class Linear:
    """On a CPU this goes through oneDNN, which is twice as fast as the default kernels on AMD's."""

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor) -> None:
        self.packed = weight.is_cpu and torch.backends.mkldnn.is_available()
        self.weight = torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), 128) if self.packed else weight
        self.bias = bias

    def __call__(self, x: torch.Tensor, gelu: bool = False) -> torch.Tensor:
        if self.packed:
            after: tuple[str, list, str] = ("gelu", [], "none") if gelu else ("none", [], "")
            return torch.ops.mkldnn._linear_pointwise(x, self.weight, self.bias, *after)
        x = functional.linear(x, self.weight, self.bias)
        return functional.gelu(x) if gelu else x


class Layer:
    def __init__(self, weights: dict[str, torch.Tensor], prefix: str, heads: int) -> None:
        def pair(name: str) -> tuple[torch.Tensor, torch.Tensor]:
            weight = weights.pop(f"{prefix}.{name}.weight")
            return weight, weights.pop(f"{prefix}.{name}.bias", weight.new_zeros(len(weight)))

        self.heads = heads
        self.attention_norm, self.feed_norm = pair("self_attn_layer_norm"), pair("final_layer_norm")
        projections = [pair(f"self_attn.{name}_proj") for name in "qkv"]
        self.project = Linear(torch.cat([p[0] for p in projections]), torch.cat([p[1] for p in projections]))
        self.merge, self.expand, self.reduce = (Linear(*pair(name)) for name in ("self_attn.out_proj", "fc1", "fc2"))

    def __call__(self, x: torch.Tensor) -> torch.Tensor:
        steps, width = x.shape
        projected = self.project(functional.layer_norm(x, [width], *self.attention_norm))
        heads = projected.view(1, steps, 3, self.heads, -1).permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(heads[0], heads[1], heads[2])
        x = self.merge(attended[0].transpose(0, 1).reshape(steps, width)).add_(x)
        return self.reduce(self.expand(functional.layer_norm(x, [width], *self.feed_norm), gelu=True)).add_(x)


class WhisperEncoder:
    def __init__(self, folder: Path, config: dict[str, Any], depth: int) -> None:
        try:
            weights = _encoder_weights(folder, depth)
            self.depth, self.width = depth, config["d_model"]
            self.convolutions = [
                Linear(weights[f"{name}.weight"].transpose(1, 2).flatten(1), weights[f"{name}.bias"])
                for name in ("conv1", "conv2")
            ]
            self.positions = weights["embed_positions.weight"]
            self.layers = [Layer(weights, f"layers.{i}", config["encoder_attention_heads"]) for i in range(depth)]
            whole = depth == config["encoder_layers"]
            self.last_norm = (weights["layer_norm.weight"], weights["layer_norm.bias"]) if whole else None
            bands = config["num_mel_bins"]
        except (KeyError, SafetensorError) as error:
            raise EmemeError(f"{folder}: is no whole Whisper model ({error!r}); download it again") from None
        self.filters = melscale_fbanks(FFT_SIZE // 2 + 1, 0, RATE / 2, bands, RATE, "slaney", "slaney").to(device())
        self.taper = torch.hann_window(FFT_SIZE, device=device())

    def log_mel(self, samples: np.ndarray) -> torch.Tensor:
        spectrum = torch.stft(on_device(samples), FFT_SIZE, HOP, window=self.taper, return_complex=True).T[:-1]
        mel = ((spectrum.real.square() + spectrum.imag.square()) @ self.filters).clamp_min_(1e-10).log10_()
        return (torch.maximum(mel, mel.max() - 8) + 4) / 4

    def states(self, samples: np.ndarray) -> Iterator[torch.Tensor]:
        x = self.log_mel(samples)
        for convolution, stride in zip(self.convolutions, (1, 2)):
            windows = functional.pad(x, (0, 0, 1, 1)).flatten().unfold(0, 3 * x.shape[1], stride * x.shape[1])
            x = convolution(windows.contiguous(), gelu=True)
        x = x + self.positions[: len(x)]
        for layer in self.layers:
            yield x
            x = layer(x)
        yield functional.layer_norm(x, [self.width], *self.last_norm) if self.last_norm else x


def _encoder_weights(folder: Path, depth: int) -> dict[str, torch.Tensor]:
    weights = {}
    for file_name in weight_files(folder):
        with safe_open(folder / file_name, "pt") as file:
            for key in file.keys():  # noqa: SIM118 (no mapping)
                name = key.partition("encoder.")[2]
                if name and not (name.startswith("layers.") and int(name.split(".")[1]) >= depth):
                    weights[name] = file.get_tensor(key).to(device(), torch.float32)
    return weights
