"""The saved pages and their index, in real browsers."""

import base64
import re
import shutil

import numpy as np
import pytest
import soundfile

import ememe
from ememe.audio import AudioArray, open_audio
from ememe.formats.drawing import class_colours
from ememe.formats.timelines import as_text
from ememe.web.pages import RecordingPage
from ememe.web.ranking import index_page
from tests.formats.test_subtitles import AWKWARD, ROWS, row
from tests.helpers import EMEME, RATE, run
from tests.recognition.test_predict import TALK
from tests.web.browsers import check_accessible, go_back, is_playing, listed_labels, played_time, shows, tab_to
from tests.web.servers import MARKUP, serving, two_sided_call, wait_until

SIDES = ["ch0 (left channel)", "ch1 (right channel)"]


@pytest.fixture(scope="module")
def saved(two_class_model, recordings, tmp_path_factory):
    """A folder of pages. One recording has markup for a name, and another is called as the index is."""
    folder = tmp_path_factory.mktemp("saved")
    shutil.copytree(recordings, folder / "private")
    (folder / "private/talk.wav").rename(folder / f"private/{MARKUP}#.wav")
    soundfile.write(folder / "private/Index.wav", np.zeros(RATE), RATE)
    said = run(
        *EMEME, "predict", "--model", two_class_model, "--format", "html", "-o", "pages", "private", cwd=folder
    ).said
    assert "audio inside" in said
    return folder / "pages"


def test_a_click_or_a_key_plays_an_episode(page, saved, two_class_model, recordings):
    results = ememe.load(two_class_model).predict(recordings / "call.flac")
    page.goto((saved / "call.html").as_uri())
    assert "The audio is inside this file" in page.inner_text("body") and "private" not in page.content()
    assert listed_labels(page) == [result["label"] for result in results]
    assert [text.split(":")[0] for text in page.locator(".card h3").all_inner_texts()] == SIDES

    sad = next(result for result in results if result["label"] == "sadness")
    box = page.locator(".stage").bounding_box()
    share = (sad["start"] + 0.5) / soundfile.info(recordings / "call.flac").duration
    page.mouse.click(box["x"] + share * box["width"], box["y"] + 0.7 * box["height"])
    assert re.match(r"sadness ch1 .* arousal\s−0\.\d\d", page.inner_text("#details"))
    wait_until(lambda: played_time(page) > sad["start"] + 0.1 and not is_playing(page))
    assert sad["end"] <= played_time(page) < sad["end"] + 0.5

    page.keyboard.press("ArrowLeft")
    assert page.inner_text("#details").startswith("anger ch0") and is_playing(page)
    page.keyboard.press("Space")
    assert not is_playing(page) and results[1]["start"] <= played_time(page) + 0.001 < results[2]["start"]
    page.locator("#legend").get_by_text("sadness").click()
    assert listed_labels(page) == ["sadness"] and not page.locator("#back").is_visible()
    page.click("summary")
    assert "Arousal is how worked up" in page.inner_text("#help") and "Of that time: " in page.inner_text("#summary")
    check_accessible(page)


def save_page(path, samples, results, classes, targets=()):
    page = RecordingPage.make(path.stem, AudioArray(samples, RATE), results, classes, list(targets), "auto")
    path.write_bytes(b"".join(page.pieces()))
    return path.as_uri()


def test_a_click_on_words_plays_them(page, tmp_path):
    rows = [row(0.5, 2, speaker="Ann", text=MARKUP), row(3, 4, speaker="Bob", text="Not again!")]
    page.goto(save_page(tmp_path / "a.html", TALK, rows, ["anger"]))
    assert page.locator("#episodes .words").all_inner_texts() == [MARKUP, "Not again!"]
    page.get_by_text("Not again!").click()
    wait_until(lambda: played_time(page) > 3.1)
    assert played_time(page) < 4.5 and page.inner_text("#details").startswith("anger Bob")
    check_accessible(page)


