"""The Berlin Database of Emotional Speech (Burkhardt et al. 2005): 10 actors, 10 sentences, 7 emotions, 535 files.

It is open, so it can also be downloaded.
"""

import hashlib
import http.client
import re
import shutil
import tempfile
import urllib.request
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path

from tqdm import tqdm

from ememe.corpora.common import GERMAN_ENCODING, Files, files_by_name, is_synthetic, single_copy
from ememe.corpora.corpus import Corpus, Info, recording_row, table
from ememe.errors import EmemeError, note, say
from ememe.formats.text import legacy_encoding, numbered_lines
from ememe.formats.textgrid import Interval

FILES = 535
SECONDS = 1487
MEN = ("03", "10", "11", "12", "15")
WOMEN = ("08", "09", "13", "14", "16")
EMOTIONS = {"W": "anger", "L": "boredom", "E": "disgust", "A": "fear", "F": "joy", "N": "neutral", "T": "sadness"}
# The label files spell freely, but every take has these syllables.
SENTENCES = {
    "a01": "der lap-pen liegt auf dem eis-schrank",
    "a02": "das will sie am mitt-woch ab-ge-ben",
    "a04": "heu-te a-bend könn-te ich es ihm sa-gen",
    "a05": "das schwar-ze blatt pa-pier be-fin-det sich da o-ben ne-ben dem holz-stück",
    "a07": "in sie-ben stun-den wird es so-weit sein",
    "b01": "was sind denn das für tü-ten die da un-ter dem tisch ste-hen",
    "b02": "sie ha-ben es ge-ra-de hoch-ge-tra-gen und jetzt ge-hen sie wie-der run-ter",
    "b03": "an den wo-chen-en-den bin ich jetzt im-mer nach hau-se ge-fah-ren und ha-be ag-nes be-sucht",
    "b09": "ich will das e-ben weg-brin-gen und dann mit karl was trin-ken gehen",
    "b10": "die wird auf dem platz sein wo wir sie im-mer hin-le-gen",
}
# Under 80 % of listeners recognised these, or under 60 % found them natural. Listed here because many copies
# lack erkennung.txt, against which a test checks them.
DOUBTED = """
    03a05Aa 03a05Tc 03b01Td 03b02Tb 03b10Ec 08a01Ab 08a01Fd 08a02Ac 09a02Eb 09a05Tb 09b02Tb 09b03Fd 10a01Ac
    10a02Fa 10a04Fd 10a05Aa 10a05Tb 10a07Ad 11a01Aa 11a02Fb 11a04Nd 11b01Eb 11b01Lb 12a05Ab 12a05Ta 12b02Ea
    12b03Ta 12b09Ac 12b09Td 12b10Ac 13b09Ec 14a01Ea 14a02La 14a04Ed 15a04Ac 15b02Aa 15b02Tc 16a04Ab 16a05Fc
    16a07Fa 16b09Ab 16b10Eb
"""
# The takes of the original release, by speaker and sentence: 03a01:FaNc is 03a01Fa and 03a01Nc. Version 2.0.0 adds
# those that listeners had rejected, and no paper's figures hold for them.
_TAKES = """
    03a01:FaNcWa 03a02:FcNcTaWbWc 03a04:AdFdLcNcTaWc 03a05:AaFcNdTcWaWb 03a07:FaFbLaNcWc 03b01:FaLbNbTdWaWc
    03b02:AaLaNaTbWb 03b03:NbTcWc 03b09:LaNcTcWa 03b10:AbEcNaNcWbWc 08a01:AbFdLcNaWaWc 08a02:AbAcFeLaNaTbWc
    08a04:FfLaNcTbWc 08a05:FeLcNbTaWa 08a07:FdLaNaTaTbWc 08b01:AaFdFeLbNaWa 08b02:FfLaNbTcWd 08b03:FeLcNbTcWd
    08b09:AbFdLcNbTbWaWc 08b10:AaFdLaNcTcWa 09a01:EaFaNbWb 09a02:EaEbLaWb 09a04:FdLaNbWa 09a05:EdLcNbTbWbWc
    09a07:EbNaTaWbWd 09b01:EaNaWb 09b02:NaTbWcWd 09b03:EdFaFdLbNbTaWb 09b09:EaNdWa 09b10:AaNdWa 10a01:AcNbWa
    10a02:AbFaLbNaWa 10a04:FdNbWaWb 10a05:AaLdTbWb 10a07:AaAdLaTaWb 10b01:AaEaFaLb 10b02:AaLaNaWb 10b03:LaTbWb
    10b09:AdLbWb 10b10:FcLcWa 11a01:AaAbLdNdWc 11a02:EcFbLdNcTcWc 11a04:AcFdNdWc 11a05:AdFbFcLcNaTdWd 11a07:AcLdTaWc
    11b01:AbEbFcLbNcWd 11b02:AbFdNaTdWb 11b03:FcLcNbTdWaWb 11b09:AdFdLdNaTdWa 11b10:AdAeLdNcTdWa 12a01:FbLbNbWc
    12a02:AcEcNbWaWc 12a04:Wc 12a05:AbLbNdTaWb 12a07:AcLaWa 12b01:TaWa 12b02:AdEaFbNaWaWbWd 12b03:LaTa 12b09:AcTdWc
    12b10:AcLdWa 13a01:AcEaEcFdLbNbWb 13a02:AdEcFaLcNcTaWa 13a04:AcFcLbTaWc 13a05:AaEaLcNbTcWaWc 13a07:FdLbNaTcWb
    13b01:AbEcFcLdNcWa 13b02:FbLcNbWa 13b03:AcEdFdLbNaTdWc 13b09:AbEcFbFcLaNaWa 13b10:EcFaLaNcWaWc 14a01:AaAcEaNaWaWc
    14a02:AbEaFdLaNcTbWaWc 14a04:AaEdLbTbTcWbWc 14a05:AaAcFaFbLbNaTaTcWaWb 14a07:AaEbFdLcLdNaTcWc 14b01:AcEbFaFcNaWc
    14b02:AaFbNaTcWbWd 14b03:AdEdLbTaWb 14b09:AcEaFcLbTdWaWc 14b10:AdEbLbNbTcWc 15a01:EaFbLaNbWa 15a02:AcEaLaNaTaWbWd
    15a04:AbAcFdNcWaWb 15a05:EbFbLbNaWa 15a07:AcEbFaFbLdNc 15b01:EcLbNaWc 15b02:AaLbNdTcWaWc 15b03:AaLcNbTcWaWb
    15b09:AcFaLaNbTaWb 15b10:AcLcNbNcWa 16a01:EcFcLbNcTbWb 16a02:EaEcLbNbTcWb 16a04:AbEaFaLaLcNcTcWbWc
    16a05:AbEaFcLaTbWbWc 16a07:EaFaFbLaLbNbTdWa 16b01:AaEbFaLaLcTbWaWb 16b02:AaEbFdLbWb 16b03:AdEaFaFdLaNbTaWb
    16b09:AbEbFbLaLbWb 16b10:AaEbFbLbTbTdWaWb
"""
NAME = re.compile(rf"({'|'.join(MEN + WOMEN)})({'|'.join(SENTENCES)})([WLEAFNT])([a-z])\.wav", re.IGNORECASE)

