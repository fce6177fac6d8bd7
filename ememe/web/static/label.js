// The page of `ememe label`. The clip on it changes only when its answer is saved, or when the user asks for another.
//
// The address holds a `clip` that was chosen among the earlier answers.

const CLASS_KEYS = [..."1234567890abcdefghijklmopqrtvwxyz"]; // without N, S and U
const AIM = 5; // clips of each class
const HEARD_SECONDS = 0.45; // of a clip before it takes an answer; a double tap is quicker
const LISTED_AT_ONCE = 20;
const NAMED_AT_MOST = 3; // clips in a message
const POLL_MILLISECONDS = 2000;
const PATIENCE_MILLISECONDS = 15000;

const timeline = new Timeline(byId("timeline"));
const { player } = timeline;
const state = {
  tab: JSON.parse(sessionStorage.getItem(DATA.table)) ?? { name: newName(), steps: [] }, // steps are what it can undo
  server: null, // what the server said last
  clip: null, // its id, name, times and label, and its `sound`: loading, failed, unheard or heard
  listed: LISTED_AT_ONCE,
  isNaming: false,
  isSaving: false,
  problem: "", // with the last action
  outage: "", // of the server
  calls: 0,
  undoneAt: -Infinity,
};

function newName() {
  return Math.random().toString(36).slice(2);
}

function update(changes = {}) {
  Object.assign(state, changes);
  sessionStorage.setItem(DATA.table, JSON.stringify(state.tab));
  draw();
}

// Actions

/** Call a route that answers with the server's state. An answer that a later call has overtaken is not kept. */
async function call(path, body = null) {
  const number = ++state.calls;
  const query = new URLSearchParams({ page: state.tab.name, listed: state.listed });
  const server = await request(`${path}?${query}`, {
    body: body && JSON.stringify(body),
    timeout: PATIENCE_MILLISECONDS,
  });
  if (number === state.calls) update({ server, outage: "" });
  return server;
}

async function refresh() {
  if (state.isSaving) return;
  try {
    await call("state");
  } catch (error) {
    return update({ outage: error.message });
  }
  if (!state.clip && !state.isSaving && state.server?.clip) open(state.server.clip);
}

/** Show and play a clip, or with null none. Its `label`, if it is given, is the one that an answer will replace. */
async function open(wanted, problem = "") {
  const clip = wanted && { ...wanted, sound: "loading" };
  player.setSounds([]);
  address.set({ clip: clip && clip.id !== state.server?.clip?.id ? clip.id : null });
  update({ clip, problem });
  if (!clip) return;
  try {
    const loaded = await request(`clips/${encodeURIComponent(clip.id)}`, { timeout: PATIENCE_MILLISECONDS });
    if (state.clip !== clip) return;
    update({ clip: { ...loaded.clip, ...clip, sound: "unheard" } });
    timeline.show(unpacked(loaded.recording), { start: 0, span: loaded.recording.duration });
    player.setSounds([new Blob([fromBase64(loaded.sound)], { type: "audio/wav" })]);
    player.play(0);
  } catch (error) {
    if (state.clip === clip) failToPlay(causeOf(error));
  }
}

function failToPlay(cause) {
  update({ clip: { ...state.clip, sound: "failed" }, problem: `This clip cannot be played: ${cause}` });
}

function play() {
  if (state.clip?.sound === "failed") open(state.clip);
  else player.play(0);
}

/** Ask for the label `to` in place of `from`, where "" is none. Return the label as it was saved, or else null. */
async function save(id, from, to, failure) {
  update({ isSaving: true });
  try {
    const path = to === "" ? "remove-answer" : "answer";
    return (await call(path, { clip: id, was: from, label: to === DATA.skipped ? null : to })).saved;
  } catch (error) {
    state.problem = `${failure}: ${causeOf(error)}`;
    return null;
  } finally {
    update({ isSaving: false });
  }
}

/** Word an error so that it stays true when the server is back. */
function causeOf(error) {
  return error.status ? error.message : "ememe did not answer. Try again.";
}

/** Return a clip as the table now has it: without a label if it is gone, and null if that is not known. */
function lookUp(id) {
  const found = request(`clips/${id}`, { timeout: PATIENCE_MILLISECONDS });
  return found
    .then(({ clip }) => clip)
    .catch((error) => (error.status === 404 ? { id, label: "", isGone: true } : null));
}

