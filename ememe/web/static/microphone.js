// The microphone, as blocks of 16-bit PCM at the sound card's own rate, and a recording from it with live results.

const LIVE_PEAK_RATE = 50;
const PROVISIONAL_SECONDS = 0.5;
const LONGEST_WAIT_SECONDS = 4; // for the microphone's next block, or for the server to catch up

// This runs on the audio thread, which loads it from its source text.
function captureProcessor() {
  registerProcessor(
    "capture",
    class extends AudioWorkletProcessor {
      block = new Int16Array(Math.round(sampleRate / 10));
      filled = 0;

      process([channels]) {
        for (const sample of channels[0] ?? []) {
          this.block[this.filled++] = Math.max(-1, Math.min(1, sample)) * 32767;
          if (this.filled === this.block.length) {
            this.port.postMessage(this.block);
            this.filled = 0;
          }
        }
        return true;
      }
    },
  );
}

class Microphone {
  /** Ask for the microphone. Noise suppression and gain control are off, since they change how a voice sounds. */
  static async open() {
    if (!navigator.mediaDevices) throw new Error("Browsers give the microphone only to pages on localhost or HTTPS.");
    const audio = { channelCount: 1, echoCancellation: false, noiseSuppression: false, autoGainControl: false };
    const media = await navigator.mediaDevices.getUserMedia({ audio }).catch((error) => {
      throw new Error(`The microphone cannot be opened (${error.message}).`);
    });
    const context = new AudioContext();
    const source = new Blob([`(${captureProcessor})()`], { type: "text/javascript" });
    await context.audioWorklet.addModule(URL.createObjectURL(source));
    return new Microphone(media, context);
  }

  constructor(media, context) {
    this.media = media;
    this.context = context;
    this.rate = context.sampleRate;
  }

  start(onBlock, onEnd) {
    this.media.getAudioTracks()[0].onended = onEnd;
    const mono = { channelCount: 1, channelCountMode: "explicit" };
    this.capture = new AudioWorkletNode(this.context, "capture", mono);
    this.capture.port.onmessage = (event) => onBlock(event.data);
    this.context.createMediaStreamSource(this.media).connect(this.capture).connect(this.context.destination);
    this.context.resume();
  }

  close() {
    if (this.capture) this.capture.port.onmessage = null;
    for (const track of this.media.getTracks()) track.stop();
    if (this.context.state !== "closed") this.context.close();
  }
}

/** Put a WAV header before blocks of 16-bit mono samples. */
function wavOf(blocks, rate) {
  const size = blocks.reduce((sum, block) => sum + block.size, 0);
  const format = [
    new Uint32Array([16]),
    new Uint16Array([1, 1]),
    new Uint32Array([rate, 2 * rate]),
    new Uint16Array([2, 16]),
  ];
  const header = ["RIFF", new Uint32Array([36 + size]), "WAVEfmt ", ...format, "data", new Uint32Array([size])];
  return new Blob([...header, ...blocks], { type: "audio/wav" });
}

/** Sends the microphone to the server for live results. The audio stays here, whatever becomes of the server. */
class LiveRecording {
  blocks = [];
  wave = [];
  results = [];
  provisional = [];
  latest = null;
  seconds = 0;
  analysed = 0; // seconds

  /** `onEnd` gets the cause, if it ends by itself. */
  constructor(microphone, query, onChange, onEnd) {
    Object.assign(this, { microphone, onChange });
    const stream = new URL("stream", location.href.replace(/^http/, "ws"));
    stream.search = addressText({
      ...query,
      rate: microphone.rate,
      provisional: PROVISIONAL_SECONDS,
      progress: true,
      token: TOKEN,
    });
    this.socket = new WebSocket(stream);
    this.socket.onopen = () => this.blocks.forEach((block) => this.socket.send(block));
    this.socket.onmessage = (event) => this.receive(JSON.parse(event.data));
    this.socket.onclose = () => onEnd(this.refusal ?? "The connection to ememe was lost.");
    const cutOff = () => onEnd("The microphone was cut off.");
    const watch = () => {
      clearTimeout(this.watchdog);
      this.watchdog = setTimeout(cutOff, 1000 * LONGEST_WAIT_SECONDS);
    };
    watch();
    microphone.start((block) => {
      watch();
      this.take(block);
    }, cutOff);
  }

  get isBehind() {
    return this.seconds - this.analysed > LONGEST_WAIT_SECONDS;
  }

  take(block) {
    const { rate } = this.microphone;
    const start = this.seconds;
    if (this.socket.readyState === WebSocket.OPEN) this.socket.send(block);
    this.blocks.push(new Blob([block]));
    this.seconds += block.length / rate;
    while (this.wave.length < Math.round(this.seconds * LIVE_PEAK_RATE)) {
      const first = Math.max(0, (this.wave.length / LIVE_PEAK_RATE - start) * rate);
      const samples = block.subarray(first, first + rate / LIVE_PEAK_RATE);
      const peak = samples.reduce((largest, sample) => Math.max(largest, Math.abs(sample)), 0);
      this.wave.push(Math.round(255 * Math.sqrt(peak / 32768)));
    }
    this.onChange();
  }

  receive(message) {
    if (message.error) this.refusal = message.error;
    else if (message.bytes) this.analysed = message.bytes / 2 / this.microphone.rate;
    else if (!message.note) {
      this.latest = message;
      this.provisional = message.provisional ? [message] : [];
      if (!message.provisional) this.results.push(message);
    }
  }

  /** As timeline.js takes it. */
  get recording() {
    return {
      duration: this.seconds,
      classes: DATA.classes,
      targets: DATA.targets,
      results: [...this.results, ...this.provisional],
      summary: [],
      lanes: [{ speaker: "", wave: 0, side: 0 }],
      waves: [this.wave],
      peakRate: LIVE_PEAK_RATE,
      isUnfinished: true,
    };
  }

  /** Stop, and return the audio. */
  close() {
    clearTimeout(this.watchdog);
    this.socket.onclose = this.socket.onopen = null;
    this.socket.close();
    this.microphone.close();
    return wavOf(this.blocks, this.microphone.rate);
  }
}
