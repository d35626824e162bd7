// hotline report --open
import { existsSync, mkdirSync, readFileSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test as base } from "./fixture";
import { ADDRESS, HOTLINE, Program } from "./programs";

const FOLDED = "r&d;main;parse 30\napp;main;render 70\n";

/** Its temporary files go to `home`/tmp, and its browser writes the address to `home`/opened. */
const test = base.extend<{ report: (...args: string[]) => Program }>({
  report: async ({ home }, use) => {
    const started: Program[] = [];
    const env = { TMPDIR: join(home, "tmp"), BROWSER: join(home, "browser") };
    mkdirSync(env.TMPDIR);
    writeFileSync(env.BROWSER, `#!/bin/sh\necho "$1" >${home}/opened\n`, { mode: 0o755 });
    await use((...args) => {
      started.push(new Program(HOTLINE, ["report", "--open", ...args], env));
      return started.at(-1)!;
    });
    await Promise.all(started.map((program) => program.stop()));
    expect(readdirSync(env.TMPDIR)).toEqual([]);
  },
});

test("a file opens in the browser with its filters", async ({ page, home, report }) => {
  const [file, opened] = [join(home, "app.folded"), join(home, "opened")];
  writeFileSync(file, FOLDED);
  const program = report(file, "--thread", "r&d");
  const [url] = await program.says(ADDRESS);
  await expect.poll(() => existsSync(opened) && readFileSync(opened, "utf8")).toBe(`${url}\n`);
  await page.goto(url);
  await expect(page.getByTestId("facts")).toHaveText("30 samples");
  expect(await program.stop("SIGINT")).toBe(0);
});

test("standard input opens, also at the bare address", async ({ page, report }) => {
  const program = report("-");
  program.child.stdin.end(FOLDED);
  await page.goto(new URL((await program.says(ADDRESS))[0]).origin);
  await expect(page.getByTestId("facts")).toHaveText("100 samples");
});

test("an interrupted import leaves nothing behind", async ({ report }) => {
  const program = report("-");
  // More than a pipe holds, so the import has begun by the time that it is written.
  await new Promise((resolve) => program.child.stdin.write(FOLDED.repeat(50_000), resolve));
  expect(await program.stop("SIGINT")).toBe(1);
});

test("a missing file and a clashing option are refused", async ({ report }) => {
  const missing = report("/no/such.rec");
  expect(await missing.status()).toBe(1);
  expect(missing.output).toContain("/no/such.rec");
  expect(await report("--format", "svg").status()).toBe(2);
});
