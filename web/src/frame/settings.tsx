// What can be changed while a capture runs.
import { signal } from "@preact/signals";
import { get } from "../api/client";
import { SymbolFields, saveSymbols, symbolSettings } from "../screens/symbols";
import { command, setCollectors, start, targetOf } from "../state/control";
import type { Device } from "../state/control";
import { Check, Field, Problem, useAction, useAnswer, useDraft } from "../ui/forms";
import type { Draft } from "../ui/forms";
import { Dialog } from "../ui/overlays";
import { deviceName } from "./device_mark";
import { ModeField } from "./mode_field";

export const isSettingsOpen = signal(false);

export function openSettings(): void {
  isSettingsOpen.value = true;
}

const COLLECTORS = [
  ["network", "Network"],
  ["disk", "Disk"],
  ["threads", "CPU of each thread"],
] as const;

/** The rate and the collectors of a device, as a form's values. */
export function useDeviceSettings(device: Device | null) {
  const { data } = useAnswer(device?.id ?? "", async () =>
    device ? command(device.id, "configure_metrics") : null,
  );
  return useDraft({
    frequency: String(device?.frequency ?? ""),
    interval: String(data?.interval ?? ""),
    network: data?.network ?? true,
    disk: data?.disk ?? false,
    threads: data?.threads ?? false,
  });
}

type DeviceSettings = ReturnType<typeof useDeviceSettings>["values"];

export async function saveCollectors(device: Device, changes: Partial<DeviceSettings>) {
  const { network, disk, threads } = changes;
  const collectors = { network, disk, threads, interval: Number(changes.interval) || undefined };
  if (Object.values(collectors).some((value) => value !== undefined)) {
    await setCollectors(device.id, collectors);
  }
}

export function DeviceFields({ draft }: { draft: Draft<DeviceSettings> }) {
  return (
    <>
      <Field label="Samples a second">
        <input type="number" min={1} {...draft.bind("frequency")} />
      </Field>
      <Field label="Health every">
        <input type="number" min={1} {...draft.bind("interval")} />
        seconds
      </Field>
      <div class="checks" role="group" aria-label="Collectors">
        <span>Also collect</span>
        <div>
          {COLLECTORS.map(([name, label]) => (
            <Check
              label={label}
              isOn={draft.values[name]}
              set={(isOn) => draft.set({ [name]: isOn })}
            />
          ))}
        </div>
      </div>
    </>
  );
}

export function Settings(props: { device: Device | null }) {
  const device = props.device?.connected ? props.device : null;
  const config = useAnswer("", () => get("/api/config"));
  const symbols = useDraft(symbolSettings(config.data));
  const sampling = useDeviceSettings(device);
  const time = useDraft<{ mode: string }>({ mode: device?.mode ?? "cpu" });
  const target = device && device.kind !== "perflens" ? targetOf(device) : undefined;
  const { isBusy, error, submits } = useAction();
  const close = () => (isSettingsOpen.value = false);

  async function save() {
    const frequency = Number(sampling.changes.frequency);
    if (device && frequency) await command(device.id, "configure", { frequency });
    if (device) await saveCollectors(device, sampling.changes);
    await saveSymbols(symbols.changes);
    if (device && target && time.values.mode !== device.mode) {
      await start(device, { ...target, mode: time.values.mode });
    }
    close();
  }
  return (
    <Dialog title="Settings" onClose={close}>
      <form class="form" onSubmit={submits(save)}>
        {device && (
          <>
            <h3 class="muted">{deviceName(device)}</h3>
            {target && (
              <ModeField
                mode={time.values.mode}
                set={(mode) => time.set({ mode })}
                help="A change saves this capture and starts another."
              />
            )}
            <DeviceFields draft={sampling} />
          </>
        )}
        <h3 class="muted">Names and sources, for every profile</h3>
        <SymbolFields draft={symbols} />
        <Problem error={error ?? config.error} />
        <div class="actions">
          <button type="button" onClick={close}>
            Cancel
          </button>
          <button class="primary">{isBusy ? "Applying…" : "Apply"}</button>
        </div>
      </form>
    </Dialog>
  );
}
