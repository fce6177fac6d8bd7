"""Pretrained encoders as features: the mean and standard deviation over time of every layer."""

from collections.abc import Iterator
from functools import cache
from typing import Protocol

import numpy as np
import torch

from ememe.audio import RATE
from ememe.pretrained.device import device, on_device, on_host
from ememe.pretrained.hub import from_pretrained
from ememe.pretrained.spec import EncoderSpec, verified_folder
from ememe.pretrained.whisper import WhisperEncoder

PIECE = 15 * RATE  # longer units run in equal pieces, so that attention's cost grows linearly
SHORTEST = 800  # samples that give every encoder two steps


class Network(Protocol):
    depth: int
    width: int

    def states(self, samples: np.ndarray) -> Iterator[torch.Tensor]:
        """(time, width) before the first layer and after each."""


class WaveformEncoder:
    """The wav2vec 2.0 family."""

    def __init__(self, source: str, depth: int) -> None:
        self.model = from_pretrained("AutoModel", source, num_hidden_layers=depth).to(device()).eval()
        self.prepare = from_pretrained("AutoFeatureExtractor", source)
        self.depth, self.width = depth, self.model.config.hidden_size

    def states(self, samples: np.ndarray) -> Iterator[torch.Tensor]:
        values = self.prepare(samples, sampling_rate=RATE, return_tensors="np").input_values
        return (state[0] for state in self.model(on_device(values), output_hidden_states=True).hidden_states)


class Encoder:
    def __init__(self, network: Network) -> None:
        self.network = network

    @torch.inference_mode()
    def embed(self, samples: np.ndarray) -> np.ndarray:
        """One unit at a time and unpadded, so that nothing else shapes its features."""
        samples = np.pad(samples, (0, max(0, SHORTEST - len(samples))))
        pieces = np.array_split(samples, -(-len(samples) // PIECE))
        moments = torch.stack([torch.stack([_moments(state) for state in self.network.states(p)]) for p in pieces])
        means, variances = moments.unbind(2)
        deviations = (variances.mean(0) + means.var(0, correction=0)).sqrt()
        return on_host(torch.stack([means.mean(0), deviations], 1).flatten())


def _moments(state: torch.Tensor) -> torch.Tensor:
    mean = state.mean(0)
    return torch.stack([mean, (state - mean).square_().mean(0)])  # several times faster than var_mean


@cache
def load_encoder(source: str, spec: EncoderSpec) -> Encoder:
    folder = verified_folder(source, spec)
    if spec.is_whisper:
        return Encoder(WhisperEncoder(folder, spec.config, spec.depth))
    return Encoder(WaveformEncoder(str(folder), spec.depth))
