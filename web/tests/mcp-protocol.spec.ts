import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, STATELESS, test } from "./assistant";
import type { Row } from "./assistant";
import { HOTLINE, TOP } from "./programs";

/** PerfLens's tools, each with its arguments; those with ! are required. */
const READING: Record<string, string> = {
  status: "",
  list_sessions: "limit=20 offset=0",
  hot_functions: "source=live event sort=self tid limit=20 offset=0",
  hot_stacks: "source=live event tid limit=10 min_percent=1",
  perf_stat: "source=live",
  list_source_files: "source=live event limit=20 offset=0",
  source_hotlines: "file! source=live event tid limit=15 context=2",
  compare: "baseline! target=live event limit=20",
  threads: "source=live event limit=20 offset=0",
  thread_detail: "tid! event limit=15",
  device_metrics: "kind",
  metrics_history: "kind=system start=0",
};
const ACTING: Record<string, string> = {
  agent_info: "",
  agent_connect: "host! port=9999",
  list_processes: "match limit=30",
  start_profiling: "pid! events frequency=0 duration=0",
  stop_profiling: "",
  collection_pause: "resume=false",
  export: "out_path! source=live format=collapsed event",
};

function request(id: number | string, method: string, params?: object): string {
  return JSON.stringify({ method, params, jsonrpc: "2.0", id });
}

function hello(protocolVersion: string): string {
  return request(0, "initialize", { protocolVersion });
}

/** Sends all the lines, with no newline after the last, and gives what comes back. */
function exchange(home: string, lines: (string | Buffer)[], args: string[] = []): Row[] {
  const input = Buffer.concat(lines.flatMap((line) => [Buffer.from("\n"), Buffer.from(line)]));
  const run = spawnSync(HOTLINE, ["mcp", "--standalone", ...args], {
    input: input.subarray(1),
    env: { TMPDIR: home },
    cwd: home,
    timeout: 50_000,
  });
  expect(run.status, String(run.stderr)).toBe(0);
  return String(run.stdout)
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line) as Row);
}

test("PerfLens's tools are there with their arguments", async ({ connect }) => {
  const { client } = await connect(["--standalone", "--tool-prefix", "perflens"]);
  const { tools } = await client.listTools();
  for (const [name, signature] of Object.entries({ ...READING, ...ACTING })) {
    const schema = tools.find((tool) => tool.name === `perflens_${name}`)!.inputSchema;
    const words = `${signature} response_format=markdown`.trim().split(" ");
    const required = words.filter((word) => word.endsWith("!")).map((word) => word.slice(0, -1));
    expect(schema.required ?? []).toEqual(required);
    for (const [argument = "", fallback] of words.map((word) => word.split(/[=!]/))) {
      const property = schema.properties![argument] as { default?: string | number };
      expect(String(property.default ?? ""), `${name} ${argument}`).toBe(fallback ?? "");
    }
  }
  const status = await client.callTool({ name: "perflens_status" });
  expect(JSON.stringify([tools, status, client.getInstructions()])).not.toContain("hotline_");
});

test("options decide which tools are offered", async ({ connect }) => {
  const reader = await connect(["--standalone", "--read-only"]);
  const { tools } = await reader.client.listTools();
  expect(tools.filter((tool) => !tool.annotations?.readOnlyHint)).toEqual([]);
  const names = await reader.toolNames();
  for (const name of Object.keys(READING)) expect(names).toContain(`hotline_${name}`);
  for (const name of Object.keys(ACTING)) expect(names).not.toContain(`hotline_${name}`);
  await expect(reader.ask("record", { all: true })).rejects.toThrow("--read-only");

  const usual = await connect(["--standalone"]);
  await expect(usual.ask("run_trace", { script: "BEGIN {}" })).rejects.toThrow("--allow-trace");
});

test("the skill and the descriptions name only real tools", async ({ connect }) => {
  const assistant = await connect(["--standalone", "--allow-trace"]);
  const skill = readFileSync(join(TOP, "skills/hotline-profiling/SKILL.md"), "utf8");
  const text = skill + JSON.stringify(await assistant.client.listTools());
  expect(new Set(text.match(/hotline_\w+/g))).toEqual(new Set(await assistant.toolNames()));
});

for (const revision of ["2026-07-28", "2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"]) {
  test(`a client of ${revision} gets what it knows`, async ({ connect }) => {
    const options = revision >= "2026" ? STATELESS : { supportedProtocolVersions: [revision] };
    const assistant = await connect(["--standalone"], options);
    expect(assistant.client.getNegotiatedProtocolVersion()).toBe(revision);
    const [tool] = (await assistant.client.listTools()).tools;
    const { text, data } = await assistant.ask("status");
    expect(text).toContain("standalone");
    expect(tool!.annotations !== undefined).toBe(revision >= "2025-03-26");
    expect(tool!.outputSchema !== undefined).toBe(revision >= "2025-06-18");
    expect(data !== undefined).toBe(revision >= "2025-06-18");
  });
}

