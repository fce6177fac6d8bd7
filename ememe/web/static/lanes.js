// Drawing a timeline. Only what is in view is drawn, so a long recording costs little more than a short one.

const AXIS_HEIGHT = 22;
const NAME_HEIGHT = 22;
const LABEL_HEIGHT = 22;
const WAVE_HEIGHT = 64;
const CURVES_HEIGHT = 76;
const OVERVIEW_HEIGHT = 28;
const TICK_SECONDS = [0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600];
const MIN_TICK_PIXELS = 72;
const DASHES = [[], [6, 4], [2, 3], [9, 3, 2, 3]];
const CURVE_GAP_SECONDS = 3; // a curve is not drawn through a longer pause
const FONT = "12px system-ui, sans-serif";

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

/** A lane for each speaker: their labels, over their waveform, over the curves of their numbers. */
class Lanes {
  constructor(recording, palette) {
    this.recording = recording;
    this.palette = palette;
    this.lanes = recording.lanes.map(({ speaker, wave }) => ({
      speaker,
      wave: recording.waves[wave],
      results: recording.results.filter((result) => (result.speaker ?? "") === speaker),
    }));
    this.ranges = new Map(recording.targets.map((target) => [target, this.rangeOf(target)]));
    this.nameHeight = this.lanes.some((lane) => lane.speaker) ? NAME_HEIGHT : 0;
    this.labelHeight = palette.classes.length ? LABEL_HEIGHT : 0;
    this.curvesHeight = recording.targets.length ? CURVES_HEIGHT : 0;
    this.laneHeight = this.nameHeight + this.labelHeight + WAVE_HEIGHT + this.curvesHeight;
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

  draw(canvas, width, view, selected, onlyLabel) {
    this.context = freshContext(canvas, width, AXIS_HEIGHT + this.lanes.length * this.laneHeight);
    this.width = width;
    this.view = view;
    this.drawAxis();
    this.lanes.forEach((lane, number) => {
      const top = AXIS_HEIGHT + number * this.laneHeight;
      const unitsTop = top + this.nameHeight;
      const inView = lane.results.filter((result) => result.end > view.start && result.start < view.start + view.span);
      this.drawRule(top);
      this.drawText(lane.speaker, 6, top + NAME_HEIGHT / 2 + 1, themeColour("ink"), `600 ${FONT}`);
      for (const result of inView) this.drawUnit(result, unitsTop, onlyLabel !== null && result.label !== onlyLabel);
      this.drawWave(lane, inView, unitsTop + this.labelHeight);
      if (this.curvesHeight) this.drawCurves(lane, unitsTop + this.labelHeight + WAVE_HEIGHT);
      if (inView.includes(selected)) this.drawSelection(selected, unitsTop);
    });
  }

  drawOverview(canvas, width, onlyLabel) {
    const context = freshContext(canvas, width, OVERVIEW_HEIGHT);
    const scale = width / this.recording.duration;
    const height = OVERVIEW_HEIGHT / this.lanes.length;
    this.lanes.forEach((lane, number) => {
      for (const result of lane.results) {
        if (onlyLabel !== null && result.label !== onlyLabel) continue;
        const narrowest = onlyLabel === null ? 0 : 1.5;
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

  /** Draw each number as a line with dashes of its own, under a key that gives its scale. */
  drawCurves(lane, top) {
    const { context } = this;
    const plotTop = top + 22;
    const plotHeight = CURVES_HEIGHT - 28;
    this.drawRule(Math.round(plotTop + plotHeight / 2));
    let keyLeft = 6;
    [...this.ranges].forEach(([target, [lowest, highest]], number) => {
      context.strokeStyle = themeColour(number % 2 ? "accent" : "ink");
      context.lineWidth = 1.75;
      context.setLineDash(DASHES[number % DASHES.length]);
      context.beginPath();
      context.moveTo(keyLeft, top + 11);
      context.lineTo(keyLeft + 18, top + 11);
      for (const point of this.curvePoints(lane, target)) {
        const y = plotTop + (plotHeight * (highest - point.value)) / (highest - lowest);
        if (point.isJoined) context.lineTo(point.x, y);
        else context.moveTo(point.x, y);
      }
      context.stroke();
      const key = `${target}, ${lowest} to ${highest}`;
      this.drawText(key, keyLeft + 23, top + 11, themeColour("faint"));
      keyLeft += context.measureText(key).width + 38;
    });
    context.setLineDash([]);
  }

  /** Return the points of a curve: level through the middle of each unit. Units too narrow to see are averaged. */
  curvePoints(lane, target) {
    const shortest = (8 * this.view.span) / this.width;
    const longestGap = Math.max(CURVE_GAP_SECONDS, 3 * shortest);
    const groups = [];
    for (const { start, end, values } of lane.results) {
      if (end < this.view.start - longestGap || start > this.view.start + this.view.span + longestGap) continue;
      if (!groups.length || end - groups.at(-1).start > shortest) groups.push({ start, end, sum: 0, seconds: 0 });
      const group = groups.at(-1);
      group.end = end;
      group.sum += values[target] * (end - start);
      group.seconds += end - start;
    }
    return groups.flatMap(({ start, end, sum, seconds }, number) => {
      const isJoined = number > 0 && start - groups[number - 1].end <= longestGap;
      const margin = (end - start) / 4;
      return [
        { x: this.x(start + margin), value: sum / seconds, isJoined },
        { x: this.x(end - margin), value: sum / seconds, isJoined: true },
      ];
    });
  }

  drawSelection(result, top) {
    this.context.strokeStyle = themeColour("ink");
    this.context.lineWidth = 2;
    const width = this.x(result.end) - this.x(result.start);
    this.context.strokeRect(this.x(result.start), top + 1, width, this.labelHeight + WAVE_HEIGHT - 2);
  }
}
