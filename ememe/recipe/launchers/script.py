"""The Bash script that runs one job of a request."""

import shlex

from ememe.recipe.launchers.arguments import Request

OPERATORS = ("|", "||", "&&", ";", "<", ">", ">>", "2>", "2>&1")  # a word of its own works as in a shell


def job_script(request: Request) -> str:
    """Return Bash that runs job number $1, and ends its output with the exit status, as Kaldi's run.pl does."""
    command = " ".join(_shell_word(word, request) for word in request.command)
    lines = [
        f'printf "# %s\\n" {shlex.quote(shlex.join(request.command))} "Job $1 started on $(uname -n) at $(date)"',
        f"( set -o pipefail; {command} )",
        "status=$?",
        'echo "# Ended (code $status) at $(date)"',
        "exit $status",
    ]
    return "\n".join(lines) + "\n"


def _shell_word(word: str, request: Request) -> str:
    """Quote a word of the command, with the job's number in place of the variable."""
    if word in OPERATORS:
        return word
    return '"$1"'.join(shlex.quote(piece) for piece in request.split_at_variable(word))
