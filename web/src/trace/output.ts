// What a run has printed, within bounds: its newest lines, and the newest prints of each map.
import type { Schema } from "../api/client";

export const LINE_LIMIT = 10_000;
const LONGEST_LINE = 2000;
const PRINT_LIMIT = 120;
/** Of one map's prints, as JSON. The newest is kept whatever its size. */
const PRINTS_SIZE_LIMIT = 2 << 20;
const MAP_TYPES = ["map", "hist", "stats", "tseries", "folded", "empty"];

export interface Line {
  text: string;
  isComplaint: boolean;
}

export interface Print {
  /** The record's. */
  type: string;
  value: unknown;
  /** Among the prints of its map, from 1. */
  number: number;
  size: number;
}

type TraceRecord = Schema<"TraceRecord"> & Record<string, unknown>;

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** A value much as a terminal would get it. */
export function spell(value: unknown): string {
  if (Array.isArray(value)) return `(${value.map(spell).join(", ")})`;
  if (!isObject(value)) return String(value);
  return Object.entries(value)
    .map(([name, member]) => `${name} ${spell(member)}`)
    .join(", ");
}

/** Leaves out a terminal's colours, and spells other controls and changes of direction. */
export function printable(text: string): string {
  return text
    .replace(/\p{Cc}\[[\d;]*m/gu, (found) => (found.startsWith("\x1b") ? "" : found))
    .replace(/(?![\n\t])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, (control) => {
      const code = control.charCodeAt(0).toString(16).padStart(2, "0");
      return code.length > 2 ? `\\u${code}` : `\\x${code}`;
    });
}

export class Output {
  lines: Line[] = [];
  /** Those that have made room for newer ones. */
  forgottenLines = 0;
  readonly maps = new Map<string, Print[]>();
  probes = 0;
  /** By the kernel, whose ring was full. */
  lostEvents = 0;
  /** By the server, before the page had read them. */
  droppedRecords = 0;
  private isLineOpen = false;

  take(records: TraceRecord[], dropped: number): void {
    this.droppedRecords += dropped;
    for (const record of records) this.takeRecord(record);
    this.forgottenLines += this.lines.splice(0, this.lines.length - LINE_LIMIT).length;
  }

  private takeRecord({ type, data, count, msg, helper, line }: TraceRecord) {
    if (type === "attached_probes") {
      this.probes = Number(count);
    } else if (type === "lost_events") {
      this.lostEvents += Number(count);
    } else if (MAP_TYPES.includes(type) && isObject(data)) {
      for (const [name, value] of Object.entries(data)) this.addPrint(name, type, value);
    } else if (typeof msg === "string") {
      const cause = typeof helper === "string" ? `${helper}: ${msg}` : msg;
      this.complain(`line ${spell(line)}: ${cause}`);
    } else if (type === "message") {
      this.complain(spell(data));
    } else {
      this.write(["printf", "time", "cat"].includes(type) ? spell(data) : `${spell(data)}\n`);
    }
  }

  private addPrint(name: string, type: string, value: unknown) {
    const prints = this.maps.get(name) ?? [];
    const number = (prints.at(-1)?.number ?? 0) + 1;
    prints.push({ type, value, number, size: JSON.stringify(value).length });

    let size = prints.reduce((sum, print) => sum + print.size, 0);
    while (prints.length > PRINT_LIMIT || (prints.length > 1 && size > PRINTS_SIZE_LIMIT)) {
      size -= prints.shift()?.size ?? 0;
    }
    this.maps.set(name, prints);
  }

  private complain(text: string) {
    this.isLineOpen = false;
    this.write(`${text.trimEnd()}\n`, true);
  }

  /** `text` may start and end anywhere in a line. A long line goes on in the next. */
  private write(text: string, isComplaint = false) {
    if (text === "") return;
    const open = this.isLineOpen ? (this.lines.pop()?.text ?? "") : "";
    const lines = (open + printable(text)).split("\n");

    this.isLineOpen = lines.at(-1) !== "";
    for (const line of this.isLineOpen ? lines : lines.slice(0, -1)) {
      for (let at = 0; at === 0 || at < line.length; at += LONGEST_LINE) {
        this.lines.push({ text: line.slice(at, at + LONGEST_LINE), isComplaint });
      }
    }
  }
}
