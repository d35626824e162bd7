// The wizard's second step: one process, or the whole system.
import { useEffect, useRef, useState } from "preact/hooks";
import type { Schema } from "../api/client";
import { command } from "../state/control";
import type { Device } from "../state/control";
import { useAnswer } from "../ui/forms";
import { Empty, Loaded } from "../ui/states";
import { count } from "../ui/wording";

/** Null stands for the whole system. */
export type Chosen = Schema<"AgentProcess"> | null;

const PROCESSES_LISTED = 200;

interface Props {
  device: Device;
  chosen: Chosen;
  choose: (process: Chosen) => void;
  start: (process: Chosen) => void;
}

function Row({ process, chosen, choose, start }: Props & { process: Chosen }) {
  const isChosen = process?.pid === chosen?.pid;
  const name = process ? `${process.comm} (${process.pid})` : "the whole system";
  return (
    <tr aria-selected={isChosen} onClick={() => choose(process)} onDblClick={() => start(process)}>
      <td>
        <label class="check">
          <input
            type="radio"
            name="process"
            checked={isChosen}
            onChange={() => choose(process)}
            onKeyDown={(event) => event.key === "Enter" && start(process)}
          />
          {process?.comm ?? <strong>Whole system</strong>}
        </label>
      </td>
      <td class="number">{process?.pid}</td>
      <td class="number">{process && `${process.cpu.toFixed(1)}%`}</td>
      <td class="muted">{process?.user}</td>
      <td class="muted" title={process?.cmdline}>
        {process?.container && <span class="tag">{process.container}</span>}
        {process?.cmdline ?? "Every process, and the kernel"}
      </td>
      <td>
        <button tabIndex={-1} aria-label={`Profile ${name}`} onClick={() => start(process)}>
          Profile
        </button>
      </td>
    </tr>
  );
}

export function ProcessStep(props: Props) {
  const { device, choose, start } = props;
  const [search, setSearch] = useState("");
  const input = useRef<HTMLInputElement>(null);
  const list = useAnswer(device.id, () => command(device.id, "list_processes"));
  const all = list.data?.processes ?? [];
  const total = list.data?.total ?? 0;
  const matching = all
    .filter(({ pid, comm, cmdline, user, container }) =>
      [pid, comm, cmdline, user, container].join(" ").toLowerCase().includes(search.toLowerCase()),
    )
    .sort((one, other) => other.cpu - one.cpu);
  // A device may list only its busiest processes, so any id can be typed.
  const isUnlisted = /^\d+$/.test(search) && !all.some(({ pid }) => pid === Number(search));
  const typed = { pid: Number(search), comm: "Process", cmdline: "Not in the list", cpu: 0 };
  const rows: Chosen[] = [
    ...(search || device.kind === "perflens" ? [] : [null]),
    ...matching.slice(0, PROCESSES_LISTED),
    ...(isUnlisted ? [typed] : []),
  ];
  const best = rows.find((row) => row?.comm === search || String(row?.pid) === search) ?? rows[0];

  useEffect(() => input.current?.focus(), []);
  useEffect(() => {
    if (best !== undefined && (search || device.kind === "perflens")) choose(best);
  }, [search, best?.pid]);

  function onKeyDown(event: KeyboardEvent) {
    if (event.key === "Enter" && list.data && best !== undefined) start(best);
    if (event.key !== "ArrowDown") return;
    document
      .querySelector<HTMLElement>(".processes :checked, .processes:not(:has(:checked)) input")
      ?.focus();
    event.preventDefault();
  }
  return (
    <>
      <div class="actions">
        <input
          ref={input}
          type="search"
          class="spacer"
          aria-label="Find a process"
          placeholder="Find by name, id, user or command line"
          onInput={(event) => setSearch(event.currentTarget.value.trim())}
          onKeyDown={onKeyDown}
        />
        <button onClick={list.retry}>{list.isLoading ? "Listing…" : "Refresh"}</button>
      </div>
      <Loaded from={list}>
        {() => (
          <div class="scrolls">
            <table class="table processes" aria-label="Processes">
              <colgroup>
                {[190, 90, 80, 100, undefined, 84].map((width) => (
                  <col width={width} />
                ))}
              </colgroup>
              <thead>
                <tr>
                  <th>Process</th>
                  <th class="number">Id</th>
                  <th class="number">CPU</th>
                  <th>User</th>
                  <th colSpan={2}>Command line</th>
                </tr>
              </thead>
              <tbody>
                {rows.map((process) => (
                  <Row key={process?.pid ?? "all"} {...props} process={process} />
                ))}
              </tbody>
            </table>
            {rows.length === 0 && (
              <Empty title="No process matches">Refresh, or type its id.</Empty>
            )}
            {matching.length > PROCESSES_LISTED && (
              <p class="muted">
                Search to see the other {count(matching.length - PROCESSES_LISTED)}.
              </p>
            )}
            {total > all.length && (
              <p class="muted">
                Only the busiest {count(all.length)} of {count(total)} processes are searched. Type
                the id of any other.
              </p>
            )}
          </div>
        )}
      </Loaded>
    </>
  );
}
