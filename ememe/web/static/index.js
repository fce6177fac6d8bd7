// The index of a folder's pages, ranked by a measure that the reader chooses.

const ROWS_AT_ONCE = 200;
const palette = new Palette(DATA.classes);

/** Return the ways to rank. Each gives a row's value, where more ranks higher, its text, and its moment's name. */
function measures() {
  const share = (row, name) => row[`share(${name})`];
  const peak = (row, name) => row[`peak(${name})`];
  const emotions = palette.classes.map(({ name }) => name).filter((name) => name !== DATA.neutral);
  const leading = (row, figure) => emotions.reduce((a, b) => (figure(row, b) > figure(row, a) ? b : a));
  const found = [];
  const add = (name, value, text, moment) => found.push({ name, value, text, moment });
  if (DATA.neutral !== null && emotions.length) {
    const emotional = (row) => emotions.reduce((sum, name) => sum + share(row, name), 0);
    const longest = (row) => `Longest ${leading(row, share)}`;
    const highest = (row) => peak(row, leading(row, peak));
    add(`peak of any class but ${DATA.neutral}`, highest, decimal, (row) => `Peak of ${leading(row, peak)}`);
    add(`share of speech that is not ${DATA.neutral}`, emotional, percent, longest);
    add(`time that is not ${DATA.neutral}`, (row) => emotional(row) * row.seconds, clock, longest);
  }
  for (const name of emotions) add(`peak of ${name}`, (row) => peak(row, name), decimal, () => `Peak of ${name}`);
  for (const name of emotions) add(`share of ${name}`, (row) => share(row, name), percent, () => `Longest ${name}`);
  for (const target of DATA.targets) {
    const mean = (row) => row[`mean(${target})`];
    add(`highest ${target}`, mean, decimal, () => `High ${target}`);
    add(`lowest ${target}`, (row) => -mean(row), (value) => decimal(-value), () => `Low ${target}`);
  }
  add("time spoken", (row) => row.seconds, clock, () => null);
  return found;
}

/** Link to the moment behind an entry's figure, if there is one. */
function momentLink(entry, measure) {
  const name = measure.moment(entry.row);
  if (!entry.moments[name]) return "";
  const [speaker, start, end] = entry.moments[name];
  const place = new URLSearchParams({ start, end });
  if (speaker) place.set("speaker", speaker);
  const link = element("a", { href: `${entry.link}#${place}` }, `${name} at ${clock(start)}`);
  return element("span", {}, link, speaker ? `, ${speaker}` : "");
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
    element("span.faint", {}, momentLink(entry, measure)),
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
byId("measure").append(...MEASURES.map(({ name }) => element("option", { value: name }, name)));
if (DATA.anger !== null) byId("measure").value = `peak of ${DATA.anger}`;
byId("measure").onchange = () => showRanking(ROWS_AT_ONCE);
showRanking(ROWS_AT_ONCE);
