import { execFileSync } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { compile, expect, LEDGER, test as base } from "./assistant";
import type { Assistant } from "./assistant";
import { HOTLINE, Program, Server, TOP, withCrowd } from "./programs";

const PLANTED_LINE =
  readFileSync(LEDGER, "utf8")
    .split("\n")
    .findIndex((line) => line.includes("planted")) + 1;
const WAITS = join(TOP, "tests/workloads/waits.c");
const STACKS = ["app;main;parse;copy 600", "app;main;render;copy 300", "log;main;flush 100"];
const BYTES_PER_ANSWER = 6000;

const test = base.extend<{ backend: string; assistant: Assistant }>({
  backend: ["standalone", { option: true }],

  assistant: async ({ backend, home, connect }, use) => {
    const server = backend === "server" ? await Server.start(home, ["--allow-trace"]) : undefined;
    const place = server ? ["--server-url", server.url] : ["--source-dir", TOP];
    await use(await connect([...place, "--allow-trace"]));
    await server?.program.stop();
  },
});

/** Gives the session's id. */
async function gather(assistant: Assistant, pid: number): Promise<unknown> {
  const { source } = (await assistant.ask("start_profiling", { pid, frequency: 999 })).data;
  await expect
    .poll(async () => (await assistant.ask("status")).data.live_samples, { timeout: 60_000 })
    .toBeGreaterThan(500);
  await assistant.ask("stop_profiling");
  return source;
}

/** A letter for each thread, as ps shows it. */
function threadStates(pid: number): string {
  const state = (tid: string) =>
    readFileSync(`/proc/${pid}/task/${tid}/stat`, "utf8").split(" ")[2];
  return readdirSync(`/proc/${pid}/task`).map(state).join("");
}

async function localState(assistant: Assistant): Promise<unknown> {
  return (await assistant.ask("status")).column("devices", "state")[0];
}

