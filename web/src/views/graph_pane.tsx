// The flame graph in the page: it scrolls, and has a tooltip, a menu and a line of details.
import type { ComponentChildren, RefObject } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { isFunction, type LegendEntry } from "../flame/colours";
import { FlameGraph, type Host, type Scene, scrollNeeded } from "../flame/graph";
import { ROW_HEIGHT } from "../flame/painter";
import type { Frame, Label } from "../flame/tree";
import { describeMix, describePlace } from "../flame/wording";
import { useShortcut } from "../state/shortcuts";
import { floatAt, FunctionMenu, menuAt, type MenuRequest, useFunctionKeys } from "./actions";
import { Legend } from "./cells";
import { type KeyActions, onKeys, useMainPane, useSize } from "./panes";
import "../flame/colours.css";
import "./graph_pane.css";

const MARGIN = 12;
/** Of the zoomed frame's callers, this many stay in sight. */
const CALLERS_SHOWN = 3;

interface Props extends Omit<Scene, "width">, Pick<Host, "zoom" | "counterpart"> {
  label: string;
  pane: RefObject<HTMLDivElement>;
  figuresOf: (frame: Frame) => string[];
  legend: LegendEntry[];
  /** Its functions are in no profile, so nothing can be done with them. */
  hasNoProfile?: boolean;
  /** They come before the graph's own. */
  keys?: (key: string, event: KeyboardEvent) => KeyActions[string];
  onWheel?: (event: WheelEvent) => void;
}

function Tooltip(props: { pointer: MouseEvent; children: ComponentChildren }) {
  const element = useRef<HTMLDivElement>(null);

  useLayoutEffect(() => {
    const { clientX, clientY } = props.pointer;
    if (element.current) floatAt(element.current, clientX + 14, clientY + 18);
  });
  return (
    <div ref={element} class="floating frame-tooltip" role="tooltip">
      {props.children}
    </div>
  );
}

function FunctionKeys({ label }: { label: Label }) {
  useFunctionKeys(() => label);
  useShortcut(".", "Menu of the selected function");
  return null;
}

export function GraphPane(props: Props) {
  const { pane, root, zoomed, span, search, figuresOf } = props;
  const picture = useRef<SVGSVGElement>(null);
  const canvas = useRef<SVGGElement>(null);
  const graph = useRef<FlameGraph>();
  const latest = useRef(props);
  const width = Math.max(useSize(pane).width - 2 * MARGIN, 0);
  const [selected, setSelected] = useState(root);
  const [pointer, setPointer] = useState<MouseEvent | null>(null);
  const [menu, setMenu] = useState<MenuRequest | null>(null);
  const hasActions = !props.hasNoProfile && isFunction(selected.label);

  latest.current = props;
  useMainPane(pane);
  useShortcut("Enter", "Zoom to the selected frame");
  useShortcut("Backspace", "Zoom out");
  useShortcut("f", "Next match; F for the previous");

  function draw() {
    if (!canvas.current || !width) return;
    graph.current ??= new FlameGraph(canvas.current, {
      zoom: (frame) => latest.current.zoom(frame),
      select: setSelected,
      hover: (frame, event) => setPointer(frame ? event : null),
      reveal(bounds) {
        const { top = 0, bottom = 0 } = pane.current?.getBoundingClientRect() ?? {};
        pane.current?.scrollBy(0, scrollNeeded(bounds, top, bottom));
      },
      counterpart: props.counterpart,
    });
    const height = graph.current.show({ root, zoomed, span, search, width });
    // A live graph that loses rows must not pull the view up.
    const inSight = (pane.current?.scrollTop ?? 0) + (pane.current?.clientHeight ?? 0);
    const floor = pane.current?.scrollTop ? inSight - MARGIN : 0;
    picture.current?.setAttribute("height", String(Math.max(height, floor)));
  }

  function showZoomed() {
    const { scrollTop = 0, clientHeight = 0 } = pane.current ?? {};
    const top = zoomed.depth * ROW_HEIGHT;
    if (top < scrollTop || top > scrollTop + clientHeight / 2) {
      pane.current?.scrollTo({ top: top - CALLERS_SHOWN * ROW_HEIGHT });
    }
  }

  // After the other effects, so that the server works on a request while this is drawn.
  useLayoutEffect(
    () => queueMicrotask(draw),
    [root, zoomed, span?.start, span?.width, search, width],
  );
  useLayoutEffect(() => queueMicrotask(showZoomed), [zoomed.depth, width > 0]);

  function openMenu() {
    const bounds = graph.current?.selectionBounds();
    if (bounds && hasActions) {
      setMenu({ target: selected.label, x: bounds.left, y: bounds.bottom });
    }
  }

  const figures = figuresOf(selected);
  const mix = describeMix(selected);
  const where = describePlace(selected);
  return (
    <>
      <div
        ref={pane}
        class="scrolls graph-pane"
        tabIndex={0}
        role="application"
        aria-label={props.label}
        onWheel={props.onWheel}
        onScroll={() => setPointer(null)}
        onContextMenu={(event) =>
          props.hasNoProfile || setMenu(menuAt(event, graph.current?.frameUnder(event)?.label))
        }
        onKeyDown={onKeys(
          (key, event) =>
            props.keys?.(key, event) ?? (key === "." ? openMenu : graph.current?.actionFor(key)),
        )}
      >
        <svg ref={picture} class={search.pattern ? "flame searching" : "flame"} width={width}>
          <g ref={canvas} />
        </svg>
      </div>
      <div class="toolbar frame-details">
        <div aria-live="polite" aria-label="Selected frame" role="status">
          <strong class="mono clipped">{selected.label.name}</strong>{" "}
          <span>{[...figures, ...mix, ...where].join(", ")}</span>
        </div>
        <Legend entries={props.legend} />
      </div>
      {pointer && !menu && (
        <Tooltip pointer={pointer}>
          <strong class="mono">{selected.label.name}</strong>
          <p>{figures.join(" · ")}</p>
          {mix.length > 0 && <p>{mix.join(" · ")}</p>}
          {where.length > 0 && <p class="muted">{where.join(" · ")}</p>}
          {hasActions && (
            <p class="muted hints">
              Click to zoom · <kbd>s</kbd> source · <kbd>u</kbd> callers · right-click for more
            </p>
          )}
        </Tooltip>
      )}
      {!props.hasNoProfile && <FunctionKeys label={selected.label} />}
      {menu && <FunctionMenu {...menu} close={() => setMenu(null)} />}
    </>
  );
}
