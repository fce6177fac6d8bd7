"""The manual's commands run, and its links lead somewhere.

Blocks marked `sh` or `python` are run. Those without a mark need a corpus, a cluster or a microphone.
"""

import json
import re
import shlex
import sys

import pandas as pd
import pytest
import soundfile

from ememe.audio import write_wav
from ememe.recipe.config import KNOWN
from tests.helpers import EMEME, RATE, ROOT, need_hub, need_program, results, run, speech
from tests.web.servers import running, two_sided_call, wait_until

GUIDE = ROOT / "docs/guide.md"
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("egs/*/README.md"))]
FENCED = re.compile(r"(?s)```(\w*)\n(.*?)```")

# In each call the agent, on the left channel, is neutral. These are the callers' emotions.
CALLERS = {"a.wav": "anger", "b.wav": "joy", "c.wav": "anger", "d.wav": "joy", "e.wav": "anger", "f.wav": "joy"}
PHRASES = 2  # of each side


def runnable_blocks(page):
    return [(kind, code) for kind, code in FENCED.findall(page.read_text("utf-8")) if kind in ("sh", "python")]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if page != GUIDE and runnable_blocks(page)], ids=lambda p: p.name
)
def test_the_commands_of_a_page_run(page, tmp_path):
    if any("ememe predict" in code for _, code in runnable_blocks(page)):
        need_hub()
    run(*EMEME, "init", tmp_path)
    write_wav(tmp_path / "a.wav", [speech("joy")])
    write_wav(tmp_path / "talk.wav", [speech("anger", "sadness")])
    for kind, code in runnable_blocks(page):
        run(*(["bash", "-e"] if kind == "sh" else [sys.executable]), "-c", code, cwd=tmp_path)


def true_label(file_name, side):
    return "neutral" if side == "ch0" else CALLERS[file_name]


def test_the_guide_leads_from_calls_to_a_service(tmp_path):
    """Each command is typed as it stands, except that the servers take free ports."""
    need_program("curl")
    run(*EMEME, "init", tmp_path)
    (tmp_path / "calls").mkdir()
    for number, (name, emotion) in enumerate(CALLERS.items()):
        call = two_sided_call(["neutral"] * PHRASES, [emotion] * PHRASES, seed=2 * number)
        soundfile.write(tmp_path / "calls" / name, call, RATE)
    clip_count = 2 * PHRASES * len(CALLERS)
    blocks = FENCED.findall(GUIDE.read_text("utf-8"))
    make_pages, label, train, serve, upload, make_table, train_on_table = (code for _, code in blocks)

    def shell(command):
        return run("bash", "-e", "-c", command, cwd=tmp_path, env={"no_proxy": "127.0.0.1"})

    def server_of(command):
        return running(*shlex.split(command), program=[], cwd=tmp_path)

    shell(make_pages)
    index = (tmp_path / "pages/index.html").read_text("utf-8")
    pages = [page.name for page in (tmp_path / "pages").glob("*.html") if page.name != "index.html"]
    assert len(pages) == len(CALLERS) and all(name in index for name in pages)

    with server_of(label) as server:
        wait_until(lambda: server.call("/state").body["left"] == clip_count)
        assert [each["name"] for each in server.call("/state").body["classes"]] == ["neutral", "anger", "joy"]
        while clip := server.call("/state").body["clip"]:
            answer = {"clip": clip["id"], "label": true_label(clip["name"], clip["channel"])}
            assert server.call("/answer", json.dumps(answer)).status == 200
    labels = pd.read_csv(tmp_path / "labels.csv")
    assert len(labels) == clip_count and "unknown:calls/a.wav:ch0" in set(labels["speaker"])

    shell(train)
    assert results(tmp_path / "my_run").query("level == 'unit'")["n"].tolist() == [clip_count] * 2  # and its start
    for name in ("report.html", "final/README.md"):
        assert "optimistic" in (tmp_path / "my_run/exp" / name).read_text("utf-8")

    with server_of(serve) as server:
        rows = json.loads(shell(upload.replace(":8000/", f":{server.port}/")).stdout)["results"]
    assert [(row["speaker"], row["label"]) for row in rows] == [("ch0", "neutral")] * PHRASES + [
        ("ch1", "anger")
    ] * PHRASES
    assert set(rows[0]["scores"]) == {"neutral", "anger", "joy"}

    shell(make_table)
    table = pd.read_csv(tmp_path / "checked.csv")
    table["label"] = [true_label(row.file.removeprefix("calls/"), row.speaker) for row in table.itertuples()]
    table.loc[0, "label"] = ""  # as if it had not been checked
    table.to_csv(tmp_path / "checked.csv", index=False)
    shell(train_on_table)
    assert results(tmp_path / "checked_run").query("level == 'unit'")["n"].tolist() == [len(table) - 1] * 2
    assert "optimistic" in (tmp_path / "checked_run/exp/final/README.md").read_text("utf-8")


def anchors(page):
    """The anchors that GitHub makes of a page's headings."""
    headings = re.findall(r"(?m)^#+ (.*)", FENCED.sub("", page.read_text("utf-8")))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(path, anchor):
    return path.exists() and (not anchor or anchor in anchors(path))


def test_links_lead_somewhere():
    dead = [
        f"{page.relative_to(ROOT)}: {name}#{anchor}"
        for page in [*PAGES, ROOT / "CHANGELOG.md"]
        for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8"))
        if not leads_somewhere(page.parent / name if name else page, anchor)
    ]
    assert dead == []


def test_the_pages_that_messages_and_comments_name_exist():
    patterns = ("*.sh", "*.toml", "egs/*/*.*", "egs/*/conf/*.toml", "benchmarks/*.*", "utils/*.sh")
    sources = [path for pattern in patterns for path in ROOT.glob(pattern)]
    for folder in ("ememe", "local", "steps", "utils"):
        sources += [path for path in (ROOT / folder).rglob("*") if path.suffix in (".py", ".md", ".js", ".jinja")]
    dead = [
        f"{source.relative_to(ROOT)}: {name}#{anchor}"
        for source in sources
        for name, anchor in re.findall(r"(docs/[\w-]+\.md)#?([\w-]*)", source.read_text("utf-8"))
        if not leads_somewhere(ROOT / name, anchor)
    ]
    assert dead == []


def test_every_setting_is_explained():
    assert [key for key in KNOWN if f"`{key}`" not in (ROOT / "docs/settings.md").read_text("utf-8")] == []
