import type { Device } from "../state/control";
import { deviceList } from "../state/subject";

export function deviceState(device: Device): string {
  return device.connected ? device.state : "disconnected";
}

/** Boards made from one image share a host name, so those go by their addresses. */
export function deviceName(device: Device): string {
  if (device.kind === "local") return "This machine";
  const isTwin = ({ id, name, kind }: Device) =>
    kind !== "local" && id !== device.id && name === device.name;
  return deviceList.value?.devices.some(isTwin) ? (device.addr ?? device.id) : device.name;
}

/** Each state has a shape of its own, besides its colour. */
export function DeviceMark({ device }: { device: Device }) {
  const state = deviceState(device);
  return <span class={`mark ${state}`} role="img" aria-label={state} />;
}
