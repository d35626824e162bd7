// The rows that choose the samples, and those that they are compared with.
import { batch } from "@preact/signals";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { useFetched } from "../api/fetching";
import { Chip } from "../frame/filters";
import { attempt } from "../state/notice";
import { go, place } from "../state/place";
import { useShortcut } from "../state/shortcuts";
import { useDraft } from "../ui/forms";
import { IconButton } from "../ui/icon";
import { Choice } from "../ui/overlays";
import { plural } from "../ui/wording";
import { EVERYTHING, pinNow, refresh, selectionQuery } from "./state";
import type { Selection } from "./state";
import { DAY, PRESETS, between, describeTimes, localValue } from "./times";
import type { Times } from "./times";

const NO_BASELINE = { baseline_selector: "", baseline_since: "", baseline_until: "" };

/** `selection` is missing while the server has not said what the address means. */
type WithSelection = { selection?: Selection };

/** A zoom into a path that the new samples may lack would show nothing. */
export function select(selector: string): void {
  go({ selector: selector === EVERYTHING ? "" : selector, focus: [] });
}

function SelectorBox(props: {
  label: string;
  shortcut: string;
  value: string;
  apply: (selector: string) => void;
}) {
  const input = useRef<HTMLInputElement>(null);
  const [draft, setDraft] = useState(props.value);

  useLayoutEffect(() => setDraft(props.value), [props.value]);
  useShortcut(props.shortcut, `Edit the ${props.label.toLowerCase()}`, () =>
    input.current?.focus(),
  );
  return (
    <form
      class="selector"
      onSubmit={(event) => {
        event.preventDefault();
        props.apply(draft.trim());
      }}
    >
      <input
        ref={input}
        aria-label={props.label}
        title={`${props.label} (${props.shortcut})`}
        placeholder='The whole fleet. Click a label’s value, or type {unit="api.service",host=~"web-.*"}'
        spellcheck={false}
        autocomplete="off"
        value={draft}
        onInput={(event) => setDraft(event.currentTarget.value)}
        onKeyDown={(event) => {
          if (event.key !== "Escape") return;
          setDraft(props.value);
          event.currentTarget.blur();
        }}
      />
      {draft.trim() !== props.value && <button class="primary">Apply</button>}
    </form>
  );
}

function TimesForm({ selection, choose }: { selection: Selection; choose: (to: Times) => void }) {
  const { values, bind } = useDraft({
    since: localValue(selection.since),
    until: localValue(selection.until),
  });
  const [since, until] = [Date.parse(values.since) / 1000, Date.parse(values.until) / 1000];
  const field = { type: "datetime-local", step: 1, required: true } as const;

  return (
    <form
      class="times-form"
      onSubmit={(event) => {
        event.preventDefault();
        choose(between(since, until));
      }}
      // The arrows change a time here, and do not move through the menu.
      onKeyDown={(event) => event.key.startsWith("Arrow") && event.stopPropagation()}
    >
      <label>
        From <input {...field} {...bind("since")} />
      </label>
      <label>
        To <input {...field} {...bind("until")} />
      </label>
      <p class="muted">{since < until ? "In your time zone" : "The end must be the later."}</p>
      <button class="primary" disabled={!(since < until)}>
        Apply
      </button>
    </form>
  );
}

function TimesMenu(
  props: WithSelection & {
    label: string;
    shortcut?: [string, string];
    current: Times;
    offers: (Times & { title: string })[];
    choose: (times: Times) => void;
  },
) {
  const isCurrent = ({ since, until }: Times) =>
    since === props.current.since && until === props.current.until;
  const text = props.offers.find(isCurrent)?.title ?? describeTimes(props.current);

  return (
    <Chip label={props.label} text={text} shortcut={props.shortcut}>
      {(close) => {
        const choose = ({ since, until }: Times) => {
          props.choose({ since, until });
          close();
        };
        return (
          <>
            {props.offers.map((offer) => (
              <Choice
                key={offer.title}
                title={offer.title}
                isCurrent={isCurrent(offer)}
                onClick={() => choose(offer)}
              />
            ))}
            {props.selection && <TimesForm selection={props.selection} choose={choose} />}
          </>
        );
      }}
    </Chip>
  );
}

export function showTimes(times: Times): void {
  batch(() => {
    pinNow();
    go(times);
  });
}

export function SelectionRow({ selection }: WithSelection) {
  const { selector, since, until, baseline_selector } = place.value;
  const compare = () =>
    go(baseline_selector ? NO_BASELINE : { baseline_selector: selector || EVERYTHING });
  const again = () => attempt(refresh());

  useShortcut("b", "Compare with a baseline", compare);
  useShortcut("R", "Refresh", again);
  return (
    <div class="toolbar selection-row">
      <span class="muted">Show</span>
      <SelectorBox label="Selector" shortcut="L" value={selector} apply={select} />
      <TimesMenu
        label="Time range"
        shortcut={["t", "Choose a time range"]}
        selection={selection}
        current={{ since, until }}
        offers={PRESETS.map(([title, since]) => ({ title, since, until: "" }))}
        choose={showTimes}
      />
      <div class="row-end">
        <button title="Refresh (R)" onClick={again}>
          Refresh
        </button>
        <button title="Compare (b)" aria-pressed={baseline_selector !== ""} onClick={compare}>
          Compare
        </button>
      </div>
    </div>
  );
}

function earlierTimes({ since, until }: Selection) {
  const shifts = { "Just before": until - since, "A day earlier": DAY, "A week earlier": 7 * DAY };
  return Object.entries(shifts).map(([title, by]) => ({
    title,
    ...between(since - by, until - by),
  }));
}

export function BaselineRow({ selection }: WithSelection) {
  const { selector, baseline_selector, baseline_since, baseline_until } = place.value;
  const own = { since: baseline_since, until: baseline_until };
  const hasOwnTimes = Boolean(baseline_since || baseline_until);
  const query = { ...selectionQuery.value, selector: baseline_selector, ...(hasOwnTimes && own) };
  const { data, error } = useFetched("/api/summary", query);

  function swap() {
    const theirs = hasOwnTimes && selection && between(selection.since, selection.until);
    go({
      selector: baseline_selector === EVERYTHING ? "" : baseline_selector,
      baseline_selector: selector || EVERYTHING,
      ...(theirs && { ...own, baseline_since: theirs.since, baseline_until: theirs.until }),
    });
  }

  return (
    <div class="toolbar selection-row">
      <span class="muted">Against</span>
      <SelectorBox
        label="Baseline selector"
        shortcut="B"
        value={baseline_selector}
        apply={(text) => go({ baseline_selector: text || EVERYTHING })}
      />
      <TimesMenu
        label="Baseline time range"
        selection={data?.selection ?? selection}
        current={own}
        offers={[
          { title: "The same time", since: "", until: "" },
          ...(selection ? earlierTimes(selection) : []),
        ]}
        choose={({ since, until }) => go({ baseline_since: since, baseline_until: until })}
      />
      <div class="row-end">
        <output class={error || data?.samples === 0 ? "clipped lacking" : "clipped muted"}>
          {error ? "Not read" : data && plural(data.samples, "sample")}
        </output>
        <IconButton icon="swap" label="Swap the two" onClick={swap} />
      </div>
    </div>
  );
}
