// Numbers as people read them.
import { hasWaits } from "../flame/waits";

export function count(value: number): string {
  return Math.round(value).toLocaleString("en-US");
}

export function plural(value: number, noun: string): string {
  return `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
}

export function percent(part: number, whole: number): string {
  return `${(whole > 0 ? (100 * part) / whole : 0).toFixed(1)}%`;
}

function scaled(value: number, step: number, units: string[]): string {
  let index = 0;
  for (; Math.abs(value) >= step && index < units.length - 1; index++) value /= step;
  const digits = Math.abs(value) >= 100 ? value.toFixed(0) : Number(value.toPrecision(3));
  return `${digits}${units[index]}`;
}

export function brief(value: number): string {
  return scaled(value, 1000, ["", "k", "M", "G", "T"]);
}

export function bytes(value: number): string {
  return scaled(value, 1024, [" B", " KiB", " MiB", " GiB", " TiB"]);
}

export function duration(seconds: number): string {
  if (seconds === 0) return "0 s";
  if (seconds < 120) return scaled(seconds * 1e9, 1000, [" ns", " µs", " ms", " s"]);
  const minutes = Math.floor(seconds / 60);
  if (minutes < 60) return `${minutes} min ${Math.floor(seconds % 60)} s`;
  return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/** `unit` is a view's. */
export function weight(value: number, unit: string): string {
  if (unit === "nanoseconds") return duration(value / 1e9);
  if (unit === "microseconds") return duration(value / 1e6);
  return plural(value, unit.replace(/s$/, ""));
}

/** How much a capture holds. */
export function amountOf(of: {
  event: string;
  samples: number;
  weight: number;
  unit: string;
}): string {
  return hasWaits(of.event)
    ? `${weight(of.weight, of.unit)} of ${of.event} time`
    : plural(of.samples, "sample");
}

/** A date and time in ISO 8601, in the reader's time zone. */
export function moment(timestamp: string): string {
  const date = new Date(timestamp);
  if (Number.isNaN(date.getTime())) return timestamp;
  return date.toLocaleString("en-GB", {
    year: date.getFullYear() === new Date().getFullYear() ? undefined : "numeric",
    month: "short",
    day: "numeric",
    hour: "2-digit",
    minute: "2-digit",
  });
}

/** "process 12: /usr/bin/app -v" is "app -v (12)", so that clipping leaves what matters. */
export function shortTarget(target: string): string {
  return target.replace(/^process (\d+): (?:\S*\/)?(.+)$/s, "$2 ($1)");
}
