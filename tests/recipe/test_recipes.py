"""Whole recipes, as users run them."""

import csv
import hashlib
import shutil
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import recall_score

import ememe
from ememe.audio import write_wav
from ememe.formats.ark import read_entry, write_record
from ememe.formats.kaldi import DataDir, read_table
from tests.formats.helpers import textgrid_text
from tests.helpers import EMEME, RATE, ROOT, predictions, recipe, results, run, small_encoder, speech

QUICK = ("--feats", "is09", "--models", "nb")


def check_outputs(work):
    """Every row can be recomputed from its predictions, and every unit folder is a valid data directory."""
    table = results(work)
    assert not (table == "").any(axis=None) and not table.duplicated(["experiment", "test_unit", "level"]).any()
    for row in table[table["level"] != "time"].itertuples():
        own = pd.read_csv(work / "exp" / row.predictions, dtype=str, keep_default_na=False)
        uar = 100 * recall_score(own["ref"], own["hyp"], labels=own["ref"].unique(), average="macro")
        assert (len(own), uar) == (row.n, pytest.approx(row.uar, abs=0.006)) and own["id"].is_unique
        assert own.groupby("speaker")["fold"].nunique().max() == 1
    for path in (work / "data").glob("*/*/utt2label"):
        DataDir.read(path.parent).validate()
    return table


def test_synthetic_emodb(tmp_path):
    recipe("emodb", tmp_path, "--corpus", "synthetic", "--feats", "batliner", "--models", "dmnb gmm hmm svm")
    table = check_outputs(tmp_path)
    assert table["uar"].between(35, 97).all() and len(table) == 4
    assert set(table["corpus"]) == {"synthetic-emodb"}
    for name in ("RESULTS", "report.html", "final/README.md"):
        text = (tmp_path / "exp" / name).read_text()
        assert "SYNTHETIC" in text and "Published" not in text


@pytest.mark.parametrize(("name", "units"), [("aibo", 3), ("smartkom", 8)])
def test_a_synthetic_recipe_runs_in_its_folder_and_again_from_stage_3(tmp_path, name, units):
    run(*EMEME, "init", tmp_path)
    folder = tmp_path / "egs" / name
    run("./run.sh", "--corpus", "synthetic", cwd=folder)
    first = predictions(folder)
    assert "--corpus synthetic" in run("./run.sh", "--stage", 3, cwd=folder).said
    assert predictions(folder) == first
    table = check_outputs(folder).query("model != 'majority'")
    assert table["unit"].nunique() == units and table["uar"].median() > 45
    assert ((table["needs"] == "labels") == (table["test_unit"] == "ememe")).all()
    if name == "aibo":
        assert len(table.query("level == 'unit'")) == 2 * (9 + 6)  # Tables 7 and 8 under two norms
        assert table.query("level == 'word'")["n"].nunique() == 1
        assert "Words per chunk" in (folder / "exp/RESULTS").read_text()


def test_the_custom_recipe_needs_no_download_for_synthetic_data(tmp_path):
    recipe("custom", tmp_path, "--corpus", "synthetic", "--set", "synthetic.size=0.3", "--stop-stage", 6)
    assert results(tmp_path)[["corpus", "feats"]].to_numpy().tolist() == [["synthetic-emodb", "batliner"]]


def test_timed_labels_in_long_recordings(tmp_path):
    """Every unit is scored over time, and frame models find episodes too."""
    for speaker in range(4):
        emotions = np.random.default_rng(speaker).permutation(["anger", "sadness", "neutral"] * 3)
        phrases = [speech(emotion, seed=9 * speaker + i, pause=0.05) for i, emotion in enumerate(emotions)]
        edges = np.cumsum([0, *map(len, phrases)]) / RATE
        write_wav(path := tmp_path / f"corpus/s{speaker}/talk.wav", phrases)
        intervals = list(zip(edges[:-1].tolist(), edges[1:].tolist(), emotions))
        path.with_suffix(".TextGrid").write_text(textgrid_text("emotion", intervals, intervals[-1][1]))
    options = ("--units", "episode fixed2 utterance", "--feats", "is09", "--models", "hmm linear")
    recipe("custom", tmp_path, "--corpus", tmp_path / "corpus", *options, "--set", "hmm.gaussians=2")
    table = check_outputs(tmp_path).query("level == 'time'").set_index(["unit", "model"])
    assert (table["wa"]["episode"] > 60).all() and table["wa"]["turn", "majority"] < 45
    assert set(table["needs"]["utterance"]) == {"labels"}
    assert ememe.load(tmp_path / "exp/final").unit in ("episode", "fixed2")


