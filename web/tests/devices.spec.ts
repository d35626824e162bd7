// Starting and steering captures, with real agents and a real workload.
import { join } from "node:path";
import type { Page } from "@playwright/test";
import type { Schema } from "../src/api/client";
import { expect, test } from "./fixture";
import { BUILD, TOP, withCrowd } from "./programs";
import type { Server } from "./programs";

async function samplesShown(page: Page): Promise<number> {
  return parseInt((await page.getByTestId("facts").innerText()).replaceAll(",", ""));
}

async function expectGrowth(page: Page) {
  const before = await samplesShown(page);
  await expect.poll(() => samplesShown(page)).toBeGreaterThan(before);
}

async function deviceOf(server: Server, kind = "local") {
  const { devices } = await server.call<Schema<"DeviceList">>("/api/devices");
  return devices.find((device) => device.kind === kind);
}

async function connect(page: Page, port: string, code: string) {
  await page.getByLabel("Host").fill("127.0.0.1");
  await page.getByLabel("Port").fill(port);
  await page.getByLabel("Pairing code").fill(code);
  await page.getByRole("button", { name: "Connect", exact: true }).click();
}

test("two clicks profile a process of this machine", async ({ page, server, workload }) => {
  await page.goto(server.url);
  await page.getByRole("button", { name: "Profile this machine" }).click();
  await page.getByRole("button", { name: `Profile observatory (${workload.pid})` }).click();
  await expect(page.getByRole("heading", { level: 1 })).toContainText("observatory");
  await expectGrowth(page);
  expect(await deviceOf(server)).toMatchObject({ state: "profiling", pid: workload.pid });
});

test("a capture is paused, resumed, stopped and replayed", async ({ page, server, openLive }) => {
  await openLive();
  await expectGrowth(page);
  for (const [name, state] of [
    ["Pause", "paused"],
    ["Resume", "profiling"],
    ["Stop", "idle"],
  ]) {
    await page.getByRole("button", { name }).click();
    await expect(page.getByRole("banner").getByRole("img", { name: state })).toBeVisible();
    expect((await deviceOf(server))?.state).toBe(state);
  }
  await page.getByRole("link", { name: "Recordings" }).click();
  await page.getByRole("link", { name: "observatory" }).click();
  await expect.poll(() => samplesShown(page)).toBe((await deviceOf(server))?.total_samples);
});

test("the wizard pairs with an agent and passes on every answer", async ({
  page,
  server,
  agent,
  workload,
}) => {
  await page.goto(server.url);
  await page.getByRole("button", { name: "Profile another device" }).click();
  await connect(page, agent.port, "0".repeat(32));
  await expect(page.getByRole("alert")).toContainText(/pairing code/i);
  await connect(page, agent.port, agent.code);

  await page.getByLabel("Find a process").fill(String(workload.pid));
  await expect(page.getByRole("radio", { name: "observatory" }).first()).toBeChecked();
  await page.getByRole("button", { name: "Next" }).click();
  await page.getByLabel("Binary", { exact: true }).fill(join(BUILD, "demo/observatory"));
  await page.getByTitle("Browse for the source folder").click();
  await page.getByRole("button", { name: "demo", exact: true }).click();
  await expect(page.getByRole("dialog")).toContainText(join(TOP, "demo"));
  await page.getByRole("button", { name: "Choose this folder" }).click();
  await page.getByRole("button", { name: "Next" }).click();
  await page.getByLabel("Samples a second").fill("151");
  await page.getByRole("button", { name: "Start profiling" }).click();

  await expectGrowth(page);
  expect(await deviceOf(server, "hotline")).toMatchObject({ pid: workload.pid, frequency: 151 });
  expect(await server.call("/api/config")).toMatchObject({
    binary: join(BUILD, "demo/observatory"),
    source_dir: join(TOP, "demo"),
  });
  await expect(page.getByRole("navigation", { name: "Devices" }).getByRole("link")).toHaveCount(2);

  await agent.program.stop("SIGKILL");
  await expect(page.getByRole("alert")).toContainText("is disconnected");
  expect(await samplesShown(page)).toBeGreaterThan(0);
});

test("settings change while a capture runs", async ({ page, server, openLive }) => {
  await openLive({ counters: true });
  await expect(page.getByRole("figure", { name: "Memory" })).toContainText(/\d%/);
  await expect(page.getByRole("complementary", { name: "Counters" })).toContainText("task-clock");
  await page.getByRole("button", { name: "Settings" }).click();
  await page.getByLabel("Samples a second").fill("77");
  await page.getByLabel("Disk").check();
  await page.getByLabel("Binary", { exact: true }).fill("/no/such/binary");
  await page.getByRole("button", { name: "Apply" }).click();
  await expect(page.getByRole("alert")).toContainText("/no/such/binary");
  await page.getByLabel("Binary", { exact: true }).fill("");
  await page.getByRole("button", { name: "Apply" }).click();

  await expect(page.getByTestId("facts")).toContainText("77 Hz");
  await expect(page.getByRole("figure", { name: "Disk" })).toBeVisible();
  expect(await server.command("local", "configure_metrics")).toMatchObject({ disk: true });
});

test("dragging across a health chart narrows the views", async ({ page, server, openLive }) => {
  // Each kind of reading arrives by itself, and its charts move the others.
  async function expectCharts() {
    for (const name of ["Process", "CPU", "Memory", "Net"]) {
      await expect(page.getByRole("figure", { name })).toBeVisible();
    }
  }
  await openLive();
  await expectCharts();
  await server.command("local", "stop");
  const whole = await server.call<Schema<"Summary">>("/api/summary?device=local");
  await page.reload();
  await expect.poll(() => samplesShown(page)).toBe(whole.samples);
  await expectCharts();

  const chart = page.getByRole("figure", { name: "CPU" }).locator(".sparkline");
  const { x, y, width } = (await chart.boundingBox())!;
  await page.mouse.move(x + width / 4, y + 10);
  await page.mouse.down();
  await page.mouse.move(x + width / 2, y + 10, { steps: 4 });
  await page.mouse.up();
  await expect(page).toHaveURL(/from=/);
  const fields = new URLSearchParams(new URL(page.url()).hash.slice(1));
  expect(Number(fields.get("from")) / whole.duration).toBeCloseTo(0.25, 1);
  expect(Number(fields.get("to")) / whole.duration).toBeCloseTo(0.5, 1);
  await expect.poll(() => samplesShown(page)).toBeLessThan(whole.samples);
});

test("a snapshot compares what follows with what came before", async ({ page, openLive }) => {
  await openLive();
  await expectGrowth(page);
  await page.keyboard.press("b");
  await page.getByRole("button", { name: "Snapshot now" }).press("Enter");
  await expect(page).toHaveURL(/from=([\d.]+)&baseline=[^&]+&baseline_to=\1(&|$)/);
  await page.getByRole("button", { name: "Clear the baseline" }).click();
  await expect(page).toHaveURL(/#device=local$/);
});

test("a process that is not there is reported in the wizard", async ({ page, server }) => {
  await page.goto(`${server.url}/#screen=new&step=process&device=local`);
  await page.getByLabel("Find a process").fill("4194305");
  await page.getByRole("button", { name: "Profile Process (4194305)" }).click();
  await expect(page.getByRole("alert")).toContainText("4194305");
});

test("the wizard says when it cannot search every process", async ({ page, server }) => {
  await withCrowd(async () => {
    await page.goto(`${server.url}/#screen=new&step=process&device=local`);
    await expect(page.getByText("Only the busiest 1,000 of")).toBeAttached();
  });
});
