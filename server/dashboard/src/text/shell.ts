// Words as a POSIX shell reads them.

export const quote = (word: string) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`);

export const unquote = (word: string) => word.replace(/\\(.)|'([^']*)'|"([^"]*)"/gs, "$1$2$3");

/** Nothing is expanded. A quote that is never closed stands for itself. */
export const splitWords = (text: string) => (text.match(/(?:\\.|'[^']*'|"[^"]*"|\S)+/gs) ?? []).map(unquote);
