// The script's editor. A textarea, which keeps the browser's own editing, undo and accessibility,
// lies with invisible text over a coloured copy.
import type { RefObject } from "preact";
import { useMemo } from "preact/hooks";
import { colourScript, offsetOf } from "./colouring";
import type { Diagnostic, MarkedPiece } from "./colouring";

const EXAMPLE = `Write a script, or choose a tool or a probe on the left. For example:

tracepoint:raw_syscalls:sys_enter { @[comm] = count(); }`;

const STEP = "  ";

/** Replaces the selection. Only this old command leaves a step for Undo. */
export function typeInto(field: HTMLTextAreaElement, text: string): void {
  field.focus();
  document.execCommand("insertText", false, text);
}

function onKeyDown(event: KeyboardEvent) {
  const field = event.currentTarget as HTMLTextAreaElement;
  if (event.isComposing || event.ctrlKey || event.metaKey) return;
  if (event.key === "Escape") field.blur();

  const { value, selectionStart, selectionEnd } = field;
  const line = value.slice(0, selectionStart).split("\n").at(-1) ?? "";
  const indent = /^[ \t]*/.exec(line)?.[0] ?? "";
  if (event.key === "Enter") {
    event.preventDefault();
    typeInto(field, `\n${indent}${line.trimEnd().endsWith("{") ? STEP : ""}`);
  } else if (event.key === "}" && line === indent && indent.endsWith(STEP)) {
    field.setSelectionRange(selectionStart - STEP.length, selectionEnd);
  }
}

function ColouredLine({ pieces }: { pieces: MarkedPiece[] }) {
  const marks = pieces.map(({ mark }) => mark);
  return (
    <div class={marks.includes("error") ? "has-error" : marks.includes("warning") ? "warns" : ""}>
      {pieces.map(({ text, type, mark }) => (
        <span class={`syntax-${type}`} data-mark={mark}>
          {text}
        </span>
      ))}
    </div>
  );
}

interface Props {
  field: RefObject<HTMLTextAreaElement>;
  script: string;
  diagnostics: Diagnostic[];
}

export function Editor(props: Props & { edit: (script: string) => void }) {
  const { field, script, diagnostics } = props;
  const copy = useMemo(
    () => colourScript(script, diagnostics).map((pieces) => <ColouredLine pieces={pieces} />),
    [script, diagnostics],
  );
  return (
    <div class="editor">
      <div>
        <pre aria-hidden="true">{copy}</pre>
        <textarea
          ref={field}
          aria-label="Script"
          aria-describedby="diagnostics"
          aria-invalid={diagnostics.some(({ severity }) => severity === "error")}
          placeholder={EXAMPLE}
          spellcheck={false}
          autocapitalize="off"
          autocomplete="off"
          value={script}
          onInput={(event) => props.edit(event.currentTarget.value)}
          onKeyDown={onKeyDown}
        />
      </div>
    </div>
  );
}

export function Diagnostics({ field, script, diagnostics }: Props) {
  function show({ line, column, end_line, end_column }: Diagnostic) {
    const [start, end] = [offsetOf(script, line, column), offsetOf(script, end_line, end_column)];
    field.current?.setSelectionRange(start, end);
    field.current?.focus({ preventScroll: true });
    field.current?.previousElementSibling?.children[line - 1]?.scrollIntoView({ block: "nearest" });
  }
  return (
    <ul aria-label="Errors and warnings">
      {diagnostics.map((diagnostic) => (
        <li class={diagnostic.severity}>
          <strong>{diagnostic.severity === "error" ? "Error" : "Warning"}</strong>{" "}
          {diagnostic.line > 0 && (
            <button class="quiet mono" title="Go there" onClick={() => show(diagnostic)}>
              {diagnostic.line}:{diagnostic.column}
            </button>
          )}{" "}
          {diagnostic.message} {diagnostic.hint && <span class="muted">({diagnostic.hint})</span>}
        </li>
      ))}
    </ul>
  );
}
