// What stands in for a view that has nothing to show.
import type { ComponentChildren } from "preact";
import type { ApiError } from "../api/client";
import type { Fetched } from "../api/fetching";
import { hasWaits } from "../flame/waits";
import { go, place } from "../state/place";
import { shownDevice, summary } from "../state/subject";
import "./states.css";

/** The children say what to do next. */
export function Empty({ title, children }: { title: string; children?: ComponentChildren }) {
  return (
    <div class="state" role="status">
      <h2>{title}</h2>
      {children}
    </div>
  );
}

export function Loading({ what = "Loading" }: { what?: string }) {
  return (
    <div class="state loading" role="status">
      <p>{what}…</p>
    </div>
  );
}

export function Failure({ error, retry }: { error: ApiError; retry?: () => void }) {
  return (
    <div class="state" role="alert">
      <h2>{error.message}</h2>
      {error.hint && <p>{error.hint}</p>}
      {retry && <button onClick={retry}>Try again</button>}
    </div>
  );
}

/** For a view whose weight is 0. */
export function NoSamples() {
  const { tid, thread, from, to } = place.value;
  if (tid !== null || thread || from !== null || to !== null) {
    return (
      <Empty title="No samples match the filters">
        <button onClick={() => go({ tid: null, thread: "", from: null, to: null })}>
          Clear the filters
        </button>
      </Empty>
    );
  }
  return (
    <Empty title={shownDevice.value?.state === "profiling" ? "Waiting for samples" : "No samples"}>
      {!hasWaits(summary.value?.event) && (
        <p>
          A program is sampled only while it runs on a CPU. Give it work, profile another, or choose
          Waiting as the time spent in Settings.
        </p>
      )}
    </Empty>
  );
}

/** Shows `children(data)`, or why there is no data. */
export function Loaded<T>(props: { from: Fetched<T>; children: (data: T) => ComponentChildren }) {
  const { data, error, retry } = props.from;
  if (data !== null) return <>{props.children(data)}</>;
  return error ? <Failure error={error} retry={retry} /> : <Loading />;
}