def test_aibos_other_protocols_stand_side_by_side(tmp_path):
    small = ("--corpus", "synthetic", "--set", "synthetic.size=0.3")
    recipe("aibo", tmp_path, *small, "--protocol", "is09-5 is09-2", "--stop-stage", 6)
    recipe("aibo", tmp_path, *small, "--protocol", "vogt", "--units", "turn fixed1", *QUICK, "--norm", "speaker")
    assert check_outputs(tmp_path).groupby("protocol").size().to_dict() == {"is09-5": 2, "is09-2": 2, "vogt": 2}


def test_settings_never_overwrite_each_other(small_corpus, tmp_path):
    recipe("custom", tmp_path, "--corpus", small_corpus, "--feats", "mfcc", "--models", "hmm", "--stop-stage", 6)
    (tmp_path / "my.toml").write_text("[hmm]\nstates = 2\n")
    recipe("custom", tmp_path, "--stage", 4, "--config", tmp_path / "my.toml", "--stop-stage", 6)
    recipe("custom", tmp_path, "--stage", 2, "--set", "split.folds=2", "--stop-stage", 6)
    names = {"folds/utterance_mfcc_hmm", "folds/utterance_mfcc_hmm+hmm.states=2"}
    assert set(results(tmp_path)["experiment"]) == {*names, "folds+split.folds=2/utterance_mfcc_hmm+hmm.states=2"}


def test_test_data_reaches_no_model(own_corpus, tmp_path):
    """Another test speaker, with other audio, words and labels, must leave the fold's models as they were."""
    header, *rows = own_corpus.read_text().splitlines()
    options = ("--feats", "batliner+bow", "--models", "dmnb cfs-nb late-fusion svm linear", "--stop-stage", 4)

    def models(work):
        lines = [f"{row},{'test' if row.startswith('s3') else 'train'}" for row in rows]
        own_corpus.write_text("\n".join([f"{header},split", *lines]))
        recipe("custom", work, "--corpus", own_corpus, *options)
        recipe(
            "custom",
            work,
            "--stage",
            2,
            "--units",
            "episode",
            "--feats",
            "is09",
            "--models",
            "gmm linear",
            *options[-2:],
        )
        return {path.relative_to(work): path.read_bytes() for path in work.glob("exp/*/*/model/fold1/model.json")}

    before = models(tmp_path / "before")
    rows = [row.replace(",anger,stop", ",sadness,new") if row.startswith("s3") else row for row in rows[:-1]]
    for seed, path in enumerate(own_corpus.parent.glob("s3/*.wav")):
        write_wav(path, [np.random.default_rng(seed).normal(0, 0.2, 2 * RATE)])
    assert len(before) == 7 and models(tmp_path / "after") == before


def test_an_encoder_also_learns_from_other_speeds_and_travels_with_its_model(small_corpus, tmp_path):
    small_encoder("Whisper", own := tmp_path / "my encoder")
    recipe("custom", tmp_path, "--corpus", small_corpus, "--feats", f"hf:{str(own).replace(' ', '%20')}+is09")
    row, feats = check_outputs(tmp_path).iloc[0], tmp_path / "data/folds/feats/utterance"
    assert row.n == 36 and row.uar > 70
    pitch = [
        np.mean([read_entry(e)[24] for e in read_table(p).values()]) for p in sorted(feats.glob("is09*/feats.scp"))
    ]
    assert pitch[1:] == pytest.approx([0.9 * pitch[0], 1.1 * pitch[0]], rel=0.03)
    shutil.rmtree(own)
    moved = ememe.load((tmp_path / "exp/final").rename(tmp_path / "moved"))
    assert moved.predict(small_corpus.parent / "s0/anger0.wav")[0]["label"] == "anger"


def test_cross_corpus_through_a_class_map(small_corpus, tmp_path):
    options = ("--corpus", "synthetic", "--set", "synthetic.size=0.3", *QUICK, "--protocol", "loso")
    other = small_corpus.with_name("renamed.csv")
    other.write_text(small_corpus.read_text().replace(",anger,", ",cross,"))
    assert "has the labels cross" in recipe("emodb", tmp_path, *options, "--test-corpus", other, ok=False)
    (tmp_path / "map.csv").write_text("label,class\nCross,anger\nboredom,\ndisgust,\nfear,\njoy,\n")
    recipe("emodb", tmp_path, *options, "--test-corpus", other, "--class-map", tmp_path / "map.csv")
    row = check_outputs(tmp_path).iloc[0]
    assert (row.corpus, row.test_corpus, row.n) == ("synthetic-emodb", "renamed", 36) and row.uar > 50
    assert ememe.load(tmp_path / "exp/final").classes == ["anger", "neutral", "sadness"]


