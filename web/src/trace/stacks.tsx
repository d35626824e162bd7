// A map with stacks in its keys, as a flame graph.
import { useMemo, useRef, useState } from "preact/hooks";
import { legendOf, ROOT_LABEL } from "../flame/colours";
import { compileSearch, matchedShares } from "../flame/search";
import { addFrame, follow, pathOf } from "../flame/tree";
import type { Frame, Label } from "../flame/tree";
import { describeFigures, share } from "../flame/wording";
import { count } from "../ui/wording";
import { GraphPane } from "../views/graph_pane";

const KERNEL_MARK = "_[k]";

interface Branch {
  total: number;
  self: number;
  callees: Map<string, Branch>;
}

function labelOf(name: string, depth: number): Label {
  if (name.endsWith(KERNEL_MARK)) {
    return { name: name.slice(0, -KERNEL_MARK.length), object: "", kind: "kernel" };
  }
  const kind = name === "[truncated]" ? "cut" : /^(0x|\[)/.test(name) ? "unnamed" : "native";
  return { name, object: "", kind: depth === 1 ? "thread" : kind };
}

function gather(folded: string): Branch {
  const newBranch = (): Branch => ({ total: 0, self: 0, callees: new Map() });
  const trunk = newBranch();

  for (const line of folded.split("\n").filter(Boolean)) {
    const gap = line.lastIndexOf(" ");
    const weight = Number(line.slice(gap + 1));
    let branch = trunk;

    trunk.total += weight;
    for (const name of line.slice(0, gap).split(";")) {
      const callee = branch.callees.get(name) ?? newBranch();
      branch.callees.set(name, callee);
      callee.total += weight;
      branch = callee;
    }
    branch.self += weight;
  }
  return trunk;
}

function treeOf(folded: string): { root: Frame; kinds: Set<string> } {
  const kinds = new Set<string>();
  function grow(frame: Frame, { callees }: Branch): Frame {
    for (const [name, callee] of callees) {
      const label = labelOf(name, frame.depth + 1);
      if (frame.parent) kinds.add(label.kind);
      grow(addFrame(frame, label, callee), callee);
    }
    return frame;
  }
  const trunk = gather(folded);
  return { root: grow(addFrame(undefined, ROOT_LABEL, trunk), trunk), kinds };
}

export function Stacks({ name, folded }: { name: string; folded: string }) {
  const { root, kinds } = useMemo(() => treeOf(folded), [folded]);
  const [focus, setFocus] = useState<string[]>([]);
  const [text, setText] = useState("");
  const search = useMemo(() => compileSearch(text), [text]);
  const pane = useRef<HTMLDivElement>(null);
  const zoomed = follow(root, focus);

  return (
    <div class="stacks">
      <div class="stack-search">
        {text && <span>{share(matchedShares(zoomed, search)[0] ?? 0)} matched</span>}
        {zoomed !== root && <button onClick={() => setFocus([])}>Zoom out</button>}
        <input
          type="search"
          aria-label={`Search ${name}`}
          placeholder="Search"
          spellcheck={false}
          value={text}
          onInput={(event) => setText(event.currentTarget.value)}
        />
      </div>
      <GraphPane
        label={`Flame graph of ${name}`}
        hasNoProfile
        pane={pane}
        root={root}
        zoomed={zoomed}
        search={search}
        zoom={(frame) => setFocus(pathOf(frame))}
        figuresOf={(frame) => describeFigures(frame, root.total, count(frame.total))}
        legend={legendOf(kinds)}
      />
    </div>
  );
}
