"""The page of `ememe label`, in real browsers."""

import json
import os
import random
import shutil
from contextlib import ExitStack

import psutil
import pytest

from ememe.corpora.custom import read_custom
from ememe.recipe.config import DEFAULTS
from tests.web.browsers import check_accessible, shows, tab_to
from tests.web.servers import MARKUP, running, wait_until
from tests.web.test_label import rows_of

# For the tests that are more of the server than of the page.
in_one_browser = pytest.mark.parametrize("new_page", ["chromium"], indirect=True)


class Labelling(ExitStack):
    """A server on a copy of the calls, which can be restarted."""

    def __init__(self, model, calls, folder):
        super().__init__()
        self.table, self.port = folder / "labels.csv", 0
        self.line = ("label", shutil.copytree(calls, folder / "calls"), "-o", self.table, "--model", model)

    def start(self):
        self.close()
        self.server = self.enter_context(running(*self.line, port=self.port))
        self.port = self.server.port
        wait_until(lambda: self.server.call("/state").body["filesRead"] == 4)

    def open(self, page):
        page.goto(self.server.url)
        return page

    def labels(self):
        return [row["label"] for row in rows_of(self.table)] if self.table.exists() else []

    def edit(self, old=b"", new=b"", saved=None):
        """Save as a spreadsheet does: what it has `saved`, or else the table as it is."""
        data = (saved or self.table.read_bytes()).replace(old, new).replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")
        self.table.write_bytes(data)


@pytest.fixture
def labelling(two_class_model, calls, tmp_path):
    with Labelling(two_class_model, calls, tmp_path) as labelling:
        labelling.start()
        yield labelling


def heard(page):
    """Wait until the clip takes an answer, and return its place."""
    page.bring_to_front()
    if page.inner_text("#message").startswith("Press Play"):
        page.keyboard.press("Space")
    page.locator("#skip[aria-disabled=false]").wait_for()
    return page.inner_text("#source")


def press(page, key):
    """Press a key that writes to the table, and wait for the page to take in the server's answer."""
    page.bring_to_front()
    page.keyboard.press(key)
    wait_until(lambda: page.evaluate("!state.isSaving && state.clip?.sound !== 'loading'"))


def answer(page, key):
    place = heard(page)
    press(page, key)
    return place


@in_one_browser
def test_undo_takes_back_this_tabs_answer_also_after_edits(new_page, labelling):
    first, second = labelling.open(new_page()), labelling.open(new_page())
    answer(second, "1")
    own = answer(second, "2")
    following = heard(second)
    assert answer(first, "s") != own and labelling.labels() == ["anger", "sadness", "<none>"]
    labelling.edit(b"sadness", b"grief")
    press(second, "u")
    shows(
        second,
        "#error",
        "Not undone: another page or an editor changed this clip's answer, and it now has the answer grief",
    )
    assert labelling.labels() == ["anger", "grief", "<none>"]
    press(second, "u")
    assert labelling.labels() == ["anger", "<none>"] and heard(second) == own and not second.inner_text("#error")

    answer(second, "2")
    assert heard(second) == following != own
    answer(first, "s")
    labelling.table.write_text("".join(line for line in labelling.table.open() if "sadness" not in line))
    for _ in range(3):
        press(second, "u")
    assert labelling.labels() == ["anger", "<none>", "<none>"]


def test_a_refused_answer_stays_with_its_clip(page, labelling):
    place = heard(labelling.open(page))
    other = {"clip": page.evaluate("state.clip.id"), "label": "anger"}
    labelling.server.call("/answer", json.dumps(other))
    press(page, "2")
    shows(page, "#error", "Not saved")
    shows(page, "#progress", "1 labelled")
    shows(page, "#message", "answer is: anger")
    assert answer(page, "2") == place and labelling.labels() == ["sadness"] and not page.inner_text("#error")

    place = heard(page)
    labelling.close()
    press(page, "1")
    shows(page, "#error", "Not saved")
    labelling.start()
    wait_until(lambda: "Is it still running" not in page.inner_text("#error"))
    assert answer(page, "1") == place and labelling.labels() == ["sadness", "anger"] and not page.inner_text("#error")


