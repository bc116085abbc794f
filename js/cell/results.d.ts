/** Stands for a saved value, in at most 768 bytes of JSON. */
interface SavedResult {
  /** What `results.load` and `results.delete` take. */
  id: string;
  /** The size of the value's JSON. */
  bytes: number;
  /** The value's length, its number of keys, or 1 for a scalar. */
  count: number;
  /** Sampled keys and their types. */
  shape: string;
  /** The whole JSON up to 256 bytes, and a sample beyond. */
  preview: string;
  previewTruncated: boolean;
}

/** Keeps up to 64 JSON values for later cells of the same connection, so that large data need not be printed. */
declare const results: {
  /** Saves a copy, which stands even if the cell fails. Rejects when the store is full; nothing is evicted. */
  save(value: unknown): Promise<SavedResult>;
  /** Resolves to a fresh copy. Rejects an unknown id. */
  load<T = unknown>(id: string): Promise<T>;
  /** Frees the value's room. Rejects an unknown id. */
  delete(id: string): Promise<true>;
};

/**
 * Keeps a JSON value of up to 256 KiB for later cells of the same connection, if this cell completes.
 * A key has 1 to 256 characters, and `undefined` deletes it. The store holds 1 MiB in all.
 */
declare function store(key: string, value: unknown): Promise<void>;

/** Resolves to a fresh copy of what was stored, or to `undefined`. */
declare function load<T = unknown>(key: string): Promise<T | undefined>;
