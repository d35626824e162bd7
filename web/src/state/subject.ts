// The profile on show and its filters, as the parameters that every view takes.
import { computed, signal } from "@preact/signals";
import type { Schema } from "../api/client";
import { isFleetShown, selectionQuery } from "../fleet/state";
import { place } from "./place";

export const deviceList = signal<Schema<"DeviceList"> | null>(null);

export const subject = computed(() => {
  const { device, recording } = place.value;
  return recording ? { recording } : { device };
});

/** The device that was chosen, or the one that is still writing the chosen recording. */
export const shownDevice = computed(() => {
  const { device, recording } = place.value;
  const isShown = (candidate: Schema<"Device">) =>
    recording
      ? candidate.recording === recording && candidate.state !== "idle"
      : candidate.id === device;
  return deviceList.value?.devices.find(isShown) ?? null;
});

export const viewQuery = computed(() => {
  const { event, tid, thread, from, to } = place.value;
  return {
    ...(isFleetShown.value ? selectionQuery.value : subject.value),
    event,
    tid,
    thread,
    from,
    to,
  };
});

export const baselineQuery = computed(() => {
  const { baseline, baseline_from, baseline_to } = place.value;
  const { baseline_selector, baseline_since, baseline_until } = place.value;
  if (baseline_selector) return { baseline_selector, baseline_since, baseline_until };
  return baseline ? { baseline, baseline_from, baseline_to } : {};
});

export const hasBaseline = computed(() => Object.keys(baselineQuery.value).length > 0);

/** Of the shown profile, with its filters. The frame keeps it current. */
export const summary = signal<Schema<"Summary"> | null>(null);
