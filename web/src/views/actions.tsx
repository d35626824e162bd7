// What can be done with a function, wherever it is shown: as buttons, as a menu and as keys.
import { useLayoutEffect, useRef } from "preact/hooks";
import { isFunction } from "../flame/colours";
import { escapePattern } from "../flame/search";
import type { Label } from "../flame/tree";
import { isFleetShown } from "../fleet/state";
import { go, place, type Place } from "../state/place";
import { useShortcut } from "../state/shortcuts";
import { measured } from "../trace/state";

interface FunctionAction {
  title: string;
  key: string;
  /** The tab that it leads to, where it needs no button. */
  tab?: string;
  run: (target: Label) => void;
}

export function choosing({ name, object }: Label): Partial<Place> {
  return { function: name, object, file: "" };
}

export function showSource(target: Label): void {
  go({ tab: "source", ...choosing(target) });
}

const ACTIONS: FunctionAction[] = [
  { title: "Source", key: "s", tab: "source", run: showSource },
  {
    title: "Callers and callees",
    key: "u",
    tab: "calls",
    run: (target) => go({ tab: "calls", ...choosing(target) }),
  },
  {
    title: "Find in flame graph",
    key: "g",
    tab: "flame",
    run: ({ name }) => go({ tab: "flame", search: `^${escapePattern(name)}$`, focus: [] }),
  },
  { title: "Measure calls", key: "M", run: (target) => (measured.value = target) },
];

/** Calls are measured in one process, and the Fleet view is of many. */
function actionsHere(): FunctionAction[] {
  return ACTIONS.filter(({ key }) => key !== "M" || !isFleetShown.value);
}

/** `target` gives the function that is selected when a key is pressed. */
export function useFunctionKeys(target: () => Label | undefined): void {
  for (const { key, title, run } of actionsHere()) {
    useShortcut(key, title, () => {
      const label = target();
      if (label && isFunction(label)) run(label);
    });
  }
}

export function FunctionButtons({ target }: { target: Label }) {
  const here = place.value.tab || "flame";
  const offered = isFunction(target) ? actionsHere().filter(({ tab }) => tab !== here) : [];

  return (
    <>
      {offered.map(({ title, key, run }) => (
        <button key={key} onClick={() => run(target)} title={`${title} (${key})`}>
          {title}
        </button>
      ))}
    </>
  );
}

export interface MenuRequest {
  target: Label;
  /** In the window. */
  x: number;
  y: number;
}

/** For `onContextMenu`. What is no function keeps the browser's own menu. */
export function menuAt(event: MouseEvent, target: Label | undefined): MenuRequest | null {
  if (!target || !isFunction(target)) return null;
  event.preventDefault();
  return { target, x: event.clientX, y: event.clientY };
}

/** Puts a floating element at a point, or as near as the window allows. */
export function floatAt(element: HTMLElement, x: number, y: number): void {
  const [width, height] = [element.offsetWidth, element.offsetHeight];
  element.style.left = `${Math.max(4, Math.min(x, innerWidth - width - 4))}px`;
  element.style.top = `${y + height + 4 > innerHeight ? Math.max(4, y - height - 24) : y}px`;
}

export function FunctionMenu({ target, x, y, close }: MenuRequest & { close: () => void }) {
  const menu = useRef<HTMLDivElement>(null);
  const opener = useRef(document.activeElement);
  const items = () => Array.from(menu.current?.querySelectorAll("button") ?? []);

  useLayoutEffect(() => {
    if (menu.current) floatAt(menu.current, x, y);
    items()[0]?.focus();
  }, [x, y]);

  function finish(action?: FunctionAction) {
    if (opener.current instanceof HTMLElement) opener.current.focus({ preventScroll: true });
    close();
    action?.run(target);
  }

  function onKeyDown(event: KeyboardEvent) {
    const action = actionsHere().find(({ key }) => key === event.key);
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];

    event.stopPropagation();
    if (action || event.key === "Escape") {
      finish(action);
    } else if (step) {
      const at = items().findIndex((item) => item === document.activeElement);
      items()
        .at((at + step) % items().length)
        ?.focus();
      event.preventDefault();
    }
  }

  return (
    <div
      ref={menu}
      class="floating function-menu"
      role="menu"
      aria-label={target.name}
      onKeyDown={onKeyDown}
      onMouseDown={(event) => event.preventDefault()}
      onFocusOut={({ relatedTarget }) => {
        if (!items().some((item) => item === relatedTarget)) close();
      }}
    >
      <div class="mono clipped muted">{target.name}</div>
      {actionsHere().map((action) => (
        <button key={action.key} class="quiet" role="menuitem" onClick={() => finish(action)}>
          {action.title}
          <kbd aria-hidden="true">{action.key}</kbd>
        </button>
      ))}
    </div>
  );
}
