"""Tuning Whisper's encoder on labelled speech, with torch."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from safetensors.numpy import save
from torch import nn
from torch.nn.functional import gelu

from ememe.audio import HOP, RATE
from ememe.audio.augmentation import augment
from ememe.features.encoders.spec import describe, verified_folder
from ememe.features.encoders.torch_networks import WhisperNetwork
from ememe.features.encoders.whisper_graph import FFT_SIZE
from ememe.features.encoders.whisper_weights import WhisperWeights
from ememe.files import write_json
from ememe.models.training import Network, Schedule, Trainer, in_bfloat16
from ememe.pretrained import device, on_device

# Training batches: short crops, augmented, and spliced so that emotion and speaker may change inside one.

STEP = 2 * HOP  # samples for each of the encoder's steps
CROP_STEPS = (80, 96, 112, 128, 160)  # few lengths, since the CPU's kernels are built for each shape
SHORTEST_PART = RATE // 2
SPLICE_CHANCE = 0.2  # that a clip is cut short though it would fill the crop
SAME_SPEAKER_CHANCE = 0.5
AUGMENT_CHANCE = 0.85
LEVEL_DEVIATION = 2.0  # decibels


@dataclass
class Examples:
    """The clips to tune on."""

    audio: Sequence[np.ndarray]
    targets: np.ndarray  # the shares of the classes, a row for each
    weights: np.ndarray  # how often each is drawn
    speakers: np.ndarray
    corpora: np.ndarray

    def draw(self, random: np.random.Generator, like: int | None = None) -> int:
        """Draw an example, or one to splice to the example `like`: by its speaker, or by anyone of its corpus."""
        if like is None:
            rows, cumulated = self._everyone
        elif random.random() < SAME_SPEAKER_CHANCE:
            rows, cumulated = self._by_speaker[self.speakers[like]]
        else:
            rows, cumulated = self._by_corpus[self.corpora[like]]
        return int(rows[np.searchsorted(cumulated, random.uniform(0, cumulated[-1]))])

    @cached_property
    def rivals(self) -> np.ndarray:
        """For each example, the classes that it must be told from: those of its own corpus.

        With any others, its language and its microphone would be evidence of its class.
        """
        classes = {corpus: self.targets[rows].any(axis=0) for corpus, (rows, _) in self._by_corpus.items()}
        return np.array([classes[corpus] for corpus in self.corpora])

    @cached_property
    def _everyone(self) -> tuple[np.ndarray, np.ndarray]:
        return np.arange(len(self.weights)), np.cumsum(self.weights)

    @cached_property
    def _by_speaker(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        return self._grouped(self.speakers)

    @cached_property
    def _by_corpus(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        return self._grouped(self.corpora)

    def _grouped(self, groups: np.ndarray) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        rows = {group: np.flatnonzero(groups == group) for group in np.unique(groups)}
        return {group: (own, np.cumsum(self.weights[own])) for group, own in rows.items()}


class Batch(NamedTuple):
    samples: np.ndarray  # (crops, samples)
    parts: np.ndarray  # (crops, 2, steps): whether a step belongs to the crop's first part, and to its second
    examples: np.ndarray  # (crops, 2): the one that each part is from


def draw_batch(examples: Examples, size: int, effects: Collection[str], random: np.random.Generator) -> Batch:
    steps = int(random.choice(CROP_STEPS))
    crops = [_draw_crop(examples, steps, effects, random) for _ in range(size)]
    return Batch(*(np.stack(field) for field in zip(*crops)))


def _draw_crop(examples: Examples, steps: int, effects: Collection[str], random: np.random.Generator) -> Batch:
    """Join parts of two clips. Both get the same room and noise, as in a real recording."""
    length = steps * STEP
    spare_length = length * 9 // 8  # it may be played faster
    first = examples.draw(random)
    second = examples.draw(random, like=first)
    first_length = spare_length
    if random.random() < SPLICE_CHANCE:
        first_length = int(random.integers(length // 3, 2 * length // 3))
    head = _excerpt(examples.audio[first], first_length, random)
    tail = _excerpt(examples.audio[second], spare_length - len(head), random)
    samples = np.concatenate([head, np.resize(tail, spare_length - len(head))], dtype=np.float32)
    if random.random() < AUGMENT_CHANCE:
        samples = augment(samples, effects, random)
    samples = samples * 10 ** (random.normal(0, LEVEL_DEVIATION) / 20)

    join = len(head) * len(samples) // spare_length
    is_first = np.arange(steps) <= join // STEP
    is_second = ~is_first if length - join >= SHORTEST_PART else np.zeros(steps, bool)
    return Batch(np.resize(samples, length), np.stack([is_first, is_second]), np.array([first, second]))


def _excerpt(samples: np.ndarray, length: int, random: np.random.Generator) -> np.ndarray:
    start = random.integers(max(len(samples) - length, 0) + 1)
    return samples[start : start + length]


# The network.

POSITIONS = 200  # 4 s. The network is tuned on short crops, so it must not be given longer pieces later.
HEAD_DROPOUT = 0.2


class _TunableWhisper(Network):
    """Whisper's encoder with a linear head on the mean and standard deviation of every layer."""

    encoder: Any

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


def write_whisper(folder: Path, config: dict[str, Any], weights: dict[str, np.ndarray]) -> None:
    """Write an encoder's weights as a model's folder, which `hf:FOLDER` reads."""
    write_json(folder / "config.json", config)
    (folder / "model.safetensors").write_bytes(save({f"encoder.{name}": values for name, values in weights.items()}))


# The loss.

THINNED = 0.85  # the share of the steps that see only half of each crop's frames, which nearly halves their work
RULED_OUT = -1e4  # as a score; infinity times a target of 0 would be no number


class Tuner(Trainer[Examples]):
    """Tunes the first `depth` layers of a Whisper."""

    network: _TunableWhisper

    def __init__(
        self, source: str, depth: int | None, classes: int, schedule: Schedule, checkpoint: Path | None = None
    ) -> None:
        spec = describe(source, depth, "float32")
        weights = WhisperWeights(verified_folder(source, spec), spec)
        super().__init__(_TunableWhisper(weights, spec.config, spec.depth, classes), schedule, checkpoint)

    def write_encoder(self, folder: Path) -> None:
        """Write the averaged weights as a model's folder."""
        write_whisper(folder, self.network.config, self.averaged_weights())

    def loss(self, examples: Examples, progress: float, random: np.random.Generator) -> torch.Tensor:
        """Return the cross-entropy of a batch's parts, each weighed by its length."""
        batch = draw_batch(examples, self.schedule.batch, self.schedule.effects, random)
        steps = batch.parts.shape[2]
        kept = np.arange(steps)
        if progress < THINNED:
            kept = kept[::2] + random.integers(2, size=steps // 2)
        spare_positions = max(self.network.config["max_source_positions"] - steps, 0)
        first_position = int(random.integers(spare_positions + 1)) if random.random() < 0.5 else 0

        log_mel = self.network.log_mel(on_device(batch.samples))
        with in_bfloat16():
            states = self.network.states(log_mel, torch.from_numpy(kept).to(device()), first_position)
        parts = on_device(batch.parts[:, :, kept])
        lengths = parts.sum(2)
        targets = on_device(examples.targets[batch.examples])[lengths > 0]
        rivals = on_device(examples.rivals[batch.examples])[lengths > 0]
        scores = self.network.scores(states, parts).masked_fill(rivals == 0, RULED_OUT)
        losses = torch.nn.functional.cross_entropy(scores, targets, reduction="none")
        return losses @ lengths[lengths > 0] / lengths.sum()