/** Give the clip a label, or with "" take its answer away. If that is refused, the clip stays. */
async function answer(label, isTyped = false) {
  const { clip } = state;
  if (label && clip?.sound === "unheard" && !player.isPlaying) play();
  if (state.isSaving || !clip || (label && clip.sound !== "heard")) return;
  const saved = await save(clip.id, clip.label, label, "Not saved");
  if (saved === null) {
    const now = await lookUp(clip.id);
    if (now && state.clip?.id === clip.id) update({ clip: { ...state.clip, label: now.label } });
    return;
  }
  if (saved !== clip.label) state.tab.steps.push({ clip: { ...clip, label: saved }, before: clip.label });
  if (isTyped) state.isNaming = false;
  open(state.server.clip);
}

/** Take back this tab's last answer. Until that works, it stays the one that is meant. */
async function undo() {
  const step = state.tab.steps.at(-1);
  const isDoubleTap = performance.now() - state.undoneAt < 1000 * HEARD_SECONDS;
  if (state.isSaving || !step || isDoubleTap) return;
  if ((await save(step.clip.id, step.clip.label, step.before, "Not undone")) !== null) {
    state.tab.steps.pop();
    state.undoneAt = performance.now();
    return open({ ...step.clip, label: step.before });
  }
  const now = await lookUp(step.clip.id);
  if (!now || (now.label === step.clip.label && !now.isGone)) return;
  if (now.label === step.before || !now.label) state.tab.steps = []; // or the next press would mean an older answer
  step.clip = now;
  if (now.isGone) update();
  else open(now, state.problem);
}

/** Leave the clip as it is. The server keeps it for this tab's old name, and so offers another. */
async function goOn() {
  if (state.isSaving) return;
  if (state.clip.id === state.server?.clip?.id) state.tab.name = newName();
  state.server = state.server && { ...state.server, clip: null };
  await open(null);
  refresh();
}

async function removeClass(name) {
  try {
    await call("remove-class", { name });
    update({ problem: "" });
  } catch (error) {
    update({ problem: `Not removed: ${causeOf(error)}` });
  }
}

function startNaming() {
  byId("new-class").reset();
  update({ isNaming: true });
  byId("new-name").focus();
}

function press(event) {
  if (state.isNaming && event.key === "Escape") return update({ isNaming: false });
  if (isOthersKey(event)) return;
  if (state.isNaming) {
    if (event.key.length === 1 || ["Backspace", "Delete", "Enter"].includes(event.key)) byId("new-name").focus();
    return;
  }
  const key = event.key.toLowerCase();
  const chosen = state.server?.classes.find(({ place }) => CLASS_KEYS[place] === key);
  const action = chosen
    ? () => answer(chosen.name)
    : { " ": play, s: () => answer(DATA.skipped), u: undo, n: startNaming }[key];
  if (!action) return;
  event.preventDefault();
  if (!event.repeat) action();
}

// Drawing

function labelText(label) {
  return label === DATA.skipped ? "skipped" : label;
}

function placeOf({ name, channel, start, end }) {
  const times = start !== null && end !== null && `${clock(start, 1)} to ${clock(end, 1)}`;
  return [name, channel && speakerTitle(channel), times].filter(Boolean).join(" · ");
}

function message() {
  const { server, clip } = state;
  if (!server) return "";
  if (!clip && server.left) return "";
  if (!clip)
    return server.filesRead < server.files
      ? "Finding speech in the recordings…"
      : "No clip is left. To train, see below.";
  const sentences = [
    clip.sound === "unheard" && !player.isPlaying && "Press Play. A clip takes an answer once you have heard it.",
    clip.label && `This clip's answer is: ${labelText(clip.label)}. A class that you choose replaces it.`,
  ];
  return sentences.filter(Boolean).join(" ");
}

function restoredMessage() {
  const { restored = [], overruled = [] } = state.server ?? {};
  const named = (rows) => {
    const texts = rows
      .slice(0, NAMED_AT_MOST)
      .map((row) => `${labelText(row.label) || "no answer"} for ${placeOf(row)}`);
    return texts.join("; ") + (rows.length > NAMED_AT_MOST ? `; and ${rows.length - NAMED_AT_MOST} more` : "");
  };
  const sentences = [
    restored.length &&
      `The table was saved without ${counted(restored.length, "recent answer")}, which ememe has put back: ${named(restored)}.`,
    overruled.length &&
      `Labels that you edited there took the place of these, so please check them: ${named(overruled)}.`,
  ];
  return sentences.filter(Boolean).join(" ");
}

