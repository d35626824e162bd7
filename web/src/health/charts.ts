// Turns health readings into the lines of the strip.
import type { Readings } from "../state/health";
import { bytes } from "../ui/wording";

export interface Chart {
  title: string;
  /** In seconds since the capture began. */
  times: number[];
  values: number[];
  describe: (value: number) => string;
  /** The scale reaches at least this. */
  top?: number;
}

type Point = [ts: number, value: number | null | undefined];

function levels<T extends { ts: number }>(all: T[], pick: (reading: T) => Point[1]): Point[] {
  return all.map((reading) => [reading.ts, pick(reading)]);
}

/** `pick` gives totals by name. One that has just appeared or was reset counts for nothing. */
function rates<T extends { ts: number }>(all: T[], pick: (reading: T) => [string, number][]) {
  return all.slice(1).map((reading, index): Point => {
    const earlier = all[index]!;
    const before = new Map(pick(earlier));
    const growth = pick(reading).reduce(
      (sum, [name, total]) => sum + Math.max(0, total - (before.get(name) ?? total)),
      0,
    );
    return [reading.ts, growth / (reading.ts - earlier.ts)];
  });
}

const share = (value: number) => `${value.toFixed(0)}%`;
const flow = (value: number) => `${bytes(value)}/s`;

/** Only those for which there are readings. `started` is in Unix seconds. */
export function healthCharts(readings: Readings, started: number): Chart[] {
  const { system, process, network, disk } = readings;
  function chart(title: string, points: Point[], describe: Chart["describe"], top?: number) {
    const known = points.filter(([, value]) => Number.isFinite(value));
    const times = known.map(([ts]) => ts - started);
    return { title, times, values: known.map(([, value]) => value!), describe, top };
  }
  const traffic = rates(network, ({ interfaces }) =>
    Object.entries(interfaces).map(([name, link]) => [name, link.rx_bytes + link.tx_bytes]),
  );
  const transfers = rates(disk, ({ devices }) =>
    Object.entries(devices).map(([name, drive]) => [name, drive.read_bytes + drive.write_bytes]),
  );
  const processCpu = levels(process, ({ cpu_pct }) => cpu_pct);
  const resident = levels(process, ({ rss_kb }) => rss_kb);
  const cpu = levels(system, (reading) => reading.cpu?.overall_pct);
  const memory = levels(system, ({ mem }) => mem?.used_pct);
  const load = levels(system, (reading) => reading.load?.avg_1m);
  const temperature = levels(system, ({ temp_c }) => temp_c);

  return [
    chart("Process", processCpu, share, 100),
    chart("RSS", resident, (kib) => bytes(kib * 1024)),
    chart("CPU", cpu, share, 100),
    chart("Memory", memory, share, 100),
    chart("Load", load, (value) => value.toFixed(2), 1),
    chart("Temp", temperature, (value) => `${value.toFixed(0)} °C`, 100),
    chart("Net", traffic, flow, 1024),
    chart("Disk", transfers, flow, 1024),
  ].filter(({ times }) => times.length > 0);
}
