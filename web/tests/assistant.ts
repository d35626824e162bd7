// `hotline mcp` as an assistant meets it. The SDK checks each answer against its output schema.
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { Client } from "@modelcontextprotocol/client";
import type { ClientOptions } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { test as base, expect, maySample } from "./fixture";
import { HOTLINE, Program, TOP } from "./programs";

export const LEDGER = join(TOP, "tests/workloads/ledger.c");
export const STATELESS: ClientOptions = { versionNegotiation: { mode: { pin: "2026-07-28" } } };

export type Row = Record<string, unknown>;

/** Gives the program's path. */
export function compile(source: string, folder: string): string {
  const path = join(folder, basename(source, ".c"));
  execFileSync("cc", ["-O2", "-g", "-pthread", "-o", path, source]);
  return path;
}

export class Answer {
  constructor(
    readonly text: string,
    readonly data: Row,
  ) {}

  rows(field: string): Row[] {
    return this.data[field] as Row[];
  }

  column(field: string, name: string): unknown[] {
    return this.rows(field).map((row) => row[name]);
  }
}

export class Assistant {
  constructor(
    readonly client: Client,
    private readonly home: string,
  ) {}

  private async call(tool: string, args: Row, fails: boolean): Promise<Answer> {
    const result = await this.client.callTool({ name: `hotline_${tool}`, arguments: args });
    const text = result.content.map((part) => (part.type === "text" ? part.text : "")).join("");
    expect(result.isError ?? false, text).toBe(fails);
    return new Answer(text, result.structuredContent as Row);
  }

  ask(tool: string, args: Row = {}): Promise<Answer> {
    return this.call(tool, args, false);
  }

  async refusal(tool: string, args: Row = {}): Promise<string> {
    return (await this.call(tool, args, true)).text;
  }

  /** Gives the session's id. */
  async openFolded(lines: string[]): Promise<unknown> {
    const path = join(this.home, "stacks.folded");
    writeFileSync(path, lines.join("\n"));
    return (await this.ask("open_profile", { path })).data.source;
  }

  async toolNames(): Promise<string[]> {
    return (await this.client.listTools()).tools.map((tool) => tool.name);
  }
}

interface Fixtures {
  /** `args` must name a server or forbid looking for one. */
  connect: (args: string[], options?: ClientOptions) => Promise<Assistant>;
  /** Starts a program to be profiled, which ends with the test. */
  start: (path: string, args: string[]) => Program;
  /** Starts tests/workloads/ledger.c, and gives its pid. */
  ledger: (audits?: number) => number;
}

export const test = base.extend<Fixtures>({
  connect: async ({ home }, use) => {
    const clients: Client[] = [];
    const faults: Error[] = [];
    await use(async (args, options = STATELESS) => {
      const client = new Client({ name: "test", version: "1" }, options);
      const env = { HOME: home, TMPDIR: home };
      clients.push(client);
      client.onerror = (error) => faults.push(error);
      await client.connect(
        new StdioClientTransport({ command: HOTLINE, args: ["mcp", ...args], cwd: home, env }),
      );
      await client.listTools();
      return new Assistant(client, home);
    });
    for (const client of clients) await client.close();
    // A report of progress may cross its call's cancellation or reply.
    expect(faults.filter((fault) => !fault.message.includes("progress"))).toEqual([]);
  },

  start: async ({}, use) => {
    test.skip(!maySample(), "only root may sample on this machine");
    const programs: Program[] = [];
    await use((path, args) => {
      const program = new Program(path, args);
      programs.push(program);
      return program;
    });
    for (const program of programs) await program.stop();
  },

  ledger: async ({ home, start }, use) => {
    const path = compile(LEDGER, home);
    await use((audits = 1) => start(path, [String(audits)]).pid);
  },
});

export { expect };
