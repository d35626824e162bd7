// The Trace screen and "Measure calls", with real probes.
import { readdirSync, readlinkSync } from "node:fs";
import type { Locator, Page } from "@playwright/test";
import { expect, test } from "./fixture";
import { expectWidth, frame, SHOP } from "./profiles";
import type { Program, Server } from "./programs";

const TICKS = 'interval:ms:50 { @ticks = count(); printf("tick\\n"); }';

const editor = (page: Page) => page.getByRole("textbox", { name: "Script" });
const runState = (page: Page) => page.getByRole("status", { name: "Run" });
const map = (page: Page, name: string) => page.getByRole("region", { name: `Map ${name}` });

async function openTrace(page: Page, server: Server, fields: Record<string, string> = {}) {
  const address = new URLSearchParams({ screen: "trace", ...fields });
  await page.goto(`${server.url}/#${address.toString()}`);
}

async function run(page: Page, server: Server, fields: Record<string, string>) {
  await openTrace(page, server, fields);
  await page.getByRole("button", { name: "Run", exact: true }).click();
}

async function pair(server: Server, agent: { port: string; code: string }) {
  await server.call("/api/agent/connect", {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ host: "127.0.0.1", port: Number(agent.port), token: agent.code }),
  });
}

async function rowsOf(table: Locator): Promise<string[]> {
  const rows = await table.getByRole("row").allInnerTexts();
  return rows.map((row) => row.replace(/\s+/g, " ").trim());
}

/** How many BPF programs it has loaded. */
function programsOf({ pid }: Program): number {
  const folder = `/proc/${pid}/fd`;
  return readdirSync(folder).filter((fd) => {
    try {
      return readlinkSync(`${folder}/${fd}`).includes("bpf-prog");
    } catch {
      return false;
    }
  }).length;
}

test("an error is marked in place, and the script is in the address", async ({ page, server }) => {
  await page.goto(server.url);
  await page.getByRole("link", { name: "Trace" }).waitFor();
  await page.keyboard.press("T");
  await expect(page.getByRole("alert")).toContainText("hotline serve --allow-trace");
  await page.keyboard.press("e");
  await page.keyboard.type('begin {\nprint("é"); pritn(1);\n}');

  const errors = page.getByRole("list", { name: "Errors and warnings" });
  await expect(errors).toContainText(/Error 2:15 .*pritn/);
  await expect(page.locator("[data-mark=error]").first()).toHaveText("pritn");
  await expect(page.getByRole("button", { name: "Run", exact: true })).toBeDisabled();

  await page.reload();
  await errors.getByRole("button", { name: "2:15" }).click();
  await page.keyboard.press("ArrowLeft");
  for (let left = "pritn".length; left > 0; left--) await page.keyboard.press("Delete");
  await page.keyboard.type("print");
  await expect(page.getByText("No errors")).toBeVisible();
  await expect(editor(page)).toHaveValue('begin {\n  print("é"); print(1);\n}');
});

test("a tool is opened by keyboard, and Back returns the script", async ({ page, server }) => {
  await openTrace(page, server, { script: "begin {}" });
  await expect(editor(page)).toHaveValue("begin {}");
  await page.keyboard.press("l");
  await page.keyboard.type("tcp retrans");
  await expect(page.getByRole("tabpanel").getByRole("button")).toHaveCount(1);
  await page.keyboard.press("ArrowDown");
  await page.keyboard.press("Enter");
  await expect(editor(page)).toHaveValue(/tcp_retransmit/);
  await page.goBack();
  await expect(editor(page)).toHaveValue("begin {}");
});

test("a process is not carried to another device", async ({ page, server, agent }) => {
  await pair(server, agent);
  await openTrace(page, server, { device: "local", pid: "123" });
  await expect(page.getByLabel("Process")).toHaveValue("123");
  const other = await page
    .getByLabel("Device", { exact: true })
    .locator("option:not(:checked)")
    .getAttribute("value");
  await page.goto(`${server.url}/#device=${other}`);
  await expect(editor(page)).toHaveCount(0);
  await page.keyboard.press("T");
  await expect(page.getByLabel("Device", { exact: true })).toHaveValue(other!);
  await expect(page.getByLabel("Process")).toHaveValue("");
});

