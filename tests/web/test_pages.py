"""The saved pages and the service's page, in a real browser."""

import base64
import re
import shutil
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import numpy as np
import pytest
import soundfile

import ememe
from ememe.audio import AudioArray, open_audio
from ememe.formats.drawing import class_colours
from ememe.formats.timelines import as_text
from ememe.web.pages import SavedPages
from tests.formats.test_subtitles import AWKWARD, ROWS, row
from tests.helpers import EMEME, RATE, run
from tests.recognition.test_predict import EMOTIONS, TALK
from tests.web.servers import MARKUP, fits_a_phone, is_playing, wait_until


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


def played_time(page):
    return page.evaluate("document.querySelector('audio').currentTime")


def listed_labels(page):
    return page.locator("#episodes .chip").all_inner_texts()


def test_a_click_or_a_key_plays_an_episode(page, saved, two_class_model, recordings):
    results = ememe.load(two_class_model).predict(recordings / "call.flac")
    page.goto((saved / "call.html").as_uri())
    assert "The audio is inside this file" in page.inner_text("body") and "private" not in page.content()
    assert listed_labels(page) == [result["label"] for result in results]
    assert [text[:4] for text in page.locator(".card h3").all_inner_texts()] == ["ch0:", "ch1:"]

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
    page.get_by_role("group").get_by_text("sadness").click()
    assert listed_labels(page) == ["sadness"] and fits_a_phone(page)


def test_a_click_on_words_plays_them(page):
    audio = AudioArray(TALK, RATE)
    rows = [row(0.5, 2, speaker="Ann", text=MARKUP), row(3, 4, speaker="Bob", text="Not again!")]
    page.set_content(b"".join(SavedPages(["anger"], [], "auto").recording(audio, rows, "talk", False)).decode())
    assert page.locator("#episodes .words").all_inner_texts() == [MARKUP, "Not again!"]
    page.get_by_text("Not again!").click()
    wait_until(lambda: played_time(page) > 3.1)
    assert played_time(page) < 4.5 and page.inner_text("#details").startswith("anger Bob") and fits_a_phone(page)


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
    assert names.first.inner_text() == f"{MARKUP}#.wav" and fits_a_phone(page)
    page.locator("#ranking li").first.get_by_role("link").last.click()
    page.locator("#details .chip").wait_for()
    assert page.title() == page.inner_text("h1") == f"{MARKUP}#.wav" and page.locator("img").count() == 0


def write_pages(folder, classes, calls):
    """Save calls whose rows are a speaker, a start, an end, the first two classes' scores, and arousal."""
    audio = AudioArray(np.resize(TALK, 30 * RATE), RATE)
    pages = SavedPages(classes, ["arousal"], "auto")
    for name, rows in calls.items():
        results = []
        for speaker, start, end, first, second, arousal in rows:
            scores = dict(zip(classes, (first, second, 1 - first - second)))
            result = {"speaker": speaker, "start": start, "end": end, "scores": scores, "values": {"arousal": arousal}}
            results.append(result | {"label": max(scores, key=scores.get, default=None)})
        (folder / f"{name}.html").write_bytes(b"".join(pages.recording(audio, results, name, True)))
        pages.add_to_index(audio, results, name, f"{name}.html")
    (folder / "index.html").write_bytes(pages.index())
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
    assert [item.get_by_role("link").count() for item in page.locator("#ranking li").all()] == [2, 2, 2, 1, 1]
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
        page.locator("#details .chip").wait_for()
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
    sound = base64.b64decode(re.search(r'class="sound">(.*?)<', target.read_text())[1])
    heard, right = open_audio(sound).read(), soundfile.read(recordings / "call.flac")[0][:, 1]
    assert len(sound) < len(right) / 3 and np.corrcoef(heard, right)[0, 1] > 0.9  # compressed, and not shifted

    target.write_text(edited := target.read_text().replace("Listen before", "Do listen before"))
    assert "would be overwritten" in run(*predict, target, ok=False).said and target.read_text() == edited


