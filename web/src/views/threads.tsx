// Every thread with its activity over time, and what the chosen one was doing.
import { useEffect, useRef, useState } from "preact/hooks";
import type { Schema } from "../api/client";
import { useFetched } from "../api/fetching";
import { hasWaits } from "../flame/waits";
import { share } from "../flame/wording";
import { collect } from "../state/control";
import { threadCpu } from "../state/live";
import { go, place } from "../state/place";
import { shownDevice, summary, viewQuery } from "../state/subject";
import { Loaded, NoSamples } from "../ui/states";
import { count, duration, plural, weight } from "../ui/wording";
import { showSource, useFunctionKeys } from "./actions";
import { functionKey, ShareBar, Staleness } from "./cells";
import { type FunctionRow, NAME_COLUMN, shareColumn } from "./functions";
import { useMainPane } from "./panes";
import { type Column, Rows } from "./rows";

const BUCKETS = 100;
const FIRST_THREADS = 200;
/** All that the server gives. */
export const MOST_THREADS = 1000;
const DETAIL_ROWS = 50;

type Activity = Schema<"Activity">;
type Thread = Schema<"ThreadActivity">;

function threadKey({ tid, name }: Thread): string {
  return `${tid} ${name}`;
}

/** Folded stacks name their threads but do not number them. */
export function onlyThread({ tid, name }: Thread) {
  return tid > 0 ? { tid, thread: "" } : { tid: null, thread: name };
}

function Steps({ buckets, peak }: { buckets: number[]; peak: number }) {
  // The least activity is still a visible step.
  const steps = buckets.map((each) => `V${each ? 1 - Math.max(each / peak, 0.06) : 1}h1`);
  return (
    <svg class="steps-chart" viewBox={`0 0 ${buckets.length} 1`} preserveAspectRatio="none">
      <path d={`M0 1${steps.join("")}V1z`} />
    </svg>
  );
}

function columnsOf(activity: Activity): Column<Thread>[] {
  const { threads, unit } = activity;
  const cpu = threadCpu.value;
  const peak = threads.reduce((most, { buckets }) => Math.max(most, ...buckets), 1);
  const isNumbered = threads.some(({ tid }) => tid > 0);
  const columns: (Column<Thread> | false)[] = [
    {
      title: "Share",
      class: "number share-column",
      cell: (thread) => <ShareBar part={thread.weight} whole={activity.weight} unit={unit} />,
    },
    hasWaits(summary.value?.event) && {
      title: "Time",
      class: "number figure-column muted",
      cell: (thread) => weight(thread.weight, unit),
    },
    {
      title: "Thread",
      class: summary.value?.has_times ? "thread-column" : "name-column",
      cell: ({ name }) => <span title={name}>{name}</span>,
    },
    isNumbered && { title: "TID", class: "number id-column muted", cell: ({ tid }) => tid },
    new Set(threads.map(({ pid }) => pid)).size > 1 && {
      title: "PID",
      class: "number id-column muted",
      cell: ({ pid }) => pid,
    },
    cpu !== null && {
      title: "CPU now",
      help: "Of one CPU, as the device measures it",
      class: "number figure-column",
      cell: ({ tid }) => (cpu.has(tid) ? `${cpu.get(tid)?.toFixed(0)}%` : "–"),
    },
    summary.value?.has_times === true && {
      title: `Activity, ${duration(activity.from)} to ${duration(activity.to)}`,
      class: "activity-column",
      cell: ({ buckets }) => <Steps buckets={buckets} peak={peak} />,
    },
  ];
  return columns.filter((column) => column !== false);
}

