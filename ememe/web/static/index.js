// The index of a folder's pages, ranked by a measure that the reader chooses.

const ROWS_AT_ONCE = 200;
const palette = new Palette(DATA.classes);

/** Return the ways to rank. Each gives a row's value, where more ranks higher, and the text for it. */
function measures() {
  const share = (row, name) => row[`share(${name})`] ?? 0;
  const emotions = palette.classes.map(({ name }) => name).filter((name) => name !== DATA.neutral);
  const emotional = (row) => emotions.reduce((sum, name) => sum + share(row, name), 0);
  const found = [];
  if (DATA.neutral !== null) {
    found.push({ name: `share of speech that is not ${DATA.neutral}`, value: emotional, text: percent });
    found.push({ name: `time that is not ${DATA.neutral}`, value: (row) => emotional(row) * row.seconds, text: clock });
  }
  for (const name of emotions)
    found.push({ name: `share of ${name}`, value: (row) => share(row, name), text: percent });
  for (const target of DATA.targets) {
    const mean = (row) => row[`mean(${target})`];
    found.push({ name: `highest ${target}`, value: mean, text: decimal });
    found.push({ name: `lowest ${target}`, value: (row) => -mean(row), text: (value) => decimal(-value) });
  }
  found.push({ name: "time spoken", value: (row) => row.seconds, text: clock });
  return found;
}

function strongestLink(entry) {
  const { strongest } = entry;
  if (!strongest) return "";
  const place = new URLSearchParams({ start: strongest.strongest_start, end: strongest.strongest_end });
  if (strongest.speaker) place.set("speaker", strongest.speaker);
  const text = `${strongest.strongest} at ${clock(strongest.strongest_start)}`;
  const link = element("a", { href: `${entry.link}#${place}` }, text);
  return element("span", {}, "Strongest: ", link, strongest.speaker ? `, ${strongest.speaker}` : "");
}

function listItem(entry, rank, measure) {
  const { row } = entry;
  const facts = [clock(entry.duration), row.seconds ? `${clock(row.seconds)} of speech` : "no speech"];
  if (entry.speakers > 1) facts.push(counted(entry.speakers, "speaker"));
  return element(
    "li",
    {},
    element("span.faint", {}, String(rank)),
    element("span", {}, element("a", { href: entry.link }, entry.name), element("small.faint", {}, facts.join(" · "))),
    element("span.figure", {}, row.seconds ? measure.text(measure.value(row)) : "–"),
    row.seconds && palette.classes.length ? palette.sharesBar(row) : element("span"),
    element("span.faint", {}, strongestLink(entry)),
  );
}

function showRanking(count) {
  const measure = MEASURES[byId("measure").selectedIndex];
  const value = ({ row }) => (row.seconds ? measure.value(row) : -Number.MAX_VALUE);
  const ranked = [...DATA.entries].sort((a, b) => value(b) - value(a));
  byId("ranking").replaceChildren(...ranked.slice(0, count).map((entry, index) => listItem(entry, index + 1, measure)));
  byId("more").hidden = count >= ranked.length;
  byId("more").onclick = () => showRanking(count + ROWS_AT_ONCE);
}

const MEASURES = measures();
byId("heading").textContent = counted(DATA.entries.length, "recording");
byId("legend").append(
  ...palette.classes.map(({ name, short }) => element("span", {}, palette.chip(name, short), ` ${name}\u00a0`)),
);
byId("measure").append(...MEASURES.map(({ name }) => element("option", {}, name)));
byId("measure").onchange = () => showRanking(ROWS_AT_ONCE);
showRanking(ROWS_AT_ONCE);