test("measuring is refused with the flag that allows it", async ({ page, openLive }) => {
  await openLive({ tab: "functions", search: "^subtract_dark$" });
  await page.getByText("subtract_dark", { exact: true }).first().click({ button: "right" });
  await page.getByRole("menuitem", { name: "Measure calls" }).click();
  await expect(page.getByRole("dialog").getByRole("alert")).toContainText("--allow-trace");
});

test("measuring keeps to the thread that is chosen", async ({ page, server, open }) => {
  await open(await server.upload("shop", SHOP), {
    tab: "calls",
    function: "start",
    thread: "worker",
  });
  await expect(page.getByRole("button", { name: "Measure calls" })).toBeVisible();
  const asked = page.waitForRequest("**/api/trace/measure?*");
  await page.keyboard.press("M");
  expect((await asked).url()).toContain("thread=worker");
});

test.describe("with --allow-trace", () => {
  test.skip(process.getuid?.() !== 0, "only root may trace");
  test.use({ serverOptions: { args: ["--allow-trace"] } });

  test("a probe that was searched for is added, and counts", async ({ page, server }) => {
    await openTrace(page, server);
    await editor(page).waitFor();
    await page.keyboard.press("/");
    await page.keyboard.type("tracepoint:sched:sched_sw");
    const probe = page.getByRole("button", { name: "tracepoint:sched:sched_switch" });
    await expect(probe).toContainText("prev_pid");
    await probe.click();
    await page.keyboard.press("Control+Enter");
    await expect(runState(page)).toHaveText("Running with 1 probe");
    await page.keyboard.press("Control+c");
    await expect(map(page, "@")).toContainText(/tracepoint:sched:sched_switch[1-9]/);
  });

  test("maps become tables and charts, and text stays text", async ({ page, server }) => {
    const script = `begin {
      printf("<b>%s</b> %d\\n", str($1), getopt("n", 0));
      @sizes = hist(5); @sizes = hist(6); @sizes = hist(7); @sizes = hist(2048);
      @by["few"] = 2; @by["many"] = 1000; @huge = 0xffffffffffffffff;
      @mean = stats(4); @series = tseries(3, 1s, 5);
      exit(3);
    }`;
    await run(page, server, { script, parameters: "'a b' --n=7" });
    await expect(runState(page)).toHaveText("Ended with status 3");
    await expect(page.getByRole("log")).toHaveText("<b>a b</b> 7");
    expect(await rowsOf(map(page, "@by"))).toEqual(["many 1,000", "few 2"]);
    expect(await rowsOf(map(page, "@huge"))).toEqual(["18446744073709551615"]);
    expect(await rowsOf(map(page, "@mean"))).toEqual(["count 1, average 4, total 4"]);
    await expect(map(page, "@series").getByRole("img")).toHaveAccessibleName(/from 0 to 3/);

    const sizes = await rowsOf(map(page, "@sizes"));
    expect([sizes[0], sizes.at(-1)]).toEqual(["[4, 8) 3 75.0%", "[2K, 4K) 1 25.0%"]);
    const bars = map(page, "@sizes").locator(".amount");
    const [first, last] = [await bars.first().boundingBox(), await bars.last().boundingBox()];
    expect(first!.width / last!.width).toBeCloseTo(3, 1);
  });

  test("earlier prints are kept, and an emptied map says so", async ({ page, server }) => {
    const script = "begin { @n[1] = 5; print(@n); clear(@n); print(@n); exit(); }";
    await run(page, server, { script });
    await expect(map(page, "@n")).toContainText(/print 2 of 2.*It was empty/);
    await page.getByRole("button", { name: "Earlier print" }).click();
    await expect.poll(() => rowsOf(map(page, "@n"))).toEqual(["1 5"]);
  });

  test("a map of stacks is a flame graph", async ({ page, server, workload }) => {
    const script = `profile:hz:499 /pid == ${workload.pid}/ { @[comm, ustack] = count(); }
      interval:ms:500 { print(@); }`;
    await run(page, server, { script, pid: String(workload.pid) });
    await expect(frame(page, "main").or(frame(page, "start_thread")).first()).toBeVisible();
    await page.getByRole("button", { name: "Stop" }).click();
    await expect(runState(page)).toHaveText("Ended");
    await frame(page, "start_thread").first().click();
    await expect(frame(page, "start_thread")).toHaveCount(1);
    await expectWidth(page, "start_thread", 1);
  });

  test("a script runs on behind other screens, and ends with the page", async ({
    page,
    server,
  }) => {
    const idle = programsOf(server.program);
    await run(page, server, { script: TICKS });
    await expect(page.getByRole("log")).toContainText("ticktick");
    await page.getByRole("link", { name: "Recordings" }).click();
    await page.getByRole("link", { name: "running Trace" }).click();
    await expect(editor(page)).toHaveValue(TICKS);
    expect(programsOf(server.program)).toBeGreaterThan(idle);

    await page.reload();
    await expect(page.getByText("Nothing has run yet")).toBeVisible();
    await expect.poll(() => programsOf(server.program)).toBe(idle);
  });

  test("every line of a flood is kept, or counted", async ({ page, server }) => {
    const script = 'begin { for ($i : 0..200000) { printf("%d\\n", $i); } exit(); }';
    await run(page, server, { script });
    await expect(runState(page)).toHaveText("Ended");

    const output = await page.getByRole("region", { name: "Output" }).innerText();
    const figures = [/of ([\d,]+) lines/, /([\d,]+) events?/, /([\d,]+) records?/].map((pattern) =>
      Number(pattern.exec(output)?.[1]?.replaceAll(",", "") ?? 0),
    );
    expect(figures.reduce((sum, figure) => sum + figure)).toBe(200_000);
  });

  test("a function's calls are measured while the dialog is open", async ({
    page,
    server,
    openLive,
  }) => {
    await openLive({ tab: "calls", function: "compress" });
    await expect(page.getByRole("button", { name: "Measure calls" })).toBeVisible();
    const sampling = programsOf(server.program);
    await page.keyboard.press("M");
    const dialog = page.getByRole("dialog", { name: "Calls of compress" });
    await expect(dialog.getByRole("definition").nth(1)).toHaveText(/^[1-9]/);
    await expect(dialog.getByRole("img")).toHaveAccessibleName(/each second, from 0 to [1-9]/);
    await expect(dialog.getByRole("table", { name: "Latency" })).toContainText(/[µm]s\)/);

    expect(programsOf(server.program)).toBeGreaterThan(sampling);
    await dialog.getByRole("button", { name: "Edit the script" }).click();
    await expect.poll(() => programsOf(server.program)).toBe(sampling);
    await expect(editor(page)).toHaveValue(/^\/\/ Calls of compress/);
    await expect(page.getByText("No errors")).toBeVisible();
  });
});

test.describe("through an agent", () => {
  test.skip(process.getuid?.() !== 0, "only root may trace");
  test.use({ agentOptions: { args: ["--allow-trace"] } });

  test("a script runs there, and says when the link ends", async ({ page, server, agent }) => {
    await pair(server, agent);
    await run(page, server, { script: TICKS });
    await expect(page.getByRole("log")).toContainText("tick");
    expect(programsOf(agent.program)).toBeGreaterThan(0);

    await agent.program.stop("SIGKILL");
    await expect(runState(page)).toHaveText("Failed");
    await expect(page.getByRole("region", { name: "Output" })).toContainText("link to the device");
  });
});
