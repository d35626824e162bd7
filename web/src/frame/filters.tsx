// The filters that every view obeys.
import { useState } from "preact/hooks";
import type { Schema } from "../api/client";
import { useFetched } from "../api/fetching";
import { go, place } from "../state/place";
import { useShortcut } from "../state/shortcuts";
import { viewQuery } from "../state/subject";
import { useDraft } from "../ui/forms";
import { Icon, IconButton } from "../ui/icon";
import { Choice, Menu } from "../ui/overlays";
import type { MenuProps } from "../ui/overlays";
import { Loaded } from "../ui/states";
import { count, percent, plural } from "../ui/wording";
import { onlyThread } from "../views/threads";

type WithSummary = { summary: Schema<"Summary"> };

const THREADS_FETCHED = 1000;
const THREADS_LISTED = 100;

/** A menu that shows its choice. With `clear`, a choice is in force. */
export function Chip(props: Omit<MenuProps, "face"> & { text: string; clear?: () => void }) {
  const { text, clear, ...menu } = props;
  const face = (
    <>
      <span class="clipped">{text}</span>
      {!clear && <Icon name="down" />}
    </>
  );
  return (
    <span class={clear ? "chip set" : "chip"}>
      <Menu {...menu} text={text} face={face} />
      {clear && (
        <IconButton icon="close" label={`Clear the ${menu.label.toLowerCase()}`} onClick={clear} />
      )}
    </span>
  );
}

export function EventFilter({ summary }: WithSummary) {
  if (!summary.event) return null;
  return (
    <Chip label="Event" text={summary.event} shortcut={["e", "Choose the event"]}>
      {(close) =>
        summary.events.map(({ name, samples }) => (
          <Choice
            title={name}
            detail={plural(samples, "sample")}
            isCurrent={name === summary.event}
            onClick={() => {
              go({ event: name });
              close();
            }}
          />
        ))
      }
    </Chip>
  );
}

function ThreadChoices({ close }: { close: () => void }) {
  const [search, setSearch] = useState("");
  const query = { ...viewQuery.value, tid: null, thread: "", buckets: 1, limit: THREADS_FETCHED };
  const activity = useFetched("/api/activity", query);
  const choose = (thread?: Schema<"ThreadActivity">) => {
    go(thread ? onlyThread(thread) : { tid: null, thread: "" });
    close();
  };
  const matching = (activity.data?.threads ?? []).filter(({ tid, name }) =>
    `${name} ${tid}`.toLowerCase().includes(search.toLowerCase()),
  );
  const listed = matching.slice(0, THREADS_LISTED);

  return (
    <>
      <input
        type="search"
        aria-label="Find a thread"
        placeholder="Name or id"
        onInput={(event) => setSearch(event.currentTarget.value)}
        onKeyDown={(event) => {
          if (event.key !== "Enter" || !listed[0]) return;
          event.preventDefault();
          choose(listed[0]);
        }}
      />
      {!search && <Choice title="All threads" onClick={() => choose()} />}
      <Loaded from={activity}>
        {({ weight, thread_count }) => (
          <>
            {listed.map((thread) => (
              <Choice
                key={`${thread.tid} ${thread.name}`}
                title={thread.tid > 0 ? `${thread.name} (${thread.tid})` : thread.name}
                detail={percent(thread.weight, weight)}
                isCurrent={thread.tid === place.value.tid || thread.name === place.value.thread}
                onClick={() => choose(thread)}
              />
            ))}
            {listed.length < thread_count && (
              <p class="muted">
                {count(listed.length)} of {plural(thread_count, "thread")}
              </p>
            )}
          </>
        )}
      </Loaded>
    </>
  );
}

export function ThreadFilter() {
  const { tid, thread } = place.value;
  const query = { ...viewQuery.value, from: null, to: null, buckets: 1, limit: 1 };
  const chosen = useFetched("/api/activity", tid === null ? null : query).data?.threads[0];
  const name = chosen?.tid === tid ? chosen.name : "Thread";
  return (
    <Chip
      label="Thread filter"
      text={tid === null ? thread || "All threads" : `${name} (${tid})`}
      clear={tid !== null || thread ? () => go({ tid: null, thread: "" }) : undefined}
      shortcut={["a", "Choose a thread"]}
    >
      {(close) => <ThreadChoices close={close} />}
    </Chip>
  );
}

export function roundTime(seconds: number): number {
  return Number(seconds.toFixed(3));
}

export function describeRange(from: number | null, to: number | null): string {
  if (from === null) return to === null ? "All time" : `until ${roundTime(to)} s`;
  return to === null ? `from ${roundTime(from)} s` : `${roundTime(from)} – ${roundTime(to)} s`;
}

function TimeForm({ close, end }: { close: () => void; end: number }) {
  const { from, to } = place.value;
  const { values, bind } = useDraft({ from: String(from ?? ""), to: String(to ?? "") });
  const parse = (text: string) => (text === "" ? null : Number(text));
  const isBackwards = (parse(values.to) ?? Infinity) <= (parse(values.from) ?? 0);
  const seconds = { type: "number", min: 0, step: "any" } as const;

  function onSubmit(event: Event) {
    event.preventDefault();
    go({ from: parse(values.from), to: parse(values.to) });
    close();
  }
  return (
    <form class="form time-form" onSubmit={onSubmit}>
      <div class="actions">
        <input {...seconds} {...bind("from")} aria-label="From" placeholder="0" />
        to
        <input {...seconds} {...bind("to")} aria-label="To" placeholder={end.toFixed(1)} />s
        <button class="primary" disabled={isBackwards}>
          Apply
        </button>
      </div>
      <p class="muted">
        {isBackwards
          ? "The end must be later than the start."
          : "Seconds since the capture began. Or drag across a chart of the strip."}
      </p>
    </form>
  );
}

export function TimeFilter({ summary }: WithSummary) {
  const { from, to } = place.value;
  const isSet = from !== null || to !== null;

  function shift(direction: number) {
    const end = summary.duration;
    const width = isSet ? Math.min(end, (to ?? end) - (from ?? 0)) : end / 10;
    const wanted = isSet ? (from ?? 0) + direction * width : direction > 0 ? 0 : end;
    const start = Math.max(0, Math.min(wanted, end - width));
    if (width > 0) go({ from: roundTime(start), to: roundTime(start + width) });
  }
  useShortcut("[", "Move the time range", () => shift(-1));
  useShortcut("]", "Move the time range", () => shift(1));
  return (
    <Chip
      label="Time range"
      text={describeRange(from, to)}
      clear={isSet ? () => go({ from: null, to: null }) : undefined}
      shortcut={["t", "Choose a time range"]}
    >
      {(close) => <TimeForm close={close} end={summary.duration} />}
    </Chip>
  );
}