def test_a_clip_that_was_not_heard_gets_no_answer(page, labelling):
    heard(labelling.open(page))
    page.keyboard.press("1")
    page.wait_for_timeout(150)
    page.keyboard.press("1")
    heard(page)
    tab_to(page, "sadness")
    for _ in range(30):  # all but the first are repeats
        page.keyboard.down("Enter")
        page.wait_for_timeout(50)
    page.keyboard.up("Enter")
    assert labelling.labels() == ["anger", "sadness"]
    answer(page, "s")
    page.dblclick("#undo", delay=80)
    heard(page)
    assert labelling.labels() == ["anger", "sadness"]

    page.route("**/clips/*", lambda route: route.abort())
    answer(page, "1")
    shows(page, "#error", "cannot be played")
    press(page, "1")
    assert len(labelling.labels()) == 3 and not page.locator(".stage").is_visible()
    place = page.inner_text("#source")
    page.unroute("**/clips/*")
    page.click("#go-on")
    assert heard(page) != place and not page.inner_text("#error")


def test_a_new_class_is_typed_and_keeps_its_key(page, labelling):
    heard(labelling.open(page))
    page.keyboard.type("1n=")  # before the answer is saved
    heard(page)
    page.keyboard.type("uu")
    page.click("#play")
    for key in ("Backspace", "Backspace"):
        page.keyboard.press(key)
    page.keyboard.type(MARKUP)
    press(page, "Enter")
    heard(page)
    page.keyboard.type("nbored")
    press(page, "Enter")
    answer(page, "s")
    assert labelling.labels() == ["anger", f"'={MARKUP}", "bored", "<none>"]
    shows(page, "#progress", "3 labelled · 1 skipped · 10 left")
    page.get_by_label("Remove sadness").click()
    wait_until(lambda: page.locator("#classes button").count() == 3)

    header, *lines = labelling.table.read_text().splitlines(keepends=True)
    labelling.table.write_text("".join([header, *reversed(lines)]))
    labelling.start()
    page.reload()
    heard(page)
    keys = [text.split("\n") for text in page.locator("#classes button").all_inner_texts()]
    assert keys == [["1", "anger", "1 of 5"], ["3", f"={MARKUP}", "1 of 5"], ["4", "bored", "1 of 5"]]
    assert page.locator("img").count() == 0 and f"--corpus {labelling.table} --start-from" in page.inner_text(
        "#command"
    )
    corpus = read_custom(labelling.table, labelling.table.with_name("decoded"), DEFAULTS)
    assert sorted(corpus.votes["label"]) == [f"={MARKUP}", "anger", "bored"]


@in_one_browser
def test_a_spreadsheet_that_was_open_loses_neither_its_edit_nor_the_answers(page, labelling):
    answer(labelling.open(page), "1")
    opened = labelling.table.read_bytes()
    for _ in range(5):
        answer(page, "2")
    labelling.edit(b"anger", b"rage", opened)
    shows(page, "#message", "saved without 5 recent answers")
    assert labelling.labels() == ["rage"] + 5 * ["sadness"] and labelling.table.read_bytes().count(b"\r\n") == 7
    answer(page, "s")
    heard(page)
    assert not page.inner_text("#message")


@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_FSIZE"), reason="needs a limit on the size of files")
@in_one_browser
def test_a_full_disk_leaves_no_part_of_a_row(page, labelling):
    labelling.table.write_text(before := f"file,speaker,channel,start,end,label,note\nx.wav,a,,,,joy,{'x' * 999}\n")
    heard(labelling.open(page))
    server = psutil.Process(labelling.server.process.pid)
    server.rlimit(psutil.RLIMIT_FSIZE, (len(before) + 40, psutil.RLIM_INFINITY))
    place = answer(page, "2")
    shows(page, "#error", "Not saved")
    assert labelling.table.read_text() == before and sorted(os.listdir(labelling.table.parent)) == [
        "calls",
        "labels.csv",
    ]
    server.rlimit(psutil.RLIMIT_FSIZE, (psutil.RLIM_INFINITY, psutil.RLIM_INFINITY))
    assert answer(page, "2") == place and labelling.labels() == ["joy", "sadness"]


