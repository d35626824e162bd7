// A fleet's store for the tests: two shards of ClickHouse, which hold two hours of a made-up fleet.
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { test as base, expect } from "./assistant";
import { BUILD, Program, TOP } from "./programs";

export const HOSTILE = `<img src=x onerror=alert(1)>"\\'`;

interface Totals {
  from: number;
  to: number;
  samples: number;
  builds: { service: string; version: string; samples: number }[];
}

export class Store {
  constructor(
    private readonly program: Program,
    readonly url: string,
    readonly sent: Totals,
  ) {}

  samplesOf(service: string, version?: string): number {
    return this.sent.builds
      .filter((build) => build.service === service && build.version === (version ?? build.version))
      .reduce((sum, build) => sum + build.samples, 0);
  }

  async tellFirstShard(verb: "stop" | "start"): Promise<void> {
    this.program.output = "";
    this.program.child.stdin.write(`${verb} 0\n`);
    await this.program.says(/done/);
  }
}

function fill(url: string): Totals {
  const options = ["--hosts", "12", "--services", "3", "--hours", "2", "--interval", "300"];
  const output = execFileSync(join(BUILD, "tests/simulated_fleet"), [
    ...["--to", url, "--label", `team=${HOSTILE}`, ...options],
  ]);
  return JSON.parse(String(output)) as Totals;
}

export const test = base.extend<object, { store: Store }>({
  store: [
    async ({}, use) => {
      const script = join(TOP, "tests/system/clickhouse.py");
      const program = new Program("/usr/bin/python3", ["-B", script]);
      const [said, url] = await program.says(/"url": "([^"]+)"|needs ClickHouse.*/);
      test.skip(!url, said);
      await use(new Store(program, url!, fill(url!)));
      await program.stop();
    },
    { scope: "worker", timeout: 180_000 },
  ],
  serverOptions: ({ store }, use) => use({ args: ["--store", store.url] }),
});

export { expect };
