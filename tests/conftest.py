import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from ememe.audio import write_wav
from ememe.errors import say_notes
from tests.helpers import ENVIRONMENT, need, need_module, need_program, recipe, speech
from tests.peers import slurm

quick = settings(
    max_examples=40, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile("quick", quick)
settings.register_profile("long", quick, max_examples=5000, derandomize=False)
settings.load_profile("quick")
say_notes()  # so that tests see what users of the programs do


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


@pytest.fixture(scope="module")
def cluster():
    need("Slurm and munge", slurm.AVAILABLE)
    with slurm.cluster() as environment:
        yield environment


@pytest.fixture(scope="session")
def sound_card(tmp_path_factory):
    """The environment for a PulseAudio of our own. What is played into `mic` comes from its microphone."""
    folder = tmp_path_factory.mktemp("mic")
    (folder / "alsa.conf").write_text("pcm.!default { type pulse device mic.monitor }\n")
    modules = [f"native-protocol-unix socket={folder}/socket auth-anonymous=1"]
    modules += [f"null-sink sink_name={name} rate=16000 channels=1 norewinds=1" for name in ("speaker", "mic")]
    modules.append("remap-source master=mic.monitor source_name=microphone")  # browsers take no monitor
    line = [need_program("pulseaudio"), "-n", "--exit-idle-time=-1", *(f"--load=module-{name}" for name in modules)]
    own = dict.fromkeys(("HOME", "XDG_RUNTIME_DIR", "XDG_CONFIG_HOME"), str(folder))
    with subprocess.Popen(line, env=os.environ | own, stderr=subprocess.DEVNULL) as server:
        while not (folder / "socket").exists():
            assert server.poll() is None
            time.sleep(0.05)
        yield {"PULSE_SERVER": f"unix:{folder}/socket", "ALSA_CONFIG_PATH": f"{folder}/alsa.conf"}
        server.terminate()


@pytest.fixture(scope="session")
def playwright():
    need_module("playwright")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        yield driver


@pytest.fixture(scope="session")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture(scope="session")
def chromium(playwright, sound_card, downloads):
    return playwright.chromium.launch(
        executable_path=need_program("chromium"),
        args=["--disable-background-networking", "--disable-component-update", "--use-fake-ui-for-media-stream"],
        ignore_default_args=["--disable-back-forward-cache"],
        env=os.environ | sound_card,
        downloads_path=downloads,
    )


@pytest.fixture(scope="session")
def firefox(playwright, sound_card, downloads):
    return playwright.firefox.launch(
        channel="moz-firefox",  # as users have it, and not Playwright's own build
        executable_path=need_program("firefox-esr"),
        firefox_user_prefs={
            "media.navigator.permission.disabled": True,
            "media.autoplay.default": 0,
            "browser.download.alwaysOpenPanel": False,  # it would take the keys
        },
        env=os.environ | sound_card,
        downloads_path=downloads,
    )
