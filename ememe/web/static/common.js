// What every page needs. Names and labels only ever become text nodes, never markup.
"use strict";

const DATA = JSON.parse(document.getElementById("data").textContent);
const TOKEN = new URLSearchParams(location.search).get("token");

function byId(id) {
  return document.getElementById(id);
}

/** Make an element. `name` is a tag and its classes, as in "p.faint". */
function element(name, properties = {}, ...children) {
  const [tag, ...classes] = name.split(".");
  const made = Object.assign(document.createElement(tag), properties);
  made.classList.add(...classes);
  made.append(...children);
  return made;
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

/** Call the server that sent this page. A refusal becomes an Error with the server's message. */
async function request(path, options = {}) {
  const headers = TOKEN ? { Authorization: `Bearer ${TOKEN}` } : {};
  let response;
  try {
    response = await fetch(path, { ...options, headers });
  } catch (error) {
    if (error.name === "AbortError") throw error;
    throw new Error("ememe does not answer. Is it still running?");
  }
  if (response.ok) return response;
  const refusal = await response.json().catch(() => ({ error: `The server answered ${response.status}.` }));
  throw new Error(refusal.error);
}

/** Tell whether a key is meant for the browser or for the control that has the focus, and not for the page. */
function isOthersKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select")) return true;
  return event.target.matches("button, a") && (event.key === " " || event.key === "Enter");
}
