// The Fleet view: samples of the store, chosen by labels and time, in the views of any profile.
import { useEffect, useLayoutEffect } from "preact/hooks";
import type { Schema } from "../api/client";
import { type Fetched, useFetched } from "../api/fetching";
import { ExportMenu } from "../frame/export_menu";
import { ThreadFilter } from "../frame/filters";
import { Banner, Warnings } from "../frame/messages";
import { TabList, View, shownTab, useSummary } from "../frame/profile";
import { go, place } from "../state/place";
import { Empty, Failure, Loading } from "../ui/states";
import { BaselineRow, SelectionRow, select, showTimes } from "./choosing";
import { Labels } from "./labels";
import { LoadChart } from "./load";
import { askStore, pinNow, pinnedNow, refresh, selectionQuery, store } from "./state";
import "./fleet.css";

const LOOK_MS = 3000;

type Store = Schema<"StoreState">;

/** A lost server has its own banner. */
function useStoreWatch() {
  useEffect(() => {
    const look = () => (pinnedNow.peek() === null ? refresh() : askStore()).catch(() => {});
    const timer = setInterval(() => document.hidden || void look(), LOOK_MS);
    void look();
    return () => {
      clearInterval(timer);
      pinnedNow.value = null;
    };
  }, []);
}

function NothingSelected({ url, now, isLoading }: Store & { isLoading: boolean }) {
  const { selector, since, until, thread } = place.value;
  const isNarrowed = Boolean(selector || thread);

  // A new store's first samples then appear by themselves.
  useEffect(() => {
    if (!isNarrowed && !until && !isLoading) pinNow();
  }, [now]);
  return (
    <Empty title={isNarrowed ? "No samples match" : "No samples in this time"}>
      {isNarrowed ? (
        <p>A value, or an expression after =~, must match as a whole, and in the same case.</p>
      ) : (
        <p>
          A host sends its samples while it runs <code>hotline push --to '{url}'</code>
        </p>
      )}
      <div class="actions">
        {thread && <button onClick={() => go({ thread: "" })}>Show all threads</button>}
        {selector && <button onClick={() => select("")}>Show the whole fleet</button>}
        {(until || since !== "now-30d") && (
          <button onClick={() => showTimes({ since: "now-30d", until: "" })}>
            Show the last 30 days
          </button>
        )}
      </div>
    </Empty>
  );
}

function Views({ state }: { state: Store }) {
  const { data, error, isLoading, retry } = useSummary();
  const tab = shownTab();

  if (error) return <Failure error={error} retry={error.status === 400 ? undefined : retry} />;
  if (data?.samples === 0) return <NothingSelected {...state} isLoading={isLoading} />;
  if (!data) return <Loading what="Adding up the samples" />;
  return (
    <>
      <div class="toolbar view-bar">
        <TabList shown={tab} />
        <span class="spacer" />
        {isLoading && <span class="muted state-note">Adding up the samples…</span>}
        <ThreadFilter />
        <ExportMenu isFiltered />
      </div>
      <div id="view" role="tabpanel" aria-label={tab?.title}>
        {tab && <View key={tab.id} tab={tab} />}
      </div>
      {data.warnings.length > 0 && <Warnings warnings={data.warnings} />}
    </>
  );
}

/** What is wrong with the selection itself is said once, in place of the views. */
function Missing({ what, from: { error, retry } }: { what: string; from: Fetched<unknown> }) {
  if (!error || error.status < 500) return null;
  return (
    <Banner title={`The store gave no ${what}:`}>
      {error.message} <button onClick={retry}>Try again</button>
    </Banner>
  );
}

function Fleet({ state }: { state: Store }) {
  const listed = useFetched("/api/store/labels", selectionQuery.value);
  const charted = useFetched("/api/store/timeline", selectionQuery.value);
  const [labels, timeline] = [listed.data, charted.data];

  return (
    <>
      {state.upkeep_error && (
        <Banner title="The store is neither rolled up nor trimmed:">{state.upkeep_error}</Banner>
      )}
      <Missing what="labels" from={listed} />
      <Missing what="figures for the chart" from={charted} />
      <SelectionRow selection={timeline?.selection} />
      {place.value.baseline_selector && <BaselineRow selection={timeline?.selection} />}
      {timeline ? <LoadChart timeline={timeline} /> : <div class="load" />}
      <div class="panes">
        {labels && <Labels {...labels} />}
        <div class="fleet-views">
          <Views state={state} />
        </div>
      </div>
    </>
  );
}

function Down({ url, error, now }: Store) {
  // So that "now" is not the time of the outage when the views come back.
  useLayoutEffect(pinNow, [now]);
  return (
    <Empty title="The store does not answer">
      <p class="sentence">{error}</p>
      <p>
        Check that ClickHouse runs at <code>{url}</code> and takes the server’s credentials. Hosts
        keep their samples meanwhile, and this page goes on by itself.
      </p>
    </Empty>
  );
}

export function FleetScreen() {
  const state = store.value;

  useStoreWatch();
  if (!state || pinnedNow.value === null) return <Loading />;
  if (state.state === "down") return <Down {...state} />;
  if (state.state === "connecting") {
    return (
      <Loading what={`Reaching ${state.url}. If this lasts, check its port and any firewall`} />
    );
  }
  if (state.state === "up") return <Fleet state={state} />;
  return (
    <Empty title="This server has no fleet’s store">
      <p>
        Start it as <code>hotline serve --store clickhouse://HOST</code>, and run{" "}
        <code>hotline push --to clickhouse://HOST</code> on each machine.
      </p>
    </Empty>
  );
}
