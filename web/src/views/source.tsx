// A function's source, with the heat of each line.
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Schema } from "../api/client";
import { useFetched } from "../api/fetching";
import { baseName, share } from "../flame/wording";
import { go, place } from "../state/place";
import { useShortcut } from "../state/shortcuts";
import { weight } from "../ui/wording";
import { useFunctionKeys } from "./actions";
import { functionKey } from "./cells";
import { ChosenFunction, functionQuery } from "./chosen_function";
import { cursorKeys, type KeyActions, onKeys, range, useMainPane, useRowsInSight } from "./panes";
import { NoLines, SourceFault } from "./source_faults";
import { ColouredSource } from "./syntax";
import "./source.css";

const LINE_HEIGHT = 18;
const MARKS_SHOWN = 200;

type Annotation = Schema<"Annotation">;
type SourceFile = Schema<"AnnotatedFile">;
type Heat = SourceFile["heat"][number];

/** The hottest line first, and then by weight with what each calls. */
function hotLines({ heat, hottest_line }: SourceFile): Heat[] {
  const rank = (each: Heat) => (each.line === hottest_line ? Infinity : each.total);
  return heat.filter(({ line }) => line > 0).sort((a, b) => rank(b) - rank(a) || a.line - b.line);
}

/** The lines to list: all that the file has, and any beyond it that have samples. */
function lineNumbers(hot: Heat[], length: number): number[] {
  const beyond = hot.map(({ line }) => line).filter((line) => line > length);
  return [...range(1, length + 1), ...beyond.sort((a, b) => a - b)];
}

function Line(props: {
  number: number;
  source: ColouredSource;
  heat: Heat | undefined;
  hottest: number;
  reply: Annotation;
  isCurrent: boolean;
  choose: () => void;
}) {
  const { number, heat, reply } = props;
  const figure = (part = 0) => (
    <span class="figure" role="cell" title={part ? weight(part, reply.unit) : undefined}>
      {part ? share(part, reply.weight) : ""}
    </span>
  );

  return (
    <div
      class={heat ? "line hot" : "line"}
      role="row"
      aria-rowindex={number}
      aria-current={props.isCurrent ? "location" : undefined}
      style={{ "--heat": share(heat?.total ?? 0, props.hottest) }}
      onClick={props.choose}
    >
      <span class="gutter">
        {figure(heat?.self)}
        {figure(heat?.total)}
        <span class="line-number" role="cell">
          {number}
        </span>
      </span>
      <code role="cell">
        {props.source.pieces(number).map(({ text, type }) => (
          <span class={type && `syntax-${type}`}>{text}</span>
        ))}
      </code>
    </div>
  );
}

function FileChoice({ reply, file }: { reply: Annotation; file: SourceFile }) {
  return (
    <>
      {reply.files.length > 1 && (
        <select
          aria-label="File"
          value={file.path}
          onChange={(event) => go({ file: event.currentTarget.value })}
        >
          {reply.files.map(({ path, total }) => (
            <option key={path} value={path}>
              {baseName(path)} ({share(total, reply.weight)})
            </option>
          ))}
        </select>
      )}
      <span class="mono muted clipped" title={file.path}>
        {file.path}
      </span>
    </>
  );
}

