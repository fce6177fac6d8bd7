import re

import pytest
import soundfile

from tests.helpers import RATE
from tests.recognition.test_predict import TALK
from tests.recognition.test_values import trained
from tests.web.servers import running, two_sided_call


@pytest.fixture(scope="session")
def two_class_model(tmp_path_factory):
    """It knows anger and sadness, and gives arousal."""
    folder = tmp_path_factory.mktemp("two_classes")
    trained(folder, True, {"anger": 0.8, "sadness": -0.6})
    return folder


@pytest.fixture(scope="session")
def recordings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recordings")
    soundfile.write(folder / "talk.wav", TALK, RATE)
    soundfile.write(folder / "call.flac", two_sided_call(["anger", "anger"], ["sadness", "anger"]), RATE)
    return folder


@pytest.fixture
def talk(recordings):
    return (recordings / "talk.wav").read_bytes()


@pytest.fixture(scope="session")
def calls(tmp_path_factory):
    """Three calls, named as a telephone system names them, and one recording of one side."""
    folder = tmp_path_factory.mktemp("team") / "calls"
    folder.mkdir()
    for number in range(3):
        call = two_sided_call(["anger", "sadness"], ["sadness", "anger"], seed=10 * number)
        soundfile.write(folder / f"+4930{number}.wav", call, RATE)
    soundfile.write(folder / "mono.wav", two_sided_call(["anger", "sadness"], ["anger"] * 3, seed=50)[:, 0], RATE)
    return folder


@pytest.fixture(scope="session")
def uploads_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("uploads")


@pytest.fixture(scope="session")
def service(two_class_model, uploads_folder):
    limits = ("--cores", 1, "--max-megabytes", 4, "--max-seconds", 600, "--max-waiting", 1, "--max-streams", 2)
    with running("serve", "--model", two_class_model, *limits, env={"TMPDIR": str(uploads_folder)}) as server:
        yield server


@pytest.fixture(params=["chromium", "firefox"])
def new_page(request):
    """Opens tabs that must raise no error, break no rule of their own policy, and ask no other host for anything."""
    problems = []

    def check_request(request):
        if not request.url.startswith(("file:", "blob:", "data:", "http://127.0.0.1:")):
            problems.append(request.url)

    def opened():
        page = context.new_page()
        page.on("pageerror", lambda error: problems.append(error))
        page.on(
            "console", lambda message: re.search("Content.Security", message.text) and problems.append(message.text)
        )
        page.on("request", check_request)
        page.on("dialog", lambda dialog: dialog.accept())
        return page

    with request.getfixturevalue(request.param).new_context() as context:
        context.set_default_timeout(20_000)
        yield opened
    if request.param == "firefox":  # which counts these doings of its own among a page's errors
        own = r"\(img-src\) at http://127\.0\.0\.1:\d+/favicon\.ico |connection to ws://\S+ was interrupted"
        problems = [each for each in problems if not re.search(own, str(each))]
    assert problems == []


@pytest.fixture
def page(new_page):
    return new_page()
