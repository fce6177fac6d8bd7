"""Loading a Whisper of Hugging Face into faster-whisper. It is converted once, without torch, and kept in the cache."""

import hashlib
import json
import tempfile
import zipfile
from collections.abc import Callable
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from ememe.errors import EmemeError, require_extra
from ememe.files import replacing, user_cache
from ememe.pretrained import Need, is_pickled, load_pickled, model_folder, read_config, reporting_failure, weight_files
from ememe.runtime import thread_count

CONVERSION_VERSION = 1
_NEEDS: list[Need] = [
    ("generation_config.json",),
    ("tokenizer.json", "vocab.json"),
    ("tokenizer.json", "merges.txt"),
    ("tokenizer.json", "added_tokens.json"),
]
# Whisper's code for each language, and its other names. faster-whisper knows only the codes.
_LANGUAGES = """
    af/afrikaans am/amharic ar/arabic as/assamese az/azerbaijani ba/bashkir be/belarusian bg/bulgarian bn/bengali
    bo/tibetan br/breton bs/bosnian ca/catalan/valencian cs/czech cy/welsh da/danish de/german el/greek en/english
    es/spanish/castilian et/estonian eu/basque fa/persian fi/finnish fo/faroese fr/french gl/galician gu/gujarati
    ha/hausa haw/hawaiian he/hebrew hi/hindi hr/croatian ht/haitian_creole/haitian hu/hungarian hy/armenian
    id/indonesian is/icelandic it/italian ja/japanese jw/javanese/jv ka/georgian kk/kazakh km/khmer kn/kannada
    ko/korean la/latin lb/luxembourgish/letzeburgesch ln/lingala lo/lao lt/lithuanian lv/latvian mg/malagasy
    mi/maori mk/macedonian ml/malayalam mn/mongolian mr/marathi ms/malay mt/maltese my/myanmar/burmese ne/nepali
    nl/dutch/flemish nn/nynorsk no/norwegian/nb oc/occitan pa/punjabi/panjabi pl/polish ps/pashto/pushto
    pt/portuguese ro/romanian/moldavian/moldovan ru/russian sa/sanskrit sd/sindhi si/sinhala/sinhalese sk/slovak
    sl/slovenian sn/shona so/somali sq/albanian sr/serbian su/sundanese sv/swedish sw/swahili ta/tamil te/telugu
    tg/tajik th/thai tk/turkmen tl/tagalog/filipino tr/turkish tt/tatar uk/ukrainian ur/urdu uz/uzbek vi/vietnamese
    yi/yiddish yo/yoruba yue/cantonese zh/chinese/mandarin
"""
LANGUAGE_CODES = {name.replace("_", " "): row.split("/")[0] for row in _LANGUAGES.split() for name in row.split("/")}


def fetch_transcriber(source: str) -> Path:
    """Return the folder of a whole transcriber, fetching what is missing."""
    require_extra("faster_whisper", "transcribing speech", "words")
    return model_folder(source, _NEEDS)


def load_whisper(source: str) -> Any:
    """Return a hub id or a folder as a `faster_whisper.WhisperModel`, in int8 on the CPU."""
    folder = fetch_transcriber(source)
    if (kind := read_config(folder / "config.json").get("model_type")) != "whisper":
        raise EmemeError(f"{source}: is a model of the type {kind!r}; words.transcriber must name a Whisper")
    from faster_whisper import WhisperModel

    with reporting_failure(folder):
        files = _converted(folder)
        return WhisperModel(str(folder), "cpu", compute_type="int8", cpu_threads=thread_count(), files=files)


def _converted(folder: Path) -> dict[str, bytes]:
    """Return the converted model's files. The cache keeps them as one archive, whose checksums show any damage."""
    files = [*sorted(folder.glob("*.json")), *(folder / name for name in weight_files(folder))]
    state = [(str(path.resolve()), path.stat().st_size, path.stat().st_mtime_ns) for path in files]
    key = hashlib.sha256(json.dumps([CONVERSION_VERSION, state]).encode()).hexdigest()[:16]
    cached = user_cache() / "transcribers" / f"{key}.zip"
    with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(cached) as archive:
        return {name: archive.read(name) for name in archive.namelist()}

    converted = _convert(folder)
    # With nowhere to write, each process converts for itself.
    with suppress(OSError), replacing(cached) as draft, zipfile.ZipFile(draft, "w") as archive:
        for name, content in converted.items():
            archive.writestr(name, content)
    return converted


