// Hooks that keep a component's data current.
import type { ReadonlySignal } from "@preact/signals";
import { useLayoutEffect, useState } from "preact/hooks";
import { dataVersion } from "../state/live";
import { address, asApiError, fetchJson } from "./client";
import type { ApiError, Parameters, PathOf, Reply } from "./client";

const SHORTEST_REST_MS = 700;
/** So that one view keeps the server busy a fifth of the time at most. */
const REST_PER_WORK = 4;

export interface Fetched<T> {
  /** The last reply. It stays while the next one is fetched, so that nothing flickers. */
  data: T | null;
  error: ApiError | null;
  /** No reply to the present parameters has come yet. Live updates do not set it. */
  isLoading: boolean;
  retry: () => void;
}

/** Calls `load` now, and after `version` changes: one call at a time, with rests between them,
 * and only while the page is visible. */
function follow(version: ReadonlySignal<unknown>, load: () => Promise<void>, stop: AbortSignal) {
  let loaded: unknown;
  let isBusy = false;

  async function run() {
    const began = performance.now();
    loaded = version.peek();
    isBusy = true;
    await load();
    const rest = Math.max(SHORTEST_REST_MS, (performance.now() - began) * REST_PER_WORK);
    setTimeout(() => {
      isBusy = false;
      catchUp();
    }, rest);
  }

  function catchUp() {
    if (!isBusy && !stop.aborted && !document.hidden && loaded !== version.peek()) void run();
  }

  void run();
  stop.addEventListener("abort", version.subscribe(catchUp));
  document.addEventListener("visibilitychange", catchUp, { signal: stop });
}

/** GETs a path, and again when the parameters or `version` change. By default that is whenever
 * the shown profile grows. With null for the parameters it fetches nothing. */
export function useFetched<P extends PathOf<"get">>(
  path: P,
  parameters: Parameters<P> | null,
  version: ReadonlySignal<unknown> = dataVersion,
): Fetched<Reply<P>> {
  const url = parameters === null ? null : address(path, parameters);
  const [attempt, setAttempt] = useState(0);
  const [last, setLast] = useState<{
    url: string | null;
    data: Reply<P> | null;
    error: ApiError | null;
  }>({ url: null, data: null, error: null });

  useLayoutEffect(() => {
    if (url === null) return;
    const controller = new AbortController();
    const { signal } = controller;
    const load = () =>
      fetchJson<Reply<P>>(url, { signal }).then(
        (data) => {
          if (!signal.aborted) setLast({ url, data, error: null });
        },
        (error) => {
          if (signal.aborted) return;
          // What is on the screen is still worth reading when only its update failed.
          setLast((old) => ({
            url,
            data: old.url === url ? old.data : null,
            error: asApiError(error),
          }));
        },
      );
    follow(version, load, signal);
    return () => controller.abort();
  }, [url, version, attempt]);

  return {
    data: url === null ? null : last.data,
    error: last.url === url ? last.error : null,
    isLoading: url !== null && last.url !== url,
    retry: () => setAttempt(attempt + 1),
  };
}
