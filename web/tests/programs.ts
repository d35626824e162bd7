// The real programs that the page is tried against.
import { spawn } from "node:child_process";
import type { ChildProcessWithoutNullStreams } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import type { Schema } from "../src/api/client";

export const TOP = fileURLToPath(new URL("../..", import.meta.url));
export const HOTLINE = process.env.HOTLINE ?? join(TOP, "build/hotline");
export const BUILD = dirname(HOTLINE);

export const LAUNCH_OPTIONS = {
  executablePath: process.env.PATH?.split(delimiter)
    .map((folder) => join(folder, "chromium"))
    .find(existsSync),
  args: [
    "--disable-gpu",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
  ],
};

export const ADDRESS = /http:\/\/127\.0\.0\.1:\d+\S*/;

export class Program {
  readonly child: ChildProcessWithoutNullStreams;
  /** Both of its streams. */
  output = "";
  private readonly ended: Promise<unknown>;

  constructor(path: string, args: string[], env: NodeJS.ProcessEnv = {}) {
    this.child = spawn(path, args, { env: { ...process.env, DEBUGINFOD_URLS: "", ...env } });
    this.ended = once(this.child, "close");
    for (const stream of [this.child.stdout, this.child.stderr]) {
      stream.on("data", (piece) => (this.output += String(piece)));
    }
  }

  get pid(): number {
    return this.child.pid!;
  }

  async says(pattern: RegExp): Promise<RegExpExecArray> {
    for (let hasEnded = false; ;) {
      const found = pattern.exec(this.output);
      if (found) return found;
      if (hasEnded) throw new Error(`it ended without saying ${pattern}:\n${this.output}`);
      const pause = new Promise<boolean>((resolve) => setTimeout(resolve, 20, false));
      hasEnded = await Promise.race([pause, this.ended.then(() => true)]);
    }
  }

  async status(): Promise<number | null> {
    await this.ended;
    return this.child.exitCode;
  }

  stop(signal: NodeJS.Signals = "SIGTERM"): Promise<number | null> {
    this.child.kill(signal);
    return this.status();
  }
}

export class Server {
  private constructor(
    readonly program: Program,
    readonly url: string,
  ) {}

  /** It keeps all its files in `home`. */
  static async start(home: string, args: string[] = []): Promise<Server> {
    const folders = ["--sessions-dir", join(home, "sessions"), "--source-dir", TOP];
    const program = new Program(
      HOTLINE,
      ["serve", "--http-port", "0", "--browse-root", TOP, ...folders, ...args],
      { HOME: home },
    );
    return new Server(program, new URL((await program.says(ADDRESS))[0]).origin);
  }

  async call<R>(path: string, options?: RequestInit): Promise<R> {
    const response = await fetch(this.url + path, options);
    if (!response.ok) throw new Error(`${path}: ${await response.text()}`);
    return (await response.json()) as R;
  }

  /** Gives the new recording's id. */
  async upload(name: string, content: string | Buffer): Promise<string> {
    const path = `/api/sessions/import?name=${encodeURIComponent(name)}`;
    const body = typeof content === "string" ? content : new Uint8Array(content);
    return (await this.call<Schema<"ImportResponse">>(path, { method: "POST", body })).session_id;
  }

  async command(device: string, cmd: string, args: object = {}) {
    const reply = await this.call<Schema<"AgentCommandResponse">>(
      `/api/agent/command?device=${device}`,
      {
        method: "POST",
        headers: { "Content-Type": "application/json" },
        body: JSON.stringify({ cmd, args }),
      },
    );
    if (!reply.ok) throw new Error(`${cmd}: ${reply.error}`);
    return reply;
  }
}

/** demo/observatory.c: three threads, whose work changes every three seconds. */
export function startWorkload(): Program {
  return new Program(join(BUILD, "demo/observatory"), ["120"]);
}

/** Runs `look` while this machine has more processes than a device lists. */
export async function withCrowd(look: () => Promise<void>): Promise<void> {
  const script = "exec 3<&0; for i in $(seq 1000); do cat <&3 & done; echo ready; wait";
  const crowd = new Program("sh", ["-c", script]);
  try {
    await crowd.says(/ready/);
    await look();
  } finally {
    crowd.child.stdin.end();
    await crowd.status();
  }
}
