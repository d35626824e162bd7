import { expect, test } from "./fixture";
import { AFTER, BEFORE, expectWidth, folded, frame, press, selection, SHOP } from "./profiles";

test("a frame is as wide as its share, and tells its figures", async ({ page, server, open }) => {
  await open(await server.upload("shop", SHOP));
  await expectWidth(page, "parse", 0.3);
  await expectWidth(page, "worker", 0.2);

  await frame(page, "parse").hover();
  await expect(page.getByRole("tooltip")).toContainText(
    "300 samples · 30.00% of all · self 10.00%",
  );
  await frame(page, "blend").hover();
  await expect(selection(page)).toHaveText(
    "blend 150 samples, 15.00% of all, self 15.00%, inlined",
  );
  await expect(page.getByRole("list", { name: "Colours" })).toContainText("kernel");
});

test("a zoom shows its ancestry, lasts a reload and is undone by Back", async ({
  page,
  server,
  open,
}) => {
  const crumbs = page.getByRole("navigation", { name: "Zoom" }).getByRole("button");
  await open(await server.upload("shop", SHOP));

  await frame(page, "render").click();
  await expectWidth(page, "blend", 150 / 200);
  await expect(frame(page, "parse")).toHaveCount(0);
  await page.reload();
  await expect(crumbs).toHaveText(["all", "app", "main", "render"]);

  await crumbs.getByText("main").click();
  await expectWidth(page, "parse", 300 / 800);
  await page.goBack();
  await expectWidth(page, "blend", 150 / 200);
  await page.goBack();
  await expectWidth(page, "blend", 0.15);
});

test("a search counts each stack once, and takes a bad pattern as text", async ({
  page,
  server,
  open,
}) => {
  await open(await server.upload("shop", SHOP));

  await page.getByRole("searchbox").fill("^WA|read$");
  await expect(page.getByLabel("Matched")).toHaveText("Matched: 30.00% of all");
  await expect(page.locator(".frames .match")).toHaveCount(5);
  await frame(page, "main").click();
  await expect(page.getByLabel("Matched")).toHaveText("Matched: 37.50% of the zoom");

  await page.goBack();
  await page.getByRole("searchbox").fill("()(int");
  await expect(page.getByRole("alert")).toContainText("Not a regex");
  await expect(page.getByLabel("Matched")).toHaveText("Matched: 20.00% of all");
  await page.getByRole("searchbox").fill("operator[]");
  await expect(page.getByRole("alert")).toContainText("empty brackets");
});

test("frames too small to send are counted, and appear on zooming", async ({
  page,
  server,
  open,
}) => {
  const stacks: Record<string, number> = { "app;big": 970_000 };
  for (let i = 0; i < 30_000; i++) stacks[`app;small;group${i % 300};leaf${i}`] = 1;
  const id = await server.upload("wide", folded(stacks));

  await open(id, { search: "^leaf\\d*7$" });
  await expect(page.getByLabel("Matched")).toHaveText("Matched: 0.30% of all");

  await page.goto(`${page.url()}&focus=app&focus=small&focus=group299`);
  await expect(page.locator(".frames [aria-label^=leaf]")).toHaveCount(100);
});

test("the graph inverts, merges threads and puts the heaviest first", async ({
  page,
  server,
  open,
}) => {
  await open(await server.upload("shop", SHOP));

  await page.getByRole("button", { name: "By thread" }).click();
  await expect(frame(page, "worker")).toHaveCount(0);
  await expectWidth(page, "start", 0.2);

  await page.getByRole("button", { name: "Inverted" }).click();
  await page.getByRole("button", { name: "Heaviest first" }).click();
  // The upright graph, which has two, stays until the inverted one arrives.
  await expect(frame(page, "copy")).toHaveCount(1);
  await expect(frame(page, "copy").locator("rect")).toHaveAttribute("x", "0.00");
  await expectWidth(page, "copy", 0.25);
  await frame(page, "copy").click();
  await expectWidth(page, "parse", 200 / 250);
});

