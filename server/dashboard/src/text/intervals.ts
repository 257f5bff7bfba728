// A figure's interval, as the command line words it.
import type { Interval, LabelAccuracy } from "@proto/report";
import { whole } from "./units";

export function intervalText(interval: Interval | undefined, text: (value: number) => string): string {
  return interval ? `${text(interval.low)} to ${text(interval.high)} on ${whole(interval.count)}` : "";
}

export const cosine = (value: number) => value.toFixed(5);
export const points = (value: number) => `${value.toFixed(1)} points`;
export const signedPercent = (value: number) => `${value > 0 ? "+" : ""}${value.toFixed(1)}%`;
export const dropOf = (accuracy: LabelAccuracy) => accuracy.floatPercent - accuracy.percent;
