import { defineConfig } from "@playwright/test";
import { BUILD, LAUNCH_OPTIONS } from "./tests/programs";

export default defineConfig({
  testDir: "tests",
  outputDir: `${BUILD}/web-tests`,
  workers: 1,
  timeout: 120_000,
  expect: { timeout: 30_000 },
  use: {
    viewport: { width: 1280, height: 720 },
    launchOptions: LAUNCH_OPTIONS,
    screenshot: "only-on-failure",
    actionTimeout: 30_000,
  },
});
