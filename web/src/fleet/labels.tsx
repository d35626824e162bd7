// A label's values by CPU time, to click into the selector.
import { useState } from "preact/hooks";
import type { Schema } from "../api/client";
import { useFetched } from "../api/fetching";
import { go, place } from "../state/place";
import { moveFocus } from "../ui/overlays";
import { Loaded } from "../ui/states";
import { count, duration, plural } from "../ui/wording";
import { select } from "./choosing";
import { replacing, selectionQuery, selectorOf } from "./state";
import type { Matcher } from "./state";
import { HOUR } from "./times";

const VALUES_LISTED = 100;
const SHOWN_FIRST = ["unit", "exe"];

type Value = Schema<"StoreValues">["values"][number];

function cpuTime(seconds: number): string {
  if (seconds < 120) return duration(seconds);
  if (seconds < 2 * HOUR) return `${count(seconds / 60)} min`;
  return seconds < 100 * HOUR ? `${(seconds / HOUR).toFixed(1)} h` : `${count(seconds / HOUR)} h`;
}

/** For the values that hold `text`, in any case. */
function searching(label: string, text: string): string {
  const pattern = text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  return `${label}=~${JSON.stringify(`(?is).*${pattern}.*`)}`;
}

interface Choosing {
  label: string;
  matchers: Matcher[];
  choose: (matchers: Matcher[]) => void;
}

function ValueRow(props: Choosing & { row: Value; most: number }) {
  const { label, row, matchers } = props;
  const isChosen = matchers.some(({ text }) => text === row.matcher);
  const narrowed = selectorOf(replacing(matchers, label, row.matcher));
  const name = row.value || "(none)";

  return (
    <li>
      <button
        class="value"
        aria-pressed={isChosen}
        title={`${row.matcher}: ${plural(row.samples, "sample")}`}
        style={{ "--share": String(row.cpu_seconds / props.most) }}
        onClick={() => props.choose(replacing(matchers, label, isChosen ? undefined : row.matcher))}
      >
        <span class="clipped">{name}</span>
        <span class="muted">{cpuTime(row.cpu_seconds)}</span>
      </button>
      <button
        class="quiet versus"
        aria-label={`Compare against ${name}`}
        aria-pressed={narrowed === place.value.baseline_selector}
        title="Compare against this"
        onClick={() => go({ baseline_selector: narrowed })}
      >
        vs
      </button>
    </li>
  );
}

/** The label's own matchers are left out, so that the other values stay there to choose. */
function Values(props: Choosing) {
  const { label, matchers } = props;
  const [search, setSearch] = useState("");
  const selector = selectorOf(replacing(matchers, label, search && searching(label, search)));
  const query = { ...selectionQuery.value, selector, label, limit: VALUES_LISTED };
  const fetched = useFetched("/api/store/labels/{label}", query);

  return (
    <>
      <input
        type="search"
        aria-label={`Find a value of ${label}`}
        placeholder="Find a value"
        onInput={(event) => setSearch(event.currentTarget.value)}
      />
      <Loaded from={fetched}>
        {({ values, has_more }) => (
          <ul
            class="scrolls"
            aria-label={`Values of ${label}`}
            onKeyDown={(event) => moveFocus(event, ".value")}
          >
            {values.map((row) => (
              <ValueRow
                key={row.matcher}
                {...props}
                row={row}
                most={Math.max(...values.map(({ cpu_seconds }) => cpu_seconds))}
              />
            ))}
            {has_more && <li class="muted">The busiest {VALUES_LISTED}. Search for others.</li>}
            {values.length === 0 && <li class="muted">No value matches.</li>}
          </ul>
        )}
      </Loaded>
    </>
  );
}

export function Labels({ labels, selection }: Schema<"StoreLabels">) {
  // A second click may come before the server has read the selector of the first.
  const [clicked, setClicked] = useState<Matcher[]>([]);
  const isAhead = selectorOf(clicked) === selectionQuery.value.selector;
  const matchers = isAhead ? clicked : selection.matchers;
  const found = [...labels.map(({ name }) => name), ...matchers.map(({ label }) => label)];
  const names = [...new Set(found)].sort();
  const shown = [place.value.label, ...SHOWN_FIRST, ...names].find((name) => names.includes(name));

  function choose(chosen: Matcher[]) {
    setClicked(chosen);
    select(selectorOf(chosen));
  }

  if (!shown) return null;
  return (
    <aside class="labels" aria-label="Labels">
      <div class="label-names">
        {names.map((name) => (
          <button key={name} aria-pressed={name === shown} onClick={() => go({ label: name })}>
            <span class="clipped">{name}</span>
            {matchers.some(({ label }) => label === name) && (
              <span class="mark profiling" title="In the selector" />
            )}
          </button>
        ))}
      </div>
      <Values key={shown} label={shown} matchers={matchers} choose={choose} />
    </aside>
  );
}
