// Times the page, and speedscope, by the browser's own clock. bench/page.py runs this and judges
// the figures, which go to BENCH_FIGURES as lines of JSON.
import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import type { Page } from "@playwright/test";
import { expect, test } from "../tests/fixture";
import { Server, TOP } from "../tests/programs";

const { BENCH_PROFILE = "", BENCH_FIGURES = "", BENCH_LIVE_SECONDS = "" } = process.env;
const SPEEDSCOPE = join(TOP, "scripts/viewers/node_modules/speedscope/dist/release/index.html");
const SEARCHES = ["parse", "^net::.*_(read|write)", "alloc|free", "[0-9]7$", "cache.*flush"];
const ZOOM_ROWS = [4, 6, 8, 10];
const ROW_HEIGHT = 17;

const HAS_FRAMES = ".frames g";
const IS_SETTLED = "#view:not(:has([aria-busy=true]))";

function record(name: string, value: number): void {
  appendFileSync(BENCH_FIGURES, `${JSON.stringify([name, value])}\n`);
}

/** Milliseconds from the `event` that `act` causes (or from the page's start) until the end of the
 * first frame in which each of `selectors` matches. */
async function timed(page: Page, event: string, selectors: string[], act: () => Promise<unknown>) {
  const watch = await page.evaluateHandle(
    ([type, wanted]) => {
      const frameWith = (selector: string) =>
        new Promise<number>((resolve) => {
          const look = () =>
            document.querySelector(selector)
              ? setTimeout(() => resolve(performance.now()))
              : requestAnimationFrame(look);
          requestAnimationFrame(look);
        });
      const began = new Promise<number>((resolve) => {
        if (!type) resolve(0);
        addEventListener(type, ({ timeStamp }) => resolve(timeStamp), { capture: true });
      });
      const times = began.then(async (start) =>
        (await Promise.all(wanted.map(frameWith))).map((end) => end - start),
      );
      return { times };
    },
    [event, selectors] as const,
  );
  await act();
  return watch.evaluate(({ times }) => times);
}

async function dropProfile(page: Page): Promise<void> {
  const session = await page.context().newCDPSession(page);
  const data = { items: [], files: [BENCH_PROFILE], dragOperationsMask: 1 };
  for (const type of ["dragEnter", "dragOver", "drop"] as const) {
    await session.send("Input.dispatchDragEvent", { type, x: 640, y: 400, data });
  }
}

async function timeZooms(page: Page): Promise<void> {
  for (const row of ZOOM_ROWS) {
    const { x, y } = await page.evaluate((top) => {
      const boxes = Array.from(document.querySelectorAll(`.frames g rect[y="${top}"]`), (rect) =>
        rect.getBoundingClientRect(),
      );
      const widest = boxes.reduce((a, b) => (a.width >= b.width ? a : b));
      return { x: widest.x + widest.width / 2, y: widest.y + widest.height / 2 };
    }, row * ROW_HEIGHT);
    const isZoomed = `.frames .caller rect[y="${(row - 1) * ROW_HEIGHT}"]`;
    const [drawn = NaN, refined = NaN] = await timed(
      page,
      "click",
      [isZoomed, `${IS_SETTLED} ${isZoomed}`],
      () => page.mouse.click(x, y),
    );
    record("zoom", drawn);
    record("zoom, refined", refined);
  }
  await page.keyboard.press("Escape");
}

async function timeSearches(page: Page): Promise<void> {
  for (const text of SEARCHES) {
    await page.getByRole("searchbox").fill("");
    await expect(page.locator(`${IS_SETTLED} svg:not(.searching) > .frames`)).toBeVisible();
    const [marked = NaN, counted = NaN] = await timed(
      page,
      "input",
      [".searching .match", `${IS_SETTLED} .searching .match`],
      () => page.keyboard.insertText(text),
    );
    record("search", marked);
    record("search, counted", counted);
  }
}

async function timeOpening(page: Page, url: string): Promise<number> {
  await page.goto("about:blank");
  await page.goto(url, { waitUntil: "commit" });
  const [time = NaN] = await timed(page, "", [HAS_FRAMES], () => Promise.resolve());
  return time;
}

test("hotline", async ({ page, server, home }) => {
  await page.goto(server.url, { waitUntil: "load" });
  await expect(page.getByRole("heading").first()).toBeVisible();
  const [dropped = NaN] = await timed(page, "drop", [HAS_FRAMES], () => dropProfile(page));
  const { hash } = new URL(page.url());
  record("dropped", dropped);

  await timeZooms(page);
  await timeSearches(page);
  record("stored, open", await timeOpening(page, `${server.url}/${hash}`));

  await page.goto("about:blank");
  await server.program.stop();
  const restarted = await Server.start(home);
  try {
    record("stored", await timeOpening(page, `${restarted.url}/${hash}`));
  } finally {
    await restarted.program.stop();
  }
});

test("speedscope", async ({ browser }) => {
  const page = await browser.newPage();
  // It draws on canvases: its graph is there once it has written the outermost frame's name.
  await page.addInitScript(() => {
    const { prototype } = CanvasRenderingContext2D;
    prototype.fillText = new Proxy(Reflect.get(prototype, "fillText"), {
      apply(fillText, context, parameters: Parameters<typeof prototype.fillText>) {
        if (parameters[0] === "main") document.body.classList.add("has-drawn");
        Reflect.apply(fillText, context, parameters);
      },
    });
  });
  await page.goto(pathToFileURL(SPEEDSCOPE).href);
  await expect(page.getByText("Browse").first()).toBeVisible();
  const [dropped = NaN] = await timed(page, "drop", [".has-drawn"], () => dropProfile(page));
  record("peer", dropped);
  await page.close();
});

test("memory", async ({ page, openLive }) => {
  const session = await page.context().newCDPSession(page);
  const seconds = Number(BENCH_LIVE_SECONDS);

  await openLive();
  await expect(page.locator(HAS_FRAMES).first()).toBeVisible();
  for (const [when, part] of [
    ["early", 1 / 3],
    ["late", 2 / 3],
  ] as const) {
    await page.waitForTimeout(seconds * part * 1000);
    // The least of a few, as an update that is under way holds two trees.
    const sizes = [];
    while (sizes.length < 3) {
      await session.send("HeapProfiler.collectGarbage");
      sizes.push((await session.send("Runtime.getHeapUsage")).usedSize);
      await page.waitForTimeout(300);
    }
    record(`heap, ${when}`, Math.min(...sizes));
    record(`nodes, ${when}`, (await session.send("Memory.getDOMCounters")).nodes);
  }
});
