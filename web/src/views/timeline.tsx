// One thread's stacks in order of time. Its zoom is the page's time filter, so the other views
// then show the same stretch.
import type { RefObject } from "preact";
import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Schema } from "../api/client";
import { useFetched } from "../api/fetching";
import { legendOf } from "../flame/colours";
import { compileSearch, type Search } from "../flame/search";
import { type Frame, frameAt, type Span } from "../flame/tree";
import { go, goTyping, place } from "../state/place";
import { useShortcut } from "../state/shortcuts";
import { summary, viewQuery } from "../state/subject";
import { Empty, Loaded, Loading, NoSamples } from "../ui/states";
import { duration } from "../ui/wording";
import { SearchBox, SearchProblem, Staleness } from "./cells";
import { GraphPane } from "./graph_pane";
import type { KeyActions } from "./panes";
import { inspectedThread, inspecting, MOST_THREADS, onlyThread } from "./threads";
import { partAlong, TimeAxis } from "./time_axis";
import { timelineTree } from "./trees";

const COLUMNS = 1200;
/** In seconds. */
const SHORTEST_SPAN = 1e-4;
/** The wheel's zoom reaches the address once it has rested this long. */
const WHEEL_REST_MS = 150;
const WHEEL_PIXELS_PER_DOUBLING = 300;

type Thread = Schema<"ThreadActivity">;

/** Moves a span into the capture, and gives the time filter for it. */
function filterFor({ start, width }: Span): { from: number | null; to: number | null } {
  const whole = summary.peek()?.duration ?? Infinity;
  const length = Math.max(width, SHORTEST_SPAN);
  const from = Math.max(0, Math.min(start, whole - length));
  // Down to a microsecond, so that a frame keeps its first sample and gains none of the next.
  const rounded = (time: number) => Math.floor(time * 1e6 + 1e-4) / 1e6;

  return length >= whole
    ? { from: null, to: null }
    : { from: rounded(from), to: rounded(from + length) };
}

/** `anchor`, from 0 to 1, is the point that stays where it is. */
function scaled({ start, width }: Span, factor: number, anchor = 0.5): Span {
  return { start: start + anchor * width * (1 - factor), width: width * factor };
}

function shifted({ start, width }: Span, part: number): Span {
  return { start: start + part * width, width };
}

function counterpart(root: Frame, old: Frame): Frame {
  return frameAt(root, old.depth, old.start + old.width / 2) ?? root;
}

function Chart(props: {
  reply: Schema<"Timeline">;
  thread: Thread;
  search: Search;
  pane: RefObject<HTMLDivElement>;
}) {
  const { reply, thread, search, pane } = props;
  const root = useMemo(() => timelineTree(reply, thread.name), [reply, thread.name]);
  const [wheeled, setWheeled] = useState<ReturnType<typeof filterFor> | null>(null);
  const { from, to } = wheeled ?? place.value;
  const start = from ?? 0;
  const end = to ?? Math.max(reply.to, summary.value?.duration ?? 0);
  const span = { start, width: Math.max(end - start, SHORTEST_SPAN) };
  const show = (next: Span) => go({ ...inspecting(thread), ...filterFor(next) });

  useEffect(() => {
    if (!wheeled) return;
    const timer = setTimeout(() => {
      goTyping({ ...inspecting(thread), ...wheeled });
      setWheeled(null);
    }, WHEEL_REST_MS);
    return () => clearTimeout(timer);
  }, [wheeled]);
  useShortcut("+", "Zoom in", () => show(scaled(span, 1 / 2)));
  useShortcut("-", "Zoom out", () => show(scaled(span, 2)));
  useShortcut("<", "Earlier", () => show(shifted(span, -1 / 4)));
  useShortcut(">", "Later", () => show(shifted(span, 1 / 4)));

  function onWheel(event: WheelEvent) {
    const picture = pane.current?.firstElementChild;
    const sideways = event.deltaX || (event.shiftKey ? event.deltaY : 0);
    const isZoom = event.ctrlKey || event.metaKey;
    if (!picture || !(isZoom || Math.abs(sideways) >= Math.abs(event.deltaY))) return;
    const factor = 2 ** (event.deltaY / WHEEL_PIXELS_PER_DOUBLING);
    const next = isZoom
      ? scaled(span, factor, partAlong(picture, event))
      : shifted(span, sideways / picture.clientWidth);
    event.preventDefault();
    setWheeled(filterFor(next));
  }

  function figuresOf(frame: Frame): string[] {
    const { start: begins, width } = frame.parent ? frame : span;
    const figures = [
      duration(width),
      `from ${begins.toFixed(3)} s to ${(begins + width).toFixed(3)} s`,
    ];
    const hasGaps = frame.parent && frame.total < 0.9 * width;
    return hasGaps ? [...figures, `sampled for about ${duration(frame.total)} of that`] : figures;
  }

  const keys: KeyActions = { Backspace: () => show(scaled(span, 2)) };
  return (
    <>
      <div class="time-ruler">
        <TimeAxis span={span} choose={show} />
      </div>
      <GraphPane
        label="Timeline"
        {...{ pane, root, span, search, figuresOf, counterpart, onWheel }}
        zoomed={root}
        zoom={show}
        legend={legendOf(reply.labels.kind)}
        keys={(key) => keys[key]}
      />
    </>
  );
}

