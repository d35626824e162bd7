// The flame graph. A zoom is drawn at once from what is loaded, and then in finer detail.
import { useMemo, useRef } from "preact/hooks";
import type { Schema } from "../api/client";
import { type Fetched, useFetched } from "../api/fetching";
import { CHANGE_LEGEND, legendOf } from "../flame/colours";
import { compileSearch, matchedShares, type Search } from "../flame/search";
import { ancestry, follow, type Frame, pathOf } from "../flame/tree";
import { describeFigures, share } from "../flame/wording";
import { go, place } from "../state/place";
import { useShortcut } from "../state/shortcuts";
import { baselineQuery, viewQuery } from "../state/subject";
import { Loaded, NoSamples } from "../ui/states";
import { weight } from "../ui/wording";
import { FunctionButtons } from "./actions";
import { Problem, SearchBox, SearchProblem, Staleness } from "./cells";
import { GraphPane } from "./graph_pane";
import { flameTree } from "./trees";

/** A few times the frames that a screen can show apart. */
const NODES = 6000;
const CRUMBS_SHOWN = 5;

type Reply = Schema<"Flame">;

/** A tree, and how far the zoom's path leads into it. */
interface Zoom {
  reply: Reply;
  root: Frame;
  zoomed: Frame;
  /** It has every frame at and below the zoom. */
  isWhole: boolean;
}

function flameQuery() {
  const { inverted, by_thread } = place.value;
  // Inverted stacks would each end in their thread, which splits the last row and tells little.
  return {
    ...viewQuery.value,
    ...baselineQuery.value,
    inverted,
    by_thread: by_thread && !inverted,
  };
}

function useZoom({ data: reply, isLoading }: Fetched<Reply>): Zoom | null {
  const { focus, heaviest_first } = place.value;
  const root = useMemo(() => reply && flameTree(reply, heaviest_first), [reply, heaviest_first]);
  if (!reply || !root) return null;

  // Above its own focus, a reply holds only the path down.
  let focusDepth = 0;
  for (let node = reply.focus; node > 0; node = reply.parent[node] ?? 0) focusDepth++;
  const zoomed = follow(root, focus);
  if (zoomed.depth < focusDepth) return null;
  return { reply, root, zoomed, isWhole: reply.omitted === 0 && !isLoading };
}

/** Fetches the whole graph and, if that lacks detail, the zoomed part. */
function useFlame() {
  const { focus } = place.value;
  const query = { ...flameQuery(), nodes: NODES };
  const overview = useFetched("/api/flame", query);
  const needsDetail = focus.length > 0 && (overview.data?.omitted ?? 0) > 0;
  const detail = useFetched("/api/flame", needsDetail ? { ...query, focus } : null);
  const [coarse, fine] = [useZoom(overview), useZoom(detail)];
  // Detail that is left from an earlier zoom may be of other filters.
  const isLeftOver = useRef(true);
  isLeftOver.current = !needsDetail || (isLeftOver.current && detail.isLoading);
  const isFineBetter =
    fine && !isLeftOver.current && fine.zoomed.depth >= (coarse?.zoomed.depth ?? 0);

  return { overview, detail, zoom: isFineBetter ? fine : coarse };
}

function exactShares({ matched = 0, baseline_matched = 0, ...reply }: Reply): number[] {
  const after = matched / (reply.total[reply.focus] || 1);
  return reply.baseline_total
    ? [baseline_matched / (reply.baseline_total[reply.focus] || 1), after]
    : [after];
}

/** Frames that were too small to send may match too, so the server counts those. */
function Matched({ zoom, search }: { zoom: Zoom; search: Search }) {
  const { zoomed, isWhole } = zoom;
  const query = { ...flameQuery(), focus: place.value.focus, q: search.pattern, nodes: 1 };
  const counted = useFetched("/api/flame", zoom.reply.omitted > 0 ? query : null);
  const reply = isWhole || counted.isLoading ? null : counted.data;
  const seen = useMemo(() => matchedShares(zoomed, search), [zoomed, search]);
  const shares = (reply ? exactShares(reply) : seen).map((part) => share(part)).join(" to ");

  return (
    <>
      <output aria-label="Matched" aria-busy={counted.isLoading}>
        Matched: {reply || isWhole ? "" : "at least "}
        <strong>{shares}</strong> of {zoomed.parent ? "the zoom" : "all"}
      </output>
      {counted.error && <Problem>{counted.error.message}</Problem>}
    </>
  );
}

