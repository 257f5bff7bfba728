/** An enum's value as the command line spells it: `low_balanced`. Empty for the unspecified one. */
export const wordOf = (names: Record<number, string>, value: number) =>
  value === 0 ? "" : (names[value] ?? "").toLowerCase();

/** A map's entries in a steady order: the server's changes from one answer to the next. */
export const sortedEntries = <T>(map: Record<string, T>) => Object.entries(map).sort(([a], [b]) => a.localeCompare(b));
