// What every page needs. Names and labels only ever become text nodes, never markup.
"use strict";

const DATA = JSON.parse(document.getElementById("data").textContent);
const TOKEN = new URLSearchParams(location.search).get("token")?.replaceAll(" ", "+"); // a query reads + as a space
const ENDS = {
  arousal: ["calm", "excited"],
  valence: ["unpleasant", "pleasant"],
  dominance: ["yielding", "in control"],
};
const MEASURED = {
  arousal: "how worked up a voice sounds",
  valence: "how pleasant a feeling sounds",
  dominance: "how much in control a speaker sounds",
};

/** What the reader has chosen. It lies in the address, after the #, so that a reload, Back and a link all keep it. */
const address = {
  watchers: [],
  get: (name) => new URLSearchParams(location.hash.slice(1)).get(name),

  number(name) {
    const value = Number(this.get(name) || NaN);
    return Number.isFinite(value) ? value : null;
  },

  /** Change some choices, and remove those that are null. Back does not go through each. */
  set(changes) {
    const chosen = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
    history.replaceState(null, "", `#${addressText({ ...chosen, ...changes })}`);
    for (const draw of this.watchers) draw();
  },

  /** Call `draw` now and with each change, also after Back, when a browser may have filled in the controls itself. */
  watch(draw) {
    this.watchers.push(draw);
    addEventListener("hashchange", draw);
    addEventListener("pageshow", draw);
    draw();
  },
};

function addressText(choices) {
  const given = Object.entries(choices).filter(([, value]) => ![null, undefined, ""].includes(value));
  return String(new URLSearchParams(given)).replaceAll("%2C", ",");
}

function byId(id) {
  return document.getElementById(id);
}

/** Make an element. `name` is a tag and its classes, as in "p.faint". A control's `key` names what it acts on. */
function element(name, { key, ...properties } = {}, ...children) {
  const [tag, ...classes] = name.split(".");
  const made = Object.assign(document.createElement(tag), properties);
  if (key !== undefined) made.dataset.key = key;
  made.classList.add(...classes);
  made.append(...children);
  return made;
}

/** Give a container new children, unless they look the same. The focus stays with the control of the same key. */
function redraw(container, children) {
  const fresh = element("div", {}, ...children);
  if (fresh.innerHTML === container.innerHTML) return;
  const key = container.contains(document.activeElement) && document.activeElement.dataset.key;
  container.replaceChildren(...fresh.childNodes);
  if (key) [...container.querySelectorAll("[data-key]")].find((each) => each.dataset.key === key)?.focus();
}

