import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from ememe.corpora.corpus import Corpus, Info, table
from ememe.corpora.synthetic.voice import STYLES, Tape, Voice

ROOT = Path(__file__).parents[1]
RATE = 16_000
ENVIRONMENT = os.environ | {
    "EMEME_PYTHON": sys.executable,
    "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
}
EMEME = [sys.executable, "-m", "ememe"]


def need(what, is_there):
    """Users may lack a peer, a server or a corpus. CI may not."""
    if not is_there:
        (pytest.fail if os.environ.get("EMEME_TEST_ALL") else pytest.skip)(f"needs {what}")


def need_module(name):
    need(name, importlib.util.find_spec(name))
    return importlib.import_module(name)


def need_program(name):
    path = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")
    need(name, path)
    return path


def as_ordinary_user():
    """What to put before a command. Without its capabilities, root must heed permissions like any user."""
    return (need_program("setpriv"), "--bounding-set=-all", "--inh-caps=-all") if os.getuid() == 0 else ()


def need_hub():
    need("EMEME_TEST_ALL=1, since it downloads a pretrained model", os.environ.get("EMEME_TEST_ALL"))


def example(name):
    """A file that a release got wrong."""
    path = Path(os.environ.get("EMEME_CORPORA", "missing")).absolute().parent / "inputs" / name
    need("the example files beside EMEME_CORPORA", path.exists())
    return path


def run(*line, ok=True, env=None, **options):
    """Standard output and error together in `.said`. Whatever happens, users see no traceback."""
    done = subprocess.run(list(map(str, line)), env=ENVIRONMENT | (env or {}), capture_output=True, **options)
    done.said = (done.stdout + done.stderr).decode(errors="replace")
    assert "Traceback" not in done.said, done.said
    assert (done.returncode == 0) == ok, done.said
    return done


def build_wheel(source, folder):
    need_module("hatchling")
    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder, cwd=source)
    return next(folder.glob("*.whl"))


def recipe(name, work, *options, **more):
    return run(ROOT / "egs" / name / "run.sh", "--work-dir", work, *options, **more).said


def results(work):
    return pd.read_csv(work / "exp" / "results.csv", keep_default_na=False)


def predictions(work):
    """Every predictions file, byte for byte."""
    return {name: (work / "exp" / name).read_bytes() for name in results(work)["predictions"]}


def speech(*emotions, seed=0, pause=0.7, syllables=8, pitch=140, strength=None):
    """A phrase for each emotion, with pauses around them.

    Takes vary so much that classes overlap, as in a corpus. With a `strength`, each is just its emotion's style.
    """
    random = np.random.default_rng(seed)
    voice, tape = Voice(random, pitch), Tape(random)
    for emotion in emotions:
        tape.pause(pause, pause)
        word = "-".join(f"s{random.integers(99)}" for _ in range(syllables))
        tape.add(*voice.word(word, voice.mood(emotion) if strength is None else strength * np.array(STYLES[emotion])))
    tape.pause(pause, pause)
    return tape.with_room_noise()[0]


def spoken_corpus(turns):
    """From {turn: [(start, end, word, raters' letters, boundary), ...]}. Each turn is its own recording."""
    spans = [
        {"id": t, "turn": t, "recording": t, "speaker": t, "start": 0, "end": w[-1][1] + 0.1} for t, w in turns.items()
    ]
    words = [dict(zip(("turn", "start", "end", "word", "votes", "boundary"), (t, *w))) for t in turns for w in turns[t]]
    votes = [word | {"label": letter} for word in words for letter in word["votes"]]
    recordings = [{"id": span["id"], "path": "unread.wav", "duration": span["end"]} for span in spans]
    made = {"recordings": recordings, "utterances": spans, "votes": votes, "words": words}
    return Corpus(Info("example"), **{name: table(name, rows) for name, rows in made.items()})


def small_encoder(kind, folder):
    """A model with random weights, in a folder."""
    import torch
    import transformers

    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    whisper = {"decoder_layers": 1, "decoder_attention_heads": 2}
    sizes |= whisper if kind == "Whisper" else {"intermediate_size": 32, "conv_dim": [16] * 7}
    torch.manual_seed(0)
    getattr(transformers, f"{kind}Model")(getattr(transformers, f"{kind}Config")(**sizes)).save_pretrained(folder)
    transformers.Wav2Vec2FeatureExtractor().save_pretrained(folder)
    return f"hf:{folder}"
