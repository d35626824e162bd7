import { expect, test } from "@playwright/test";
import { thinned } from "../src/state/thinning";

test("a day of health readings stays small, and covers the day", () => {
  const day = 86_400;
  let kept: { ts: number }[] = [];
  for (let ts = 0; ts <= day; ts += 2) kept = thinned([...kept, { ts }], 400);
  const gaps = kept.map(({ ts }, index) => ts - (kept[index - 1]?.ts ?? 0));
  expect(kept.length).toBeLessThanOrEqual(400);
  expect(kept.at(-1)).toEqual({ ts: day });
  expect(Math.max(...gaps)).toBeLessThan(day / 50);
});
