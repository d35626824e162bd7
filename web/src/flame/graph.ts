// A flame graph with its root at the top: layout, selection, the mouse and the keys. It needs no
// framework, as both the web page and the exported files are built from it.
import { classesOf, ROOT_LABEL } from "./colours";
import { addSvg } from "./elements";
import { type Box, Painter, placeRect, ROW_HEIGHT } from "./painter";
import { compileSearch, frameMatcher, matchesBelow, type Search } from "./search";
import { addFrame, ancestry, follow, frameAt, pathOf, walk, widest } from "./tree";
import type { Frame, Span } from "./tree";

const NARROWEST_FRAME = 0.5;

export interface Scene {
  root: Frame;
  zoomed: Frame;
  /** What fills the width, if not the zoomed frame. */
  span?: Span;
  search: Search;
  /** In pixels. */
  width: number;
}

/** What the graph asks of its surroundings. */
export interface Host {
  /** The host decides, and then shows the new scene. */
  zoom: (frame: Frame) => void;
  select: (frame: Frame) => void;
  /** The pointer is over this frame, or over none. */
  hover?: (frame: Frame | undefined, pointer: MouseEvent) => void;
  /** Asks for this rectangle of the window to be scrolled into view. */
  reveal: (bounds: DOMRect) => void;
  titleOf?: (frame: Frame) => string;
  /** Finds in a new tree the frame that stands for an old one. By default, by its path. */
  counterpart?: (root: Frame, old: Frame) => Frame;
}

/** Narrower frames are left out, and those at the edges are clipped. */
function layOut({ root, zoomed, span = zoomed, width }: Scene): Box[] {
  const scale = span.width ? width / span.width : 0;
  const boxes = ancestry(zoomed).map((frame) => ({ frame, x: 0, width }));

  walk(zoomed, (frame) => {
    const left = Math.max((frame.start - span.start) * scale, 0);
    const right = Math.min((frame.start + frame.width - span.start) * scale, width);
    if (frame !== zoomed && right - left >= NARROWEST_FRAME) {
      boxes.push({ frame, x: left, width: right - left });
    }
    return right - left >= NARROWEST_FRAME;
  });
  return root.width ? boxes : [];
}

export class FlameGraph {
  private scene: Scene;
  private selected: Frame;
  private boxes = new Map<Frame, Box>();
  private matches: (frame: Frame) => boolean = () => false;
  private pointer: MouseEvent | undefined;
  private readonly painter: Painter;
  private readonly cursor: SVGRectElement;

  /** `canvas` is an SVG group, whose content is replaced. */
  constructor(
    private readonly canvas: SVGGraphicsElement,
    private readonly host: Host,
  ) {
    const root = addFrame(undefined, ROOT_LABEL, { total: 0, self: 0 });

    this.scene = { root, zoomed: root, search: compileSearch(""), width: 0 };
    this.selected = root;
    this.painter = new Painter(canvas, host.titleOf);
    this.cursor = addSvg(canvas, "rect", { class: "cursor", height: ROW_HEIGHT - 1 });
    canvas.classList.add("frames", "live");
    canvas.addEventListener("mousemove", (event) => this.point(event));
    canvas.addEventListener("mouseleave", (event) => {
      this.pointer = undefined;
      host.hover?.(undefined, event);
    });
    canvas.addEventListener("click", (event) => {
      const frame = this.frameUnder(event);
      if (frame) {
        this.select(frame);
        host.zoom(frame);
      }
    });
  }

