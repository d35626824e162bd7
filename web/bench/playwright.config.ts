// For bench/page.py.
import { defineConfig } from "@playwright/test";
import tests from "../playwright.config";

export default defineConfig({ ...tests, testDir: ".", testMatch: "measures.ts", timeout: 600_000 });
