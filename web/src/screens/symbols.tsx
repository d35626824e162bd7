// Where the server finds names and sources: a step of the wizard, and a part of the settings.
import { useState } from "preact/hooks";
import { ApiError, send } from "../api/client";
import type { Schema } from "../api/client";
import { advance, dataVersion } from "../state/live";
import { Field } from "../ui/forms";
import type { Draft } from "../ui/forms";
import { FileBrowser } from "./file_browser";

export function symbolSettings(config: Schema<"ConfigState"> | null) {
  const rules = Object.entries(config?.path_map ?? {});
  return {
    binary: config?.binary ?? "",
    source_dir: config?.source_dir ?? "",
    sysroot: config?.sysroot ?? "",
    path_map: rules.map((rule) => rule.join("=")).join(","),
  };
}

type SymbolSettings = ReturnType<typeof symbolSettings>;

function parsePathMap(text: string): Record<string, string> {
  const parseRule = (rule: string): [string, string] => {
    const [, from, to] = /^([^=]+)=(.*)$/.exec(rule) ?? [];
    if (from && to !== undefined) return [from, to];
    throw new ApiError(
      `The path map has no "=" in "${rule}"`,
      "Write FROM=TO, with commas between.",
    );
  };
  const rules = text.split(",").map((rule) => rule.trim());
  return Object.fromEntries(rules.filter(Boolean).map(parseRule));
}

export async function saveSymbols(changes: Partial<SymbolSettings>): Promise<void> {
  if (Object.keys(changes).length === 0) return;
  const { path_map, ...paths } = changes;
  const body = { ...paths, ...(path_map !== undefined && { path_map: parsePathMap(path_map) }) };
  await send("patch", "/api/config", { body });
  advance(dataVersion);
}

const PATHS = [
  {
    name: "binary",
    label: "Binary",
    help: "The unstripped build, if the one that runs is stripped.",
  },
  { name: "source_dir", label: "Source folder", help: "The source view reads files below it." },
  { name: "sysroot", label: "Sysroot", help: "A copy of the device's libraries, with symbols." },
] as const;

export function SymbolFields({ draft }: { draft: Draft<SymbolSettings> }) {
  const [browsed, setBrowsed] = useState<(typeof PATHS)[number] | null>(null);
  return (
    <>
      {PATHS.map((path) => (
        <Field label={path.label} help={path.help}>
          <input aria-label={path.label} {...draft.bind(path.name)} />
          <button
            type="button"
            title={`Browse for the ${path.label.toLowerCase()}`}
            onClick={() => setBrowsed(path)}
          >
            Browse…
          </button>
        </Field>
      ))}
      <Field label="Path map" help="For sources that were built in another folder.">
        <input placeholder="/build/src=/home/me/src" {...draft.bind("path_map")} />
      </Field>
      {browsed && (
        <FileBrowser
          title={`Choose the ${browsed.label.toLowerCase()}`}
          wantsFolder={browsed.name !== "binary"}
          start={draft.values[browsed.name]}
          choose={(path) => draft.set({ [browsed.name]: path })}
          close={() => setBrowsed(null)}
        />
      )}
    </>
  );
}
