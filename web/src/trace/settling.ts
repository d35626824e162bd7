// Hooks that wait for a pause in the typing.
import { useEffect, useRef, useState } from "preact/hooks";
import { asApiError, send } from "../api/client";
import type { ApiError, Body, Schema } from "../api/client";

export const PAUSE_MS = 300;

export function useSettled<T>(value: T): T {
  const [settled, setSettled] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(value), PAUSE_MS);
    return () => clearTimeout(timer);
  }, [value]);
  return settled;
}

interface Checked {
  check?: Schema<"TraceCheck">;
  error?: ApiError;
}

/** Empty until the answer for this very script has come. Without a device it asks nothing. A
 * device takes only a few jobs at once, so one check waits for another. */
export function useCheck(device: string | null, body: Body<"/api/trace/check", "post">): Checked {
  const key = JSON.stringify([device, body]);
  const queue = useRef(Promise.resolve());
  const [last, setLast] = useState<Checked & { key: string }>();

  useEffect(() => {
    if (device === null || !body.script.trim()) return;
    let isWanted = true;
    async function ask() {
      if (!isWanted) return;
      await send("post", "/api/trace/check", { parameters: { device }, body }).then(
        (check) => setLast({ key, check }),
        (error) => setLast({ key, error: asApiError(error) }),
      );
    }
    const timer = setTimeout(() => void (queue.current = queue.current.then(ask)), PAUSE_MS);
    return () => {
      isWanted = false;
      clearTimeout(timer);
    };
  }, [key]);
  return last?.key === key ? last : {};
}
