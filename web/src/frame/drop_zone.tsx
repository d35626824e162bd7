import { useEffect, useState } from "preact/hooks";
import { openFiles } from "../state/importing";
import { attempt } from "../state/notice";

/** Takes files dropped anywhere on the page. */
export function DropZone() {
  const [isOver, setOver] = useState(false);

  useEffect(() => {
    const controller = new AbortController();
    function on(type: "dragover" | "dragleave" | "drop", take: (event: DragEvent) => void) {
      const listener = (event: DragEvent) => {
        if (!event.dataTransfer?.types.includes("Files")) return;
        event.preventDefault();
        take(event);
      };
      addEventListener(type, listener, { signal: controller.signal });
    }
    on("dragover", () => setOver(true));
    on("dragleave", (event) => setOver(event.relatedTarget !== null));
    on("drop", (event) => {
      setOver(false);
      attempt(openFiles([...(event.dataTransfer?.files ?? [])]));
    });
    return () => controller.abort();
  }, []);

  return isOver ? <h1 class="drop-zone">Drop to open</h1> : null;
}
