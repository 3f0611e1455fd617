/** A chart is unavailable. The message fits a status condition: it is stable between attempts and has no credential. */
export class ChartError extends Error {
  override readonly name = 'ChartError';
  /** Retrying cannot help until the spec, its Secret or the source changes. */
  readonly permanent: boolean;

  constructor(message: string, options: { permanent: boolean }) {
    super(message);
    this.permanent = options.permanent;
  }
}

export function permanent(message: string): ChartError {
  return new ChartError(message, { permanent: true });
}

export function transient(message: string): ChartError {
  return new ChartError(message, { permanent: false });
}

/** Quotes untrusted text, shortened and made safe for a terminal. */
export function quote(text: string): string {
  return `"${shorten(text, 80).replace(/[\p{C}\p{Zl}\p{Zp}]/gu, '?')}"`;
}

/** A URL without the parts that can hold a credential. */
export function describeUrl(url: URL): string {
  return shorten(`${url.protocol}//${url.host}${url.pathname}`, 200);
}

function shorten(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length)}...` : text;
}