def test_an_earlier_runs_answer_is_played_and_changed_alone_by_keyboard(page, labelling):
    own = "label,note,file,speaker,channel,start,end\r\njoy,mine,calls/mono.wav,anna,,0,2.90\r\n"
    labelling.table.write_bytes(own.rstrip().encode())
    answer(labelling.open(page), "2")
    assert labelling.table.read_bytes().startswith(own.encode())
    tab_to(page, "mono.wav · 0:00.0 to 0:02.9")
    page.keyboard.press("Enter")
    page.reload()
    shows(page, "#message", "answer is: joy")
    check_accessible(page)
    assert answer(page, "1").startswith("mono.wav") and labelling.labels() == ["anger", "sadness"]
    assert labelling.table.read_bytes().startswith(own.replace("joy", "anger").encode())
    press(page, "u")
    assert labelling.labels() == ["joy", "sadness"]
    tab_to(page, "Remove this answer")
    press(page, "Enter")
    assert labelling.labels() == ["", "sadness"]
    heard(page)
    press(page, "u")
    assert labelling.table.read_bytes().startswith(own.encode())


@in_one_browser
def test_random_actions_lose_no_answer_and_give_none_to_another_clip(new_page, labelling):
    """`wanted` follows only what the user sees: the clip's place, and whether the page says that it failed."""

    def place_of(row):
        channel = {"ch0": "ch0 (left channel)", "ch1": "ch1 (right channel)", "": ""}[row["channel"]]
        times = " to ".join(page.evaluate("(time) => clock(time, 1)", float(row[edge])) for edge in ("start", "end"))
        return " · ".join(filter(None, [os.path.basename(row["file"]), channel, times]))

    chance = random.Random(0)
    tabs = [labelling.open(new_page()) for _ in range(2)]
    wanted, undoable, opened = {}, {page: [] for page in tabs}, None
    actions = 16 * ["answer"] + 6 * ["undo"] + 5 * ["review"] + 3 * ["open", "save"] + 2 * ["restart", "reload"]
    for action in ["answer", *chance.sample(actions, len(actions))]:
        page = chance.choice(tabs)
        page.bring_to_front()
        if action == "review":
            page.locator("#answers button").first.wait_for()  # the list may be out of date, which must do no harm
            chance.choice(page.locator("#answers button").all()).dispatch_event("click")
        if action == "review" or (action == "answer" and page.locator("#clip").is_visible()):
            key, label = chance.choice([("1", "anger"), ("2", "sadness"), ("s", "<none>")])
            place = answer(page, key)
            if not page.inner_text("#error").startswith("Not saved") and wanted.get(place) != label:
                undoable[page].append((place, wanted.get(place)))
                wanted[place] = label
        elif action == "undo" and page.inner_text("#last"):
            place, before = undoable[page][-1]
            assert page.inner_text("#last").endswith(place)
            page.wait_for_timeout(500)  # or it would be a double tap
            press(page, "u")
            if not page.inner_text("#error").startswith("Not undone"):
                wanted[undoable[page].pop()[0]] = before
        elif action == "open":
            opened = labelling.table.read_bytes()
        elif action == "save":
            labelling.edit(b"unknown:", b"person:", opened)
            labelling.server.call("/state")
            assert b"person:" in labelling.table.read_bytes()
        elif action == "restart":
            labelling.server.process.kill()
            labelling.start()
        elif action == "reload":
            page.reload()
            shows(page, "#progress", "left")
        labelling.server.call("/state")
        rows = rows_of(labelling.table)
        assert sorted((place_of(row), row["label"]) for row in rows) == sorted(p for p in wanted.items() if p[1])
    assert len(wanted) > 5
