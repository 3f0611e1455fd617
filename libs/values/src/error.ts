/** Values that cannot be used. The message goes after the name of their source, and never quotes their content. */
export class ValuesError extends Error {
  constructor(
    problem: string,
    readonly line?: number,
  ) {
    super(problem);
  }

  /** As in "Secret shop/db, key values.yaml, line 3: ...". */
  in(source: string): string {
    return `${source}${this.line === undefined ? '' : `, line ${this.line}`}: ${this.message}.`;
  }
}
