// Drawing a timeline. Only what is in view is drawn, so a long recording costs little more than a short one.

const AXIS_HEIGHT = 22;
const NAME_HEIGHT = 22;
const LABEL_HEIGHT = 22;
const WAVE_HEIGHT = 56;
const CAPTION_HEIGHT = 18;
const BARS_HEIGHT = 40;
const OVERVIEW_HEIGHT = 28;
const TICK_SECONDS = [0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600];
const MIN_TICK_PIXELS = 72;
const FONT_FAMILY = "system-ui, sans-serif";
const FONT = `12px ${FONT_FAMILY}`;

/** Size a canvas for the screen's pixels, and return its empty context. */
function freshContext(canvas, width, height) {
  canvas.style.height = `${height}px`;
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = FONT;
  context.textBaseline = "middle";
  return context;
}

function themeColour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

function laneTitle({ speaker, channel }) {
  return speakerTitle(speaker, channel);
}

/** A lane for each speaker: their labels, over their waveform, over bars for each of their numbers. */
class Lanes {
  constructor(recording, palette) {
    this.recording = recording;
    this.palette = palette;
    this.lanes = recording.lanes.map((lane) => ({
      ...lane,
      wave: recording.waves[lane.wave],
      results: recording.results.filter((result) => (result.speaker ?? "") === lane.speaker),
    }));
    this.ranges = new Map(recording.targets.map((target) => [target, this.rangeOf(target)]));
    this.nameHeight = this.lanes.some((lane) => lane.speaker) ? NAME_HEIGHT : 0;
    this.labelHeight = palette.classes.length ? LABEL_HEIGHT : 0;
    const numbersHeight = recording.targets.length * (CAPTION_HEIGHT + BARS_HEIGHT);
    this.laneHeight = this.nameHeight + this.labelHeight + WAVE_HEIGHT + numbersHeight;
  }

  laneOf({ speaker }) {
    return this.lanes.find((lane) => lane.speaker === (speaker ?? ""));
  }

  bottomOf(result) {
    return AXIS_HEIGHT + (this.lanes.indexOf(this.laneOf(result)) + 1) * this.laneHeight;
  }

  /** Numbers from -1 to 1 keep that scale, so that recordings can be compared. Others get the whole numbers around them. */
  rangeOf(target) {
    const values = this.recording.results.map((result) => result.values[target]);
    if (values.every((value) => Math.abs(value) <= 1)) return [-1, 1];
    const lowest = Math.floor(values.reduce((a, b) => Math.min(a, b)));
    return [lowest, Math.max(lowest + 1, Math.ceil(values.reduce((a, b) => Math.max(a, b))))];
  }

  /** Return the result at a time and a height. A narrow one is also found from `slack` seconds away. */
  resultAt(time, y, slack) {
    const results = this.lanes[Math.floor((y - AXIS_HEIGHT) / this.laneHeight)]?.results ?? [];
    const within = (margin) => results.find((result) => result.start - margin <= time && time < result.end + margin);
    return within(0) ?? within(slack);
  }

  draw(canvas, width, view, selected, isShown) {
    this.context = freshContext(canvas, width, AXIS_HEIGHT + this.lanes.length * this.laneHeight);
    this.width = width;
    this.view = view;
    this.drawAxis();
    this.lanes.forEach((lane, number) => {
      const top = AXIS_HEIGHT + number * this.laneHeight;
      const unitsTop = top + this.nameHeight;
      const inView = lane.results.filter((result) => result.end > view.start && result.start < view.start + view.span);
      this.drawRule(top);
      this.drawText(laneTitle(lane), 6, top + NAME_HEIGHT / 2 + 1, themeColour("ink"), `600 ${FONT}`);
      for (const result of inView) this.drawUnit(result, unitsTop, !isShown(result));
      this.drawWave(lane, inView, unitsTop + this.labelHeight);
      this.recording.targets.forEach((target, place) => {
        const above = this.labelHeight + WAVE_HEIGHT + place * (CAPTION_HEIGHT + BARS_HEIGHT);
        this.drawBars(target, inView, unitsTop + above, isShown);
      });
      if (inView.includes(selected)) this.drawSelection(selected, unitsTop);
    });
  }

  drawOverview(canvas, width, isShown) {
    const context = freshContext(canvas, width, OVERVIEW_HEIGHT);
    const scale = width / this.recording.duration;
    const height = OVERVIEW_HEIGHT / this.lanes.length;
    const narrowest = this.recording.results.every(isShown) ? 0 : 1.5;
    this.lanes.forEach((lane, number) => {
      for (const result of lane.results.filter(isShown)) {
        context.fillStyle = this.colourOf(result);
        context.fillRect(
          result.start * scale,
          number * height,
          Math.max(narrowest, (result.end - result.start) * scale),
          height - 1,
        );
      }
    });
  }

  colourOf(result) {
    return this.labelHeight ? this.palette.of(result.label).colour : "#8a94a0";
  }

  x(time) {
    return ((time - this.view.start) / this.view.span) * this.width;
  }

