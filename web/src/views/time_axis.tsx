// The ruler above the timeline. Dragging along it chooses a stretch of time.
import { useState } from "preact/hooks";
import type { Span } from "../flame/tree";
import { range } from "./panes";

const MOST_TICKS = 12;
/** Of the ruler's length. Less is a click. */
const SHORTEST_DRAG = 0.004;

/** How far along an element the pointer is, from 0 to 1. */
export function partAlong(element: Element, { clientX }: MouseEvent): number {
  const { left, width } = element.getBoundingClientRect();
  return Math.max(0, Math.min((clientX - left) / width, 1));
}

/** Round times, 1, 2 or 5 times a power of ten apart. */
function ticksOf({ start, width }: Span): { time: number; text: string }[] {
  const power = 10 ** Math.floor(Math.log10(width / MOST_TICKS));
  const step = power * ([1, 2, 5].find((times) => width / (power * times) <= MOST_TICKS) ?? 10);
  const decimals = Math.max(0, -Math.floor(Math.log10(step) + 1e-9));

  return range(Math.ceil(start / step), Math.ceil((start + width) / step)).map((index) => ({
    time: index * step,
    text: `${(index * step).toFixed(decimals)} s`,
  }));
}

export function TimeAxis({ span, choose }: { span: Span; choose: (span: Span) => void }) {
  const [drag, setDrag] = useState<{ from: number; to: number } | null>(null);
  const left = drag ? Math.min(drag.from, drag.to) : 0;
  const length = drag ? Math.abs(drag.to - drag.from) : 0;

  return (
    <div
      class="time-axis"
      title="Drag to zoom"
      onPointerDown={(event) => {
        const from = partAlong(event.currentTarget, event);
        event.currentTarget.setPointerCapture(event.pointerId);
        setDrag({ from, to: from });
      }}
      onPointerMove={(event) =>
        drag && setDrag({ ...drag, to: partAlong(event.currentTarget, event) })
      }
      onPointerCancel={() => setDrag(null)}
      onPointerUp={() => {
        setDrag(null);
        if (length < SHORTEST_DRAG) return;
        choose({ start: span.start + left * span.width, width: length * span.width });
      }}
    >
      {ticksOf(span).map(({ time, text }) => (
        <span key={text} style={{ left: `${(100 * (time - span.start)) / span.width}%` }}>
          {text}
        </span>
      ))}
      {drag && <div style={{ left: `${100 * left}%`, width: `${100 * length}%` }} />}
    </div>
  );
}
