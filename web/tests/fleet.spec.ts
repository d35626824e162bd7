import type { Page } from "@playwright/test";
import { HOSTILE, expect, test } from "./store";

const facts = (page: Page) => page.getByTestId("facts");
const samples = (count: number) => new RegExp(`^${count.toLocaleString("en-US")} samples`);
const selector = (page: Page) => page.getByRole("textbox", { name: "Selector", exact: true });

async function chooseValue(page: Page, label: string, value: string) {
  const labels = page.getByRole("complementary", { name: "Labels" });
  await labels.getByRole("button", { name: new RegExp(`^${label}`) }).click();
  await labels.locator(".value", { hasText: value }).click();
}

test("labels lead to a service, and to what its new version costs", async ({
  page,
  server,
  store,
}) => {
  await page.goto(server.url);
  await expect(selector(page)).toBeVisible();
  await page.keyboard.press("t");
  await page.getByRole("button", { name: "Last 6 hours" }).click();
  await expect(facts(page)).toHaveText(samples(store.sent.samples));

  await chooseValue(page, "service", "checkout");
  await expect(facts(page)).toHaveText(samples(store.samplesOf("checkout")));
  await chooseValue(page, "version", "1.1");
  await expect(selector(page)).toHaveValue('{service="checkout",version="1.1"}');
  await expect(facts(page)).toHaveText(samples(store.samplesOf("checkout", "1.1")));
  await page.getByRole("button", { name: "Compare against 1.0" }).click();
  await page.getByRole("tab", { name: "Functions" }).click();
  await page.reload();
  await expect(page.locator("#view").getByRole("row").nth(1)).toContainText("compile_pattern");

  await page.getByRole("button", { name: "Export" }).click();
  const link = await page.getByRole("link", { name: "Folded stacks" }).getAttribute("href");
  const folded = await (await fetch(`${server.url}/${link}`)).text();
  const weights = folded.match(/\d+$/gm)!.map(Number);
  expect(weights.reduce((a, b) => a + b)).toBe(store.samplesOf("checkout", "1.1"));
});

test("dragging across the chart narrows the time", async ({ page, server, store }) => {
  const { from, to, samples: all } = store.sent;
  // Batches begin every 300 s, so the middle of this range lies well between two.
  await page.goto(`${server.url}/#screen=fleet&since=${from - 150}&until=${to - 150}`);
  await expect(facts(page)).toHaveText(samples(all));
  const chart = (await page.getByRole("img", { name: "CPU use over time" }).boundingBox())!;
  await page.mouse.move(chart.x + chart.width / 2, chart.y + 10);
  await page.mouse.down();
  await page.mouse.move(chart.x + chart.width + 5, chart.y + 10);
  await page.mouse.up();
  await expect(facts(page)).toHaveText(samples(all / 2));
  await page.goBack();
  await expect(facts(page)).toHaveText(samples(all));
});

test("a step that is cut shows its true load, and a failure shows", async ({ page, server }) => {
  const [since, step] = [1_700_006_400, 21_600];
  const until = since + step + step / 6;
  const steps = [step, step / 6].map((length, i) => ({
    time: since + i * step,
    samples: 1,
    cpu_seconds: 60 * length,
  }));
  await page.route("**/api/store/timeline?*", async (route) => {
    const real = (await (await route.fetch()).json()) as object;
    await route.fulfill({ json: { ...real, step, steps } });
  });
  await page.route("**/api/store/labels?*", (route) => route.fulfill({ status: 502 }));
  await page.goto(`${server.url}/#screen=fleet&since=${since}&until=${until}`);

  const chart = page.getByRole("img", { name: "CPU use over time" });
  await expect(page.getByRole("alert")).toContainText("The store gave no labels");
  await chart.hover({ position: { x: (await chart.boundingBox())!.width - 5, y: 10 } });
  await expect(page.locator(".load figcaption")).toContainText(": 60 CPUs");
});

test("a value is only text, and a bad selector says what to do", async ({
  page,
  server,
  store,
}) => {
  await page.goto(`${server.url}/#screen=fleet&since=now-6h`);
  await chooseValue(page, "team", HOSTILE);
  await expect(selector(page)).toHaveValue(`{team=${JSON.stringify(HOSTILE)}}`);
  await expect(facts(page)).toHaveText(samples(store.sent.samples));

  await selector(page).fill("service=cart");
  await page.keyboard.press("Enter");
  await expect(page.getByRole("alert")).toContainText("in quotes at character 9");
  await selector(page).fill('service="none"');
  await page.keyboard.press("Enter");
  await page.getByRole("button", { name: "Show the whole fleet" }).click();
  await expect(facts(page)).toHaveText(samples(store.sent.samples));
});

test("the page waits for a store that is down", async ({ page, server, store }) => {
  await store.tellFirstShard("stop");
  try {
    await page.goto(`${server.url}/#screen=fleet&since=now-6h`);
    await expect(page.getByRole("heading", { name: "The store does not answer" })).toBeVisible();
    expect(await page.content()).not.toContain(new URL(store.url).password);
  } finally {
    await store.tellFirstShard("start");
  }
  await expect(facts(page)).toHaveText(samples(store.sent.samples));
});

test("an assistant lists labels, and reads and compares selections", async ({
  connect,
  server,
  store,
}) => {
  const assistant = await connect(["--server-url", server.url]);
  const since = "now-6h";
  expect((await assistant.ask("status")).text).toContain("hotline_list_labels");
  expect((await assistant.ask("list_labels", { since })).column("labels", "name")).toContain(
    "unit",
  );
  const selector = '{service="checkout"}';
  const versions = await assistant.ask("list_labels", { label: "version", selector, since });
  expect(versions.column("values", "matcher").sort()).toEqual(['version="1.0"', 'version="1.1"']);

  const asked = { source: selector, since };
  for (const tool of ["hot_functions", "hot_stacks", "threads", "list_source_files"]) {
    expect((await assistant.ask(tool, asked)).data.total_samples).toBe(store.samplesOf("checkout"));
  }
  await assistant.ask("callers", { ...asked, function: "compile_pattern" });
  await assistant.ask("export", { ...asked, format: "svg", out_path: "checkout" });
  const change = await assistant.ask("compare", {
    baseline: '{service="checkout",version="1.0"}',
    target: '{service="checkout",version="1.1"}',
    since,
  });
  expect(change.data.baseline_samples).toBe(store.samplesOf("checkout", "1.0"));
  expect(change.rows("functions")[0]).toMatchObject({
    name: "compile_pattern",
    beyond_noise: true,
  });
  expect(await assistant.refusal("hot_functions", { source: '{a="b"}' })).toContain("list_labels");
});