def test_a_rare_class_counts_as_an_error_and_no_unit_is_dropped(own_corpus, tmp_path):
    write_wav(own_corpus.with_name("blip.wav"), [np.full(7, 0.1)])
    own_corpus.write_text(own_corpus.read_text() + "blip.wav,00,rare,\n")
    recipe(
        "custom",
        tmp_path,
        "--corpus",
        own_corpus,
        "--feats",
        "is09",
        "--models",
        "dmnb hmm linear svm",
        "--stop-stage",
        6,
    )
    table = check_outputs(tmp_path)
    assert (table["n"] == 37).all() and table["uar"].between(45, 75).all()


def test_odd_paths_ids_and_labels_under_the_c_locale(own_corpus, tmp_path):
    odd = tmp_path / "JOB 1, [ä] %a $x 'q'"
    run(*EMEME, "init", odd)
    table = own_corpus.parent.rename(odd / "JOB, (ö) corpus") / own_corpus.name
    text = table.read_text().replace(",00,", ",1_2,").replace(",01,", ",1_4,").replace(",02,", ",13_1,")
    text = (
        text.replace(",03,", ",$(touch x) ü,").replace(",anger,", ",=1+1,").replace(",sadness,", ",<b>sehr müde</b>,")
    )
    table.write_text(text, "utf-8")
    environment = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    run(odd / "egs/custom/run.sh", "--corpus", table, *QUICK, env=environment, cwd=tmp_path)
    work = odd / "egs/custom"
    assert check_outputs(work)["uar"][0] > 60
    assert "<b>sehr" not in (work / "exp/report.html").read_text("utf-8")
    for path in work.rglob("*.csv"):
        assert not any(cell.startswith("=") for row in csv.reader(path.read_text("utf-8").splitlines()) for cell in row)
    assert ememe.load(work / "exp/final").classes == ["<b>sehr müde</b>", "=1+1", "neutral"]


@pytest.fixture
def kaldi_dir(small_work, tmp_path):
    """Another tool's directory: labels in another order, ends of -1, a channel column, and piped audio."""
    source, folder = DataDir.read(small_work / "data/folds/vad"), tmp_path / "kaldi"
    wavs = {key: f"echo >> {tmp_path}/calls; cat {path} |" for key, path in source.tables["wav.scp"].items()}
    segments = {key: f"{own.recording} {own.start} -1 0" for key, own in source.segments().items()}
    DataDir({"wav.scp": wavs, "segments": segments, "utt2spk": source.tables["utt2spk"]}).write(folder)
    (folder / "utt2label").write_text("".join(f"{k} {v}\n" for k, v in reversed(source.tables["utt2label"].items())))
    return folder


def test_a_kaldi_directory_with_pipes_and_its_own_features(kaldi_dir, tmp_path):
    with (tmp_path / "own.ark").open("wb") as ark, (kaldi_dir / "feats.scp").open("w") as scp:
        for key, label in read_table(kaldi_dir / "utt2label").items():
            frames = np.random.default_rng(ark.tell()).normal(ord(label[0]), 0.1, (9, 3))
            scp.write(f"{key} {ark.name}:{write_record(ark, key, frames)}[1:7]\n")
    options = ("--corpus", kaldi_dir, "--feats", "is09 given", "--models", "nb gmm", "--set", "gmm.gaussians=2")
    assert "--allow-pipes" in recipe("custom", tmp_path / "work", *options, ok=False)
    assert not (tmp_path / "calls").exists()
    recipe("custom", tmp_path / "work", *options, "--allow-pipes")
    assert (tmp_path / "calls").read_text().count("\n") == 36
    table = check_outputs(tmp_path / "work")
    assert table["uar"].min() > 60 and table.query("feats == 'given'")["uar"].tolist() == [100, 100]
    (kaldi_dir / "wav.scp").write_text((kaldi_dir / "wav.scp").read_text().replace("cat ", "cat /missing", 1))
    assert "failed with status 1" in recipe("custom", tmp_path / "work", *options, "--allow-pipes", ok=False)


def test_a_fold_that_the_class_map_leaves_empty_is_passed_over(kaldi_dir, tmp_path):
    speakers, labels = read_table(kaldi_dir / "utt2spk"), read_table(kaldi_dir / "utt2label")
    labels |= {key: "other" for key, speaker in speakers.items() if speaker == min(speakers.values())}
    (kaldi_dir / "utt2label").write_text("".join(f"{key} {label}\n" for key, label in labels.items()))
    with (tmp_path / "own.ark").open("wb") as ark, (kaldi_dir / "feats.scp").open("w") as scp:
        for key, label in labels.items():
            vector = np.random.default_rng(ark.tell()).normal(ord(label[0]), 0.1, 3)
            scp.write(f"{key} {ark.name}:{write_record(ark, key, vector)}\n")
    (tmp_path / "map.csv").write_text("label,class\nanger,anger\nneutral,neutral\nsadness,sadness\nother,\n")
    options = ("--feats", "given", "--models", "nb", "--protocol", "loso", "--class-map", tmp_path / "map.csv")
    recipe("custom", tmp_path / "work", "--corpus", kaldi_dir, "--allow-pipes", *options, "--stop-stage", 6)
    assert results(tmp_path / "work")[["n", "uar"]].to_numpy().tolist() == [[27, 100]]


