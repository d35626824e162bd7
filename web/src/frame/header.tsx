// The top line: the devices, what is shown, its controls, and the ways to the other screens.
import { useEffect, useState } from "preact/hooks";
import type { Schema } from "../api/client";
import { useFetched } from "../api/fetching";
import { hasStore, isFleetShown, openingFleet } from "../fleet/state";
import { command, openWizard, startAgain } from "../state/control";
import type { Device } from "../state/control";
import { chooseFiles } from "../state/importing";
import { recordingsVersion } from "../state/live";
import { attempt } from "../state/notice";
import { go, linkTo, opening, place } from "../state/place";
import { useShortcut } from "../state/shortcuts";
import { deviceList, shownDevice, summary } from "../state/subject";
import { switchTheme, theme } from "../state/theme";
import { latestRun, tracing } from "../trace/state";
import { Icon, IconButton } from "../ui/icon";
import { amountOf, duration, shortTarget } from "../ui/wording";
import { DeviceMark, deviceName, deviceState } from "./device_mark";
import { Help } from "./help";
import { Settings, isSettingsOpen, openSettings } from "./settings";

const DEVICES_IN_HEADER = 3;
/** A recording that is older than so many goes by its target alone. */
const NAMED_RECORDINGS = 100;

function Devices() {
  const all = deviceList.value?.devices ?? [];
  const current = place.value.screen ? "" : place.value.device;
  const isLate = all.findIndex(({ id }) => id === current) >= DEVICES_IN_HEADER;
  const shown = all.filter(
    ({ id }, index) => id === current || index < DEVICES_IN_HEADER - Number(isLate),
  );
  return (
    <nav aria-label="Devices">
      {shown.map((device) => (
        <a
          key={device.id}
          class="button quiet"
          href={linkTo(opening({ device: device.id }))}
          aria-current={device.id === current && "page"}
          title={`${device.name}: ${deviceState(device)}`}
        >
          <DeviceMark device={device} />
          <span class="clipped">{deviceName(device)}</span>
        </a>
      ))}
      {all.length > shown.length && (
        <a class="button quiet" href={linkTo(opening({ screen: "home" }))}>
          {all.length - shown.length} more
        </a>
      )}
    </nav>
  );
}

function describeSelection({ matchers, selector }: Schema<"Selection">): string {
  return matchers.length > 0 ? selector : "The whole fleet";
}

function Title() {
  const { recording } = place.value;
  const list = recording ? { limit: NAMED_RECORDINGS } : null;
  const { data } = useFetched("/api/sessions", list, recordingsVersion);
  const name = data?.sessions.find(({ session_id }) => session_id === recording)?.name;
  const shown = summary.value;
  const fullTitle = shown?.selection
    ? describeSelection(shown.selection)
    : shown?.recording
      ? name || shown.target || shown.recording
      : "";
  const title = shortTarget(fullTitle);
  const frequency = shownDevice.value?.state === "profiling" && shownDevice.value.frequency;

  useEffect(() => {
    document.title = title ? `${title} – hotline` : "hotline";
  }, [title]);
  if (!title || !shown) return null;
  const facts = [
    amountOf(shown),
    !shown.selection && shown.duration > 0 && duration(shown.duration),
    shown.event !== "off-cpu" && frequency && `${frequency} Hz`,
  ];
  return (
    <div class="title">
      <h1 class="clipped" title={fullTitle}>
        {title}
      </h1>
      <span class="muted" data-testid="facts">
        {facts.filter(Boolean).join(" · ")}
      </span>
    </div>
  );
}

function Controls({ device }: { device: Device }) {
  const isIdle = device.state === "idle";
  const [label, icon, toggle] = {
    idle: ["Start", "play", () => startAgain(device)] as const,
    profiling: ["Pause", "pause", () => command(device.id, "pause")] as const,
    paused: ["Resume", "play", () => command(device.id, "resume")] as const,
  }[device.state];
  const stop = () => isIdle || attempt(command(device.id, "stop"));

  useShortcut("p", "Start, pause or resume", () => attempt(toggle()));
  useShortcut("x", "Stop", stop);
  return (
    <>
      <button title={`${label} (p)`} onClick={() => attempt(toggle())}>
        <Icon name={icon} />
        {label}
      </button>
      <button title="Stop (x)" disabled={isIdle} onClick={stop}>
        <Icon name="stop" />
        Stop
      </button>
    </>
  );
}

function TraceLink() {
  const isRunning = latestRun.value?.isOver === false;
  useShortcut("T", "Trace", () => go(tracing()));
  return (
    <a
      class="button quiet"
      href={linkTo(tracing())}
      aria-current={place.value.screen === "trace" && "page"}
      title="Trace (T)"
    >
      {isRunning ? (
        <span class="mark profiling" role="img" aria-label="running" />
      ) : (
        <Icon name="script" />
      )}
      Trace
    </a>
  );
}

function FleetLink() {
  useShortcut("S", "Fleet", () => go(openingFleet()));
  return (
    <a
      class="button quiet"
      href={linkTo(openingFleet())}
      aria-current={isFleetShown.value && "page"}
      title="Fleet (S)"
    >
      <Icon name="fleet" />
      Fleet
    </a>
  );
}

export function Header() {
  const [hasHelp, setHelp] = useState(false);
  const device = place.value.screen ? null : shownDevice.value;
  const otherTheme = theme.value === "dark" ? "light" : "dark";

  useShortcut("n", "New profile", () => openWizard());
  useShortcut("o", "Open a file", () => chooseFiles());
  useShortcut("d", "Devices", () => go(opening({ screen: "home" })));
  useShortcut("r", "Recordings", () => go(opening({ screen: "recordings" })));
  useShortcut(",", "Settings", openSettings);
  useShortcut("m", "Light or dark", switchTheme);
  useShortcut("?", "This help", () => setHelp(true));
  return (
    <header class="header">
      <a class="brand" href={linkTo(opening({ screen: "home" }))} title="Devices (d)">
        <img src="icon.svg" alt="" />
        hotline
      </a>
      <Devices />
      <Title />
      <span class="spacer" />
      {device?.connected && device.recording && <Controls device={device} />}
      <button class="quiet" title="New profile (n)" onClick={() => openWizard()}>
        <Icon name="plus" />
        New
      </button>
      {hasStore.value && <FleetLink />}
      <TraceLink />
      <a
        class="button quiet"
        href={linkTo(opening({ screen: "recordings" }))}
        aria-current={place.value.screen === "recordings" && "page"}
        title="Recordings (r)"
      >
        <Icon name="list" />
        Recordings
      </a>
      <IconButton icon="settings" label="Settings" onClick={openSettings} />
      <IconButton icon="theme" label={`Use the ${otherTheme} theme`} onClick={switchTheme} />
      <IconButton icon="help" label="Keyboard shortcuts" onClick={() => setHelp(true)} />
      {hasHelp && <Help onClose={() => setHelp(false)} />}
      {isSettingsOpen.value && <Settings device={device} />}
    </header>
  );
}
