/** An enum's value as the command line spells it: `low_balanced`. Empty for the unspecified one. */
export const wordOf = (names: Record<number, string>, value: number) =>
  value === 0 ? "" : (names[value] ?? "").toLowerCase();

/** All those words, but for the unspecified value's. */
export const wordsOf = (names: Record<number, string>) =>
  Object.keys(names)
    .map((key) => wordOf(names, Number(key)))
    .filter(Boolean);

/** A map's entries in a steady order: the server's changes from one answer to the next. */
export const sortedEntries = <T>(map: Record<string, T>) => Object.entries(map).sort(([a], [b]) => a.localeCompare(b));
