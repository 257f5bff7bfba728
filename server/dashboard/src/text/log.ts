// A log's bytes as lines that are safe and pleasant to read.

/* eslint-disable no-control-regex -- they are what this file removes */
const COLOUR = /\x1b\[[0-?]*[ -/]*[@-~]/g;
const CONTROL = /[\x00-\x08\x0b-\x1f\x7f\u202a-\u202e\u2066-\u2069]/g;
/* eslint-enable no-control-regex */
const MAX_LINE = 4000;

export function printable(line: string): string {
  const text = line.slice(0, MAX_LINE).replace(COLOUR, "").replaceAll("\r", " ").replace(CONTROL, "\ufffd").trimEnd();
  return line.length > MAX_LINE ? `${text} … (${line.length - MAX_LINE} more characters)` : text;
}

/** A log that arrives in pieces, which may end within a line or a character. */
export class GrowingLog {
  readonly pieces: Uint8Array[] = [];
  size = 0n;
  private readonly decoder = new TextDecoder();
  private readonly ended: string[] = [];
  private open = "";

  append(piece: Uint8Array) {
    this.pieces.push(piece);
    this.size += BigInt(piece.length);
    const lines = (this.open + this.decoder.decode(piece, { stream: true })).split("\n");
    this.open = lines.pop() ?? "";
    for (const line of lines) this.ended.push(line);
  }

  lines(): string[] {
    return this.ended.concat(this.open ? [this.open] : []);
  }
}

/** A saved file's text: UTF-8, or UTF-16 with a byte order mark. */
export function decodeFile(bytes: Uint8Array): string {
  const [a, b] = bytes;
  const encoding = a === 0xff && b === 0xfe ? "utf-16le" : a === 0xfe && b === 0xff ? "utf-16be" : "utf-8";
  return new TextDecoder(encoding).decode(bytes);
}

/** Numbered as a diagnosis numbers them. */
export const splitLines = (text: string) => text.replace(/\n$/, "").split(text.includes("\n") ? "\n" : "\r");
