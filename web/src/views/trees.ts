// Turns the server's columns into trees that the flame graph can draw.
import type { Schema } from "../api/client";
import { NOISE_TONE, ROOT_LABEL } from "../flame/colours";
import { addFrame, type Frame, type Label, walk } from "../flame/tree";
import { isWait, mixWaits } from "../flame/waits";

/** As parts of the timeline's width. A thread that keeps losing its CPU for moments would be drawn
 * in shreds, so its frames span such gaps; and a lone sample is made wide enough to see. */
const LONGEST_BRIDGE = 1 / 60;
const SHORTEST_RUN = 1 / 600;

function labelsOf({ name, object, kind }: Schema<"Labels">): Label[] {
  return name.map((text, i) => ({ name: text, object: object[i] ?? "", kind: kind[i] ?? "" }));
}

function putHeaviestFirst(root: Frame): void {
  walk(root, (frame) => {
    let start = frame.start;
    for (const child of frame.children.sort((a, b) => b.width - a.width)) {
      child.start = start;
      start += child.width;
    }
    return true;
  });
}

/** In a comparison a frame is as wide as the mean of its two shares, so what has gone shows. */
export function flameTree(reply: Schema<"Flame">, isHeaviestFirst: boolean): Frame {
  const labels = labelsOf(reply.labels);
  const frames: Frame[] = [];

  reply.total.forEach((total, i) => {
    const parent = i > 0 ? frames[reply.parent[i] ?? 0] : undefined;
    const change = reply.baseline_total && {
      before: (reply.baseline_total[i] ?? 0) / (reply.baseline_weight || 1),
      after: total / (reply.weight || 1),
      tone: reply.tone?.[i] ?? NOISE_TONE,
    };
    const width = change && (change.before + change.after) / 2;
    const label = (parent && labels[reply.label[i] ?? 0]) ?? ROOT_LABEL;
    frames.push(addFrame(parent, label, { total, self: reply.self[i] ?? 0, change, width }));
  });

  const root = frames[0] ?? addFrame(undefined, ROOT_LABEL, { total: 0, self: 0 });
  if (reply.labels.kind.some(isWait)) mixWaits(root);
  if (isHeaviestFirst) putHeaviestFirst(root);
  return root;
}

/** By the time at which a thread left its CPU: until when its frames are drawn. */
function bridgedEnds({ depth, start, end, from, to }: Schema<"Timeline">): Map<number, number> {
  const outermost = depth.flatMap((each, i) => (each === 0 ? [i] : []));

  return new Map(
    outermost.map((i, rank) => {
      const stops = end[i] ?? to;
      const resumes = start[outermost[rank + 1] ?? -1] ?? Infinity;
      const isBrief = resumes - stops <= (to - from) * LONGEST_BRIDGE;
      const visible = (start[i] ?? from) + (to - from) * SHORTEST_RUN;
      return [stops, isBrief ? resumes : Math.max(stops, visible)];
    }),
  );
}

/** Positions are seconds, and a total is the part of a frame's width that was sampled. The root
 * stands for the thread, and never ends. */
export function timelineTree(reply: Schema<"Timeline">, thread: string): Frame {
  const labels = labelsOf(reply.labels);
  const forever = { start: 0, width: Number.MAX_SAFE_INTEGER, total: 0, self: 0 };
  const root = addFrame(undefined, { ...ROOT_LABEL, name: thread }, forever);
  const bridges = bridgedEnds(reply);
  const endOf = new Map<Frame | undefined, number>();
  const open = [root];

  // Callers come before their callees, in order of time.
  reply.start.forEach((start, i) => {
    const [depth, stops] = [reply.depth[i] ?? 0, reply.end[i] ?? start];
    const label = labels[reply.label[i] ?? 0] ?? ROOT_LABEL;
    const last = open[depth]?.children.at(-1);
    const goesOn = last?.label.name === label.name && endOf.get(last) === start;
    const frame = goesOn ? last : addFrame(open[depth], label, { start, total: 0, self: 0 });
    const end = bridges.get(stops) ?? stops;

    frame.width = end - frame.start;
    frame.total += stops - start;
    frame.self += stops - start;
    if (frame.parent && depth > 0) frame.parent.self -= stops - start;
    endOf.set(frame, end);
    open[depth + 1] = frame;
  });
  if (reply.labels.kind.some(isWait)) mixWaits(root);
  return root;
}
