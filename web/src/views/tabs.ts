// The views of a profile. The first is the default, and the keys 1 to 9 follow this order.
import type { ComponentType } from "preact";
import { CallsView } from "./calls";
import { FlameView } from "./flame";
import { FunctionsView } from "./functions";
import { SourceView } from "./source";
import { ThreadsView } from "./threads";
import { TimelineView } from "./timeline";
import "./views.css";

export interface Tab {
  /** As the address spells it. */
  id: string;
  title: string;
  /** It fills a flex column, and is made anew for each device or recording. */
  View: ComponentType;
}

export const tabs: Tab[] = [
  { id: "flame", title: "Flame graph", View: FlameView },
  { id: "functions", title: "Functions", View: FunctionsView },
  { id: "source", title: "Source", View: SourceView },
  { id: "calls", title: "Callers", View: CallsView },
  { id: "threads", title: "Threads", View: ThreadsView },
  { id: "timeline", title: "Timeline", View: TimelineView },
];
