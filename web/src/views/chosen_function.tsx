// The frame of the views that show one function: a list to choose it from, and its heading.
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import type { Fetched } from "../api/fetching";
import { compileSearch } from "../flame/search";
import { objectName, share } from "../flame/wording";
import { amend, go, place } from "../state/place";
import { viewQuery } from "../state/subject";
import { Empty, Failure, Loaded, NoSamples } from "../ui/states";
import { weight } from "../ui/wording";
import { choosing, FunctionButtons } from "./actions";
import { functionKey, FunctionName, SearchBox, SearchProblem, Staleness } from "./cells";
import { type FunctionRow, NAME_COLUMN, shareColumn, useFunctionPages } from "./functions";
import { Rows } from "./rows";

interface AboutFunction {
  unit: string;
  weight: number;
  function: FunctionRow;
}

/** For the operations on one function. Null until one is chosen. */
export function functionQuery() {
  const { function: name, object } = place.value;
  return name ? { ...viewQuery.value, function: name, object } : null;
}

function Heading({ of, reply }: { of: Fetched<unknown>; reply: AboutFunction }) {
  const row = reply.function;
  const figure = (part: number) => (
    <strong title={weight(part, reply.unit)}>{share(part, reply.weight)}</strong>
  );

  return (
    <header class="toolbar function-heading" aria-busy={of.isLoading}>
      <h2>
        <FunctionName label={row} />
      </h2>
      <span class="muted clipped" title={row.object}>
        {objectName(row)}
      </span>
      <span class="figures">
        {figure(row.self)} self, {figure(row.total)} total
      </span>
      <Staleness of={of} />
      <span class="spacer" />
      <FunctionButtons target={row} />
    </header>
  );
}

/** With no function chosen, the hottest is: of those that the view `suits`, if there are any. */
export function ChosenFunction<Reply extends AboutFunction>(props: {
  suits?: (row: FunctionRow) => boolean;
  from: Fetched<Reply>;
  children: (reply: Reply) => ComponentChildren;
}) {
  const { from, suits = () => true } = props;
  const { function: name, search: text } = place.value;
  const search = useMemo(() => compileSearch(text), [text]);
  const { fetched: list, paging } = useFunctionPages({ sort: "self", q: search.pattern });
  const pane = useRef<HTMLDivElement>(null);
  const first = paging.rows.find(suits) ?? paging.rows[0];

  useLayoutEffect(() => {
    if (!name && first) amend(choosing(first));
  }, [name, first]);

  function drawMain() {
    if (list.data?.weight === 0) return <NoSamples />;
    if (!name) {
      return (
        <Loaded from={list}>
          {() => (first || !text ? null : <Empty title="No function matches the search" />)}
        </Loaded>
      );
    }
    if (!from.data && from.error?.status === 404) {
      return (
        <Empty title={from.error.message}>
          <p>It has no samples with these filters. Clear them, or choose another from the list.</p>
        </Empty>
      );
    }
    return (
      <Loaded from={from}>
        {(reply) => (
          <>
            <Heading of={from} reply={reply} />
            {props.children(reply)}
          </>
        )}
      </Loaded>
    );
  }

  return (
    <div class="side-by-side">
      <aside class="column function-list">
        <div class="toolbar">
          <SearchBox search={search} leave={() => pane.current?.focus()} />
        </div>
        <SearchProblem search={search} />
        {name && !list.data && list.error && <Failure error={list.error} retry={list.retry} />}
        {list.data && (
          <Rows
            label="Functions"
            {...paging}
            pane={pane}
            columns={[shareColumn("self", list.data), NAME_COLUMN]}
            current={from.data ? functionKey(from.data.function) : undefined}
            open={(row) => go(choosing(row))}
          />
        )}
      </aside>
      <section class="column">{drawMain()}</section>
    </div>
  );
}
