// The Trace screen: a script, where and how to run it, and what it prints.
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { deviceName } from "../frame/device_mark";
import { Banner } from "../frame/messages";
import type { Device } from "../state/control";
import { amend, go, goTyping, place } from "../state/place";
import { useShortcut } from "../state/shortcuts";
import { deviceList } from "../state/subject";
import { Icon } from "../ui/icon";
import { Empty, Loading } from "../ui/states";
import type { Diagnostic } from "./colouring";
import { Diagnostics, Editor, typeInto } from "./editor";
import { Library } from "./library";
import { Results } from "./results";
import { Run } from "./run";
import { PAUSE_MS, useCheck } from "./settling";
import { latestRun, leftAt } from "./state";
import "./trace.css";

const LENGTHS = { "10 s": 10, "1 min": 60, "10 min": 600, "1 h": 3600 };
const USUAL_SECONDS = 600;
const NO_DIAGNOSTICS: Diagnostic[] = [];

/** As a shell splits them, with quotes but no escapes. */
function splitWords(text: string): string[] {
  const words = text.match(/(?:"[^"]*"|'[^']*'|\S)+/g) ?? [];
  return words.map((word) => word.replace(/"([^"]*)"|'([^']*)'/g, "$1$2"));
}

/** The address follows after a pause, as browsers limit how often it may change. */
function useScript(): [string, (script: string) => void] {
  const inAddress = place.value.script.replace(/^\ufeff/, "").replace(/\r\n?/g, "\n");
  const [script, setScript] = useState(inAddress);

  useLayoutEffect(() => setScript(inAddress), [inAddress]);
  useLayoutEffect(() => {
    if (script === inAddress) return;
    const timer = setTimeout(() => goTyping({ script }), PAUSE_MS);
    return () => clearTimeout(timer);
  }, [script]);
  return [script, setScript];
}

function hasSelection(): boolean {
  const focused = document.activeElement;
  return focused instanceof HTMLInputElement || focused instanceof HTMLTextAreaElement
    ? focused.selectionStart !== focused.selectionEnd
    : getSelection()?.isCollapsed === false;
}

function Refusal({ device }: { device: Device }) {
  const name = deviceName(device);
  if (!device.connected) {
    return <Banner title={`${name} is disconnected.`}>Check that its agent runs.</Banner>;
  }
  if (device.can_trace) return null;
  return (
    <Banner title={`${name} does not allow tracing.`}>
      {device.kind === "perflens" && "PerfLens's agent cannot trace. "}
      Start <code>{device.kind === "local" ? "hotline serve" : "hotline-agent"} --allow-trace</code>
      {device.kind !== "local" && " on it"}, as root.
    </Banner>
  );
}

function Options({ device }: { device: Device }) {
  const { pid, parameters, seconds } = place.value;
  return (
    <>
      <label>
        on
        <select
          aria-label="Device"
          value={device.id}
          onChange={(event) => go({ device: event.currentTarget.value, pid: null })}
        >
          {deviceList.value?.devices.map((each) => (
            <option value={each.id}>{deviceName(each)}</option>
          ))}
        </select>
      </label>
      <label>
        for at most
        <select
          value={seconds ?? USUAL_SECONDS}
          onChange={(event) => go({ seconds: Number(event.currentTarget.value) })}
        >
          {Object.entries(LENGTHS).map(([text, length]) => (
            <option value={length}>{text}</option>
          ))}
        </select>
      </label>
      <label>
        Process
        <input
          type="number"
          min={1}
          placeholder="all"
          value={pid ?? ""}
          onInput={({ currentTarget: { value } }) =>
            goTyping({ pid: value ? Number(value) : null })
          }
        />
      </label>
      <label class="spacer">
        Parameters
        <input
          class="mono spacer"
          placeholder="$1 $2 --name=value"
          spellcheck={false}
          value={parameters}
          onInput={(event) => goTyping({ parameters: event.currentTarget.value })}
        />
      </label>
    </>
  );
}

function Workbench({ device }: { device: Device }) {
  const { pid, parameters, seconds } = place.value;
  const [script, setScript] = useScript();
  const field = useRef<HTMLTextAreaElement>(null);
  const order = { script, pid: pid ?? undefined, parameters: splitWords(parameters) };
  const mayCheck = device.connected && (device.can_trace || device.kind === "local");
  const { check, error } = useCheck(mayCheck ? device.id : null, order);
  const run = latestRun.value;
  const isRunning = run?.isOver === false;
  const mayRun = device.connected && device.can_trace && script.trim() !== "";
  const hasFailed = run?.state.value === "failed" && run.order.script === script;
  // Attaching can fail at a place in a script that compiles.
  const diagnostics =
    hasFailed && check?.ok ? run.diagnostics : (check?.diagnostics ?? NO_DIAGNOSTICS);

  function runOrStop() {
    if (isRunning) return run.stop();
    if (!mayRun) return;
    goTyping({ script });
    latestRun.value = new Run(device.id, { ...order, seconds: seconds ?? USUAL_SECONDS });
  }

  function openTool(tool: string) {
    goTyping({ script });
    go({ script: tool, parameters: "" });
    field.current?.closest(".editor")?.scrollTo(0, 0);
  }

  function addProbe(name: string) {
    const gap = script === "" || script.endsWith("\n") ? "" : "\n";
    field.current?.setSelectionRange(script.length, script.length);
    if (field.current) typeInto(field.current, `${gap}${name} { @[probe] = count(); }\n`);
  }

  function onKeyDown(event: KeyboardEvent) {
    // As the tools say that it does.
    if (event.key === "c" && event.ctrlKey && !hasSelection()) run?.stop();
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    runOrStop();
  }

  useLayoutEffect(() => {
    leftAt.value = { device: device.id, script, pid, parameters, seconds };
  }, [device.id, script, pid, parameters, seconds]);
  useLayoutEffect(() => {
    addEventListener("keydown", onKeyDown);
    return () => removeEventListener("keydown", onKeyDown);
  });
  useShortcut("Ctrl-Enter", "Run or stop the script");
  useShortcut("x", "Stop the script; Ctrl-C too", () => run?.stop());
  useShortcut("e", "Edit the script; Esc leaves it", () => field.current?.focus());

  return (
    <div class="side-by-side trace">
      <Library device={device.id} script={script} openTool={openTool} addProbe={addProbe} />
      <div class="column">
        <div class="toolbar run-bar">
          <button
            class="primary"
            title="Ctrl-Enter"
            disabled={!isRunning && !mayRun}
            onClick={runOrStop}
          >
            <Icon name={isRunning ? "stop" : "play"} />
            {isRunning ? "Stop" : "Run"}
          </button>
          <Options device={device} />
        </div>
        <Refusal device={device} />
        <Editor field={field} script={script} diagnostics={diagnostics} edit={setScript} />
        <div id="diagnostics" aria-live="polite">
          <Diagnostics field={field} script={script} diagnostics={diagnostics} />
          {check && diagnostics.length === 0 && <p class="muted">No errors</p>}
          {error && <p class="muted">Not checked: {error.message}</p>}
        </div>
        {run ? (
          <Results key={run} run={run} />
        ) : (
          <Empty title="Nothing has run yet">
            <p>
              Run, or <kbd>Ctrl-Enter</kbd>, attaches the script's probes. Its lines, tables,
              histograms and flame graphs appear here.
            </p>
          </Empty>
        )}
      </div>
    </div>
  );
}

export function TraceScreen() {
  const list = deviceList.value;
  const id = place.value.device || (list?.default ?? "local");
  const device = list?.devices.find((each) => each.id === id);

  // Once chosen, it must not change to an agent that connects later.
  useEffect(() => device && amend({ device: device.id }), [device?.id, place.value.device]);
  if (!list) return <Loading />;
  if (device) return <Workbench device={device} />;
  return (
    <Empty title={`The server has no device ${id}`}>
      <button onClick={() => go({ device: "local", pid: null })}>
        Open the script for this machine
      </button>
    </Empty>
  );
}
