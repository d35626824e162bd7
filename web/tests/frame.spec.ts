// The frame around the views: files, filters, the address, keys, login and a lost server.
import { readFileSync } from "node:fs";
import type { Page } from "@playwright/test";
import type { Schema } from "../src/api/client";
import { expect, test } from "./fixture";
import { Server } from "./programs";

const FOLDED = "app;main;parse 30\napp;main;render 70\n";

function perfScript(thread: string, event: string, leaf: string, seconds: number[]): string {
  const sample = (second: number) =>
    `${thread} ${100 + second}.000000: 1 ${event}:\n` +
    `\t1010 ${leaf}+0x10 (/opt/app)\n\t2010 main+0x10 (/opt/app)\n\n`;
  return seconds.map(sample).join("");
}

const TIMED =
  perfScript("reader 11", "cycles", "parse", [0, 1, 2, 3]) +
  perfScript("writer 12", "cycles", "render", [4, 5, 6, 7, 8, 9]) +
  perfScript("writer 12", "page-faults", "render", [9, 10]);

function expectSamples(page: Page, count: number) {
  return expect(page.getByTestId("facts")).toHaveText(new RegExp(`^${count} sample`));
}

async function drop(page: Page, name: string, content: string) {
  const dataTransfer = await page.evaluateHandle(
    (file) => {
      const transfer = new DataTransfer();
      transfer.items.add(new File([file.content], file.name));
      return transfer;
    },
    { name, content },
  );
  await page.getByRole("main").dispatchEvent("drop", { dataTransfer });
}

test("a dropped file opens, and a bad one says why not", async ({ page, server }) => {
  await page.goto(server.url);
  await expect(page.getByRole("link", { name: "This machine" })).toHaveCount(2);
  await drop(page, "app.folded", FOLDED);
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("app.folded");
  await expectSamples(page, 100);
  await drop(page, "letter.txt", "Dear reader,\nthis is no profile.\n");
  await expect(page.getByRole("alert")).toContainText("Cannot open letter.txt");
  await expectSamples(page, 100);
});

test("recordings are imported, exported, and deleted once confirmed", async ({ page, server }) => {
  const total = async () =>
    (await server.call<Schema<"SessionListResponse">>("/api/sessions")).total;
  await page.goto(`${server.url}/#screen=recordings`);
  await expect(page.getByText("No recordings yet")).toBeVisible();
  const chooser = page.waitForEvent("filechooser");
  await page.getByRole("button", { name: "Import a file" }).click();
  await (
    await chooser
  ).setFiles({ name: "a", mimeType: "text/plain", buffer: Buffer.from(FOLDED) });
  await expectSamples(page, 100);
  await page.goBack();

  await page.getByRole("button", { name: "Export" }).click();
  const download = page.waitForEvent("download");
  await page.getByRole("link", { name: "Folded stacks" }).click();
  expect(readFileSync(await (await download).path(), "utf8")).toBe(FOLDED);

  await page.getByRole("button", { name: "Delete a" }).click();
  await page.getByRole("button", { name: "Keep it" }).click();
  expect(await total()).toBe(1);
  await page.getByRole("button", { name: "Delete a" }).click();
  await page.getByRole("button", { name: "Delete", exact: true }).click();
  await expect(page.getByText("No recordings yet")).toBeVisible();
  expect(await total()).toBe(0);
});

test("every export downloads", async ({ page, server, open }) => {
  await open(await server.upload("timed", TIMED));
  await page.getByRole("button", { name: "Export" }).click();
  const links = page.getByRole("dialog", { name: "Export" }).getByRole("link");
  await expect(links).toHaveCount(9);
  for (const link of await links.all()) {
    await expect(
      await page.request.get(`${server.url}/${await link.getAttribute("href")}`),
    ).toBeOK();
  }
});

test("filters are set by keys alone, and Back undoes each", async ({ page, server, open }) => {
  await open(await server.upload("timed", TIMED), { event: "cycles" });
  await expectSamples(page, 10);
  await page.keyboard.press("a");
  await expect(page.getByRole("button", { name: "writer (12)" })).toBeVisible();
  await page.keyboard.type("writ\n");
  await expectSamples(page, 6);
  await page.keyboard.press("t");
  await expect(page.getByLabel("From")).toBeFocused();
  await page.keyboard.type("6.5\n");
  await expectSamples(page, 3);
  await page.keyboard.press("e");
  await expect(page.getByRole("button", { name: "cycles 3 samples" })).toBeFocused();
  await page.keyboard.press("ArrowDown");
  await page.keyboard.press("Enter");
  await expect(page).toHaveURL(/event=page-faults/);

  for (const samples of [3, 6, 10]) {
    await page.goBack();
    await expectSamples(page, samples);
  }
  await page.goForward();
  await page.reload();
  await expect(page.getByRole("button", { name: "Thread filter: writer (12)" })).toBeVisible();
});

