// The table of functions. The server sorts and searches; rows are fetched as they come into sight.
import type { RefObject } from "preact";
import { useMemo, useRef, useState } from "preact/hooks";
import type { Schema } from "../api/client";
import { useFetched } from "../api/fetching";
import { compileSearch } from "../flame/search";
import { hasWaits } from "../flame/waits";
import { baseName, objectName, points, share } from "../flame/wording";
import { go, place } from "../state/place";
import { useShortcut } from "../state/shortcuts";
import { baselineQuery, hasBaseline, summary, viewQuery } from "../state/subject";
import { Empty, Loaded, NoSamples } from "../ui/states";
import { plural, weight } from "../ui/wording";
import { showSource, useFunctionKeys } from "./actions";
import { functionKey, FunctionName, SearchBox, SearchProblem } from "./cells";
import { ShareBar, Staleness } from "./cells";
import { useMainPane } from "./panes";
import { type Column, Rows } from "./rows";

/** Three of these are fetched: the one in sight, and one on each side. */
const PAGE_ROWS = 100;
const SORTS = ["self", "total", "name", "impact"] as const;

export type FunctionRow = Schema<"FunctionRow">;
type Functions = Schema<"Functions">;
type Sort = (typeof SORTS)[number];

/** Fetches the rows around those in sight. `paging` is for `Rows`. */
export function useFunctionPages(query: { sort: Sort; order?: "asc" | "desc"; q: string }) {
  const [wanted, setWanted] = useState(0);
  const offset = useRef(0);
  const fetched = useFetched("/api/functions", {
    ...viewQuery.value,
    ...query,
    offset: wanted,
    limit: 3 * PAGE_ROWS,
  });

  if (!fetched.isLoading) offset.current = wanted;
  const paging = {
    rows: fetched.data?.functions ?? [],
    count: fetched.data?.total ?? 0,
    offset: offset.current,
    onSight: (first: number) =>
      setWanted(Math.max(0, Math.floor(first / PAGE_ROWS) - 1) * PAGE_ROWS),
    resetKey: JSON.stringify(query),
    keyOf: functionKey,
    functionOf: (row: FunctionRow) => row,
  };
  return { fetched, paging };
}

export function shareColumn(which: "self" | "total", reply: Functions): Column<FunctionRow> {
  return {
    title: which === "self" ? "Self" : "Total",
    help: which === "self" ? "In the function's own code" : "With all that it calls",
    class: "number share-column",
    cell: (row) => <ShareBar part={row[which]} whole={reply.weight} unit={reply.unit} />,
  };
}

export const NAME_COLUMN: Column<FunctionRow> = {
  title: "Function",
  class: "name-column",
  cell: (row) => <FunctionName label={row} />,
};

const LINE_COLUMN: Column<FunctionRow> = {
  title: "Hottest line",
  class: "line-column muted",
  cell: ({ file, line }) => file && <span title={file}>{`${baseName(file)}:${line ?? 0}`}</span>,
};

function Change({ row: { change = 0, is_noise } }: { row: FunctionRow }) {
  if (is_noise) {
    return (
      <span class="muted" title="Within noise">
        ~ {points(change)}
      </span>
    );
  }
  return (
    <strong class={change > 0 ? "grew" : "shrank"}>
      {change > 0 ? "▲" : "▼"} {points(change)}
    </strong>
  );
}

function currentSort(): { sort: Sort; order: "asc" | "desc" } {
  const { sort: asked, order } = place.value;
  const baseline = hasBaseline.value;
  const known = SORTS.find((each) => each === asked && (baseline || each !== "impact"));
  const sort = known ?? (baseline ? "impact" : "self");
  const usual = sort === "name" ? "asc" : "desc";
  return { sort, order: order === "asc" || order === "desc" ? order : usual };
}

