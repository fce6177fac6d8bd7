"""The service's page, in real browsers."""

import base64
import csv
import subprocess
from contextlib import contextmanager

import pytest
import soundfile

from tests.helpers import ENVIRONMENT, need_program
from tests.recognition.test_predict import EMOTIONS
from tests.web.browsers import check_accessible, listed_labels, played_time, shows, tab_to
from tests.web.servers import MARKUP, running, serving, wait_until

# A script cannot drop a real folder, so its entries are made up.
DROP = """([files, folder]) => {
  const made = files.map(([name, bytes]) => new File([fromBase64(bytes)], name));
  const entries = made.map((file) => ({ fullPath: `/${folder}/${file.name}`, file: (give) => give(file) }));
  const reader = { readEntries: (give) => give(entries.splice(0, 2)) };
  const entry = { isDirectory: true, fullPath: `/${folder}`, createReader: () => reader };
  const dataTransfer = folder ? { items: [{ webkitGetAsEntry: () => entry }] } : { items: [], files: made };
  document.dispatchEvent(Object.assign(new Event("drop"), { dataTransfer }));
}"""
SPY_ON_MICROPHONE = """() => {
  const ask = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
  navigator.mediaDevices.getUserMedia = async (wanted) => {
    await new Promise((allow, deny) => Object.assign(window, { allow, deny }));
    return (window.media = await ask(wanted));
  };
}"""
CUT_OFF = """() => {
  const recorded = state.live.seconds;
  media.getTracks()[0].dispatchEvent(new Event("ended"));
  return recorded;
}"""


def drop(page, files, folder=None):
    page.evaluate(DROP, [[(name, base64.b64encode(data).decode()) for name, data in files.items()], folder])


@pytest.fixture
def saved(page, downloads):
    """Presses a button by keyboard, and returns the file. Firefox does not tell Playwright of such a download."""

    def new_files(before):
        page.wait_for_timeout(200)
        whole = [path for path in downloads.iterdir() if path.suffix not in (".part", ".crdownload")]
        return [path for path in whole if path not in before and path.stat().st_size]

    def save(text):
        before = set(downloads.iterdir())
        page.focus("#title")
        tab_to(page, f"Save {text}")
        page.keyboard.press("Enter")
        wait_until(lambda: new_files(before))
        return new_files(before)[0]

    return save


@pytest.fixture
def talk(recordings):
    return (recordings / "talk.wav").read_bytes()


@pytest.fixture
def speaking(sound_card, recordings):
    @contextmanager
    def speak():
        line = [need_program("paplay"), "-d", "mic", recordings / "talk.wav"]
        with subprocess.Popen(line, env=ENVIRONMENT | sound_card) as process:
            try:
                yield
            finally:
                process.terminate()

    return speak


def test_a_result_plays_and_can_be_kept(page, service, recordings, saved, tmp_path):
    page.goto(service.url)
    page.set_input_files("#file", recordings / "call.flac")
    page.locator("#episodes button").nth(1).click()
    wait_until(lambda: played_time(page) > 3)
    labels = listed_labels(page)
    page.click("#settings summary")
    check_accessible(page)
    (kept := tmp_path / "kept.html").write_bytes(saved("the page").read_bytes())
    with saved("CSV").open() as file:
        assert [(row["file"], row["label"]) for row in csv.DictReader(file)] == [("call.flac", each) for each in labels]
    assert saved("SRT").read_text().count(" --> ") == len(labels) == 4
    page.goto(kept.as_uri())
    page.locator("#episodes button").nth(1).click()
    wait_until(lambda: played_time(page) > 3)
    assert listed_labels(page) == labels and page.locator("audio").count() == 2


def test_all_files_of_a_drop_or_a_folder_are_ranked(page, service, recordings, talk):
    page.goto(service.url)
    drop(page, {MARKUP: talk, "notes.wav": b"no audio", "empty.wav": b""})
    drop(page, {"call.flac": (recordings / "call.flac").read_bytes(), "read me.txt": b"x", "._a.wav": b"x"}, "day")
    wait_until(lambda: page.locator("#ranking a").count() == 2 and not page.inner_text("#status"))
    assert page.locator("#ranking a").all_inner_texts() == ["day/call.flac", MARKUP]
    empty, notes = page.locator("#jobs .error").all_inner_texts()
    assert empty == "empty.wav: It is empty." and notes.startswith("notes.wav: cannot be read as audio")
    page.select_option("#measure", "share of sadness")
    page.locator("#ranking a").first.click()
    shows(page, "#details", "sadness")
    assert page.inner_text("#title") == MARKUP and listed_labels(page) == EMOTIONS and not page.locator("img").count()
    assert not page.inner_text("#error")
    page.locator("#ranking a").last.click()
    shows(page, "#details", "sadness ch1")
    assert "speaker=ch1" in page.evaluate("location.hash")
    check_accessible(page)


