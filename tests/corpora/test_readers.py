"""The readers on files written from the corpora's descriptions, which share nothing with the generators."""

import csv
import functools
import hashlib
import http.server
import re
import threading
import zipfile

import numpy as np
import pytest

from ememe import EmemeError
from ememe.audio import write_wav
from ememe.corpora.aibo import read_aibo
from ememe.corpora.emodb import DOUBTED, download_emodb, read_emodb
from ememe.corpora.smartkom import read_smartkom
from ememe.evaluation.protocols import apply_protocol
from ememe.recipe.config import DEFAULTS
from tests.helpers import RATE, recipe

AIBO = {
    "labels/challenge/chunk_labels_5cl_corpus.txt": "Ohm_01_900_00 E 0.6\nOhm_01_900_01 N 1\nMont_01_900_00 A 1",
    "labels/IS2009EmotionChallenge/chunk_labels_2cl_corpus.txt": "Ohm_01_900_00 IDL 0.7\nMont_01_900_00 NEG 1",
    "labels/word_labels_11cl_corpus.txt": "Ohm_01_900_00_01 links E E E N E T\nOhm_01_900_01_01 N N N N X\n"
    "Mont_01_900_00_01 b\xf6se A A R T A",
    "labels/CEICES/word_labels_4cl_aibo_word_set.txt": "Mont_01_900_00_01 b\xf6se A",
    "transliteration/transliteration.txt": 'Ohm_01_900_00 links .\nOhm_01_900_01 zur"uck !\nMont_01_900_00 b\xf6se',
    "segmentation/segmentation.txt": 'Ohm_01_900_00_01 links 42 87\nOhm_01_900_01_01 zur"uck 10 50\n'
    "Mont_01_900_00_01 b\xf6se 0 99",
}
PARTITUR = """LHD: Partitur 1.3
SAM: 16000
LBD:
ORT: 0 guten
ORT:\t1\t<"ah>
ORT: 2 Tag
TRN: 16000 15999 0,1,2 002
MAU: 16000 1599 0 g
MAU: 17600 3199 0 u:
MAU: 20800 3199 -1 <p:>
MAU: 24000 7999 2 t
USH: 0 23999 Neutral
USH: 24000 3999 "Uberlegen/Nachdenken schwach
USH: 28000 1999 Ärger/Mißerfolg
"""


def rows(table, *columns):
    return [tuple(row) for row in table[list(columns)].to_numpy().tolist()]


@pytest.fixture
def aibo(tmp_path):
    for name, text in AIBO.items():
        (tmp_path / "copy" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "copy" / name).write_bytes(text.replace("\n", "\r\n").encode("latin-1"))
    for chunk in ("Ohm_01_900_00", "Ohm_01_900_01", "Mont_01_900_00"):
        write_wav(tmp_path / "copy/deep/wav" / f"{chunk}.wav", [np.zeros(RATE)])
    return tmp_path / "copy"


def test_aibo(aibo, tmp_path):
    corpus = read_aibo(aibo, tmp_path / "joined", DEFAULTS)
    assert rows(corpus.speakers, "id", "group") == [("Mont_01", "Mont"), ("Ohm_01", "Ohm")]
    assert rows(corpus.words, "word", "start", "end") == [
        ("böse", 0, 0.99),
        ("links", 0.42, 0.87),
        ("zurück", 1.1, 1.5),
    ]
    assert rows(corpus.utterances, "text", "subsets") == [("böse", "ceices"), ("links", ""), ("zurück", "")]
    assert len(corpus.audio("Ohm_01-900")) == 2 * RATE
    links = corpus.votes[corpus.votes["start"] == 0.42]
    assert rows(links, "label", "weight") == [("E", 3), ("N", 1), ("T", 1)]
    assert rows(corpus.votes[corpus.votes["layer"] == "is09-2"], "label", "weight") == [("IDL", 0.7), ("NEG", 1)]


def test_aibo_takes_pauses_boundaries_and_sex_from_tables(aibo, tmp_path):
    tables = {"pauses": "chunk,pause\nOhm_01_900_01,0.5", "boundaries": "word,boundary\nOhm_01_900_00_01,S3"}
    for name, text in (tables | {"speakers": "speaker;gender\nOhm_01;female\nMont_01;M"}).items():
        (tmp_path / name).write_text(text)
    corpus = read_aibo(
        aibo, tmp_path / "joined", DEFAULTS | {f"corpus.{n}": str(tmp_path / n) for n in (*tables, "speakers")}
    )
    assert rows(corpus.words, "start", "boundary")[1:] == [(0.42, "s3"), (1.6, "")]
    assert corpus.speakers["gender"].tolist() == ["m", "f"]


@pytest.mark.parametrize(
    ("old", "new"), [("42 87", "6720 13920"), ("42 87", "0.42 0.87"), ("900_00_01 links", "901_00_01 links")]
)
def test_aibo_names_a_line_that_does_not_fit(aibo, tmp_path, old, new):
    path = aibo / "segmentation/segmentation.txt"
    path.write_bytes(path.read_bytes().replace(old.encode(), new.encode()))
    corpus = read_aibo(aibo, tmp_path / "joined", DEFAULTS)
    with pytest.raises(EmemeError, match="segmentation.txt:1"):
        apply_protocol(corpus, DEFAULTS, tmp_path)


