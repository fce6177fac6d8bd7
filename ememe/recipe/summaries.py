"""exp/results.csv, the report and their like. They lie among the user's own files, so it is recorded which are ours."""

import hashlib
from dataclasses import asdict, dataclass, field
from pathlib import Path

from ememe.errors import EmemeError, say
from ememe.files import content_digest, read_json, unused_name, write_json, write_text

_SUMMARY_FILES = ("results.csv", "RESULTS", "report.html")  # every run has these
_SUMMARY_FOLDERS = ("tables", "figures")
_SUMMARY_RECORD = ".summarised"


@dataclass
class _Summaries:
    """The record of which files in exp/ are ours."""

    source: str = ""  # a digest of what the files were made from
    digests: list[str] = field(default_factory=list)  # of their contents
    names: list[str] = field(default_factory=list)  # their paths below exp/


def check_summaries_are_ours(exp: Path) -> None:
    """Refuse to go on if something of the user's has a summary's name."""
    for name in _SUMMARY_FILES:
        if (exp / name).exists() and not (exp / _SUMMARY_RECORD).exists():
            raise EmemeError(f"{exp / name}: was not made by this recipe, so it is not replaced; move it away")
    for name in _SUMMARY_FOLDERS:
        if (exp / name).exists() and not (exp / name).is_dir():
            raise EmemeError(f"{exp / name}: is a file, and this recipe writes a folder of that name; move it away")


def summaries_are_up_to_date(exp: Path, source: str) -> bool:
    """Tell whether they are all there, and were made from what has the digest `source`."""
    record = _recorded_summaries(exp)
    return record.source == source and all((exp / name).is_file() for name in record.names)


def summary_names(exp: Path) -> list[str]:
    """Name the files and the folders of files that were last written."""
    return list(dict.fromkeys(Path(name).parts[0] for name in _recorded_summaries(exp).names))


def write_summaries(exp: Path, source: str, texts: dict[str, str]) -> None:
    """Write the files, and remove ours that no longer hold. What the user wrote or edited is never lost."""
    new = [hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest() for text in texts.values()]
    old = _recorded_summaries(exp)
    known = old.digests + new
    either = _Summaries("", known, sorted({*old.names, *texts}))
    write_json(exp / _SUMMARY_RECORD, asdict(either))  # so that either version is known after a kill
    for name in set(old.names) - texts.keys():
        if (exp / name).is_file() and content_digest(exp / name) in known:
            (exp / name).unlink()
    for name, text in texts.items():
        path = exp / name
        if path.exists() and content_digest(path) not in known:
            kept = path.rename(unused_name(path.with_name(f"{path.name}.kept")))
            say(f"{path} may have been edited, so it is kept as {kept.name}")
        write_text(path, text)
    write_json(exp / _SUMMARY_RECORD, asdict(_Summaries(source, new, list(texts))))


def _recorded_summaries(exp: Path) -> _Summaries:
    try:
        return _Summaries(**read_json(exp / _SUMMARY_RECORD))
    except OSError, ValueError, TypeError:  # without a record, every file counts as the user's
        return _Summaries()
