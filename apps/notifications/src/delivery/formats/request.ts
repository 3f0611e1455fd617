/** One POST to a receiver. */
export interface ReceiverRequest {
  url: URL;
  /** JSON by default. */
  contentType?: string;
  body: unknown;
}
