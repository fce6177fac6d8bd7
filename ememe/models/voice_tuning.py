"""Tuning Resemblyzer's encoder so that a voice stays the same in any emotion, and writing it for ONNX Runtime."""

import hashlib
import io
import zipfile
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import nn
from torch.nn.functional import normalize, softplus

from ememe.audio import RATE
from ememe.audio.augmentation import augment, change_speed
from ememe.errors import EmemeError
from ememe.features.encoders.whisper_graph import mel_filters
from ememe.models.training import Network, Schedule, Trainer, in_bfloat16
from ememe.pretrained import on_device
from ememe.segmenters.silero import in_onnx_order
from ememe.segmenters.voices import power_spectra

WHEEL = "Resemblyzer-0.1.4-py3-none-any.whl"
WHEEL_SHA256 = "8f12eb2f1a9982d32e8db7856de754709b59c93a77bcf0ff536584b619a9dd1f"
BANDS, WIDTH, LAYERS = 40, 256, 3
CROP_SECONDS = (0.6, 1.0, 1.0, 1.5, 1.5, 2.0)  # as long as the segments of prediction
CROPS_PER_SPEAKER = 4
SHARED_CHANCE = 0.65  # that a batch passes through one room or telephone
OWN_CHANCE = 0.2  # that a crop has its own besides, as when a speaker moves
OWN_EFFECTS = ("room", "spectrum", "noise")
SHARPNESS = 20.0  # times a cosine, in the loss

Voice = Sequence[np.ndarray]  # one speaker's clips


@dataclass
class Voices:
    """The speakers to tune on."""

    corpora: Sequence[Sequence[Voice]]
    weights: np.ndarray  # how often each corpus is drawn


