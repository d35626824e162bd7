// One run of a script: starts it, reads what it prints, and sees that it ends with the page.
import { signal } from "@preact/signals";
import { address, ApiError, asApiError, get, respond, send } from "../api/client";
import type { Body, Schema } from "../api/client";
import { advance } from "../state/live";
import { Output } from "./output";

const WAIT_SECONDS = 20;
/** Between reads, so that a flood leaves the page time to answer its user. */
const REST_MS = 100;
const RETRY_MS = 1500;

export type Order = Body<"/api/trace/runs", "post">;

function rest(ms: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, ms));
}

export class Run {
  readonly state = signal<Schema<"TraceRun">["state"] | "stopping">("starting");
  /** Changes whenever the fields below do. */
  readonly version = signal(0);
  readonly output = new Output();
  diagnostics: Schema<"TraceDiagnostic">[] = [];
  error: ApiError | null = null;
  exitCode: number | null = null;
  private id = "";

  constructor(
    readonly device: string,
    readonly order: Order,
  ) {
    addEventListener("pagehide", this.stop);
    this.follow()
      .catch((error) => {
        this.stop();
        this.error = asApiError(error);
        this.state.value = "failed";
      })
      .finally(() => removeEventListener("pagehide", this.stop));
  }

  get isOver(): boolean {
    return this.state.value === "ended" || this.state.value === "failed";
  }

  /** As Ctrl-C: the probes are removed, and the maps are still to come. */
  readonly stop = (): void => {
    if (this.isOver) return;
    this.state.value = "stopping";
    if (!this.id) return;
    const url = address<"/api/trace/runs/{run_id}", "delete">("/api/trace/runs/{run_id}", {
      run_id: this.id,
    });
    // If the server is away, reading says so, and Stop can be pressed again.
    respond(url, { method: "DELETE", keepalive: true }).catch(() => {});
  };

  private async follow() {
    const started = await send("post", "/api/trace/runs", {
      parameters: { device: this.device },
      body: { ...this.order, rich: true },
    });
    this.id = started.id;
    if (this.state.value === "stopping") this.stop();
    else if (started.state === "running") this.state.value = "running";

    for (let after = 0; !this.isOver; await rest(REST_MS)) {
      const reply = await this.read(after);
      after = reply.next;
      this.take(reply);
    }
  }

  private async read(after: number): Promise<Schema<"TraceOutput">> {
    for (; ; await rest(RETRY_MS)) {
      try {
        return await get("/api/trace/runs/{run_id}", {
          run_id: this.id,
          after,
          wait: WAIT_SECONDS,
        });
      } catch (error) {
        if (asApiError(error).status !== 0) throw error;
      }
    }
  }

  private take({ records, dropped, diagnostics, error, exit_code, state }: Schema<"TraceOutput">) {
    this.output.take(records, dropped);
    this.diagnostics = diagnostics;
    this.exitCode = exit_code;
    if (error) {
      this.error = new ApiError(error, diagnostics.find(({ message }) => message === error)?.hint);
    }
    if (this.state.value !== "stopping" || state === "ended" || state === "failed") {
      this.state.value = state;
    }
    advance(this.version);
  }
}