  drawText(text, x, y, colour, font = FONT) {
    this.context.font = font;
    this.context.fillStyle = colour;
    this.context.fillText(text, x, y);
  }

  drawRule(y) {
    this.context.fillStyle = themeColour("line");
    this.context.fillRect(0, y, this.width, 1);
  }

  drawAxis() {
    const { start, span } = this.view;
    const step = TICK_SECONDS.find((seconds) => (seconds / span) * this.width >= MIN_TICK_PIXELS) ?? span;
    for (let tick = Math.ceil(start / step); tick * step < start + span; tick++) {
      const x = Math.round(this.x(tick * step));
      const text = clock(tick * step, step < 1 ? 1 : 0);
      const fits = x + 4 + this.context.measureText(text).width < this.width;
      this.drawText(fits ? text : "", x + 4, AXIS_HEIGHT / 2, themeColour("faint"));
      this.context.fillRect(x, AXIS_HEIGHT / 2, 1, AXIS_HEIGHT / 2);
    }
  }

  drawUnit(result, top, isDimmed) {
    const { context } = this;
    const left = Math.max(0, this.x(result.start));
    const whole = Math.min(this.width, this.x(result.end)) - left;
    const width = whole > 4 ? whole - 1 : whole;
    context.fillStyle = this.colourOf(result);
    context.globalAlpha = isDimmed ? 0.05 : 0.28;
    context.fillRect(left, top + this.labelHeight, width, WAVE_HEIGHT);
    context.globalAlpha = isDimmed ? 0.15 : 1;
    context.fillRect(left, top, width, this.labelHeight);
    if (this.labelHeight && width > 8 && !isDimmed) {
      const { name, short, ink } = this.palette.of(result.label);
      context.font = `600 ${FONT}`;
      const text = [name, short, short[0]].find((each) => context.measureText(each).width + 2 <= width) ?? "";
      const margin = Math.min(5, (width - context.measureText(text).width) / 2);
      this.drawText(text, left + margin, top + LABEL_HEIGHT / 2 + 1, ink, context.font);
    }
    context.globalAlpha = 1;
  }

  /** Draw the waveform faintly, and strongly where this speaker has a unit. */
  drawWave(lane, inView, top) {
    const { context, view } = this;
    const peaksPerPixel = (view.span * this.recording.peakRate) / this.width;
    const isSpoken = new Uint8Array(Math.ceil(this.width)).fill(this.recording.results.length ? 0 : 1);
    for (const result of inView) isSpoken.fill(1, Math.max(0, this.x(result.start)), Math.ceil(this.x(result.end)));
    const [faint, strong] = [new Path2D(), new Path2D()];
    for (let x = 0; x < this.width; x++) {
      const first = view.start * this.recording.peakRate + x * peaksPerPixel;
      if (first >= lane.wave.length) break;
      const stop = Math.min(lane.wave.length, first + peaksPerPixel);
      let peak = 0;
      for (let index = Math.floor(first); index < stop; index++) peak = Math.max(peak, lane.wave[index]);
      const height = Math.max(1, (peak / 255) * (WAVE_HEIGHT - 6));
      (isSpoken[x] ? strong : faint).rect(x, top + (WAVE_HEIGHT - height) / 2, 1, height);
    }
    context.fillStyle = themeColour("wave");
    context.globalAlpha = 0.25;
    context.fill(faint);
    context.globalAlpha = 1;
    context.fill(strong);
  }

  /** Draw a number as a bar for each unit, from zero, under its name and beside its scale. */
  drawBars(target, inView, top, isShown) {
    const { context } = this;
    const [lowest, highest] = this.ranges.get(target);
    const margin = 5; // for the scale's figures
    const y = (value) =>
      top + CAPTION_HEIGHT + margin + ((BARS_HEIGHT - 2 * margin) * (highest - value)) / (highest - lowest);
    const base = clamp(0, lowest, highest);
    for (const value of [lowest, base, highest]) this.drawRule(Math.round(y(value)));
    context.fillStyle = themeColour("accent");
    for (const result of inView) {
      const left = this.x(result.start);
      context.globalAlpha = isShown(result) ? 0.75 : 0.15;
      context.fillRect(left, y(base), this.x(result.end) - left, y(result.values[target]) - y(base));
    }
    context.globalAlpha = 1;
    this.drawText(`${target} ${scaleOf(target)}`, 6, top + CAPTION_HEIGHT / 2 + 1, themeColour("faint"));
    for (const value of [lowest, highest]) {
      const text = String(value).replace("-", "−");
      context.fillStyle = themeColour("panel");
      context.fillRect(0, y(value) - margin, context.measureText(text).width + 8, 2 * margin);
      this.drawText(text, 6, y(value), themeColour("faint"), `10px ${FONT_FAMILY}`);
    }
  }

  drawSelection(result, top) {
    this.context.strokeStyle = themeColour("ink");
    this.context.lineWidth = 2;
    const width = this.x(result.end) - this.x(result.start);
    this.context.strokeRect(this.x(result.start), top + 1, width, this.labelHeight + WAVE_HEIGHT - 2);
  }
}
