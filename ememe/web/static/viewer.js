// A timeline with its controls, its summary and its list of episodes, in the elements of viewer.html.

const ROWS_PER_PAGE = 25;

class Viewer {
  constructor() {
    this.timeline = new Timeline(byId("timeline"));
    this.timeline.addEventListener("change", () => this.showSelection());
    this.timeline.addEventListener("time", () => this.showTime());
    const { timeline } = this;
    byId("play").onclick = () => timeline.playOrPause();
    byId("previous").onclick = () => timeline.step(-1);
    byId("next").onclick = () => timeline.step(1);
    byId("zoom-in").onclick = () => timeline.zoom(0.5);
    byId("zoom-out").onclick = () => timeline.zoom(2);
    byId("zoom-all").onclick = () => timeline.setView(0, timeline.recording.duration);
    byId("earlier").onclick = () => this.showEpisodes(this.page - 1);
    byId("later").onclick = () => this.showEpisodes(this.page + 1);
    document.addEventListener("keydown", (event) => this.press(event));
  }

  show(recording, view = null) {
    byId("viewer").hidden = false;
    this.timeline.onlyLabel = null;
    this.timeline.show(recording, view);
    this.recording = recording;
    this.palette = this.timeline.palette;
    this.hasSpeakers = recording.lanes.some((lane) => lane.speaker);
    byId("details").textContent = recording.results.length ? "Click an episode to hear it." : "No speech was found.";
    this.showTime();
    this.showLegend();
    this.showSummary();
    this.showEpisodes(0);
  }

  press(event) {
    if (byId("viewer").hidden || isOthersKey(event)) return;
    const { timeline } = this;
    const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const button = { " ": "play", "+": "zoom-in", "=": "zoom-in", "-": "zoom-out", 0: "zoom-all" }[event.key];
    if (direction && event.shiftKey) timeline.setView(timeline.view.start + 0.8 * direction * timeline.view.span);
    else if (direction) timeline.step(direction);
    else if (button) byId(button).click();
    else return;
    event.preventDefault();
  }

  showTime() {
    const { audio, recording } = this.timeline;
    byId("play").textContent = audio.paused ? "Play" : "Pause";
    byId("clock").textContent = `${clock(audio.currentTime)} of ${clock(recording.duration)}`;
  }

  showLegend() {
    const counts = new Map();
    for (const { label } of this.recording.results) counts.set(label, (counts.get(label) ?? 0) + 1);
    const present = this.palette.classes.filter(({ name }) => counts.has(name));
    const buttons = present.map(({ name, short }) => {
      const count = element("span.faint", {}, String(counts.get(name)));
      const button = element(
        "button",
        { ariaPressed: "false", title: "Show only these" },
        this.palette.chip(name, short),
        ` ${name} `,
        count,
      );
      button.onclick = () => {
        const isPicked = this.timeline.onlyLabel !== name;
        for (const each of buttons) each.ariaPressed = String(each === button && isPicked);
        this.timeline.pickOut(isPicked ? name : null);
        this.showEpisodes(0);
      };
      return button;
    });
    byId("legend").replaceChildren(...buttons);
  }

  showSummary() {
    const rows = this.recording.summary.filter((row) => row.seconds > 0);
    byId("summary-section").hidden = !rows.length;
    byId("summary").replaceChildren(...rows.map((row) => this.summaryCard(row)));
  }

  summaryCard(row) {
    const speech = `${clock(row.seconds)} of speech`;
    const card = element("div.card", {}, element("h3", {}, row.speaker ? `${row.speaker}: ${speech}` : speech));
    if (this.palette.classes.length)
      card.append(this.palette.sharesBar(row), element("p", {}, this.palette.sharesText(row)));
    const means = this.recording.targets.map((target) => `${target}\u00a0${decimal(row[`mean(${target})`])}`);
    if (means.length) card.append(element("p", {}, `On average: ${means.join(", ")}`));
    if (row.strongest) {
      const play = element("button.link", {}, `${row.strongest} at ${clock(row.strongest_start)}`);
      play.onclick = () => this.playFrom(row.strongest_start, row.speaker, row.strongest_end);
      card.append(element("p", {}, "Strongest: ", play, ` (${percent(row.strongest_score)})`));
    }
    return card;
  }

