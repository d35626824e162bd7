// The health readings of the shown capture. However long it runs, a bounded number is kept.
import { computed, signal } from "@preact/signals";
import { get } from "../api/client";
import type { Schema } from "../api/client";
import { shownDevice } from "./subject";
import { thinned } from "./thinning";

type Reading = Schema<"MetricsFrame">;
export type Readings = { [Type in Reading["type"]]: Extract<Reading, { type: Type }>[] };

const READING_LIMIT = 400;
const NONE: Readings = { system: [], process: [], network: [], disk: [], threads: [] };

export const readings = signal(NONE);

function store(type: Reading["type"], all: Reading[]) {
  // Threads are shown as they are now, and there may be thousands in each reading.
  const kept = type === "threads" ? all.slice(-2) : thinned(all, READING_LIMIT);
  readings.value = { ...readings.peek(), [type]: kept };
}

export function addReading(reading: Reading): void {
  const known = readings.peek()[reading.type] as Reading[] | undefined;
  if (!known || shownDevice.peek()?.state === "idle" || reading.ts === known.at(-1)?.ts) return;
  store(reading.type, [...known, reading]);
}

export function forgetReadings(type?: Reading["type"]): void {
  if (type) store(type, []);
  else readings.value = NONE;
}

export async function loadReadings(recording: string, abort: AbortSignal): Promise<void> {
  const load = async (type: Reading["type"]) => {
    const past = await get(
      "/api/metrics/history",
      { recording, type, limit: READING_LIMIT },
      abort,
    );
    const last = past.at(-1)?.ts ?? -Infinity;
    store(type, [...past, ...readings.peek()[type].filter(({ ts }) => ts > last)]);
  };
  await Promise.all((["system", "process", "network", "disk"] as const).map(load));
}

/** The shown device's threads, by id, in percent of one CPU. Null while that collector is off. */
export const threadCpu = computed(() => {
  const [before, now] = readings.value.threads;
  if (!before || !now || shownDevice.value?.state === "idle") return null;
  const ticksBefore = new Map(before.threads.map(({ tid, ticks }) => [tid, ticks]));
  const ticksPerCpu = (now.ts - before.ts) * now.clk_tck;
  return new Map(
    now.threads.map(({ tid, ticks }) => [
      tid,
      (100 * Math.max(0, ticks - (ticksBefore.get(tid) ?? ticks))) / ticksPerCpu,
    ]),
  );
});
