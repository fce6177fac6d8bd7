// A timeline with its controls, its summary and its list of episodes, in the elements of viewer.html.
//
// The address holds what is chosen: the moment as `t`, with an episode's `end` and `speaker`; the `view`; `only` one
// class; `who` alone is listed; and the list's `sort` and `page`.

const ROWS_PER_PAGE = 25;
const LIKELY = 0.05; // the least probability that is worth showing
const VIEWER_CHOICES = ["t", "start", "end", "speaker", "view", "only", "who", "sort", "page"];
const SETTLING_MILLISECONDS = 400; // browsers limit how often the address may change, so a drag is noted at its end

class Viewer {
  constructor() {
    const timeline = (this.timeline = new Timeline(byId("timeline")));
    this.player = timeline.player;
    timeline.isShown = (result) => this.only.every(([key, value]) => result[key] === value);
    timeline.addEventListener("change", () => this.noteView());
    timeline.addEventListener("moment", ({ detail }) => this.noteMoment(detail));
    this.player.addEventListener("time", () => this.drawTime());
    byId("play").onclick = () => timeline.playOrPause();
    byId("previous").onclick = () => timeline.step(-1);
    byId("next").onclick = () => timeline.step(1);
    byId("zoom-in").onclick = () => timeline.zoom(0.5);
    byId("zoom-out").onclick = () => timeline.zoom(2);
    byId("zoom-all").onclick = () => timeline.setView(0, timeline.recording.duration);
    byId("earlier").onclick = () => this.choose({ page: this.page - 1 });
    byId("later").onclick = () => this.choose({ page: this.page + 1 });
    document.addEventListener("keydown", (event) => this.press(event));
  }

  get palette() {
    return this.timeline.palette;
  }

  /** Show a recording. A live one has only lanes and the latest rows, and takes nothing from the address. */
  show(recording, liveView = null) {
    this.recording = recording;
    this.isLive = liveView !== null;
    this.firstView = null;
    byId("viewer").hidden = false;
    byId("viewer").classList.toggle("live", this.isLive);
    this.readFilter();
    this.timeline.show(recording, liveView);
    this.drawTime();
    this.drawExplanations();
    this.drawSummary();
    this.drawChoices();
  }

  /** The index's links say `start`, which older pages in its folder know too. */
  get linkedTime() {
    return seconds(address.get("t") ?? address.get("start"));
  }

  /** Go to what the address names, as on opening it or when a link changes it. */
  followAddress() {
    if (!this.recording || this.isLive) return;
    const { timeline } = this;
    const [viewStart, viewEnd] = (address.get("view") ?? "").split(",").map(Number);
    const time = this.linkedTime;
    const end = address.number("end");
    this.readFilter();
    this.drawChoices();
    if (viewEnd > viewStart) timeline.setView(viewStart, viewEnd - viewStart);
    this.firstView = timeline.view;
    timeline.redrawAll();
    if (time === null || time >= this.recording.duration) return;
    const own = this.recording.results.filter((result) => (result.speaker ?? null) === address.get("speaker"));
    const result = end > time ? own.findLast((each) => each.start <= time && time < each.end) : null;
    timeline.play(time, result, result ? end : Infinity);
    if (!result) timeline.selectAt(time);
    if (timeline.selected) timeline.scrollToLane(timeline.selected);
    if (viewEnd > viewStart) timeline.setView(viewStart, viewEnd - viewStart);
  }

  readFilter() {
    const pairs = this.isLive
      ? []
      : [
          ["label", address.get("only")],
          ["speaker", address.get("who")],
        ];
    this.only = pairs.filter(([key, value]) => value && this.recording.results.some((result) => result[key] === value));
  }

  /** Change the filter or the list. If nothing of it is in view, the view moves to the nearest that is. */
  choose(choices) {
    const { timeline } = this;
    address.set({ page: null, ...choices });
    this.readFilter();
    this.drawChoices();
    timeline.redrawAll();
    const { candidates } = timeline;
    if (!("only" in choices || "who" in choices) || candidates.some((result) => timeline.isInView(result))) return;
    const nearest = candidates.find(({ start }) => start >= timeline.view.start) ?? candidates.at(-1);
    if (nearest) timeline.reveal(nearest.start, nearest.end);
  }

  noteMoment({ start, end, result }) {
    const isEpisode = result && end < Infinity;
    const episode = { end: isEpisode ? end : null, speaker: isEpisode ? result.speaker : null };
    if (!this.isLive) address.set({ t: Number(start.toFixed(3)), start: null, ...episode });
    this.drawSelection();
  }

  noteView() {
    const { view, viewEnd } = this.timeline;
    this.drawSelection();
    clearTimeout(this.settling);
    if (!this.firstView || (view.start === this.firstView.start && view.span === this.firstView.span)) return;
    this.settling = setTimeout(() => {
      this.firstView = view;
      address.set({ view: [view.start, viewEnd].map((time) => Number(time.toFixed(1))).join(",") });
    }, SETTLING_MILLISECONDS);
  }

