// The fleet's store, and the samples of it that the address chooses.
import { computed, signal } from "@preact/signals";
import { get } from "../api/client";
import type { Schema } from "../api/client";
import { opening, place } from "../state/place";

export type Selection = Schema<"Selection">;
export type Matcher = Selection["matchers"][number];

export const EVERYTHING = "{}";

export const store = signal<Schema<"StoreState"> | null>(null);
export const hasStore = computed(() => Boolean(store.value?.url));

/** What "now" means until the next refresh, so that all views show the same samples. */
export const pinnedNow = signal<number | null>(null);

export async function askStore(): Promise<void> {
  store.value = await get("/api/store");
}

export function pinNow(): void {
  pinnedNow.value = store.peek()?.now ?? null;
}

export async function refresh(): Promise<void> {
  await askStore();
  pinNow();
}

export const isFleetShown = computed(() => place.value.screen === "fleet");

export function openingFleet() {
  return opening({ screen: "fleet" });
}

export const selectionQuery = computed(() => {
  const { selector, since, until } = place.value;
  return { selector: selector || EVERYTHING, since, until, now: pinnedNow.value };
});

/** With `text` in place of the matchers of `label`, or with none for it. */
export function replacing(matchers: Matcher[], label: string, text?: string): Matcher[] {
  return [...matchers.filter((each) => each.label !== label), ...(text ? [{ label, text }] : [])];
}

export function selectorOf(matchers: Matcher[]): string {
  return `{${matchers.map(({ text }) => text).join(",")}}`;
}
