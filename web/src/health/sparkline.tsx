// A small chart over the whole capture. Dragging across it sets the time range.
import { signal } from "@preact/signals";
import { useLayoutEffect, useRef } from "preact/hooks";
import uPlot from "uplot";
import "uplot/dist/uPlot.min.css";
import { roundTime } from "../frame/filters";
import { go, place } from "../state/place";
import { theme, token } from "../state/theme";
import type { Chart } from "./charts";

const HEIGHT = 28;
const SHORTEST_DRAG_PIXELS = 3;

/** The time under the pointer. All the charts show their values at it. */
export const pointedTime = signal<number | null>(null);

interface Props {
  chart: Chart;
  /** Of the capture, in seconds. */
  end: number;
  /** Each value stands for the span from its time to the next. */
  isStepped?: boolean;
}

function takeSelection(plot: uPlot) {
  const { left, width } = plot.select;
  const timeAt = (pixel: number) => roundTime(Math.max(0, plot.posToVal(pixel, "x")));
  const [from, to] = [timeAt(left), timeAt(left + width)];
  plot.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
  if (width >= SHORTEST_DRAG_PIXELS && from < to) go({ from, to });
}

function plotOptions(width: number, latest: { current: Props }): uPlot.Options {
  const { isStepped } = latest.current;
  const colour = token(isStepped ? "--accent" : "--link");
  const highest = (value: number | null) => Math.max(value ?? 0, latest.current.chart.top ?? 1);
  return {
    width,
    height: HEIGHT,
    padding: [1, 0, 1, 0],
    legend: { show: false },
    axes: [{ show: false }, { show: false }],
    cursor: { y: false, points: { show: false }, drag: { setScale: false } },
    scales: {
      x: { time: false, range: () => [0, latest.current.end || 1] },
      y: { range: (_plot, _lowest, value) => [0, highest(value) * 1.1] },
    },
    series: [
      {},
      {
        stroke: colour,
        fill: `${colour}${isStepped ? "55" : "26"}`,
        points: { show: false },
        ...(isStepped && { paths: uPlot.paths.stepped?.({ align: 1 }) }),
      },
    ],
    hooks: {
      setSelect: [takeSelection],
      setCursor: [
        (plot) => {
          const left = plot.cursor.left ?? -1;
          if (left >= 0) pointedTime.value = plot.posToVal(left, "x");
        },
      ],
    },
  };
}

/** Veils the time that the views leave out. */
function Veils({ end }: { end: number }) {
  const { from, to } = place.value;
  const width = (seconds: number) => `${100 * Math.max(0, Math.min(1, seconds / end))}%`;
  return (
    <>
      {from !== null && <div class="veil before" style={{ width: width(from) }} />}
      {to !== null && <div class="veil after" style={{ width: width(end - to) }} />}
    </>
  );
}

export function Sparkline(props: Props) {
  const holder = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot>();
  const latest = useRef(props);
  latest.current = props;

  useLayoutEffect(() => {
    const element = holder.current!;
    const made = new uPlot(plotOptions(element.clientWidth, latest), [[], []], element);
    const observer = new ResizeObserver(() => {
      made.setSize({ width: element.clientWidth, height: HEIGHT });
    });
    observer.observe(element);
    plot.current = made;
    return () => {
      observer.disconnect();
      made.destroy();
    };
  }, [theme.value]);
  useLayoutEffect(() => {
    plot.current?.setData([props.chart.times, props.chart.values]);
  }, [props.chart, props.end, theme.value]);

  return (
    <div class="sparkline" onMouseLeave={() => (pointedTime.value = null)}>
      <div ref={holder} />
      <Veils end={props.end} />
    </div>
  );
}
