"""Which model is exported, and that no run destroys what a user made."""

import errno
import fcntl
import json
import shutil

import pytest

import ememe
from ememe.recipe.step import lock
from tests.helpers import recipe, results

GOOD = ("--feats", "is09", "--models", "linear")
POOR = ("--feats", "emovoice.voicing", "--models", "nb")


def exported(work, name="final"):
    card = ememe.load(work / "exp" / name).card
    return card["experiment"], card["chosen"]


@pytest.fixture(scope="module")
def first_run(small_corpus, tmp_path_factory):
    work = tmp_path_factory.mktemp("first")
    recipe("custom", work, "--corpus", small_corpus, *GOOD)
    return work


@pytest.fixture
def work(first_run, tmp_path):
    return shutil.copytree(first_run, tmp_path / "work")


def test_a_worse_trial_leaves_the_model_and_any_result_can_be_named(work):
    arrays = (work / "exp/final/arrays.npz").read_bytes()
    recipe("custom", work, "--stage", 3, *POOR)
    name, reason = exported(work)
    assert name == "folds/utterance_is09_linear" and reason.startswith("best of 2")
    assert (work / "exp/final/arrays.npz").read_bytes() == arrays and not (work / "exp/final.replaced").exists()

    recipe(
        "custom", work, "--stage", 4, "--set", "nb.balanced=false", "--export", "folds/utterance_emovoice.voicing_nb"
    )
    assert exported(work) == ("folds/utterance_emovoice.voicing_nb", "named by the user")
    assert ememe.load(work / "exp/final").settings["nb.balanced"] is True
    assert (work / "exp/final.replaced/arrays.npz").read_bytes() == arrays

    assert "Did you mean" in recipe("custom", work, "--stage", 7, "--export", "utterance_is09_liner", ok=False)
    recipe("custom", work, "--stage", 7, "--export", "best")
    assert (work / "exp/final/arrays.npz").read_bytes() == arrays
    assert exported(work, "final.replaced.2")[0] == "folds/utterance_emovoice.voicing_nb"


def test_results_on_other_items_are_never_compared(work, small_corpus, tmp_path):
    (tmp_path / "easy.csv").write_text("label,class\nneutral,\n")
    said = recipe("custom", work, "--stage", 2, "--class-map", tmp_path / "easy.csv")
    assert "tested on other items" in said and ememe.load(work / "exp/final").classes == ["anger", "neutral", "sadness"]
    recipe(
        "custom", work, "--corpus", small_corpus, "--units", "fixed1", *GOOD
    )  # a run from stage 1 says what is wanted
    assert exported(work) == ("folds/fixed1_is09_linear", "the only one of its kind")
    assert exported(work, "final.replaced")[0] == "folds/utterance_is09_linear"


def test_export_chooses_on_dev_whatever_the_test_speakers_say(own_corpus, tmp_path):
    """The words give the class away for the test speaker and mislead for the dev speaker, who is easy to hear."""
    rows = []
    for line in own_corpus.read_text().splitlines()[1:]:
        file, speaker, label, _ = line.split(",")
        split = {"02": "dev", "03": "test"}.get(speaker, "train")
        other = {"anger": "sadness", "sadness": "neutral", "neutral": "anger"}[label]
        if split == "test":
            label = other
        rows.append(f"{file},{speaker},{label},{other if split == 'dev' else label},{split}")
    own_corpus.write_text("\n".join(["file,speaker,label,text,split", *rows]))
    recipe("custom", tmp_path, "--corpus", own_corpus, "--feats", "bow", "--models", "linear")
    recipe("custom", tmp_path, "--stage", 3, "--feats", "emovoice+bow")
    on_test = results(tmp_path).set_index("feats")["uar"]
    assert on_test["bow"] > on_test["emovoice+bow"] + 15 and results(tmp_path)["n"].tolist() == [9, 9]
    assert exported(tmp_path) == ("folds/utterance_emovoice+bow_linear", "best of 2 on the dev speakers")


def test_edits_to_results_and_to_the_card_are_kept(work):
    for name in ("RESULTS", "results.csv", "final/README.md", "folds/utterance_is09_linear/score_utterance/unit.csv"):
        with (work / "exp" / name).open("a") as file:
            file.write("my note\n")
    recipe("custom", work, "--stage", 3, *POOR, "--export", "utterance_emovoice.voicing_nb")
    for name in ("RESULTS.kept", "results.csv.kept", "final.replaced/README.md"):
        assert (work / "exp" / name).read_text().endswith("my note\n")
    assert not (work / "exp/report.html.kept").exists()
    (work / "exp/folds/utterance_is09_linear/score_utterance/scores.json").unlink()
    recipe("custom", work, "--stage", 6, *GOOD, "--stop-stage", 6)
    assert (work / "exp/folds/utterance_is09_linear/score_utterance.kept/unit.csv").read_text().endswith("my note\n")


def test_a_users_own_files_stay_where_they_are(small_corpus, tmp_path):
    logs = ["exp/log/train.1.log", "exp/log/train.7.log", "exp/log/decode.sh", "data/log/make_feats.1.log"]
    for name in ("data/options.json", "exp/RESULTS", *logs):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(json.dumps({"mine": name}))
    for name in ("data/options.json", "exp/RESULTS"):
        said = recipe("custom", tmp_path, "--corpus", small_corpus, *GOOD, "--stop-stage", 6, ok=False)
        assert f"{name}: was not made by this recipe" in said
        assert json.loads((tmp_path / name).read_text()) == {"mine": name}
        (tmp_path / name).unlink()
    recipe("custom", tmp_path, "--stage", 4, "--models", "nb", "--stop-stage", 6)
    assert [json.loads((tmp_path / name).read_text())["mine"] for name in logs] == logs
    assert not list(tmp_path.glob("exp/log/train3.*"))  # its own logs are reused


def test_a_file_system_without_locks_is_named(tmp_path, monkeypatch, capsys):
    def unsupported(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(fcntl, "flock", unsupported)
    lock(tmp_path / "data")
    assert "cannot be locked on this file system" in capsys.readouterr().err