  press(event) {
    if (byId("viewer").hidden || this.isLive || isOthersKey(event)) return;
    const { timeline } = this;
    const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const button = { " ": "play", "+": "zoom-in", "=": "zoom-in", "-": "zoom-out", 0: "zoom-all" }[event.key];
    if (direction && event.shiftKey) timeline.setView(timeline.view.start + 0.8 * direction * timeline.view.span);
    else if (direction) timeline.step(direction);
    else if (!button) return;
    else if (!event.repeat || button !== "play") byId(button).click();
    event.preventDefault();
  }

  drawTime() {
    if (!this.recording) return;
    setText(byId("play"), this.player.isPlaying ? "Pause" : "Play");
    setText(byId("clock"), `${clock(this.player.time)} of ${clock(this.recording.duration)}`);
  }

  drawExplanations() {
    const { classes, targets, lanes } = this.recording;
    const texts = [
      "Each coloured block is an episode: a stretch of one person's speech that sounds alike. Click it to hear it.",
    ];
    if (classes.length) {
      texts.push(
        "A probability says how sure the model is of an episode's label. It does not say how strong the emotion is.",
      );
      texts.push("The summary's percentages are shares of the time that a person spoke.");
    }
    if (lanes.some(({ side }) => side > 0))
      texts.push("The sides of a call play equally loud. An episode plays its own side alone, and Play plays all.");
    if (targets.length) texts.push("The bars under a waveform show each episode's numbers.", ...targets.map(explained));
    texts.push(
      "This page's address follows what you play and choose. Whoever has the same file can open it there, or at #t=30.",
    );
    redraw(
      byId("explanations"),
      texts.filter(Boolean).map((text) => element("li", {}, text)),
    );
  }

  drawSummary() {
    const rows = this.recording.summary.filter((row) => row.seconds > 0);
    byId("summary-section").hidden = !rows.length;
    byId("summary").replaceChildren(...rows.map((row) => this.summaryCard(row)));
  }

  summaryCard(row) {
    const lane = this.timeline.lanes.laneOf(row);
    const heading = [laneTitle(lane), `${clock(row.seconds)} of speech`].filter(Boolean).join(": ");
    const card = element("div.card", {}, element("h3", {}, heading));
    if (this.palette.shares(row).length)
      card.append(this.palette.sharesBar(row), element("p", {}, `Of that time: ${this.palette.sharesText(row)}`));
    for (const target of this.recording.targets) {
      const mean = element("span.whole", {}, `Mean ${target} ${decimal(row[`mean(${target})`])}`);
      card.append(element("p", {}, mean, " ", element("span.faint", {}, scaleOf(target))));
    }
    if (row.strongest) {
      const play = element("button.link", {}, `${row.strongest} at ${clock(row.strongest_start)}`);
      const first = lane.results.find(({ start }) => start === row.strongest_start);
      play.onclick = () => this.timeline.play(first.start, first, row.strongest_end);
      card.append(
        element(
          "p",
          {},
          "The emotion that the model is surest of: ",
          play,
          `, with a probability of ${percent(row.strongest_score)}`,
        ),
      );
    }
    return card;
  }

  drawChoices() {
    this.drawLegend();
    this.drawEpisodes();
    this.drawSelection();
  }

  /** Draw a button for each class and speaker, with how many episodes it would show. */
  drawLegend() {
    const { results, lanes } = this.recording;
    const toggle = (choice, key, value, ...content) => {
      const others = this.only.filter(([other]) => other !== key);
      const count = results.filter((result) => [...others, [key, value]].every(([k, v]) => result[k] === v)).length;
      const isPressed = this.only.some(([k, v]) => k === key && v === value);
      const onclick = () => this.choose({ [choice]: isPressed ? null : value });
      const properties = {
        key: `${choice} ${value}`,
        ariaPressed: String(isPressed),
        title: "Show only these episodes",
        onclick,
      };
      return element("button", properties, ...content, element("span.faint", {}, ` ×${count}`));
    };
    const present = this.palette.classes.filter(({ name }) => results.some(({ label }) => label === name));
    const speakers = lanes.length > 1 ? lanes.map(({ speaker }) => speaker).filter(Boolean) : [];
    redraw(byId("legend"), [
      ...present.map(({ name, short }) => toggle("only", "label", name, this.palette.chip(name, short), ` ${name}`)),
      ...speakers.map((name) => toggle("who", "speaker", name, name)),
    ]);
  }

  /** Describe the selected episode, or else say why there may be nothing to see. */
  drawSelection() {
    const { timeline } = this;
    const result = timeline.selected;
    for (const [each, row] of this.rows ?? []) row.ariaCurrent = String(each === result);
    const { candidates } = timeline;
    const isAnyInView = candidates.some((each) => timeline.isInView(each));
    const wanted = this.only.map(([key, value]) => (key === "speaker" ? `by ${value}` : `of ${value}`)).join(" ");
    let content = ["Click an episode to hear it."];
    if (!this.recording.results.length)
      content = [this.recording.isUnfinished ? "This has not been labelled yet." : "No speech was found."];
    else if (this.linkedTime >= this.recording.duration) content = ["The time in this link lies after the end."];
    else if (!candidates.length) content = [`There is no episode ${wanted}.`];
    else if (!isAnyInView)
      content = [`No episode ${wanted} is in view. Back and Next go to the nearest, and Whole shows all.`];
    else if (result) content = this.described(result);
    redraw(byId("details"), content);
  }

