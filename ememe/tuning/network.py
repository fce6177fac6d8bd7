"""Whisper's encoder with a linear head on the mean and standard deviation of every layer."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn.functional import gelu

from ememe.audio import HOP
from ememe.pretrained.torch_networks import WhisperNetwork
from ememe.pretrained.whisper_graph import FFT_SIZE

POSITIONS = 200  # 4 s. The network is tuned on short crops, so it must not be given longer pieces later.
HEAD_DROPOUT = 0.2


class TunableWhisper(nn.Module):
    def __init__(self, weights: Mapping[str, np.ndarray], config: dict[str, Any], depth: int, classes: int) -> None:
        super().__init__()
        whisper = WhisperNetwork({name: values.copy() for name, values in weights.items()}, config, depth)
        self.config = config | {"max_source_positions": min(POSITIONS, config["max_source_positions"])}
        self.encoder = whisper.encoder.requires_grad_(True)
        self.encoder.config._attn_implementation = "eager"  # on short crops, the fused gradient is slower
        positions = self.encoder.embed_positions.weight[:POSITIONS].detach().clone()
        self.encoder.embed_positions = nn.Embedding.from_pretrained(positions, freeze=True)
        self.mel_filters = nn.Buffer(torch.tensor(whisper.extractor.mel_filters.T).float(), persistent=False)
        width = 2 * (depth + 1) * config["d_model"]
        self.standardise = nn.BatchNorm1d(width, affine=False)
        self.head = nn.Linear(width, classes)
        nn.init.zeros_(self.head.weight)  # so that no random gradient disturbs the encoder at first
        nn.init.zeros_(self.head.bias)

    def log_mel(self, samples: torch.Tensor) -> torch.Tensor:
        """Turn (crops, samples) into (crops, bands, frames), as Whisper does."""
        window = torch.hann_window(FFT_SIZE, device=samples.device)
        spectrum = torch.stft(samples, FFT_SIZE, HOP, window=window, return_complex=True)[..., :-1]
        bels = (self.mel_filters @ (spectrum.real.square() + spectrum.imag.square())).clamp_(min=1e-10).log10_()
        return (torch.maximum(bels, bels.amax((1, 2), keepdim=True) - 8) + 4) / 4

    def states(self, log_mel: torch.Tensor, kept: torch.Tensor, first_position: int) -> list[torch.Tensor]:
        """Return (crops, steps, width) before the first layer and after each, for only the `kept` steps."""
        encoder = self.encoder
        state = encoder.conv2(gelu(encoder.conv1(log_mel))).transpose(1, 2)
        positions = encoder.embed_positions((kept + first_position) % encoder.embed_positions.num_embeddings)
        states = [gelu(state[:, kept].contiguous()) + positions.to(state.dtype)]
        for layer in encoder.layers:
            states.append(layer(states[-1], attention_mask=None))
        states[-1] = encoder.layer_norm(states[-1])
        return states

    def scores(self, states: list[torch.Tensor], parts: torch.Tensor) -> torch.Tensor:
        """Score each part that has steps. `parts` is (crops, parts, steps), and says which steps each has."""
        counts = parts.sum(2, keepdim=True)
        shares = parts / counts.clamp(min=1)
        moments = []
        for state in states:
            values = state.float()
            mean = shares @ values
            variance = shares @ values.square() - mean.square()
            moments += [mean, variance.clamp(min=1e-6).sqrt()]
        features = self.standardise(torch.cat(moments, 2)[counts[..., 0] > 0])
        return self.head(nn.functional.dropout(features, HEAD_DROPOUT, self.training))
