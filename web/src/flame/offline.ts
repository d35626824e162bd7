// The script of the exported svg and html files. It redraws from the call tree that format/flame.c
// stores there, so zooming reveals frames that were too narrow to draw, and a search counts them.
import { ROOT_LABEL } from "./colours";
import { addHtml, addSvg, setAttributes } from "./elements";
import { FlameGraph, scrollNeeded } from "./graph";
import { compileSearch, matchedShares } from "./search";
import { addFrame, type Frame, type Label } from "./tree";
import { mixWaits } from "./waits";
import { describeFigures, describeMix, describePlace, exactAmount, share } from "./wording";

const NARROWEST_PAGE = 480;
const KEYS = "click or Enter: zoom   arrows: move   Backspace: out   /: search   Esc: reset";

function byId(id: string): SVGGraphicsElement {
  const element = document.querySelector<SVGGraphicsElement>(`#${id}`);
  if (!element) {
    throw new Error(`the flame graph has no #${id}`);
  }
  return element;
}

function setting(name: string): number {
  return Number(byId("labels").getAttribute(`data-${name}`));
}

function readLabels(): Label[] {
  return byId("labels")
    .textContent.split("\n")
    .map((line) => {
      const [name = "", kind = "", object = ""] = line.split("\t");
      return { name, kind, object };
    });
}

/** Each node is a depth, a label and a total, then any change, and comes after its caller. */
function readTree(labels: Label[], compares: boolean): Frame {
  const parts = Array.from(document.querySelectorAll(".nodes"), (part) => part.textContent);
  const numbers = parts.join("").trim().split(" ").map(Number);
  const whole = numbers[4] ?? 0;
  const path: Frame[] = [];
  let position = 0;
  const next = () => numbers[position++] ?? 0;

  while (position < numbers.length) {
    const [depth, label, total] = [next(), labels[next()] ?? ROOT_LABEL, next()];
    const parent = path[depth - 1];
    const change = compares
      ? { before: next() / whole, after: next() / whole, tone: next() }
      : undefined;
    const shown = depth > 1 ? label : { ...ROOT_LABEL, name: label.name };

    path[depth] = addFrame(parent, shown, { total, self: total, change });
    if (parent) {
      parent.self -= total;
    }
  }
  return path[0] ?? addFrame(undefined, ROOT_LABEL, { total: 0, self: 0 });
}

const margin = setting("margin");
const graphTop = setting("graph-top");
const controlsHeight = setting("controls-height");
const unit = byId("unit").textContent;
const page = byId("flame");
// In an HTML page the graph scrolls in a pane. In a file of its own it has none.
const pane = page.parentElement;
const root = readTree(readLabels(), setting("compares") === 1);
mixWaits(root);

const controls = addSvg(page, "foreignObject", { id: "controls", height: controlsHeight });
const panel = addHtml(controls, "div", { class: "panel" });
const tools = addHtml(panel, "div", { class: "row" });
const details = addHtml(panel, "div", { class: "row", id: "details", "aria-live": "polite" });
const searchBox = addHtml(tools, "input", {
  id: "search",
  type: "search",
  placeholder: "Search by regex",
}) as HTMLInputElement;
const resetButton = addHtml(tools, "button", { id: "reset" });
const matched = addHtml(tools, "div", { id: "matched" });
const keys = addHtml(tools, "div", { id: "keys" });
const detailName = addHtml(details, "div", { id: "name" });
const detailFigures = addHtml(details, "div", { id: "figures" });

let zoomed = root;
let search = compileSearch("");

function figuresOf(frame: Frame): string {
  const figures = describeFigures(frame, root.total, exactAmount(frame.total, unit));
  return [...figures, ...describeMix(frame), ...describePlace(frame)].join(", ");
}

function view(): { top: number; bottom: number } {
  return pane?.getBoundingClientRect() ?? { top: 0, bottom: window.innerHeight };
}

const graph = new FlameGraph(byId("frames"), {
  zoom,
  select(frame) {
    detailName.textContent = frame.label.name;
    detailFigures.textContent = figuresOf(frame);
  },
  reveal(bounds) {
    (pane ?? window).scrollBy(0, scrollNeeded(bounds, view().top + controlsHeight, view().bottom));
  },
  titleOf: (frame) => `${frame.label.name}\n${figuresOf(frame)}`,
});

// The controls stay in view while a deep graph scrolls.
function placeControls(): void {
  const hidden = view().top - page.getBoundingClientRect().top;
  setAttributes(controls, { y: Math.max(graphTop - controlsHeight, hidden), width: "100%" });
}

function draw(): void {
  const width = Math.max(page.getBoundingClientRect().width, NARROWEST_PAGE) - 2 * margin;
  const height = graph.show({ root, zoomed, search, width });

  setAttributes(page, { height: graphTop + height + margin });
  resetButton.toggleAttribute("disabled", zoomed === root);
  placeControls();
}

function zoom(frame: Frame): void {
  zoomed = frame;
  draw();
}

function describeMatches(): string {
  const shares = matchedShares(root, search).map((part) => share(part));
  return root.change ? shares.join(" to ") : `${shares.join()} of all`;
}

function searchAgain(): void {
  const text = searchBox.value;

  search = compileSearch(text, text === text.toLowerCase());
  draw();
  matched.textContent = text ? `Matched: ${describeMatches()}` : "";
  const keeps = (name: string) => text === "" || search.matches(name);
  window.dispatchEvent(new CustomEvent("flame-search", { detail: keeps }));
}

function leaveSearch(): void {
  searchBox.blur();
  pane?.focus();
}

function stepBack(): void {
  if (searchBox.value) {
    searchBox.value = "";
    searchAgain();
  } else {
    zoom(root);
  }
  leaveSearch();
}

function actionFor({ key, target, ctrlKey, metaKey, altKey }: KeyboardEvent) {
  const startSearch = () => searchBox.focus();

  if (ctrlKey || metaKey || altKey) {
    return key === "f" && !altKey ? startSearch : undefined;
  }
  if (key === "Escape") {
    return stepBack;
  }
  if (target === searchBox) {
    return key === "Enter" ? leaveSearch : undefined;
  }
  if (key === "/") {
    return startSearch;
  }
  const isElsewhere = pane !== null && !pane.contains(document.activeElement);
  return isElsewhere || (target === resetButton && key === "Enter")
    ? undefined
    : graph.actionFor(key);
}

searchBox.addEventListener("input", searchAgain);
resetButton.addEventListener("click", () => zoom(root));
window.addEventListener("resize", draw);
(pane ?? window).addEventListener("scroll", placeControls);
window.addEventListener("keydown", (event) => {
  const action = actionFor(event);
  if (action) {
    event.preventDefault();
    action();
  }
});
resetButton.textContent = "Reset zoom";
keys.textContent = KEYS;
page.removeAttribute("viewBox");
page.setAttribute("width", "100%");
setAttributes(byId("frames"), { transform: `translate(${margin} ${graphTop})` });
draw();
