"""A slip on the command line gets a message that names its cause."""

import pytest

from ememe.audio import write_wav
from tests.helpers import EMEME, as_ordinary_user, run, speech


@pytest.mark.parametrize(
    "line",
    [
        "predict talk.wav --model locked/it",
        "predict talk.wav --words locked/it",
        "predict talk.wav --speakers locked/it",
        "predict talk.wav --words secret.srt",
        "predict talk.wav --words data",
        "predict talk.wav --model data",
        "predict data",
        "extract talk.wav --feats hf:locked/it",
        "label talk.wav -o locked/it.csv --no-browser",
    ],
)
def test_what_is_locked_is_not_taken_for_missing(line, tmp_path):
    write_wav(tmp_path / "talk.wav", [speech("anger")])
    (tmp_path / "data").mkdir()
    (tmp_path / "data/wav.scp").write_text("talk talk.wav\n")
    (tmp_path / "data/segments").symlink_to(tmp_path / "locked/it")
    (tmp_path / "data/talk.srt").symlink_to(tmp_path / "locked/it")
    (tmp_path / "locked").mkdir(mode=0)
    for name in ("secret.srt", "data/model.json"):
        (tmp_path / name).touch(mode=0)
    assert (
        "cannot be read (Permission denied)"
        in run(*as_ordinary_user(), *EMEME, *line.split(), ok=False, cwd=tmp_path, timeout=60).said
    )


def test_a_broken_link_to_segments_does_not_give_the_whole_recording(tmp_path):
    write_wav(tmp_path / "talk.wav", [speech("anger")])
    (tmp_path / "wav.scp").write_text("talk talk.wav\n")
    (tmp_path / "segments").symlink_to(tmp_path / "moved")
    done = run(*EMEME, "predict", ".", ok=False, cwd=tmp_path)
    assert "segments" in done.said and not done.stdout


@pytest.mark.parametrize(
    ("line", "meant"), [("predcit a.wav", "predict"), ("predict a.wav --format textgird", "textgrid")]
)
def test_a_mistyped_choice_gets_a_suggestion_without_colours(line, meant):
    said = run(*EMEME, *line.split(), ok=False, env={"FORCE_COLOR": "1"}).said
    assert f"maybe you meant '{meant}'" in said and "\x1b" not in said
