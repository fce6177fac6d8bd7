"""Reading text files that people and other programs saved."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path

from ememe.errors import EmemeError, naming_denial, note

# What editors and spreadsheets write. Among all that chardet knows, a few labels often look like a rare one.
ENCODINGS = (
    *("ascii", "utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp874", "cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "koi8-r", "mac-roman"),
    *("gb18030", "big5hkscs", "cp932", "euc-jp", "cp949"),
)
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
    with naming_denial():
        data = path.read_bytes()
    if b"\0" in data:  # UTF-16, which without its mark can also be valid UTF-8
        encoding = _guess_encoding(path, data)
    else:
        with suppress(UnicodeDecodeError):
            return data.decode("utf-8-sig")
        encoding = _named_encoding.get() or _guess_encoding(path, data)
    try:
        return data.decode(encoding).removeprefix("\ufeff")
    except UnicodeError:
        raise EmemeError(
            f"{path}: is no text in {encoding}; save it as UTF-8, or give a recipe --set corpus.encoding=NAME"
        ) from None


def numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Yield the lines that are not blank, stripped, each with its number."""
    text = read_text(path).replace("\r\n", "\n").replace("\r", "\n")
    for number, line in enumerate(text.split("\n"), 1):
        if line := line.strip():
            yield number, line


def _guess_encoding(path: Path, data: bytes) -> str:
    import chardet

    guess = chardet.detect(data, max_bytes=len(data), compat_names=False, include_encodings=ENCODINGS)
    encoding = guess["encoding"] or "utf-8"  # chardet names none for binary data
    if not encoding.startswith(("ascii", "utf")):
        _say_encoding(path, encoding)
    return encoding


@cache  # once for each file, however often it is read
def _say_encoding(path: Path, encoding: str) -> None:
    note(
        f"{path} is read as {encoding}. If that is wrong, save it as UTF-8, or give a recipe --set corpus.encoding=NAME"
    )
