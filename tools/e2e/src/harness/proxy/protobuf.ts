const MAGIC = Buffer.from('k8s\0');
const VARINT = 0;

// Field numbers of runtime.Unknown, of any object, of ObjectMeta and of a map's entry.
const RAW = 2;
const METADATA = 1;
const NAME = 1;
const LABELS = 11;
const KEY = 1;
const VALUE = 2;

/** The name and labels of an object in Kubernetes' protobuf envelope, which is how helm sends its Secrets. */
export function readProtobufMetadata(body: Buffer): { name: string; labels: Record<string, string> } | undefined {
  if (!body.subarray(0, MAGIC.length).equals(MAGIC)) return undefined;
  const metadata = first(first(body.subarray(MAGIC.length), RAW), METADATA);
  const labels = fields(metadata, LABELS).map(
    (entry) => [first(entry, KEY).toString(), first(entry, VALUE).toString()] as const,
  );
  return { name: first(metadata, NAME).toString(), labels: Object.fromEntries(labels) };
}

function first(message: Buffer, number: number): Buffer {
  return fields(message, number)[0] ?? Buffer.alloc(0);
}

/** The contents of each length-delimited field with this number. The messages read here have only those and varints. */
function fields(message: Buffer, number: number): Buffer[] {
  let at = 0;
  const varint = (): number => {
    let value = 0;
    for (let scale = 1; ; scale *= 0x80) {
      const byte = message[at++] ?? 0;
      value += (byte & 0x7f) * scale;
      if (byte < 0x80) return value;
    }
  };
  const found: Buffer[] = [];
  while (at < message.length) {
    const tag = varint();
    const length = varint();
    if ((tag & 7) === VARINT) continue;
    if (tag >> 3 === number) found.push(message.subarray(at, at + length));
    at += length;
  }
  return found;
}