def test_numbered_scripts_work_by_themselves(kaldi_dir, model, tmp_path):
    def step(name, *arguments):
        return run(sys.executable, ROOT / "steps" / name, *arguments).said

    step("03_make_feats.py", "--feats", "mfcc", "--frames", "--allow-pipes", kaldi_dir)
    entries = read_table(kaldi_dir / "feats/mfcc.frames/feats.scp")
    assert [read_entry(entry).shape[1] for entry in entries.values()] == [13] * 36
    step("05_decode.py", "--model", model, "--allow-pipes", kaldi_dir, tmp_path / "decode")
    said = step("06_score.py", kaldi_dir, tmp_path / "decode")
    assert float(said.split()[1]) > 85 and "on 36 units" in said


def test_one_long_recording_is_spread_over_shards_and_gives_the_same_features(tmp_path):
    sound = np.resize(speech("anger", "sadness"), 300 * RATE)
    write_wav(tmp_path / "long.wav", [sound])
    (tmp_path / "wav.scp").write_text(f"long {tmp_path}/long.wav\n")
    (tmp_path / "segments").write_text("".join(f"u{t:03d} long {t} {t + 3}\n" for t in range(0, 297, 7)))
    (tmp_path / "utt2spk").write_text("".join(f"u{t:03d} s\n" for t in range(0, 297, 7)))
    run(sys.executable, ROOT / "steps/03_make_feats.py", "--feats", "is09", "--nj", 2, tmp_path)
    assert len(list(tmp_path.glob("feats/is09/*.ark"))) == 3 and len(list(tmp_path.glob("feats/log/*.?.log"))) == 2
    stored = [read_entry(entry) for entry in read_table(tmp_path / "feats/is09/feats.scp").values()]
    wanted = ememe.extract(tmp_path / "long.wav", "is09", window=3, hop=7)
    np.testing.assert_allclose(stored, wanted, rtol=1e-4, atol=1e-4)


def test_real_emodb_reaches_its_floors_with_any_number_of_jobs(emodb, tmp_path):
    def digest():
        return hashlib.sha256(str([(p, p.stat().st_mtime_ns) for p in sorted(emodb.rglob("*"))]).encode()).digest()

    before, options = digest(), ("--corpus", emodb, "--units", "utterance", "--feats", "batliner", "--stop-stage", 6)
    for jobs in (1, 3):
        recipe("emodb", tmp_path / str(jobs), *options, "--models", "dmnb gmm hmm svm", "--nj", jobs)
    table = check_outputs(tmp_path / "1").set_index("model")
    assert (table["uar"] >= pd.Series({"dmnb": 52, "gmm": 64, "hmm": 64, "svm": 72})).all() and (
        table["n"] == 493
    ).all()
    assert predictions(tmp_path / "1") == predictions(tmp_path / "3") and digest() == before
    assert "another --work-dir" in recipe("emodb", tmp_path / "1", "--corpus", "synthetic", ok=False)
    assert "up to date" in recipe("emodb", tmp_path / "1", "--stage", 3, "--stop-stage", 6)


def test_real_emodb_reproduces_vogts_tables(emodb, tmp_path):
    recipe("emodb", tmp_path, "--corpus", emodb)
    table = check_outputs(tmp_path).query("model == 'cfs-nb'")
    paper = {
        "fixed0.5": 44.4,
        "fixed1": 57.6,
        "fixed2": 64.9,
        "vad": 60.0,
        "word": 38.8,
        "word3": 51.6,
        "utterance": 73.4,
    }
    ours = table.query("feats == 'emovoice'").set_index("unit")["uar"]
    assert (ours[list(paper)] >= pd.Series(paper) - 5).all()
    assert table.query("feats != 'emovoice'").set_index("feats")["uar"].idxmax() == "emovoice.cepstrum"
    text = (tmp_path / "exp/RESULTS").read_text()
    assert all(part in text for part in ("73.4", "(53.9)", "Late fusion"))
    assert "cepstrum." in (tmp_path / "exp/vogt/vad_emovoice_cfs-nb/model/fold1/selected.txt").read_text()
    assert ememe.load(tmp_path / "exp/final").unit == "vad"