def _convert(folder: Path) -> dict[str, bytes]:
    """Do the work of CTranslate2's own converter, which needs torch and transformers."""
    from ctranslate2.specs import WhisperSpec

    config, generation = read_config(folder / "config.json"), read_config(folder / "generation_config.json")
    layers, heads = config["decoder_layers"], config["decoder_attention_heads"]
    spec = WhisperSpec(config["encoder_layers"], config["encoder_attention_heads"], layers, heads)
    _fill(spec, _read_weights(folder))

    tokenizer = _read_tokenizer(folder)
    tokens = [tokenizer.id_to_token(number) for number in range(tokenizer.token_to_id("<|notimestamps|>") + 1)]
    timestamps = [f"<|{step * 0.02:.2f}|>" for step in range(config["vocab_size"] - len(tokens))]
    spec.register_vocabulary(tokens + timestamps)
    spec.config.lang_ids = list(range(tokens.index("<|startoftranscript|>") + 1, tokens.index("<|translate|>")))
    spec.config.suppress_ids_begin = [tokens.index("Ġ"), tokens.index("<|endoftext|>")]  # the first is a space
    spec.config.suppress_ids = []
    upper_heads = list(product(range(layers // 2, layers), range(heads)))  # OpenAI's choice where none are known
    spec.config.alignment_heads = generation.get("alignment_heads") or upper_heads
    spec.validate()
    spec.optimize("int8")
    with tempfile.TemporaryDirectory() as temporary:
        spec.save(temporary)
        files = {path.name: path.read_bytes() for path in Path(temporary).iterdir()}
    files["tokenizer.json"] = tokenizer.to_str().encode()
    files["preprocessor_config.json"] = json.dumps({"feature_size": config["num_mel_bins"]}).encode()
    return files


def _read_tokenizer(folder: Path) -> Any:
    from tokenizers import ByteLevelBPETokenizer, Tokenizer

    if (folder / "tokenizer.json").is_file():
        return Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer = ByteLevelBPETokenizer(str(folder / "vocab.json"), str(folder / "merges.txt"))  # as many tuned ones come
    added = read_config(folder / "added_tokens.json")
    tokenizer.add_special_tokens(sorted(added, key=added.__getitem__))
    return tokenizer


def _read_weights(folder: Path) -> Callable[[str], np.ndarray]:
    """Return a function that hands out each weight once, in float32, by its name in transformers' WhisperModel."""
    import ml_dtypes  # noqa: F401 (it gives numpy the bfloat16 that safetensors asks for)
    from safetensors.numpy import load_file

    weights: dict[str, np.ndarray] = {}
    for name in weight_files(folder):
        if is_pickled(name):
            weights |= {key: tensor.float().numpy() for key, tensor in load_pickled(folder / name).items()}
        else:
            weights |= load_file(folder / name)
    weights = {key.removeprefix("model."): values for key, values in weights.items()}

    def take(name: str) -> np.ndarray:
        if name not in weights or not np.isfinite(weights[name]).all():
            raise ValueError(f"the weight {name} is missing or not finite")
        return weights.pop(name).astype(np.float32)

    return take


def _fill(spec: Any, take: Callable[[str], np.ndarray]) -> None:
    """Give CTranslate2's layers their weights."""

    def linear(layer: Any, *names: str) -> None:
        """Stack the projections that CTranslate2 computes at once. Whisper's keys have no bias."""
        weights = [take(f"{name}.weight") for name in names]
        zeros = np.zeros(len(weights[0]), np.float32)
        layer.weight = np.concatenate(weights)
        layer.bias = np.concatenate([zeros if name.endswith("k_proj") else take(f"{name}.bias") for name in names])

    def norm(layer: Any, name: str) -> None:
        layer.gamma, layer.beta = take(f"{name}.weight"), take(f"{name}.bias")

    def attention(layer: Any, name: str, *stacks: list[str]) -> None:
        norm(layer.layer_norm, f"{name}_layer_norm")
        for projection, parts in zip(layer.linear, stacks, strict=True):
            linear(projection, *(f"{name}.{part}_proj" for part in parts))

    for side, stack in {"encoder": spec.encoder, "decoder": spec.decoder}.items():
        stack.position_encodings.encodings = take(f"{side}.embed_positions.weight")
        norm(stack.layer_norm, f"{side}.layer_norm")
        for number, layer in enumerate(stack.layer):
            name = f"{side}.layers.{number}"
            attention(layer.self_attention, f"{name}.self_attn", ["q", "k", "v"], ["out"])
            if side == "decoder":
                attention(layer.attention, f"{name}.encoder_attn", ["q"], ["k", "v"], ["out"])
            norm(layer.ffn.layer_norm, f"{name}.final_layer_norm")
            linear(layer.ffn.linear_0, f"{name}.fc1")
            linear(layer.ffn.linear_1, f"{name}.fc2")
    linear(spec.encoder.conv1, "encoder.conv1")
    linear(spec.encoder.conv2, "encoder.conv2")
    spec.decoder.embeddings.weight = spec.decoder.projection.weight = take("decoder.embed_tokens.weight")