function Listing({ reply, file }: { reply: Annotation; file: SourceFile }) {
  const pane = useRef<HTMLDivElement>(null);
  const source = useMemo(() => new ColouredSource(file.path, file.text ?? ""), [file.text]);
  const hot = useMemo(() => hotLines(file), [file]);
  const heatOf = useMemo(() => new Map(hot.map((heat) => [heat.line, heat])), [hot]);
  const numbers = useMemo(() => lineNumbers(hot, source.lines.length), [hot, source]);
  const { first, end, page, onScroll } = useRowsInSight(pane, numbers.length, LINE_HEIGHT);
  const [current, setCurrent] = useState(hot[0]?.line ?? 1);
  const rank = hot.findIndex(({ line }) => line === current);
  const hottest = hot.reduce((most, { total }) => Math.max(most, total), 0);

  /** A jump puts its line in the middle. A step scrolls only as far as it must. */
  function show(line: number, isJump: boolean) {
    const { scrollTop = 0, clientHeight = 0 } = pane.current ?? {};
    const top = numbers.indexOf(line) * LINE_HEIGHT;
    const nearest = Math.min(Math.max(scrollTop, top + 3 * LINE_HEIGHT - clientHeight), top);
    setCurrent(line);
    pane.current?.scrollTo({ top: isJump ? top - clientHeight / 2 + LINE_HEIGHT : nearest });
    onScroll();
  }

  function stepThroughHeat(step: number) {
    show(hot.at(rank < 0 ? 0 : (rank + step) % hot.length)?.line ?? current, true);
  }

  useMainPane(pane);
  useLayoutEffect(() => show(current, true), []);
  useShortcut("f", "Next hot line", () => stepThroughHeat(1));
  useShortcut("F", "Previous hot line", () => stepThroughHeat(-1));
  const keys: KeyActions = cursorKeys(numbers.indexOf(current), numbers.length, page, (index) =>
    show(numbers[index] ?? current, false),
  );

  return (
    <>
      <div class="toolbar">
        <FileChoice reply={reply} file={file} />
        <span class="spacer" />
        <output class="muted">
          {rank < 0 ? `Line ${current}` : `Hot line ${rank + 1} of ${hot.length}`}
        </output>
        <button
          aria-label="Previous hot line"
          title="Hotter (F)"
          onClick={() => stepThroughHeat(-1)}
        >
          Previous
        </button>
        <button aria-label="Next hot line" title="Cooler (f)" onClick={() => stepThroughHeat(1)}>
          Next
        </button>
      </div>
      <SourceFault file={file} isTooShort={numbers.length > source.lines.length} />
      <div class="source-frame">
        <div
          ref={pane}
          class="scrolls source mono"
          tabIndex={0}
          role="table"
          aria-label="Source"
          onScroll={onScroll}
          onKeyDown={onKeys((key) => keys[key])}
        >
          <div class="line titles" role="row">
            <span class="gutter">
              {["Self", "Total", "Line"].map((title) => (
                <span key={title} role="columnheader">
                  {title}
                </span>
              ))}
            </span>
          </div>
          <div style={{ height: numbers.length * LINE_HEIGHT, paddingTop: first * LINE_HEIGHT }}>
            {numbers.slice(first, end).map((number) => (
              <Line
                key={number}
                {...{ number, source, hottest, reply }}
                heat={heatOf.get(number)}
                isCurrent={number === current}
                choose={() => setCurrent(number)}
              />
            ))}
          </div>
        </div>
        <div class="heat-map" aria-hidden="true">
          {file.found &&
            hot
              .slice(0, MARKS_SHOWN)
              .map(({ line, total }) => (
                <span
                  key={line}
                  title={`Line ${line}: ${share(total, reply.weight)}`}
                  style={{ top: share(line, numbers.at(-1)), "--heat": share(total, hottest) }}
                  onClick={() => show(line, true)}
                />
              ))}
        </div>
      </div>
    </>
  );
}

function Source({ reply }: { reply: Annotation }) {
  const files = reply.files.filter(({ path }) => path);
  const file = files.find(({ path }) => path === place.value.file) ?? files[0];

  useFunctionKeys(() => reply.function);
  return file ? (
    <Listing
      key={[functionKey(reply.function), file.path, file.found].join()}
      reply={{ ...reply, files }}
      file={file}
    />
  ) : (
    <NoLines kind={reply.function.kind} />
  );
}

export function SourceView() {
  return (
    <ChosenFunction
      suits={({ file, self }) => file !== null && self > 0}
      from={useFetched("/api/annotate", functionQuery())}
    >
      {(reply) => <Source reply={reply} />}
    </ChosenFunction>
  );
}
