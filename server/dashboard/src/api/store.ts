// What the user has typed or chosen, kept while they look at other views.
import { useSyncExternalStore } from "react";

export interface Store<T> {
  get: () => T;
  set: (value: T) => void;
  subscribe: (notify: () => void) => () => void;
}

const resets: (() => void)[] = [];

function recall(key: string): object {
  try {
    return JSON.parse(sessionStorage.getItem(key) ?? "{}") as object;
  } catch {
    return {};
  }
}

function remember(key: string, value: object) {
  try {
    sessionStorage.setItem(key, JSON.stringify(value));
  } catch {
    // It is over the browser's quota, and a reload must not bring back an older value.
    sessionStorage.removeItem(key);
  }
}

/** With a `key`, it also outlasts a reload of the tab, and must be plain JSON. */
export function createStore<T extends object>(blank: T, key?: string): Store<T> {
  const listeners = new Set<() => void>();
  let current: T = key ? { ...blank, ...recall(key) } : blank;
  function set(value: T) {
    current = value;
    if (key) remember(key, value);
    for (const notify of listeners) notify();
  }
  function subscribe(notify: () => void) {
    listeners.add(notify);
    return () => void listeners.delete(notify);
  }
  resets.push(() => set(blank));
  return { get: () => current, set, subscribe };
}

export const useStore = <T>(store: Store<T>) => useSyncExternalStore(store.subscribe, store.get);

/** So that whoever signs in next sees none of it. */
export function resetStores() {
  for (const reset of resets) reset();
}