  described(result) {
    const likely = Object.entries(result.scores).filter(([, score]) => score >= LIKELY);
    const scores = likely.sort((a, b) => b[1] - a[1]).map(([name, score]) => `${name}\u00a0${percent(score)}`);
    const parts = [
      result.speaker,
      `${clock(result.start, 1)} to ${clock(result.end, 1)}`,
      scores.length && `probability: ${scores.slice(0, 3).join(", ")}`,
      ...Object.entries(result.values ?? {}).map(([name, value]) => `${name}\u00a0${decimal(value)}`),
      result.text && `“${result.text}”`,
    ];
    const text = parts.filter(Boolean).join(" · ");
    return this.palette.classes.length ? [this.palette.chip(result.label), ` ${text}`] : [text];
  }

  /** Return the list's columns: each has a heading, a value to sort by, and its cell. Narrow screens drop the wide ones. */
  columns() {
    const { results, targets, lanes } = this.recording;
    const hasWords = results.some((result) => result.text);
    const hasClasses = this.palette.classes.length > 0;
    const columns = [];
    const add = (heading, value, cell, style = "") => columns.push({ heading, value, cell, style });
    add(
      "Start",
      ({ start }) => start,
      (start) => element("button.link", {}, clock(start, 1)),
    );
    add(
      "Length",
      ({ start, end }) => end - start,
      (length) => `${length.toFixed(1)} s`,
      ".wide",
    );
    if (lanes.some(({ speaker }) => speaker)) add("Speaker", ({ speaker }) => speaker ?? "", String);
    if (hasClasses) {
      add(
        "Label",
        ({ label }) => label ?? "",
        (label) => this.palette.chip(label),
      );
      add("Probability", ({ scores }) => Math.max(...Object.values(scores)), percent);
    }
    for (const target of targets) add(target, ({ values }) => values[target], decimal, hasClasses ? ".wide" : "");
    if (hasWords) add("Words", ({ text }) => text ?? "", String, ".words");
    return columns;
  }

  /** Draw one page of the list. Only the reader turns it, so that it stays still while the audio plays. */
  drawEpisodes() {
    const columns = this.columns();
    const sort = this.isLive ? "-Start" : (address.get("sort") ?? "");
    const sorted = columns.find(({ heading }) => [heading, `-${heading}`].includes(sort)) ?? columns[0];
    const sign = sort === `-${sorted.heading}` ? -1 : 1;
    const compare = (a, b) => (typeof a === "string" ? byName(a, b) : a - b);
    const results = this.timeline.candidates.sort((a, b) => sign * compare(sorted.value(a), sorted.value(b)));
    const pages = Math.max(1, Math.ceil(results.length / ROWS_PER_PAGE));
    this.page = this.isLive ? 1 : clamp(Math.floor(address.number("page") ?? 1), 1, pages);
    const first = (this.page - 1) * ROWS_PER_PAGE;
    const shown = results.slice(first, first + ROWS_PER_PAGE);

    const heading = (column) => {
      const isFalling = column === sorted ? sign > 0 : !["Start", "Speaker", "Label", "Words"].includes(column.heading);
      const onclick = () => this.choose({ sort: (isFalling ? "-" : "") + column.heading });
      const button = element("button.link", { key: column.heading, title: "Sort by this", onclick }, column.heading);
      const ariaSort = column === sorted ? (sign > 0 ? "ascending" : "descending") : null;
      return element(`th${column.style}`, { ariaSort }, button);
    };
    const rowOf = (result) => {
      const cells = columns.map(({ style, value, cell }) => element(`td${style}`, {}, cell(value(result))));
      const onclick = () => getSelection().isCollapsed && this.timeline.play(result.start, result); // not on marking words
      return element("tr", { onclick }, ...cells);
    };
    this.rows = new Map(shown.map((result) => [result, rowOf(result)]));
    byId("episodes-section").hidden = !results.length;
    redraw(byId("headings"), columns.map(heading));
    byId("episodes").replaceChildren(...this.rows.values());
    byId("pager").hidden = pages === 1 || this.isLive;
    byId("earlier").ariaDisabled = String(this.page === 1);
    byId("later").ariaDisabled = String(this.page === pages);
    byId("page").textContent = `${first + 1} to ${first + shown.length} of ${results.length}`;
  }
}

/** Read a time as people write it in a link: 90, 1:30 or 1m30s. Anything else gives null. */
function seconds(text) {
  if (!text || !/^[\d.:hms]+$/.test(text)) return null;
  const [, hours = 0, minutes = 0, rest = 0] = text.match(/^(?:(\d+)h)?(?:(\d+)m)?(?:([\d.]+)s?)?$/) ?? [];
  const parts = text.includes(":") ? text.split(":") : [hours, minutes, rest];
  const total = parts.reduce((sum, part) => 60 * sum + Number(part), 0);
  return Number.isFinite(total) ? total : null;
}
