// "Measure calls": a function's call rate and latency, live, for as long as the dialog is open.
import { useLayoutEffect, useState } from "preact/hooks";
import { get } from "../api/client";
import type { Schema } from "../api/client";
import type { Label } from "../flame/tree";
import { deviceName } from "../frame/device_mark";
import { go, opening, place } from "../state/place";
import { deviceList, subject } from "../state/subject";
import { Problem, useAnswer } from "../ui/forms";
import { Dialog } from "../ui/overlays";
import { count, duration } from "../ui/wording";
import { Columns, Histogram, totalOf } from "./charts";
import type { Bucket } from "./charts";
import { Losses } from "./results";
import { Run } from "./run";
import { measured } from "./state";

/** So that probes do not stay for long after a browser that has died. */
const LONGEST_SECONDS = 600;
const SECONDS_SHOWN = 60;

function nanoseconds(value: number): string {
  return duration(value / 1e9);
}

/** The end of the bucket that holds this share of the calls, or "" for none. */
function within(buckets: Bucket[], share: number): string {
  let left = totalOf(buckets) * share;
  const bucket = buckets.find((each) => (left -= Number(each.count)) <= 0);
  return bucket ? `< ${nanoseconds(Number(bucket.max) + 1)}` : "";
}

function Figure({ name, value }: { name: string; value: string }) {
  return (
    <div>
      <dt class="muted">{name}</dt>
      <dd aria-label={name}>{value || "–"}</dd>
    </div>
  );
}

function Readings({ run }: { run: Run }) {
  void run.version.value;
  const { maps, lines } = run.output;
  const rates = (maps.get("@calls") ?? [])
    .slice(-SECONDS_SHOWN)
    .map(({ number, value }) => ({ title: `Second ${number}`, value: Number(value) }));
  const latency = maps.get("@latency_ns")?.at(-1);
  const buckets = latency?.type === "hist" ? (latency.value as Bucket[]) : [];
  const rate = run.isOver ? undefined : rates.at(-1)?.value;

  if (rates.length === 0) {
    return run.isOver ? null : (
      <p class="muted waiting">Attaching, and counting the first second…</p>
    );
  }
  return (
    <>
      <dl class="headline">
        <Figure name="Calls a second" value={rate === undefined ? "" : count(rate)} />
        <Figure name="Calls timed" value={count(totalOf(buckets))} />
        <Figure name="Median" value={within(buckets, 0.5)} />
        <Figure name="99th percentile" value={within(buckets, 0.99)} />
      </dl>
      <h3>Calls in each second</h3>
      <Columns label="Calls in each second" points={rates} />
      <h3>Latency, from entry to return</h3>
      {buckets.length > 0 ? (
        <Histogram label="Latency" buckets={buckets} spellEdge={nanoseconds} />
      ) : (
        <p class="muted">No call has both begun and returned since the probes were attached.</p>
      )}
      {lines.slice(-3).map(({ text }) => (
        <p class="complaint">{text}</p>
      ))}
    </>
  );
}

function Measuring({ plan }: { plan: Schema<"TraceMeasure"> }) {
  const { script, device: id } = plan;
  const [pid, setPid] = useState(plan.pid);
  const [attempt, setAttempt] = useState(0);
  const [run, setRun] = useState<Run | null>(null);
  const device = deviceList.value?.devices.find((each) => each.id === id);

  useLayoutEffect(() => {
    const started = new Run(id, { script, pid: pid ?? undefined, seconds: LONGEST_SECONDS });
    setRun(started);
    return started.stop;
  }, [attempt, pid]);

  function edit() {
    measured.value = null;
    go(opening({ screen: "trace", device: id, script, pid }));
  }

  if (!run) return null;
  return (
    <>
      <p class="scope">
        <span class="muted">{device ? deviceName(device) : id}, in</span>
        <select
          aria-label="Processes"
          value={pid ?? ""}
          onChange={({ currentTarget: { value } }) => setPid(value ? Number(value) : null)}
        >
          {plan.pid && <option value={plan.pid}>process {plan.pid}</option>}
          <option value="">every process</option>
        </select>
      </p>
      {run.isOver && <Problem error={run.error} />}
      <Losses run={run} />
      <Readings run={run} />
      <div class="actions">
        <p class="muted spacer" role="status">
          {run.state.value === "ended" &&
            `The probes are removed: the process ended, or ${LONGEST_SECONDS / 60} minutes passed.`}
          {!run.isOver && "The probes slow each call by up to a few µs. Closing removes them."}
        </p>
        {run.isOver && <button onClick={() => setAttempt(attempt + 1)}>Try again</button>}
        <button onClick={edit}>Edit the script</button>
      </div>
    </>
  );
}

function Measure({ target: { name, object } }: { target: Label }) {
  const { event, tid, thread } = place.peek();
  const { data, error } = useAnswer(name, () =>
    get("/api/trace/measure", { ...subject.peek(), event, tid, thread, function: name, object }),
  );
  return (
    <div class="measure" tabIndex={-1} autofocus>
      <Problem error={error} />
      {data && <Measuring plan={data} />}
    </div>
  );
}

export function MeasureDialog() {
  const target = measured.value;
  const close = () => void (measured.value = null);

  useLayoutEffect(() => {
    addEventListener("popstate", close);
    return () => removeEventListener("popstate", close);
  }, []);
  if (!target) return null;
  return (
    <Dialog title={`Calls of ${target.name}`} onClose={close}>
      <Measure target={target} />
    </Dialog>
  );
}
