// Recordings, ranked by a measure. The address holds the choice: `rank`, the speaker as `side`, and how many `rows`.

const ROWS_AT_ONCE = 200;
const MEANINGS = {
  peak: "A peak, from 0 to 1, is how strong the evidence is in one speaker's strongest few seconds. It is no probability.",
  share: "The percentage is of the time spoken.",
  time: "The figure is in minutes and seconds.",
};

/** Return the ways to rank. Each gives the value of some figures, where more ranks higher, its text, and its moment. */
function measures() {
  const share = (figures, name) => figures[`share(${name})`];
  const peak = (figures, name) => figures[`peak(${name})`];
  const emotions = DATA.classes.map(({ name }) => name).filter((name) => name !== DATA.neutral);
  const leading = (figures, of) => emotions.reduce((a, b) => ((of(figures, b) ?? -1) > (of(figures, a) ?? -1) ? b : a));
  const found = [];
  const add = (name, meaning, value, text, moment) => found.push({ name, meaning, value, text, moment });
  if (DATA.neutral !== null && emotions.length) {
    const emotional = (own) => emotions.reduce((sum, name) => sum + (share(own, name) ?? 0), 0);
    const longest = (own) => `Longest ${leading(own, share)}`;
    const highest = (own) => peak(own, leading(own, peak));
    add(
      `peak of any class but ${DATA.neutral}`,
      MEANINGS.peak,
      highest,
      decimal,
      (own) => `Peak of ${leading(own, peak)}`,
    );
    add(`share of speech that is not ${DATA.neutral}`, MEANINGS.share, emotional, percent, longest);
    add(`time that is not ${DATA.neutral}`, MEANINGS.time, (own) => emotional(own) * own.seconds, clock, longest);
  }
  for (const name of emotions) {
    add(
      `peak of ${name}`,
      MEANINGS.peak,
      (own) => peak(own, name),
      decimal,
      () => `Peak of ${name}`,
    );
  }
  for (const name of emotions) {
    add(
      `share of ${name}`,
      MEANINGS.share,
      (own) => share(own, name),
      percent,
      () => `Longest ${name}`,
    );
  }
  for (const target of DATA.targets) {
    const mean = (own) => own[`mean(${target})`];
    const meaning = `The figure is the mean over the time spoken. ${explained(target)}`;
    add(`highest ${target}`, meaning, mean, decimal, () => `High ${target}`);
    add(
      `lowest ${target}`,
      meaning,
      (own) => -mean(own),
      (value) => decimal(-value),
      () => `Low ${target}`,
    );
  }
  add(
    "time spoken",
    MEANINGS.time,
    (own) => own.seconds,
    clock,
    () => null,
  );
  return found;
}

class Ranking {
  /** `linkTo` makes the address of an entry's timeline, given what is chosen there. */
  constructor(linkTo) {
    this.linkTo = linkTo;
    this.palette = new Palette(DATA.classes);
    this.measures = measures();
    byId("measure").append(...this.measures.map(({ name }) => element("option", { value: name }, name)));
    byId("measure").onchange = ({ target }) => address.set({ rank: target.value, rows: null });
    byId("side").onchange = ({ target }) => address.set({ side: target.value, rows: null });
    byId("more").onclick = () => address.set({ rows: this.rows + ROWS_AT_ONCE });
    const keys = DATA.classes.map(({ name, short }) =>
      element("span.whole", {}, this.palette.chip(name, short), ` ${name}`),
    );
    if (keys.length) byId("colours").append("The bars show shares of the time spoken:", ...keys);
  }

  get rows() {
    return address.number("rows") ?? ROWS_AT_ONCE;
  }

  draw(entries) {
    const named = (name) => this.measures.find((measure) => measure.name === name);
    const measure = named(address.get("rank")) ?? named(`peak of ${DATA.anger}`) ?? this.measures[0];
    const speakers = [...new Set(entries.flatMap((entry) => Object.keys(entry.speakers)))].sort(byName);
    const side = speakers.includes(address.get("side")) ? address.get("side") : "";
    const options = speakers.map((name) => element("option", { value: name }, speakerTitle(name)));
    redraw(byId("side"), [element("option", { value: "" }, "all speakers"), ...options]);
    byId("side").value = side;
    byId("side-choice").hidden = !speakers.length;
    byId("measure").value = measure.name;
    byId("meaning").textContent = measure.meaning;

    const ranked = entries.map((entry) => {
      const figures = (side ? entry.speakers[side] : entry.together) ?? { seconds: 0 };
      const value = figures.seconds ? measure.value(figures) : NaN; // also for a class that its model lacked
      return { entry, figures, value: Number.isFinite(value) ? value : -Number.MAX_VALUE };
    });
    ranked.sort((a, b) => b.value - a.value);
    const items = ranked.slice(0, this.rows).map((each, index) => this.item(each, index + 1, measure, side));
    redraw(byId("ranking"), items);
    byId("more").hidden = this.rows >= ranked.length;
  }

  /** Make an entry's line. Its link leads to the moment behind its figure, and remembers the way back. */
  item({ entry, figures, value }, rank, measure, side) {
    const hasValue = value > -Number.MAX_VALUE;
    const moment = hasValue ? measure.moment(figures) : null;
    const [speaker, start, end] = figures.moments?.[moment] ?? [];
    const choices = addressText({ start, end, speaker, rank: measure.name, side, rows: address.get("rows") });
    const facts = [clock(entry.duration), figures.seconds ? `${clock(figures.seconds)} of speech` : "no speech"];
    const count = Object.keys(entry.speakers).length;
    if (side) facts[1] += ` by ${side}`;
    else if (count > 1) facts.push(counted(count, "speaker"));
    const link = element("a", { href: this.linkTo(entry, choices), key: entry.link }, entry.name);
    return element(
      "li",
      {},
      element("span.faint", {}, String(rank)),
      element("span", {}, link, element("small.faint", {}, facts.map(unbroken).join(" · "))),
      element("span.figure", {}, hasValue ? measure.text(value) : "–"),
      this.palette.shares(figures).length ? this.palette.sharesBar(figures) : element("span"),
      element(
        "span.faint",
        {},
        start === undefined ? "" : `${moment} at ${clock(start)}${speaker ? `, ${speaker}` : ""}`,
      ),
    );
  }
}
