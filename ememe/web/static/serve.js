// The service's page: files and the microphone become jobs, which are ranked, and of which one is shown.
//
// The address holds the settings `speakers`, `transcribe` and `priors`, and the `job` that is shown.

const LIVE_SPAN_SECONDS = 20;
const LISTED_JOBS = 50;
const MOST_SPEAKERS = 20;
const SETTINGS = ["speakers", "transcribe", "priors"];
const DOWNLOADS = { html: "the page", csv: "CSV", srt: "SRT subtitles", vtt: "WebVTT subtitles" };

const palette = new Palette(DATA.classes);
const jobs = new Jobs();
const viewer = new Viewer();
const ranking = new Ranking((entry, choices) => `#${addressText({ ...settings(), job: entry.link })}&${choices}`);
const state = {
  isAsking: false, // for the microphone
  live: null, // the LiveRecording, while the microphone is on
  awaited: null, // the job to show as soon as it has a result
  shown: null, // the result that the viewer has
  problem: "", // with the last action
};

function update(changes = {}) {
  Object.assign(state, changes);
  draw();
}

function settings() {
  return Object.fromEntries(SETTINGS.filter(address.get).map((name) => [name, address.get(name)]));
}

function usesMicrophone() {
  return state.isAsking || state.live !== null;
}

// Actions

/** Take pairs of a file and its name. */
function addFiles(files) {
  if (!files.length) return update({ problem: "That held no audio or video file." });
  const added = files.sort((a, b) => byName(a[1], b[1])).map(([file, name]) => jobs.add(file, name, settings()));
  update({ problem: "", awaited: added.length === 1 && !usesMicrophone() ? added[0] : null });
}

function labelAgain(some) {
  for (const job of some) jobs.start(job, settings());
  update({ problem: "", awaited: some.length === 1 && !state.shown && !state.live ? some[0] : null });
}

function failedJobs() {
  return jobs.all.filter(({ status }) => status === "failed");
}

function jobsOfOtherSettings() {
  return jobs.all.filter(({ status, query }) => status === "done" && addressText(query) !== addressText(settings()));
}

function show(job) {
  address.set({ ...Object.fromEntries(VIEWER_CHOICES.map((name) => [name, null])), job: job.id });
}

async function startRecording() {
  if (usesMicrophone()) return;
  update({ isAsking: true, problem: "" });
  try {
    const microphone = await Microphone.open();
    const live = new LiveRecording(microphone, { priors: address.get("priors") }, drawLive, stopRecording);
    viewer.player.setSounds([]);
    update({ isAsking: false, live, shown: null, awaited: null });
  } catch (error) {
    update({ isAsking: false, problem: error.message });
  }
}

/** Make a job of the recording. It is labelled again as a whole, with all settings, as a file would be. */
function stopRecording(problem = "") {
  const { live } = state;
  if (!live) return;
  const audio = live.close();
  Object.assign(state, { live: null, problem });
  if (!live.seconds) return draw();
  const name = `microphone ${new Date().toLocaleString("sv").replaceAll(":", ".")}.wav`; // Swedish has ISO's order
  show(jobs.add(audio, name, settings(), { recording: live.recording, sounds: [audio], files: {}, notes: [] }));
}

