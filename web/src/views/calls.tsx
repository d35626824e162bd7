// Who calls a function, and what it calls. Opening either one walks the call graph.
import type { RefObject } from "preact";
import { useRef } from "preact/hooks";
import type { Schema } from "../api/client";
import { useFetched } from "../api/fetching";
import { isFunction } from "../flame/colours";
import { objectName, share } from "../flame/wording";
import { go } from "../state/place";
import { useShortcut } from "../state/shortcuts";
import { choosing, useFunctionKeys } from "./actions";
import { functionKey, FunctionName, ShareBar } from "./cells";
import { ChosenFunction, functionQuery } from "./chosen_function";
import { useMainPane } from "./panes";
import { type Column, Rows } from "./rows";

type Call = Schema<"Call">;
type Calls = Schema<"Calls">;

function columnsOf(title: string, { unit, weight, function: { total } }: Calls): Column<Call>[] {
  return [
    {
      title: "Of its total",
      help: "The part of the chosen function's total that went through this call",
      class: "number share-column",
      cell: (call) => <ShareBar part={call.weight} whole={total} unit={unit} />,
    },
    {
      title: "Of all",
      class: "number figure-column muted",
      cell: (call) => share(call.weight, weight),
    },
    { title, class: "name-column", cell: (call) => <FunctionName label={call} /> },
    { title: "Object", class: "object-column muted", cell: (call) => objectName(call) },
  ];
}

function Neighbours(props: {
  title: string;
  calls: Call[];
  reply: Calls;
  pane: RefObject<HTMLDivElement>;
  whenNone: string;
}) {
  const { title, calls, reply } = props;
  return (
    <div class="column neighbours">
      <Rows
        label={title}
        pane={props.pane}
        columns={columnsOf(title, reply)}
        rows={calls}
        keyOf={functionKey}
        resetKey={functionKey(reply.function)}
        functionOf={(call) => call}
        open={(call) => isFunction(call) && go(choosing(call))}
      />
      {calls.length === 0 && <p class="muted">{props.whenNone}</p>}
    </div>
  );
}

function CallersAndCallees({ reply }: { reply: Calls }) {
  const callers = useRef<HTMLDivElement>(null);
  const callees = useRef<HTMLDivElement>(null);

  useMainPane(callers);
  useFunctionKeys(() => reply.function);
  useShortcut("ArrowLeft", "Go to the callers", () => callers.current?.focus());
  useShortcut("ArrowRight", "Go to the callees", () => callees.current?.focus());
  return (
    <>
      <Neighbours
        title="Callers"
        calls={reply.callers}
        reply={reply}
        pane={callers}
        whenNone="Nothing calls it: its stacks start here."
      />
      <Neighbours
        title="Callees"
        calls={reply.callees}
        reply={reply}
        pane={callees}
        whenNone="It called nothing that was sampled: all of its weight is its own."
      />
    </>
  );
}

export function CallsView() {
  return (
    <ChosenFunction from={useFetched("/api/calls", functionQuery())}>
      {(reply) => <CallersAndCallees reply={reply} />}
    </ChosenFunction>
  );
}
