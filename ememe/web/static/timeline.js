// The timeline that all pages share: lanes that play what is clicked.
//
// A recording has a duration, classes, targets, results, lanes, and waves of peakRate peaks a second.

const FIRST_PIXELS_PER_SECOND = 12; // at which most units have room for their names
const SHORTEST_SPAN = 2;
const DRAG_PIXELS = 6; // a pointer that moves further drags, and does not click
const SLACK_PIXELS = 6;

/** Unpack a recording as the server or a saved page holds it. */
function unpacked(recording) {
  const results = [...(recording.results ?? [])].sort((a, b) => a.start - b.start);
  return { ...recording, results, waves: recording.waves.map(fromBase64) };
}

/** The lanes and their player. It sends "change" with each new view or selection, and "moment" when it is asked to play. */
class Timeline extends EventTarget {
  constructor(container) {
    super();
    this.recording = null;
    this.selected = null;
    this.isShown = () => true; // for a result; the others are dimmed, and stepped over
    this.canvas = element("canvas");
    this.playhead = element("div.playhead");
    this.stage = element("div.stage", { role: "img", ariaLabel: "Timeline" }, this.canvas, this.playhead);
    this.overviewCanvas = element("canvas");
    this.window = element("div.window");
    this.overview = element("div.overview", {}, this.overviewCanvas, this.window);
    container.append(this.stage, this.overview);
    this.player = new Player(container);

    this.listenToStage();
    this.listenToOverview();
    this.player.addEventListener("time", () => this.follow());
    new ResizeObserver(() => requestAnimationFrame(() => this.redrawAll())).observe(this.stage);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.redrawAll());
  }

  get width() {
    return this.stage.clientWidth || 1;
  }

  get viewEnd() {
    return this.view.start + this.view.span;
  }

  get candidates() {
    return this.recording.results.filter(this.isShown);
  }

  /** The playhead's time, if it has been placed and is in view. Otherwise the reader is looking elsewhere. */
  get visibleTime() {
    const { time } = this.player;
    return (time > 0 || this.selected) && this.view.start <= time && time <= this.viewEnd ? time : null;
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

  /** Play from a time. With a `result`, only its side is heard, until its end or the given one. */
  play(start, result = null, end = result?.end ?? Infinity) {
    this.selected = result;
    this.reveal(start, result ? end : start);
    this.player.play(start, end, result && this.lanes.laneOf(result).side);
    this.dispatchEvent(new CustomEvent("moment", { detail: { start, end, result } }));
  }

  playOrPause() {
    if (this.player.isPlaying) {
      this.player.pause();
      const detail = { start: this.player.time, end: this.player.stopAt, result: this.selected };
      this.dispatchEvent(new CustomEvent("moment", { detail }));
    } else if (this.visibleTime === null || this.player.time >= this.recording.duration) this.play(this.view.start);
    else this.player.resume();
  }

  /** Play the next result, or with -1 the one before: from the selection or the playhead if in view, else in the view. */
  step(direction) {
    const { candidates } = this;
    const current = this.selected && this.isInView(this.selected) ? candidates.indexOf(this.selected) : -1;
    let next = candidates[current + direction];
    if (current < 0 && direction > 0) next = candidates.find(({ end }) => end > (this.visibleTime ?? this.view.start));
    if (current < 0 && direction < 0)
      next = candidates.findLast(({ start }) => start < (this.visibleTime ?? this.viewEnd));
    if (next) this.play(next.start, next);
  }

  isInView({ start, end }) {
    return end > this.view.start && start < this.viewEnd;
  }

  /** Zoom around a time: by default the playhead's, or else the middle. */
  zoom(factor, around = this.visibleTime ?? this.view.start + this.view.span / 2) {
    const { start, span } = this.view;
    const newSpan = this.fitted(span * factor);
    this.setView(around - ((around - start) * newSpan) / span, newSpan);
  }

  fitted(span) {
    return clamp(span, Math.min(SHORTEST_SPAN, this.recording.duration), this.recording.duration);
  }

  setView(start, wanted = this.view.span) {
    const span = this.fitted(wanted);
    this.view = { start: clamp(start, 0, this.recording.duration - span), span };
    this.redraw();
  }

  reveal(start, end) {
    this.setView(start >= this.view.start && end <= this.viewEnd ? this.view.start : start - this.view.span / 10);
  }

  /** Scroll down if a result's lane lies below the screen, as on a phone. */
  scrollToLane(result) {
    const bottom = this.stage.getBoundingClientRect().top + this.lanes.bottomOf(result);
    scrollBy(0, Math.max(0, bottom - innerHeight));
  }

  redrawAll() {
    if (!this.recording) return;
    this.lanes.drawOverview(this.overviewCanvas, this.width, this.isShown);
    this.redraw();
  }

  redraw() {
    const { duration } = this.recording;
    this.lanes.draw(this.canvas, this.width, this.view, this.selected, this.isShown);
    this.overview.classList.toggle("unused", this.view.span >= duration);
    this.window.style.left = `${(100 * this.view.start) / duration}%`;
    this.window.style.width = `${(100 * this.view.span) / duration}%`;
    this.placePlayhead();
    this.dispatchEvent(new Event("change"));
  }

  placePlayhead() {
    this.playhead.hidden = !this.player.tracks.length;
    this.playhead.style.left = `${(100 * (this.player.time - this.view.start)) / this.view.span}%`;
  }

  /** Keep up with the audio. */
  follow() {
    if (!this.recording) return;
    const { time, isPlaying, stopAt } = this.player;
    if (isPlaying && stopAt === Infinity) this.selectAt(time);
    if (isPlaying && this.lastTime <= this.viewEnd && time > this.viewEnd) this.setView(time); // not if dragged away
    this.lastTime = time;
    this.placePlayhead();
  }

  selectAt(time) {
    const isUnder = (result) => result !== null && result.start <= time && time < result.end;
    if (isUnder(this.selected)) return;
    const found = this.recording.results.find(isUnder) ?? null;
    if (found === this.selected) return;
    this.selected = found;
    this.redraw();
  }

  shareAt(x) {
    return (x - this.stage.getBoundingClientRect().left) / this.width;
  }

  timeAt(x) {
    return this.view.start + this.shareAt(x) * this.view.span;
  }

  /** Each pointer holds on to the time at which it came down. So one drags, and two pinch. */
  listenToStage() {
    const grips = new Map();
    let hasMoved = false;
    this.stage.addEventListener("pointerdown", ({ button, pointerId, clientX }) => {
      if (button !== 0 || !this.recording) return;
      this.stage.setPointerCapture(pointerId);
      hasMoved = grips.size > 0;
      grips.set(pointerId, { x: clientX, firstX: clientX, time: this.timeAt(clientX) });
    });
    this.stage.addEventListener("pointermove", ({ pointerId, clientX }) => {
      const grip = grips.get(pointerId);
      if (!grip) return;
      grip.x = clientX;
      hasMoved ||= Math.abs(clientX - grip.firstX) > DRAG_PIXELS;
      if (!hasMoved) return;
      const [first, second] = grips.values();
      const spread = second && Math.max(DRAG_PIXELS, Math.abs(second.x - first.x));
      const span = second ? this.fitted((Math.abs(second.time - first.time) * this.width) / spread) : this.view.span;
      this.setView(first.time - this.shareAt(first.x) * span, span);
    });
    this.stage.addEventListener("pointerup", (event) => {
      if (grips.delete(event.pointerId) && !hasMoved) this.click(event);
      for (const grip of grips.values()) grip.time = this.timeAt(grip.x);
    });
    this.stage.addEventListener("pointercancel", (event) => grips.delete(event.pointerId));
    this.stage.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
  }

  click(event) {
    const time = this.timeAt(event.clientX);
    const y = event.clientY - this.stage.getBoundingClientRect().top;
    const result = this.lanes.resultAt(time, y, (SLACK_PIXELS * this.view.span) / this.width);
    this.play(result?.start ?? time, result);
  }

  /** Zoom with Ctrl or a touchpad's pinch, and move sideways. Plain scrolling is left to the page. */
  wheel(event) {
    if (event.ctrlKey) this.zoom(Math.exp(clamp(event.deltaY, -40, 40) / 100), this.timeAt(event.clientX));
    else if (Math.abs(event.deltaX) > Math.abs(event.deltaY))
      this.setView(this.view.start + (event.deltaX / this.width) * this.view.span);
    else return;
    event.preventDefault();
  }

  listenToOverview() {
    const centreOn = (event) =>
      this.setView(this.shareAt(event.clientX) * this.recording.duration - this.view.span / 2);
    this.overview.addEventListener("pointerdown", (event) => {
      this.overview.setPointerCapture(event.pointerId);
      centreOn(event);
    });
    this.overview.addEventListener("pointermove", (event) => {
      if (this.overview.hasPointerCapture(event.pointerId)) centreOn(event);
    });
  }
}
