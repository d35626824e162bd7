// The first screen: the three ways to a profile, then the devices and the latest recordings.
import { send } from "../api/client";
import { DeviceMark, deviceName, deviceState } from "../frame/device_mark";
import { openWizard } from "../state/control";
import type { Device } from "../state/control";
import { chooseFiles } from "../state/importing";
import { attempt } from "../state/notice";
import { linkTo, opening } from "../state/place";
import { deviceList } from "../state/subject";
import { Icon } from "../ui/icon";
import type { IconName } from "../ui/icon";
import { count, shortTarget } from "../ui/wording";
import { LatestRecordings } from "./recordings";
import "./screens.css";

function Way(props: { icon: IconName; title: string; detail: string; onClick: () => void }) {
  return (
    <button class="way" onClick={props.onClick}>
      <strong>
        <Icon name={props.icon} />
        {props.title}
      </strong>
      <span class="muted">{props.detail}</span>
    </button>
  );
}

export function describePlatform({ hello, addr }: Device): string {
  const { arch, kernel } = hello?.platform ?? {};
  return [addr, arch, kernel && `Linux ${kernel}`].filter(Boolean).join(" · ");
}

function DeviceRow({ device }: { device: Device }) {
  const disconnect = () =>
    attempt(send("delete", "/api/agent", { parameters: { device: device.id } }));
  return (
    <tr>
      <td>
        <DeviceMark device={device} />
        <a href={linkTo(opening({ device: device.id }))}>{deviceName(device)}</a>
      </td>
      <td class="muted">{describePlatform(device)}</td>
      <td>
        {deviceState(device)} {device.state !== "idle" && shortTarget(device.target ?? "")}
      </td>
      <td>
        <div class="actions">
          {device.connected && device.kind !== "local" && (
            <button class="quiet" onClick={disconnect}>
              Disconnect
            </button>
          )}
          {device.connected && <button onClick={() => openWizard(device.id)}>Profile…</button>}
        </div>
      </td>
    </tr>
  );
}

export function Home() {
  const devices = deviceList.value?.devices ?? [];
  return (
    <div class="scrolls">
      <div class="screen">
        <h1>Find out where the time goes</h1>
        <div class="ways">
          <Way
            icon="machine"
            title="Profile this machine"
            detail="One process or the whole system, live, where the server runs."
            onClick={() => openWizard("local")}
          />
          <Way
            icon="device"
            title="Profile another device"
            detail="Run hotline-agent on it, and connect with its pairing code."
            onClick={() => openWizard()}
          />
          <Way
            icon="file"
            title="Open a file"
            detail="Or drop it on this page: a recording, perf.data, perf script, folded stacks…"
            onClick={() => chooseFiles()}
          />
        </div>
        <h2>Devices{devices.length > 1 && ` (${count(devices.length)})`}</h2>
        <table class="table listing" aria-label="Devices">
          <colgroup>
            <col width="22%" />
            <col width="32%" />
            <col />
            <col width="190" />
          </colgroup>
          <tbody>
            {devices.map((device) => (
              <DeviceRow key={device.id} device={device} />
            ))}
          </tbody>
        </table>
        <LatestRecordings />
      </div>
    </div>
  );
}
