/** At most `limit` readings, spread over the same time, with the first and the last among them. */
export function thinned<T extends { ts: number }>(all: T[], limit: number): T[] {
  if (all.length <= limit) return all;
  const last = all.at(-1)!;
  const shortestGap = Math.abs(last.ts - all[0]!.ts) / (limit / 2);
  let keptAt = -Infinity;
  const kept = all.filter((reading) => {
    if (reading !== last && Math.abs(reading.ts - keptAt) < shortestGap) return false;
    keptAt = reading.ts;
    return true;
  });
  return kept.slice(-limit);
}
