"""A pretrained encoder as features: the mean and standard deviation over time of every layer."""

import re
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from urllib.parse import quote, unquote

import numpy as np

from ememe.audio.samples import pad_short, split_evenly
from ememe.features.clips import Clips
from ememe.features.encoders.networks import Network, export_network, load_network, prepare_network
from ememe.features.encoders.spec import VERSION, EncoderSpec, describe
from ememe.features.sets import FORMAT_1_SPEC, AcousticSet, Spec
from ememe.pretrained import expects_gpu
from ememe.settings import Setting, Settings

PREFIX = "hf:"
_LICENCES = {  # as each model's card gives it; one publisher's models differ
    "facebook/wav2vec2-base-960h": "Apache-2.0",
    "openai/whisper-tiny": "Apache-2.0",
    "openai/whisper-base": "Apache-2.0",
    "openai/whisper-small": "Apache-2.0",
    "openai/whisper-medium": "Apache-2.0",
    "openai/whisper-large-v3-turbo": "MIT",
}


@dataclass(frozen=True)
class Encoder(AcousticSet):
    """The feature set of one Whisper, or of one model of the wav2vec 2.0 family."""

    source: str  # a model's name on huggingface.co, or a folder
    depth: int | None = None  # how many layers run, if not all
    precision: str = "auto"  # of Whisper: int8, float32, or auto for float32 only where there is a GPU
    recorded: EncoderSpec | None = None  # what a job or a model insists on, whatever `source` holds now
    model_folder: Path | None = None  # where a model may have its own copy

    version = VERSION
    settings = {"encoder.precision": Setting("auto", choices=("auto", "int8", "float32"))}
    cost = 0.02
    pretrained = True

    @classmethod
    def parse(cls, name: str) -> Encoder:
        """Read a name such as `hf:model`, or `hf:model@3` for its first three layers."""
        source = name.removeprefix(PREFIX)
        if cut := re.fullmatch(r"(.+)@(\d+)", source):
            return cls(unquote(cut[1]), int(cut[2]))
        return cls(unquote(source))

    @property
    def name(self) -> str:
        """The name that `parse` reads. A + would mean fusion and a space another set, so such signs are escaped."""
        source = re.sub(r"[%+@\s]", lambda match: quote(match[0]), self.source)
        return PREFIX + source if self.depth is None else f"{PREFIX}{source}@{self.depth}"

    def anchored(self) -> Encoder:
        """Return it with its folder, if it has one, made absolute."""
        folder = Path(self.source).expanduser()
        return replace(self, source=str(folder.resolve())) if folder.is_dir() else self

    def configured(self, settings: Settings) -> Encoder:
        return replace(self, precision=settings["encoder.precision"])

    @property
    def variant(self) -> str:
        return "" if self.precision == "auto" else self.precision

    def spec(self) -> Spec:
        return asdict(self._encoder_spec())

    def restored(self, spec: Spec, model_folder: Path | None) -> Encoder:
        """Return the set that insists on `spec`. Files that it names are found and checked when first needed."""
        if spec == FORMAT_1_SPEC:  # it recorded no files, and its encoders ran in float32 at the recording's own level
            found = describe(self.source, self.depth, "float32")
            return Encoder(self.source, self.depth, "float32", recorded=replace(found, level=None))
        self._check_version(spec)
        if model_folder is not None:
            model_folder = model_folder.absolute()  # the working directory may change before the first use
        return Encoder(self.source, self.depth, self.precision, recorded=EncoderSpec(**spec), model_folder=model_folder)

    def export(self, model_folder: Path) -> None:
        export_network(self.source, self._encoder_spec(), self.model_folder, model_folder)

    def licences(self) -> dict[str, str]:
        name = Path(self.source).name if Path(self.source).is_absolute() else self.source  # a card shows no path
        return {name: _LICENCES.get(self.source, "see the encoder's own card")}

    def prepare(self) -> None:
        prepare_network(self.source, self._encoder_spec(), self.model_folder)

    def columns(self) -> list[str]:
        spec = self._encoder_spec()
        names = []
        for layer in range(spec.depth + 1):
            for statistic in ("mean", "std"):
                names += [f"layer{layer}.{statistic}.{channel}" for channel in range(spec.width)]
        return names

    def vectors(self, clips: Clips) -> np.ndarray:
        spec = self._encoder_spec()
        network = load_network(self.source, spec, self.model_folder)
        if spec.level is not None:
            clips = clips.at_level(spec.level)
        if not clips.contexts:
            return np.stack([_pool(network, samples, spec.longest_piece) for samples in clips])
        contexts, numbers, places = clips.contexts
        vectors = np.empty((len(clips), 2 * (spec.depth + 1) * spec.width), np.float32)
        for number, samples in enumerate(contexts):
            rows = numbers == number
            vectors[rows] = _pool_windows(network, samples, places[rows], spec.longest_piece)
        return vectors

    def _encoder_spec(self) -> EncoderSpec:
        if self.recorded is not None:
            return self.recorded
        precision = self.precision
        if precision == "auto":
            precision = "float32" if expects_gpu() else "int8"
        return describe(self.source, self.depth, precision)


def _pool(network: Network, samples: np.ndarray, longest_piece: int) -> np.ndarray:
    """Compute one unit's features. It runs alone and unpadded, so that nothing else shapes them."""
    pieces = split_evenly(pad_short(samples), longest_piece)
    moments = np.stack([network.moments(piece) for piece in pieces])
    means = moments[:, :, 0]
    variances = moments[:, :, 1]
    deviations = np.sqrt(variances.mean(axis=0) + means.var(axis=0))  # within the pieces and between them
    return np.stack([means.mean(axis=0), deviations], axis=1).ravel()


def _pool_windows(network: Network, samples: np.ndarray, places: np.ndarray, longest_piece: int) -> np.ndarray:
    """Run the samples once, and pool their states for each window. `places` are rows of start and stop in them."""
    if np.array_equal(places, [[0, len(samples)]]):
        return _pool(network, samples, longest_piece)[None]
    states = np.hstack([network.frames(piece) for piece in split_evenly(pad_short(samples), longest_piece)])
    steps = np.arange(states.shape[1])
    firsts, stops = (places * len(steps) / len(samples)).round().T
    firsts = np.minimum(firsts, steps[-1])
    is_inside = (steps >= firsts[:, None]) & (steps < np.maximum(stops, firsts + 1)[:, None])
    shares = (is_inside / is_inside.sum(axis=1, keepdims=True)).astype(np.float32)
    centre = states.mean(axis=1, keepdims=True)  # without it, the difference of squares would lose its digits
    states -= centre
    means = shares @ states
    variances = shares @ np.square(states, out=states) - means**2
    moments = np.stack([means + centre, np.sqrt(np.maximum(variances, 0))], axis=1)
    return moments.transpose(2, 0, 1, 3).reshape(len(places), -1)
