// What the page shows. All of it is in the address after the "#", so that links and Back work.
import { signal } from "@preact/signals";

/** The type of a field's default says how the address spells it: null stands for a number. */
const START = {
  device: "",
  recording: "",
  /** What is shown in place of a profile: "home", "recordings", "trace", "fleet", or the wizard, "new". */
  screen: "",
  step: "",
  health: true,
  counters: false,
  tab: "",
  event: "",
  tid: null as number | null,
  thread: "",
  /** In seconds since the capture began. */
  from: null as number | null,
  to: null as number | null,
  baseline: "",
  baseline_from: null as number | null,
  baseline_to: null as number | null,
  /** The Fleet view's samples, as the API spells them, and the label whose values it lists. */
  selector: "",
  since: "",
  until: "",
  baseline_selector: "",
  baseline_since: "",
  baseline_until: "",
  label: "",
  function: "",
  object: "",
  file: "",
  /** The flame graph's zoom, as the names from its root. */
  focus: [] as string[],
  search: "",
  inverted: false,
  by_thread: true,
  heaviest_first: false,
  /** The thread that the threads and the timeline show, which filters nothing: "TID NAME". */
  inspected: "",
  sort: "",
  order: "",
  /** The Trace screen's script, and how to run it. Only its button runs it. */
  script: "",
  parameters: "",
  pid: null as number | null,
  seconds: null as number | null,
};

export type Place = typeof START;
type Value = Place[keyof Place];

function parseField(texts: string[], start: Value): Value {
  const [text] = texts;
  if (text === undefined) return start;
  if (Array.isArray(start)) return texts;
  if (typeof start === "boolean") return text === "true";
  if (typeof start === "string") return text;
  return text !== "" && Number.isFinite(Number(text)) ? Number(text) : null;
}

function parse(hash: string): Place {
  const fields = new URLSearchParams(hash.slice(1));
  const entries = Object.entries(START).map(([name, start]) => [
    name,
    parseField(fields.getAll(name), start),
  ]);
  return Object.fromEntries(entries) as Place;
}

function spell(target: Place): string {
  const fields = new URLSearchParams();
  for (const [name, value] of Object.entries(target)) {
    if (value === START[name as keyof Place]) continue;
    for (const item of [value].flat()) fields.append(name, String(item));
  }
  return `#${fields.toString()}`;
}

export const place = signal(parse(location.hash));

/** The fields being typed into. Their later changes join the same entry of the history. */
let typed = "";

addEventListener("popstate", () => {
  typed = "";
  place.value = parse(location.hash);
});

function move(changes: Partial<Place>, isNewEntry: boolean): boolean {
  const target = { ...place.peek(), ...changes };
  if (spell(target) === spell(place.peek())) return false;
  history[isNewEntry ? "pushState" : "replaceState"](null, "", spell(target));
  place.value = target;
  return true;
}

/** Takes a step that Back undoes. */
export function go(changes: Partial<Place>): void {
  if (move(changes, true)) typed = "";
}

/** For each keystroke in a field: Back undoes them together. */
export function goTyping(changes: Partial<Place>): void {
  const fields = Object.keys(changes).join();
  if (move(changes, typed !== fields)) typed = fields;
}

/** Corrects the present place, with no step for Back. */
export function amend(changes: Partial<Place>): void {
  move(changes, false);
}

/** For a link's `href`. Following the link is the same as `go`. */
export function linkTo(changes: Partial<Place>): string {
  return spell({ ...place.value, ...changes });
}

/** The changes that show another profile. Only the layout stays: the rest described the old one. */
export function opening(subject: Partial<Place>): Place {
  const { tab, health, counters } = place.peek();
  return { ...START, tab, health, counters, ...subject };
}
