// The small pieces that several views show.
import type { ComponentChildren } from "preact";
import { useRef } from "preact/hooks";
import type { Fetched } from "../api/fetching";
import { KINDS, type LegendEntry } from "../flame/colours";
import type { Search } from "../flame/search";
import type { Label } from "../flame/tree";
import { share } from "../flame/wording";
import { go, goTyping, place } from "../state/place";
import { useShortcut } from "../state/shortcuts";
import { weight } from "../ui/wording";

export function functionKey({ name, object }: Label): string {
  return `${object}\n${name}`;
}

export function ShareBar(props: { part: number; whole: number; unit: string }) {
  const { part, whole, unit } = props;
  return (
    <span
      class={part ? "share-bar" : "share-bar muted"}
      style={{ "--share": share(part, whole) }}
      title={weight(part, unit)}
    >
      {share(part, whole)}
    </span>
  );
}

export function FunctionName({ label }: { label: Label }) {
  const remark = KINDS[label.kind]?.remark;
  return (
    <span class="function-name">
      <span class="mono clipped" title={label.name}>
        {label.name}
      </span>
      {remark && <span class="tag">{label.kind === "cut" ? KINDS.cut?.legend : remark}</span>}
    </span>
  );
}

export function Legend({ entries }: { entries: LegendEntry[] }) {
  return (
    <ul class="flame legend" aria-label="Colours">
      {entries.map(({ classes, text }) => (
        <li key={classes}>
          <svg width="10" height="10" class={classes} aria-hidden="true">
            <rect width="10" height="10" rx="2" />
          </svg>
          {text}
        </li>
      ))}
    </ul>
  );
}

/** The search that the views share. `leave` gives the keyboard back to the view. */
export function SearchBox(props: { search: Search; leave: () => void }) {
  const box = useRef<HTMLInputElement>(null);

  useShortcut("/", "Search by regular expression", () => {
    box.current?.focus();
    box.current?.select();
  });
  return (
    <input
      ref={box}
      class="search mono"
      type="search"
      aria-label="Search functions"
      placeholder="Search by regex  /"
      spellcheck={false}
      aria-invalid={props.search.problem !== undefined}
      value={place.value.search}
      onInput={(event) => goTyping({ search: event.currentTarget.value })}
      onKeyDown={(event) => {
        if (!["Enter", "Escape", "ArrowDown"].includes(event.key)) return;
        event.preventDefault();
        if (event.key === "Escape") go({ search: "" });
        props.leave();
      }}
    />
  );
}

export function SearchProblem({ search }: { search: Search }) {
  return search.problem ? (
    <Problem>Not a regex ({search.problem}), so it is matched as text</Problem>
  ) : null;
}

export function Problem({ children }: { children: ComponentChildren }) {
  return (
    <span class="aside-problem clipped" role="alert">
      {children}
    </span>
  );
}

/** Says so when what is on show could not be brought up to date. */
export function Staleness({ of }: { of: Fetched<unknown> }) {
  return of.data && of.error ? <Problem>Not up to date: {of.error.message}</Problem> : null;
}