function classButton({ name, place, colour, count }, canAnswer) {
  const button = element("button", { key: name, ariaDisabled: String(!canAnswer), onclick: () => answer(name) });
  if (CLASS_KEYS[place]) button.append(element("kbd", {}, CLASS_KEYS[place].toUpperCase()));
  button.append(
    element("span", {}, name),
    element("span.count", {}, count < AIM ? `${count} of ${AIM}` : `${count} ✓`),
  );
  button.style.borderLeftColor = colour;
  return button;
}

function answerItem(row) {
  const choose = () => {
    if (state.isSaving) return;
    open(row);
    scrollTo(0, 0);
  };
  const properties = { key: row.id, ariaCurrent: String(row.id === state.clip?.id), onclick: choose };
  const parts = [element("b", {}, labelText(row.label)), " ", element("span.faint", {}, placeOf(row))];
  return element("li", {}, element("button", properties, ...parts));
}

function progress({ classes, skipped, left, files, filesRead, filesFailed }) {
  const labelled = classes.reduce((sum, { count }) => sum + count, 0);
  const parts = [`${labelled} labelled`, `${skipped} skipped`, `${left.toLocaleString("en")} left`];
  if (filesRead < files) parts.push(`${filesRead} of ${counted(files, "recording")} read so far`);
  if (filesFailed) parts.push(`${counted(filesFailed, "recording")} could not be read; see the terminal`);
  return parts.join(" · ");
}

function draw() {
  const { server, clip } = state;
  const canAnswer = clip?.sound === "heard" && !state.isSaving;
  const step = state.tab.steps.at(-1);
  setText(byId("error"), [state.problem, state.outage].filter(Boolean).join(" "));
  setText(byId("message"), `${message()} ${restoredMessage()}`.trim());
  setText(byId("source"), clip?.name ? placeOf(clip) : "");
  setText(byId("play"), clip?.sound === "failed" ? "Try again" : "Play");
  setText(
    byId("last"),
    step ? `Undo takes back: ${labelText(step.clip.label) || "the removal"}, for ${placeOf(step.clip)}` : "",
  );
  byId("clip").hidden = !clip;
  byId("timeline").classList.toggle("unused", !["unheard", "heard"].includes(clip?.sound));
  byId("new-class").hidden = !state.isNaming;
  byId("skip").ariaDisabled = String(!canAnswer);
  byId("undo").ariaDisabled = String(!step);
  byId("remove").hidden = !clip?.label;
  byId("go-on").hidden = !clip || !(clip.label || state.problem);
  byId("earlier").hidden = !server?.answers.length;
  if (!server) return;

  const lacking = server.classes.filter(({ count }) => count < AIM);
  const unused = server.classes.filter(({ count }) => !count);
  const remover = ({ name }) =>
    element("button.link", { key: name, ariaLabel: `Remove ${name}`, onclick: () => removeClass(name) }, name);
  const aim = lacking.length
    ? `Aim at ${AIM} clips or more of each class; ${lacking.length} still lack some. Then`
    : `Each class has ${AIM} clips or more. When you have had enough,`;
  setText(byId("progress"), progress(server));
  setText(byId("aim"), `${aim} stop with Ctrl-C in the terminal, and run:`);
  redraw(
    byId("classes"),
    server.classes.map((each) => classButton(each, canAnswer)),
  );
  redraw(byId("unused"), unused.length ? ["Remove a class that you do not need:", ...unused.map(remover)] : []);
  redraw(byId("answers"), server.answers.map(answerItem));
  byId("more").hidden = server.answers.length < state.listed;
}

player.addEventListener("time", () => {
  if (state.clip?.sound !== "unheard" || !player.tracks.length) return;
  const isHeard = player.heard >= Math.min(HEARD_SECONDS, timeline.recording.duration / 2);
  update({ clip: { ...state.clip, sound: isHeard ? "heard" : "unheard" } });
});
player.addEventListener("error", () => failToPlay("the browser cannot put out sound."));
byId("table").textContent = DATA.table;
byId("command").textContent = DATA.command;
byId("play").onclick = play;
byId("skip").onclick = () => answer(DATA.skipped);
byId("undo").onclick = undo;
byId("remove").onclick = () => answer("");
byId("go-on").onclick = goOn;
byId("new").onclick = startNaming;
byId("cancel").onclick = () => update({ isNaming: false });
byId("more").onclick = () => {
  state.listed += LISTED_AT_ONCE;
  refresh();
};
byId("new-class").onsubmit = (event) => {
  event.preventDefault();
  answer(byId("new-name").value, true);
};
document.addEventListener("keydown", press);

const openChosen = () => address.get("clip") && open({ id: address.get("clip") });
addEventListener("hashchange", openChosen);
openChosen();
(async () => {
  while (true) {
    await refresh();
    await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
  }
})();