function sortedBy(sort: Sort, column: Column<FunctionRow>): Column<FunctionRow> {
  const now = currentSort();
  const isAscending = now.order === "asc";
  const direction = isAscending ? "ascending" : "descending";
  const sorting =
    now.sort === sort
      ? ({
          order: direction,
          toggle: () => go({ sort, order: isAscending ? "desc" : "asc" }),
        } as const)
      : { order: undefined, toggle: () => go({ sort, order: "" }) };
  return { ...column, sorting };
}

function changeColumns(reply: Functions): Column<FunctionRow>[] {
  const before = reply.baseline_weight;
  if (before === undefined) return [];
  const totalChange = ({ total, baseline_total = 0 }: FunctionRow) =>
    total / (reply.weight || 1) - baseline_total / (before || 1);

  return [
    {
      title: "Before",
      help: "Self, in the baseline",
      class: "number figure-column muted",
      cell: (row) => share(row.baseline_self ?? 0, before),
    },
    sortedBy("impact", {
      title: "Self change",
      help: "In percentage points, sorted by size either way. ~ marks a change within noise.",
      class: "number change-column",
      cell: (row) => <Change row={row} />,
    }),
    {
      title: "Total change",
      help: "In percentage points",
      class: "number change-column muted",
      cell: (row) => points(totalChange(row)),
    },
  ];
}

function columnsOf(reply: Functions): Column<FunctionRow>[] {
  const changes = changeColumns(reply);
  // A function that waits has no self time.
  const isTimed = hasWaits(summary.value?.event);
  const ownWeight: Column<FunctionRow> = {
    title: isTimed ? "Total time" : "Self weight",
    class: "number weight-column muted",
    cell: (row) => weight(isTimed ? row.total : row.self, reply.unit),
  };

  return [
    sortedBy("self", shareColumn("self", reply)),
    sortedBy("total", shareColumn("total", reply)),
    ...(changes.length > 0 ? changes : [ownWeight]),
    sortedBy("name", NAME_COLUMN),
    {
      title: "Object",
      class: "object-column muted",
      cell: (row) => <span title={row.object}>{objectName(row)}</span>,
    },
    ...(changes.length > 0 ? [] : [LINE_COLUMN]),
  ];
}

export function FunctionsView() {
  const text = place.value.search;
  const search = useMemo(() => compileSearch(text), [text]);
  const query = { ...baselineQuery.value, ...currentSort(), q: search.pattern };
  const { fetched, paging } = useFunctionPages(query);
  const pane = useRef<HTMLDivElement>(null);

  useShortcut("Escape", "Clear the search", () => go({ search: "" }));
  return (
    <>
      <div class="toolbar" aria-busy={fetched.isLoading}>
        <SearchBox search={search} leave={() => pane.current?.focus()} />
        {fetched.data && <output class="muted">{plural(fetched.data.total, "function")}</output>}
        <SearchProblem search={search} />
        <Staleness of={fetched} />
        <span class="spacer" />
        <span class="muted clipped">
          {hasBaseline.value && "~ marks a change within noise. "}
          Click a function for its source, or right-click for more.
        </span>
      </div>
      <Loaded from={fetched}>
        {(reply) => {
          if (reply.total > 0) return <Table {...{ reply, paging, pane }} />;
          if (!reply.weight || !text) return <NoSamples />;
          return (
            <Empty title="No function matches the search">
              <button onClick={() => go({ search: "" })}>Clear the search</button>
            </Empty>
          );
        }}
      </Loaded>
    </>
  );
}

function Table(props: {
  reply: Functions;
  paging: ReturnType<typeof useFunctionPages>["paging"];
  pane: RefObject<HTMLDivElement>;
}) {
  const pointed = useRef<FunctionRow>();

  useMainPane(props.pane);
  useFunctionKeys(() => pointed.current);
  useShortcut(".", "Menu of the selected function");
  return (
    <Rows
      label="Functions"
      {...props.paging}
      pane={props.pane}
      columns={columnsOf(props.reply)}
      open={showSource}
      onPoint={(row) => (pointed.current = row)}
    />
  );
}
