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


@pytest.fixture(scope="session")
def uploads_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("uploads")


@pytest.fixture(scope="session")
def service(two_class_model, uploads_folder):
    limits = ("--cores", 1, "--max-megabytes", 4, "--max-seconds", 600, "--max-waiting", 1, "--max-streams", 2)
    with running("serve", "--model", two_class_model, *limits, env={"TMPDIR": str(uploads_folder)}) as server:
        yield server


@pytest.fixture
def page(browser):
    """A page that must raise no error, break no rule of its own policy, and ask no other host for anything."""
    problems = []

    def check_request(request):
        if not request.url.startswith(("file:", "blob:", "data:", "http://127.0.0.1:")):
            problems.append(request.url)

    with browser.new_page() as page:
        page.set_default_timeout(90_000)
        page.on("pageerror", problems.append)
        page.on("console", lambda message: "Content Security" in message.text and problems.append(message.text))
        page.on("request", check_request)
        yield page
    assert problems == []
