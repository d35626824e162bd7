// Figures as words.
import { count, percent } from "../ui/wording";
import { KINDS, NOISE_TONE } from "./colours";
import type { Change, Frame, Label } from "./tree";
import { isWait, STATES, wholeOf } from "./waits";

export function share(part: number, whole = 1): string {
  return `${(whole ? (100 * part) / whole : 0).toFixed(2)}%`;
}

/** A change of share in percentage points, with its sign. */
export function points(change: number): string {
  return `${change < 0 ? "-" : "+"}${(100 * Math.abs(change)).toFixed(2)}`;
}

export function exactAmount(weight: number, unit: string): string {
  return `${count(weight)} ${weight === 1 ? unit.replace(/s$/, "") : unit}`;
}

function describeChange({ before, after, tone }: Change): string[] {
  const shares = [`${share(before)} to ${share(after)}`, `${points(after - before)} points`];
  return tone === NOISE_TONE ? [...shares, "within noise"] : shares;
}

export function baseName(path: string): string {
  return path.slice(path.lastIndexOf("/") + 1);
}

/** "" where the object adds nothing to the name and the kind. */
export function objectName({ object, kind }: Label): string {
  return kind === "kernel" || object === "[unknown]" ? "" : baseName(object);
}

/** Where a frame's code is, and what is special about it. */
export function describePlace({ label, parent }: Frame): string[] {
  const remark = parent && KINDS[label.kind]?.remark;
  return [objectName(label), remark ?? ""].filter(Boolean);
}

/** "80.0% sleep", and so on, for a frame whose name does not say as much. */
export function describeMix({ mix, label, change }: Frame): string[] {
  if (!mix || change || isWait(label.kind)) return [];
  return STATES.filter((state) => mix[state] > 1e-6 * wholeOf(mix)).map(
    (state) => `${percent(mix[state], wholeOf(mix))} ${KINDS[state]?.legend ?? state}`,
  );
}

/** `weight` is the frame's total in words. */
export function describeFigures(frame: Frame, whole: number, weight: string): string[] {
  return frame.change
    ? describeChange(frame.change)
    : [weight, `${share(frame.total, whole)} of all`, `self ${share(frame.self, whole)}`];
}