for (const backend of ["standalone", "server"]) {
  test.describe(backend, () => {
    test.use({ backend });

    test("the tools lead from a live process to its hot line", async ({ assistant, ledger }) => {
      const pid = ledger();
      expect((await assistant.ask("status")).data.backend).toBe(backend);
      const processes = await assistant.ask("list_processes", { match: "LEDGER" });
      expect(processes.column("processes", "pid")).toContain(pid);
      const source = await gather(assistant, pid);

      expect((await assistant.ask("threads")).rows("threads")).toMatchObject([
        { tid: pid, comm: "ledger", percent: 100, top_function: "checksum" },
      ]);
      const functions = await assistant.ask("hot_functions", { source, tid: pid });
      expect(functions.data).toMatchObject({ lost_samples: 0, event: "cpu-clock" });
      expect(functions.column("functions", "name")[0]).toBe("checksum");
      const detail = await assistant.ask("thread_detail", { tid: pid });
      const path = detail.column("stacks", "path")[0] as string[];
      expect(path.slice(-3)).toEqual(["main", "settle", "checksum"]);
      expect((await assistant.ask("list_source_files")).column("files", "path")[0]).toBe(LEDGER);
      const lines = await assistant.ask("source_hotlines", { file: "ledger.c" });
      expect(lines.data.hottest_line).toBe(PLANTED_LINE);
      expect(lines.text).toMatch(new RegExp(`\\| ${PLANTED_LINE} \\| yes .*planted`));
      const calls = await assistant.ask("function_hotlines", {
        function: "settle",
        limit: 1,
        context: 0,
      });
      expect(calls.column("lines", "code")).toEqual(["    checksum(sink);"]);

      expect((await assistant.ask("perf_stat")).data.counters).toHaveProperty("task-clock");
      expect((await assistant.ask("list_sessions")).column("sessions", "session_id")).toEqual([
        source,
      ]);
    });

    test("a comparison finds the planted regression", async ({ assistant, ledger }) => {
      const baseline = await gather(assistant, ledger(1));
      const target = await gather(assistant, ledger(9));
      const rows = (await assistant.ask("compare", { baseline, target })).rows("functions");
      // On a crowded machine, the kernel's share of so short a run can jump too.
      const grown = rows.filter(
        (row) => row.module === "ledger" && row.beyond_noise && Number(row.delta_percent) > 15,
      );
      expect(grown.map((row) => row.name)).toEqual(["audit"]);
    });

    test("a recording reports progress, lets others be answered, and stops when cancelled", async ({
      assistant,
      ledger,
    }) => {
      const reports: { progress: number; total?: number }[] = [];
      const cancelling = new AbortController();
      const recording = assistant.client.callTool(
        { name: "hotline_record", arguments: { pid: ledger(), seconds: 100 } },
        { signal: cancelling.signal, onprogress: (report) => reports.push(report) },
      );
      await expect.poll(() => localState(assistant)).toBe("profiling");
      await expect.poll(() => reports.length).toBeGreaterThan(1);
      expect(reports[1]!.progress).toBeGreaterThan(reports[0]!.progress);
      expect(reports[1]!.total).toBe(100);
      await expect
        .poll(async () => (await assistant.ask("metrics_history")).data.summary)
        .toHaveProperty(["mem.total_kb", "mean"]);
      expect((await assistant.ask("device_metrics")).data.frames).toHaveProperty("system.mem");
      cancelling.abort();
      await expect(recording).rejects.toThrow();
      await expect.poll(() => localState(assistant)).toBe("idle");
    });

    test("a file's functions, stacks and calls have its figures", async ({ assistant }) => {
      const source = await assistant.openFolded(STACKS);
      const top = await assistant.ask("hot_functions", { source, limit: 1 });
      expect(top.data).toMatchObject({
        total_samples: 1000,
        coverage_percent: 90,
        functions: [{ name: "copy", self_samples: 900, self_percent: 90 }],
        page: { has_more: true, next_offset: 1 },
      });
      const asJson = await assistant.ask("hot_functions", { source, response_format: "json" });
      expect(JSON.parse(asJson.text)).toEqual(asJson.data);
      const stacks = await assistant.ask("hot_stacks", { source, min_percent: 20 });
      expect(stacks.column("stacks", "self_samples")).toEqual([600, 300]);
      expect((await assistant.ask("callers", { source, function: "copy" })).data).toMatchObject({
        callers: [
          { name: "parse", call_samples: 600, percent_of_function: 66.67 },
          { name: "render", call_samples: 300 },
        ],
      });
      const callees = await assistant.ask("callees", { source, function: "main" });
      expect(callees.column("callees", "name")).toEqual(["parse", "render", "flush"]);
      expect((await assistant.ask("threads", { source })).column("threads", "percent")).toEqual([
        90, 10,
      ]);
    });

    test("a list of processes that is cut says so", async ({ assistant }) => {
      await withCrowd(async () => {
        const answer = await assistant.ask("list_processes", { match: "no such program" });
        expect(answer.text).toContain("Only the busiest 1000 of");
      });
    });

    test("mistakes are answered with their fix", async ({ assistant, home }) => {
      expect(await assistant.refusal("hot_functions")).toContain("no live profile");
      expect(await assistant.refusal("threads", { source: "a/b" })).toContain("list_sessions");
      expect(await assistant.refusal("hot_stacks", { limit: "many" })).toContain("whole number");
      expect(await assistant.refusal("hot_stacks", { session: "a" })).toContain("source");
      expect(await assistant.refusal("record")).toContain("one of pid");
      const source = await assistant.openFolded(STACKS);
      expect(await assistant.refusal("waits", { source })).toContain("off-cpu");
      expect(await assistant.refusal("open_profile", { path: "-" })).toContain("No such file");
      execFileSync("mkfifo", [join(home, "pipe")]);
      expect(await assistant.refusal("open_profile", { path: "~/pipe" })).toContain("not a file");
    });

    test("a hang is found, in microseconds", async ({ assistant, start, home }) => {
      test.skip(process.getuid?.() !== 0, "only root sees every kind of wait");
      const program = start(compile(WAITS, home), ["hung"]);
      const { pid } = program;
      await expect.poll(() => threadStates(pid)).toBe("SS");
      const { data } = await assistant.ask("record", { pid, mode: "off-cpu", seconds: 1 });
      expect(data).toMatchObject({
        event: "off-cpu",
        weight_unit: "microseconds",
        sleep_percent: 100,
        io_percent: 0,
        runnable_percent: 0,
      });
      const threads = (await assistant.ask("threads")).rows("threads");
      const locker = threads.find((thread) => thread.comm === "locker")!;
      expect(locker.top_wait).toContain("wait_for_lock < locker");
      const [wait] = (await assistant.ask("waits", { tid: pid })).rows("waits");
      expect(wait).toMatchObject({ kind: "sleep", percent: 100 });
      expect(wait!.place).toContain("< receive < descend");
      expect(Number(wait!.microseconds) / 1e6 / Number(data.seconds)).toBeCloseTo(1, 0);
      const lines = await assistant.ask("function_hotlines", { function: "wait_for_lock" });
      expect(lines.text).toMatch(/\| yes .*pthread_mutex_lock/);
      expect(await assistant.refusal("list_source_files")).toContain("hotline_waits");
    });

    test("a script is checked, run and summed up", async ({ assistant }) => {
      test.skip(process.getuid?.() !== 0, "only root may trace");
      const probe = "tracepoint:sched:sched_switch";
      const found = await assistant.ask("list_probes", { pattern: "tracepoint:sched:*switch" });
      expect(found.column("probes", "name")).toContain(probe);
      expect((await assistant.ask("describe_probe", { probe })).text).toContain("next_pid");
      expect(
        (await assistant.ask("check_trace", { script: "BEGIN {\n  f();\n}" })).data,
      ).toMatchObject({ ok: false, diagnostics: [{ line: 2, column: 3 }] });
      const script = `BEGIN { @a["x"] = 1; @a["y"] = 7; @b = (uint64)-1; @h = hist(5);
                              printf("a%d\\n", $1); }`;
      const run = await assistant.ask("run_trace", { script, seconds: 1, parameters: ["4"] });
      expect(run.data).toMatchObject({
        lost_events: 0,
        output: ["a4"],
        maps: [
          { key: "y", value: "7" },
          { key: "x", value: "1" },
          { map: "@b", value: "18446744073709551615" },
          { map: "@h", buckets: ["4..7: 1"] },
        ],
      });
      const unsafe = { script: 'BEGIN { system("true"); }' };
      expect(await assistant.refusal("run_trace", unsafe)).toContain("unsafe");
    });
  });
}

