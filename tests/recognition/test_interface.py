"""What Python programs rely on beside `predict`: errors as values, the hub, embeddings, types and logging."""

import inspect
import os
import shutil
import sys
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest

import ememe
from ememe.audio import AudioArray, write_wav
from ememe.features.clips import batches
from ememe.pretrained import READY
from tests.helpers import RATE, run, speech

SOUND = speech("anger")


def test_predict_each_yields_results_and_errors_as_they_come(tmp_path):
    paths = [tmp_path / name for name in ("a.wav", "bad.wav", "late.wav")]
    write_wav(paths[0], [SOUND])
    recognizer = ememe.load()
    each = recognizer.predict_each(iter(paths), "vad", min_score=0.1)
    assert next(each) == (str(paths[0]), recognizer.predict(paths[0], "vad", min_score=0.1), None)
    write_wav(paths[2], [SOUND])
    bad, late = each
    assert bad.results == [] and "no such audio file" in str(bad.error) and late.results and late.error is None
    for names in (pd.Series([str(paths[0])]), np.array([str(paths[0])]), {paths[0]}):
        assert recognizer.predict(names) == recognizer.predict(paths[0])
    with pytest.raises(ememe.EmemeError, match="unknown unit"):
        recognizer.predict_each(paths, "vda")


def test_the_ready_models_embeddings_are_its_encoders():
    table = ememe.extract([SOUND, SOUND[::-1]], "ready+mfcc", RATE)
    (encoder,) = ememe.load().featurizer.acoustic.values()
    own = batches([(AudioArray(SOUND, RATE), None)])
    assert np.array_equal(table.filter(like="ready:").iloc[0], encoder.vectors(next(own)[1])[0])
    assert ememe.extract(SOUND, "ready", RATE, window=1).shape[1] == 4096


def test_a_model_on_the_hub_opens_by_name_and_a_mistyped_folder_asks_nobody(tmp_path):
    """The hub's cache stands in for it. As there, the model's files are links."""
    repository, commit = tmp_path / "hub/models--team--calls", "0" * 40
    shutil.copytree(READY, repository / "snapshots" / commit, copy_function=os.symlink)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(commit)
    code = "import ememe, sys; print(len(ememe.load(sys.argv[1]).predict('a.wav')))"
    write_wav(tmp_path / "a.wav", [SOUND])
    options = {"cwd": tmp_path, "env": {"HF_HUB_CACHE": str(tmp_path / "hub"), "HF_HUB_OFFLINE": "1"}}
    for name in ("team/calls", f"hf:team/calls@{commit}"):
        assert run(sys.executable, "-c", code, name, **options).stdout == b"1\n"
    for name, cause in {
        "exp/final": "no model folder",
        "hub/x": "no model folder",
        "redy": "Did you mean 'ready'",
    }.items():
        assert (
            cause in run(sys.executable, "-m", "ememe", "predict", "--model", name, "a.wav", ok=False, **options).said
        )


WRONG = [None, "2", 2.5, -1, True, [], ["a"], {}, {1: "a"}, b"a", object(), np.ones(2), float("nan")]


@pytest.mark.parametrize("call", ["predict", "stream", "extract", "load"])
def test_any_value_of_any_option_works_or_is_an_ememe_error(call):
    function = getattr(ememe if call in ("extract", "load") else ememe.load(), call)
    parameters = inspect.signature(function).parameters
    usual = {name: value for name, value in {"audio": SOUND[:RATE], "rate": RATE}.items() if name in parameters}
    for name in parameters.keys() - {"transcribe", "text"}:
        for value in WRONG:
            with suppress(ememe.EmemeError):
                function(**usual | {name: value})
    for name, value in {
        "adapt": "no",
        "transcribe": "no",
        "min_score": "0.5",
        "text": 1,
        "window": "1",
        "folder": 1,
    }.items():
        if name in parameters:
            with pytest.raises(ememe.EmemeError, match=f"{name} should be"):
                function(**usual | {name: value})


def test_notes_go_through_logging():
    code = """import ememe, logging, sys
logging.basicConfig(stream=sys.stdout, format="%(name)s %(levelname)s %(message)s")
ememe.load().stream(8000).close()"""
    done = run(sys.executable, "-c", code)
    assert done.stdout == b"ememe WARNING the stream has ended without any audio\n" and not done.stderr
