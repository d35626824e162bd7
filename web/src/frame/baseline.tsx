// Chooses what the views compare with: an earlier part of this capture, or another recording.
import type { Schema } from "../api/client";
import { useFetched } from "../api/fetching";
import { chooseFiles, importFile } from "../state/importing";
import { recordingsVersion } from "../state/live";
import { go, place } from "../state/place";
import type { Place } from "../state/place";
import { Choice } from "../ui/overlays";
import { moment, shortTarget } from "../ui/wording";
import { Chip, describeRange, roundTime } from "./filters";

const RECORDINGS_OFFERED = 100;

/** A snapshot moved the view's start, so leaving one moves that back. */
function compareWith(baseline: string, more: Partial<Place> = {}) {
  const { from, baseline_to } = place.value;
  const start = from === baseline_to ? null : from;
  go({ baseline, baseline_from: null, baseline_to: null, from: start, ...more });
}

async function compareWithFile([file]: File[]) {
  if (file) compareWith(await importFile(file));
}

export function BaselinePicker({ summary }: { summary: Schema<"Summary"> }) {
  const { baseline, baseline_from, baseline_to, from, to } = place.value;
  const own = summary.recording ?? "";
  const list = useFetched("/api/sessions", { limit: RECORDINGS_OFFERED }, recordingsVersion);
  const others = list.data?.sessions.filter(({ session_id }) => session_id !== own) ?? [];
  const name =
    baseline === own
      ? describeRange(baseline_from ?? 0, baseline_to)
      : (others.find(({ session_id }) => session_id === baseline)?.name ?? baseline);

  function snapshot() {
    const now = roundTime(summary.duration);
    compareWith(own, { baseline_to: now, from: now, to: null });
  }
  const keepRange = () =>
    compareWith(own, { baseline_from: from, baseline_to: to, from: null, to: null });

  return (
    <Chip
      label="Baseline"
      text={baseline ? `vs ${shortTarget(name)}` : "Compare"}
      clear={baseline ? () => compareWith("") : undefined}
      shortcut={["b", "Compare with a baseline"]}
    >
      {(close) => {
        const picks = (action: () => void) => () => {
          action();
          close();
        };
        return (
          <>
            {summary.live && (
              <Choice
                title="Snapshot now"
                detail="after against before"
                onClick={picks(snapshot)}
              />
            )}
            {(from !== null || to !== null) && (
              <Choice
                title="The selected time"
                detail={describeRange(from, to)}
                onClick={picks(keepRange)}
              />
            )}
            <Choice title="A file…" onClick={picks(() => chooseFiles(compareWithFile))} />
            {others.length > 0 && <h3 class="muted">Saved recordings</h3>}
            {others.map((other) => (
              <Choice
                key={other.session_id}
                title={shortTarget(other.name)}
                detail={moment(other.timestamp)}
                isCurrent={other.session_id === baseline}
                onClick={picks(() => compareWith(other.session_id))}
              />
            ))}
          </>
        );
      }}
    </Chip>
  );
}
