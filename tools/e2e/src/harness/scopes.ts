interface Stoppable {
  stop(): unknown;
}

/** Things that are stopped together, newest first. */
class Scope {
  private readonly owned: Stoppable[] = [];
  private readonly made = new Map<string, unknown>();

  own<T extends Stoppable>(thing: T): T {
    this.owned.push(thing);
    return thing;
  }

  /** Makes something the first time that this scope is asked for it. */
  once<T>(name: string, make: () => T): T {
    if (!this.made.has(name)) this.made.set(name, make());
    return this.made.get(name) as T;
  }

  /** Stops everything, even if one fails to stop. */
  async close(): Promise<void> {
    const failures: unknown[] = [];
    for (const thing of this.owned.splice(0).reverse()) {
      try {
        await thing.stop();
      } catch (error) {
        failures.push(error);
      }
    }
    if (failures.length > 0) throw failures[0];
  }
}

/** The scope of a test file, and that of the test that is running in it. */
export class Scopes {
  readonly file = new Scope();
  current = this.file;

  beginTest(): void {
    this.current = new Scope();
  }

  async endTest(): Promise<void> {
    const test = this.current;
    this.current = this.file;
    if (test !== this.file) await test.close();
  }
}