test("the keyboard alone moves, zooms, searches and leaves", async ({ page, server, open }) => {
  await open(await server.upload("shop", SHOP));
  await expect(page.getByRole("application", { name: "Flame graph" })).toBeFocused();

  await press(page, "ArrowDown", "ArrowDown", "ArrowDown", "ArrowRight", "Enter");
  await expectWidth(page, "sys_read", 1);
  await press(page, "Backspace");
  await expectWidth(page, "parse", 300 / 800);
  await press(page, "Escape", "/", ..."copy", "Enter", "f");
  await expect(selection(page)).toContainText("copy 200 samples");
  await press(page, "f");
  await expect(selection(page)).toContainText("copy 50 samples");

  await press(page, ".", "ArrowDown", "Enter");
  await expect(page.getByRole("tab", { name: "Callers", selected: true })).toBeVisible();
  await expect(page.getByRole("heading", { name: "copy" })).toBeVisible();
});

test("a deep stack scrolls to the selected frame", async ({ page, server, open }) => {
  const stack = Array.from({ length: 120 }, (_, depth) => `f${depth}`).join(";");
  await open(await server.upload("deep", `app;${stack} 1\n`));
  await expect(frame(page, "f119")).toBeAttached();
  await expect(frame(page, "f119")).not.toBeInViewport();

  await press(page, "/", ..."f119", "Enter", "f");
  await expect(frame(page, "f119")).toBeInViewport();
  await press(page, "Enter");
  await page.reload();
  await expect(frame(page, "f119")).toBeInViewport();
});

test("a comparison is red and blue, and shows what has gone", async ({ page, server, open }) => {
  const redness = (name: string) =>
    frame(page, name).evaluate((group) => {
      const [red = 0, , blue = 0] = getComputedStyle(group).fill.match(/\d+/g)?.map(Number) ?? [];
      return Math.sign(Math.trunc((red - blue) / 40));
    });
  const baseline = await server.upload("before", BEFORE);
  await open(await server.upload("after", AFTER), { baseline });

  await expectWidth(page, "old", 0.2);
  expect(await Promise.all(["parse", "new", "same", "old"].map(redness))).toEqual([1, 1, 0, -1]);
  await expect(page.getByRole("list", { name: "Colours" })).toContainText("share shrank");
  await frame(page, "parse").hover();
  await expect(selection(page)).toHaveText("parse 30.00% to 60.00%, +30.00 points");
  await page.getByRole("searchbox").fill("parse|new");
  await expect(page.getByLabel("Matched")).toHaveText("Matched: 30.00% to 70.00% of all");
});

test("a name stays text in every view", async ({ page, server, open }) => {
  const name = "<img src=x onerror=alert(1)>&#=%</svg>";
  await open(await server.upload("odd", `${name};${name} 5\n`));

  await frame(page, name).last().click();
  await page.getByRole("button", { name: "Callers and callees" }).click();
  for (const tab of ["Callers", "Source", "Functions", "Threads"]) {
    await page.getByRole("tab", { name: tab }).click();
    await expect(page.getByRole("tabpanel").getByText(name).first()).toBeVisible();
    await expect(page.getByRole("tabpanel").locator("img")).toHaveCount(0);
  }
});

test("a live graph grows, and keeps its zoom and selection", async ({ page, openLive }) => {
  const samples = async () =>
    Number(/\s([\d,]+) sample/.exec(await selection(page).innerText())?.[1]?.replace(",", ""));
  await openLive({ by_thread: false });
  await page.getByRole("searchbox").fill("^start_thread$|^clone3?$|^__clone");
  await expect(page.locator(".frames .match").first()).toBeVisible();
  await press(page, "Enter", "f", "Enter");
  const zoomed = page.getByRole("navigation", { name: "Zoom" }).locator("[aria-current]");
  await expect(zoomed).not.toHaveText("all");
  const [name, before] = [await zoomed.innerText(), await samples()];

  await expect.poll(samples).toBeGreaterThan(before + 100);
  await expect(zoomed).toHaveText(name);
  await expect(selection(page)).toContainText(name);
  await expectWidth(page, name, 1);
});
