// Keys that work anywhere on the page. The help lists those of the components on show.
import { signal } from "@preact/signals";
import { useLayoutEffect, useRef } from "preact/hooks";

export interface Shortcut {
  key: string;
  help: string;
  run?: () => void;
}

export const shortcuts = signal<Shortcut[]>([]);

/** `key` is as in `KeyboardEvent.key`. Without `run` it only lists a key that is handled
 * elsewhere. Of two components with one key, the one that was mounted later gets it. */
export function useShortcut(key: string, help: string, run?: () => void): void {
  const latest = useRef(run);
  latest.current = run;
  useLayoutEffect(() => {
    const shortcut = { key, help, run: run && (() => latest.current?.()) };
    shortcuts.value = [...shortcuts.peek(), shortcut];
    return () => {
      shortcuts.value = shortcuts.peek().filter((other) => other !== shortcut);
    };
  }, [key, help, run === undefined]);
}

const TAKES_KEYS = "input:not([type=checkbox], [type=radio]), select, textarea, dialog, [popover]";

addEventListener("keydown", (event) => {
  if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target instanceof Element && event.target.closest(TAKES_KEYS)) return;
  const shortcut = shortcuts.value.filter(({ key, run }) => key === event.key && run).at(-1);
  if (!shortcut) return;
  event.preventDefault();
  shortcut.run?.();
});