def test_a_browser_shows_the_words_of_subtitles_as_text(page):
    cues = page.evaluate(
        """async (text) => {
          document.body.innerHTML = "<video><track></video>";
          const track = document.querySelector("track");
          track.src = URL.createObjectURL(new Blob([text], { type: "text/vtt" }));
          track.track.mode = "hidden";
          await new Promise((loaded, failed) => Object.assign(track, { onload: loaded, onerror: failed }));
          return [...track.track.cues].map((cue) => [cue.startTime, cue.endTime, cue.getCueAsHTML().textContent]);
        }""",
        as_text("vtt", ROWS, "a", 4000),
    )
    words = " ".join(AWKWARD.split())
    assert cues == [[0.5, 2, f"Ann <A> (anger): {words}"], [1.5, 60, "Bob (no label):"], [3600, 3601, "(anger):"]]


def test_the_index_ranks_the_recordings_and_names_stay_text(page, saved):
    page.goto((saved / "index.html").as_uri())
    names = page.locator("#ranking li > span:nth-child(2) a")
    assert names.all_inner_texts() == ["call.flac", f"{MARKUP}#.wav", "Index.wav"]
    page.select_option("#measure", "share of sadness")
    assert names.first.inner_text() == f"{MARKUP}#.wav"
    check_accessible(page)
    page.locator("#ranking li").first.get_by_role("link").last.click()
    page.locator("#details .chip").wait_for()
    assert page.title() == page.inner_text("h1") == f"{MARKUP}#.wav" and page.locator("img").count() == 0


def write_pages(folder, classes, calls):
    """Save calls whose rows are a speaker, a start, an end, the first two classes' scores, and arousal."""
    for name, rows in calls.items():
        results = []
        for speaker, start, end, first, second, arousal in rows:
            scores = dict(zip(classes, (first, second, 1 - first - second)))
            result = {"speaker": speaker, "start": start, "end": end, "scores": scores, "values": {"arousal": arousal}}
            results.append(result | {"label": max(scores, key=scores.get, default=None)})
        save_page(folder / f"{name}.html", np.resize(TALK, 30 * RATE), results, classes, ["arousal"])
    (folder / "index.html").write_bytes(b"".join(index_page(folder / "index.html", classes, ["arousal"], {})))
    return (folder / "index.html").as_uri()


CALLS = {  # the scores are joy's and anger's
    "silent": [],
    "happy": [("Ann", 0, 12, 0.99, 0, 0.1)],
    "clip": [("Ann", 0, 2, 0, 1, 0.2)],
    "shared": [("Ann", 0, 3, 0, 0.8, 0), ("Bob", 4, 7, 0, 0.9, 0)],
    "angry": [
        ("Ann", 0, 2, 1, 0, 1),
        ("Ann", 3, 12, 0, 0, -0.2),
        ("Ann", 13, 18, 0, 0.55, 0),
        ("Bob", 13, 16, 0, 0.9, 0.3),
        ("Bob", 20, 22, 0, 0.8, 0.3),
    ],
}


def test_the_index_ranks_by_the_peak_of_anger_and_plays_the_moment_behind_each_figure(page, tmp_path):
    index = write_pages(tmp_path, ["joy", "angry", "neutral"], CALLS)
    page.goto(index)
    names = page.locator("#ranking li > span:nth-child(2) a")
    assert page.input_value("#measure") == "peak of angry"
    assert names.all_inner_texts() == ["angry", "shared", "clip", "happy", "silent"]
    assert page.locator(".figure").all_inner_texts() == ["0.62", "0.47", "0.39", "0.00", "–"]
    assert ["start=" in link.get_attribute("href") for link in names.all()] == [True, True, True, False, False]
    for measure, speaker, start, end in [
        ("peak of angry", "Bob", 13, 16),
        ("peak of any class but neutral", "Bob", 13, 16),
        ("peak of joy", "Ann", 0, 2),
        ("share of angry", "Ann", 13, 18),
        ("time that is not neutral", "Ann", 13, 18),
        ("highest arousal", "Ann", 0, 2),
        ("lowest arousal", "Ann", 3, 12),
    ]:
        page.goto(index)
        page.select_option("#measure", measure)
        page.locator("#ranking a[href^='./angry.html#']").click()
        shows(page, "#details", f"{speaker} · 0:{start:02}.0 to 0:{end:02}.0")
        assert f"{speaker} · 0:{start:02}.0 to 0:{end:02}.0" in page.inner_text("#details")
        wait_until(lambda start=start: played_time(page) > start + 0.05)
        assert is_playing(page) and played_time(page) < end


