// Times as the Fleet view shows and spells them. It shows them in the reader's time zone.
import { range } from "../views/panes";

const MINUTE = 60;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;
const MOST_TICKS = 9;

/** As the address and the API spell it. Both are empty for the last hour. */
export interface Times {
  since: string;
  until: string;
}

export const PRESETS = [
  ["Last 5 minutes", "now-5m"],
  ["Last 15 minutes", "now-15m"],
  ["Last hour", ""],
  ["Last 6 hours", "now-6h"],
  ["Last 24 hours", "now-1d"],
  ["Last 7 days", "now-7d"],
  ["Last 30 days", "now-30d"],
] as const;

export function between(since: number, until: number): Times {
  const spell = (time: number) =>
    new Date(Math.max(0, Math.round(time)) * 1000).toISOString().replace(".000", "");
  return { since: spell(since), until: spell(until) };
}

function dayOf(time: number): string {
  return new Date(time * 1000).toLocaleDateString("en-GB", { month: "short", day: "numeric" });
}

function clockOf(time: number): string {
  const timeStyle = time % MINUTE ? "medium" : "short";
  return new Date(time * 1000).toLocaleTimeString("en-GB", { timeStyle });
}

export function describeSpan(since: number, until: number): string {
  const lastDay = dayOf(until) === dayOf(since) ? "" : `${dayOf(until)} `;
  return `${dayOf(since)} ${clockOf(since)} – ${lastDay}${clockOf(until)}`;
}

export function describeTimes({ since, until }: Times): string {
  const preset = !until && PRESETS.find(([, start]) => start === since);
  const [start, end] = [since, until].map((text) =>
    /^[\d.]+$/.test(text) ? Number(text) : /^\d{4}-/.test(text) ? Date.parse(text) / 1000 : NaN,
  );
  if (preset) return preset[0];
  return start && end
    ? describeSpan(start, end)
    : `${since || "An hour"} to ${until || "now"}`.replace(/^now/, "From now");
}

function zoneOffset(time: number): number {
  return -new Date(time * 1000).getTimezoneOffset() * MINUTE;
}

/** The value of an input of the type datetime-local. */
export function localValue(time: number): string {
  return new Date((time + zoneOffset(time)) * 1000).toISOString().slice(0, 19);
}

export function ticksBetween(since: number, until: number): { time: number; text: string }[] {
  const least = (until - since) / MOST_TICKS;
  const round = [1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720].map((minutes) => minutes * MINUTE);
  const step = round.find((each) => each >= least) ?? Math.ceil(least / DAY) * DAY;
  const offset = zoneOffset(since);

  return range(Math.ceil((since + offset) / step), Math.ceil((until + offset) / step)).map(
    (index) => {
      const time = index * step - offset;
      return { time, text: (index * step) % DAY ? clockOf(time) : dayOf(time) };
    },
  );
}
