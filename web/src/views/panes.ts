// Hooks for the scrolling part of a view: its size, its keys, and drawing only the rows in sight.
import type { RefObject } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import { useShortcut } from "../state/shortcuts";

const SPARE_ROWS = 12;

export type KeyActions = Record<string, (() => void) | undefined>;

/** Inside any scroll bars. */
export function useSize(pane: RefObject<HTMLElement>): { width: number; height: number } {
  const [size, setSize] = useState({ width: 0, height: 0 });

  useLayoutEffect(() => {
    const element = pane.current;
    if (!element) return;
    const measure = () => {
      const [width, height] = [element.clientWidth, element.clientHeight];
      setSize((old) => (old.width === width && old.height === height ? old : { width, height }));
    };
    const observer = new ResizeObserver(measure);
    measure();
    observer.observe(element);
    return () => observer.disconnect();
  }, []);
  return size;
}

/** Gives a view's main pane the keyboard, unless something else has it, and on the down arrow. */
export function useMainPane(pane: RefObject<HTMLElement>): void {
  const focus = () => pane.current?.focus({ preventScroll: true });

  useShortcut("ArrowDown", "Move about the view with the arrows", focus);
  useLayoutEffect(() => {
    if (document.activeElement === document.body) focus();
  }, []);
}

/** Makes an `onKeyDown` for keys pressed on the pane itself, with no modifier but Shift. */
export function onKeys(actionFor: (key: string, event: KeyboardEvent) => KeyActions[string]) {
  return (event: KeyboardEvent) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const action = event.target === event.currentTarget ? actionFor(event.key, event) : undefined;
    if (action) {
      event.preventDefault();
      action();
    }
  };
}

/** The rows to draw, of `count` that are all `height` pixels high. */
export function useRowsInSight(pane: RefObject<HTMLElement>, count: number, height: number) {
  const [top, setTop] = useState(0);
  const page = Math.ceil(useSize(pane).height / height);
  const first = Math.max(0, Math.min(top, count - page) - SPARE_ROWS);
  const end = Math.min(count, top + page + SPARE_ROWS);
  const onScroll = () => setTop(Math.floor((pane.current?.scrollTop ?? 0) / height));

  return { first, end, page, onScroll };
}

/** The keys that move a cursor through `count` rows. */
export function cursorKeys(at: number, count: number, page: number, move: (to: number) => void) {
  const to = (row: number) => () => move(Math.max(0, Math.min(row, count - 1)));
  return {
    ArrowDown: to(at + 1),
    ArrowUp: to(at - 1),
    PageDown: to(at + page - 2),
    PageUp: to(at - page + 2),
    Home: to(0),
    End: to(count - 1),
  };
}

export function range(first: number, end: number): number[] {
  return Array.from({ length: Math.max(0, end - first) }, (_, index) => first + index);
}
