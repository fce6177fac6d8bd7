// The recordings on the service's page, and their way through the server.
//
// A job keeps its file and its last result whatever happens to it later, so a retry or a failure erases nothing.

const MOST_AT_ONCE = 4; // a browser opens only six connections to a server

class Jobs extends EventTarget {
  all = [];

  get active() {
    return this.all.filter(({ status }) => status === "waiting" || status === "running");
  }

  /** Add a file. A recording from the microphone comes with what it was given live, as its first `result`. */
  add(file, name, query, result = null) {
    const job = { id: String(this.all.length + 1), file, name, result, isRecorded: result !== null };
    this.all.push(job);
    this.start(job, query);
    return job;
  }

  start(job, query) {
    this.change(job, { status: "waiting", query, error: "", sent: 0 });
  }

  cancel(job) {
    job.stopper?.abort();
    this.change(job, { status: "failed", error: "Cancelled." });
  }

  change(job, changes) {
    Object.assign(job, changes);
    clearTimeout(this.due);
    this.due = setTimeout(() => this.advance()); // once for a whole folder
  }

  advance() {
    const free = Math.min(DATA.cores, MOST_AT_ONCE) - this.all.filter(({ status }) => status === "running").length;
    for (const job of this.all.filter(({ status }) => status === "waiting").slice(0, free)) this.run(job);
    this.dispatchEvent(new Event("change"));
  }

  async run(job) {
    const { file, name } = job;
    const { signal } = (job.stopper = new AbortController());
    job.status = "running";
    try {
      if (!file.size) throw new Error("It is empty.");
      if (file.size > DATA.limits.megabytes * 1e6)
        throw new Error(`It is larger than this server's limit of ${DATA.limits.megabytes} MB.`);
      await file
        .slice(0, 1)
        .arrayBuffer()
        .catch(() => {
          throw new Error("It can no longer be read; choose it again.");
        });
      if (signal.aborted) return;
      const query = new URLSearchParams({ ...job.query, name, timeline: true });
      const onProgress = (sent) => this.change(job, { sent });
      const { timeline, notes } = await request(`predict?${query}`, { body: file, signal, onProgress });
      this.change(job, { status: "done", result: { ...kept(timeline), notes } });
    } catch (error) {
      if (!signal.aborted) this.change(job, { status: "failed", error: error.message });
    }
  }
}

/** Keep the server's answer, with all that is large as Blobs, which a browser may move to its disk. */
function kept({ recording, sounds, entry, files }) {
  const elements = sounds.map(
    (sound, side) => `<script type="text/plain" class="sound" data-side="${side}">${sound}<\/script>\n`,
  );
  const blobs = Object.entries(files).map(([suffix, text]) => [
    suffix,
    new Blob([text, ...(suffix === "html" ? elements : [])]),
  ]);
  return {
    recording: unpacked(recording),
    sounds: sounds.map((sound) => new Blob([fromBase64(sound)], { type: "audio/mpeg" })),
    entry,
    files: Object.fromEntries(blobs),
  };
}

/** Return each file in some dropped entries as a file and its path. Of a folder, only recordings are taken. */
async function droppedFiles(entries, isInFolder = false) {
  const found = [];
  for (const entry of entries) {
    const path = entry.fullPath.slice(1);
    if (entry.isDirectory) {
      const reader = entry.createReader();
      for (let some; (some = await new Promise(reader.readEntries.bind(reader))).length;)
        found.push(...(await droppedFiles(some, true)));
    } else if (!isInFolder || isRecording(path)) found.push([await new Promise(entry.file.bind(entry)), path]);
  }
  return found;
}

function isRecording(path) {
  const isHidden = path.split("/").some((part) => part.startsWith("."));
  return !isHidden && DATA.suffixes.some((suffix) => path.toLowerCase().endsWith(suffix));
}
