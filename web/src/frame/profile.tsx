// A device's capture or a recording: the strip, the tabs and filters, the view and the warnings.
import { useEffect, useErrorBoundary, useLayoutEffect } from "preact/hooks";
import { asApiError } from "../api/client";
import type { ApiError } from "../api/client";
import { useFetched } from "../api/fetching";
import { Counters } from "../health/counters";
import { Strip } from "../health/strip";
import { openWizard } from "../state/control";
import type { Device } from "../state/control";
import { forgetReadings, loadReadings } from "../state/health";
import { isServerLost, streamVersion } from "../state/live";
import { go, linkTo, opening, place } from "../state/place";
import { useShortcut } from "../state/shortcuts";
import { shownDevice, subject, summary, viewQuery } from "../state/subject";
import { IconButton } from "../ui/icon";
import { Empty, Failure } from "../ui/states";
import { tabs } from "../views/tabs";
import type { Tab } from "../views/tabs";
import { BaselinePicker } from "./baseline";
import { deviceName } from "./device_mark";
import { ExportMenu } from "./export_menu";
import { EventFilter, ThreadFilter, TimeFilter } from "./filters";
import { Banner, Warnings } from "./messages";

function TabButton({ tab, index, isShown }: { tab: Tab; index: number; isShown: boolean }) {
  const show = () => go({ tab: tab.id });
  useShortcut(String(index + 1), tab.title, show);
  return (
    <button
      role="tab"
      aria-selected={isShown}
      aria-controls="view"
      tabIndex={isShown ? 0 : -1}
      title={`${tab.title} (${index + 1})`}
      onClick={show}
    >
      {tab.title}
    </button>
  );
}

export function TabList({ shown }: { shown?: Tab }) {
  function onKeyDown(event: KeyboardEvent) {
    const step = { ArrowRight: 1, ArrowLeft: -1 }[event.key];
    if (!step || !shown) return;
    const buttons = [...(event.currentTarget as Element).querySelectorAll("button")];
    const next = buttons.at((tabs.indexOf(shown) + step) % tabs.length);
    next?.focus();
    next?.click();
    event.preventDefault();
  }
  return (
    <div role="tablist" aria-label="Views" onKeyDown={onKeyDown}>
      {tabs.map((tab, index) => (
        <TabButton key={tab.id} tab={tab} index={index} isShown={tab === shown} />
      ))}
    </div>
  );
}

/** A view that fails leaves the others usable. */
export function View({ tab }: { tab: Tab }) {
  const [error, retry] = useErrorBoundary(reportError) as [unknown, () => void];
  return error ? <Failure error={asApiError(error)} retry={retry} /> : <tab.View />;
}

function PanelSwitches() {
  const { health, counters } = place.value;
  const switchHealth = () => go({ health: !health });
  const switchCounters = () => go({ counters: !counters });
  useShortcut("h", "Health strip", switchHealth);
  useShortcut("c", "Counters", switchCounters);
  return (
    <>
      {summary.value?.has_times && (
        <IconButton icon="pulse" label="Health strip" isPressed={health} onClick={switchHealth} />
      )}
      <IconButton icon="counters" label="Counters" isPressed={counters} onClick={switchCounters} />
    </>
  );
}

function DeviceTrouble({ device }: { device: Device }) {
  if (!device.connected) {
    return (
      <Banner title={`${deviceName(device)} is disconnected.`}>
        What it sent is saved. Check the network and that its agent runs: the capture goes on when
        it is back. If the agent was restarted,{" "}
        <a href={linkTo(opening({ screen: "new" }))}>connect with its new pairing code</a>.
      </Banner>
    );
  }
  if (!device.error || device.state !== "idle") return null;
  return <Banner title="The capture ended:">{device.error}</Banner>;
}

function Unreadable({ error, retry }: { error: ApiError; retry: () => void }) {
  const { event, tid, thread, from, to } = place.value;
  const isFiltered = event || thread || [tid, from, to].some((value) => value !== null);
  return (
    <Empty title={error.message}>
      {error.hint && <p>{error.hint}</p>}
      <div class="actions">
        <button onClick={retry}>Try again</button>
        {isFiltered && (
          <button onClick={() => go(opening(subject.value))}>Clear the filters</button>
        )}
        <a class="button" href={linkTo(opening({ screen: "home" }))}>
          See the devices and recordings
        </a>
      </div>
    </Empty>
  );
}

function NotStarted({ device }: { device: Device }) {
  return (
    <Empty title={`${deviceName(device)} has not been profiled yet`}>
      <button class="primary" disabled={!device.connected} onClick={() => openWizard(device.id)}>
        Choose what to profile
      </button>
    </Empty>
  );
}

function useReadings(recording?: string | null) {
  useEffect(() => () => forgetReadings(), [recording]);
  useEffect(() => {
    if (!recording) return;
    const controller = new AbortController();
    // Without them the strip shows the samples alone. A lost server has its own banner.
    loadReadings(recording, controller.signal).catch(() => {});
    return () => controller.abort();
  }, [recording, streamVersion.value]);
}

/** Fetches the summary, and lends it to the rest of the page. */
export function useSummary() {
  const fetched = useFetched("/api/summary", viewQuery.value);
  useLayoutEffect(() => {
    summary.value = fetched.data;
  }, [fetched.data]);
  useLayoutEffect(() => () => void (summary.value = null), []);
  return fetched;
}

export function shownTab(): Tab | undefined {
  return tabs.find(({ id }) => id === place.value.tab) ?? tabs[0];
}

export function Profile() {
  const { data, error, retry } = useSummary();
  const device = shownDevice.value;
  const tab = shownTab();
  const trouble = device && !isServerLost.value && <DeviceTrouble device={device} />;

  useReadings(data?.recording);

  if (error && (!data || error.status === 404)) return <Unreadable error={error} retry={retry} />;
  if (device?.state === "idle" && !device.recording) {
    return (
      <>
        {trouble}
        <NotStarted device={device} />
      </>
    );
  }
  return (
    <>
      {trouble}
      {data?.has_times && place.value.health && <Strip summary={data} />}
      <div class="toolbar view-bar">
        <TabList shown={tab} />
        <span class="spacer" />
        {data?.recording && (
          <>
            <EventFilter summary={data} />
            <ThreadFilter />
            {data.has_times && <TimeFilter summary={data} />}
            <BaselinePicker summary={data} />
            <ExportMenu recording={data.recording} isFiltered />
            <PanelSwitches />
          </>
        )}
      </div>
      <div class="panes">
        <div id="view" role="tabpanel" aria-label={tab?.title}>
          {tab && <View key={tab.id} tab={tab} />}
        </div>
        {data && place.value.counters && <Counters summary={data} />}
      </div>
      {data && data.warnings.length > 0 && <Warnings warnings={data.warnings} />}
    </>
  );
}
