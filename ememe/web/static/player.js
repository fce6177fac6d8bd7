// Playing a recording. Each side of a call has a sound of its own; they run together, and one may be heard alone.

/** It sends "time" in every frame while it plays and when it stops, and "error" if a sound cannot be played. */
class Player extends EventTarget {
  constructor(container) {
    super();
    this.container = container;
    this.tracks = [];
    this.stopAt = Infinity;
  }

  get time() {
    return this.tracks[0]?.currentTime ?? 0;
  }

  get isPlaying() {
    return this.tracks.length > 0 && !this.tracks[0].paused;
  }

  /** The seconds that have been played, each counted once. */
  get heard() {
    const ranges = this.tracks[0]?.played ?? [];
    return Array.from(ranges, (_, index) => ranges.end(index) - ranges.start(index)).reduce((a, b) => a + b, 0);
  }

  /** Take a Blob for each side. */
  setSounds(sounds) {
    for (const track of this.tracks) {
      track.onerror = null;
      track.remove(); // which pauses it
      URL.revokeObjectURL(track.src);
    }
    const follow = () => this.follow();
    const handlers = { onplay: follow, onpause: follow, ontimeupdate: follow };
    handlers.onerror = () => this.dispatchEvent(new Event("error"));
    this.tracks = sounds.map((sound) =>
      element("audio", { preload: "auto", src: URL.createObjectURL(sound), ...handlers }),
    );
    this.container.append(...this.tracks);
    this.stopAt = Infinity;
    this.follow();
  }

  /** Play between two times: one side alone, or with null all of them. */
  play(start, end = Infinity, side = null) {
    this.stopAt = end;
    this.side = side;
    this.tracks.forEach((track, number) => {
      track.muted = side !== null && number !== side;
      track.currentTime = start;
      track.play().catch(() => {}); // a browser plays nothing before the first click or key
    });
    this.follow();
  }

  /** Go on to the end of what was paused. After that, play on with all sides. */
  resume() {
    if (this.tracks[0]?.ended) this.play(0);
    else if (this.time < this.stopAt) this.play(this.time, this.stopAt, this.side);
    else this.play(this.time);
  }

  pause() {
    for (const track of this.tracks) track.pause();
  }

  follow() {
    cancelAnimationFrame(this.frame);
    if (!this.isPlaying || this.time >= this.stopAt)
      this.pause(); // all sides, also if a media key paused one
    else this.frame = requestAnimationFrame(() => this.follow());
    this.dispatchEvent(new Event("time"));
  }
}
