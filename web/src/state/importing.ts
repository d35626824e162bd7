// Sends files to the server, which stores them as recordings.
import { ApiError, address, asApiError, refusal, unreachable } from "../api/client";
import type { Schema } from "../api/client";
import { percent } from "../ui/wording";
import { attempt, notice } from "./notice";
import { go, opening } from "./place";

/** Only XMLHttpRequest reports the progress of an upload. */
function post(file: File): Promise<string> {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open(
      "POST",
      address<"/api/sessions/import", "post">("/api/sessions/import", { name: file.name }),
    );
    request.setRequestHeader("Content-Type", "application/octet-stream");
    request.upload.onprogress = ({ loaded, total }) => {
      const stage = loaded < total ? `Sending ${percent(loaded, total)} of` : "Reading";
      notice.value = { text: `${stage} ${file.name}…` };
    };
    request.onerror = () => reject(unreachable());
    request.onload = () => {
      if (request.status !== 200) reject(refusal(request.status, request.responseText));
      else resolve((JSON.parse(request.responseText) as Schema<"ImportResponse">).session_id);
    };
    request.send(file);
  });
}

/** Gives the new recording's id. */
export async function importFile(file: File): Promise<string> {
  notice.value = { text: `Reading ${file.name}…` };
  try {
    await file
      .slice(0, 1)
      .arrayBuffer()
      .catch(() => {
        throw new ApiError("it is not a file that can be read", "Drop a file, not a folder.");
      });
    return await post(file);
  } catch (error) {
    const { message, hint } = asApiError(error);
    throw new ApiError(`Cannot open ${file.name}: ${message}`, hint);
  } finally {
    notice.value = null;
  }
}

/** Shows the last of them. One that fails does not stop the others. */
export async function openFiles(files: File[]): Promise<void> {
  const failures: ApiError[] = [];
  let recording = "";
  for (const file of files) {
    try {
      recording = await importFile(file);
    } catch (error) {
      failures.push(asApiError(error));
    }
  }
  if (recording) go(opening({ recording }));
  const [first] = failures;
  if (first) throw new ApiError(failures.map(({ message }) => message).join("\n"), first.hint);
}

export function chooseFiles(take: (files: File[]) => Promise<void> = openFiles): void {
  const input = document.createElement("input");
  input.type = "file";
  input.multiple = take === openFiles;
  input.onchange = () => attempt(take([...(input.files ?? [])]));
  input.click();
}
