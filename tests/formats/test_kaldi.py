import numpy as np
import pytest

from ememe.audio import write_wav
from ememe.formats.ark import read_entry
from ememe.formats.kaldi import read_table
from tests.helpers import EMEME, need_program, run, speech


def read_scp(path):
    return {key: read_entry(entry) for key, entry in read_table(path).items()}


@pytest.fixture(scope="module")
def mfcc(tmp_path_factory):
    need_program("copy-feats")
    folder = tmp_path_factory.mktemp("kaldi")
    for name in ("anger", "sadness"):
        write_wav(folder / f"{name}.wav", [speech(name)])
    (folder / "wav.scp").write_text("".join(f"{path.stem} {path}\n" for path in sorted(folder.glob("*.wav"))))
    run(*EMEME, "extract", "--feats", "mfcc", "--frames", "-o", folder / "ours.ark", folder / "wav.scp")
    return folder


def test_mfcc_matches_kaldis(mfcc):
    run("compute-mfcc-feats", "--dither=0", f"scp:{mfcc}/wav.scp", f"ark,scp:{mfcc}/theirs.ark,{mfcc}/theirs.scp")
    ours, theirs = (read_scp(mfcc / f"{name}.scp") for name in ("ours", "theirs"))
    assert list(ours) == list(theirs) == ["anger", "sadness"]
    for key in ours:
        np.testing.assert_allclose(ours[key], theirs[key], atol=0.01)


@pytest.mark.parametrize(
    ("options", "kind", "tolerance"),
    [([], "ark", 0), ([], "ark,t", 1e-4)]
    + [(["--compress=true", f"--compression-method={method}"], "ark", 0.8) for method in (2, 3, 5)],
)
def test_kaldi_reads_ours_and_we_read_its(mfcc, tmp_path, options, kind, tolerance):
    run("copy-feats", *options, f"scp:{mfcc}/ours.scp", f"{kind},scp:{tmp_path}/copy.ark,{tmp_path}/copy.scp")
    run("copy-feats", f"ark:{tmp_path}/copy.ark", f"ark,scp:{tmp_path}/plain.ark,{tmp_path}/plain.scp")
    ours, copy, plain = map(read_scp, (mfcc / "ours.scp", tmp_path / "copy.scp", tmp_path / "plain.scp"))
    for key, entry in read_table(tmp_path / "copy.scp").items():
        np.testing.assert_allclose(copy[key], ours[key], atol=tolerance)
        np.testing.assert_allclose(copy[key], plain[key], atol=1e-4)
        assert np.array_equal(read_entry(f"{entry}[3:9,1:2]"), copy[key][3:10, 1:3])


def test_kaldi_takes_a_recipes_segments_and_features(small_work, tmp_path):
    need_program("copy-vector")
    data = small_work / "data" / "folds"
    run("copy-vector", f"scp:{data}/feats/vad/batliner/feats.scp", f"ark,scp:{tmp_path}/a.ark,{tmp_path}/a.scp")
    assert {key: v.shape for key, v in read_scp(tmp_path / "a.scp").items()} == dict.fromkeys(
        read_table(data / "vad/utt2spk"), (576,)
    )
    said = run("extract-segments", f"scp:{data}/vad/wav.scp", data / "vad/segments", "ark:/dev/null").said
    assert "Successfully processed 36 lines out of 36" in said
