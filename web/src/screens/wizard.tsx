// Starts a capture. Only the device and the process must be chosen: the rest has defaults.
import { useState } from "preact/hooks";
import { get } from "../api/client";
import { deviceName } from "../frame/device_mark";
import { ModeField } from "../frame/mode_field";
import { DeviceFields, saveCollectors, useDeviceSettings } from "../frame/settings";
import { command, start } from "../state/control";
import type { Device } from "../state/control";
import { go, place } from "../state/place";
import { deviceList, shownDevice } from "../state/subject";
import { Check, Field, Problem, useAction, useAnswer, useDraft } from "../ui/forms";
import type { Draft } from "../ui/forms";
import { Loaded, Loading } from "../ui/states";
import { SymbolFields, saveSymbols, symbolSettings } from "./symbols";
import { DeviceStep } from "./wizard_device";
import { ProcessStep } from "./wizard_process";
import type { Chosen } from "./wizard_process";

const STEPS = [
  ["device", "Device"],
  ["process", "Process"],
  ["symbols", "Binary and sources"],
  ["options", "Options"],
] as const;

type Step = (typeof STEPS)[number][0];

function Steps({ current, device }: { current: Step; device: Device | null }) {
  return (
    <nav class="steps" aria-label="Steps">
      <h1>New profile</h1>
      {STEPS.map(([step, title], index) => (
        <button
          class="quiet"
          aria-current={step === current && "step"}
          disabled={!device && step !== "device"}
          onClick={() => go({ step })}
        >
          <span class="ordinal">{index + 1}</span>
          <span class="clipped">{step === "device" && device ? deviceName(device) : title}</span>
        </button>
      ))}
    </nav>
  );
}

const SAMPLERS = ["bpf", "perf"];

type EventChoice = { events: string[]; mode: string; sampler: string };

function EventFields({ device, draft }: { device: Device; draft: Draft<EventChoice> }) {
  const probed = useAnswer(device.id, async () => {
    const { capabilities } = await command(device.id, "status");
    return capabilities ?? (device.state === "idle" ? command(device.id, "reprobe") : {});
  });
  const { events, mode } = draft.values;
  const switchEvent = (name: string, isOn: boolean) =>
    draft.set({ events: isOn ? [...events, name] : events.filter((other) => other !== name) });

  return (
    <Loaded from={probed}>
      {({ record_events = [], modes }) => (
        <>
          {modes && <ModeField mode={mode} set={(chosen) => draft.set({ mode: chosen })} />}
          {mode === "cpu" && (
            <div class="checks" role="group" aria-label="Events">
              <span>Events</span>
              <div>
                {record_events.map((name) => (
                  <Check
                    label={name}
                    isOn={events.includes(name)}
                    set={(isOn) => switchEvent(name, isOn)}
                  />
                ))}
                {events.length === 0 && <span class="muted">With none, the device chooses.</span>}
              </div>
            </div>
          )}
          {device.kind !== "perflens" && (
            <Field label="Sampler">
              <select {...draft.bind("sampler")}>
                <option value="">the best available</option>
                {SAMPLERS.map((name) => (
                  <option>{name}</option>
                ))}
              </select>
            </Field>
          )}
        </>
      )}
    </Loaded>
  );
}

function LaterSteps({ device, step }: { device: Device; step: Step }) {
  const [chosen, choose] = useState<Chosen>(null);
  const symbols = useDraft(symbolSettings(useAnswer("", () => get("/api/config")).data));
  const settings = useDeviceSettings(device);
  const events = useDraft<EventChoice>({
    events: device.kind === "perflens" ? [] : ["cpu-clock"],
    mode: "cpu",
    sampler: "",
  });
  const { isBusy, error, run } = useAction();
  const next = STEPS[STEPS.findIndex(([name]) => name === step) + 1];

  async function begin(process: Chosen) {
    const { mode, events: names } = events.values;
    await saveSymbols(symbols.changes);
    await saveCollectors(device, settings.changes);
    await start(device, {
      ...(process ? { pid: process.pid } : { all: true }),
      frequency: Number(settings.values.frequency) || undefined,
      events: mode === "cpu" && names.length > 0 ? names : undefined,
      mode: device.kind === "perflens" ? undefined : mode,
      sampler: events.values.sampler || undefined,
    });
  }
  const startWith = (process: Chosen) => run(() => begin(process));

  return (
    <>
      {step === "process" && (
        <ProcessStep device={device} chosen={chosen} choose={choose} start={startWith} />
      )}
      {step === "symbols" && (
        <div class="form scrolls narrow">
          <p>
            These are paths on the server's machine. All may be set later, even after the capture.
          </p>
          <SymbolFields draft={symbols} />
        </div>
      )}
      {step === "options" && (
        <div class="form scrolls narrow">
          <DeviceFields draft={settings} />
          <EventFields device={device} draft={events} />
        </div>
      )}
      <Problem error={error} />
      <footer class="actions">
        <p class="clipped spacer">
          <strong>{chosen ? `${chosen.comm} (${chosen.pid})` : "Whole system"}</strong>
          {device.state !== "idle" && (
            <span class="muted"> · This ends and saves the capture of {device.target}.</span>
          )}
        </p>
        {next && (
          <button onClick={() => go({ step: next[0] })}>Next: {next[1].toLowerCase()}</button>
        )}
        <button class="primary" onClick={() => startWith(chosen)}>
          {isBusy ? "Starting…" : "Start profiling"}
        </button>
      </footer>
    </>
  );
}

export function Wizard() {
  const device = shownDevice.value?.connected ? shownDevice.value : null;
  const step = (device && STEPS.find(([name]) => name === place.value.step)?.[0]) ?? "device";
  if (!deviceList.value) return <Loading />;
  return (
    <div class="screen wizard">
      <Steps current={step} device={device} />
      {device && step !== "device" ? (
        <LaterSteps key={device.id} device={device} step={step} />
      ) : (
        <DeviceStep />
      )}
    </div>
  );
}
