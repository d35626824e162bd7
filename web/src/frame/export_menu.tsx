import { address } from "../api/client";
import { viewQuery } from "../state/subject";
import { Icon } from "../ui/icon";
import { Menu } from "../ui/overlays";

const FORMATS = [
  ["html", "Web page", "works offline"],
  ["svg", "Flame graph", "SVG"],
  ["folded", "Folded stacks", "for flamegraph.pl"],
  ["pprof", "pprof", "for go tool pprof"],
  ["speedscope", "speedscope", ""],
  ["firefox", "Firefox Profiler", ""],
  ["text", "Report", "text"],
  ["report-json", "Report", "JSON"],
  ["recording", "Recording", "everything, unfiltered"],
] as const;

/** With `isFiltered`, the files hold what the views show. With no `recording`, they are of the
 * Fleet view's selection. */
export function ExportMenu({
  recording,
  isFiltered,
}: {
  recording?: string;
  isFiltered?: boolean;
}) {
  const { event, tid, thread, from, to } = viewQuery.value;
  const filter = isFiltered ? { event, tid, thread, from, to } : {};
  const formats = FORMATS.filter(([format]) => recording || format !== "recording");
  const addressOf = (format: string) =>
    recording
      ? address("/api/sessions/{session_id}/export", {
          session_id: recording,
          format,
          ...(format !== "recording" && filter),
        })
      : address("/api/live/export", { format, ...viewQuery.value });
  return (
    <Menu label="Export" face={<Icon name="download" />}>
      {(close) =>
        formats.map(([format, title, detail]) => (
          <a class="button choice" download href={addressOf(format)} onClick={close}>
            {title} <span class="muted">{detail}</span>
          </a>
        ))
      }
    </Menu>
  );
}