test("huge names stay within the cap, are paged, and can be passed back", async ({ assistant }) => {
  const name = (i: number) => `std::sort<${"vector<é>, ".repeat(300)}${i}${"_".repeat(999)}>`;
  const chain = Array.from({ length: 60 }, (_, i) => name(100 + i)).join(";");
  const lines = Array.from({ length: 40 }, (_, i) => `app;${chain};from${i};${name(i)} ${90 - i}`);
  const source = await assistant.openFolded(lines);
  for (const max_tokens of [undefined, 500]) {
    for (const [tool, args] of Object.entries({
      hot_functions: { source, limit: 100 },
      hot_stacks: { source, limit: 100, depth: 256 },
      compare: { baseline: source, target: source },
    })) {
      const { text, data } = await assistant.ask(tool, { ...args, max_tokens });
      for (const form of [text, JSON.stringify(data)]) {
        expect(Buffer.byteLength(form)).toBeLessThanOrEqual(max_tokens ? 1500 : BYTES_PER_ANSWER);
      }
      expect(text).toMatch(/offset=[1-9]/);
    }
  }
  const first = await assistant.ask("hot_functions", { source });
  const offset = first.rows("functions").length;
  const [next] = (await assistant.ask("hot_functions", { source, offset })).rows("functions");
  expect(next!.self_samples).toBe(90 - offset);
  const callers = await assistant.ask("callers", { source, function: next!.name });
  expect(callers.column("callers", "name")).toEqual([`from${offset}`]);
});

