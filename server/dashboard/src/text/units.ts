// Figures as people read them.
import { timestampMs, type Duration, type Timestamp } from "@bufbuild/protobuf/wkt";

export const NONE = "–";

export const whole = (value: number | bigint) => value.toLocaleString("en");
export const count = (value: number | bigint, noun: string) =>
  `${whole(value)} ${noun}${Number(value) === 1 ? "" : "s"}`;
export const compact = (value: number | bigint) =>
  value.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 });
export const decibels = (value: number) => `${value.toFixed(1)} dB`;
export const celsius = (value: number) => `${value.toFixed(1)} °C`;
export const millis = (value: number) => `${value.toFixed(value < 1 ? 3 : value < 100 ? 2 : 0)} ms`;

/** Only all of it is 100%. */
export const percent = (share: number) => `${Math.min(Math.round(share * 1000) / 10, share < 1 ? 99.9 : Infinity)}%`;

export function bytes(size: number | bigint): string {
  let value = Number(size);
  if (value < 1024) return `${Math.round(value)} B`;
  const units = ["KiB", "MiB", "GiB"];
  for (const unit of units) {
    value /= 1024;
    if (value < 1024) return `${value.toFixed(1)} ${unit}`;
  }
  return `${(value / 1024).toFixed(1)} TiB`;
}

export function span(ms: number): string {
  if (ms < 999.5) return `${Math.max(0, Math.round(ms))} ms`;
  if (ms < 59_950) return `${(ms / 1000).toFixed(1)} s`;
  const seconds = Math.round(ms / 1000);
  const minutes = Math.floor(seconds / 60);
  if (minutes < 60) return `${minutes} min ${seconds % 60} s`;
  return `${whole(Math.floor(minutes / 60))} h ${minutes % 60} min`;
}

export const msOf = (duration: Duration) => Number(duration.seconds) * 1000 + duration.nanos / 1e6;

export function ago(time: Timestamp, now: number): string {
  const minutes = Math.floor((now - timestampMs(time)) / 60_000);
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${minutes} min ago`;
  if (minutes < 24 * 60) return `${Math.floor(minutes / 60)} h ago`;
  return new Date(timestampMs(time)).toLocaleDateString(undefined, { dateStyle: "medium" });
}

export const dateAndTime = (time: Timestamp) =>
  new Date(timestampMs(time)).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });
