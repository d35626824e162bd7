// The call tree that a flame graph draws, and where each frame lies in it.
import type { Mix } from "./waits";

export interface Label {
  name: string;
  object: string;
  /** A key of `KINDS`. Any other is drawn as an ordinary function. */
  kind: string;
}

/** Shares of two profiles, from 0 to 1, and a tone from 0 (shrank most) to 6 (grew most). */
export interface Change {
  before: number;
  after: number;
  tone: number;
}

/** A stretch of the horizontal axis: of weight, or of time. */
export interface Span {
  start: number;
  width: number;
}

export interface Frame extends Span {
  label: Label;
  depth: number;
  total: number;
  self: number;
  change: Change | undefined;
  /** In a tree that has waits. */
  mix?: Mix;
  parent: Frame | undefined;
  /** From left to right. */
  children: Frame[];
}

type Figures = Pick<Frame, "total" | "self"> & Partial<Pick<Frame, "start" | "width" | "change">>;

/** By default a frame is as wide as its total, and lies just right of its last sibling. */
export function addFrame(parent: Frame | undefined, label: Label, figures: Figures): Frame {
  const sibling = parent?.children.at(-1);
  const frame = {
    label,
    depth: parent ? parent.depth + 1 : 0,
    start: figures.start ?? (sibling ? sibling.start + sibling.width : (parent?.start ?? 0)),
    width: figures.width ?? figures.total,
    total: figures.total,
    self: figures.self,
    change: figures.change,
    parent,
    children: [],
  };
  parent?.children.push(frame);
  return frame;
}

/** Visits `top` and its callees, going below a frame only when `visit` returns true for it. */
export function walk(top: Frame, visit: (frame: Frame) => boolean): void {
  const waiting = [top];
  for (let frame = waiting.pop(); frame; frame = waiting.pop()) {
    if (visit(frame)) {
      frame.children.forEach((child) => waiting.push(child));
    }
  }
}

/** From the root down to `frame` itself. */
export function ancestry(frame: Frame): Frame[] {
  const frames = [];
  for (let each: Frame | undefined = frame; each; each = each.parent) {
    frames.push(each);
  }
  return frames.reverse();
}

/** The names below the root that lead to a frame. They outlast any one tree. */
export function pathOf(frame: Frame): string[] {
  return ancestry(frame)
    .slice(1)
    .map((each) => each.label.name);
}

export function widest(frames: readonly Frame[]): Frame | undefined {
  return frames.reduce<Frame | undefined>((a, b) => (a && a.width >= b.width ? a : b), undefined);
}

/** The frame at the end of `path`, or of as much of it as the tree has. */
export function follow(root: Frame, path: readonly string[]): Frame {
  let frame = root;
  for (const name of path) {
    const next = widest(frame.children.filter((child) => child.label.name === name));
    if (!next) {
      break;
    }
    frame = next;
  }
  return frame;
}

/** The frame of row `depth` that covers `position`. */
export function frameAt(root: Frame, depth: number, position: number): Frame | undefined {
  let frame: Frame | undefined = depth >= 0 ? root : undefined;
  while (frame && frame.depth < depth) {
    frame = frame.children.find(
      ({ start, width }) => start <= position && position < start + width,
    );
  }
  return frame;
}