function download(job, name, blob) {
  const link = element("a", { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  job.isSaved = true;
}

// Drawing

function statusText() {
  if (state.isAsking) return "Waiting for the browser to open the microphone…";
  if (state.live?.isBehind)
    return "ememe does not keep up, or does not answer. The recording goes on, and Stop keeps it.";
  if (state.live) return "Listening. Speak, and each phrase gets its label when you pause.";
  const left = jobs.active.length;
  return left ? `${jobs.all.length - left} of ${counted(jobs.all.length, "recording")} done…` : "";
}

function withName(name, message) {
  return message.includes(name) ? message : `${name}: ${message}`;
}

function jobItem(job) {
  const progress = job.sent < 1 ? `sending, ${percent(job.sent)}` : "being labelled…";
  const isFailed = job.status === "failed";
  const text = isFailed
    ? withName(job.name, job.error)
    : `${job.name}: ${job.status === "waiting" ? "waiting" : progress}`;
  const onclick = () => (job.status === "failed" ? labelAgain([job]) : jobs.cancel(job));
  const button = element("button.link", { key: job.id, onclick }, isFailed ? "Try again" : "Cancel");
  const recorded =
    job.isRecorded &&
    !job.result.entry &&
    element("a", { href: `#${addressText({ ...settings(), job: job.id })}` }, "Show");
  return element(
    "li",
    {},
    element(isFailed ? "span.error" : "span", {}, text),
    element("span.whole", {}, recorded || "", " ", button),
  );
}

/** Draw a bar for each class, and the value of each number, of the latest speech. */
function drawLive() {
  const { live } = state;
  const cells = [];
  for (const { name } of palette.classes) {
    const score = live.latest?.scores[name] ?? 0;
    const bar = palette.paint(element("span"), name);
    bar.style.width = `${100 * score}%`;
    cells.push(element("span", {}, name), element("div.shares", {}, bar), element("span.whole", {}, percent(score)));
  }
  for (const target of DATA.targets) {
    const value = live.latest ? decimal(live.latest.values[target]) : "–";
    cells.push(
      element("span", {}, target),
      element("span.faint", {}, scaleOf(target)),
      element("span.whole", {}, value),
    );
  }
  redraw(byId("meters"), cells);
  setText(byId("status"), statusText());
  viewer.show(live.recording, { start: Math.max(0, live.seconds - LIVE_SPAN_SECONDS), span: LIVE_SPAN_SECONDS });
}

function drawShown() {
  const job = jobs.all.find(({ id, result }) => result && id === address.get("job"));
  byId("keeping").hidden = !job;
  if (!job) {
    if (state.shown) viewer.player.setSounds([]);
    state.shown = null;
    byId("viewer").hidden = true;
    return;
  }
  const { result } = job;
  const stem = job.name.replace(/^.*\/|\.[^.]*$/g, "");
  const saver = (text, name, blob) =>
    element("button", { key: `${job.id} ${name}`, onclick: () => download(job, name, blob()) }, `Save ${text}`);
  const suffixes = Object.keys(DOWNLOADS).filter((suffix) => result.files[suffix]);
  const buttons = suffixes.map((suffix) =>
    saver(DOWNLOADS[suffix], `${stem}.${suffix}`, () => job.result.files[suffix]),
  );
  if (job.isRecorded) buttons.push(saver("the audio", job.name, () => job.file));
  setText(byId("title"), job.name);
  setText(byId("notes"), result.notes.join(". "));
  redraw(byId("downloads"), buttons);
  if (state.shown === result) return;
  state.shown = result;
  viewer.show(result.recording);
  viewer.player.setSounds(result.sounds);
  viewer.followAddress();
  if (!document.activeElement.matches("input, select")) byId("title").focus();
}

function drawSettings() {
  const priors = new Map((address.get("priors") ?? "").split(",").map((pair) => pair.split("=")));
  byId("speakers").value = address.get("speakers") ?? "";
  byId("transcribe").checked = address.get("transcribe") !== null;
  byId("too-much").hidden = [...priors.values()].reduce((sum, share) => sum + Number(share ?? 0), 0) <= 1.000001;
  for (const input of byId("priors").elements) {
    const value = priors.has(input.dataset.key) ? Number((100 * priors.get(input.dataset.key)).toFixed(4)) : "";
    if (input !== document.activeElement) input.value = value;
  }
}

function draw() {
  const { awaited, live } = state;
  if (awaited?.status === "done") {
    state.awaited = null;
    return show(awaited); // which draws again
  }
  const unfinished = jobs.all.filter(({ status }) => status !== "done");
  const listed = unfinished.filter(({ status }, place) => status !== "waiting" || place < LISTED_JOBS);
  const entries = jobs.all.filter(({ result }) => result?.entry).map((job) => ({ ...job.result.entry, link: job.id }));
  setText(byId("error"), state.problem);
  setText(byId("status"), statusText());
  byId("microphone").ariaDisabled = String(usesMicrophone());
  byId("stop").ariaDisabled = String(!live);
  byId("stop").classList.toggle("primary", Boolean(live));
  byId("meters").hidden = !live;
  byId("retry").hidden = failedJobs().length < 2;
  byId("outdated").hidden = !jobsOfOtherSettings().length;
  setText(
    byId("outdated-count"),
    `Labelled with other settings: ${counted(jobsOfOtherSettings().length, "recording")}.`,
  );
  byId("batch").hidden = jobs.active.length < 2;
  Object.assign(byId("progress"), { max: jobs.all.length || 1, value: jobs.all.length - jobs.active.length });
  redraw(byId("jobs"), listed.map(jobItem));
  byId("ranked").hidden = Boolean(live) || entries.every(({ link }) => link === address.get("job"));
  ranking.draw(entries);
  drawSettings();
  if (live) drawLive();
  else drawShown();
}

for (let count = 1; count <= MOST_SPEAKERS; count++)
  byId("speakers").append(element("option", { value: count }, `exactly ${count}`));
for (const { name } of palette.classes)
  byId("priors").append(
    element("label", {}, `${name} `, element("input", { key: name, type: "number", min: 0, max: 100, step: "any" })),
  );
byId("priors").hidden = !palette.classes.length;
byId("options").onsubmit = (event) => event.preventDefault();
byId("options").oninput = () => {
  const given = [...byId("priors").elements].filter(({ value }) => value !== "");
  const priors = given.map(({ dataset, value }) => `${dataset.key}=${Number((value / 100).toFixed(6))}`).join(",");
  address.set({ speakers: byId("speakers").value, transcribe: byId("transcribe").checked || null, priors });
};
byId("microphone").onclick = startRecording;
byId("stop").onclick = () => stopRecording();
byId("cancel").onclick = () => jobs.active.forEach((job) => jobs.cancel(job));
byId("retry").onclick = () => labelAgain(failedJobs());
byId("again").onclick = () => labelAgain(jobsOfOtherSettings());
byId("choose").onclick = () => byId("file").click();
byId("choose-folder").onclick = () => byId("folder").click();
byId("file").onchange = byId("folder").onchange = ({ target }) => {
  const files = [...target.files].map((file) => [file, file.webkitRelativePath || file.name]);
  addFiles(files.filter(([, name]) => target === byId("file") || isRecording(name)));
  target.value = "";
};
document.ondragover = (event) => {
  event.preventDefault();
  byId("drop").classList.add("over");
};
document.ondragleave = () => byId("drop").classList.remove("over");
document.ondrop = async (event) => {
  event.preventDefault();
  byId("drop").classList.remove("over");
  const { items, files } = event.dataTransfer;
  const entries = [...items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
  if (!entries.some((entry) => entry.isDirectory)) return addFiles([...files].map((file) => [file, file.name]));
  await droppedFiles(entries).then(addFiles, (error) =>
    update({ problem: `The folder cannot be read (${error.message}).` }),
  );
};
addEventListener("beforeunload", (event) => {
  if (state.live || jobs.active.length || jobs.all.some((job) => job.result && !job.isSaved)) event.preventDefault();
});
const { megabytes, seconds: longest } = DATA.limits;
const duration = longest % 60 ? counted(longest, "second") : counted(longest / 60, "minute");
byId("limits").textContent = `Each up to ${megabytes} MB and ${duration}.`;
byId("openapi").search = addressText({ token: TOKEN });
jobs.addEventListener("change", draw);
const query = [...new URLSearchParams(location.search)].filter(([name]) => SETTINGS.includes(name)); // as programs give them
address.set({ ...Object.fromEntries(query), ...settings(), job: null }); // a reload has lost the jobs
byId("settings").open = Object.keys(settings()).length > 0;
address.watch(draw);
addEventListener("hashchange", () => viewer.followAddress()); // after `draw`, which may show another job