@pytest.mark.parametrize("name", AIBO)
def test_a_faulty_aibo_file_stops_only_the_protocols_that_need_it(aibo, tmp_path, name, capsys):
    (aibo / name).write_text("Ohm_99_001_00 what is this")
    corpus = read_aibo(aibo, tmp_path / "joined", DEFAULTS)
    assert f"{name}:1" in capsys.readouterr().err
    needs = {"11cl|segmentation": {}, "5cl": {"labels.layer": "is09-5"}, "2cl": {"labels.layer": "is09-2"}}
    for files, settings in needs.items():
        if re.search(files, name):
            with pytest.raises(EmemeError, match=f"{name}:1"):
                apply_protocol(corpus, DEFAULTS | settings, tmp_path)
        else:
            assert apply_protocol(corpus, DEFAULTS | settings, tmp_path)[1]["folds"] == ["1", "2"]
    if "CEICES" in name:
        with pytest.raises(EmemeError, match=f"{name}:1"):
            apply_protocol(corpus, DEFAULTS | {"split.subset": "ceices"}, tmp_path)


def test_smartkom(tmp_path):
    for dialogue, channel in (("w001_mt", "h"), ("w002_mt", "d")):
        write_wav(tmp_path / dialogue / f"{dialogue}{channel}.wav", [np.zeros(3 * RATE)])
        for speaker in ("AAA", "SMA"):
            (tmp_path / dialogue / f"{dialogue}_{speaker}.par").write_text(PARTITUR, encoding="utf-8")
    corpus = read_smartkom(tmp_path, DEFAULTS)
    assert rows(corpus.utterances, "speaker", "start", "end", "text", "subsets") == [
        ("AAA", 1, 2, "guten Tag", "mobile")
    ]
    assert rows(corpus.words, "word", "start", "end") == [("guten", 1, 1.3), ("Tag", 1.5, 2)]
    assert rows(corpus.votes, "label", "start", "end") == [
        ("neutral", 1, 1.5),
        ("pondering", 1.5, 1.75),
        ("anger", 1.75, 1.875),
    ]
    assert corpus.info.notes == ["Dialogues skipped: 1 without channel h."]
    (tmp_path / "w001_mt/w001_mt_AAA.par").write_text(PARTITUR.replace("Neutral", "Egal"), encoding="utf-8")
    with pytest.raises(EmemeError, match="AAA.par:12: unknown user state 'Egal'"):
        read_smartkom(tmp_path, DEFAULTS)


def test_real_emodb(emodb):
    corpus = read_emodb(emodb)
    recognised = corpus.keeping(corpus.utterances["subsets"] == "recognised")
    assert (len(corpus.utterances), len(corpus.words), len(recognised.words)) == (535, 5175, 4778)
    lines = csv.reader((emodb / "erkennung.txt").read_text("latin-1").splitlines()[1:], delimiter="\t")
    ratings = {row[1].strip()[:7]: [float(cell.strip().replace(",", ".")) for cell in row[2:4]] for row in lines if row}
    doubted = {name for name in corpus.recordings["id"] if ratings[name][0] < 80 or ratings[name][1] < 60}
    assert doubted == set(DOUBTED.split())


def test_emodb_2_gives_the_original_files(emodb_wavs, tmp_path, capsys):
    (tmp_path / "wav").mkdir()
    for path in emodb_wavs:
        (tmp_path / "wav" / path.name).symlink_to(path)
    for name in ("wav/03a01Ab", "wav/16b10Nb", "laryngo/03a01Ab", "laryngo/03a01Fa"):
        write_wav(tmp_path / f"{name}.wav", [np.zeros(RATE + len(name))])
    corpus = read_emodb(tmp_path)
    assert corpus.info.complete and (corpus.utterances["subsets"] == "recognised").sum() == 493
    assert corpus.recordings["path"].tolist() == [str(tmp_path / "wav" / path.name) for path in emodb_wavs]
    assert "left out 2 files" in capsys.readouterr().err


@pytest.fixture
def server(tmp_path):
    (tmp_path / "site").mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{site.server_port}"
        site.shutdown()


def test_the_download_is_verified_and_stays_in_its_folder(server, tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "site/a.zip", "w") as archive:
        archive.writestr("wav/03a01Fa.wav", b"sound")
        archive.writestr("../../../escaped.txt", b"")
    target = tmp_path / "downloads/emodb"
    with pytest.raises(EmemeError, match="checksum"):
        download_emodb(target, [f"{server}/a.zip"])
    assert not target.exists()
    monkeypatch.setattr("ememe.corpora.emodb.WAVS_SHA256", hashlib.sha256(b"sound").hexdigest())
    download_emodb(target, [f"{server}/missing.zip", f"{server}/a.zip"])
    assert (target / "wav/03a01Fa.wav").read_bytes() == b"sound"
    assert list(tmp_path.parent.rglob("escaped.txt")) == [target / "escaped.txt"]


def test_a_failed_download_says_what_to_do(server, tmp_path):
    said = recipe("emodb", tmp_path / "work", "--set", f"corpus.url={server}/missing.zip", ok=False)
    assert "404" in said and "--corpus FOLDER" in said
    assert not list(tmp_path.rglob("*.wav"))


def test_the_recipe_downloads_a_copy_that_has_only_wavs(server, emodb_wavs, tmp_path):
    with zipfile.ZipFile(tmp_path / "site/a.zip", "w") as archive:
        for path in emodb_wavs:
            archive.write(path, f"wav/{path.name}")
    said = recipe("emodb", tmp_path / "work", "--set", f"corpus.url={server}/a.zip", "--stop-stage", 2)
    assert "vogt/utterance: 493" in said and "no timed words" in said
    assert "word units need timed words" in recipe(
        "emodb", tmp_path / "work", "--stage", 2, "--units", "word", ok=False
    )