def test_no_slip_erases_the_result(page, service, talk):
    page.goto(service.url)
    page.evaluate(SPY_ON_MICROPHONE)
    drop(page, {"talk.wav": talk})
    shows(page, "#title", "talk.wav")
    drop(page, {})
    shows(page, "#error", "no audio or video")
    drop(page, {"bad.wav": b"no audio"})
    page.get_by_text("Try again").click()
    page.click("#microphone")
    page.evaluate("deny(new Error('Permission denied'))")
    shows(page, "#error", "Permission denied")

    page.route("**/predict?*", lambda route: None)  # which never answers
    drop(page, {f"{number}.wav": talk for number in range(3)})
    shows(page, "#jobs", "2.wav: waiting")
    page.click("#cancel")
    wait_until(lambda: page.inner_text("#jobs").count("Cancelled") == 3)
    assert page.inner_text("#title") == "talk.wav" and listed_labels(page) == EMOTIONS and not page.inner_text("#error")
    page.unroute("**/predict?*")
    page.click("#retry")
    wait_until(lambda: page.locator("#ranking a").count() == 4)


def test_priors_and_speakers_can_be_set_and_stay_set(page, service, talk):
    page.goto(service.url)
    drop(page, {"talk.wav": talk})
    shows(page, "#title", "talk.wav")
    page.click("#settings summary")
    page.select_option("#speakers", "2")
    page.locator("#priors").get_by_label("sadness").fill("100.5")
    page.get_by_text("Label again").click()
    shows(page, "#jobs .error", "prior")
    assert listed_labels(page) == EMOTIONS
    page.locator("#priors").get_by_label("sadness").press("Control+A")
    page.keyboard.type("80")
    with page.expect_request("**/predict?*") as sent:
        page.get_by_text("Try again").click()
    shows(page, "#legend", "spk1")
    assert "priors=sadness%3D0.8&" in sent.value.url
    page.reload()
    assert (page.input_value("#speakers"), page.locator("#priors").get_by_label("sadness").input_value()) == ("2", "80")


def test_the_microphone_gets_live_results_that_can_be_kept(page, service, talk, speaking, saved):
    page.goto(service.url)
    page.evaluate(SPY_ON_MICROPHONE)
    page.click("#microphone")
    drop(page, {"during the prompt.wav": talk})
    shows(page, "#ranking", "during the prompt.wav")
    page.evaluate("allow()")
    shows(page, "#status", "Listening")
    with speaking():
        wait_until(lambda: listed_labels(page)[::-1][:2] == EMOTIONS[:2])
    assert page.locator("#meters").is_visible() and service.call("/health").body["streams"] == 1
    page.dblclick("#stop")
    shows(page, "#downloads", "Save CSV")
    assert listed_labels(page)[:2] == EMOTIONS[:2] and not page.inner_text("#status") + page.inner_text("#error")
    assert page.inner_text("#title").startswith("microphone") and page.locator("#ranking a").count() == 2
    assert soundfile.info(saved("the audio")).duration > 4


def test_a_hung_server_or_a_cut_off_microphone_is_named_and_loses_no_audio(page, service, saved):
    page.goto(service.url)
    page.evaluate(SPY_ON_MICROPHONE)
    page.click("#microphone")
    page.evaluate("allow()")
    shows(page, "#status", "Listening")
    try:
        for worker in service.workers():
            worker.suspend()
        shows(page, "#status", "does not answer")
        recorded = page.evaluate(CUT_OFF)
        shows(page, "#error", "The microphone was cut off")
        shows(page, "#details", "not been labelled")
        assert soundfile.info(saved("the audio")).duration == pytest.approx(recorded)
    finally:
        for worker in service.workers():
            worker.resume()
    shows(page, "#details", "No speech was found")


def test_the_page_asks_for_the_token(page, two_class_model, talk):
    token = "0123456789ab+/c="
    with running("serve", "--model", two_class_model, "--cores", 1, env={"EMEME_TOKEN": token}) as server:
        page.goto(server.url)
        check_accessible(page)
        for typed, text in (("wrong", "That token is wrong"), (token, "Drop audio")):
            page.fill("#token", typed)
            page.keyboard.press("Enter")
            page.get_by_text(text).wait_for()
        page.goto(f"{server.url}?token={token}&speakers=2")
        drop(page, {"talk.wav": talk})
        shows(page, "#legend", "spk1")


def test_another_sites_page_gets_nothing(chromium, service, tmp_path):
    (tmp_path / "index.html").write_text("<title>other</title>")
    attempts = """async (url) => {
        await fetch(`${url}predict`, { method: "POST", mode: "no-cors", body: "RIFF" }).catch(() => {});
        await new Promise((resolve) => (new Audio(`${url}health`).onerror = resolve));
        const socket = new WebSocket(`${url.replace("http", "ws")}stream?rate=16000`);
        return new Promise((resolve) => (socket.onopen = socket.onerror = (event) => resolve(event.type)));
    }"""
    statuses = []
    with serving(tmp_path) as other, chromium.new_page() as page:
        page.goto(other)
        network = page.context.new_cdp_session(page)  # it also shows the answers that the browser then withholds
        network.on("Network.responseReceivedExtraInfo", lambda response: statuses.append(response["statusCode"]))
        network.send("Network.enable")
        outcome = page.evaluate(attempts, service.url)
    assert outcome == "error" and statuses.count(403) == 2 and 200 not in statuses
