// Makes the table of functions sortable, and ties it to the flame graph: a search there narrows the
// table, and a name here is searched for there. Names are only ever read from textContent.
"use strict";

(function () {
  const FIRST_ROWS = 200;

  /** @param {string} selector */
  function find(selector) {
    const element = document.querySelector(selector);
    if (!(element instanceof HTMLElement)) {
      throw new Error(`the page has no ${selector}`);
    }
    return element;
  }

  const body = /** @type {HTMLTableSectionElement} */ (find("tbody"));
  const searchBox = /** @type {HTMLInputElement} */ (find("#search"));
  const headers = Array.from(document.querySelectorAll("th"));
  const rows = Array.from(body.rows);

  /** @type {(name: string) => boolean} */
  let matches = () => true;
  let limit = FIRST_ROWS;

  /** @param {Element} row */
  function nameOf(row) {
    return row.querySelector(".name")?.textContent ?? "";
  }

  /**
   * The flame graph spells names as folded stacks do.
   * @param {Element} row
   */
  function labelOf(row) {
    return nameOf(row).replaceAll(";", ":");
  }

  /** @param {HTMLTableRowElement} row */
  function decorate(row) {
    for (const cell of Array.from(row.cells)) {
      if (cell.classList.contains("share")) {
        cell.style.setProperty("--share", `${100 * Number(cell.dataset.value)}%`);
      } else if (cell.classList.contains("name")) {
        cell.title = nameOf(row);
      }
    }
  }

  function show() {
    const found = rows.filter((row) => matches(labelOf(row)));
    const shown = found.slice(0, limit);
    const [part, whole] = [shown, rows].map((list) => list.length.toLocaleString("en-US"));

    body.replaceChildren();
    for (const row of shown) {
      decorate(row);
      body.append(row);
    }
    find("#count").textContent = `Showing ${part} of ${whole} functions`;
    find("#more").hidden = shown.length === found.length;
  }

  /**
   * Figures start with the largest and names with the first. Another click turns the order.
   * @param {HTMLTableCellElement} header
   */
  function sortBy(header) {
    const isFigure = header.classList.contains("n");
    const before = header.getAttribute("aria-sort");
    const sign = (before ? before === "ascending" : isFigure) ? -1 : 1;
    const collator = new Intl.Collator("en", { numeric: true });

    rows.sort((first, second) => {
      const [a, b] = [first.cells[header.cellIndex], second.cells[header.cellIndex]];
      return isFigure
        ? sign * (Number(a.dataset.value) - Number(b.dataset.value))
        : sign * collator.compare(a.textContent ?? "", b.textContent ?? "");
    });
    headers.forEach((other) => other.removeAttribute("aria-sort"));
    header.setAttribute("aria-sort", sign < 0 ? "descending" : "ascending");
    show();
  }

  /** @param {Element} row */
  function toggleSearch(row) {
    const pattern = `^${labelOf(row).replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")}$`;
    searchBox.value = searchBox.value === pattern ? "" : pattern;
    searchBox.dispatchEvent(new Event("input"));
  }

  headers.forEach((header) => header.addEventListener("click", () => sortBy(header)));
  body.addEventListener("click", (event) => {
    const row = event.target instanceof HTMLButtonElement && event.target.closest("tr");
    if (row) {
      toggleSearch(row);
    }
  });
  find("#more").addEventListener("click", () => {
    limit = Infinity;
    show();
  });
  window.addEventListener("flame-search", (event) => {
    matches = /** @type {CustomEvent} */ (event).detail;
    show();
  });
  show();
})();