def test_two_hours_stay_quick_and_labels_stay_text(page, tmp_path, monkeypatch):
    monkeypatch.setattr("ememe.web.pages.as_mp3", lambda audio: b"")  # the one slow part; benchmarks/web.py times it
    label = f"</script>{MARKUP}"
    audio = AudioArray(np.resize(TALK, 7200 * RATE), RATE)
    results = [
        {"start": n / 2, "end": n / 2 + 0.5, "label": label, "scores": {label: 1.0}, "values": {label: n % 5}}
        for n in range(14_400)
    ]
    pages = SavedPages([label], [label], "auto")
    (tmp_path / "a.html").write_bytes(b"".join(pages.recording(audio, results, "a", False)))
    page.goto((tmp_path / "a.html").as_uri())
    page.keyboard.press("0")
    redraw = "() => { const start = performance.now(); viewer.timeline.redraw(); return performance.now() - start }"
    assert min(page.evaluate(redraw) for _ in range(5)) < 200
    assert listed_labels(page)[0] == label and page.locator("*").count() < 500 and page.locator("img").count() == 0


def test_an_emotion_has_one_colour_whatever_the_other_classes():
    few, many = class_colours(["Angry", "x"]), class_colours(["x", "joy", "happy", "anger"])
    assert few["Angry"] == many["anger"] and len(set(many.values())) == 4


def test_an_upload_shows_its_timeline_and_plays(page, service, recordings):
    page.goto(service.url)
    page.set_input_files("#file", {"name": "notes.wav", "mimeType": "audio/wav", "buffer": b"no audio"})
    page.get_by_text("notes.wav: cannot be read as audio").wait_for()

    drop = """([name, bytes]) => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([fromBase64(bytes)], name));
        document.getElementById("drop").dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
    }"""
    page.evaluate(drop, [MARKUP, base64.b64encode((recordings / "talk.wav").read_bytes()).decode()])
    page.locator("#episodes button").nth(1).click()
    assert listed_labels(page) == EMOTIONS and page.inner_text("#status") == MARKUP and not page.inner_text("#error")
    wait_until(lambda: played_time(page) > 3)
    assert fits_a_phone(page)


def test_the_microphone_gets_live_results(page, service, microphone_file):
    soundfile.write(microphone_file, TALK, RATE)
    page.goto(service.url)
    page.get_by_text("Use the microphone").click()
    wait_until(lambda: listed_labels(page)[::-1][:2] == EMOTIONS[:2])
    assert page.locator("#meters").is_visible() and service.call("/health").body["streams"] == 1
    page.get_by_role("button", name="Stop").click()
    page.get_by_text("From the microphone").wait_for()
    page.locator("#episodes button").first.click()
    wait_until(lambda: played_time(page) > 1)
    assert listed_labels(page)[0] == EMOTIONS[0] and not page.inner_text("#error")


def test_another_sites_page_gets_nothing(page, service, tmp_path):
    (tmp_path / "index.html").write_text("<title>other</title>")
    attempts = """async (url) => {
        await fetch(`${url}predict`, { method: "POST", mode: "no-cors", body: "RIFF" }).catch(() => {});
        await new Promise((resolve) => (new Audio(`${url}health`).onerror = resolve));
        const socket = new WebSocket(`${url.replace("http", "ws")}stream?rate=16000`);
        return new Promise((resolve) => (socket.onopen = socket.onerror = (event) => resolve(event.type)));
    }"""
    statuses = []
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as other:
        Thread(target=other.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{other.server_port}/")
        network = page.context.new_cdp_session(page)  # it also shows the answers that the browser then withholds
        network.on("Network.responseReceivedExtraInfo", lambda response: statuses.append(response["statusCode"]))
        network.send("Network.enable")
        outcome = page.evaluate(attempts, service.url)
        other.shutdown()
    assert outcome == "error" and statuses.count(403) == 2 and 200 not in statuses
