const OUTLINES = {
  plus: "M8 3v10M3 8h10",
  close: "M4 4l8 8M12 4l-8 8",
  down: "M4.5 6.5L8 10l3.5-3.5",
  left: "M10 4.5L6.5 8l3.5 3.5",
  right: "M6 4.5L9.5 8 6 11.5",
  minus: "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9zM5 7h4M10.5 10.5L14 14",
  swap: "M5 13V3M2.5 5.5L5 3l2.5 2.5M11 3v10M8.5 10.5L11 13l2.5-2.5",
  fleet: "M2.5 3h11v4h-11zM2.5 9h11v4h-11zM5 5v.01M5 11v.01",
  play: "M5 3l8 5-8 5z",
  pause: "M5.5 3.5v9M10.5 3.5v9",
  stop: "M4 4h8v8H4z",
  file: "M4 2h5l3 3v9H4zM9 2v3h3",
  folder: "M2 4h4l1.5 1.5H14V13H2z",
  list: "M3 4h10M3 8h10M3 12h10",
  machine: "M2 3h12v8H2zM5.5 14h5M8 11v3",
  device:
    "M4.5 4.5h7v7h-7zM6.5 2v2.5M9.5 2v2.5M6.5 11.5V14M9.5 11.5V14M2 6.5h2.5M2 9.5h2.5M11.5 6.5H14M11.5 9.5H14",
  settings: "M2 5h12M2 11h12M6 3v4M10.5 9v4",
  theme: "M13.5 9.5A6 6 0 0 1 6.5 2.5a6 6 0 1 0 7 7z",
  help: "M5.5 5.5a2.5 2.5 0 1 1 3.7 2.2C8.4 8.2 8 8.7 8 10M8 13v.01",
  warning: "M8 2l6.5 11.5h-13zM8 6.5v3M8 11.5v.01",
  pulse: "M1.5 8.5h3l2-5 3 9 2-4h3",
  counters: "M6.5 2.5l-1.5 11M11 2.5l-1.5 11M3 6h10.5M2.5 10H13",
  download: "M8 2.5v8M4.5 7L8 10.5 11.5 7M3 13.5h10",
  script: "M3 4.5L6.5 8 3 11.5M8.5 12H13",
  trash: "M3 4.5h10M6.5 4.5v-2h3v2M4.5 4.5l.5 9h6l.5-9",
};

export type IconName = keyof typeof OUTLINES;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg class="icon" viewBox="0 0 16 16" aria-hidden="true">
      <path d={OUTLINES[name]} />
    </svg>
  );
}

/** A button with no text. `label` is its name and its tooltip. */
export function IconButton(props: {
  icon: IconName;
  label: string;
  isPressed?: boolean;
  onClick: () => void;
}) {
  return (
    <button
      type="button"
      class="quiet square"
      aria-label={props.label}
      aria-pressed={props.isPressed}
      title={props.label}
      onClick={props.onClick}
    >
      <Icon name={props.icon} />
    </button>
  );
}