  /** Play a speaker's result that starts at a time, and go on until `end`, if that is given. */
  playFrom(start, speaker, end = null) {
    const result = this.recording.results.find((each) => each.start === start && (each.speaker ?? null) === speaker);
    if (!result) return;
    this.timeline.playResult(result);
    this.timeline.stopAt = end ?? result.end;
    this.timeline.stage.scrollIntoView({ block: "nearest" });
  }

  showSelection() {
    const result = this.timeline.selected;
    if (!result || result === this.described) return;
    this.described = result;
    const likely = Object.entries(result.scores)
      .sort((a, b) => b[1] - a[1])
      .filter(([, score]) => score >= 0.05);
    const parts = [
      result.speaker,
      `${clock(result.start, 1)} to ${clock(result.end, 1)}`,
      likely
        .slice(0, 3)
        .map(([name, score]) => `${name}\u00a0${percent(score)}`)
        .join(", "),
      Object.entries(result.values ?? {})
        .map(([name, value]) => `${name}\u00a0${decimal(value)}`)
        .join(", "),
      result.text && `“${result.text}”`,
    ];
    byId("details").replaceChildren(parts.filter(Boolean).join(" · "));
    if (this.palette.classes.length) byId("details").prepend(this.palette.chip(result.label), " ");
    const position = this.timeline.candidates.indexOf(result);
    const page = Math.floor(position / ROWS_PER_PAGE);
    if (position >= 0 && page !== this.page) this.showEpisodes(page);
    for (const [each, row] of this.rows) row.ariaCurrent = String(each === result);
  }

  /** Return the list's columns, each with its heading and what makes its cell. Narrow screens drop the wide ones. */
  columns() {
    const playButton = (name, result, text) => element(name, { onclick: () => this.timeline.playResult(result) }, text);
    const hasWords = this.recording.results.some((result) => result.text);
    const hasClasses = this.palette.classes.length > 0;
    const columns = [{ heading: "Start", cell: (result) => playButton("button.link", result, clock(result.start, 1)) }];
    columns.push({ heading: "Length", cell: (result) => `${(result.end - result.start).toFixed(1)} s`, isWide: true });
    if (this.hasSpeakers) columns.push({ heading: "Speaker", cell: (result) => result.speaker });
    if (hasClasses) {
      columns.push({ heading: "Label", cell: (result) => this.palette.chip(result.label) });
      const probability = (result) => percent(Math.max(...Object.values(result.scores)));
      columns.push({ heading: "Probability", cell: probability, isWide: hasWords });
    }
    for (const target of this.recording.targets) {
      columns.push({ heading: target, cell: (result) => decimal(result.values[target]), isWide: hasClasses });
    }
    const words = (result) => (result.text ? playButton("button.link.words", result, result.text) : "");
    if (hasWords) columns.push({ heading: "Words", cell: words });
    return columns;
  }

  showEpisodes(page) {
    const results = this.timeline.candidates;
    const first = page * ROWS_PER_PAGE;
    const shown = results.slice(first, first + ROWS_PER_PAGE);
    const columns = this.columns();
    const cell = (tag, column, content) => element(column.isWide ? `${tag}.wide` : tag, {}, content);
    const rowOf = (result) => element("tr", {}, ...columns.map((column) => cell("td", column, column.cell(result))));
    this.page = page;
    this.rows = new Map(shown.map((result) => [result, rowOf(result)]));
    byId("episodes-section").hidden = !results.length;
    byId("headings").replaceChildren(...columns.map((column) => cell("th", column, column.heading)));
    byId("episodes").replaceChildren(...this.rows.values());
    byId("pager").hidden = results.length <= ROWS_PER_PAGE;
    byId("earlier").disabled = page === 0;
    byId("later").disabled = first + ROWS_PER_PAGE >= results.length;
    byId("page").textContent = `${first + 1} to ${first + shown.length} of ${results.length}`;
  }
}