def draw_crops(voices: Voices, size: int, effects: Collection[str], random: np.random.Generator) -> np.ndarray:
    """Return (speakers, crops, samples) as one recording might hold them, so that only the voices differ."""
    corpus = voices.corpora[random.choice(len(voices.corpora), p=voices.weights / voices.weights.sum())]
    length = round(random.choice(CROP_SECONDS) * RATE)
    spare_length = length * 8 // 7  # it may be played faster
    shared_effects = set(effects) - {"speed"} if random.random() < SHARED_CHANCE else ()
    recording_seed = random.integers(2**31)
    crops = []
    for speaker in random.permutation(len(corpus))[: size // CROPS_PER_SPEAKER].tolist():
        clips = corpus[speaker]
        speed_seed = random.integers(2**31)  # each speed of a voice is a new speaker
        for number in np.resize(random.permutation(len(clips)), CROPS_PER_SPEAKER).tolist():
            start = random.integers(max(len(clips[number]) - spare_length, 0) + 1)
            samples = np.resize(clips[number][start : start + spare_length], spare_length).astype(np.float32)
            samples = change_speed(samples, np.random.default_rng(speed_seed))[:length]
            if random.random() < OWN_CHANCE:
                samples = augment(samples, OWN_EFFECTS, random)
            crops.append(augment(samples, shared_effects, np.random.default_rng(recording_seed)))
    return np.reshape(crops, (-1, CROPS_PER_SPEAKER, length))


def read_start(folder: Path) -> dict[str, torch.Tensor]:
    """Return Resemblyzer's weights, from its makers' wheel in that folder."""
    wheel = folder / WHEEL
    content = wheel.read_bytes() if wheel.is_file() else b""
    if hashlib.sha256(content).hexdigest() != WHEEL_SHA256:
        raise EmemeError(
            f"{wheel}: is missing or changed; in its folder, run: pip download --no-deps resemblyzer==0.1.4"
        )
    checkpoint = zipfile.ZipFile(io.BytesIO(content)).read("resemblyzer/pretrained.pt")
    # torch's restricted unpickler refuses so old a format. The hash proves that these bytes hold only weights.
    return torch.load(io.BytesIO(checkpoint), map_location="cpu", weights_only=False)["model_state"]


class _Encoder(nn.Module):
    """Resemblyzer's, and a further linear layer, which can centre its vectors."""

    def __init__(self, start: Mapping[str, torch.Tensor]) -> None:
        super().__init__()
        self.lstm = nn.LSTM(BANDS, WIDTH, LAYERS, batch_first=True)
        self.linear = nn.Linear(WIDTH, WIDTH)
        self.load_state_dict({name: start[name] for name in self.state_dict()})
        self.output = nn.Linear(WIDTH, WIDTH)
        nn.init.eye_(self.output.weight)
        nn.init.zeros_(self.output.bias)

    def forward(self, spectra: torch.Tensor) -> torch.Tensor:
        mels = spectra @ on_device(mel_filters(BANDS))
        with in_bfloat16():
            states, _ = self.lstm(mels)
        return normalize(self.output(self.linear(states[:, -1].float()).relu()))


class _VoiceNetwork(Network):
    head: nn.ParameterDict

    def __init__(self, start: Mapping[str, torch.Tensor]) -> None:
        super().__init__()
        self.encoder = _Encoder(start)
        self.head = nn.ParameterDict({"threshold": torch.tensor(0.6)})


class VoiceTuner(Trainer[Voices]):
    """Tunes the voice network from `start`, the state dict of Resemblyzer's encoder."""

    network: _VoiceNetwork

    def __init__(self, start: Mapping[str, torch.Tensor], schedule: Schedule, checkpoint: Path | None = None) -> None:
        super().__init__(_VoiceNetwork(start), schedule, checkpoint)
        self._start = start

    def blended_weights(self, pretrained_share: float) -> dict[str, np.ndarray]:
        """Return the weights, with the LSTM's moved back towards the start, which knew ten times as many voices."""
        weights = self.averaged_weights()
        for name, tuned in weights.items():
            if name.startswith("lstm"):
                weights[name] = tuned + pretrained_share * (self._start[name].numpy() - tuned)
        return weights

    def loss(self, examples: Voices, progress: float, random: np.random.Generator) -> torch.Tensor:
        """Ask that a speaker's crops be nearer to each other than to others', and that one threshold parts them.

        Without the latter, all voices on a telephone would be near each other, and could not be counted.
        """
        crops = draw_crops(examples, self.schedule.batch, self.schedule.effects, random)
        vectors = self.network.encoder(on_device(np.array([power_spectra(crop) for own in crops for crop in own])))
        scores = SHARPNESS * (vectors @ vectors.T - self.network.head["threshold"])
        speakers = torch.arange(len(vectors), device=vectors.device) // CROPS_PER_SPEAKER
        is_other = speakers[:, None] != speakers
        is_same = (~is_other).fill_diagonal_(False)
        rivals = scores.masked_fill(~is_other, -torch.inf).logsumexp(1, keepdim=True)
        ranking = softplus(rivals - scores)[is_same].mean()
        return ranking + softplus(-scores / 2)[is_same].mean() + softplus(scores / 2)[is_other].mean()


# ONNX's LSTM takes (frames, count, inputs), and gives its last state as (1, count, WIDTH).
_GRAPH = """
<ir_version: 9, opset_import: ["": 20]>
voices (float[frames, count, 201] spectra, int32[count] lengths) => (float[count, 256] vectors)
<int64[1] first = {0}, int64[1] second = {1}>
{
    mels = MatMul(spectra, mel_filters)
    [first_layer] states0, last0 = LSTM<hidden_size = 256>(mels, input0, hidden0, bias0, lengths)
    inputs1 = Squeeze(states0, second)
    states1, last1 = LSTM<hidden_size = 256>(inputs1, input1, hidden1, bias1, lengths)
    inputs2 = Squeeze(states1, second)
    states2, last2 = LSTM<hidden_size = 256>(inputs2, input2, hidden2, bias2, lengths)
    state = Squeeze(last2, first)
    linear = Gemm<transB = 1>(state, linear_weight, linear_bias)
    rectified = Relu(linear)
    output = Gemm<transB = 1>(rectified, output_weight, output_bias)
    vectors = LpNormalization(output)
}
"""


def write_network(weights: Mapping[str, np.ndarray], path: Path) -> None:
    """Write the encoder for `segmenters/voices.py`, with its upper two LSTMs in int8."""
    from onnxruntime.quantization import quantize_dynamic

    tensors = {name.replace(".", "_"): values for name, values in weights.items() if not name.startswith("lstm")}
    tensors["mel_filters"] = mel_filters(BANDS).astype(np.float32)
    for layer in range(LAYERS):
        tensors[f"input{layer}"] = in_onnx_order(weights[f"lstm.weight_ih_l{layer}"])
        tensors[f"hidden{layer}"] = in_onnx_order(weights[f"lstm.weight_hh_l{layer}"])
        biases = [in_onnx_order(weights[f"lstm.bias_{part}_l{layer}"]) for part in ("ih", "hh")]
        tensors[f"bias{layer}"] = np.hstack(biases)
    model = onnx.parser.parse_model(_GRAPH)
    model.graph.initializer.extend(onnx.numpy_helper.from_array(values, name) for name, values in tensors.items())
    # Powers span too wide a range for 8 bits. Weights have 7, since processors without VNNI would saturate.
    quantize_dynamic(model, path, ["LSTM"], per_channel=True, reduce_range=True, nodes_to_exclude=["first_layer"])
