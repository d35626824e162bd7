// How the time in and below a frame divides between running and the kinds of waiting. A frame is
// coloured by that, since the frame that names a wait may be far below.
import { type Frame, walk } from "./tree";

const WAITS = ["sleep", "io", "runnable"] as const;
export const STATES = ["running", ...WAITS] as const;

export type State = (typeof STATES)[number];
export type Mix = Record<State, number>;

function waitOf(kind: string): State | undefined {
  return WAITS.find((wait) => wait === kind);
}

export function isWait(kind: string): boolean {
  return waitOf(kind) !== undefined;
}

/** Whether an event is that of `--mode off-cpu` or `--mode wall`. */
export function hasWaits(event: string | null | undefined): boolean {
  return event === "off-cpu" || event === "wall";
}

function mixOf(state: State, weight: number): Mix {
  return { running: 0, sleep: 0, io: 0, runnable: 0, [state]: weight };
}

export function wholeOf(mix: Mix): number {
  return STATES.reduce((sum, state) => sum + mix[state], 0);
}

/** Gives each frame its `mix`, if the tree has waits. */
export function mixWaits(root: Frame): void {
  const frames: Frame[] = [];
  // In an inverted tree, the frame that names a wait is above all that led to it.
  const waitAt = new Map<Frame | undefined, State>();

  walk(root, (frame) => {
    const wait = waitOf(frame.label.kind) ?? waitAt.get(frame.parent);
    if (wait) waitAt.set(frame, wait);
    return frames.push(frame) > 0;
  });
  if (waitAt.size === 0) return;
  for (const frame of frames.reverse()) {
    const wait = waitAt.get(frame);
    const mix = wait ? mixOf(wait, frame.total) : mixOf("running", frame.self);
    for (const child of wait ? [] : frame.children) {
      STATES.forEach((state) => (mix[state] += child.mix?.[state] ?? 0));
    }
    frame.mix = mix;
  }
}

/** The longest kind of wait if most of the time is waiting. A frame whose callees are all too
 * narrow to have been fetched is taken to be like its caller. */
export function leadOf(frame: Frame): State | undefined {
  let known = frame;
  while (known.mix && known.parent && wholeOf(known.mix) === 0) known = known.parent;
  const { mix } = known;
  if (!mix) return undefined;
  if (2 * mix.running >= wholeOf(mix)) return "running";
  return WAITS.reduce((a, b) => (mix[b] > mix[a] ? b : a));
}
