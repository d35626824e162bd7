// Below the editor: how a run is going, what it has lost, its lines and its maps.
import { useLayoutEffect, useRef } from "preact/hooks";
import { Banner } from "../frame/messages";
import { Problem } from "../ui/forms";
import { Empty } from "../ui/states";
import { count, plural } from "../ui/wording";
import { useRowsInSight } from "../views/panes";
import { MapCard } from "./maps";
import { LINE_LIMIT } from "./output";
import type { Run } from "./run";

const LINE_HEIGHT = 18;

function Log({ run }: { run: Run }) {
  const { lines, forgottenLines } = run.output;
  const pane = useRef<HTMLDivElement>(null);
  const seen = useRef({ followsEnd: true, forgottenLines });
  const { first, end, onScroll } = useRowsInSight(pane, lines.length, LINE_HEIGHT);

  // A reader who has scrolled up keeps their lines in place, for as long as those are kept.
  useLayoutEffect(() => {
    const gone = forgottenLines - seen.current.forgottenLines;
    seen.current.forgottenLines = forgottenLines;
    pane.current?.scrollBy(0, (seen.current.followsEnd ? lines.length : -gone) * LINE_HEIGHT);
  }, [run.version.value]);

  function notePlace({ scrollTop, clientHeight, scrollHeight }: HTMLElement) {
    seen.current.followsEnd = scrollTop + clientHeight >= scrollHeight - LINE_HEIGHT;
    onScroll();
  }

  return (
    <div
      ref={pane}
      class="log mono"
      role="log"
      aria-live="off"
      aria-label="Printed lines"
      tabIndex={0}
      onScroll={(event) => notePlace(event.currentTarget)}
    >
      <div
        style={{
          height: `${lines.length * LINE_HEIGHT}px`,
          paddingTop: `${first * LINE_HEIGHT}px`,
        }}
      >
        {lines.slice(first, end).map(({ text, isComplaint }, index) => (
          <div key={forgottenLines + first + index} class={isComplaint ? "complaint" : ""}>
            {text}
          </div>
        ))}
      </div>
    </div>
  );
}

export function Losses({ run }: { run: Run }) {
  void run.version.value;
  const { lostEvents, droppedRecords } = run.output;
  const losses = [
    lostEvents > 0 && `${plural(lostEvents, "event")} on the device`,
    droppedRecords > 0 && `${plural(droppedRecords, "record")} on the way to this page`,
  ].filter(Boolean);
  if (losses.length === 0) return null;
  return (
    <Banner title={`Lost ${losses.join(", and ")}.`}>
      The script prints faster than it can be read. Filter more, or count in a map.
    </Banner>
  );
}

function describeState({ state, output, exitCode }: Run): string {
  const probes = output.probes > 0 ? ` with ${plural(output.probes, "probe")}` : "";
  return {
    starting: "Starting…",
    running: `Running${probes}`,
    stopping: "Stopping…",
    ended: exitCode ? `Ended with status ${exitCode}` : "Ended",
    failed: "Failed",
  }[state.value];
}

function Silence({ run }: { run: Run }) {
  if (run.error) return null;
  if (run.isOver) return <Empty title="The script printed nothing" />;
  return (
    <Empty title="Nothing is printed yet">
      <p>Maps appear when the script prints them, and when you stop it.</p>
    </Empty>
  );
}

export function Results({ run }: { run: Run }) {
  void run.version.value;
  const { lines, maps, forgottenLines } = run.output;
  return (
    <section class="column results" aria-label="Output">
      <div class="toolbar">
        <span class={run.isOver ? "mark" : "mark profiling"} />
        <strong role="status" aria-label="Run">
          {describeState(run)}
        </strong>
        <span class="spacer" />
        {forgottenLines > 0 && (
          <span class="muted">
            The last {count(LINE_LIMIT)} of {count(LINE_LIMIT + forgottenLines)} lines are kept
          </span>
        )}
      </div>
      <Losses run={run} />
      <Problem error={run.error} />
      {lines.length === 0 && maps.size === 0 && <Silence run={run} />}
      {lines.length > 0 && <Log run={run} />}
      {maps.size > 0 && (
        <div class="scrolls maps" tabIndex={0} role="group" aria-label="Maps">
          {[...maps].map(([name, prints]) => (
            <MapCard key={name} name={name} prints={prints} />
          ))}
        </div>
      )}
    </section>
  );
}
