// Splits source into coloured pieces, a few hundred lines at a time and only when they are shown.
// Prism only finds the tokens: the text never passes through HTML.
import Prism from "prismjs";
import "prismjs/components/prism-c";
import "prismjs/components/prism-cpp";
import "prismjs/components/prism-go";
import "prismjs/components/prism-java";
import "prismjs/components/prism-python";
import "prismjs/components/prism-rust";
import "prismjs/components/prism-typescript";

Prism.manual = true;

const EXTENSIONS: Record<string, string[]> = {
  c: ["c"],
  cpp: ["h", "cc", "cpp", "cxx", "c++", "hh", "hpp", "hxx", "inl", "ipp", "tcc", "cu"],
  rust: ["rs"],
  go: ["go"],
  python: ["py", "pyx"],
  javascript: ["js", "mjs", "cjs", "jsx"],
  typescript: ["ts", "mts", "tsx"],
  java: ["java"],
};
const SHORTEST_SECTION = 300;
const LONGEST_SECTION = 2000;
/** In characters. Generated code can have lines that no one reads, and that are slow to colour. */
const LONGEST_LINE = 1000;

export interface Piece {
  text: string;
  /** Prism's name for the token, or "". */
  type: string;
}

function grammarOf(path: string): Prism.Grammar | undefined {
  // The C++ library's headers have no extension.
  const extension = /\.([^./]+)$/.exec(path)?.[1]?.toLowerCase() ?? (path.includes("c++") && "h");
  const language = Object.entries(EXTENSIONS).find(([, each]) => each.includes(extension || ""));
  return language && Prism.languages[language[0]];
}

function splitLines(text: string): string[] {
  const lines = text.replace(/^\ufeff/, "").split(/\r?\n/);
  return (lines.at(-1) === "" ? lines.slice(0, -1) : lines).map((line) =>
    line.length > LONGEST_LINE ? `${line.slice(0, LONGEST_LINE)}\u2026` : line,
  );
}

/** Sections start at blank lines outside block comments and long strings, where one is near. */
function sectionStarts(lines: readonly string[]): number[] {
  const starts = [0];
  let closer = "";

  lines.forEach((line, index) => {
    const length = index - (starts.at(-1) ?? 0);
    if (length >= LONGEST_SECTION || (length >= SHORTEST_SECTION && !closer && !line.trim())) {
      starts.push(index);
    }
    for (const [mark] of line.matchAll(/\/\*|\*\/|"""/g)) {
      if (mark === closer) {
        closer = "";
      } else if (!closer && mark !== "*/") {
        closer = mark === "/*" ? "*/" : mark;
      }
    }
  });
  return starts;
}

function addPieces(lines: Piece[][], stream: Prism.TokenStream, type: string): void {
  if (typeof stream === "string") {
    stream.split("\n").forEach((text, index) => {
      if (index > 0) {
        lines.push([]);
      }
      lines.at(-1)?.push({ text, type });
    });
  } else if (Array.isArray(stream)) {
    stream.forEach((each) => addPieces(lines, each, type));
  } else {
    addPieces(lines, stream.content, stream.type);
  }
}

export function colourLines(text: string, grammar: Prism.Grammar | undefined): Piece[][] {
  const lines: Piece[][] = [[]];
  addPieces(lines, grammar ? Prism.tokenize(text, grammar) : text, "");
  return lines;
}

export class ColouredSource {
  readonly lines: string[];
  private readonly grammar: Prism.Grammar | undefined;
  private readonly starts: number[];
  private readonly sections = new Map<number, Piece[][]>();

  constructor(path: string, text: string) {
    this.lines = splitLines(text);
    this.grammar = grammarOf(path);
    this.starts = sectionStarts(this.lines);
  }

  /** Lines count from 1. */
  pieces(line: number): Piece[] {
    const next = this.starts.findIndex((start) => start >= line);
    const start = this.starts.at(next < 0 ? -1 : next - 1) ?? 0;
    let section = this.sections.get(start);

    if (!section) {
      const text = this.lines.slice(start, this.starts[next]).join("\n");
      section = colourLines(text, this.grammar);
      this.sections.set(start, section);
    }
    return section[line - 1 - start] ?? [];
  }
}