function ThreadChoice({ threads, chosen }: { threads: Thread[]; chosen: Thread }) {
  return (
    <select
      aria-label="Thread on show"
      value={inspecting(chosen).inspected}
      onChange={(event) => go({ inspected: event.currentTarget.value })}
    >
      {threads.map((thread) => (
        <option key={inspecting(thread).inspected} value={inspecting(thread).inspected}>
          {thread.name} ({thread.tid})
        </option>
      ))}
    </select>
  );
}

function Timeline() {
  const { search: text, from, to } = place.value;
  const search = useMemo(() => compileSearch(text), [text]);
  const pane = useRef<HTMLDivElement>(null);
  // The threads of the whole capture, so that a zoom never takes the chosen one away.
  const everywhen = {
    ...viewQuery.value,
    from: null,
    to: null,
    buckets: 1,
    limit: MOST_THREADS,
  };
  const activity = useFetched("/api/activity", everywhen);
  const thread = activity.data ? inspectedThread(activity.data) : undefined;
  const query = thread ? { ...viewQuery.value, ...onlyThread(thread), columns: COLUMNS } : null;
  const timeline = useFetched("/api/timeline", query);
  const showAll = () => go({ from: null, to: null });

  useShortcut("Escape", "Clear the search, then the zoom", () =>
    text ? go({ search: "" }) : showAll(),
  );
  if (!activity.data || !thread) return <Loaded from={activity}>{() => <NoSamples />}</Loaded>;
  return (
    <>
      <div class="toolbar" aria-busy={timeline.isLoading}>
        <SearchBox search={search} leave={() => pane.current?.focus()} />
        <ThreadChoice threads={activity.data.threads} chosen={thread} />
        <SearchProblem search={search} />
        <Staleness of={timeline} />
        <span class="spacer" />
        <span class="muted clipped">
          {timeline.data?.label.length === 0
            ? "This thread has no samples in this stretch of time."
            : "Click a frame, drag along the ruler or Ctrl-scroll to zoom."}
        </span>
        <button disabled={from === null && to === null} onClick={showAll}>
          Whole capture
        </button>
      </div>
      <Loaded from={timeline}>{(reply) => <Chart {...{ reply, thread, search, pane }} />}</Loaded>
    </>
  );
}

export function TimelineView() {
  if (!summary.value) return <Loading />;
  if (summary.value.selection) {
    return (
      <Empty title="The store keeps sums, not the order of samples">
        <p>
          Drag across the chart above to see any stretch of time in the other views. For a thread’s
          stacks in order, profile its machine.
        </p>
      </Empty>
    );
  }
  return summary.value.has_times ? (
    <Timeline />
  ) : (
    <Empty title="This profile has no times">
      <p>
        Folded stacks and pprof files hold only sums. A recording, perf.data or the text of perf
        script keeps the time of each sample.
      </p>
    </Empty>
  );
}
