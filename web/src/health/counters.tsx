// The side panel: the counters of the whole capture, and the last health reading in full.
import type { Schema } from "../api/client";
import { readings } from "../state/health";
import { bytes, count, duration, moment } from "../ui/wording";

type Row = [name: string, value: string | undefined, comment?: string];

function Facts({ title, rows }: { title: string; rows: Row[] }) {
  const known = rows.filter(([, value]) => value);
  if (known.length === 0) return null;
  return (
    <>
      <h2>{title}</h2>
      <dl>
        {known.map(([name, value, comment]) => (
          <div>
            <dt>{name}</dt>
            <dd>{value}</dd>
            {comment && <dd class="muted">{comment}</dd>}
          </div>
        ))}
      </dl>
    </>
  );
}

function counterRow([name, { value, comment }]: [string, Schema<"PerfStat">[string]]): Row {
  if (/^(task|cpu)-clock/.test(name)) return [name, duration(value / 1000), comment];
  if (name === "time_elapsed") return ["time elapsed", duration(value)];
  return [name, Number.isInteger(value) ? count(value) : value.toFixed(2), comment];
}

function shown<T>(value: T | null | undefined, describe: (value: T) => string) {
  return value === null || value === undefined ? undefined : describe(value);
}

const kibibytes = (value: number) => bytes(value * 1024);

function processRows(process?: Schema<"ProcessMetrics">): Row[] {
  return [
    ["threads", shown(process?.threads, count)],
    ["open files", shown(process?.fds, count)],
    ["resident memory", shown(process?.rss_kb, kibibytes)],
    ["virtual memory", shown(process?.vsize_kb, kibibytes)],
    ["minor faults", shown(process?.minor_faults, count)],
    ["major faults", shown(process?.major_faults, count)],
    ["voluntary switches", shown(process?.voluntary_csw, count)],
    ["forced switches", shown(process?.involuntary_csw, count)],
  ];
}

function systemRows(system?: Schema<"SystemMetrics">): Row[] {
  const listed = (values: (number | null)[]) => values.map((v) => v?.toFixed(0) ?? "–").join(" ");
  return [
    ["each CPU, %", shown(system?.cpu?.per_core, listed)],
    ["clocks, MHz", shown(system?.cpu?.freq_mhz, listed)],
    ["load", shown(system?.load, (load) => `${load.avg_1m} ${load.avg_5m} ${load.avg_15m}`)],
    ["memory available", shown(system?.mem?.available_kb, kibibytes)],
    ["swap used", shown(system?.mem?.swap_used_kb, kibibytes)],
    ["running", shown(system?.procs_running, count)],
    ["blocked on I/O", shown(system?.procs_blocked, count)],
  ];
}

export function Counters({ summary }: { summary: Schema<"Summary"> }) {
  const counters = Object.entries(summary.perf_stat).map(counterRow);
  const started = summary.started ? moment(new Date(summary.started * 1000).toISOString()) : "";
  return (
    <aside class="counters" aria-label="Counters" tabIndex={0}>
      <Facts title="Counters of the whole capture" rows={counters} />
      {counters.length === 0 && (
        <p class="muted">
          This profile has no counters. Captures made from this page or by hotline record have them.
        </p>
      )}
      <Facts title="Process" rows={processRows(readings.value.process.at(-1))} />
      <Facts title="System" rows={systemRows(readings.value.system.at(-1))} />
      <Facts
        title="Recording"
        rows={[["started", started], ...Object.entries(summary.properties)]}
      />
    </aside>
  );
}
