import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from ememe.audio import write_wav
from tests.helpers import ENVIRONMENT, need, need_module, need_program, recipe, speech

quick = settings(
    max_examples=40, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile("quick", quick)
settings.register_profile("long", quick, max_examples=5000, derandomize=False)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Networks that the tests build stay out of the user's cache."""
    os.environ["EMEME_CACHE"] = ENVIRONMENT["EMEME_CACHE"] = str(tmp_path_factory.mktemp("cache"))


def _corpus(name):
    path = Path(os.environ.get("EMEME_CORPORA", "missing")).absolute() / name
    need(f"{name} in the folder that EMEME_CORPORA names", path.is_dir())
    return path


@pytest.fixture(scope="session")
def emodb():
    return _corpus("emodb")


@pytest.fixture(scope="session")
def ravdess():
    return _corpus("ravdess")


@pytest.fixture(scope="session")
def emodb_wavs(emodb):
    return sorted((emodb / "wav").glob("*.wav"))


@pytest.fixture(scope="session")
def small_corpus(tmp_path_factory):
    """Four synthetic speakers, three emotions, three takes. Returns its table."""
    folder, rows = tmp_path_factory.mktemp("small"), []
    for speaker in range(4):
        for emotion in ("anger", "neutral", "sadness"):
            for take in range(3):
                name = f"s{speaker}/{emotion}{take}.wav"
                write_wav(folder / name, [speech(emotion, seed=len(rows), pause=0.2, pitch=120 + 10 * speaker)])
                rows.append(f"{name},0{speaker},{emotion},{'so dull' if emotion == 'sadness' else 'stop it'} now.\n")
    (folder / "table.csv").write_text("file,speaker,label,text\n" + "".join(rows))
    return folder / "table.csv"


@pytest.fixture
def own_corpus(small_corpus, tmp_path):
    """A copy to change."""
    return Path(shutil.copytree(small_corpus.parent, tmp_path / "corpus"), small_corpus.name)


@pytest.fixture(scope="session")
def small_work(small_corpus, tmp_path_factory):
    work = tmp_path_factory.mktemp("work")
    recipe("custom", work, "--corpus", small_corpus, "--units", "vad", "--feats", "batliner", "--models", "linear")
    return work


@pytest.fixture(scope="session")
def model(small_work):
    return small_work / "exp" / "final"


@pytest.fixture(scope="session")
def microphone_file(tmp_path_factory):
    """The WAV file that the browser's microphone plays, once, whenever a page opens it."""
    return tmp_path_factory.mktemp("browser") / "microphone.wav"


@pytest.fixture(scope="session")
def browser(microphone_file):
    need_module("playwright")
    from playwright.sync_api import sync_playwright

    options = [
        "--disable-background-networking",
        "--disable-component-update",
        "--use-fake-ui-for-media-stream",
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-audio-capture={microphone_file}%noloop",
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=need_program("chromium"), args=options)