  /** Returns the picture's height. The selection lasts through a new tree. */
  show(scene: Scene): number {
    const { root, zoomed, search } = scene;
    const boxes = layOut(scene);
    const isSameView = zoomed.depth === this.scene.zoomed.depth;

    if (root !== this.scene.root) {
      this.selected =
        this.host.counterpart?.(root, this.selected) ?? follow(root, pathOf(this.selected));
    }
    if (search !== this.scene.search) {
      this.matches = frameMatcher(search);
    }
    this.scene = scene;
    this.boxes = new Map(boxes.map((box) => [box.frame, box]));
    this.canvas.classList.toggle("compares", root.change !== undefined);
    this.painter.paint(boxes, (frame) => {
      const role = frame.depth < zoomed.depth ? " caller" : "";
      return classesOf(frame) + role + (this.matches(frame) ? " match" : "");
    });
    this.canvas.append(this.cursor);
    this.select(this.boxes.has(this.selected) ? this.selected : zoomed);
    if (this.pointer && isSameView) {
      this.point(this.pointer);
    } else if (this.pointer) {
      this.forgetPointer();
    }
    return boxes.reduce((rows, box) => Math.max(rows, box.frame.depth + 1), 0) * ROW_HEIGHT;
  }

  frameUnder(event: MouseEvent): Frame | undefined {
    const { root, zoomed, span = zoomed, width } = this.scene;
    const toCanvas = this.canvas.getScreenCTM()?.inverse();
    const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(toCanvas);
    const frame = frameAt(root, Math.floor(y / ROW_HEIGHT), span.start + (x / width) * span.width);

    return frame && this.boxes.has(frame) ? frame : undefined;
  }

  /** Where the selected frame is in the window. */
  selectionBounds(): DOMRect {
    return this.cursor.getBoundingClientRect();
  }

  /** What a key does, if anything. */
  actionFor(key: string): (() => void) | undefined {
    const { root, zoomed } = this.scene;
    const actions: Record<string, (() => void) | undefined> = {
      ArrowUp: () => this.moveTo(this.selected.parent),
      ArrowDown: () => this.moveTo(widest(this.selected.children.filter((c) => this.boxes.has(c)))),
      ArrowLeft: () => this.moveTo(this.neighbour(-1)),
      ArrowRight: () => this.moveTo(this.neighbour(1)),
      Home: () => this.moveTo(zoomed),
      Enter: () => this.host.zoom(this.selected),
      Backspace: () => this.host.zoom(zoomed.parent ?? root),
      f: () => this.moveToMatch(1),
      F: () => this.moveToMatch(-1),
    };
    return actions[key];
  }

  /** Goes round the matches in view, from the widest to the narrowest. */
  private moveToMatch(step: number): void {
    const { zoomed, search } = this.scene;
    const found = matchesBelow(zoomed, search).filter((frame) => this.boxes.has(frame));
    const at = found.indexOf(this.selected);
    this.moveTo(found.at((at < 0 ? Math.min(step, 0) : at + step) % found.length));
  }

  private select(frame: Frame): void {
    this.selected = frame;
    placeRect(this.cursor, this.boxes.get(frame) ?? { frame, x: 0, width: 0 });
    this.cursor.classList.toggle("at-root", !frame.parent);
    this.host.select(frame);
  }

  private point(event: MouseEvent): void {
    const frame = this.frameUnder(event);

    this.pointer = event;
    if (frame && frame !== this.selected) {
      this.select(frame);
    }
    this.host.hover?.(frame, event);
  }

  private forgetPointer(): void {
    if (this.pointer) {
      this.host.hover?.(undefined, this.pointer);
    }
    this.pointer = undefined;
  }

  private moveTo(frame: Frame | undefined): void {
    if (frame) {
      this.forgetPointer();
      this.select(frame);
      this.host.reveal(this.selectionBounds());
    }
  }

  /** The nearest frame in view on the same row: -1 is to the left, and 1 to the right. */
  private neighbour(direction: number): Frame | undefined {
    const { depth, start } = this.selected;
    return Array.from(this.boxes.keys())
      .filter((frame) => frame.depth === depth && (frame.start - start) * direction > 0)
      .sort((a, b) => (a.start - b.start) * direction)[0];
  }
}

/** How far to scroll so that `bounds` lies between `top` and `bottom`, with a row to spare. */
export function scrollNeeded(bounds: DOMRect, top: number, bottom: number): number {
  return Math.min(bounds.top - top, 0) + Math.max(bounds.bottom + ROW_HEIGHT - bottom, 0);
}