URLS = ("http://emodb.bilderbar.info/download/download.zip", "https://zenodo.org/records/7447302/files/emodb.zip")
# No checksum of the archive is published. This one is of all wavs, in the order of their names.
WAVS_SHA256 = "7e15f6425c03ab65b11c72614f68d7b16d37772474bb3b648b0b5fef0bbb7c13"
MAX_DOWNLOAD_BYTES = 500_000_000  # ten times the corpus
_DOWNLOAD_FAILURES = (OSError, ValueError, EmemeError, zipfile.BadZipFile, zlib.error, http.client.HTTPException)


def is_emodb(files: Files) -> bool:
    return any(NAME.fullmatch(name) for name in files)


def read_emodb(root: Path) -> Corpus:
    """Read a copy of the corpus. Its files of syllables are optional, and give timed words."""
    files = files_by_name(root)
    synthetic = is_synthetic(files)
    wavs = _find_wavs(files) if synthetic else _original_wavs(root, files)
    if not wavs:
        raise EmemeError(
            f"{root}: holds no EmoDB file such as 03a01Fa.wav; egs/emodb/run.sh without --corpus downloads it"
        )
    recordings = table("recordings", [recording_row(name, path) for name, path in wavs.items()])
    utterances = table("utterances", map(_utterance, recordings["id"], recordings["duration"]))
    votes = utterances.assign(label=[EMOTIONS[name[5]] for name in wavs])
    words = []
    sources = []
    if any(name.endswith((".silb", ".labsilb")) for name in files):
        for name, turn, duration in zip(wavs, utterances["turn"], utterances["end"]):
            sources.append(_syllable_file(name, files))
            for start, end, word in read_words(sources[-1], name[2:5], duration):
                words.append({"turn": turn, "start": start, "end": end, "word": word})
    else:
        say(f"{root} has no silb folder, so there are no timed words")

    info = Info("emodb", "CC BY 4.0 (Burkhardt et al. 2005)", "german", synthetic, speaker_namespace="emodb")
    info.complete = not synthetic and len(wavs) == FILES
    seconds = recordings["duration"].sum()
    if info.complete and abs(seconds - SECONDS) > 2:
        raise EmemeError(f"{root}: lasts {seconds:.0f} s, not {SECONDS} s, so its files were cut; get a whole copy")
    if not synthetic and not info.complete:
        info.notes.append(f"This copy of EmoDB has {len(wavs)} of the {FILES} files.")
    speakers = table("speakers", [{"id": name, "gender": "m" if name in MEN else "f"} for name in MEN + WOMEN])
    return Corpus(info, recordings, utterances, table("votes", votes), table("words", words), speakers, sources)


