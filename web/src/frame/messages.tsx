import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import type { Schema } from "../api/client";
import { notice } from "../state/notice";
import { useShortcut } from "../state/shortcuts";
import { Icon, IconButton } from "../ui/icon";
import { plural } from "../ui/wording";
import { openSettings } from "./settings";

export function Banner({ title, children }: { title: string; children: ComponentChildren }) {
  return (
    <div class="banner" role="alert">
      <Icon name="warning" />
      <p>
        <strong>{title}</strong> {children}
      </p>
    </div>
  );
}

export function Toast() {
  if (!notice.value) return null;
  const { text, hint, isError } = notice.value;
  return (
    <div class="toast" role={isError ? "alert" : "status"}>
      <div>
        <p class="sentence">{text}</p>
        {hint && <p class="sentence muted">{hint}</p>}
      </div>
      {isError && <IconButton icon="close" label="Dismiss" onClick={() => (notice.value = null)} />}
    </div>
  );
}

type Warning = Schema<"Warning">;

/** `advice` is for when the server knows of no more particular fix. */
const KINDS: Record<Warning["kind"], { title: string; advice?: string }> = {
  lost: { title: "Lost samples" },
  truncated: {
    title: "Cut stacks",
    advice: "rely on self weights or the inverted flame graph, which a cut does not change",
  },
  unnamed: {
    title: "Missing symbols",
    advice: "give the unstripped binary in Settings, or capture again where its symbols are",
  },
  notice: { title: "Note" },
};

function WarningLine({ warning, isWhole }: { warning: Warning; isWhole: boolean }) {
  const { title, advice } = KINDS[warning.kind];
  const fix = warning.fix ?? advice;
  return (
    <li class={isWhole ? "" : "clipped"}>
      <strong>{title}:</strong> {warning.message}{" "}
      {fix && (
        <span class="fix">
          <strong>Fix:</strong> {fix}{" "}
          {isWhole && warning.kind === "unnamed" && (
            <button onClick={openSettings}>Choose a binary…</button>
          )}
        </span>
      )}
    </li>
  );
}

/** One line until it is opened, so that the profile keeps its room. */
export function Warnings({ warnings }: { warnings: Warning[] }) {
  const [isOpen, setOpen] = useState(false);
  useShortcut("w", "Show the warnings and their fixes", () => setOpen(!isOpen));
  return (
    <section class="warnings" aria-label="Warnings">
      <Icon name="warning" />
      <ul>
        {warnings.slice(0, isOpen ? undefined : 1).map((warning) => (
          <WarningLine warning={warning} isWhole={isOpen} />
        ))}
      </ul>
      <button class="quiet" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
        {isOpen ? "Hide" : `Show ${plural(warnings.length, "warning")}`}
      </button>
    </section>
  );
}
