"""The Berlin Database of Emotional Speech (Burkhardt et al. 2005): 10 actors, 10 sentences, 7 emotions, 535 files."""

import re
from pathlib import Path

from ememe.corpora.common import files_by_name, is_synthetic, only
from ememe.corpus import Corpus, Info, recording_row, table
from ememe.errors import EmemeError, say
from ememe.text import numbered_lines

FILES, SECONDS = 535, 1487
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
NAME = re.compile(rf"({'|'.join(MEN + WOMEN)})({'|'.join(SENTENCES)})([WLEAFNT])([a-z])\.wav", re.IGNORECASE)


def find_wavs(files: dict[str, list[Path]]) -> dict[str, Path]:
    matches = ((NAME.fullmatch(name), paths) for name, paths in files.items())
    return dict(sorted((f"{m[1]}{m[2]}{m[3].upper()}{m[4]}", only(paths)) for m, paths in matches if m))


def read_emodb(root: Path) -> Corpus:
    files = files_by_name(root)
    wavs, synthetic = find_wavs(files), is_synthetic(files)
    if not wavs:
        raise EmemeError(f"{root}: holds no EmoDB file such as 03a01Fa.wav; leave --corpus out to download the corpus")
    has_words = any(name.endswith((".silb", ".labsilb")) for name in files)
    recordings, utterances, votes, words, sources = [], [], [], [], []
    for name, path in wavs.items():
        recordings.append(recording_row(name, path))
        span = {"turn": f"{name[:2]}-{name}", "start": 0.0, "end": recordings[-1]["duration"]}
        text, subsets = SENTENCES[name[2:5]].replace("-", ""), "" if name in DOUBTED else "recognised"
        utterances.append(span | {"id": span["turn"], "recording": name, "speaker": name[:2]})
        utterances[-1] |= {"text": text, "subsets": subsets}
        votes.append(span | {"label": EMOTIONS[name[5]]})
        if has_words:
            sources.append(_syllable_file(name, files))
            words += [{"turn": span["turn"]} | word for word in read_words(sources[-1], name[2:5], span["end"])]
    seconds = sum(recording["duration"] for recording in recordings)
    if not synthetic and len(wavs) == FILES and abs(seconds - SECONDS) > 2:
        raise EmemeError(f"{root}: lasts {seconds:.0f} s, not {SECONDS} s, so its files were cut; get a whole copy")
    info = Info("emodb", "CC BY 4.0 (Burkhardt et al. 2005)", "german", synthetic, not synthetic and len(wavs) == FILES)
    if not synthetic and not info.complete:
        info.notes.append(f"This copy of EmoDB has {len(wavs)} of the {FILES} files.")
    if not has_words:
        say(f"{root} has no silb folder, so there are no timed words")
    speakers = [{"id": speaker, "gender": "m" if speaker in MEN else "f"} for speaker in MEN + WOMEN]
    return Corpus(
        info,
        table("recordings", recordings),
        table("utterances", utterances),
        table("votes", votes),
        table("words", words),
        table("speakers", speakers),
        sources,
    )


def _syllable_file(name: str, files: dict[str, list[Path]]) -> Path:
    for suffix in ("silb", "labsilb"):  # 13a01Wb.silb is empty
        for path in files.get(f"{name.lower()}.{suffix}", []):
            if path.read_bytes().strip():
                return path
    raise EmemeError(f"{name} has no syllables in silb/ or labsilb/, though others do; unpack the corpus again")


def read_words(path: Path, sentence: str, duration: float) -> list[dict]:
    """Lines give a syllable's start. `(` is a pause and `.` the end."""
    lines = list(numbered_lines(path))
    header = max((position + 1 for position, (_, line) in enumerate(lines) if line == "#"), default=0)
    marks: list[tuple[float, str]] = []
    for number, line in lines[header:]:
        try:
            marks.append((float(line.split()[0]), line.split()[2 if header else 1]))
            if not (marks[-2][0] if len(marks) > 1 else 0) <= marks[-1][0] <= duration + 0.5:
                raise ValueError
        except (ValueError, IndexError):
            raise EmemeError(
                f"{path}:{number}: {line!r} should be a rising time in the audio, and a syllable"
            ) from None
    syllables = [(start, end) for (start, mark), (end, _) in zip(marks, marks[1:]) if mark not in ("(", ".")]
    expected = len(SENTENCES[sentence].replace("-", " ").split())
    if len(syllables) != expected:
        raise EmemeError(f"{path}: has {len(syllables)} syllables, but {sentence} has {expected}; unpack it again")
    words = []
    for word in SENTENCES[sentence].split():
        own, syllables = syllables[: word.count("-") + 1], syllables[word.count("-") + 1 :]
        end = min(max(own[-1][1], own[0][0] + 0.001), duration)
        words.append({"start": own[0][0], "end": end, "word": word.replace("-", "")})
    return words