test("a deep stack loses the way into the kernel first", async ({ assistant }) => {
  const kernel = Array.from({ length: 20 }, (_, i) => `k${i}_[k]`).join(";");
  const source = await assistant.openFolded([`app;a;b;c;d;e;f;read;${kernel} 1`]);
  const path = async (depth: number) =>
    String((await assistant.ask("hot_stacks", { source, depth })).column("stacks", "path")[0]);
  expect(await path(16)).toMatch(/a,b,c,d,e,f,read,\[17 kernel\],k17,k18,k19$/);
  expect(await path(4)).toMatch(/^\w+,\[2[45] more\],k18,k19$/);
});

test("a wall capture tells running from waiting", async ({ assistant, start, home }) => {
  test.skip(process.getuid?.() !== 0, "only root sees every kind of wait");
  const { pid } = start(compile(WAITS, home), ["known", "120"]);
  await assistant.ask("start_profiling", { pid, mode: "wall" });
  await expect
    .poll(async () => (await assistant.ask("status")).data.live_samples)
    .toBeGreaterThan(400);
  await assistant.ask("stop_profiling");
  const { data, text } = await assistant.ask("waits", { tid: pid });
  const shares = ["running", "sleep", "io", "runnable"].map((kind) =>
    Number(data[`${kind}_percent`]),
  );
  expect(shares.reduce((sum, share) => sum + share)).toBeCloseTo(100, 1);
  expect(data.running_percent).toBeGreaterThan(0);
  expect(text).toMatch(/`sleep` .*long_nap < converse/);
});

test("a runtime's notice reaches every answer", async ({ assistant, start }) => {
  const node = start(process.execPath, [
    "-e",
    "console.log('up'); while (process.uptime() < 120);",
  ]);
  await node.says(/up/);
  const source = await gather(assistant, node.pid);
  for (const tool of ["hot_functions", "threads"]) {
    const { text } = await assistant.ask(tool, { source, max_tokens: 500 });
    expect(text).toMatch(/`notice` .*start node with --perf-basic-prof/);
  }
});

test("a function's calls are counted and timed", async ({ assistant, start, home }) => {
  test.skip(process.getuid?.() !== 0, "only root may trace");
  const { pid } = start(compile(WAITS, home), ["known", "120"]);
  await assistant.ask("record", { pid, mode: "wall", seconds: 1 });
  const measured = await assistant.ask("measure_calls", { function: "short_nap", seconds: 2 });
  // It sleeps for 3 ms, ten times in each turn of at least 190 ms.
  expect(measured.data.calls).toBeGreaterThan(0);
  expect(measured.data.calls_per_second).toBeLessThan(80);
  expect(measured.data.median_under_ns).toBeGreaterThan(3e6);
  expect(measured.column("latency", "to_ns")[0]).toBeGreaterThan(3e6);
});

test("names stay data in Markdown", async ({ assistant }) => {
  const source = await assistant.openFolded(["app;a|b`` # <img>\x1b[2J 5"]);
  const { text } = await assistant.ask("hot_functions", { source });
  expect(text).toContain("| ``` a\\|b`` # <img>\\x1b[2J ``` |");
});

test("answers warn of cut stacks, missing names and few samples", async ({ assistant }) => {
  const source = await assistant.openFolded(["app;[truncated];f 30", "app;main;[unknown] 70"]);
  const { data, text } = await assistant.ask("hot_stacks", { source });
  expect(data).toMatchObject({ total_samples: 100, cut_stacks: 30, unnamed_percent: 70 });
  expect(text).toContain("did not reach the root");
  expect(text).toContain("only 100 samples");
});

