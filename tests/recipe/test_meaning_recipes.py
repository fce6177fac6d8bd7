import json
import sys

import pandas as pd
import pytest

import ememe
from ememe.features.meaning import ENCODER, REVISION
from tests.helpers import need_hub, recipe, results, run

SAID = {
    "praise": ["Thank you, that is wonderful.", "I love it!", "What a great job."],
    "blame": ["This is awful.", "I hate it!", "What a terrible job."],
}


@pytest.fixture
def table(own_corpus):
    """Only the words tell the classes apart, since each has every sound."""
    need_hub()
    rows = pd.read_csv(own_corpus, dtype=str)
    rows["label"] = [list(SAID)[number % 2] for number in rows.index]
    rows["text"] = [SAID[label][number // 2 % 3] for number, label in enumerate(rows["label"])]
    rows.loc[0, "text"] = ""
    rows.to_csv(own_corpus, index=False)
    return own_corpus


def test_an_exported_model_understands_new_words_without_torch(table, tmp_path):
    options = ("--feats", "meaning+emovoice", "--models", "linear late-fusion", "--set", "split.folds=2")
    recipe("custom", tmp_path, "--corpus", table, *options, "--export", "utterance_meaning+emovoice_linear")
    scores = results(tmp_path).set_index("model")["uar"]
    assert scores["linear"] > 90 and scores["late-fusion"] > 90
    final, wav = tmp_path / "exp/final", table.parent / "s0/anger1.wav"
    card = (final / "README.md").read_text()
    assert f"{ENCODER}: Apache-2.0" in card and REVISION in card
    model = ememe.load(final)
    assert model.language == ""  # so a transcriber is not told that it is English
    assert model.predict(wav, text="Это ужасно, ненавижу!")[0]["label"] == "blame"

    (tmp_path / "words.ctm").write_text("anger1 1 0.3 0.3 Danke\nanger1 1 0.6 0.4 wunderbar\n")
    code = "import sys; sys.modules.update(torch=None, transformers=None); import ememe.__main__"
    line = ("predict", "--model", final, "--words", tmp_path / "words.ctm", wav)
    assert json.loads(run(sys.executable, "-c", code, *line).stdout)["label"] == "praise"

    # A fold's model says of new audio what it said of the stored features, here of the unit without words.
    linear = results(tmp_path).set_index("model").loc["linear"]
    decoded = pd.read_csv(tmp_path / "exp" / linear["predictions"])
    (row,) = decoded[decoded["file"].str.contains("s0.anger0")].to_dict("records")
    fold = ememe.load(tmp_path / "exp" / linear["experiment"] / "model" / f"fold{row['fold']}")
    (result,) = fold.predict(table.parent / "s0/anger0.wav", text="")
    assert result["scores"]["blame"] == pytest.approx(row["p(blame)"], abs=1e-3)


def test_it_adds_to_a_start(table, tmp_path):
    options = ("--start-from", "ready", "--feats", "meaning", "--set", "split.folds=2", "--stop-stage", 6)
    recipe("custom", tmp_path, "--corpus", table, *options)
    assert results(tmp_path).set_index("model")["uar"]["linear"] > 90


def test_a_table_without_text_is_refused(own_corpus, tmp_path):
    pd.read_csv(own_corpus, dtype=str).drop(columns="text").to_csv(own_corpus, index=False)
    said = recipe("custom", tmp_path, "--corpus", own_corpus, "--feats", "mfcc+meaning", ok=False)
    assert "meaning needs the words of each unit" in said and "a column named text" in said
