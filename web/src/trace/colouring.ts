// Splits a script into coloured pieces, and marks those that a diagnostic points at.
import Prism from "prismjs";
import type { Schema } from "../api/client";
import { colourLines } from "../views/syntax";
import type { Piece } from "../views/syntax";

export type Diagnostic = Schema<"TraceDiagnostic">;

/** In characters. A longer script stays plain, so that typing stays quick. */
const LONGEST_COLOURED = 50_000;

function anyOf(words: string): RegExp {
  return new RegExp(`\\b(?:${words.replaceAll(" ", "|")})\\b`);
}

const GRAMMAR: Prism.Grammar = {
  comment: { pattern: /\/\/.*|\/\*[\s\S]*?(?:\*\/|$)|^#!.*/, greedy: true },
  string: { pattern: /"(?:\\.|[^"\\\n])*"/, greedy: true },
  directive: /^[ \t]*#[ \t]*\w+/m,
  probe: {
    pattern:
      /(^[ \t]*|[,}]\s*)(?:[a-z]+:[^\s,{]+|(?:begin|end|BEGIN|END)\b(?=\s*[,{/]))(?![^\n{]*;)/m,
    lookbehind: true,
  },
  map: /@\w*/,
  variable: /\$(?:\w+|#)/,
  keyword: anyOf(
    "break comptime config continue else enum fn for if import let macro offsetof return sizeof " +
      "struct typeof union unroll while",
  ),
  function: /\b[a-z_]\w*(?=\()/i,
  builtin: anyOf(
    "arg\\d+ args bool cgroup char comm cpu ctx curtask elapsed func gid jiffies kstack ncpus " +
      "nsecs pid probe rand retval string tid uid u?int(?:8|16|32|64) username ustack void",
  ),
  number: /\b(?:\d\w*|true|false)\b/,
};

export interface MarkedPiece extends Piece {
  mark?: Diagnostic["severity"];
}

/** Where a diagnostic lies on a line of `length` characters, counted from 0. Never empty. */
function stretchOn(line: number, length: number, diagnostic: Diagnostic): [number, number] {
  const from = line === diagnostic.line ? Math.min(diagnostic.column - 1, length) : 0;
  const to = line === diagnostic.end_line ? diagnostic.end_column - 1 : length;
  return [from, Math.max(to, from + 1)];
}

function markLine(pieces: Piece[], line: number, diagnostics: Diagnostic[]): MarkedPiece[] {
  const characters: MarkedPiece[] = pieces.flatMap(({ text, type }) =>
    Array.from(text, (character) => ({ text: character, type })),
  );
  const { length } = characters;

  // For what is missing at the end of the line.
  characters.push({ text: " ", type: "" });
  for (const diagnostic of diagnostics) {
    for (const character of characters.slice(...stretchOn(line, length, diagnostic))) {
      if (character.mark !== "error") character.mark = diagnostic.severity;
    }
  }
  return characters.reduce<MarkedPiece[]>((joined, character) => {
    const last = joined.at(-1);
    if (last?.type === character.type && last.mark === character.mark) last.text += character.text;
    else joined.push(character);
    return joined;
  }, []);
}

export function colourScript(script: string, diagnostics: Diagnostic[]): MarkedPiece[][] {
  const lines = colourLines(script, script.length <= LONGEST_COLOURED ? GRAMMAR : undefined);
  return lines.map((pieces, index) => {
    const here = diagnostics.filter(({ line, end_line }) => line <= index + 1 && index < end_line);
    return here.length > 0 ? markLine(pieces, index + 1, here) : pieces;
  });
}

/** The index in `script` of a line and a column of characters, which both count from 1. */
export function offsetOf(script: string, line: number, column: number): number {
  const lines = script.split("\n").slice(0, line);
  const before = Array.from(lines.pop() ?? "").slice(0, column - 1);
  return [...lines, before.join("")].join("\n").length;
}
