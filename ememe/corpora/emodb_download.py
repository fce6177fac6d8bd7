"""Fetching EmoDB. No checksum of the archive is published, so its wavs are checked instead."""

import hashlib
import http.client
import shutil
import tempfile
import urllib.request
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path

from tqdm import tqdm

from ememe.corpora.common import files_by_name
from ememe.corpora.emodb import find_wavs
from ememe.errors import EmemeError, say

URLS = ("http://emodb.bilderbar.info/download/download.zip", "https://zenodo.org/records/7447302/files/emodb.zip")
SHA256 = "7e15f6425c03ab65b11c72614f68d7b16d37772474bb3b648b0b5fef0bbb7c13"  # of all wavs, in order of their names
MAX_BYTES = 500_000_000  # ten times the corpus
_FAILURES = (OSError, ValueError, EmemeError, zipfile.BadZipFile, zlib.error, http.client.HTTPException)


def download_emodb(target: Path, urls: Sequence[str] = URLS, sha256: str = SHA256) -> Path:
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
                wavs = find_wavs(files_by_name(Path(scratch, "emodb")))
                if hashlib.sha256(b"".join(path.read_bytes() for path in wavs.values())).hexdigest() != sha256:
                    raise ValueError("its audio does not have EmoDB's checksum")
                return Path(scratch, "emodb").rename(target)
            except _FAILURES as error:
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
                if file.tell() > MAX_BYTES:
                    raise ValueError("it is far larger than EmoDB")


def _unpack(archive: Path, folder: Path) -> None:
    with zipfile.ZipFile(archive) as members:
        if sum(member.file_size for member in members.infolist()) > MAX_BYTES:
            raise ValueError("it unpacks to far more than EmoDB")
        members.extractall(folder)  # drops `..` and leading slashes, and makes no links
    shutil.rmtree(folder / "__MACOSX", ignore_errors=True)