function Detail({ thread, activity }: { thread: Thread; activity: Activity }) {
  const filter = onlyThread(thread);
  const query = { ...viewQuery.value, ...filter, limit: DETAIL_ROWS };
  const functions = useFetched("/api/functions", query);
  const pointed = useRef<FunctionRow>();

  useFunctionKeys(() => pointed.current);
  return (
    <section class="column thread-detail" aria-label="Chosen thread">
      <header class="toolbar">
        <h2 class="clipped">{thread.name}</h2>
        <span class="muted clipped">
          {thread.tid > 0 && `thread ${thread.tid} of process ${thread.pid}, `}
          {weight(thread.weight, activity.unit)} ({share(thread.weight, activity.weight)})
        </span>
      </header>
      <div class="toolbar">
        <button onClick={() => go({ ...filter, tab: "flame", focus: [] })}>Flame graph</button>
        {summary.value?.has_times && (
          <button onClick={() => go({ ...filter, tab: "timeline" })}>Timeline</button>
        )}
        <button onClick={() => go(filter)}>Only this thread</button>
      </div>
      <Loaded from={functions}>
        {(reply) => (
          <Rows
            label="Functions of the thread"
            columns={[shareColumn("self", reply), shareColumn("total", reply), NAME_COLUMN]}
            rows={reply.functions}
            keyOf={functionKey}
            resetKey={threadKey(thread)}
            functionOf={(row) => row}
            onPoint={(row) => (pointed.current = row)}
            open={showSource}
          />
        )}
      </Loaded>
    </section>
  );
}

function LiveCpuSwitch() {
  // The first figures take two readings, so for a while only the page knows that it has asked.
  const [hasAsked, setAsked] = useState(false);
  const isOn = hasAsked || threadCpu.value !== null;
  const device = shownDevice.value;

  function toggle() {
    setAsked(!isOn);
    collect(isOn ? { threads: false } : { enabled: true, threads: true });
  }

  return device?.connected && device.state !== "idle" ? (
    <button
      aria-pressed={isOn}
      title="Has the device measure each thread's CPU use every few seconds"
      onClick={toggle}
    >
      Live CPU{isOn && !threadCpu.value && <span class="muted">measuring…</span>}
    </button>
  ) : null;
}

/** By its id where it has one, as its name depends on the time. */
function findInspected(threads: Thread[]): Thread | undefined {
  const { inspected } = place.value;
  return threads.find((thread) =>
    thread.tid > 0 ? inspected.startsWith(`${thread.tid} `) : inspected === threadKey(thread),
  );
}

/** The thread that the threads and the timeline show: the one chosen, or else the busiest. */
export function inspectedThread({ threads }: Activity): Thread | undefined {
  return findInspected(threads) ?? threads[0];
}

export function inspecting(thread: Thread) {
  return { inspected: threadKey(thread) };
}

function Overview({ activity, thread }: { activity: Activity; thread: Thread }) {
  const pane = useRef<HTMLDivElement>(null);

  useMainPane(pane);
  return (
    <Rows
      label="Threads"
      pane={pane}
      columns={columnsOf(activity)}
      rows={activity.threads}
      keyOf={threadKey}
      current={threadKey(thread)}
      open={(row) => go(inspecting(row))}
    />
  );
}

export function ThreadsView() {
  const [limit, setLimit] = useState(FIRST_THREADS);
  const fetched = useFetched("/api/activity", { ...viewQuery.value, buckets: BUCKETS, limit });
  const listed = fetched.data?.threads ?? [];
  const lacksChosen = listed.length === limit && place.value.inspected && !findInspected(listed);

  useEffect(() => {
    if (lacksChosen) setLimit(MOST_THREADS);
  }, [lacksChosen]);

  function draw(activity: Activity) {
    const thread = inspectedThread(activity);
    const { thread_count: all, threads } = activity;
    if (!thread) return <NoSamples />;
    return (
      <div class="side-by-side">
        <section class="column">
          <div class="toolbar">
            <output class="muted">
              {threads.length < all && `The busiest ${count(threads.length)} of `}
              {plural(all, "thread")}
            </output>
            {threads.length < all && limit < MOST_THREADS && (
              <button onClick={() => setLimit(MOST_THREADS)}>Show more</button>
            )}
            <Staleness of={fetched} />
            <span class="spacer" />
            <LiveCpuSwitch />
          </div>
          <Overview activity={activity} thread={thread} />
        </section>
        <Detail activity={activity} thread={thread} />
      </div>
    );
  }

  return <Loaded from={fetched}>{draw}</Loaded>;
}