@pytest.mark.parametrize(
    ("classes", "default", "first"),
    [
        (["joy", "A", "N"], "peak of A", "angry"),
        (["joy", "fear", "neutral"], "peak of any class but neutral", "happy"),
        (["joy", "fear", "boredom"], "peak of joy", "happy"),
        ([], "highest arousal", "clip"),
    ],
)
def test_the_index_has_a_default_and_every_measure_works_for_any_model(page, tmp_path, classes, default, first):
    page.goto(write_pages(tmp_path, classes, CALLS))
    names = page.locator("#ranking li > span:nth-child(2) a")
    assert (page.input_value("#measure"), names.first.inner_text()) == (default, first)
    for measure in page.locator("#measure option").all_inner_texts():
        page.select_option("#measure", measure)
        assert names.last.inner_text() == "silent" and "NaN" not in page.inner_text("#ranking")


def test_a_page_replaces_only_an_unchanged_page_and_holds_only_the_chosen_channel(saved, two_class_model, recordings):
    predict = (*EMEME, "predict", "--model", two_class_model, recordings / "call.flac", "--channels", 1, "-o")
    target = shutil.copy(saved / "call.html", saved.parent / "one.html")
    assert "would be overwritten" in run(*predict, target, ok=False).said  # a copy has no stamp
    assert "audio is inside" in run(*predict, target, "--force").said
    sound = base64.b64decode(re.search(r'data-side="0">(.*?)<', target.read_text())[1])
    heard, right = open_audio(sound).read(), soundfile.read(recordings / "call.flac")[0][:, 1]
    assert len(sound) < len(right) / 3 and np.corrcoef(heard, right)[0, 1] > 0.9  # compressed, and not shifted

    target.write_text(edited := target.read_text().replace("Listen before", "Do listen before"))
    assert "would be overwritten" in run(*predict, target, ok=False).said and target.read_text() == edited


def test_two_hours_stay_quick_and_labels_stay_text(page, tmp_path, monkeypatch):
    monkeypatch.setattr("ememe.web.pages.as_mp3", lambda audio: b"")  # the one slow part; benchmarks/web.py times it
    label = f"</script>{MARKUP}"
    results = [
        {"start": n / 2, "end": n / 2 + 0.5, "label": label, "scores": {label: 1.0}, "values": {label: n % 5}}
        for n in range(14_400)
    ]
    page.goto(save_page(tmp_path / "a.html", np.resize(TALK, 7200 * RATE), results, [label], [label]))
    page.keyboard.press("0")
    redraw = "() => { const start = performance.now(); viewer.timeline.redraw(); return performance.now() - start }"
    assert min(page.evaluate(redraw) for _ in range(5)) < 200
    assert listed_labels(page)[0] == label and page.locator("*").count() < 500 and page.locator("img").count() == 0


