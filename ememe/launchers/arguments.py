"""Kaldi's launcher line: `[--option value]... [JOB=1:N] <log> <command...>`."""

import re
import shlex
from dataclasses import dataclass

from ememe.errors import EmemeError

USAGE = "usage: [--mem 4G] [--num-threads N] [--gpu N] [--max-jobs-run N] [--OTHER VALUE] [JOB=1:N] <log> <command...>"
OPERATORS = ("|", "||", "&&", ";", "<", ">", ">>", "2>", "2>&1")  # a word of its own works as in a shell
ENDED = "# Ended (code "


@dataclass
class Request:
    options: dict[str, str]
    variable: str | None
    numbers: range
    log: str
    command: list[str]

    def log_of(self, number: object) -> str:
        return self.log.replace(self.variable, str(number)) if self.variable else self.log

    def count(self, option: str, default: int) -> int:
        value = self.options.get(option, str(default))
        if not value.isdecimal():
            raise EmemeError(f"--{option} {value}: should be a whole number")
        return int(value)

    def script(self) -> str:
        """Bash that runs job number $1, and ends its output with the exit status."""
        pieces = (word.split(self.variable) if self.variable else [word] for word in self.command)
        line = " ".join(p[0] if p[0] in OPERATORS and not p[1:] else '"$1"'.join(map(shlex.quote, p)) for p in pieces)
        return (
            f'printf "# %s\\n" {shlex.quote(shlex.join(self.command))} "Job $1 started on $(uname -n) at $(date)"\n'
            f'( set -o pipefail; {line} )\nstatus=$?\necho "{ENDED}$status) at $(date)"\nexit $status\n'
        )


def parse(words: list[str]) -> Request:
    words, options = list(words), {}
    variable, numbers = None, range(1, 2)
    while words:
        if array := re.fullmatch(r"([A-Za-z_]\w*)=(\d+)(?::(\d+))?", words[0]):
            variable, numbers = array[1], range(int(array[2]), int(array[3] or array[2]) + 1)
            words.pop(0)
        elif words[0].startswith("--"):
            name, equals, value = words.pop(0)[2:].partition("=")
            is_switch = not words or words[0].startswith("--") or re.fullmatch(r"\w+=\d+:\d+", words[0])
            options[name] = value if equals or is_switch else words.pop(0)
        else:
            break
    if len(words) < 2 or not numbers or numbers[0] < 1:
        raise EmemeError(USAGE)
    if len(numbers) > 1 and str(variable) not in words[0]:
        raise EmemeError(f"the log {words[0]} needs {variable} in its name, so that each job has its own")
    return Request(options, variable, numbers, words[0], words[1:])


def megabytes(size: str) -> int:
    if not (parts := re.fullmatch(r"(\d+(?:\.\d+)?)([MGT]?)B?", size.upper())):
        raise EmemeError(f"--mem {size}: should be like 500M or 4G")
    return round(float(parts[1]) * 1024 ** "MGT".index(parts[2] or "M"))
