// Makes the flame graph interactive: details, zoom, search and keys. It redraws from the call tree
// that flame.c stores in the file, so zooming reveals frames that were too narrow to draw, and a
// search counts them too. Names are only ever assigned to textContent.
"use strict";

(function () {
  const SVG = "http://www.w3.org/2000/svg";
  const HTML = "http://www.w3.org/1999/xhtml";
  const CHARACTER_WIDTH = 7.25;
  const NARROWEST_FRAME = 0.5;
  const NARROWEST_PAGE = 480;
  const TEXT_INSET = 3;
  const NOISE_TONE = 3;
  /** @type {Record<string, string>} */
  const KINDS = {
    thread: "thread",
    inlined: "inlined",
    kernel: "kernel",
    generated: "JIT",
    cut: "the outer frames are missing",
  };

  /**
   * @typedef {object} Label
   * @property {string} name
   * @property {string} classes
   * @property {string} object
   * @property {boolean} matches
   */

  /**
   * @typedef {object} Change
   * @property {number} before
   * @property {number} after
   * @property {number} tone
   */

  /**
   * @typedef {object} Frame
   * @property {Label} label
   * @property {number} depth
   * @property {number} start The weight to its left.
   * @property {number} total
   * @property {number} self
   * @property {Change | undefined} change When two profiles are compared.
   * @property {Frame | undefined} parent
   * @property {Frame[]} children
   */

  /** @param {string} id */
  function byId(id) {
    const element = document.getElementById(id);
    if (!element) {
      throw new Error(`the flame graph has no #${id}`);
    }
    return element;
  }

  /** @param {string} name */
  function setting(name) {
    return Number(byId("labels").getAttribute(`data-${name}`));
  }

  /**
   * @param {Element} element
   * @param {Record<string, string | number>} attributes
   */
  function setAttributes(element, attributes) {
    for (const [name, value] of Object.entries(attributes)) {
      element.setAttribute(name, String(value));
    }
  }

  /**
   * @param {Element} parent
   * @param {string} namespace
   * @param {string} tag
   * @param {Record<string, string | number>} attributes
   */
  function add(parent, namespace, tag, attributes) {
    const element = document.createElementNS(namespace, tag);
    setAttributes(element, attributes);
    return parent.appendChild(element);
  }

  /** @returns {Label[]} */
  function readLabels() {
    return (byId("labels").textContent ?? "").split("\n").map((line) => {
      const [name = "", classes = "", object = ""] = line.split("\t");
      return { name, classes, object, matches: false };
    });
  }

  /**
   * Each node is a depth, a label and a total, then any change, and comes after its caller.
   * @param {Label[]} labels
   */
  function readTree(labels) {
    const parts = Array.from(document.querySelectorAll(".nodes"), (part) => part.textContent);
    const numbers = parts.join("").trim().split(" ").map(Number);
    /** @type {Frame[]} */
    const path = [];
    for (let i = 0; i < numbers.length; i += compares ? 6 : 3) {
      const [depth, total] = [numbers[i], numbers[i + 2]];
      const parent = depth > 0 ? path[depth - 1] : undefined;
      const start = parent ? parent.start + parent.total - parent.self : 0;
      const label = labels[numbers[i + 1]];
      const change = compares
        ? { before: numbers[i + 3], after: numbers[i + 4], tone: numbers[i + 5] }
        : undefined;
      path[depth] = { label, depth, start, total, self: total, change, parent, children: [] };
      if (parent) {
        parent.self -= total;
        parent.children.push(path[depth]);
      }
    }
    return path[0];
  }

  /**
   * Visits `top` and its callees, going below a frame only when `visit` returns true for it.
   * @param {Frame} top
   * @param {(frame: Frame) => boolean} visit
   */
  function walk(top, visit) {
    const waiting = [top];
    for (let frame = waiting.pop(); frame; frame = waiting.pop()) {
      if (visit(frame)) {
        frame.children.forEach((child) => waiting.push(child));
      }
    }
  }

  const margin = setting("margin");
  const rowHeight = setting("row-height");
  const graphTop = setting("graph-top");
  const controlsHeight = setting("controls-height");
  const compares = setting("compares") === 1;
  const unit = byId("unit").textContent ?? "";
  const page = byId("flame");
  // In an HTML page the graph scrolls in a pane. In a file of its own it has none.
  const pane = page.parentElement;
  const canvas = byId("frames");
  const labels = readLabels();
  const root = readTree(labels);

  const controls = add(page, SVG, "foreignObject", { id: "controls", height: controlsHeight });
  const panel = add(controls, HTML, "div", { class: "panel" });
  const tools = add(panel, HTML, "div", { class: "row" });
  const details = add(panel, HTML, "div", { class: "row", id: "details", "aria-live": "polite" });
  const searchBox = /** @type {HTMLInputElement} */ (
    add(tools, HTML, "input", { id: "search", type: "search", placeholder: "Search by regex" })
  );
  const resetButton = add(tools, HTML, "button", { id: "reset" });
  const matched = add(tools, HTML, "div", { id: "matched" });
  const keys = add(tools, HTML, "div", { id: "keys" });
  const detailName = add(details, HTML, "div", { id: "name" });
  const detailFigures = add(details, HTML, "div", { id: "figures" });

  let zoomed = root;
  let selected = root;
  /** @type {Map<Element, Frame>} */
  const frameOfElement = new Map();
  /** @type {Map<Frame, Element>} */
  const elementOfFrame = new Map();

  /**
   * @param {number} part
   * @param {number} whole
   */
  function share(part, whole) {
    return `${(whole ? (100 * part) / whole : 0).toFixed(2)}%`;
  }

  /** @param {Frame} frame */
  function classesOf(frame) {
    return frame.depth <= 1 ? "thread" : frame.label.classes;
  }

  /** @param {Change} change */
  function describeChange({ before, after, tone }) {
    const whole = root.change?.after ?? 0;
    const points = share(Math.abs(after - before), whole).replace("%", " points");
    return [
      `${share(before, whole)} to ${share(after, whole)}`,
      `${after < before ? "-" : "+"}${points}`,
      tone === NOISE_TONE ? "within noise" : "",
    ];
  }

  /** @param {Frame} frame */
  function describeWeight(frame) {
    return [
      `${frame.total.toLocaleString("en-US")} ${frame.total === 1 ? unit.replace(/s$/, "") : unit}`,
      `${share(frame.total, root.total)} of all`,
      `self ${share(frame.self, root.total)}`,
    ];
  }

  /** @param {Frame} frame */
  function describe(frame) {
    const kind = frame === root ? "" : KINDS[classesOf(frame).split(" ")[0]];
    const object = frame.depth > 1 && kind !== KINDS.kernel ? frame.label.object : "";
    const figures = frame.change ? describeChange(frame.change) : describeWeight(frame);
    return [...figures, object, kind].filter(Boolean).join(", ");
  }

  /** @param {Frame} frame */
  function select(frame) {
    elementOfFrame.get(selected)?.classList.remove("selected");
    selected = frame;
    elementOfFrame.get(frame)?.classList.toggle("selected", frame !== root);
    detailName.textContent = frame.label.name;
    detailFigures.textContent = describe(frame);
  }

  /**
   * @param {Frame} frame
   * @param {number} x
   * @param {number} width
   */
  function drawFrame(frame, x, width) {
    const { name, matches } = frame.label;
    const role = frame.depth < zoomed.depth ? " caller" : "";
    const colour = frame.change ? `t${frame.change.tone}` : classesOf(frame);
    const group = add(canvas, SVG, "g", { class: colour + role + (matches ? " match" : "") });
    const y = frame.depth * rowHeight;
    const room = Math.floor((width - 2 * TEXT_INSET) / CHARACTER_WIDTH);

    add(group, SVG, "title", {}).textContent = `${name}\n${describe(frame)}`;
    add(group, SVG, "rect", { x, y, width, height: rowHeight - 1 });
    if (room >= 3) {
      const text = add(group, SVG, "text", { x: x + TEXT_INSET, y: y + rowHeight - 5 });
      const characters = Array.from(name);
      text.textContent =
        characters.length <= room ? name : `${characters.slice(0, room - 1).join("")}\u2026`;
    }
    frameOfElement.set(group, frame);
    elementOfFrame.set(frame, group);
  }

  function view() {
    return pane?.getBoundingClientRect() ?? { top: 0, bottom: window.innerHeight };
  }

  // The controls stay in view while a deep graph scrolls.
  function placeControls() {
    const hidden = view().top - page.getBoundingClientRect().top;
    setAttributes(controls, { y: Math.max(graphTop - controlsHeight, hidden), width: "100%" });
  }

  function draw() {
    page.removeAttribute("viewBox");
    page.setAttribute("width", "100%");
    const width = Math.max(page.getBoundingClientRect().width, NARROWEST_PAGE) - 2 * margin;
    const scale = zoomed.total ? width / zoomed.total : 0;
    let deepest = zoomed.depth;

    canvas.replaceChildren();
    frameOfElement.clear();
    elementOfFrame.clear();
    for (let caller = zoomed.parent; caller; caller = caller.parent) {
      drawFrame(caller, margin, width);
    }
    walk(zoomed, (frame) => {
      if (frame.total * scale < NARROWEST_FRAME) {
        return false;
      }
      drawFrame(frame, margin + (frame.start - zoomed.start) * scale, frame.total * scale);
      deepest = Math.max(deepest, frame.depth);
      return true;
    });
    page.setAttribute("height", String(graphTop + (deepest + 1) * rowHeight + margin));
    resetButton.toggleAttribute("disabled", zoomed === root);
    select(elementOfFrame.has(selected) ? selected : zoomed);
    placeControls();
  }

  /**
   * A stack counts once, however many of its frames match.
   * @param {(frame: Frame) => number} weightOf
   */
  function matchedShare(weightOf) {
    let weight = 0;
    walk(root, (frame) => {
      weight += frame.label.matches ? weightOf(frame) : 0;
      return !frame.label.matches;
    });
    return share(weight, weightOf(root));
  }

  function describeMatches() {
    if (!compares) {
      return `${matchedShare((frame) => frame.total)} of all`;
    }
    const before = matchedShare((frame) => frame.change?.before ?? 0);
    return `${before} to ${matchedShare((frame) => frame.change?.after ?? 0)}`;
  }

  /**
   * Text that is no valid pattern, such as "operator(", is searched for as it is.
   * @param {string} text
   * @returns {(name: string) => boolean}
   */
  function matcherFor(text) {
    try {
      const pattern = new RegExp(text, text === text.toLowerCase() ? "i" : "");
      return (name) => pattern.test(name);
    } catch {
      return (name) => name.includes(text);
    }
  }

  function search() {
    const text = searchBox.value;
    const matches = matcherFor(text);
    for (const label of labels) {
      label.matches = text !== "" && label !== root.label && matches(label.name);
    }
    matched.textContent = text ? `Matched: ${describeMatches()}` : "";
    for (const [frame, element] of elementOfFrame) {
      element.classList.toggle("match", frame.label.matches);
    }
    window.dispatchEvent(new CustomEvent("flame-search", { detail: matches }));
  }

  /** @param {Frame} frame */
  function zoom(frame) {
    zoomed = frame;
    draw();
  }

  /**
   * The nearest frame in view on the same row.
   * @param {number} direction -1 for left, 1 for right.
   */
  function neighbour(direction) {
    return Array.from(elementOfFrame.keys())
      .filter((frame) => frame.depth === selected.depth)
      .filter((frame) => (frame.start - selected.start) * direction > 0)
      .sort((a, b) => (a.start - b.start) * direction)[0];
  }

  function heaviestCallee() {
    return selected.children
      .filter((child) => elementOfFrame.has(child))
      .sort((a, b) => b.total - a.total)[0];
  }

  /** @param {Frame | undefined} frame */
  function moveTo(frame) {
    if (frame) {
      select(frame);
      const highest = view().top + controlsHeight;
      const lowest = view().bottom - 2 * rowHeight;
      const top = elementOfFrame.get(frame)?.getBoundingClientRect().top ?? highest;
      (pane ?? window).scrollBy(0, Math.min(top - highest, 0) + Math.max(top - lowest, 0));
    }
  }

  function leaveSearch() {
    searchBox.blur();
    pane?.focus();
  }

  function stepBack() {
    if (searchBox.value) {
      searchBox.value = "";
      search();
    } else {
      zoom(root);
    }
    leaveSearch();
  }

  /** @type {Record<string, (() => void) | undefined>} */
  const actions = {
    ArrowUp: () => moveTo(selected.parent),
    ArrowDown: () => moveTo(heaviestCallee()),
    ArrowLeft: () => moveTo(neighbour(-1)),
    ArrowRight: () => moveTo(neighbour(1)),
    Enter: () => zoom(selected),
    Backspace: () => zoom(zoomed.parent ?? root),
    Escape: stepBack,
    "/": () => searchBox.focus(),
  };

  /** @param {KeyboardEvent} event */
  function actionFor(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) {
      return event.key === "f" && !event.altKey ? actions["/"] : undefined;
    }
    if (event.target === searchBox && event.key !== "Escape") {
      return event.key === "Enter" ? leaveSearch : undefined;
    }
    if (pane && !pane.contains(document.activeElement) && !["/", "Escape"].includes(event.key)) {
      return undefined;
    }
    return event.target === resetButton && event.key === "Enter" ? undefined : actions[event.key];
  }

  /**
   * @param {string} type
   * @param {(frame: Frame) => void} act
   */
  function onFrames(type, act) {
    canvas.addEventListener(type, (event) => {
      const group = event.target instanceof Element ? event.target.closest("g") : null;
      const frame = group && frameOfElement.get(group);
      if (frame) {
        act(frame);
      }
    });
  }

  onFrames("mousemove", select);
  onFrames("click", zoom);
  searchBox.addEventListener("input", search);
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
  keys.textContent = "click or Enter: zoom   arrows: move   Backspace: out   /: search   Esc: reset";
  canvas.classList.add("live");
  canvas.classList.toggle("compares", compares);
  draw();
})();