def test_the_ranking_of_one_side_survives_back_a_reload_and_the_link_to_it(page, tmp_path):
    def is_as_chosen():
        """Playwright's locators do not work on a page from Firefox's cache."""
        choices = page.evaluate("[...document.querySelectorAll('select')].map((each) => each.value)")
        figures = page.evaluate("[...document.querySelectorAll('.figure')].map((each) => each.textContent)")
        return choices == ["share of anger", "Bob"] and figures == ["100\xa0%", "100\xa0%", "–", "–", "–"]

    def open_a_call():
        tab_to(page, "angry")
        page.keyboard.press("Enter")
        shows(page, "#details", "Bob · 0:13.0")

    write_pages(tmp_path, ["joy", "anger", "neutral"], CALLS)
    with serving(tmp_path) as url:  # Chromium caches no page from a file
        page.goto(f"{url}index.html")
        page.select_option("#measure", "share of anger")
        page.select_option("#side", "Bob")
        page.reload()
        assert is_as_chosen()
        open_a_call()
        page.get_by_text("All recordings").click()
        shows(page, "#ranking", "by Bob")
        assert is_as_chosen()
        page.evaluate("window.isCached = true")
        open_a_call()
        go_back(page, "Recordings")
        assert page.evaluate("window.isCached") and is_as_chosen()


def test_the_index_lists_earlier_runs_and_failures_until_they_are_mended(page, two_class_model, recordings, tmp_path):
    def predict(*files, ok=True):
        run(*EMEME, "predict", "--model", two_class_model, "--format", "html", "-o", tmp_path / "pages", *files, ok=ok)
        page.goto("about:blank")
        page.goto((tmp_path / "pages/index.html").as_uri())
        return sorted(page.locator("#ranking a").all_inner_texts()), page.locator("#failed li").all_text_contents()

    (broken := tmp_path / "private folder/broken.wav").parent.mkdir()
    broken.write_text("no audio")
    (tmp_path / "wav.scp").write_text(f"key {broken}\n")
    predict(recordings / "call.flac", broken, tmp_path / "wav.scp", ok=False)
    (tmp_path / "pages/mine.html").write_text("<p>A page of the user's own")
    names, (failure, _) = predict(recordings / "talk.wav")
    assert names == ["call.flac", "talk.wav"] and failure.startswith("broken.wav: cannot be read as audio")
    assert "private" not in page.content()
    shutil.copy(recordings / "talk.wav", broken)
    assert predict(broken, tmp_path / "wav.scp") == (["broken.wav", "call.flac", "key", "talk.wav"], [])
    twin = shutil.copy(broken, broken.with_name("talk.wav"))  # which gives all pages of its run other names
    assert len(predict(recordings / "call.flac", recordings / "talk.wav", twin)[0]) == 5


@pytest.fixture(scope="module")
def long_page(tmp_path_factory):
    """Ten minutes with an episode of 2 s every 10 s, by Ann and Bob in turn. Only that at 8:20 is joy."""
    results = []
    for number in range(60):
        label, speaker = "joy" if number == 50 else "anger", ["Ann", "Bob"][number % 2]
        scores = {"anger": 0.1, "joy": 0.1} | {label: 0.5 + number / 200}
        results.append(
            {"start": 10 * number, "end": 10 * number + 2, "speaker": speaker, "label": label, "scores": scores}
        )
    return save_page(tmp_path_factory.mktemp("long") / "a.html", np.resize(TALK, 600 * RATE), results, ["anger", "joy"])


def view_of(page):
    return page.evaluate("[viewer.timeline.view.start, viewer.timeline.viewEnd]")


def listed_starts(page):
    return page.locator("#episodes td:first-child").all_inner_texts()


def test_the_address_holds_the_moment_and_all_that_is_chosen(new_page, long_page):
    page, other = new_page(), new_page()
    page.bring_to_front()
    page.goto(f"{long_page}#t=30")
    assert 30 <= played_time(page) < 35
    for moment, seconds in (("2:10", 130), ("5m", 300)):
        page.evaluate("(moment) => (location.hash = `t=${moment}`)", moment)
        wait_until(lambda seconds=seconds: seconds <= played_time(page) < seconds + 5)
    for text in ("Bob", "Probability"):
        tab_to(page, text)
        page.keyboard.press("Enter")
    assert listed_starts(page)[:2] == ["9:50.0", "9:30.0"] and "Ann" not in page.inner_text("#episodes")
    page.locator("#episodes td:last-child").nth(1).click()
    wait_until(lambda: "view=" in page.evaluate("location.hash"))
    page.wait_for_timeout(600)
    other.bring_to_front()
    other.goto(page.evaluate("location.href"))
    shows(other, "#details", "Bob · 9:30.0")
    assert listed_starts(other) == listed_starts(page) and view_of(other) == pytest.approx(view_of(page), abs=0.1)