function Breadcrumb({ zoom: { root, zoomed }, isPending }: { zoom: Zoom; isPending: boolean }) {
  const frames = ancestry(zoomed);
  const isLong = frames.length > CRUMBS_SHOWN + 1;
  const shown = isLong ? [root, ...frames.slice(-CRUMBS_SHOWN)] : frames;
  const missing = isPending ? undefined : place.value.focus[zoomed.depth];

  return (
    <div class="toolbar zoom-bar">
      <nav class="crumbs" aria-label="Zoom">
        {shown.map((frame, index) => (
          <button
            key={frame.depth}
            class={`quiet mono ${isLong && index === 1 ? "after-gap" : ""}`}
            title={frame.label.name}
            aria-current={frame === zoomed ? "location" : undefined}
            onClick={() => go({ focus: pathOf(frame) })}
          >
            <span class="clipped">{frame.label.name}</span>
          </button>
        ))}
      </nav>
      {zoomed === root ? (
        !missing && <span class="muted clipped">Click a frame to zoom in.</span>
      ) : (
        <span class="muted">{share(zoomed.total, root.total)}</span>
      )}
      {missing && <Problem>{missing} has no samples here</Problem>}
      <span class="spacer" />
      <FunctionButtons target={zoomed.label} />
    </div>
  );
}

function Toggle(props: {
  field: "inverted" | "by_thread" | "heaviest_first";
  shortcut: string;
  title: string;
  help: string;
  disabled?: boolean;
}) {
  const { field, disabled } = props;
  const isOn = place.value[field] && !disabled;
  // A path means nothing in a tree of another shape.
  const reset = field === "heaviest_first" ? {} : { focus: [] };
  const toggle = () => disabled || go({ [field]: !isOn, ...reset });

  useShortcut(props.shortcut, props.help, toggle);
  return (
    <button
      aria-pressed={isOn}
      disabled={disabled}
      title={`${props.help} (${props.shortcut})`}
      onClick={toggle}
    >
      {props.title}
    </button>
  );
}

export function FlameView() {
  const { search: text, inverted } = place.value;
  const { overview, detail, zoom } = useFlame();
  const search = useMemo(() => compileSearch(text), [text]);
  const pane = useRef<HTMLDivElement>(null);

  useShortcut("Escape", "Clear the search, then the zoom", () =>
    go(text ? { search: "" } : { focus: [] }),
  );

  function drawGraph({ reply, root, zoomed }: Zoom) {
    function figuresOf(frame: Frame) {
      const figures = describeFigures(frame, root.total, weight(frame.total, reply.unit));
      // Inverted, a frame's total is its callee's own time, and it has none besides.
      return inverted && !frame.change ? figures.slice(0, -1) : figures;
    }

    return (
      <GraphPane
        label="Flame graph"
        {...{ pane, root, zoomed, search, figuresOf }}
        legend={root.change ? CHANGE_LEGEND : legendOf(reply.labels.kind)}
        zoom={(frame) => go({ focus: pathOf(frame) })}
      />
    );
  }

  const isPending = overview.isLoading || detail.isLoading;
  return (
    <>
      <div class="toolbar" aria-busy={isPending}>
        <SearchBox search={search} leave={() => pane.current?.focus()} />
        {zoom && text && <Matched zoom={zoom} search={search} />}
        <SearchProblem search={search} />
        <Staleness of={overview} />
        {detail.error && <Problem>No finer detail: {detail.error.message}</Problem>}
        <span class="spacer" />
        <Toggle
          field="inverted"
          shortcut="i"
          title="Inverted"
          help="Start from the functions that ran, with their callers below"
        />
        <Toggle
          field="by_thread"
          shortcut="y"
          title="By thread"
          help="Keep each thread's stacks apart"
          disabled={inverted}
        />
        <Toggle
          field="heaviest_first"
          shortcut="l"
          title="Heaviest first"
          help="Order frames by weight, not by name"
        />
      </div>
      <Loaded from={overview}>
        {() =>
          zoom?.root.total ? (
            <>
              <Breadcrumb zoom={zoom} isPending={isPending} />
              {drawGraph(zoom)}
            </>
          ) : (
            <NoSamples />
          )
        }
      </Loaded>
    </>
  );
}