/** Set a text only if it differs, or a screen reader would say it again. */
function setText(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

function byName(a, b) {
  return a.localeCompare(b, undefined, { numeric: true });
}

/** Say what a speaker's made-up name means. */
function speakerTitle(name, channel = -1) {
  const [, kind, number] = name.match(/^(ch|spk)(\d+)$/) ?? [];
  const own = kind === "ch" ? Number(number) : channel;
  const where = own < 0 ? "" : (["left channel", "right channel"][own] ?? `channel ${own + 1}`);
  const who =
    kind === "spk" ? (["first voice", "second voice", "third voice"][number] ?? `voice ${Number(number) + 1}`) : "";
  const meaning = [who, where].filter(Boolean).join(", ");
  return name && meaning ? `${name} (${meaning})` : name;
}

function scaleOf(target) {
  const ends = Object.hasOwn(ENDS, target) && ENDS[target];
  return ends ? `(low is ${ends[0]}, high is ${ends[1]})` : "";
}

function explained(target) {
  return scaleOf(target) && `${target[0].toUpperCase()}${target.slice(1)} is ${MEASURED[target]} ${scaleOf(target)}.`;
}

function clamp(value, lowest, highest) {
  return Math.max(lowest, Math.min(highest, value));
}

/** Write seconds as 1:05, 1:05.3 or 2:01:05. */
function clock(seconds, decimals = 0) {
  const rounded = Number(seconds.toFixed(decimals));
  const minutes = Math.floor(rounded / 60);
  const rest = (rounded % 60).toFixed(decimals).padStart(decimals ? decimals + 3 : 2, "0");
  if (minutes < 60) return `${minutes}:${rest}`;
  return `${Math.floor(minutes / 60)}:${String(minutes % 60).padStart(2, "0")}:${rest}`;
}

function percent(share) {
  return `${Math.round(100 * share)}\u00a0%`;
}

function unbroken(text) {
  return text.replaceAll(" ", "\u00a0");
}

function decimal(value) {
  return value
    .toFixed(2)
    .replace(/^-(?=0\.00)/, "")
    .replace("-", "−");
}

function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

function fromBase64(text) {
  if (Uint8Array.fromBase64) return Uint8Array.fromBase64(text);
  const characters = atob(text);
  const bytes = new Uint8Array(characters.length);
  for (let index = 0; index < bytes.length; index++) bytes[index] = characters.charCodeAt(index);
  return bytes;
}

/** The classes of a model, each with its name, abbreviation, colour and ink. */
class Palette {
  constructor(classes) {
    this.classes = classes;
    this.byName = new Map(classes.map((each) => [each.name, each]));
  }

  of(label) {
    return this.byName.get(label) ?? { name: "no label", short: "?", colour: "#e3e6ea", ink: "#000000" };
  }

  paint(target, label) {
    target.style.background = this.of(label).colour;
    target.style.color = this.of(label).ink;
    return target;
  }

  chip(label, text = this.of(label).name) {
    return this.paint(element("span.chip", {}, text), label);
  }

  /** Return the classes that have a share in a row of a summary, the largest first. */
  shares(row) {
    const all = this.classes.map(({ name }) => ({ name, share: row[`share(${name})`] }));
    return all.filter(({ share }) => share > 0).sort((a, b) => b.share - a.share);
  }

  sharesText(row) {
    return this.shares(row)
      .map(({ name, share }) => `${name}\u00a0${percent(share)}`)
      .join(", ");
  }

  sharesBar(row) {
    const bar = element("div.shares", { role: "img", ariaLabel: this.sharesText(row), title: this.sharesText(row) });
    for (const { name, share } of this.shares(row)) {
      const texts = [element("b.short", {}, this.of(name).short), element("b.full", {}, name)];
      const part = this.paint(element("span", {}, ...texts), name);
      part.style.width = `${100 * share}%`;
      bar.append(part);
    }
    return bar;
  }
}

/** Call the server that sent this page, and return its JSON with any `notes`. A refusal is an Error with its `status`. */
function request(path, { body = null, timeout = 0, signal = null, onProgress = null } = {}) {
  return new Promise((resolve, reject) => {
    const call = Object.assign(new XMLHttpRequest(), { responseType: "json" }); // fetch tells of no progress
    const fail = (message) => reject(Object.assign(new Error(message), { status: call.status }));
    call.open(body === null ? "GET" : "POST", path);
    call.timeout = timeout;
    if (TOKEN) call.setRequestHeader("Authorization", `Bearer ${TOKEN}`);
    if (onProgress) call.upload.onprogress = ({ loaded, total }) => onProgress(loaded / total);
    call.onerror = call.ontimeout = call.onabort = () => fail("ememe does not answer. Is it still running?");
    call.onload = () => {
      const notes = JSON.parse(call.getResponseHeader("Ememe-Notes") ?? "[]");
      if (call.status === 200 && call.response) resolve({ ...call.response, notes });
      else if (call.status === 401)
        fail("The token has changed. Open the address that ememe printed last, in a new tab.");
      else fail(call.response?.error ?? `The server answered ${call.status}.`);
    };
    signal?.addEventListener("abort", () => call.abort());
    call.send(body);
  });
}

/** Tell whether a key is meant for the browser or for the control that has the focus, and not for the page. */
function isOthersKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select")) return true;
  return event.target.matches("button, a, summary") && (event.key === " " || event.key === "Enter");
}

// A clicked control gives up the focus, so that Space does not press it again.
document.addEventListener("click", (event) => {
  if (event.detail > 0 && document.activeElement?.matches("button, summary, a")) document.activeElement.blur();
});
// A key that is held down presses a button once.
document.addEventListener("keydown", (event) => {
  if (event.repeat && event.key === "Enter") event.preventDefault();
});