def test_the_controls_act_on_the_part_in_view(page, long_page):
    def look_at(start, end):
        page.goto("about:blank")
        page.goto(f"{long_page}#view={start},{end}")

    look_at(305, 365)
    page.click("#zoom-in")
    page.keyboard.press("Space")  # plays, and does not zoom again
    wait_until(lambda: played_time(page) > 320)
    assert view_of(page) == [320, 350] and played_time(page) < 330

    look_at(245, 305)
    page.click("#next")
    shows(page, "#details", "4:10.0")
    page.keyboard.press("Space")
    assert not is_playing(page) and listed_starts(page)[0] == "0:00.0"  # the list has not moved
    page.keyboard.press("Space")
    wait_until(lambda: played_time(page) > 251 and not is_playing(page))
    assert 252 <= played_time(page) < 252.5

    page.locator("#legend").get_by_text("joy").last.click()
    assert view_of(page)[0] < 500 < view_of(page)[1]
    page.keyboard.press("Shift+ArrowRight")
    shows(page, "#details", "No episode of joy is in view")
    page.locator("#legend").get_by_text("Bob").click()
    shows(page, "#details", "There is no episode of joy by Bob")


def test_a_phone_has_whole_a_pinch_and_the_legend_in_sight(page, long_page):
    pinch = """() => {
      const stage = document.querySelector(".stage");
      stage.setPointerCapture = () => {};  // it takes only real fingers
      for (const [type, pointerId, clientX] of [["down", 1, 140], ["down", 2, 180], ["move", 1, 80], ["move", 2, 240]])
        stage.dispatchEvent(new PointerEvent(`pointer${type}`, { pointerId, clientX }));
    }"""
    page.set_viewport_size({"width": 320, "height": 600})
    page.goto(long_page)
    assert page.locator("#legend").bounding_box()["y"] < page.locator(".stage").bounding_box()["y"] < 450
    page.click("#zoom-all")
    page.evaluate(pinch)
    start, end = view_of(page)
    assert end - start == pytest.approx(150) and start < 300 < end and not is_playing(page)


def test_a_quiet_side_plays_as_loud_and_alone(page, tmp_path):
    call = two_sided_call(["anger"], ["anger"]) * [1, 10 ** (-22 / 20)]
    half = len(call) / RATE / 2
    rows = [row(0.5, half - 1, speaker="spk0", channel="ch0"), row(half, 2 * half - 1, speaker="spk1", channel="ch1")]
    page.goto(save_page(tmp_path / "a.html", call, rows, ["anger"]))
    sounds = re.findall(r'data-side="\d">(.*?)<', (tmp_path / "a.html").read_text())
    loud, quiet = (open_audio(base64.b64decode(sound)).read().std() for sound in sounds)
    assert abs(20 * np.log10(quiet / loud)) < 3
    states = "[...document.querySelectorAll('audio')].map((audio) => !audio.paused && !audio.muted)"
    page.locator("#episodes tr").last.click()
    assert page.evaluate(states) == [False, True]
    page.locator(".stage").click(position={"x": 2, "y": 5})
    assert page.evaluate(states) == [True, True]


def test_an_emotion_has_one_colour_whatever_the_other_classes():
    few, many = class_colours(["Angry", "x"]), class_colours(["x", "joy", "happy", "anger"])
    assert few["Angry"] == many["anger"] and len(set(many.values())) == 4
