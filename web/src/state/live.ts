// Follows the server's event stream, and tells the views when to fetch again.
import { signal } from "@preact/signals";
import type { Signal } from "@preact/signals";
import { address, get, needsLogin } from "../api/client";
import type { Schema } from "../api/client";
import { addReading } from "./health";
import { place } from "./place";
import { deviceList, shownDevice } from "./subject";

export { threadCpu } from "./health";

const RETRY_MS = 1500;

/** Changes whenever the shown profile does. */
export const dataVersion = signal(0);
/** Changes whenever the list of recordings does. */
export const recordingsVersion = signal(0);
/** Changes whenever events may have been missed. */
export const streamVersion = signal(0);
export const isServerLost = signal(false);

export function advance(version: Signal<number>): void {
  version.value = version.peek() + 1;
}

function takeDevices(list: Schema<"DeviceList">) {
  const describeShown = () => {
    const device = shownDevice.peek();
    return [device?.recording, device?.state, device?.connected].join();
  };
  const isFirst = deviceList.peek() === null;
  const before = describeShown();
  deviceList.value = list;
  if (!isFirst && describeShown() !== before) advance(dataVersion);
}

export async function refreshDevices(): Promise<void> {
  takeDevices(await get("/api/devices"));
}

function listen(stream: EventSource) {
  type Events = Schema<"SSECatalog">;
  function on<Name extends keyof Events>(name: Name, take: (data: Events[Name]) => void) {
    stream.addEventListener(name, (event: MessageEvent<string>) => {
      take(JSON.parse(event.data) as Events[Name]);
    });
  }
  const isShown = (device: unknown) => device === shownDevice.peek()?.id;

  on("devices", takeDevices);
  on("sessions", () => advance(recordingsVersion));
  on("metrics", (reading) => isShown(reading.device) && addReading(reading));
  on("perf_stat", ({ device }) => isShown(device) && advance(dataVersion));
  on("data_version", ({ device, recording }) => {
    const shown = place.peek();
    if (shown.recording ? recording === shown.recording : device === shown.device) {
      advance(dataVersion);
    }
  });
}

/** Keeps the stream open while the page is visible: a browser has only six connections to a
 * server for all its tabs. Returns what ends this. */
export function followServer(): () => void {
  let stream: EventSource | undefined;
  let retry: ReturnType<typeof setTimeout> | undefined;
  let hasGap = false;

  function close() {
    stream?.close();
    clearTimeout(retry);
  }

  function connect() {
    close();
    hasGap ||= document.hidden;
    if (document.hidden) return;
    stream = new EventSource(address("/api/stream", { device: "*" }));
    listen(stream);
    stream.onopen = () => {
      isServerLost.value = false;
      if (hasGap) [dataVersion, recordingsVersion, streamVersion].forEach(advance);
      hasGap = false;
    };
    stream.onerror = () => {
      close();
      hasGap = true;
      retry = setTimeout(connect, RETRY_MS);
      // A stream does not say why it failed. A request does, as when a login is needed.
      refreshDevices().catch(() => (isServerLost.value = !needsLogin.peek()));
    };
  }

  connect();
  document.addEventListener("visibilitychange", connect);
  return () => {
    document.removeEventListener("visibilitychange", connect);
    close();
  };
}
