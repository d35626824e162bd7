// A map as it was printed: a table, histograms, a series or a flame graph.
import type { ComponentChildren } from "preact";
import { useMemo, useState } from "preact/hooks";
import { count } from "../ui/wording";
import { Bar, Columns, Histogram, totalOf } from "./charts";
import type { Bucket } from "./charts";
import { isObject, printable, spell } from "./output";
import type { Print } from "./output";
import { Stacks } from "./stacks";

const ROWS_AT_FIRST = 50;
const CHARTS_AT_FIRST = 10;

type Row = [key: string, value: unknown];

interface Interval {
  interval_start: string;
  value: number | string;
}

/** A map without keys has one row, whose key is "". */
function rowsOf({ type, value }: Print): Row[] {
  const isStats = type === "stats" && isObject(value) && typeof value.average === "number";
  return isObject(value) && !isStats ? Object.entries(value) : [["", value]];
}

/** What a row is ranked by, and as long as. */
function weightOf(value: unknown): number {
  return Number(isObject(value) ? value.total : value) || 0;
}

/** Stacks come indented, between line breaks. */
function tidy(text: string): string {
  return printable(text.replace(/\n[ \t]+/g, "\n").replace(/^\n|\n$/g, ""));
}

function Some(props: { of: Row[]; atFirst: number; children: (rows: Row[]) => ComponentChildren }) {
  const [limit, setLimit] = useState(props.atFirst);
  return (
    <>
      {props.children(props.of.slice(0, limit))}
      {props.of.length > limit && (
        <p class="muted">
          The first {count(limit)} of {count(props.of.length)} keys.{" "}
          <button onClick={() => setLimit(limit * 4)}>Show more</button>
        </p>
      )}
    </>
  );
}

function Table({ name, rows }: { name: string; rows: Row[] }) {
  const ranked = [...rows].sort(([, a], [, b]) => weightOf(b) - weightOf(a));
  const peak = weightOf(ranked[0]?.[1]);
  return (
    <Some of={ranked} atFirst={ROWS_AT_FIRST}>
      {(shown) => (
        <table class="figures-table" aria-label={name}>
          <tbody>
            {shown.map(([key, value]) => (
              <tr>
                {(key || rows.length > 1) && <th scope="row">{tidy(key)}</th>}
                {typeof value === "number" ? (
                  <td class="number">{count(value)}</td>
                ) : (
                  <td>{tidy(spell(value))}</td>
                )}
                <td class="room">
                  {rows.length > 1 && <Bar part={weightOf(value)} whole={peak} />}
                </td>
              </tr>
            ))}
          </tbody>
        </table>
      )}
    </Some>
  );
}

function Chart({ label, type, value }: { label: string; type: string; value: unknown }) {
  if (type === "hist") return <Histogram label={label} buckets={value as Bucket[]} />;
  const points = (value as Interval[]).map((interval) => ({
    title: interval.interval_start,
    value: Number(interval.value),
  }));
  return <Columns label={label} points={points} />;
}

function Content({ name, print }: { name: string; print: Print }) {
  const { type, value } = print;
  if (type === "empty") return <p class="muted">It was empty.</p>;
  if (type === "folded") return <Stacks name={name} folded={String(value)} />;
  if (type !== "hist" && type !== "tseries") return <Table name={name} rows={rowsOf(print)} />;

  const size = ([, buckets]: Row) => (type === "hist" ? totalOf(buckets as Bucket[]) : 0);
  return (
    <Some of={rowsOf(print).sort((a, b) => size(b) - size(a))} atFirst={CHARTS_AT_FIRST}>
      {(rows) =>
        rows.map(([key, chart]) => (
          <>
            {key && <h4>{tidy(key)}</h4>}
            <Chart label={key ? `${name}[${key}]` : name} type={type} value={chart} />
          </>
        ))
      }
    </Some>
  );
}

/** It follows the newest print, until an earlier one is chosen. */
export function MapCard({ name, prints }: { name: string; prints: Print[] }) {
  const [chosen, setChosen] = useState<Print | null>(null);
  const newest = prints.at(-1);
  const print = chosen ?? newest;
  const content = useMemo(() => print && <Content name={name} print={print} />, [print]);
  if (!print || !newest) return null;

  const earlier = prints.filter(({ number }) => number < print.number).at(-1);
  const later = prints.find(({ number }) => number > print.number);
  const forgotten = (prints[0]?.number ?? 1) - 1;
  return (
    <section class="map" aria-label={`Map ${name}`}>
      <header>
        <h3 class="mono">{name}</h3>
        {newest.number > 1 && (
          <>
            <button
              class="quiet square"
              aria-label="Earlier print"
              disabled={!earlier}
              onClick={() => setChosen(earlier ?? null)}
            >
              ‹
            </button>
            <span class="muted">
              print {count(print.number)} of {count(newest.number)}
              {forgotten > 0 && `, the last ${prints.length} kept`}
            </span>
            <button
              class="quiet square"
              aria-label="Later print"
              disabled={!later}
              onClick={() => setChosen(later === newest ? null : (later ?? null))}
            >
              ›
            </button>
            {chosen && (
              <button class="quiet" onClick={() => setChosen(null)}>
                Newest
              </button>
            )}
          </>
        )}
      </header>
      {content}
    </section>
  );
}
