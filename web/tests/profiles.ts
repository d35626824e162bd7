// Small profiles whose figures can be worked out by hand, and ways to read the views.
import { join } from "node:path";
import type { Locator, Page } from "@playwright/test";
import { expect } from "./fixture";

export function folded(stacks: Record<string, number>): string {
  return Object.entries(stacks)
    .map(([stack, weight]) => `${stack} ${weight}\n`)
    .join("");
}

/** 1,000 samples. `copy` has 250 of its own: 200 under `parse` and 50 under `render`. */
export const SHOP = folded({
  "app;main;parse": 100,
  "app;main;parse;copy": 200,
  "app;main;render;copy": 50,
  "app;main;render;blend_[i]": 150,
  "app;main;walk;walk;walk": 180,
  "app;main;read;sys_read_[k]": 120,
  "worker;start;operator()(int)": 200,
});

export const BEFORE = folded({
  "app;main;parse": 3000,
  "app;main;old": 4000,
  "app;main;same": 3000,
});
export const AFTER = folded({ "app;main;parse": 1200, "app;main;new": 200, "app;main;same": 600 });

export interface Run {
  /** Its name and id. */
  thread?: string;
  /** Outermost first. A frame is `NAME`, or `NAME@FILE:LINE` with the file in `folder`. */
  stack: string[];
  samples: number;
}

/** As perf script prints them: one run after another, with a sample every 10 ms. */
export function perfScript(runs: Run[], folder = "/src"): string {
  const describe = (text: string) => {
    const [name = "", line] = text.split("@");
    const address = Array.from(text).reduce((sum, c) => (sum * 31 + c.charCodeAt(0)) % 1e9, 0);
    return `\t${address.toString(16)} ${name} (/bin/app)\n${line ? `  ${join(folder, line)}\n` : ""}`;
  };
  return runs
    .flatMap((run) => Array<Run>(run.samples).fill(run))
    .map(({ thread = "app 7", stack }, index) => {
      const frames = stack.map(describe).reverse().join("");
      return `${thread} ${(100 + index / 100).toFixed(6)}: 1 cycles:\n${frames}\n`;
    })
    .join("");
}

export function frame(page: Page, name: string): Locator {
  return page.locator(".frames").getByLabel(name, { exact: true });
}

/** Hovers again if need be: the health strip may come after the graph, and then moves it. */
export async function expectTooltip(page: Page, name: string, text: string | RegExp) {
  await expect(async () => {
    await frame(page, name).hover();
    await expect(page.getByRole("tooltip")).toContainText(text, { timeout: 1000 });
  }).toPass({ timeout: 20_000 });
}

/** Waits for the first frame of that name to take this part of the graph's width. */
export async function expectWidth(page: Page, name: string, part: number, digits = 2) {
  const widthOf = async (rect: Locator) => Number(await rect.first().getAttribute("width"));
  const whole = page.locator(".graph-pane > svg");
  await expect
    .poll(async () => (await widthOf(frame(page, name).locator("rect"))) / (await widthOf(whole)))
    .toBeCloseTo(part, digits);
}

export function selection(page: Page): Locator {
  return page.getByRole("status", { name: "Selected frame" });
}

/** The text of each cell of the rows that are drawn. */
export function cells(page: Page, table: string): Promise<string[][]> {
  return page
    .getByRole("grid", { name: table, exact: true })
    .locator("tbody tr[id]")
    .evaluateAll((rows) => rows.map((row) => Array.from(row.children, (cell) => cell.textContent)));
}

export async function press(page: Page, ...keys: string[]): Promise<void> {
  for (const key of keys) await page.keyboard.press(key);
}
