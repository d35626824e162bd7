// What a frame's colour stands for. The colours themselves are in colours.css.
import type { Frame, Label } from "./tree";
import { isWait, leadOf } from "./waits";

interface Kind {
  legend: string;
  /** Said of a frame of this kind, beside its figures. */
  remark?: string;
  /** It stands for something other than code, so it has no source and no callers. */
  isNoFunction?: boolean;
  /** It has its own colour even when its time is spent waiting. */
  keepsColour?: boolean;
}

/** A new kind of frame is a row here and a rule in colours.css. */
export const KINDS: Record<string, Kind | undefined> = {
  native: { legend: "function" },
  unnamed: { legend: "no symbol" },
  inlined: { legend: "inlined", remark: "inlined" },
  kernel: { legend: "kernel", remark: "kernel", keepsColour: true },
  generated: { legend: "JIT", remark: "JIT" },
  sleep: { legend: "sleep", remark: "waiting", keepsColour: true },
  io: { legend: "I/O wait", remark: "waiting", keepsColour: true },
  runnable: { legend: "waiting for CPU", remark: "ready to run", keepsColour: true },
  cut: { legend: "truncated", remark: "the outer frames are missing", isNoFunction: true },
  thread: { legend: "thread", remark: "thread", isNoFunction: true },
};

export const ROOT_LABEL: Label = { name: "all", object: "", kind: "thread" };
export const NOISE_TONE = 3;
const SHADE_COUNT = 4;

export interface LegendEntry {
  classes: string;
  text: string;
}

export const CHANGE_LEGEND: LegendEntry[] = [
  { classes: "t5", text: "share grew" },
  { classes: "t1", text: "share shrank" },
  { classes: `t${NOISE_TONE}`, text: "within noise" },
];

export function legendOf(kinds: Iterable<string>): LegendEntry[] {
  const used = new Set(kinds);
  // Among waits, its blue would mislead.
  if ([...used].some(isWait)) used.delete("inlined");
  return Object.entries(KINDS).flatMap(([kind, about]) =>
    about && used.has(kind) ? [{ classes: `${kind} s1`, text: about.legend }] : [],
  );
}

export function isFunction(label: Label): boolean {
  return !KINDS[label.kind]?.isNoFunction;
}

/** A name has the same shade wherever and whenever it appears. */
function shadeOf(name: string): number {
  let hash = 0x811c9dc5;
  for (let i = 0; i < name.length; i++) {
    hash = Math.imul(hash ^ name.charCodeAt(i), 0x01000193);
  }
  return (hash >>> 16) % SHADE_COUNT;
}

const classesOfLabel = new WeakMap<Label, string>();

export function classesOf(frame: Frame): string {
  const { label, change } = frame;
  if (change) {
    return `t${change.tone}`;
  }
  let classes = classesOfLabel.get(label);
  if (!classes) {
    classes = `${KINDS[label.kind] ? label.kind : "native"} s${shadeOf(label.name)}`;
    classesOfLabel.set(label, classes);
  }
  const lead = isFunction(label) && !KINDS[label.kind]?.keepsColour && leadOf(frame);
  return lead ? `${classes} in-${lead}` : classes;
}
