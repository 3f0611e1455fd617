/**
 * A chart is unavailable. The message fits a status condition: it is stable between attempts, and has no credential
 * and no text that a server sent.
 */
export class ChartError extends Error {
  override readonly name = 'ChartError';
  /** Retrying cannot help until the spec, its Secret or the source changes. */
  readonly permanent: boolean;
  /** The source has asked not to be tried again for this many milliseconds. */
  readonly retryAfter: number | undefined;

  constructor(message: string, options: { permanent: boolean; retryAfter?: number }) {
    super(message);
    this.permanent = options.permanent;
    this.retryAfter = options.retryAfter;
    // Failures are cached, and V8's captured frames would keep alive whatever was being read, such as half an index.
    this.stack = String(this.stack);
  }
}

export function permanent(message: string): ChartError {
  return new ChartError(message, { permanent: true });
}

export function transient(message: string): ChartError {
  return new ChartError(message, { permanent: false });
}

/** Quotes what a user wrote, shortened and made safe for a terminal. */
export function quote(text: string, length = 80): string {
  return `"${shorten(text, length).replace(/[\p{C}\p{Zl}\p{Zp}]/gu, '?')}"`;
}

/** A URL without the parts that can hold a credential. */
export function describeUrl(url: URL): string {
  return shorten(`${url.protocol}//${url.host}${url.pathname}`, 200);
}

function shorten(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length)}...` : text;
}
