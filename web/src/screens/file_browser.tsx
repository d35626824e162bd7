// Picks a file or a folder of the server's machine.
import { useEffect, useRef, useState } from "preact/hooks";
import { get } from "../api/client";
import { Problem, useAnswer } from "../ui/forms";
import { Icon } from "../ui/icon";
import { Dialog, moveFocus } from "../ui/overlays";
import { bytes, count } from "../ui/wording";

export function FileBrowser(props: {
  title: string;
  wantsFolder: boolean;
  start: string;
  choose: (path: string) => void;
  close: () => void;
}) {
  const { wantsFolder, start } = props;
  const [path, setPath] = useState(wantsFolder ? start : start.replace(/\/[^/]*$/, ""));
  const { data, error } = useAnswer(path, () => get("/api/browse", { path }));
  const list = useRef<HTMLDivElement>(null);
  const entries = (data?.entries ?? [])
    .filter(({ is_dir, name }) => (is_dir || !wantsFolder) && !name.startsWith("."))
    .sort((one, other) => Number(other.is_dir) - Number(one.is_dir));

  useEffect(() => list.current?.querySelector("button")?.focus(), [data]);
  function choose(chosen: string) {
    props.choose(chosen);
    props.close();
  }
  return (
    <Dialog title={props.title} onClose={props.close}>
      <code>{data?.path ?? path}</code>
      <Problem error={error} />
      <div class="files" ref={list} onKeyDown={moveFocus}>
        {(error || data?.path !== data?.root) && (
          <button type="button" class="choice" onClick={() => setPath(data?.parent ?? "")}>
            {error ? "Back to the top" : "Up one folder"}
          </button>
        )}
        {entries.map((entry) => (
          <button
            key={entry.path}
            type="button"
            class="choice"
            onClick={() => (entry.is_dir ? setPath : choose)(entry.path)}
          >
            <Icon name={entry.is_dir ? "folder" : "file"} />
            <span class="clipped spacer">{entry.name}</span>
            {!entry.is_dir && <span class="muted">{bytes(entry.size ?? 0)}</span>}
          </button>
        ))}
      </div>
      <div class="actions">
        <p class="muted spacer">
          {data?.omitted ? `${count(data.omitted)} more are not listed. ` : ""}
          For other folders, type the path, or restart the server with --browse-root.
        </p>
        {wantsFolder && data && (
          <button type="button" class="primary" onClick={() => choose(data.path)}>
            Choose this folder
          </button>
        )}
      </div>
    </Dialog>
  );
}
