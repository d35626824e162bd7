// The threads, their filter, and the timeline.
import { expect, test } from "./fixture";
import { cells, expectTooltip, expectWidth, frame, perfScript, press, SHOP } from "./profiles";

/** Four seconds: `load` for one, `solve` for two, and `load` again for a half; then the worker. */
const PHASES = perfScript([
  { stack: ["main", "load"], samples: 100 },
  { stack: ["main", "solve", "guess"], samples: 50 },
  { stack: ["main", "solve", "check"], samples: 150 },
  { stack: ["main", "load"], samples: 50 },
  { thread: "worker 8", stack: ["start", "flush"], samples: 50 },
]);

test("a thread has its share and functions, and filters every view", async ({
  page,
  server,
  open,
}) => {
  const first = (table: string) => async () =>
    (await cells(page, table)).map((row) => row.slice(0, 3));
  await open(await server.upload("phases", PHASES), { tab: "threads" });
  await expect.poll(first("Threads")).toEqual([
    ["87.50%", "app", "7"],
    ["12.50%", "worker", "8"],
  ]);

  await press(page, "ArrowDown", "Enter");
  await expect.poll(first("Functions of the thread")).toEqual([
    ["100.00%", "100.00%", "flush"],
    ["0.00%", "100.00%", "start"],
  ]);

  await page.getByRole("button", { name: "Flame graph" }).click();
  await expectWidth(page, "flush", 1);
  await page.getByRole("tab", { name: "Functions" }).click();
  await expect(page.getByText("2 functions")).toBeVisible();
  await page.getByRole("tab", { name: "Timeline" }).click();
  await expect(frame(page, "flush")).toBeVisible();
  await expect(frame(page, "main")).toHaveCount(0);
});

test("threads with no numbers are filtered by name", async ({ page, server, open }) => {
  await open(await server.upload("shop", SHOP), { tab: "threads" });

  await page.getByRole("grid", { name: "Threads" }).getByText("worker").click();
  await page.getByRole("button", { name: "Flame graph" }).click();
  await expectWidth(page, "start", 1);
  await page.getByRole("tab", { name: "Timeline" }).click();
  await expect(page.getByText("This profile has no times")).toBeVisible();
});

test("the timeline keeps the order of time, and its zoom narrows every view", async ({
  page,
  server,
  open,
}) => {
  await open(await server.upload("phases", PHASES), { tab: "timeline" });
  await expect(frame(page, "load")).toHaveCount(2);
  await expectWidth(page, "solve", 2 / 4, 1);

  await frame(page, "solve").click();
  await expectWidth(page, "check", 150 / 200, 1);
  await page.getByRole("tab", { name: "Flame graph" }).click();
  await expectWidth(page, "guess", 50 / 200, 1);
  await page.goBack();
  await page.getByRole("button", { name: "Whole capture" }).click();
  await expectWidth(page, "solve", 2 / 4, 1);

  await press(page, "+");
  await expectWidth(page, "solve", 1, 1);
  await press(page, "Escape");
  await page.getByLabel("Thread on show").selectOption("worker (8)");
  await expectWidth(page, "flush", 0.5 / 4, 1);
});

test("the ruler and the wheel zoom the timeline", async ({ page, server, open }) => {
  await open(await server.upload("phases", PHASES), { tab: "timeline" });
  const { x, y, width } = (await page.getByTitle("Drag to zoom").boundingBox())!;

  await page.mouse.move(x + width / 2, y + 5);
  await page.mouse.down();
  await page.mouse.move(x, y + 5);
  await page.mouse.up();
  await expectWidth(page, "guess", 0.5 / 2, 1);

  await frame(page, "guess").hover();
  await page.keyboard.down("Control");
  await page.mouse.wheel(0, -300);
  await expectWidth(page, "guess", 0.5 / 1, 1);
});

test("a thread that shares its CPU is drawn whole, and says for how long it ran", async ({
  page,
  server,
  open,
}) => {
  const turn = [
    { stack: ["spin"], samples: 3 },
    { thread: "worker 8", stack: ["flush"], samples: 1 },
  ];
  await open(
    await server.upload("turns", perfScript(Array.from({ length: 50 }, () => turn).flat())),
    { tab: "timeline" },
  );

  await expectTooltip(page, "spin", "to 1.990 s · sampled for about 1.5 s");
});

test("the device measures each thread's CPU once asked", async ({ page, openLive }) => {
  await openLive({ tab: "threads" });

  await page.getByRole("button", { name: "Live CPU" }).click();
  await expect(page.getByRole("columnheader", { name: "CPU now" })).toBeVisible();
  await expect
    .poll(async () => parseInt((await cells(page, "Threads"))[0]?.[3] ?? ""))
    .toBeGreaterThan(0);
  await page.getByRole("button", { name: "Live CPU" }).click();
  await expect(page.getByRole("columnheader", { name: "CPU now" })).toHaveCount(0);
});

test("the least busy of many threads can be chosen, and stays so", async ({
  page,
  server,
  open,
}) => {
  const runs = Array.from({ length: 1100 }, (_, i) => ({
    thread: `t${i} ${i + 1}`,
    stack: ["main"],
    samples: i < 900 ? 2 : 1,
  }));
  const recording = await server.upload("crowd", perfScript(runs));
  await open(recording, { tab: "threads" });
  await page.getByRole("button", { name: "Show more" }).click();
  await expect(page.getByText("The busiest 1,000 of 1,100 threads")).toBeVisible();
  await expect(page.getByRole("button", { name: "Show more" })).toHaveCount(0);

  // Under the name that it had at another time.
  await open(recording, { tab: "threads", inspected: "900 earlier" });
  await page.reload();
  await expect(page.getByLabel("Chosen thread").getByRole("heading")).toHaveText("t899");
});
