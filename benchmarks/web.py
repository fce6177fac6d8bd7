"""The service on loopback, the saved pages and the label table. The server has one core, and its callers the others."""

import asyncio
import json
import os
import time
from contextlib import closing, contextmanager

import numpy as np
import psutil
import websockets

import ememe
from benchmarks.common import EMEME, RATE, RAVDESS, files, fresh, process, talk
from ememe.audio import write_wav
from ememe.formats.tables import LABEL_COLUMNS
from tests.web.servers import answer_of, running, wait_until

TIMED, HEADER = False, ["Measure", "Value"]
MODEL = os.environ.get("EMEME_BENCHMARK_MODEL")  # by default, the ready model
MODEL_OPTION = ("--model", MODEL) if MODEL else ()
STREAM_COUNTS = [int(count) for count in os.environ.get("EMEME_BENCHMARK_STREAMS", "50 100 200").split()]
STREAM_SECONDS = 20
BLOCK_SECONDS = 0.1


@contextmanager
def service():
    """Yield a server and its processes, which share one core."""
    with running("serve", *MODEL_OPTION, "--cores", 1, "--max-streams", 1000) as server:
        front = psutil.Process(server.process.pid)
        processes = [front, *front.children()]
        for each in processes:
            each.cpu_affinity([max(os.sched_getaffinity(0))])
        yield server, processes


def cpu_seconds(processes):
    return sum(sum(each.cpu_times()[:2]) for each in processes)


def post(connection, body):
    connection.request("POST", "/predict", body)
    assert answer_of(connection).status == 200


def uploads():
    """CPU time of all the server's processes, against that of `predict` on the same files, in turns."""
    recognizer, work = ememe.load(MODEL), fresh("uploads")
    write_wav(work / "long.wav", [talk(300)])
    cases = {"RAVDESS's sentences": files(RAVDESS)[::7], "5 minutes": [work / "long.wav"] * 2}
    with service() as (server, processes):
        recognizer.predict(files(RAVDESS)[0])
        server.call("/predict", files(RAVDESS)[0].read_bytes())
        for name, paths in cases.items():
            ours = served = 0.0
            for part in np.array_split(np.array(paths), min(len(paths), 6)):
                start = time.process_time()
                for path in part:
                    recognizer.predict(path)
                ours += time.process_time() - start
                start = cpu_seconds(processes)
                with closing(server.connection()) as connection:
                    for path in part:
                        post(connection, path.read_bytes())
                served += cpu_seconds(processes) - start
            yield [f"Uploads of {name}, against the Python interface", f"{100 * ours / served:.0f} % of its throughput"]


async def delays_of_one_stream(port, blocks, closing_blocks, start):
    """Send blocks in real time, and return how long after the block that closed its unit each label came."""

    async def send():
        for number, block in enumerate(blocks):
            await asyncio.sleep(start + number * BLOCK_SECONDS - time.monotonic())
            await socket.send(block)

    async with websockets.connect(f"ws://127.0.0.1:{port}/stream?rate={RATE}", proxy=None) as socket:
        sending = asyncio.create_task(send())
        delays = []
        for number in closing_blocks:
            assert "label" in json.loads(await socket.recv())
            delays.append(time.monotonic() - start - number * BLOCK_SECONDS)
        await sending
    return delays


def streams():
    recognizer = ememe.load(MODEL)
    talks = []
    for samples in np.split(np.rint(32767 * talk(5 * STREAM_SECONDS)).astype(np.int16), 5):
        blocks = [block.tobytes() for block in np.split(samples, round(STREAM_SECONDS / BLOCK_SECONDS))]
        stream = recognizer.stream(RATE)
        talks.append((blocks, [number for number, block in enumerate(blocks) for _ in stream.feed(block)]))

    async def all_streams(port, count):
        starts = time.monotonic() + 2 + np.random.default_rng(0).uniform(0, 4, count)  # people do not pause in step
        each = [delays_of_one_stream(port, *talks[number % len(talks)], start) for number, start in enumerate(starts)]
        return np.concatenate(await asyncio.gather(*each))

    with service() as (server, processes):
        for count in STREAM_COUNTS:
            before = [cpu_seconds([each]) for each in processes]
            delays = asyncio.run(all_streams(server.port, count))
            loads = [100 * (cpu_seconds([each]) - start) / STREAM_SECONDS for each, start in zip(processes, before)]
            yield [
                f"{count} live streams on one core: from a unit's closing to its label",
                f"median {np.median(delays):.2f} s, longest {delays.max():.2f} s;"
                f" {sum(loads):.0f} % of the core, {loads[0]:.0f} of them for HTTP",
            ]


def memory():
    clip = fresh("memory") / "clip.wav"
    write_wav(clip, [talk(1.8)[RATE:]])
    with service() as (server, processes), closing(server.connection()) as connection:
        for number in range(1, 10_001):
            post(connection, clip.read_bytes())
            if number in (100, 1000, 10_000):
                megabytes = sum(each.memory_full_info().pss for each in processes) / 1e6
                yield [f"Memory of all processes after {number} uploads", f"{megabytes:.0f} MB"]


def cores():
    """Every worker has its own copy of the model."""
    for count in (1, 2, 4):
        with running("serve", *MODEL_OPTION, "--cores", count) as server:
            front = psutil.Process(server.process.pid)
            processes = [front, *front.children()]
            megabytes = sum(each.memory_full_info().pss for each in processes) / 1e6
            yield [f"Start with --cores {count}", f"{cpu_seconds(processes):.1f} s of CPU time; {megabytes:.0f} MB"]


def pages():
    work = fresh("pages")
    for seconds in (10, 7200):
        write_wav(work / "talk.wav", [talk(min(seconds, 600))] * max(1, seconds // 600))
        predict = (*EMEME, "predict", *MODEL_OPTION, work / "talk.wav", "-o")
        lines, page = (process(*predict, work / f"{seconds}.{kind}") for kind in ("jsonl", "html"))
        megabytes = (work / f"{seconds}.html").stat().st_size / 1e6
        cost = f"{page.cpu_seconds:.1f} s, against {lines.cpu_seconds:.1f} s for JSON lines; {megabytes:.1f} MB"
        yield [f"The page of {seconds} s", cost]


def answers():
    """From a key to the next clip's sound, with a table that has labels already."""
    work = fresh("answers")
    write_wav(work / "talk.wav", [talk(60)])
    for rows in (10, 100_000):
        table = work / f"{rows}.csv"
        table.write_text(
            ",".join(LABEL_COLUMNS) + "\n" + "".join(f"{n // 50}.wav,a,,{n},{n + 1},joy\n" for n in range(rows))
        )
        with running("label", *MODEL_OPTION, work / "talk.wav", "-o", table) as server:
            wait_until(lambda: server.call("/state").body["clip"])
            state, start = server.call("/state").body, cpu_seconds([psutil.Process(server.process.pid)])
            for _ in range(10):
                state = server.call("/answer", json.dumps({"clip": state["clip"]["id"], "label": "joy"})).body
                server.call(f"/clips/{state['clip']['id']}")
            seconds = (cpu_seconds([psutil.Process(server.process.pid)]) - start) / 10
        yield [f"`ememe label`, from an answer to the next clip, with {rows} rows", f"{1000 * seconds:.0f} ms"]


PARTS = (uploads, streams, memory, cores, pages, answers)
