import { useState } from "preact/hooks";
import { send } from "../api/client";
import type { Schema } from "../api/client";
import { useFetched } from "../api/fetching";
import { ExportMenu } from "../frame/export_menu";
import { chooseFiles } from "../state/importing";
import { advance, recordingsVersion } from "../state/live";
import { linkTo, opening } from "../state/place";
import { Problem, useAction } from "../ui/forms";
import { Icon, IconButton } from "../ui/icon";
import { Dialog } from "../ui/overlays";
import { Empty, Loaded } from "../ui/states";
import { bytes, count, duration, moment, plural, shortTarget } from "../ui/wording";

type Recording = Schema<"SessionMetadata">;

const LATEST = 5;
const PAGE = 50;

function ConfirmDeletion({ recording, close }: { recording: Recording; close: () => void }) {
  const { error, run } = useAction();
  async function remove() {
    const parameters = { session_id: recording.session_id };
    await send("delete", "/api/sessions/{session_id}", { parameters });
    advance(recordingsVersion);
    close();
  }
  return (
    <Dialog title="Delete this recording?" onClose={close}>
      <p>
        <strong>{recording.name}</strong>, with {plural(recording.total_samples, "sample")}, will be
        removed from the server's disk. This cannot be undone.
      </p>
      <Problem error={error} />
      <div class="actions">
        <button onClick={close}>Keep it</button>
        <button class="primary" onClick={() => run(remove)}>
          Delete
        </button>
      </div>
    </Dialog>
  );
}

function Row({ recording, remove }: { recording: Recording; remove: () => void }) {
  const { session_id, name, live, complete } = recording;
  return (
    <tr>
      <td title={name}>
        {live && <span class="tag">live</span>}
        {!live && !complete && (
          <span class="tag" title="Its end never arrived. All that did is here.">
            cut short
          </span>
        )}
        <a href={linkTo(opening({ recording: session_id }))}>{shortTarget(name)}</a>
      </td>
      <td class="muted">{recording.platform?.hostname ?? recording.agent}</td>
      <td class="muted">{moment(recording.timestamp)}</td>
      <td class="number">{recording.duration > 0 && duration(recording.duration)}</td>
      <td class="number">{count(recording.total_samples)}</td>
      <td class="number">{bytes(recording.size)}</td>
      <td>
        <div class="actions">
          {!live && <IconButton icon="trash" label={`Delete ${name}`} onClick={remove} />}
          <ExportMenu recording={session_id} />
        </div>
      </td>
    </tr>
  );
}

function Table({ recordings }: { recordings: Recording[] }) {
  const [doomed, setDoomed] = useState<Recording | null>(null);
  return (
    <>
      <table class="table listing recordings" aria-label="Recordings">
        <colgroup>
          <col />
          {[150, 130, 100, 105, 95, 95].map((width) => (
            <col width={width} />
          ))}
        </colgroup>
        <thead>
          <tr>
            <th>Name</th>
            <th>From</th>
            <th>When</th>
            <th class="number">Length</th>
            <th class="number">Samples</th>
            <th class="number">Size</th>
            <th aria-label="Actions" />
          </tr>
        </thead>
        <tbody>
          {recordings.map((recording) => (
            <Row
              key={recording.session_id}
              recording={recording}
              remove={() => setDoomed(recording)}
            />
          ))}
        </tbody>
      </table>
      {doomed && <ConfirmDeletion recording={doomed} close={() => setDoomed(null)} />}
    </>
  );
}

export function LatestRecordings() {
  const { data } = useFetched("/api/sessions", { limit: LATEST }, recordingsVersion);
  if (!data?.total) return null;
  return (
    <>
      <h2>Latest recordings</h2>
      <Table recordings={data.sessions} />
      {data.total > LATEST && (
        <a href={linkTo(opening({ screen: "recordings" }))}>All {count(data.total)} recordings</a>
      )}
    </>
  );
}

export function RecordingsScreen() {
  const [offset, setOffset] = useState(0);
  const list = useFetched("/api/sessions", { offset, limit: PAGE }, recordingsVersion);
  const total = list.data?.total ?? 0;
  return (
    <div class="scrolls">
      <div class="screen">
        <div class="actions">
          <h1 class="spacer">Recordings</h1>
          <button onClick={() => chooseFiles()}>
            <Icon name="file" />
            Import a file
          </button>
        </div>
        <Loaded from={list}>
          {({ sessions }) =>
            total > 0 ? (
              <Table recordings={sessions} />
            ) : (
              <Empty title="No recordings yet">
                <p>
                  Every capture is saved here as it runs. Start one, or drop a file on this page.
                </p>
              </Empty>
            )
          }
        </Loaded>
        {(total > PAGE || offset > 0) && (
          <div class="actions">
            <span class="muted">{plural(total, "recording")}</span>
            <button disabled={offset === 0} onClick={() => setOffset(offset - PAGE)}>
              Newer
            </button>
            <button disabled={offset + PAGE >= total} onClick={() => setOffset(offset + PAGE)}>
              Older
            </button>
          </div>
        )}
      </div>
    </div>
  );
}
