"""`ememe predict` on many files: on one core and on two, and from 10,000 files to 100,000."""

import os

from benchmarks.common import EMEME, RATE, RAVDESS, files, fluent_talk, fresh, process
from ememe.audio import write_wav

TIMED = False  # it chooses its own cores
HEADER = ["Files", "Output", "Cores", "Seconds", "CPU seconds", "GB", "Again, with nothing new: seconds", "GB"]
OUTPUTS = {
    "CSV and summary": ("-o", "rows.csv", "--summary", "summary.csv"),
    "Pages and index": ("--format", "html", "-o", "pages"),
}


def row(name, folder, output, cores):
    pinned = ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))
    line = ("taskset", "-c", pinned, "env", "-u", "OMP_NUM_THREADS", *EMEME, "predict", folder, *OUTPUTS[output])
    work = fresh("batch")
    first, again = (process(*line, cwd=work) for _ in range(2))
    fresh("batch")
    return [name, output, cores, first.seconds, first.cpu_seconds, first.gigabytes, again.seconds, again.gigabytes]


def cores():
    calls = fresh("calls")
    for number in range(40):
        write_wav(calls / f"{number}.wav", [fluent_talk(60 + 7 * number)[7 * number * RATE :]])
    for name, folder in ((f"{len(files(RAVDESS))} of 3.7 s", RAVDESS), ("40 of a minute", calls)):
        for output in OUTPUTS:
            for count in (1, 2):
                yield row(name, folder, output, count)


def scale():
    """Files of half a second, of which a fifth hold speech, so that what each costs beside its audio shows."""
    clips = fresh("clips")
    for number, clip in enumerate(fluent_talk(50).reshape(100, -1)):
        write_wav(clips / f"{number}.wav", [clip * (number % 5 == 0)])
    for count in (10_000, 100_000):
        folder = fresh("many")
        for number in range(count):
            os.link(clips / f"{number % 100}.wav", folder / f"call-{number:06d}.wav")
        for output in OUTPUTS:
            yield row(f"{count:,} of 0.5 s", folder, output, 2)


PARTS = (cores, scale)
