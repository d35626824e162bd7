// What outlasts the Trace screen, so that a script can run while a profile is read.
import { signal } from "@preact/signals";
import type { Label } from "../flame/tree";
import { opening, place } from "../state/place";
import type { Place } from "../state/place";
import { shownDevice } from "../state/subject";
import type { Run } from "./run";

export const latestRun = signal<Run | null>(null);

/** The Trace screen's fields as they were left. */
export const leftAt = signal<Partial<Place>>({});

/** The function whose calls are measured. It is not in the address, as no link may start probes. */
export const measured = signal<Label | null>(null);

/** The changes that lead to the Trace screen, for the device on show. */
export function tracing(): Place {
  if (place.value.screen === "trace") return place.value;
  const isRunning = latestRun.value?.isOver === false;
  const device = (isRunning ? latestRun.value?.device : shownDevice.value?.id) ?? "";
  const isAnother = device !== "" && device !== leftAt.value.device;
  return opening({ ...leftAt.value, screen: "trace", ...(isAnother && { device, pid: null }) });
}