def _find_wavs(files: Files) -> dict[str, Path]:
    """Find the recordings by their names. Version 2.0.0 has laryngograms of the same names, which are not speech."""
    wavs = {}
    for name, paths in files.items():
        speech = [path for path in paths if path.parent.name.lower() != "laryngo"]
        if speech and (match := NAME.fullmatch(name)):
            speaker, sentence, emotion, take = match.groups()
            wavs[speaker + sentence + emotion.upper() + take] = single_copy(speech)
    return dict(sorted(wavs.items()))


def _original_wavs(root: Path, files: Files) -> dict[str, Path]:
    """Find the recordings of the original release, and tell the user of any others."""
    wavs = _find_wavs(files)
    original = set()
    for entry in _TAKES.split():
        stem, takes = entry.split(":")
        original |= {stem + take for take in re.findall("..", takes)}
    others = sorted(wavs.keys() - original)
    others += [name for name in files if name.endswith(".wav") and not NAME.fullmatch(name)]
    if wavs and others:
        note(f"{root}: left out {len(others)} files that are not among EmoDB's original {FILES}: {others[0]}, ...")
    return {name: path for name, path in wavs.items() if name in original}


def _utterance(name: str, duration: float) -> dict[str, object]:
    """Make the row of the table of utterances for one file."""
    speaker = name[:2]
    return {
        "id": f"{speaker}-{name}",
        "turn": f"{speaker}-{name}",
        "recording": name,
        "speaker": speaker,
        "start": 0.0,
        "end": duration,
        "text": SENTENCES[name[2:5]].replace("-", ""),
        "subsets": "" if name in DOUBTED else "recognised",
    }


def _syllable_file(name: str, files: Files) -> Path:
    for suffix in ("silb", "labsilb"):  # 13a01Wb.silb is empty
        for path in files.get(f"{name.lower()}.{suffix}", []):
            if path.read_bytes().strip():
                return path
    raise EmemeError(f"{name} has no syllables in silb/ or labsilb/, though others do; unpack the corpus again")


