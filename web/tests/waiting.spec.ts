// Waits: choosing a mode, times in place of counts, and their colours.
import type { Page } from "@playwright/test";
import type { Schema } from "../src/api/client";
import { expect, test } from "./fixture";
import { cells, expectTooltip, frame, perfScript } from "./profiles";

/** A second of each state. */
const STATES = perfScript([
  { stack: ["main", "compute"], samples: 100 },
  { stack: ["main", "nap", "[sleep]"], samples: 100 },
  { stack: ["main", "store", "[I/O wait]"], samples: 100 },
  { stack: ["main", "queue", "[waiting for CPU]"], samples: 100 },
]);
const TIME = /^[\d.]+ (µs|ms|s)$/;

/** As someone sees it who cannot tell red from green: they are one channel, and blue the other. */
async function colourOf(page: Page, name: string): Promise<[number, number]> {
  const rect = frame(page, name).first().locator("rect");
  const fill = await rect.evaluate((element) => getComputedStyle(element).fill);
  const [red = 0, green = 0, blue = 0] = (fill.match(/\d+/g) ?? []).map(Number);
  return [0.3 * red + 0.7 * green, blue];
}

for (const [view, fields] of Object.entries<Record<string, string | boolean>>({
  "flame graph": {},
  "inverted flame graph": { inverted: true },
  timeline: { tab: "timeline" },
})) {
  test(`the ${view} colours each state apart`, async ({ page, server, open }) => {
    await open(await server.upload("states", STATES), fields);
    const colours = [];
    for (const name of ["compute", "nap", "store", "queue"]) {
      colours.push(await colourOf(page, name));
    }

    for (const [index, [yellow, blue]] of colours.entries()) {
      for (const [otherYellow, otherBlue] of colours.slice(0, index)) {
        expect(Math.hypot(yellow - otherYellow, blue - otherBlue)).toBeGreaterThan(35);
      }
    }
    await expect(page.getByRole("list", { name: "Colours" })).toContainText("I/O wait");
    await expectTooltip(page, "store", "100.0% I/O wait");
  });
}

test("a frame says how its time divides", async ({ page, server, open }) => {
  await open(await server.upload("states", STATES));
  await expectTooltip(
    page,
    "main",
    "25.0% running · 25.0% sleep · 25.0% I/O wait · 25.0% waiting for CPU",
  );
});

test("waits are chosen in the wizard and the settings, and shown as times", async ({
  page,
  server,
  workload,
}) => {
  await page.goto(`${server.url}/#screen=new&step=process&device=local`);
  await page.getByLabel("Find a process").fill(String(workload.pid));
  await expect(page.getByRole("radio", { name: "observatory" }).first()).toBeChecked();
  await page.getByRole("button", { name: "Options" }).click();
  await page.getByLabel("Time spent").selectOption("off-cpu");
  await page.getByRole("button", { name: "Start profiling" }).click();
  await expect(page.getByTestId("facts")).toContainText(/s of off-cpu time/);
  await expectTooltip(page, "all", /\d (ms|s) · 100.00% of all/);

  await page.getByRole("tab", { name: "Functions" }).click();
  await expect.poll(async () => (await cells(page, "Functions"))[0]?.[2]).toMatch(TIME);
  await page.getByRole("tab", { name: "Threads" }).click();
  await expect.poll(async () => (await cells(page, "Threads"))[0]?.[1]).toMatch(TIME);

  await page.getByRole("button", { name: "Settings" }).click();
  await expect(page.getByLabel("Time spent")).toHaveValue("off-cpu");
  await page.getByLabel("Time spent").selectOption("wall");
  await page.getByRole("button", { name: "Apply" }).click();
  await expect(page.getByTestId("facts")).toContainText("of wall time");
  const { devices } = await server.call<Schema<"DeviceList">>("/api/devices");
  expect(devices[0]).toMatchObject({ pid: workload.pid, mode: "wall" });
});