test("a saved recording becomes the baseline", async ({ page, server, open }) => {
  const before = await server.upload("before", FOLDED);
  await open(await server.upload("after", "app;main;parse 5\n"));
  await page.getByRole("button", { name: "Baseline" }).click();
  await page.getByRole("button", { name: /^before/ }).click();
  await expect(page.getByRole("button", { name: "Baseline: vs before" })).toBeVisible();
  expect(page.url()).toContain(`baseline=${before}`);
});

test("cut stacks and missing symbols are shown", async ({ page, server, open }) => {
  await open(await server.upload("gaps", "app;[truncated];parse 30\napp;main;[app+0x12] 70\n"));
  await page.getByRole("button", { name: /Show \d warnings/ }).click();
  const warnings = page.getByRole("region", { name: "Warnings" }).getByRole("listitem");
  await expect(warnings.filter({ hasText: "Cut stacks" })).toContainText(/30 stacks.*Fix:/);
  await expect(warnings.filter({ hasText: "Missing symbols" })).toContainText(/70(\.0+)?%.*Fix:/);
});

test("hostile names stay text", async ({ page, server, open }) => {
  const name = "<img src=x onerror=alert(1)>";
  await open(await server.upload(name, perfScript(`${name} 11`, "cycles", name, [0, 1])));
  await expect(page.getByRole("heading", { level: 1 })).toHaveText(name);
  await page.keyboard.press("a");
  await page.getByRole("button", { name }).click();
  await expect(page.getByRole("button", { name: `Thread filter: ${name}` })).toBeVisible();
  await expect(page.locator("main img")).toHaveCount(0);
  await page.keyboard.press("r");
  await expect(page.getByRole("link", { name })).toBeVisible();
  await expect(page.locator("main img")).toHaveCount(0);
});

test("the page has a strict policy, and is under 300 KB", async ({ page, server }) => {
  const policy = (await page.goto(server.url))?.headers()["content-security-policy"];
  expect(policy).toContain("default-src 'none'");
  expect(policy).not.toContain("unsafe");
  const sizes = await page.evaluate(() =>
    (performance.getEntriesByType("resource") as PerformanceResourceTiming[])
      .filter(({ name }) => /\.(js|css)$/.test(name))
      .map(({ encodedBodySize }) => encodedBodySize),
  );
  expect(sizes).toHaveLength(2);
  expect(sizes[0]! + sizes[1]!).toBeLessThan(300_000);
});

test("the theme follows the system until it is chosen", async ({ page, server }) => {
  await page.emulateMedia({ colorScheme: "dark" });
  await page.goto(server.url);
  await expect(page.locator("html")).toHaveCSS("color-scheme", "dark");
  await page.getByRole("button", { name: "Use the light theme" }).click();
  await page.reload();
  await expect(page.locator("html")).toHaveCSS("color-scheme", "light");
});

test("the help lists the keys, and gives the focus back", async ({ page, server }) => {
  await page.goto(server.url);
  const button = page.getByRole("button", { name: "Keyboard shortcuts" });
  await button.press("?");
  await expect(page.getByRole("dialog")).toContainText("New profile");
  await page.keyboard.press("Escape");
  await expect(button).toBeFocused();
});

test("a link to a recording that has gone leads on", async ({ page, open }) => {
  await open("gone");
  await page.getByRole("link", { name: "See the devices and recordings" }).click();
  await expect(page.getByRole("button", { name: "Profile this machine" })).toBeVisible();
});

test("the page says when the server is lost, and recovers", async ({
  page,
  server,
  home,
  open,
}) => {
  await open(await server.upload("app", FOLDED));
  await expectSamples(page, 100);
  await server.program.stop("SIGKILL");
  await expect(page.getByRole("alert").first()).toContainText("The server does not answer");
  await expectSamples(page, 100);
  const again = await Server.start(home, ["--http-port", new URL(server.url).port]);
  try {
    await expect(page.getByRole("alert")).toHaveCount(0);
  } finally {
    await again.program.stop();
  }
});

test.describe("with a login token", () => {
  const token = "a-token-for-this-test";
  test.use({ serverOptions: { args: ["--login-token", token] } });

  test("the form refuses a wrong token and takes the right one", async ({ page, server }) => {
    await page.goto(server.url);
    await page.getByLabel("Login token").fill("wrong");
    await page.keyboard.press("Enter");
    await expect(page.getByRole("alert")).toBeVisible();
    await page.getByLabel("Login token").fill(token);
    await page.keyboard.press("Enter");
    await expect(page.getByRole("link", { name: "This machine" })).toHaveCount(2);
  });

  test("a token in the address is used and removed", async ({ page, server }) => {
    await page.goto(`${server.url}/#token=${token}`);
    await expect(page.getByRole("link", { name: "This machine" })).toHaveCount(2);
    expect(page.url()).not.toContain(token);
  });
});
