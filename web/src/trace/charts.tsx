// Histograms, and figures over time.
import { count, percent } from "../ui/wording";

/** Both ends are included, and one is missing where the bucket is open. Huge numbers are text. */
export interface Bucket {
  min?: number | string;
  max?: number | string;
  count: number | string;
}

export function totalOf(buckets: Bucket[]): number {
  return buckets.reduce((sum, bucket) => sum + Number(bucket.count), 0);
}

/** As the terminal has it: 4K for 4096. */
function binary(edge: number): string {
  let scale = 0;
  for (; edge !== 0 && edge % 1024 === 0 && scale < 6; scale++) edge /= 1024;
  return `${edge}${" KMGTPE"[scale]?.trim()}`;
}

function rangeOf({ min, max }: Bucket, spell: (edge: number) => string): string {
  if (min === undefined) return `(…, ${spell(Number(max) + 1)})`;
  if (max === undefined) return `[${spell(Number(min))}, …)`;
  if (min === max) return `[${spell(Number(min))}]`;
  return `[${spell(Number(min))}, ${spell(Number(max) + 1)})`;
}

export function Bar({ part, whole }: { part: number; whole: number }) {
  const width = part > 0 ? `max(1px, ${percent(part, whole)})` : 0;
  return <div class="amount" style={{ width }} />;
}

export function Histogram(props: {
  label: string;
  buckets: Bucket[];
  spellEdge?: (edge: number) => string;
}) {
  const { buckets, spellEdge = binary } = props;
  const peak = Math.max(...buckets.map((bucket) => Number(bucket.count)));
  const total = totalOf(buckets);
  return (
    <table class="figures-table histogram" aria-label={props.label}>
      <tbody>
        {buckets.map((bucket) => (
          <tr>
            <th scope="row">{rangeOf(bucket, spellEdge)}</th>
            <td class="number">{count(Number(bucket.count))}</td>
            <td class="number muted">{percent(Number(bucket.count), total)}</td>
            <td class="room">
              <Bar part={Number(bucket.count)} whole={peak} />
            </td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}

/** A column for each point, the oldest on the left. */
export function Columns(props: { label: string; points: { title: string; value: number }[] }) {
  const values = props.points.map(({ value }) => value);
  const [low, high] = [Math.min(0, ...values), Math.max(0, ...values)];
  return (
    <div class="columns" role="img" aria-label={`${props.label}, from ${low} to ${high}`}>
      <span class="muted">
        <span>{count(high)}</span>
        <span>{count(low)}</span>
      </span>
      {props.points.map(({ title, value }) => (
        <div title={`${title}: ${count(value)}`}>
          <div class="amount" style={{ height: percent(value - low, high - low) }} />
        </div>
      ))}
    </div>
  );
}
