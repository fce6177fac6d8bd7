// The microphone, as blocks of 16-bit PCM at the sound card's own rate.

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

  start(onBlock) {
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
