// Puts boxes on the screen as SVG. Elements are used again from one picture to the next, which is
// quick, and lets a click land while a live graph redraws. Slivers share one path for each colour.
import { addSvg, setAttributes } from "./elements";
import type { Frame } from "./tree";

export const ROW_HEIGHT = 17;
const CHARACTER_WIDTH = 7.25;
const TEXT_INSET = 3;
const SHORTEST_TEXT = 3;
const WIDEST_SLIVER = 5;

/** A frame's place in pixels. */
export interface Box {
  frame: Frame;
  x: number;
  width: number;
}

interface Slot {
  group: SVGGElement;
  rect: SVGRectElement;
  title?: SVGTitleElement;
  text?: SVGTextElement | undefined;
}

function shorten(name: string, room: number): string {
  const characters = name.length > room ? Array.from(name.slice(0, 2 * room + 2)) : [];
  return characters.length > room ? `${characters.slice(0, room - 1).join("")}\u2026` : name;
}

export function placeRect(rect: SVGRectElement, { frame, x, width }: Box): void {
  setAttributes(rect, { x: x.toFixed(2), y: frame.depth * ROW_HEIGHT, width: width.toFixed(2) });
}

export class Painter {
  private readonly slots: Slot[] = [];
  private readonly slivers: SVGSVGElement;

  /** With `titleOf`, the browser shows a tooltip of its own for each frame. */
  constructor(
    private readonly canvas: SVGElement,
    private readonly titleOf?: (frame: Frame) => string,
  ) {
    canvas.replaceChildren();
    this.slivers = addSvg(canvas, "svg", { overflow: "visible" });
  }

  paint(boxes: readonly Box[], classesOf: (frame: Frame) => string): void {
    const outlines = new Map<string, string>();
    let used = 0;

    for (const box of boxes) {
      const classes = classesOf(box.frame);
      if (box.width > WIDEST_SLIVER) {
        this.paintBox((this.slots[used++] ??= this.addSlot()), box, classes);
      } else {
        const width = Math.max(box.width - 0.4, 0.5).toFixed(1);
        const corner = `M${box.x.toFixed(1)} ${box.frame.depth * ROW_HEIGHT}`;
        const outline = `${corner}h${width}v${ROW_HEIGHT - 1}h-${width}z`;
        outlines.set(classes, (outlines.get(classes) ?? "") + outline);
      }
    }
    this.slots.splice(used).forEach((slot) => slot.group.remove());
    this.slivers.replaceChildren();
    outlines.forEach((d, classes) => addSvg(this.slivers, "path", { class: classes, d }));
  }

  private addSlot(): Slot {
    const group = addSvg(this.canvas, "g");
    return { group, rect: addSvg(group, "rect", { height: ROW_HEIGHT - 1 }) };
  }

  private paintBox(slot: Slot, box: Box, classes: string): void {
    const { label, depth } = box.frame;
    const room = Math.floor((box.width - 2 * TEXT_INSET) / CHARACTER_WIDTH);

    setAttributes(slot.group, { class: classes, "aria-label": label.name });
    placeRect(slot.rect, box);
    if (this.titleOf) {
      slot.title ??= addSvg(slot.group, "title");
      slot.title.textContent = this.titleOf(box.frame);
    }
    if (room < SHORTEST_TEXT) {
      slot.text?.remove();
      slot.text = undefined;
      return;
    }
    slot.text ??= addSvg(slot.group, "text");
    setAttributes(slot.text, {
      x: (box.x + TEXT_INSET).toFixed(1),
      y: (depth + 1) * ROW_HEIGHT - 5,
    });
    slot.text.textContent = shorten(label.name, room);
  }
}
