// Light or dark: the system's choice, until the user makes one.
import { effect, signal } from "@preact/signals";

const STORED = "hotline.theme";
const system = matchMedia("(prefers-color-scheme: dark)");

/** A browser that blocks site data throws at the mere mention of its storage. */
function storage(): Storage | null {
  try {
    return localStorage;
  } catch {
    return null;
  }
}

let chosen = storage()?.getItem(STORED);

function choose(): "light" | "dark" {
  if (chosen === "light" || chosen === "dark") return chosen;
  return system.matches ? "dark" : "light";
}

/** Whatever draws on a canvas reads this, so as to draw again when it changes. */
export const theme = signal(choose());

system.addEventListener("change", () => (theme.value = choose()));
effect(() => {
  document.documentElement.dataset.theme = theme.value;
});

export function switchTheme(): void {
  chosen = theme.value === "dark" ? "light" : "dark";
  storage()?.setItem(STORED, chosen);
  theme.value = choose();
}

/** The present value of a property of styles/tokens.css, as "--accent". */
export function token(name: string): string {
  return getComputedStyle(document.documentElement).getPropertyValue(name).trim();
}
