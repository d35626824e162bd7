// One message at a time about an action: how far it is, or why it failed.
import { signal } from "@preact/signals";
import { asApiError } from "../api/client";

export const notice = signal<{ text: string; hint?: string | null; isError?: true } | null>(null);

/** For an action that has no place of its own to show a failure. */
export function attempt(action: Promise<unknown>): void {
  action.catch((error) => {
    const { message, hint } = asApiError(error);
    notice.value = { text: message, hint, isError: true };
  });
}
