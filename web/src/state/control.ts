// Commands to a device.
import { ApiError, send } from "../api/client";
import type { Body, Schema } from "../api/client";
import { forgetReadings } from "./health";
import { refreshDevices } from "./live";
import { attempt } from "./notice";
import { go, opening } from "./place";
import { shownDevice } from "./subject";

export type Device = Schema<"Device">;
export type Target = { pid: number } | { all: true };

export interface Sampling {
  frequency?: number;
  events?: string[];
  mode?: string;
  sampler?: string;
}

export interface Collectors {
  enabled?: boolean;
  interval?: number;
  network?: boolean;
  disk?: boolean;
  threads?: boolean;
}

export async function command(
  device: string,
  cmd: Body<"/api/agent/command", "post">["cmd"],
  args: object = {},
): Promise<Schema<"AgentCommandResponse">> {
  const reply = await send("post", "/api/agent/command", {
    parameters: { device },
    body: { cmd, args: { ...args } },
  });
  if (!reply.ok) throw new ApiError(reply.error ?? `The device refused to ${cmd}`, reply.hint);
  return reply;
}

/** What this page last started on each device. */
const lastStarts = new Map<string, Target & Sampling>();

export async function start(device: Device, args: Target & Sampling): Promise<void> {
  if (device.state !== "idle") await command(device.id, "stop");
  await command(device.id, "start", args);
  lastStarts.set(device.id, args);
  await refreshDevices();
  go(opening({ device: device.id }));
}

export function openWizard(device?: string): void {
  go(opening(device ? { screen: "new", step: "process", device } : { screen: "new" }));
}

/** Profiles the same again, or asks what to profile when that is unknown or has gone. */
export async function startAgain(device: Device): Promise<void> {
  const last = lastStarts.get(device.id);
  const isThere =
    last && ("all" in last || (await command(device.id, "verify_pid", { pid: last.pid })).exists);
  if (isThere) await start(device, { ...last, frequency: device.frequency ?? last.frequency });
  else openWizard(device.id);
}

/** What a device is profiling, if that is known well enough to start it again. */
export function targetOf(device: Device): Target | undefined {
  if (device.state === "idle") return undefined;
  if (device.pid) return { pid: device.pid };
  return device.target === "the whole system" ? { all: true } : undefined;
}

export async function setCollectors(device: string, collectors: Collectors): Promise<void> {
  await command(device, "configure_metrics", collectors);
  if (collectors.threads === false) forgetReadings("threads");
}

/** Turns collectors of the shown device on or off. */
export function collect(collectors: Collectors): void {
  const device = shownDevice.peek();
  if (device) attempt(setCollectors(device.id, collectors));
}
