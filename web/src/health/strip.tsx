// Samples and the device's health over the whole capture.
import { useRef } from "preact/hooks";
import type { Schema } from "../api/client";
import { useFetched } from "../api/fetching";
import { hasWaits } from "../flame/waits";
import { readings } from "../state/health";
import { viewQuery } from "../state/subject";
import { brief, duration } from "../ui/wording";
import { healthCharts } from "./charts";
import type { Chart } from "./charts";
import { Sparkline, pointedTime } from "./sparkline";
import "./health.css";

const MOST_BUCKETS = 200;
/** Fewer samples than this in a bucket would draw mostly chance. */
const SAMPLES_PER_BUCKET = 10;

function Value({ chart }: { chart: Chart }) {
  const time = pointedTime.value ?? Infinity;
  const later = chart.times.findIndex((candidate) => candidate > time);
  const value = chart.values.at(later < 0 ? -1 : Math.max(0, later - 1));
  return <span>{value === undefined ? "" : chart.describe(value)}</span>;
}

function SamplesCaption({ chart }: { chart: Chart }) {
  if (pointedTime.value === null) return <span class="muted">drag to select a time</span>;
  return (
    <span>
      <Value chart={chart} /> at {duration(pointedTime.value)}
    </span>
  );
}

function samplesChart(activity: Schema<"Activity"> | null, event: string): Chart {
  const { from = 0, to = 0, total = [], unit = "samples" } = activity ?? {};
  const span = (to - from) / total.length;
  // The last value is repeated, to give its step a width.
  const values = span > 0 ? [...total, ...total.slice(-1)].map((weight) => weight / span) : [];
  const perSecond = { nanoseconds: 1e9, microseconds: 1e6 }[unit];
  return {
    title: hasWaits(event) ? `Time (${event})` : "Samples",
    times: values.map((_, index) => from + index * span),
    values,
    describe: (rate) => (perSecond ? `${duration(rate / perSecond)}/s` : `${brief(rate)}/s`),
  };
}

export function Strip({ summary }: { summary: Schema<"Summary"> }) {
  // The summary obeys the time range, which must not coarsen this chart.
  const mostSeen = useRef(0);
  const samples = (mostSeen.current = Math.max(mostSeen.current, summary.samples));
  // In powers of two, so that the request seldom changes as the capture grows.
  const affordable = 2 ** Math.floor(Math.log2(Math.max(8, samples / SAMPLES_PER_BUCKET)));
  const buckets = Math.min(MOST_BUCKETS, affordable);
  const query = { ...viewQuery.value, from: null, to: null, buckets, limit: 1 };
  const activity = samplesChart(useFetched("/api/activity", query).data, summary.event);
  const end = summary.duration;

  return (
    <section class="strip" aria-label="Health">
      <figure class="wide" aria-label={activity.title}>
        <figcaption>
          <span class="muted">{activity.title}</span>
          <SamplesCaption chart={activity} />
        </figcaption>
        <Sparkline chart={activity} end={end} isStepped />
      </figure>
      {healthCharts(readings.value, summary.started).map((chart) => (
        <figure key={chart.title} aria-label={chart.title}>
          <figcaption>
            <span class="muted">{chart.title}</span>
            <Value chart={chart} />
          </figcaption>
          <Sparkline chart={chart} end={end} />
        </figure>
      ))}
    </section>
  );
}
