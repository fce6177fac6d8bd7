"""Blocks marked `sh` or `python` in the docs are run. Those without a mark need a corpus, a cluster or a microphone."""

import re
import sys

import pytest

from ememe.audio import write_wav
from ememe.recipe.config import KNOWN
from tests.helpers import EMEME, ROOT, need_hub, run, speech

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("egs/*/README.md"))]
BLOCKS = {
    page.name: found
    for page in PAGES
    if (found := re.findall(r"(?s)```(sh|python)\n(.*?)```", page.read_text("utf-8")))
}


@pytest.mark.parametrize("page", BLOCKS)
def test_the_commands_of_a_page_run(page, tmp_path):
    if any("ememe predict" in code for _, code in BLOCKS[page]):
        need_hub()
    run(*EMEME, "init", tmp_path)
    write_wav(tmp_path / "a.wav", [speech("joy")])
    write_wav(tmp_path / "talk.wav", [speech("anger", "sadness")])
    for kind, code in BLOCKS[page]:
        run(*(["bash", "-e"] if kind == "sh" else [sys.executable]), "-c", code, cwd=tmp_path)


def test_links_lead_somewhere_and_every_setting_is_explained():
    for page in PAGES:
        for target in re.findall(r"\]\(([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page}: {target}"
    assert [key for key in KNOWN if f"`{key}`" not in (ROOT / "docs/settings.md").read_text("utf-8")] == []