test("exports are new files below the stated folder", async ({ connect, home }) => {
  const folder = join(home, "out");
  const beside = join(home, "outer");
  for (const path of [folder, beside, join(folder, "deep")]) mkdirSync(path);
  symlinkSync(beside, join(folder, "door"));
  symlinkSync(join(beside, "a.txt"), join(folder, "link.txt"));
  writeFileSync(join(folder, "mine.txt"), "mine");
  const assistant = await connect(["--standalone", "--export-dir", folder]);
  const source = await assistant.openFolded(STACKS);

  const { data } = await assistant.ask("export", { source, out_path: "deep/a" });
  expect(data.path).toBe(join(folder, "deep/a.collapsed"));
  expect(readFileSync(String(data.path), "utf8")).toContain("main;parse;copy 600\n");
  for (const [out_path, reason] of Object.entries({
    "../outer/a": "outside",
    [join(beside, "a")]: "outside",
    "door/a": "outside",
    "link.txt": "exists",
    "mine.txt": "exists",
    ".profile": "hidden",
  })) {
    expect(await assistant.refusal("export", { source, out_path })).toContain(reason);
  }
  expect(readdirSync(beside)).toEqual([]);
  expect(readFileSync(join(folder, "mine.txt"), "utf8")).toBe("mine");
});

test("the hot line is named even without its source", async ({ connect, ledger }) => {
  const assistant = await connect(["--standalone"]);
  const { source } = (await assistant.ask("record", { pid: ledger(), seconds: 2 })).data;
  const { data, text } = await assistant.ask("source_hotlines", { source, file: "ledger.c" });
  expect(data).toMatchObject({ found: false, hottest_line: PLANTED_LINE });
  expect(text).toContain("--source-dir");
});

test("an agent is dialled, paused and profiled", async ({ connect, agent, ledger }) => {
  const assistant = await connect(["--standalone"]);
  const address = { host: "127.0.0.1", port: Number(agent.port), token: agent.code };
  const { device } = (await assistant.ask("agent_connect", address)).data;
  await assistant.ask("start_profiling", { pid: ledger() });
  await assistant.ask("collection_pause");
  expect((await assistant.ask("agent_info")).data).toMatchObject({ device, state: "paused" });
  await assistant.ask("collection_pause", { resume: true });
  await expect
    .poll(async () => (await assistant.ask("status")).data.live_samples)
    .toBeGreaterThan(30);
  expect((await assistant.ask("hot_functions")).column("functions", "name")[0]).toBe("checksum");
});

test("the end of input stops a capture on a server", async ({ connect, server, ledger }) => {
  const assistant = await connect(["--server-url", server.url]);
  await assistant.ask("start_profiling", { pid: ledger() });
  await assistant.client.close();
  await expect.poll(async () => (await server.command("local", "status")).state).toBe("idle");
});

test("a server is reached over HTTPS with its login token", async ({ connect, home }) => {
  const pem = join(home, "server.pem");
  const key = join(home, "server.key");
  const request =
    "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost";
  execFileSync("openssl", [...request.split(" "), "-keyout", key, "-out", pem], { stdio: "pipe" });
  const options = [
    "--http-port",
    "0",
    "--login-token",
    "sesame",
    "--tls-cert",
    pem,
    "--tls-key",
    key,
  ];
  const server = new Program(HOTLINE, ["serve", ...options, "--sessions-dir", join(home, "s")]);
  try {
    const [, port] = await server.says(/https:\/\/127\.0\.0\.1:(\d+)/);
    const address = ["--server-url", `https://localhost:${port}/`];
    const trusting = [...address, "--ca-cert", pem];
    expect(await (await connect(address)).refusal("status")).toContain("certificate");
    expect(await (await connect(trusting)).refusal("status")).toContain("HOTLINE_LOGIN_TOKEN");
    const assistant = await connect([...trusting, "--login-token", "sesame"]);
    const source = await assistant.openFolded(STACKS);
    expect((await assistant.ask("hot_stacks", { source })).data.total_samples).toBe(1000);
  } finally {
    await server.stop();
  }
});
