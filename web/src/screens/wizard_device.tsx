// The wizard's first step: a device that is there already, or one to connect to.
import { get, send } from "../api/client";
import { DeviceMark, deviceName } from "../frame/device_mark";
import { openWizard } from "../state/control";
import { refreshDevices } from "../state/live";
import { deviceList } from "../state/subject";
import { Field, Problem, useAction, useAnswer, useDraft } from "../ui/forms";
import { moveFocus } from "../ui/overlays";
import { describePlatform } from "./home";

const AGENT_PORT = 9999;

function ConnectForm() {
  const last = useAnswer("", () => get("/api/wizard")).data;
  const { values, bind } = useDraft({
    host: last?.agent_host ?? "",
    port: String(last?.agent_port ?? AGENT_PORT),
    code: "",
  });
  const { isBusy, error, submits } = useAction();

  async function connect() {
    const token = values.code.trim() || undefined;
    const body = { host: values.host.trim(), port: Number(values.port), token };
    const { device } = await send("post", "/api/agent/connect", { body });
    await refreshDevices();
    openWizard(device);
  }
  return (
    <form class="form" onSubmit={submits(connect)}>
      <h2>Or connect to another</h2>
      <p>Copy the agent there and start it. It prints a pairing code.</p>
      <pre>{"hotline push-agent USER@HOST\nhotline-agent --listen      # on the device"}</pre>
      <Field label="Host">
        <input required placeholder="name or address" {...bind("host")} />
      </Field>
      <Field label="Port">
        <input required type="number" min={1} max={65535} {...bind("port")} />
      </Field>
      <Field label="Pairing code">
        <input class="mono" autocomplete="off" {...bind("code")} />
      </Field>
      <Problem error={error} />
      <div class="actions">
        <button class="primary">{isBusy ? "Connecting…" : "Connect"}</button>
      </div>
    </form>
  );
}

export function DeviceStep() {
  const { devices = [], agent_port = null } = deviceList.value ?? {};
  return (
    <div class="device-step scrolls">
      <div class="form" onKeyDown={moveFocus}>
        <h2>Choose a device</h2>
        {devices
          .filter(({ connected }) => connected)
          .map((device) => (
            <button key={device.id} class="way" onClick={() => openWizard(device.id)}>
              <strong>
                <DeviceMark device={device} />
                {deviceName(device)}
              </strong>
              <span class="muted">{describePlatform(device)}</span>
            </button>
          ))}
        {agent_port === null ? (
          <p class="muted">
            For agents to call in by themselves, run <code>hotline serve --token CODE</code>.
          </p>
        ) : (
          <p class="muted">
            Agents started with <code>--server HOST --port {agent_port} --token CODE</code> appear
            here.
          </p>
        )}
      </div>
      <ConnectForm />
    </div>
  );
}
