// Each test gets a server of its own. It fails if the page throws, breaks its
// Content-Security-Policy, or asks anything of another host.
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test as base, expect } from "@playwright/test";
import { HOTLINE, Program, Server, startWorkload } from "./programs";

type Fields = Record<string, string | number | boolean>;

interface Fixtures {
  home: string;
  serverOptions: { args: string[] };
  agentOptions: { args: string[] };
  server: Server;
  /** Shows a recording, with more fields of the address. */
  open: (recording: string, fields?: Fields) => Promise<void>;
  /** Skips the test where it could not be sampled. */
  workload: Program;
  /** Profiles the workload on this machine, and shows that. */
  openLive: (fields?: Fields) => Promise<void>;
  agent: { program: Program; port: string; code: string };
}

export function maySample(): boolean {
  const paranoia = Number(readFileSync("/proc/sys/kernel/perf_event_paranoid", "utf8"));
  return process.getuid?.() === 0 || paranoia <= 2;
}

function addressOf(server: Server, fields: Fields): string {
  const texts = Object.entries(fields).map(([name, value]) => [name, String(value)]);
  return `${server.url}/#${new URLSearchParams(texts).toString()}`;
}

export const test = base.extend<Fixtures>({
  serverOptions: [{ args: [] }, { option: true }],
  agentOptions: [{ args: [] }, { option: true }],

  home: async ({}, use) => {
    const home = mkdtempSync(join(tmpdir(), "hotline-web-"));
    await use(home);
    rmSync(home, { recursive: true });
  },

  server: async ({ home, serverOptions }, use) => {
    const server = await Server.start(home, serverOptions.args);
    await use(server);
    await server.program.stop();
  },

  page: async ({ page }, use) => {
    const faults: string[] = [];
    page.on("pageerror", (error) => faults.push(String(error.stack)));
    page.on("dialog", (dialog) => faults.push(`a script opened a dialog: ${dialog.message()}`));
    page.on("console", (message) => {
      if (/Content.Security.Policy/i.test(message.text())) faults.push(message.text());
    });
    page.on("request", (request) => {
      if (!/^(http:\/\/127\.0\.0\.1:|(data|blob|file):)/.test(request.url())) {
        faults.push(`it asked for ${request.url()}`);
      }
    });
    await use(page);
    expect(faults).toEqual([]);
  },

  open: async ({ page, server }, use) => {
    await use(async (recording, fields) => {
      await page.goto(addressOf(server, { recording, ...fields }));
    });
  },

  workload: async ({}, use) => {
    test.skip(!maySample(), "only root may sample on this machine");
    const workload = startWorkload();
    await use(workload);
    await workload.stop();
  },

  openLive: async ({ page, server, workload }, use) => {
    await use(async (fields) => {
      await server.command("local", "start", { pid: workload.pid });
      await page.goto(addressOf(server, { device: "local", ...fields }));
    });
  },

  agent: async ({ agentOptions }, use) => {
    const listening = "agent --listen --bind 127.0.0.1 --port 0".split(" ");
    const program = new Program(HOTLINE, [...listening, ...agentOptions.args]);
    const [, port = ""] = await program.says(/127\.0\.0\.1:(\d+)/);
    const [, code = ""] = await program.says(/pairing code: (\S+)/i);
    await use({ program, port, code });
    await program.stop();
  },
});

export { expect };
