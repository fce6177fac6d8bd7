// The service's page: a file that is dropped, or the microphone with live results.

const LIVE_SPAN_SECONDS = 20;
const LIVE_ROWS = 10;
const LIVE_PEAK_RATE = 50;
const PROVISIONAL_SECONDS = 0.5;

const palette = new Palette(DATA.classes);
const viewer = new Viewer();
let upload = null; // the AbortController of the file on its way
let live = null;

function report(status, error = "", notes = []) {
  byId("notes").textContent = notes.join(". ");
  byId("status").textContent = status;
  byId("error").textContent = error;
}

function clear() {
  upload?.abort();
  live?.abandon();
  viewer.timeline.setSound(null);
  byId("viewer").hidden = true;
}

async function send(file) {
  clear();
  if (file.size > DATA.limits.megabytes * 1e6) {
    report("", `${file.name} is larger than this server's limit of ${DATA.limits.megabytes} MB.`);
    return;
  }
  report(`Listening to ${file.name}…`);
  upload = new AbortController();
  try {
    const query = new URLSearchParams({ name: file.name, timeline: true, transcribe: byId("transcribe").checked });
    if (byId("speakers").checked) query.set("speakers", "auto");
    const response = await request(`predict?${query}`, { method: "POST", body: file, signal: upload.signal });
    const { results, summary, timeline } = await response.json();
    report(file.name, "", JSON.parse(response.headers.get("Ememe-Notes") ?? "[]"));
    viewer.show(unpacked({ ...timeline, results, summary }));
    viewer.timeline.setSound(new Blob([fromBase64(timeline.sound)], { type: "audio/mpeg" }));
    byId("play").focus();
  } catch (error) {
    if (error.name !== "AbortError") report("", error.message);
  }
}

/** A bar for each class, and the value of each number, of the latest speech. */
function showMeters(result) {
  const cells = [];
  for (const { name } of palette.classes) {
    const score = result?.scores[name] ?? 0;
    const bar = palette.paint(element("span"), name);
    bar.style.width = `${100 * score}%`;
    cells.push(element("span", {}, name), element("div.shares", {}, bar), element("span", {}, percent(score)));
  }
  for (const target of DATA.targets) {
    cells.push(
      element("span", {}, target),
      element("span"),
      element("span", {}, result ? decimal(result.values[target]) : "–"),
    );
  }
  byId("meters").replaceChildren(...cells);
}

/** Sends the microphone to the server, and keeps the audio here so that it can be played afterwards. */
class LiveSession {
  constructor(microphone) {
    this.microphone = microphone;
    this.blocks = [];
    this.wave = [];
    this.results = [];
    this.provisional = [];
    this.seconds = 0;
    const address = new URL("stream", location.href.replace(/^http/, "ws"));
    address.search = new URLSearchParams({ rate: microphone.rate, provisional: PROVISIONAL_SECONDS });
    if (TOKEN) address.searchParams.set("token", TOKEN);
    this.socket = new WebSocket(address);
    this.socket.onopen = () => microphone.start((block) => this.send(block));
    this.socket.onmessage = (event) => this.receive(JSON.parse(event.data));
    this.socket.onclose = (event) => this.finish(event.code === 1000 ? "" : "The connection to ememe was lost.");
    this.setControls(true);
    showMeters(null);
    this.showLatest();
    report("Listening. Speak, and each phrase gets its label when you pause.");
  }

  setControls(isLive) {
    byId("microphone").textContent = isLive ? "Stop" : "Use the microphone";
    byId("microphone").classList.toggle("primary", isLive);
    byId("choose").classList.toggle("primary", !isLive);
    byId("meters").hidden = !isLive;
    byId("viewer").classList.toggle("live", isLive);
  }

  send(block) {
    this.socket.send(block);
    this.blocks.push(new Blob([block]));
    const start = this.seconds;
    this.seconds += block.length / this.microphone.rate;
    while (this.wave.length < Math.round(this.seconds * LIVE_PEAK_RATE)) {
      const first = Math.max(0, (this.wave.length / LIVE_PEAK_RATE - start) * this.microphone.rate);
      const samples = block.subarray(first, first + this.microphone.rate / LIVE_PEAK_RATE);
      const peak = samples.reduce((largest, sample) => Math.max(largest, Math.abs(sample)), 0);
      this.wave.push(Math.round(255 * Math.sqrt(peak / 32768)));
    }
    this.draw();
  }

  draw() {
    const view = { start: Math.max(0, this.seconds - LIVE_SPAN_SECONDS), span: LIVE_SPAN_SECONDS };
    viewer.timeline.show(this.recording([...this.results, ...this.provisional]), view);
  }

  receive(message) {
    if (message.error) {
      this.error = message.error;
      return;
    }
    this.provisional = message.provisional ? [message] : [];
    showMeters(message);
    if (message.provisional) return;
    this.results.push(message);
    this.showLatest();
  }

  showLatest() {
    viewer.show(this.recording(this.results.slice(-LIVE_ROWS).reverse()));
    this.draw();
  }

  recording(results) {
    const lanes = [{ speaker: "", wave: 0 }];
    return {
      ...DATA,
      duration: this.seconds,
      results,
      summary: [],
      lanes,
      waves: [this.wave],
      peakRate: LIVE_PEAK_RATE,
    };
  }

  /** Ask for the last results. The server then closes the connection. */
  stop() {
    this.microphone.close();
    if (this.socket.readyState === WebSocket.OPEN) this.socket.send("end");
    else this.abandon();
  }

  abandon() {
    this.socket.onclose = null;
    this.socket.close();
    this.microphone.close();
    this.setControls(false);
    report("");
    live = null;
  }

  finish(error) {
    this.abandon();
    report(this.seconds ? "From the microphone" : "", this.error ?? error);
    if (!this.seconds) return;
    viewer.show(this.recording(this.results));
    viewer.timeline.setSound(wavOf(this.blocks, this.microphone.rate));
    byId("play").focus();
  }
}

byId("microphone").onclick = async () => {
  if (live) return live.stop();
  clear();
  byId("microphone").disabled = true;
  try {
    live = new LiveSession(await Microphone.open());
  } catch (error) {
    report("", error.message);
  }
  byId("microphone").disabled = false;
};
byId("choose").onclick = () => byId("file").click();
byId("file").onchange = ({ target }) => {
  if (target.files.length) send(target.files[0]);
  target.value = "";
};
document.ondragover = (event) => {
  event.preventDefault();
  byId("drop").classList.add("over");
};
document.ondragleave = () => byId("drop").classList.remove("over");
document.ondrop = (event) => {
  event.preventDefault();
  byId("drop").classList.remove("over");
  if (event.dataTransfer.files.length) send(event.dataTransfer.files[0]);
};
byId("openapi").search = location.search;
const { megabytes, seconds } = DATA.limits;
const longest = seconds % 60 ? counted(seconds, "second") : counted(seconds / 60, "minute");
byId("limits").textContent = `Up to ${megabytes} MB and ${longest}.`;
