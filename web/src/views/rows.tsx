// A table of any length, with a cursor. Only the rows in sight exist.
import type { ComponentChildren, RefObject } from "preact";
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Label } from "../flame/tree";
import { FunctionMenu, menuAt, type MenuRequest } from "./actions";
import { cursorKeys, type KeyActions, onKeys, range, useRowsInSight } from "./panes";

const ROW_HEIGHT = 26;

export interface Column<Row> {
  title: string;
  help?: string;
  /** Of the header and the cells. It sets the width. */
  class: string;
  cell: (row: Row) => ComponentChildren;
  sorting?: { order: "ascending" | "descending" | undefined; toggle: () => void };
}

interface Props<Row> {
  label: string;
  columns: Column<Row>[];
  /** `rows` are those from `offset` on, of `count` in all. */
  rows: readonly Row[];
  offset?: number;
  count?: number;
  /** Tells which row is the first in sight, so that others can be fetched. */
  onSight?: (first: number) => void;
  /** The cursor follows this as rows change places. */
  keyOf: (row: Row) => string;
  /** The key of a row to mark as the one on show. */
  current?: string;
  /** For a click, and for Enter. */
  open: (row: Row) => void;
  /** Gives rows the menu of a function. */
  functionOf?: (row: Row) => Label;
  /** Receives the row that keys act on: the one under the pointer or the cursor. */
  onPoint?: (row: Row | undefined) => void;
  pane?: RefObject<HTMLDivElement>;
  /** When it changes, the table starts again from the top. */
  resetKey?: string;
}

function Header<Row>({ column }: { column: Column<Row> }) {
  const { title, help, sorting } = column;
  return (
    <th class={column.class} title={help} aria-sort={sorting?.order}>
      {sorting ? <button onClick={sorting.toggle}>{title}</button> : title}
    </th>
  );
}

function Gap({ rows }: { rows: number }) {
  return rows > 0 ? <tr aria-hidden="true" style={{ height: rows * ROW_HEIGHT }} /> : null;
}

export function Rows<Row>(props: Props<Row>) {
  const { columns, rows, keyOf, offset = 0, count = rows.length } = props;
  const ownPane = useRef<HTMLDivElement>(null);
  const pane = props.pane ?? ownPane;
  const id = useId();
  const { first, end, page, onScroll } = useRowsInSight(pane, count, ROW_HEIGHT);
  const [cursor, setCursor] = useState({ index: 0, key: props.current });
  const [menu, setMenu] = useState<MenuRequest | null>(null);
  const rowAt = (index: number) => rows[index - offset];
  const found = rows.findIndex((row) => keyOf(row) === cursor.key);
  const at = found < 0 ? Math.min(cursor.index, count - 1) : offset + found;
  const selected = rowAt(at);

  useLayoutEffect(() => props.onSight?.(first), [first]);
  useLayoutEffect(() => props.onPoint?.(selected), [selected && keyOf(selected)]);
  useLayoutEffect(() => {
    setCursor({ index: 0, key: props.current });
    pane.current?.scrollTo(0, 0);
  }, [props.resetKey]);

  function select(index: number) {
    const row = rowAt(index);
    setCursor({ index, key: row && keyOf(row) });
  }

  function move(index: number) {
    const { scrollTop = 0, clientHeight = 0 } = pane.current ?? {};
    const lowest = (index + 2) * ROW_HEIGHT + 1 - clientHeight;
    select(index);
    pane.current?.scrollTo({ top: Math.min(Math.max(scrollTop, lowest), index * ROW_HEIGHT) });
  }

  function openMenu() {
    const bounds = document.getElementById(`${id}-${at}`)?.getBoundingClientRect();
    const target = selected && props.functionOf?.(selected);
    if (bounds && target) setMenu({ target, x: bounds.left + 200, y: bounds.bottom });
  }

  const keys: KeyActions = {
    ...cursorKeys(at, count, page, move),
    Enter: () => selected && props.open(selected),
    ".": openMenu,
  };

  function drawRow(index: number) {
    const row = rowAt(index);
    if (!row) return <Gap key={index} rows={1} />;
    return (
      <tr
        key={index}
        id={`${id}-${index}`}
        class={index === at ? "at-cursor" : undefined}
        aria-rowindex={index + 2}
        aria-selected={keyOf(row) === props.current}
        onMouseMove={() => props.onPoint?.(row)}
        onMouseLeave={() => props.onPoint?.(selected)}
        onClick={({ target }) => {
          select(index);
          const isOwnControl = target instanceof Element && target.closest("button");
          if (!isOwnControl && getSelection()?.type !== "Range") props.open(row);
        }}
        onContextMenu={(event) => setMenu(menuAt(event, props.functionOf?.(row)))}
      >
        {columns.map((column) => (
          <td key={column.title} class={column.class}>
            {column.cell(row)}
          </td>
        ))}
      </tr>
    );
  }

  return (
    <div
      ref={pane}
      class="scrolls rows"
      tabIndex={0}
      role="group"
      aria-label={props.label}
      aria-activedescendant={`${id}-${at}`}
      onScroll={onScroll}
      onKeyDown={onKeys((key) => keys[key])}
    >
      <table class="table" role="grid" aria-label={props.label} aria-rowcount={count + 1}>
        <thead>
          <tr>
            {columns.map((column) => (
              <Header key={column.title} column={column} />
            ))}
          </tr>
        </thead>
        <tbody>
          <Gap rows={first} />
          {range(first, end).map(drawRow)}
          <Gap rows={count - end} />
        </tbody>
      </table>
      {menu && <FunctionMenu {...menu} close={() => setMenu(null)} />}
    </div>
  );
}
