import { writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Page } from "@playwright/test";
import { expect, test } from "./fixture";
import { frame, perfScript, press, SHOP } from "./profiles";
import { Server } from "./programs";

// The server reads source only below the folders that it is given.
test.use({
  server: async ({ home }, use) => {
    const server = await Server.start(home, ["--source-dir", home]);
    await use(server);
    await server.program.stop();
  },
});

/** 100 samples. `crunch` has 50 on line 9,000 and 20 on line 20, and calls for 30 on line 9,002. */
function crunching(folder: string): string {
  return perfScript(
    [
      { stack: ["main", "crunch@big.c:9000"], samples: 50 },
      { stack: ["main", "crunch@big.c:20"], samples: 20 },
      { stack: ["main", "crunch@big.c:9002", "helper"], samples: 30 },
    ],
    folder,
  );
}

function currentLine(page: Page) {
  return page.getByRole("table", { name: "Source" }).locator("[aria-current]");
}

test("source opens at the hottest line, and steps through the others", async ({
  page,
  server,
  open,
  home,
}) => {
  const lines = Array.from({ length: 10_000 }, (_, i) => `int v${i + 1};`);
  lines[8999] = 'return "<b>hot</b>";';
  writeFileSync(join(home, "big.c"), `\ufeff${lines.join("\r\n")}`);
  await open(await server.upload("run", crunching(home)));

  await frame(page, "crunch").click({ button: "right" });
  await page.getByRole("menuitem", { name: "Source" }).click();
  const line = currentLine(page).getByRole("cell");
  await expect(line).toHaveText(["50.00%", "50.00%", "9000", 'return "<b>hot</b>";']);
  await expect(currentLine(page)).toBeInViewport();
  expect(await page.getByRole("table", { name: "Source" }).getByRole("row").count()).toBeLessThan(
    100,
  );

  await press(page, "f");
  await expect(line).toHaveText(["", "30.00%", "9002", "int v9002;"]);
  await page.getByRole("button", { name: "Next hot line" }).click();
  await expect(line).toHaveText(["20.00%", "20.00%", "20", "int v20;"]);
  await expect(currentLine(page)).toBeInViewport();
  await press(page, "F", "F");
  await expect(page.getByText("Hot line 1 of 3")).toBeVisible();
});

test("each language has its own keywords", async ({ page, server, open, home }) => {
  const keywords = {
    c: "typedef",
    cc: "template",
    rs: "impl",
    go: "defer",
    py: "elif",
    js: "function",
    java: "synchronized",
  };
  const runs = Object.entries(keywords).map(([extension, keyword]) => {
    writeFileSync(join(home, `a.${extension}`), `${keyword} (plain)\n`);
    return { stack: [`in_${extension}@a.${extension}:1`], samples: 1 };
  });
  const id = await server.upload("languages", perfScript(runs, home));

  for (const [extension, keyword] of Object.entries(keywords)) {
    await open(id, { tab: "source", function: `in_${extension}` });
    await expect(currentLine(page).locator(".syntax-keyword")).toHaveText(keyword);
  }
});

test("without the file, its lines' heat is shown with the fix", async ({ page, server, open }) => {
  await open(await server.upload("run", crunching("/gone")), { tab: "source" });

  await expect(page.getByText("The source was not found.").locator("..")).toContainText(/source/i);
  await expect(page.locator(".line-number")).toHaveText(["20", "9000", "9002"]);
});

test("without lines, it says how to get them", async ({ page, server, open }) => {
  await open(await server.upload("shop", SHOP), { tab: "source", function: "parse" });

  await expect(page.getByRole("status").filter({ hasText: "no line numbers" })).toContainText("-g");
});