def read_words(path: Path, sentence: str, duration: float) -> list[Interval]:
    """Time the words of a sentence by its file of syllables."""
    syllables = _read_syllables(path, duration)
    expected = len(SENTENCES[sentence].replace("-", " ").split())
    if len(syllables) != expected:
        raise EmemeError(f"{path}: has {len(syllables)} syllables, but {sentence} has {expected}; unpack it again")
    words = []
    first = 0
    for word in SENTENCES[sentence].split():
        last = first + word.count("-")
        start = syllables[first][0]
        end = min(max(syllables[last][1], start + 0.001), duration)
        words.append((start, end, word.replace("-", "")))
        first = last + 1
    return words


def _read_syllables(path: Path, duration: float) -> list[Interval]:
    """Read lines that give a syllable's start. `(` is a pause and `.` the end."""
    with legacy_encoding(GERMAN_ENCODING):
        lines = list(numbered_lines(path))
    # A labsilb file has a header up to `#`, and a colour between the time and the syllable.
    header_length = max((count for count, (_, line) in enumerate(lines, 1) if line == "#"), default=0)
    times: list[float] = []
    marks = []
    for number, line in lines[header_length:]:
        fields = line.split()
        earliest = times[-1] if times else 0.0
        try:
            times.append(float(fields[0]))
            marks.append(fields[2] if header_length else fields[1])
            if not earliest <= times[-1] <= duration + 0.5:
                raise ValueError
        except ValueError, IndexError:
            raise EmemeError(
                f"{path}:{number}: {line!r} should be a rising time in the audio, and a syllable"
            ) from None
    return [(start, end, mark) for start, end, mark in zip(times, times[1:], marks) if mark not in ("(", ".")]


def download_emodb(target: Path, urls: Sequence[str] = URLS) -> Path:
    """Download and unpack the corpus into `target`, unless it is there. The addresses are tried in turn."""
    if target.is_dir():
        return target
    target.parent.mkdir(parents=True, exist_ok=True)
    failures = []
    for url in urls:
        say(f"Downloading EmoDB (40 MB) from {url}")
        with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
            try:
                _fetch(url, Path(scratch, "emodb.zip"))
                _unpack(Path(scratch, "emodb.zip"), Path(scratch, "emodb"))
                wavs = _find_wavs(files_by_name(Path(scratch, "emodb")))
                if hashlib.sha256(b"".join(path.read_bytes() for path in wavs.values())).hexdigest() != WAVS_SHA256:
                    raise ValueError("its audio does not have EmoDB's checksum")
                return Path(scratch, "emodb").rename(target)
            except _DOWNLOAD_FAILURES as error:
                failures.append(f"  {url}: {error}\n")
    raise EmemeError(
        f"EmoDB could not be downloaded:\n{''.join(failures)}Fetch it by other means, unpack it, and pass"
        " --corpus FOLDER. To try the recipe without it, pass --corpus synthetic"
    )


def _fetch(url: str, path: Path) -> None:
    with urllib.request.urlopen(url, timeout=30) as response, path.open("wb") as file:
        size = int(response.headers.get("Content-Length", 0)) or None
        with tqdm(total=size, unit="B", unit_scale=True, disable=None) as progress:
            while block := response.read(1 << 16):
                progress.update(file.write(block))
                if file.tell() > MAX_DOWNLOAD_BYTES:
                    raise ValueError("it is far larger than EmoDB")


def _unpack(archive: Path, folder: Path) -> None:
    with zipfile.ZipFile(archive) as members:
        if sum(member.file_size for member in members.infolist()) > MAX_DOWNLOAD_BYTES:
            raise ValueError("it unpacks to far more than EmoDB")
        members.extractall(folder)  # drops `..` and leading slashes, and makes no links
    shutil.rmtree(folder / "__MACOSX", ignore_errors=True)
