const KEPT = 10_000;

/** What this process knows of its latest idempotency keys, where no journal has them. */
export class LatestKeys<Value> {
  readonly #values = new Map<string, Value>();

  get(threadId: string, key: string): Value | undefined {
    return this.#values.get(`${threadId}\n${key}`);
  }

  set(threadId: string, key: string, value: Value | undefined): void {
    const id = `${threadId}\n${key}`;
    if (value === undefined) this.#values.delete(id);
    else if (this.#values.set(id, value).size > KEPT) this.#values.delete(this.#values.keys().next().value as string);
  }
}
