"""Reading text files that people and other programs saved."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path

from ememe.errors import EmemeError, say

# What editors and spreadsheets write. Among all that chardet knows, a few labels often look like a rare one.
ENCODINGS = (
    *("utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp874", "cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "koi8-r", "mac-roman"),
    *("gb18030", "big5hkscs", "cp932", "euc-jp", "cp949"),
)
# Western words score about the same in several encodings, while other languages win by far in their own.
PRIORS = {"cp1252": 2.0}
_named_encoding = ContextVar("named_encoding", default="")


@contextmanager
def legacy_encoding(name: str) -> Iterator[None]:
    """Within the block, read files that are not Unicode in this encoding. An empty name has it detected."""
    token = _named_encoding.set(name)
    try:
        yield
    finally:
        _named_encoding.reset(token)


def read_text(path: Path) -> str:
    """Read a text file. If its encoding has to be guessed, say which was taken."""
    data = path.read_bytes()
    is_wide = b"\0" in data  # UTF-16 or UTF-32
    if not is_wide:
        with suppress(UnicodeDecodeError):
            return data.decode("utf-8-sig")
    encoding = _named_encoding.get()
    if is_wide or not encoding:
        encoding = _detect(data if is_wide else _distinct_words(data))
        if not encoding.startswith("utf"):
            _say_encoding(path, encoding)
    try:
        return data.decode(encoding).removeprefix("\ufeff")
    except UnicodeError:
        raise EmemeError(
            f"{path}: is no text in UTF-8 or {encoding}; save it as UTF-8, or give a recipe --set corpus.encoding=NAME"
        ) from None


def numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Yield the lines that are not blank, stripped, each with its number."""
    text = read_text(path).replace("\r\n", "\n").replace("\r", "\n")
    for number, line in enumerate(text.split("\n"), 1):
        if line := line.strip():
            yield number, line


def _distinct_words(data: bytes) -> bytes:
    """Leave out the paths, numbers and repeats of a table, which would drown the little language in it."""
    words = dict.fromkeys(re.split(rb"[\s,;/]+", data))
    return b" ".join(word for word in words if word.isalpha() or not word.isascii())


def _detect(sample: bytes) -> str:
    import chardet

    guesses = chardet.detect_all(
        sample, ignore_threshold=True, max_bytes=len(sample), compat_names=False, include_encodings=ENCODINGS
    )
    best = max(guesses, key=lambda guess: guess["confidence"] * PRIORS.get(guess["encoding"] or "", 1))
    return best["encoding"] or "utf-16"  # chardet names none for binary data


@cache  # once for each file, however often it is read
def _say_encoding(path: Path, encoding: str) -> None:
    say(f"note: {path} is read as {encoding}. If that is wrong, save it as UTF-8 or --set corpus.encoding=NAME")
