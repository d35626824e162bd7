// Finding frames by name.
import { ancestry, type Frame, type Label, walk } from "./tree";

export interface Search {
  /** A valid regular expression, or "" for no search. */
  pattern: string;
  matches: (name: string) => boolean;
  /** Why the text is no regular expression. It is then searched for as it is. */
  problem?: string;
}

export function escapePattern(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
}

export function compileSearch(text: string, ignoresCase = true): Search {
  const asText = (problem: string) => ({
    ...compileSearch(escapePattern(text), ignoresCase),
    problem,
  });

  // JavaScript alone allows the brackets of "operator[]", and finds nothing with them.
  if (/(^|[^\\])\[\]/.test(text)) {
    return asText("empty brackets");
  }
  try {
    const expression = new RegExp(text, ignoresCase ? "i" : "");
    return { pattern: text, matches: (name) => text !== "" && expression.test(name) };
  } catch (error) {
    return asText(String(error).split(": ").at(-1)?.toLowerCase() ?? "");
  }
}

/** Tests each label once, and never matches the root. */
export function frameMatcher(search: Search): (frame: Frame) => boolean {
  const known = new WeakMap<Label, boolean>();
  return ({ label, parent }) => {
    if (!parent || !search.pattern) {
      return false;
    }
    const isMatch = known.get(label) ?? search.matches(label.name);
    known.set(label, isMatch);
    return isMatch;
  };
}

/** The outermost matches at and below `top`, so that a stack counts once however many of its
 * frames match. The widest comes first. */
export function matchesBelow(top: Frame, search: Search): Frame[] {
  const matches = frameMatcher(search);
  const found: Frame[] = [];

  if (ancestry(top).some(matches)) {
    return [top];
  }
  walk(top, (frame) => {
    const isMatch = matches(frame);
    if (isMatch) {
      found.push(frame);
    }
    return !isMatch;
  });
  return found.sort((a, b) => b.width - a.width);
}

/** The matches' part of `top`, from 0 to 1. In a comparison there are two: before, and after. */
export function matchedShares(top: Frame, search: Search): number[] {
  const found = matchesBelow(top, search);
  const partOf = (weightOf: (frame: Frame) => number) =>
    found.reduce((sum, frame) => sum + weightOf(frame), 0) / (weightOf(top) || 1);

  return top.change
    ? [partOf((frame) => frame.change?.before ?? 0), partOf((frame) => frame.change?.after ?? 0)]
    : [partOf((frame) => frame.total)];
}
