// The table of functions, and a function's callers and callees.
import type { Page } from "@playwright/test";
import { expect, test } from "./fixture";
import { AFTER, BEFORE, cells, folded, press, SHOP } from "./profiles";

const NAME = 3;

async function names(page: Page): Promise<(string | undefined)[]> {
  return (await cells(page, "Functions")).map((row) => row[NAME]);
}

test("functions are sorted and searched, and Back undoes it", async ({ page, server, open }) => {
  const top = async () => (await cells(page, "Functions"))[0]?.slice(0, 4);
  await open(await server.upload("shop", SHOP), { tab: "functions" });
  await expect.poll(top).toEqual(["25.00%", "25.00%", "250 samples", "copy"]);

  await page.getByRole("button", { name: "Total" }).click();
  await expect.poll(top).toEqual(["0.00%", "80.00%", "0 samples", "main"]);
  await page.getByRole("searchbox").fill("^(wa|pa|ren)");
  await expect.poll(() => names(page)).toEqual(["parse", "render", "walk"]);
  await page.getByRole("button", { name: "Total" }).click();
  await expect.poll(() => names(page)).toEqual(["walk", "render", "parse"]);
  await page.goBack();
  await expect.poll(() => names(page)).toEqual(["parse", "render", "walk"]);

  await page.getByRole("searchbox").fill("nothing");
  await expect(page.getByText("No function matches the search")).toBeVisible();
});

test("the last of 100,000 functions is a key away", async ({ page, server, open }) => {
  const stacks = Array.from({ length: 100_000 }, (_, i) => [`app;f${i}`, i + 1] as const);
  await open(await server.upload("many", folded(Object.fromEntries(stacks))), { tab: "functions" });
  await expect(page.getByText("100,000 functions")).toBeVisible();
  expect((await names(page))[0]).toBe("f99999");

  await press(page, "End");
  await expect(page.getByText("f0", { exact: true })).toBeInViewport();
  expect((await names(page)).length).toBeLessThan(100);
  await press(page, "ArrowUp", "Enter");
  await expect(page.getByRole("heading", { name: "f1", exact: true })).toBeVisible();
});

test("each function's change is given, and noise is marked", async ({ page, server, open }) => {
  const baseline = await server.upload("before", BEFORE);
  await open(await server.upload("after", AFTER), { tab: "functions", baseline });

  await expect
    .poll(async () =>
      Object.fromEntries(
        (await cells(page, "Functions")).map((row) => [row[5] ?? "", row.slice(2, 4)]),
      ),
    )
    .toMatchObject({
      parse: ["30.00%", "▲ +30.00"],
      old: ["40.00%", "▼ -40.00"],
      new: ["0.00%", "▲ +10.00"],
      same: ["30.00%", "~ +0.00"],
    });
  const order = (await cells(page, "Functions")).map((row) => row[5]);
  expect(order.slice(0, 3)).toEqual(["old", "parse", "new"]);
});

test("callers and callees lead through the call graph", async ({ page, server, open }) => {
  const calls = async (table: string) => (await cells(page, table)).map((row) => row.slice(0, 3));
  await open(await server.upload("shop", SHOP), { tab: "calls" });

  await expect
    .poll(() => calls("Callers"))
    .toEqual([
      ["80.00%", "20.00%", "parse"],
      ["20.00%", "5.00%", "render"],
    ]);
  await expect(page.getByText("all of its weight is its own")).toBeVisible();

  await page.getByRole("grid", { name: "Callers" }).getByText("parse").click();
  await expect.poll(() => calls("Callees")).toEqual([["66.67%", "20.00%", "copy"]]);
  await expect(page.getByText("10.00% self, 30.00% total")).toBeVisible();

  await page.getByRole("grid", { name: "Callees" }).getByText("copy").click({ button: "right" });
  await page.getByRole("menuitem", { name: "Find in flame graph" }).click();
  await expect(page.getByLabel("Matched")).toHaveText("Matched: 25.00% of all");
});

test("a view that fails says why, and tries again", async ({ page, server, open }) => {
  await page.route("**/api/functions?*", (route) => route.abort());
  await open(await server.upload("shop", SHOP), { tab: "functions" });
  await expect(page.getByRole("tabpanel")).toContainText("The server does not answer");

  await page.unrouteAll();
  await page.getByRole("button", { name: "Try again" }).click();
  await expect(page.getByText("copy")).toBeVisible();
});

test("a search that the server refuses is explained", async ({ page, server, open }) => {
  const place = { tab: "calls", function: "copy", search: "(?:a|b)" };
  await open(await server.upload("shop", SHOP), place);
  await expect(page.getByRole("complementary").getByRole("alert")).toBeVisible();
});
