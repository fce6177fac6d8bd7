// The page of `ememe label`. The server holds the state, and each answer brings the next.

const CLASS_KEYS = [..."1234567890abcdefghijklmopqrtvwxyz"]; // without N, S and U
const POLL_MILLISECONDS = 1500;

const timeline = new Timeline(byId("timeline"));
let state = null;
let shownClip = null; // the id of the clip whose sound is loaded
let isBusy = false;
let poll = null;

/** Call a route that returns the state, and show it. Keys do nothing meanwhile, so no clip is labelled unheard. */
async function update(path, body = null) {
  if (isBusy) return;
  isBusy = true;
  clearTimeout(poll);
  let isStale = false; // an answer was refused, perhaps since the clip is done
  try {
    const response = await request(path, body ? { method: "POST", body: JSON.stringify(body) } : {});
    state = await response.json();
    if (body) byId("error").textContent = "";
    await showClip(state.clip);
  } catch (error) {
    byId("error").textContent = error.message;
    isStale = body !== null;
  }
  isBusy = false;
  if (state) showState();
  if (!state || isStale || (!state.clip && state.filesRead < state.files))
    poll = setTimeout(() => update("state"), POLL_MILLISECONDS);
}

async function showClip(clip) {
  if ((clip?.id ?? null) === shownClip) return;
  shownClip = null;
  timeline.setSound(null);
  byId("clip").hidden = !clip;
  if (!clip) return;
  const place = [clip.name, clip.speaker, `${clock(clip.start, 1)} to ${clock(clip.end, 1)}`];
  byId("source").textContent = place.filter(Boolean).join(" · ");
  const { sound, ...recording } = await (await request(`clips/${clip.id}`)).json();
  timeline.show(unpacked({ ...recording, results: [] }), { start: 0, span: recording.duration });
  timeline.setSound(new Blob([fromBase64(sound)], { type: "audio/wav" }));
  timeline.play(0);
  shownClip = clip.id;
}

function classButton({ name, colour, count }, number) {
  const key = CLASS_KEYS[number];
  const button = element("button", { disabled: !state.clip, onclick: () => answer(name) });
  if (key) button.append(element("kbd", {}, key.toUpperCase()));
  button.append(element("span", {}, name), element("span.count", {}, String(count)));
  button.style.borderLeftColor = colour;
  return button;
}

function showState() {
  const focused = [...byId("classes").children].indexOf(document.activeElement);
  byId("classes").replaceChildren(...state.classes.map(classButton));
  byId("classes").children[focused]?.focus();
  byId("skip").disabled = byId("new").disabled = !state.clip;
  byId("undo").disabled = !state.last;
  byId("last").textContent = state.last ? `Last: ${state.last.label ?? "skipped"}` : "";
  byId("table").textContent = state.table;

  const labelled = state.classes.reduce((sum, { count }) => sum + count, 0);
  const isReading = state.filesRead < state.files;
  const progress = [`${labelled} labelled`, `${state.skipped} skipped`, `${state.left.toLocaleString("en")} left`];
  if (isReading) progress.push(`${state.filesRead} of ${counted(state.files, "recording")} read so far`);
  if (state.filesFailed)
    progress.push(`${counted(state.filesFailed, "recording")} could not be read; see the terminal`);
  byId("progress").textContent = progress.join(" · ");
  byId("message").hidden = Boolean(state.clip);
  byId("message").textContent = isReading ? "Finding speech in the recordings…" : "No clip is left to label.";
}

/** Label the clip, or skip it with null. */
function answer(label) {
  if (!state?.clip) return;
  closeNewClass();
  update("answer", { clip: state.clip.id, label });
}

function closeNewClass() {
  byId("new-name").blur();
  byId("new-class").reset();
  byId("new-class").hidden = true;
}

byId("play").onclick = () => timeline.play(0);
byId("skip").onclick = () => answer(null);
byId("undo").onclick = () => update("undo", {});
byId("new").onclick = () => {
  byId("new-class").hidden = false;
  byId("new-name").focus();
};
byId("new-class").onsubmit = (event) => {
  event.preventDefault();
  answer(byId("new-name").value);
};
// After a click on an answer, Space must play the next clip, not give the same answer again.
document.addEventListener("click", (event) => {
  if (event.detail > 0) event.target.closest("button")?.blur();
});
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") closeNewClass();
  if (event.repeat || isOthersKey(event)) return;
  const key = event.key.toLowerCase();
  const command = { " ": "play", s: "skip", u: "undo", backspace: "undo", n: "new" }[key];
  const button = command ? byId(command) : byId("classes").children[CLASS_KEYS.indexOf(key)];
  if (!button) return;
  event.preventDefault();
  button.click();
});
update("state");
