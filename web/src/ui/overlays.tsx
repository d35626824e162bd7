// Menus and dialogs. The browser's own elements keep the focus, Escape and the stacking right.
import type { ComponentChildren } from "preact";
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { useShortcut } from "../state/shortcuts";
import { IconButton } from "./icon";
import "./overlays.css";

/** Lets the up and down arrows move among the controls of a container. */
export function moveFocus(event: KeyboardEvent, selector = "button, a, input"): void {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step || (event.target as HTMLInputElement).type === "number") return;
  const controls = [...(event.currentTarget as Element).querySelectorAll<HTMLElement>(selector)];
  const index = controls.indexOf(event.target as HTMLElement);
  controls.at((index + step) % controls.length)?.focus();
  event.preventDefault();
}

function OpenedBy(props: { shortcut: [string, string]; open: () => void }) {
  useShortcut(...props.shortcut, props.open);
  return null;
}

export interface MenuProps {
  /** The name of the button and of the menu. */
  label: string;
  /** What the face says, if it is more than an icon. */
  text?: string;
  face: ComponentChildren;
  shortcut?: [key: string, help: string];
  /** They exist only while it is open. */
  children: (close: () => void) => ComponentChildren;
}

export function Menu({ label, text, face, shortcut, children }: MenuProps) {
  const id = useId();
  const button = useRef<HTMLButtonElement>(null);
  const menu = useRef<HTMLDivElement>(null);
  const [isOpen, setOpen] = useState(false);

  useLayoutEffect(() => {
    if (!isOpen || !menu.current || !button.current) return;
    const { top, bottom, right } = button.current.getBoundingClientRect();
    const isLow = bottom > innerHeight / 2;
    Object.assign(menu.current.style, {
      top: isLow ? "auto" : `${bottom + 4}px`,
      bottom: isLow ? `${innerHeight - top + 4}px` : "auto",
      right: `${Math.max(8, innerWidth - Math.max(right, menu.current.offsetWidth + 8))}px`,
    });
    (menu.current.querySelector<HTMLElement>("input, button, a") ?? menu.current).focus();
  }, [isOpen]);

  function close() {
    menu.current?.hidePopover();
    button.current?.focus();
  }

  return (
    <>
      {shortcut && <OpenedBy shortcut={shortcut} open={() => button.current?.click()} />}
      <button
        ref={button}
        type="button"
        class="quiet"
        popovertarget={id}
        aria-label={text ? `${label}: ${text}` : label}
        aria-haspopup="dialog"
        title={shortcut ? `${label} (${shortcut[0]})` : label}
      >
        {face}
      </button>
      <div
        ref={menu}
        id={id}
        class="menu"
        popover="auto"
        role="dialog"
        aria-label={label}
        tabIndex={-1}
        onBeforeToggle={(event) => setOpen(event.newState === "open")}
        onKeyDown={(event) => (event.key === "Escape" ? close() : moveFocus(event))}
      >
        {isOpen && children(close)}
      </div>
    </>
  );
}

export function Choice(props: {
  title: string;
  detail?: string;
  isCurrent?: boolean;
  onClick: () => void;
}) {
  return (
    <button type="button" class="choice" aria-current={props.isCurrent} onClick={props.onClick}>
      <span class="clipped">{props.title}</span>
      <span class="muted">{props.detail}</span>
    </button>
  );
}

export function Dialog(props: { title: string; onClose: () => void; children: ComponentChildren }) {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const element = dialog.current;
    element?.showModal();
    // Closing it is what gives the focus back.
    return () => element?.close();
  }, []);
  return (
    <dialog ref={dialog} aria-label={props.title} onClose={props.onClose}>
      <h2>{props.title}</h2>
      {props.children}
      <IconButton icon="close" label="Close" onClick={props.onClose} />
    </dialog>
  );
}
