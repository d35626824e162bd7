// Beside the editor: the built-in tools, and a search of the device's probes.
import { useRef, useState } from "preact/hooks";
import { useFetched } from "../api/fetching";
import { streamVersion } from "../state/live";
import { useShortcut } from "../state/shortcuts";
import { moveFocus } from "../ui/overlays";
import { Empty, Loaded } from "../ui/states";
import { count, plural } from "../ui/wording";
import { useSettled } from "./settling";

const PROBES_SHOWN = 100;

interface Props {
  device: string;
  script: string;
  openTool: (script: string) => void;
  addProbe: (name: string) => void;
}

function Tools({ search, script, openTool }: Props & { search: string }) {
  const fetched = useFetched("/api/trace/tools", {}, streamVersion);
  const words = search.toLowerCase().split(/\s+/);
  return (
    <Loaded from={fetched}>
      {({ tools }) => {
        const found = tools.filter(({ name, summary }) =>
          words.every((word) => `${name} ${summary}`.toLowerCase().includes(word)),
        );
        if (found.length === 0) return <Empty title="No tool matches" />;
        return found.map((tool) => (
          <button
            key={tool.name}
            class="entry"
            aria-current={tool.script === script}
            onClick={() => openTool(tool.script)}
          >
            <strong>{tool.name}</strong> <span class="muted">{tool.summary}</span>
          </button>
        ));
      }}
    </Loaded>
  );
}

/** A bare word is looked for anywhere in a name. So is the last part of an unfinished probe. */
function patternOf(search: string): string {
  if (search === "" || search.includes("*")) return search;
  return search.includes(":") ? `${search}*` : `*${search}*`;
}

function Probes({ search, device, addProbe }: Props & { search: string }) {
  const pattern = patternOf(useSettled(search.trim()));
  // Arguments are read for every match, which is slow for all that a kernel has.
  const details = pattern.replaceAll("*", "").length > 2;
  const query = { device, pattern, details, limit: PROBES_SHOWN };
  return (
    <Loaded from={useFetched("/api/trace/probes", query, streamVersion)}>
      {({ total, probes }) =>
        total === 0 ? (
          <Empty title="No probe matches">
            <p>
              For a program's functions, give its path: <code>uprobe:/bin/bash:read*</code>
            </p>
          </Empty>
        ) : (
          <>
            <p class="muted" role="status">
              {total > probes.length && `The first ${count(probes.length)} of `}
              {plural(total, "probe")}
            </p>
            {probes.map(({ name, arguments: members }) => (
              <button class="entry mono" title="Add to the script" onClick={() => addProbe(name)}>
                <strong>{name}</strong>
                {members?.map((member) => (
                  <span class="muted argument">{member}</span>
                ))}
              </button>
            ))}
          </>
        )
      }
    </Loaded>
  );
}

const SHELVES = [
  {
    title: "Tools",
    key: "l",
    help: "Search the tools",
    example: "disk, tcp, latency…",
    List: Tools,
  },
  {
    title: "Probes",
    key: "/",
    help: "Search the probes",
    example: "sched, tracepoint:net:*…",
    List: Probes,
  },
] as const;

export function Library(props: Props) {
  const [shown, setShown] = useState<(typeof SHELVES)[number]>(SHELVES[0]);
  const [searches, setSearches] = useState<Record<string, string>>({});
  const box = useRef<HTMLInputElement>(null);
  const search = searches[shown.title] ?? "";

  function show(shelf: typeof shown) {
    setShown(shelf);
    box.current?.focus();
  }

  for (const shelf of SHELVES) useShortcut(shelf.key, shelf.help, () => show(shelf));
  return (
    <aside class="column library" aria-label="Tools and probes">
      <div class="toolbar view-bar" role="tablist">
        {SHELVES.map((shelf) => (
          <button
            role="tab"
            aria-selected={shelf === shown}
            title={`${shelf.help} (${shelf.key})`}
            onClick={() => show(shelf)}
          >
            {shelf.title}
          </button>
        ))}
      </div>
      <div class="column" role="tabpanel" aria-label={shown.title} onKeyDown={moveFocus}>
        <input
          ref={box}
          type="search"
          aria-label={shown.help}
          placeholder={shown.example}
          spellcheck={false}
          value={search}
          onInput={({ currentTarget }) =>
            setSearches({ ...searches, [shown.title]: currentTarget.value })
          }
          onKeyDown={({ key, currentTarget }) => key === "Escape" && currentTarget.blur()}
        />
        <div class="scrolls column">
          <shown.List {...props} search={search} />
        </div>
      </div>
    </aside>
  );
}