test("an unknown revision is told which there are", ({ home }) => {
  const _meta = { "io.modelcontextprotocol/protocolVersion": "2099-01-01" };
  const lines = [
    request(1, "tools/list"),
    request(2, "tools/list", { _meta }),
    hello("2099-01-01"),
  ];
  expect(exchange(home, lines)).toMatchObject([
    { error: { code: -32602 } },
    { error: { code: -32022, data: { supported: expect.arrayContaining(["2026-07-28"]) } } },
    { result: { protocolVersion: "2025-11-25" } },
  ]);
});

test("a bad message gets an error, and the next is served", ({ home }) => {
  const deep = `{"params":${"[".repeat(100_000)}${"]".repeat(100_000)},"id":4}`;
  const cases: [string | Buffer, number | null, number][] = [
    ['{"jsonrpc":', null, -32700],
    [Buffer.from([0x22, 0xff, 0, 0x22]), null, -32700],
    ["7", null, -32600],
    ["[]", null, -32600],
    ['{"jsonrpc":"2.0","id":{},"method":"ping"}', null, -32600],
    ['{"id":2,"method":"ping"}', 2, -32600],
    [request(3, "ping", { pad: '"}'.repeat(4_000_000) }), 3, -32600],
    [deep, 4, -32600],
    [request(5, "resources/list"), 5, -32601],
    [request(6, "tools/call", { name: "nothing" }), 6, -32602],
    [request(7, "tools/call", { name: "hotline_status", arguments: [] }), 7, -32602],
  ];
  const lines = cases.flatMap(([line]) => [line, request("next", "ping")]);
  expect(exchange(home, [hello("2025-06-18"), ...lines]).slice(1)).toMatchObject(
    cases.flatMap(([, id, code]) => [
      { id, error: { code } },
      { id: "next", result: {} },
    ]),
  );
});

test("a byte order mark, CRLF, blank lines and notifications pass quietly", ({ home }) => {
  const notice = '{"jsonrpc":"2.0","method":"notifications/new"}';
  const call = request(1, "tools/call", { name: "hotline_status" });
  const replies = exchange(home, [`\ufeff${hello("2025-11-25")}\r`, "", " \r", notice, call]);
  expect(replies).toMatchObject([{ id: 0 }, { id: 1, result: { structuredContent: {} } }]);
  expect(readdirSync(home)).toEqual([]);
});

test("only 2025-03-26 has batches", ({ home }) => {
  const batch = `[${request(1, "ping")},${request(2, "tools/call", { name: "hotline_status" })}]`;
  expect(exchange(home, [hello("2025-03-26"), batch])[1]).toMatchObject([{ id: 1 }, { id: 2 }]);
  expect(exchange(home, [hello("2025-06-18"), batch])[1]).toMatchObject({
    error: { code: -32600 },
  });
});

test("the end of input ends a recording and a trace, which are answered", ({ home, ledger }) => {
  test.skip(process.getuid?.() !== 0, "only root may trace");
  const script = "interval:s:1 { @n = count(); }";
  const lines = [
    hello("2025-11-25"),
    request(1, "tools/call", {
      name: "hotline_record",
      arguments: { pid: ledger(), seconds: 600 },
    }),
    request(2, "tools/call", { name: "hotline_run_trace", arguments: { script, seconds: 300 } }),
  ];
  const replies = exchange(home, lines, ["--allow-trace"]).slice(1);
  expect(replies).toMatchObject(
    Array(2).fill({ result: { structuredContent: { device: "local" } } }),
  );
});

function statusOf(args: string[], cwd: string, env: NodeJS.ProcessEnv): Row {
  const input = [hello("2025-11-25"), request(1, "tools/call", { name: "hotline_status" })].join(
    "\n",
  );
  const lines = String(spawnSync(HOTLINE, ["mcp", ...args], { input, cwd, env }).stdout).split(
    "\n",
  );
  return (JSON.parse(lines[1]!) as { result: { structuredContent: Row } }).result.structuredContent;
}

test("PerfLens's variable names the server", ({ home, server }) => {
  expect(statusOf([], home, { PERFLENS_MCP_URL: server.url }).server_url).toBe(server.url);
});

test("the root folder is offered neither for exports nor for source", ({ home }) => {
  const status = statusOf(["--standalone"], "/", { TMPDIR: home });
  expect(status).not.toHaveProperty("export_dir");
  expect((status.source_mapping as Row).source_dir).toContain(home);
});
