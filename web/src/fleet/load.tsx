// The selection's CPU use over time. Dragging across it narrows the range.
import { useState } from "preact/hooks";
import type { Schema } from "../api/client";
import { go } from "../state/place";
import { useShortcut } from "../state/shortcuts";
import { IconButton } from "../ui/icon";
import { brief } from "../ui/wording";
import { partAlong } from "../views/time_axis";
import { between, describeSpan, ticksBetween } from "./times";

type Timeline = Schema<"StoreTimeline">;

/** Of the chart's width. Less is a click, which chooses one step. */
const SHORTEST_DRAG = 0.004;

/** In seconds. A batch counts where it begins, so a sliver of a step may hold a whole one. */
const USUAL_BATCH = 60;

/** A step may reach beyond the range, and then has only the samples within it. */
function barsOf({ steps, step, selection }: Timeline) {
  return steps.map(({ time, cpu_seconds }) => {
    const [since, until] = [
      Math.max(time, selection.since),
      Math.min(time + step, selection.until),
    ];
    return {
      since,
      until,
      cores: cpu_seconds / Math.max(until - since, Math.min(step, USUAL_BATCH)),
    };
  });
}

function describeCores(cores: number): string {
  return `${brief(cores)} CPU${cores === 1 ? "" : "s"}`;
}

function Movers({ since, until }: { since: number; until: number }) {
  const length = until - since;
  const earlier = () => go(between(since - length, since));
  const later = () => go(between(until, until + length));
  const wider = () => go(between(since - length / 2, until + length / 2));

  useShortcut("[", "Move the time range", earlier);
  useShortcut("]", "Move the time range", later);
  useShortcut("-", "Widen the time range", wider);
  return (
    <>
      <IconButton icon="left" label="Earlier" onClick={earlier} />
      <IconButton icon="minus" label="Widen the time range" onClick={wider} />
      <IconButton icon="right" label="Later" onClick={later} />
    </>
  );
}

export function LoadChart({ timeline }: { timeline: Timeline }) {
  const [pointer, setPointer] = useState<number | null>(null);
  const [anchor, setAnchor] = useState<number | null>(null);
  const { since, until } = timeline.selection;
  const length = until - since;
  const bars = barsOf(timeline);
  const peak = Math.max(0, ...bars.map(({ cores }) => cores));
  const timeAt = (part: number) => Math.round(since + part * length);
  const barAt = (part: number) =>
    bars.find((bar) => bar.since <= timeAt(part) && timeAt(part) < bar.until);
  const pointed = pointer === null ? undefined : barAt(pointer);
  const drag = anchor !== null &&
    pointer !== null && { left: Math.min(anchor, pointer), right: Math.max(anchor, pointer) };
  const outline = bars.map((bar) => {
    const height = Math.max(bar.cores / (peak || 1), 0.03);
    return `M${(bar.since - since) / length} 1v${-height}H${(bar.until - since) / length}V1z`;
  });

  function finish() {
    setAnchor(null);
    if (!drag) return;
    const isClick = drag.right - drag.left < SHORTEST_DRAG;
    const chosen = isClick ? pointed : { since: timeAt(drag.left), until: timeAt(drag.right) };
    if (chosen && chosen.since < chosen.until) go(between(chosen.since, chosen.until));
  }

  function caption() {
    if (drag) return describeSpan(timeAt(drag.left), timeAt(drag.right));
    if (pointed)
      return `${describeSpan(pointed.since, pointed.until)}: ${describeCores(pointed.cores)}`;
    return peak > 0 ? `At most ${describeCores(peak)} busy. Drag across to narrow the time.` : "";
  }

  return (
    <figure class="load">
      <figcaption>
        <span class="muted clipped">{caption()}</span>
        <span class="spacer" />
        <span class="muted">{describeSpan(since, until)}</span>
        <Movers since={since} until={until} />
      </figcaption>
      <div
        class="load-chart"
        role="img"
        aria-label="CPU use over time"
        onPointerDown={(event) => {
          if (event.button !== 0) return;
          event.currentTarget.setPointerCapture(event.pointerId);
          setAnchor(partAlong(event.currentTarget, event));
          setPointer(partAlong(event.currentTarget, event));
        }}
        onPointerMove={(event) => setPointer(partAlong(event.currentTarget, event))}
        onPointerLeave={() => setPointer(null)}
        onPointerCancel={() => setAnchor(null)}
        onPointerUp={finish}
      >
        <svg viewBox="0 0 1 1" preserveAspectRatio="none">
          <path d={outline.join("")} />
        </svg>
        {ticksBetween(since, until).map(({ time, text }) => (
          <span key={time} style={{ left: `${(100 * (time - since)) / length}%` }}>
            {text}
          </span>
        ))}
        {drag && (
          <div style={{ left: `${100 * drag.left}%`, right: `${100 * (1 - drag.right)}%` }} />
        )}
      </div>
    </figure>
  );
}
