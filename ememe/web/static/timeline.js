// The timeline that all pages share: lanes that play what is clicked.
//
// A recording has a duration, classes, targets, results, lanes, and waves of peakRate peaks a second.

const FIRST_PIXELS_PER_SECOND = 12; // at which most units have room for their names
const SHORTEST_SPAN = 2;
const DRAG_PIXELS = 6; // a pointer that moves further drags, and does not click
const SLACK_PIXELS = 6;

/** Unpack a recording as the server or a saved page holds it. */
function unpacked(recording) {
  const results = [...recording.results].sort((a, b) => a.start - b.start);
  return { ...recording, results, waves: recording.waves.map(fromBase64) };
}

/** The lanes and their sound. It sends "change" when its view or its selection changes, and "time" as it plays. */
class Timeline extends EventTarget {
  constructor(container) {
    super();
    this.recording = null;
    this.selected = null;
    this.onlyLabel = null; // the class that is picked out
    this.stopAt = Infinity;
    this.audio = element("audio", { preload: "auto" });
    this.canvas = element("canvas");
    this.playhead = element("div.playhead");
    this.stage = element("div.stage", { role: "img", ariaLabel: "Timeline" }, this.canvas, this.playhead);
    this.overviewCanvas = element("canvas");
    this.window = element("div.window");
    this.overview = element("div.overview", { hidden: true }, this.overviewCanvas, this.window);
    container.append(this.stage, this.overview, this.audio);

    this.listenToStage();
    this.listenToOverview();
    for (const name of ["play", "pause", "timeupdate"]) this.audio.addEventListener(name, () => this.follow());
    new ResizeObserver(() => this.redrawAll()).observe(this.stage);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.redrawAll());
  }

  get width() {
    return this.stage.clientWidth || 1;
  }

  /** Show a recording from its start, or in the given view. */
  show(recording, view = null) {
    this.recording = recording;
    this.palette = new Palette(recording.classes);
    this.lanes = new Lanes(recording, this.palette);
    this.selected = null;
    const comfortable = this.width / FIRST_PIXELS_PER_SECOND;
    this.view = view ?? { start: 0, span: recording.duration < 1.5 * comfortable ? recording.duration : comfortable };
    this.redrawAll();
  }

  /** Take the recording's audio as a Blob, or null for none. */
  setSound(sound) {
    this.audio.pause();
    URL.revokeObjectURL(this.audio.src);
    if (sound) this.audio.src = URL.createObjectURL(sound);
    else this.audio.removeAttribute("src");
    this.audio.load();
    this.follow();
  }

  play(start = this.audio.currentTime, end = Infinity) {
    if (!this.audio.src) return;
    this.stopAt = end;
    this.audio.currentTime = start;
    this.audio.play().catch(() => {}); // a browser plays nothing before the first click or key
  }

  playOrPause() {
    if (!this.audio.paused) this.audio.pause();
    else this.play(this.audio.ended ? 0 : this.audio.currentTime);
  }

  playResult(result) {
    this.selected = result;
    this.reveal(result.start, result.end);
    this.play(result.start, result.end);
  }

  /** The results of the class that is picked out, or else all. */
  get candidates() {
    return this.recording.results.filter((result) => this.onlyLabel === null || result.label === this.onlyLabel);
  }

  /** Play the next result, or with -1 the one before. */
  step(direction) {
    const candidates = this.candidates;
    const current = candidates.indexOf(this.selected);
    const time = this.audio.currentTime;
    let next = candidates[current + direction];
    if (current < 0 && direction > 0) next = candidates.find((result) => result.start >= time);
    if (current < 0 && direction < 0) next = candidates.findLast((result) => result.start < time);
    if (next) this.playResult(next);
  }

  pickOut(label) {
    this.onlyLabel = label;
    this.redrawAll();
  }

  /** Zoom around a time: by default the playhead's, if it is in view, or else the middle. */
  zoom(factor, around = null) {
    const { start, span } = this.view;
    const time = this.audio.currentTime;
    const centre = around ?? (start <= time && time <= start + span ? time : start + span / 2);
    const { duration } = this.recording;
    const newSpan = clamp(span * factor, Math.min(SHORTEST_SPAN, duration), duration);
    this.setView(centre - ((centre - start) * newSpan) / span, newSpan);
  }

  setView(start, span = this.view.span) {
    this.view = { start: clamp(start, 0, this.recording.duration - span), span };
    this.redraw();
  }

  reveal(start, end) {
    const isInView = start >= this.view.start && end <= this.view.start + this.view.span;
    this.setView(isInView ? this.view.start : start - this.view.span / 10);
  }

  redrawAll() {
    if (!this.recording) return;
    this.lanes.drawOverview(this.overviewCanvas, this.width, this.onlyLabel);
    this.redraw();
  }

  redraw() {
    const { duration } = this.recording;
    this.lanes.draw(this.canvas, this.width, this.view, this.selected, this.onlyLabel);
    this.overview.hidden = this.view.span >= duration;
    this.window.style.left = `${(100 * this.view.start) / duration}%`;
    this.window.style.width = `${(100 * this.view.span) / duration}%`;
    this.placePlayhead();
    this.dispatchEvent(new Event("change"));
  }

  placePlayhead() {
    this.playhead.hidden = !this.audio.src;
    this.playhead.style.left = `${(100 * (this.audio.currentTime - this.view.start)) / this.view.span}%`;
  }

  /** Keep up with the audio, in every frame while it plays. */
  follow() {
    if (!this.recording) return;
    const time = this.audio.currentTime;
    cancelAnimationFrame(this.frame);
    if (!this.audio.paused) {
      if (time >= this.stopAt) this.audio.pause();
      if (this.stopAt === Infinity) this.selectAt(time);
      const viewEnd = this.view.start + this.view.span;
      if (this.lastTime <= viewEnd && time > viewEnd) this.setView(time); // but a view that was dragged away stays
      this.frame = requestAnimationFrame(() => this.follow());
    }
    this.lastTime = time;
    this.placePlayhead();
    this.dispatchEvent(new Event("time"));
  }

  selectAt(time) {
    const isUnder = (result) => result !== null && result.start <= time && time < result.end;
    if (isUnder(this.selected)) return;
    const found = this.recording.results.find(isUnder) ?? null;
    if (found === this.selected) return;
    this.selected = found;
    this.redraw();
  }

  timeAt(event) {
    return this.view.start + ((event.clientX - this.stage.getBoundingClientRect().left) / this.width) * this.view.span;
  }

  listenToStage() {
    let grip = null;
    this.stage.addEventListener("pointerdown", (event) => {
      if (event.button !== 0 || !this.recording) return;
      this.stage.setPointerCapture(event.pointerId);
      grip = { x: event.clientX, start: this.view.start, hasMoved: false };
    });
    this.stage.addEventListener("pointermove", (event) => {
      if (!grip) return;
      grip.hasMoved ||= Math.abs(event.clientX - grip.x) > DRAG_PIXELS;
      if (grip.hasMoved) this.setView(grip.start - ((event.clientX - grip.x) / this.width) * this.view.span);
    });
    this.stage.addEventListener("pointerup", (event) => {
      if (grip && !grip.hasMoved) this.click(event);
      grip = null;
    });
    this.stage.addEventListener("pointercancel", () => (grip = null));
    this.stage.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
  }

  click(event) {
    const time = this.timeAt(event);
    const y = event.clientY - this.stage.getBoundingClientRect().top;
    const result = this.lanes.resultAt(time, y, (SLACK_PIXELS * this.view.span) / this.width);
    if (result) this.playResult(result);
    else this.play(time);
  }

  /** Zoom with Ctrl or a pinch, and move sideways. Plain scrolling is left to the page. */
  wheel(event) {
    if (event.ctrlKey) this.zoom(Math.exp(clamp(event.deltaY, -40, 40) / 100), this.timeAt(event));
    else if (Math.abs(event.deltaX) > Math.abs(event.deltaY))
      this.setView(this.view.start + (event.deltaX / this.width) * this.view.span);
    else return;
    event.preventDefault();
  }

  listenToOverview() {
    const centreOn = (event) => {
      const share = (event.clientX - this.overview.getBoundingClientRect().left) / this.width;
      this.setView(share * this.recording.duration - this.view.span / 2);
    };
    this.overview.addEventListener("pointerdown", (event) => {
      this.overview.setPointerCapture(event.pointerId);
      centreOn(event);
    });
    this.overview.addEventListener("pointermove", (event) => {
      if (this.overview.hasPointerCapture(event.pointerId)) centreOn(event);
    });
  }
}
