// Makes docs/web.png from a live capture of the demo: npm run --prefix web screenshot
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { chromium } from "@playwright/test";
import { LAUNCH_OPTIONS, Server, TOP, startWorkload } from "./tests/programs";

const CAPTURE_MS = 22_000;

const home = mkdtempSync(join(tmpdir(), "hotline-web-"));
const server = await Server.start(home);
const browser = await chromium.launch(LAUNCH_OPTIONS);
const workload = startWorkload();
try {
  await server.command("local", "start", { pid: workload.pid, frequency: 499 });
  const page = await browser.newPage({ viewport: { width: 1280, height: 560 } });
  await page.goto(`${server.url}/#device=local`);
  await page.waitForTimeout(CAPTURE_MS);
  await page.screenshot({ path: join(TOP, "docs/web.png") });
} finally {
  await Promise.all([browser.close(), workload.stop(), server.program.stop()]);
  rmSync(home, { recursive: true });
}
